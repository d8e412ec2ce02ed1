"""A reconciliation as a report: the verdict, the way from computed to billed, and the evidence."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal

from billing.money import add_up
from billing.reconciliation.result import Finding, Match, Reconciliation
from billing.render.report import Chart, Column, Figure, FocusRow, Kind, Point, Report, Table, Value

_SHARED = ("provider", "model", "tier", "band", "meter", "project", "request_id")
_MOST_LISTED = 10
_MOST_WARNINGS = 3


def reconciliation_report(result: Reconciliation) -> Report:
    computed, amounts, _, billed = result.printed
    summary = [
        Figure("Result", "Reconciled" if result.reconciled else "Not reconciled"),
        Figure("Billed", billed, "money"),
        Figure("Computed", computed, "money"),
        Figure("Difference", add_up(amounts), "money"),
        Figure("Requests", result.requests, "count"),
    ]
    if result.computed_range:
        low, high = result.computed_range
        summary += [Figure("Computed, at least", low, "money"), Figure("Computed, at most", high, "money")]
    notes = [f"Compared by {', '.join(result.grain) or 'total'}.", *result.notes]
    if contract := result.suggested_contract:
        notes.append(f"If these terms were agreed, declare them in a contract file:\n{contract}")
    problems = Table("Not read or not priced", [Column("Problem")], [(text,) for text in result.problems])
    details = [_evidence(result), problems, _outside(result), _matches(result)]
    return Report(
        title="Invoice reconciliation",
        subtitle=f"{', '.join(result.providers)}, {_period(result)}",
        currency=result.currency,
        summary=summary,
        tables=[_findings(result, amounts), *(table for table in details if table.rows)],
        charts=[waterfall(result)],
        warnings=_first(result.problems, _MOST_WARNINGS),
        notes=[*notes, f"Price tables: {result.tables}"],
        charges=lambda: _charges(result),
    )


def waterfall(result: Reconciliation) -> Chart:
    """`picture(waterfall(result))` shows the computed cost, a step for each cause, and the amount billed."""
    computed, _, causes, billed = result.printed
    steps = [Point(_name(cause), amount) for cause, amount in causes.items()]
    points = [Point("Computed", computed), *steps, Point("Billed", billed)]
    return Chart("waterfall", "From computed to billed", points, unit=result.currency)


def _name(cause: str) -> str:
    return cause.replace("_", " ").capitalize()


def _period(result: Reconciliation) -> str:
    if result.start.time() == result.end.time() == time():
        return f"{result.start.date()} to {result.end.date() - timedelta(days=1)} (UTC)"
    return f"{result.start:%Y-%m-%d %H:%M} to {result.end:%Y-%m-%d %H:%M} (UTC)"


def _first(items: Sequence[str], most: int, total: int | None = None) -> list[str]:
    more = max(total or 0, len(items)) - len(items[:most])
    return [*items[:most], *([f"and {more:,} more"] if items and more else [])]


def _findings(result: Reconciliation, amounts: Sequence[Decimal]) -> Table:
    columns = [Column("No.", "count"), Column("Cause"), Column("Finding"), Column("Requests", "count")]
    columns += [Column("Amount", "money"), Column("Exact", "exact")]
    rows = []
    for number, (each, amount) in enumerate(zip(result.findings, amounts, strict=True), 1):
        cause = " or ".join(map(_name, (each.cause, *each.alternatives)))
        rows.append((number, cause, each.summary, each.requests, amount, each.amount))
    total = (None, "Difference", None, None, add_up(amounts), result.difference)
    return Table("Findings", columns, rows, total, "A positive amount was billed above the computed cost.")


def _evidence(result: Reconciliation) -> Table:
    columns = [Column("No.", "count"), Column("Cause"), Column("Evidence")]
    rows = [
        (number, _name(finding.cause), text)
        for number, finding in enumerate(result.findings, 1)
        for text in (*finding.evidence, *_references(finding))
    ]
    return Table("Evidence", columns, rows)


def _references(finding: Finding) -> Iterator[str]:
    """The finding's invoice lines, with each file named once, and its requests."""
    numbers: dict[str, list[str]] = {}
    for place in finding.lines:
        file, _, number = place.rpartition(" ")
        numbers.setdefault(file, []).append(number)
    for file, each in numbers.items():
        each.sort(key=lambda number: (len(number), number))
        yield f"Invoice: {file} {', '.join(_first(each, _MOST_LISTED))}"
    if finding.request_ids:
        yield f"Requests: {', '.join(_first(finding.request_ids, _MOST_LISTED, finding.requests))}"


def _outside(result: Reconciliation) -> Table:
    columns = [Column("Reason"), Column("Provider"), Column("Requests", "count")]
    columns += [Column("Cost", "number"), Column("Currency")]
    rows = [(each.reason, each.provider, each.requests, each.cost, each.currency) for each in result.outside]
    note = "The invoice does not cover this usage, so it is no part of the difference."
    return Table("Outside the invoice", columns, rows, note=note)


def _matches(result: Reconciliation) -> Table:
    """Only the columns that say something, and the comparisons that differ first."""
    matches = sorted(result.matches, key=lambda match: set(match.causes) <= {"rounding"})
    by_day = all(match.start.time() == match.end.time() == time() for match in matches)
    kinds: dict[str, Kind] = dict.fromkeys(_SHARED, "text")
    kinds |= {"billed_quantity": "number", "logged_quantity": "number"}
    if len(result.providers) == 1:
        del kinds["provider"]
    used = [name for name in kinds if any(getattr(match, name) is not None for match in matches)]
    columns = [
        Column("From", "date" if by_day else "instant"),
        *(Column(_name(name), kinds[name]) for name in used),
    ]
    columns += [*(Column(name, "exact") for name in ("Billed", "Computed", "Difference")), Column("Causes")]

    def row(match: Match) -> list[Value]:
        start = match.start.date() if by_day else match.start
        amounts = [match.billed, match.computed, match.difference]
        return [
            start,
            *(getattr(match, name) for name in used),
            *amounts,
            ", ".join(map(_name, match.causes)),
        ]

    total = ["Total", *[None] * len(used), result.billed, result.computed, result.difference, None]
    return Table("Comparisons", columns, list(map(row, matches)), total, "Those that differ come first.")


def _charges(result: Reconciliation) -> Iterator[FocusRow]:
    """The usage as computed, and each finding as a charge beside it: together, the amount billed."""
    everyone = ", ".join(result.providers)
    for match in result.matches:
        if match.computed:
            yield FocusRow(
                *_span(match.start, match.end),
                provider=match.provider or everyone,
                description=", ".join(filter(None, (match.model, match.tier, match.meter))) or "Usage",
                cost=match.computed,
                model=match.model,
                meter=match.meter,
                tier=match.tier,
                quantity=match.logged_quantity,
                tags={"project": match.project} if match.project else {},
            )
    for finding in result.findings:
        yield FocusRow(
            *_span(finding.start, finding.end),
            provider=finding.provider or everyone,
            description=f"{_name(finding.cause)}: {finding.summary}",
            cost=finding.amount,
            category="Credit" if finding.cause == "credit" else "Adjustment",
            model=finding.model,
        )


def _span(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    return start, max(end, start + timedelta(seconds=1))
