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
from billing.reconciliation.report import first_few
from billing.reconciliation.suggestions import suggest

MOST_EVIDENCE = 6
MOST_PLACES = 100
MOST_TERMS = 20


def findings_of(audit: Audit) -> tuple[Finding, ...]:
    groups: dict[tuple[Explanation, str | None], list[Explained]] = defaultdict(list)
    for each in (each for pair in audit.pairs for each in pair.explained):
        groups[each.why, None if each.why.spans_models else each.pair.item.model].append(each)
    kept = [entries for (why, _), entries in groups.items() if why.cause != "rounding" or _size(entries)]
    ids = request_ids(
        audit.usage.log, [[part for each in entries for part in each.parts] for entries in kept]
    )
    inferred = sorted((entries for entries in kept if entries[0].why.term), key=_size, reverse=True)
    terms = {id(entries): suggest(entries, audit) for entries in inferred[:MOST_TERMS]}
    findings = [
        _finding(entries, found, terms.get(id(entries), ""), audit.currency)
        for entries, found in zip(kept, ids, strict=True)
    ]
    findings.sort(key=lambda f: (f.cause == "rounding", -f.gross, f.cause, f.summary, f.model or ""))
    return tuple(findings)


def _size(entries: list[Explained]) -> Decimal:
    return abs(add_up(each.amount for each in entries))


def _finding(entries: list[Explained], logged_ids: list[str], suggestion: str, currency: str) -> Finding:
    entries = sorted(entries, key=lambda each: (-abs(each.amount), each.pair.start, str(each.pair.item)))
    why = entries[0].why
    amount = add_up(each.amount for each in entries)
    up = add_up(max(each.amount, ZERO) for each in entries)
    pairs = list(dict.fromkeys(each.pair for each in entries))
    parts = [part for each in entries for part in each.parts]
    is_fault = why.cause != "rounding"
    lines = {id(line): line for each in entries for line in each.lines if is_fault}.values()
    billed_ids = [id_ for line in lines for id_ in line.request_ids]
    logged = sum(requests_using(group, meters) for group, meters in meters_by_group(parts).items())
    return Finding(
        cause=why.cause,
        amount=amount,
        gross=max(up, up - amount) if why.cause == "period_boundary" or not amount else abs(amount),
        summary=why.summary,
        evidence=(*filter(None, [why.remark]), *_evidence(entries, currency)) if is_fault else (),
        alternatives=tuple(sorted({cause for each in entries for cause in each.why.alternatives})),
        provider=_only(pair.item.provider for pair in pairs),
        model=_only([pair.item.model for pair in pairs if pair.item.model] or [p.price.model for p in parts]),
        start=as_datetime(min(pair.start for pair in pairs)),
        end=as_datetime(max(pair.end for pair in pairs)),
        lines=tuple(dict.fromkeys(line.place for line in lines))[:MOST_PLACES],
        requests=sum(line.requests for line in lines if line.request_ids) or logged or None,
        request_ids=tuple(dict.fromkeys(billed_ids + logged_ids))[:MOST_IDS],
        suggestion=suggestion,
    )


def _only(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _evidence(entries: list[Explained], currency: str) -> list[str]:
    details: dict[Pair, str] = {}
    for each in entries:
        details.setdefault(each.pair, each.detail)
    texts = [_compared(pair, details[pair], currency) for pair in list(details)[:MOST_EVIDENCE]]
    return first_few(texts, MOST_EVIDENCE, total=len(details))


def _compared(pair: Pair, detail: str, currency: str) -> str:
    billed, computed = shown(pair.billed, currency), shown(pair.computed, currency)
    if (quantity := _billed_quantity(pair)) is not None:
        billed += f" for {_count(quantity)}" if pair.lines else ""
        computed += f" for {_count(pair.logged_quantity)}" if pair.logged_quantity else ""
    subject = " ".join(filter(None, (day_or_iso(pair.start), _described(pair.item))))
    if pair.lines and pair.lines[0].category != "usage":
        subject = pair.lines[0].place
    return "; ".join(filter(None, (f"{subject}: billed {billed}, computed {computed}", detail)))


def _count(quantity: Quantity) -> str:
    return f"{Decimal(plain(Decimal(quantity))):,f}"


def _billed_quantity(pair: Pair) -> Decimal | None:
    return None if pair.billed_quantity is None else add_up(line.quantity or ZERO for line in pair.lines)


def _described(item: Item) -> str:
    band = "long context" if item.long else None
    region_and_window = (name for name in (item.region, item.window) if name not in (NO_REGION, NO_WINDOW))
    words = item.request or item.model, item.tier, item.meter, band, *region_and_window, item.project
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
