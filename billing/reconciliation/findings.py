"""Cells and their entries, gathered into what the user reads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

from billing.logs.priced import PricedLog
from billing.meters import Quantity
from billing.money import ZERO, add_up, plain, shown
from billing.reading.times import DAY, as_datetime, day_or_iso
from billing.reconciliation.cells import Cell, Entry
from billing.reconciliation.line_items import Item
from billing.reconciliation.logged import MOST_IDS, meters_by_lot, request_ids, users_of
from billing.reconciliation.names import NO_REGION, NO_WINDOW
from billing.reconciliation.overlap import Span
from billing.reconciliation.records import Comparison, Finding
from billing.reconciliation.suggestions import suggest

MOST_EVIDENCE = 6
MOST_PLACES = 100
MOST_TERMS = 20

Members = list[tuple[Cell, Entry]]


def findings_of(
    cells: Sequence[Cell], log: PricedLog | None, providers: Sequence[str], span: Span, currency: str
) -> tuple[Finding, ...]:
    groups: dict[tuple[str, str, str | None], Members] = defaultdict(list)
    for cell in cells:
        for entry in cell.entries:
            reason = entry.reason
            model = None if reason.spans_models else cell.item.model
            groups[reason.cause, reason.summary, model].append((cell, entry))
    kept = [
        members
        for (cause, _, _), members in groups.items()
        if cause != "rounding" or add_up(entry.amount for _, entry in members)
    ]
    ids = request_ids(log, [[part for _, entry in members for part in entry.parts] for members in kept])
    inferred = sorted((members for members in kept if members[0][1].reason.clause), key=_size, reverse=True)
    terms = {id(members): suggest(members, cells, providers, span) for members in inferred[:MOST_TERMS]}
    findings = (
        _finding(members, found, terms.get(id(members), ""), currency)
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
    reason = members[0][1].reason
    amount = add_up(entry.amount for _, entry in members)
    up = add_up(max(entry.amount, ZERO) for _, entry in members)
    cells = list(dict.fromkeys(cell for cell, _ in members))
    parts = [part for _, entry in members for part in entry.parts]
    named = reason.cause != "rounding"
    lines = list({id(line): line for cell, entry in members for line in entry.lines or cell.lines}.values())
    stated = [line for line in lines if line.ids and named]
    logged = sum(users_of(lot, meters) for lot, meters in meters_by_lot(parts).items())
    alternatives = tuple(sorted({cause for _, entry in members for cause in entry.reason.alternatives}))
    return Finding(
        cause=reason.cause,
        amount=amount,
        gross=max(up, up - amount) if reason.cause == "period_boundary" or not amount else abs(amount),
        summary=reason.summary,
        evidence=(*filter(None, [reason.remark]), *_evidence(members, currency)) if named else (),
        alternatives=alternatives,
        provider=_only(cell.item.provider for cell in cells),
        model=_only([cell.item.model for cell in cells if cell.item.model] or [p.price.model for p in parts]),
        start=as_datetime(min(cell.start for cell in cells)),
        end=as_datetime(max(cell.end for cell in cells)),
        lines=tuple(dict.fromkeys(line.place for line in lines))[:MOST_PLACES] if named else (),
        requests=sum(line.count for line in stated) or logged or None,
        request_ids=tuple(dict.fromkeys((*(id_ for line in stated for id_ in line.ids), *ids)))[:MOST_IDS],
        suggestion=suggestion,
    )


def _only(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _evidence(members: Members, currency: str) -> list[str]:
    entries: dict[Cell, Entry] = {}
    for cell, entry in members:
        entries.setdefault(cell, entry)
    evidence = [_compared(cell, entry, currency) for cell, entry in list(entries.items())[:MOST_EVIDENCE]]
    if len(entries) > MOST_EVIDENCE:
        evidence.append(f"and {len(entries) - MOST_EVIDENCE:,} more")
    return evidence


def _compared(cell: Cell, entry: Entry, currency: str) -> str:
    billed, computed = shown(cell.billed, currency), shown(cell.computed, currency)
    if (quantity := _billed_quantity(cell)) is not None:
        billed += f" for {_count(quantity)}" if cell.lines else ""
        computed += f" for {_count(cell.logged_quantity)}" if cell.logged_quantity else ""
    subject = " ".join(filter(None, (day_or_iso(cell.start), _described(cell.item))))
    if cell.lines and cell.lines[0].kind != "usage":
        subject = cell.lines[0].place
    return "; ".join(filter(None, (f"{subject}: billed {billed}, computed {computed}", entry.detail)))


def _count(quantity: Quantity) -> str:
    return f"{Decimal(plain(Decimal(quantity))):,f}"


def _billed_quantity(cell: Cell) -> Decimal | None:
    return None if cell.billed_quantity is None else add_up(line.quantity or ZERO for line in cell.lines)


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


def matches_of(cells: Iterable[Cell]) -> tuple[Comparison, ...]:
    return tuple(
        Comparison(
            start=as_datetime(cell.start),
            end=as_datetime(cell.end),
            provider=cell.item.provider,
            model=cell.item.model,
            tier=cell.item.tier,
            band=None if cell.item.long is None else "long" if cell.item.long else "short",
            meter=cell.item.meter,
            project=cell.item.project,
            request_id=cell.item.request,
            billed=cell.billed,
            computed=cell.computed,
            difference=cell.billed - cell.computed,
            billed_quantity=_billed_quantity(cell),
            logged_quantity=Decimal(cell.logged_quantity)
            if cell.item.meter or cell.billed_quantity
            else None,
            causes=tuple(dict.fromkeys(entry.reason.cause for entry in cell.entries)),
        )
        for cell in cells
    )


def grain_of(cells: Sequence[Cell], buckets: Sequence[Span]) -> tuple[str, ...]:
    longest = max(end - start for start, end in buckets)
    shortest = min((cell.end - cell.start for cell in cells if cell.lines), default=longest)
    time = "hour" if shortest <= DAY // 24 else "day" if longest < 2 * DAY else "period"
    items = {cell.item for cell in cells if cell.lines}
    stated = (name for name in Item._fields[1:] if any(getattr(item, name) is not None for item in items))
    return time, *("band" if name == "long" else name for name in stated)
