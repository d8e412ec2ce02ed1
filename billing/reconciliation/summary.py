"""A reconciliation for people: the verdict, the causes by size, then each finding with its evidence."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from textwrap import indent

from billing.money import add_up, shown
from billing.reconciliation.findings import MOST_EVIDENCE
from billing.reconciliation.result import CAUSES, Finding, Reconciliation, money
from billing.render.display import html_notes, html_table, html_text, printable, text_table

MOST_FINDINGS = 10
MOST_REMARKS = 10
_HEADER = ("Cause", "Amount", "Meaning")


def _steps(result: Reconciliation) -> list[tuple[str, str, str]]:
    def meaning(cause: str) -> str:
        moved = add_up(finding.gross for finding in result.findings if finding.cause == cause)
        return CAUSES[cause] + (f" ({money(moved, result.currency)})" if cause == "period_boundary" else "")

    printed, currency = result.printed, result.currency
    causes = [(cause, _signed(net, currency), meaning(cause)) for cause, net in printed.by_cause.items()]
    return [
        ("computed", shown(printed.computed, currency), "the usage at our prices"),
        *causes,
        ("billed", shown(printed.billed, currency), "the invoice"),
    ]


def _signed(amount: Decimal, currency: str) -> str:
    return ("+" if amount > 0 else "") + shown(amount, currency)


def _when(start: datetime, end: datetime) -> str:
    if (start.hour, start.minute, end.hour, end.minute) != (0, 0, 0, 0):
        return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
    last = end - timedelta(days=1)
    return f"{start:%Y-%m-%d}" + (f" to {last:%Y-%m-%d}" if last > start else "")


def _requests(count: int) -> str:
    return f"{count:,} request{'' if count == 1 else 's'}"


def _scope(result: Reconciliation) -> str:
    return (
        f"{', '.join(result.providers)}, {_when(result.start, result.end)}: {_requests(result.requests)},"
        f" matched by {', '.join(result.grain)}."
    )


def _headline(finding: Finding, printed: Decimal, currency: str) -> str:
    amount = _signed(printed, currency)
    if finding.gross != finding.amount.copy_abs():
        amount += f" ({money(finding.gross, currency)} moved)"
    elif finding.amount and not printed:
        amount += f" ({_signed(finding.amount, currency)})"
    rivals = f" [fits equally: {', '.join(finding.alternatives)}]" if finding.alternatives else ""
    return f"{amount} {finding.cause}: {finding.summary}{rivals}"


def _details(finding: Finding, most: int) -> Iterator[str]:
    count = _requests(finding.requests) if finding.requests else None
    yield ", ".join(filter(None, (finding.model, _when(finding.start, finding.end), count)))
    # A cell's evidence starts with its date or place, and remarks follow the last of them.
    compared = [text for text in finding.evidence if ": billed " in text]
    rest = finding.evidence[len(compared) :]
    yield from compared[:most]
    if len(compared) > most:
        yield "and more; see --all"
        rest = tuple(text for text in rest if not text.startswith("and "))
    yield from rest
    # The evidence for a line that is not usage starts with its place.
    lines = [place for place in finding.lines if not any(text.startswith(f"{place}:") for text in compared)]
    for label, names in (("Lines", lines), ("Requests", finding.request_ids)):
        if names:
            yield f"{label}: {_listed(names, most)}"


def _listed(names: Sequence[str], most: int) -> str:
    """A file's name is given once: `a.csv, line 3, line 9`."""
    files = [name.partition(", ")[0] for name in names[:most]]
    shortened = [
        name.partition(", ")[2] if ", " in name and file == before else name
        for name, file, before in zip(names, files, ["", *files], strict=False)
    ]
    separator = "; " if any(name.count(", ") > 1 for name in names) else ", "
    return separator.join([*shortened, "..."] if len(names) > most else shortened)


def _remarks(result: Reconciliation, most: int | None) -> dict[str, list[str]]:
    outside = [
        f"{_requests(each.requests)} to {each.provider}, {money(each.cost, each.currency)}: {each.reason}"
        for each in result.outside
    ]
    notes = list(result.notes)
    if result.computed_range:
        low, high = (money(end, result.currency) for end in result.computed_range)
        notes.insert(0, f"By the usage export alone, the cost lies between {low} and {high}.")
    sections = {
        "Not read or not priced": list(result.problems),
        "Outside the invoice": outside,
        "Notes": notes,
    }
    return {
        title: [*texts[:most], f"and {len(texts) - most:,} more"] if most and len(texts) > most else texts
        for title, texts in sections.items()
        if texts
    }


def _shown_findings(result: Reconciliation) -> list[tuple[str, Finding]]:
    """Each with its headline."""
    return [
        (_headline(finding, amount, result.currency), finding)
        for finding, amount in zip(result.findings, result.printed.findings, strict=True)
        if finding.cause != "rounding"
    ]


def as_text(result: Reconciliation, everything: bool = False) -> str:
    """For a terminal. Unless `everything`, the largest findings only, each with its first evidence."""
    findings = _shown_findings(result)
    shown_now = findings if everything else findings[:MOST_FINDINGS]
    blocks = [[result.verdict, _scope(result)]]
    if result.findings:
        blocks.append(text_table(_HEADER, _steps(result)).splitlines())
    for headline, finding in shown_now:
        details = _details(finding, 100 if everything else 2)
        blocks.append([headline, *(f"    {text}" for text in details)])
    if hidden := len(findings) - len(shown_now):
        blocks.append([f"{hidden:,} smaller findings are in the table above; --all lists them."])
    for title, texts in _remarks(result, None if everything else MOST_REMARKS).items():
        blocks.append([f"{title}:", *(line for text in texts for line in indent(text, "    ").splitlines())])
    if result.suggested_contract:
        blocks += [[_SUGGESTED], result.suggested_contract.splitlines()]
    # An invoice's own text must not move the cursor or start a line of its own.
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


_SUGGESTED = "If these terms were agreed, save them as a contract and load it with --tables:"


def as_html(result: Reconciliation) -> str:
    """For a notebook: the verdict, the steps from computed to billed, and findings that open on a click."""
    colour = "#2e7d32" if result.reconciled else "#c62828"
    html = [
        f'<div style="border-left:4px solid {colour};padding-left:12px">',
        f"<p><strong>{html_text(result.verdict)}</strong><br>{html_text(_scope(result))}</p>",
        html_table(_HEADER, _steps(result)) if result.findings else "",
    ]
    findings = _shown_findings(result)
    for headline, finding in findings[: 5 * MOST_FINDINGS]:
        details = html_notes(_details(finding, MOST_EVIDENCE))
        html.append(f"<details><summary>{html_text(headline)}</summary>{details}</details>")
    if len(findings) > 5 * MOST_FINDINGS:
        html.append(f"<p>All {len(findings):,} findings are in <code>to_frame()</code>.</p>")
    for title, texts in _remarks(result, MOST_REMARKS).items():
        html.append(f"<p><strong>{html_text(title)}</strong></p>{html_notes(texts)}")
    if result.suggested_contract:
        html.append("<p>If these terms were agreed, save them as a contract:</p>")
        html.append(f"<pre>{html_text(result.suggested_contract)}</pre>")
    return "".join([*html, "</div>"])
