"""The contract term that would make a rate, a discount or a fee reconcile, as YAML to paste."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from billing.meters import GROUPS, METERS
from billing.money import ZERO, plain
from billing.reading.times import NEVER, day_or_iso
from billing.reconciliation.cells import Cell, Entry, Part
from billing.reconciliation.inference import reading_of
from billing.reconciliation.overlap import Span
from billing.reconciliation.prices import Clause, per_lot
from billing.reconciliation.repricing import change_in


class Reach(NamedTuple):
    """What a term applies to. No `models` or no `tiers` means all of them."""

    meters: Collection[str]
    models: Collection[str]
    tiers: Collection[str]
    start: int
    end: int

    def covers(self, part: Part) -> bool:
        price = part.price
        named = all(
            not names or name in names
            for name, names in ((price.model, self.models), (price.choice.tier, self.tiers))
        )
        return named and price.meter in self.meters and self.start <= part.lot.first < self.end


def suggest(
    members: Sequence[tuple[Cell, Entry]], cells: Sequence[Cell], providers: Sequence[str], span: Span
) -> str:
    """A term for each provider, or nothing if the entries follow no clause."""
    clause = members[0][1].reason.clause
    if clause is None or (clause.percent or ZERO) > 100:
        return ""
    parts = [part for _, entry in members for part in entry.parts]
    name = members[0][1].reason.summary if parts else members[0][0].lines[0].text[:80] or "fee"
    if not parts:
        return "".join(
            _term(clause, name, provider, Reach(clause.meters, (), (), span[0], NEVER))
            for provider in providers
        )
    reach = _widest(clause, members, parts, cells, span)
    owners = {part.price.model: part.price.terms.model.provider for part in parts}
    return "".join(
        _term(
            clause, name, provider, reach._replace(models=[m for m in reach.models if owners[m] == provider])
        )
        for provider in sorted(set(owners.values()))
    )


def _widest(
    clause: Clause,
    members: Sequence[tuple[Cell, Entry]],
    parts: Sequence[Part],
    cells: Sequence[Cell],
    span: Span,
) -> Reach:
    """Start from what the entries touch, and drop each limit that the rest of the invoice allows."""
    reading, touched = reading_of(clause, None, ""), {cell for cell, _ in members}
    changed = {(part.lot, part.price.meter) for part in parts}
    against = [
        part
        for cell in cells
        if cell in touched or abs(change_in(cell, reading)) > cell.tolerance
        for part in cell.parts
        if (part.lot, part.price.meter) not in changed and cell.billed and part.price.charged_as
    ]
    reach = Reach(
        meters={part.price.meter for part in parts} if clause.percent else clause.meters,
        models={part.price.model for part in parts},
        tiers={part.price.choice.tier for part in parts} if clause.percent else (),
        start=min(cell.start for cell in touched),
        end=max(cell.end for cell in touched),
    )
    wider: list[dict[str, object]] = [{"tiers": ()}, {"start": span[0]}, {"end": NEVER}]
    if clause.percent:
        groups = ["tokens"] if set(reach.meters) <= set(GROUPS["tokens"]) else ["all"]
        wider += [{"meters": GROUPS[name]} for name in groups]
    if len(reach.models) > 1 or not METERS[clause.meters[0]].is_tokens:
        wider.append({"models": ()})
    for change in wider:
        candidate = reach._replace(**change)  # type: ignore[arg-type]
        if not any(candidate.covers(part) and not reach.covers(part) for part in against):
            reach = candidate
    return reach


def _term(clause: Clause, name: str, provider: str, reach: Reach) -> str:
    lines = [f"- provider: {provider}", f"name: {_yaml_text(name)}"]
    lines += (
        f"{key}: {_listed(names)}"
        for key, names in (("models", reach.models), ("tiers", reach.tiers))
        if names
    )
    lines.append(f"from: {day_or_iso(reach.start)}")
    if reach.end != NEVER:
        lines.append(f"until: {day_or_iso(reach.end)}")
    if clause.percent is None:
        power, word = per_lot(clause.meters[0])
        lines.append(f"per_{word}: {{{clause.meters[0]}: {plain((clause.rate or ZERO).scaleb(power))}}}")
    else:
        group = next((name for name, meters in GROUPS.items() if set(meters) == set(reach.meters)), None)
        lines.append(f"percent_{'on' if clause.percent > 0 else 'off'}: {plain(abs(clause.percent))}")
        lines.append(f"applies_to: {group or _listed(reach.meters)}")
    return "\n  ".join(lines) + "\n"


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(map(_yaml_text, sorted(names)))}]"


def _yaml_text(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z][\w ./%$-]*\w", text) else json.dumps(text)


def contract_of(terms: Iterable[str]) -> str:
    """A whole contract file with these terms, or nothing if there are none."""
    body = "".join(f"  {line}\n" for term in terms for line in term.splitlines())
    head = "# Inferred from an invoice. Check it against your agreement before you use it.\n"
    return f"{head}format: 1\ncontract: inferred\nterms:\n{body}" if body else ""
