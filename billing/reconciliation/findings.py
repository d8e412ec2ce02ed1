"""The explained amounts of all the pairs, gathered into findings."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from billing.bills.lines import Item
from billing.meters import Quantity
from billing.money import ZERO, add_up, plain, shown
from billing.reading.times import as_datetime, day_or_iso
from billing.reconciliation.audit import Audit
from billing.reconciliation.log_queries import MOST_IDS, meters_by_group, request_ids, requests_using
from billing.reconciliation.names import NO_REGION, NO_WINDOW
from billing.reconciliation.pairs import Explained, Explanation, Pair
from billing.reconciliation.records import Comparison, Finding
from billing.reconciliation.suggestions import suggest

MOST_EVIDENCE = 6
MOST_PLACES = 100
MOST_TERMS = 20

Members = list[tuple[Pair, Explained]]


def findings_of(audit: Audit) -> tuple[Finding, ...]:
    groups: dict[tuple[Explanation, str | None], Members] = defaultdict(list)
    for pair in audit.pairs:
        for entry in pair.explained:
            groups[entry.why, None if entry.why.spans_models else pair.item.model].append((pair, entry))
    kept = [members for (why, _), members in groups.items() if why.cause != "rounding" or _size(members)]
    at_fault = [[part for _, entry in members for part in entry.parts] for members in kept]
    ids = request_ids(audit.usage.log, at_fault)
    inferred = sorted((members for members in kept if members[0][1].why.term), key=_size, reverse=True)
    terms = {id(members): suggest(members, audit) for members in inferred[:MOST_TERMS]}
    findings = (
        _finding(members, found, terms.get(id(members), ""), audit.currency)
        for members, found in zip(kept, ids, strict=True)
    )
    return tuple(
        sorted(findings, key=lambda f: (f.cause == "rounding", -f.gross, f.cause, f.summary, f.model or ""))
    )


def _size(members: Members) -> Decimal:
    return abs(add_up(entry.amount for _, entry in members))


def _finding(members: Members, ids: tuple[str, ...], suggestion: str, currency: str) -> Finding:
    members = sorted(
        members, key=lambda member: (-abs(member[1].amount), member[0].start, str(member[0].item))
    )
    why = members[0][1].why
    amount = add_up(entry.amount for _, entry in members)
    up = add_up(max(entry.amount, ZERO) for _, entry in members)
    pairs = list(dict.fromkeys(pair for pair, _ in members))
    parts = [part for _, entry in members for part in entry.parts]
    named = why.cause != "rounding"
    lines = list({id(line): line for pair, entry in members for line in entry.lines or pair.lines}.values())
    stated = [line for line in lines if line.request_ids and named]
    logged = sum(requests_using(group, meters) for group, meters in meters_by_group(parts).items())
    alternatives = tuple(sorted({cause for _, entry in members for cause in entry.why.alternatives}))
    return Finding(
        cause=why.cause,
        amount=amount,
        gross=max(up, up - amount) if why.cause == "period_boundary" or not amount else abs(amount),
        summary=why.summary,
        evidence=(*filter(None, [why.remark]), *_evidence(members, currency)) if named else (),
        alternatives=alternatives,
        provider=_only(pair.item.provider for pair in pairs),
        model=_only([pair.item.model for pair in pairs if pair.item.model] or [p.price.model for p in parts]),
        start=as_datetime(min(pair.start for pair in pairs)),
        end=as_datetime(max(pair.end for pair in pairs)),
        lines=tuple(dict.fromkeys(line.place for line in lines))[:MOST_PLACES] if named else (),
        requests=sum(line.requests for line in stated) or logged or None,
        request_ids=tuple(dict.fromkeys((*(id_ for line in stated for id_ in line.request_ids), *ids)))[
            :MOST_IDS
        ],
        suggestion=suggestion,
    )


def _only(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _evidence(members: Members, currency: str) -> list[str]:
    explained: dict[Pair, Explained] = {}
    for pair, entry in members:
        explained.setdefault(pair, entry)
    evidence = [_compared(pair, entry, currency) for pair, entry in list(explained.items())[:MOST_EVIDENCE]]
    if len(explained) > MOST_EVIDENCE:
        evidence.append(f"and {len(explained) - MOST_EVIDENCE:,} more")
    return evidence


def _compared(pair: Pair, entry: Explained, currency: str) -> str:
    billed, computed = shown(pair.billed, currency), shown(pair.computed, currency)
    if (quantity := _billed_quantity(pair)) is not None:
        billed += f" for {_count(quantity)}" if pair.lines else ""
        computed += f" for {_count(pair.logged_quantity)}" if pair.logged_quantity else ""
    subject = " ".join(filter(None, (day_or_iso(pair.start), _described(pair.item))))
    if pair.lines and pair.lines[0].category != "usage":
        subject = pair.lines[0].place
    return "; ".join(filter(None, (f"{subject}: billed {billed}, computed {computed}", entry.detail)))


def _count(quantity: Quantity) -> str:
    return f"{Decimal(plain(Decimal(quantity))):,f}"


def _billed_quantity(pair: Pair) -> Decimal | None:
    return None if pair.billed_quantity is None else add_up(line.quantity or ZERO for line in pair.lines)


def _described(item: Item) -> str:
    words = (
        item.request or item.model,
        item.tier,
        item.meter,
        "long context" if item.long else None,
        None if item.region == NO_REGION else item.region,
        None if item.window == NO_WINDOW else item.window,
        item.project,
    )
    return " ".join(filter(None, words))


def comparison_of(pair: Pair) -> Comparison:
    item = pair.item
    return Comparison(
        start=as_datetime(pair.start),
        end=as_datetime(pair.end),
        provider=item.provider,
        model=item.model,
        tier=item.tier,
        band=None if item.long is None else "long" if item.long else "short",
        meter=item.meter,
        project=item.project,
        request_id=item.request,
        billed=pair.billed,
        computed=pair.computed,
        difference=pair.billed - pair.computed,
        billed_quantity=_billed_quantity(pair),
        logged_quantity=Decimal(pair.logged_quantity) if item.meter or pair.billed_quantity else None,
        causes=tuple(dict.fromkeys(entry.why.cause for entry in pair.explained)),
    )
