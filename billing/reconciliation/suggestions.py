"""The contract term that would make a rate, a discount or a fee reconcile, as YAML to paste."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from billing.meters import GROUPS, METERS
from billing.money import ZERO, plain
from billing.reading.times import NEVER, day_or_iso
from billing.reconciliation.audit import Audit
from billing.reconciliation.guesses import hypothesis_of
from billing.reconciliation.pairs import Explained, Pair, Part
from billing.reconciliation.prices import InferredTerm, quoted_per


class TermScope(NamedTuple):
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
        return named and price.meter in self.meters and self.start <= part.group.first < self.end


def suggest(members: Sequence[tuple[Pair, Explained]], audit: Audit) -> str:
    """A term for each provider, or nothing if the amounts follow no term."""
    term = members[0][1].why.term
    if term is None or (term.percent or ZERO) > 100:
        return ""
    parts = [part for _, entry in members for part in entry.parts]
    name = members[0][1].why.summary if parts else members[0][0].lines[0].description[:80] or "fee"
    if not parts:
        scope = TermScope(term.meters, (), (), audit.span[0], NEVER)
        return "".join(_term(term, name, provider, scope) for provider in audit.providers)
    scope = _widest(term, {pair for pair, _ in members}, parts, audit)
    owners = {part.price.model: part.price.terms.model.provider for part in parts}
    return "".join(
        _term(term, name, provider, scope._replace(models=[m for m in scope.models if owners[m] == provider]))
        for provider in sorted(set(owners.values()))
    )


def _widest(term: InferredTerm, touched: set[Pair], parts: Sequence[Part], audit: Audit) -> TermScope:
    """Start from the usage at fault, and drop each limit that the rest of the invoice allows."""
    hypothesis = hypothesis_of(term)
    changed = {(part.group, part.price.meter) for part in parts}
    against = [
        part
        for pair in audit.pairs
        if pair in touched or abs(hypothesis.change_in(pair)) > pair.tolerance
        for part in pair.parts
        if (part.group, part.price.meter) not in changed and pair.billed and part.price.charged_as
    ]
    scope = TermScope(
        meters={part.price.meter for part in parts} if term.percent else term.meters,
        models={part.price.model for part in parts},
        tiers={part.price.choice.tier for part in parts} if term.percent else (),
        start=min(pair.start for pair in touched),
        end=max(pair.end for pair in touched),
    )
    wider: list[dict[str, object]] = [{"tiers": ()}, {"start": audit.span[0]}, {"end": NEVER}]
    if term.percent:
        groups = ["tokens"] if set(scope.meters) <= set(GROUPS["tokens"]) else ["all"]
        wider += [{"meters": GROUPS[name]} for name in groups]
    if len(scope.models) > 1 or not METERS[term.meters[0]].is_tokens:
        wider.append({"models": ()})
    for change in wider:
        candidate = scope._replace(**change)  # type: ignore[arg-type]
        if not any(candidate.covers(part) and not scope.covers(part) for part in against):
            scope = candidate
    return scope


def _term(term: InferredTerm, name: str, provider: str, scope: TermScope) -> str:
    lines = [f"- provider: {provider}", f"name: {_yaml_text(name)}"]
    lines += (
        f"{key}: {_listed(names)}"
        for key, names in (("models", scope.models), ("tiers", scope.tiers))
        if names
    )
    lines.append(f"from: {day_or_iso(scope.start)}")
    if scope.end != NEVER:
        lines.append(f"until: {day_or_iso(scope.end)}")
    if term.percent is None:
        power, word = quoted_per(term.meters[0])
        lines.append(f"per_{word}: {{{term.meters[0]}: {plain((term.rate or ZERO).scaleb(power))}}}")
    else:
        group = next((name for name, meters in GROUPS.items() if set(meters) == set(scope.meters)), None)
        lines.append(f"percent_{'on' if term.percent > 0 else 'off'}: {plain(abs(term.percent))}")
        lines.append(f"applies_to: {group or _listed(scope.meters)}")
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
