"""Usage that one side has and the other lacks, and whatever is left after that."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from billing.meters import Quantity
from billing.money import ZERO, add_up, plain, rounded
from billing.reading.database import literal
from billing.reconciliation.cells import REJECTED, UNBILLED, UNLOGGED, Cell, Part, Reason, share, value_of
from billing.reconciliation.logged import Logged, among, lot_columns, lot_in
from billing.reconciliation.prices import ROUGH, quoted_rate
from billing.reconciliation.readings import into_band

ROUNDING = Reason("rounding", "Rounding, within the tolerance of each line", spans_models=True)
UNPRICED = Reason("unexplained", "Billed for a model whose logged usage could not be priced")
MOST_SEARCHED = 16
CENT = Decimal("0.01")


def count_reason(cell: Cell, excess: Quantity, logged: Logged) -> Reason:
    if excess > 0 and logged.unpriced_models and cell.item.model in {None, *logged.unpriced_models}:
        return UNPRICED
    if cell.is_search:
        return Reason("web_search", f"{'More' if excess > 0 else 'Fewer'} searches were billed than logged")
    return UNLOGGED if excess > 0 else UNBILLED


def settle_quantity(cell: Cell, parts: Sequence[Part], excess: Decimal, logged: Logged) -> None:
    """Add or remove `excess` of what `parts` count, at our own rates."""
    reason = count_reason(cell, excess, logged)
    charged = [part for part in parts if part.price.charged_as]
    rejected = [
        part._replace(price=price)
        for part in parts
        if not part.price.charged_as and (price := part.price.at_rate_of(part.price.meter))
    ]
    detail = f"{Decimal(plain(abs(excess))):,f} {'more' if excess > 0 else 'fewer'}"
    if rejected and abs(sum(part.quantity for part in rejected) - excess) <= cell.quantity_tolerance:
        cell.parts = [part for part in cell.parts if part.price.charged_as or part not in parts]
        cell.add(rejected, REJECTED)
    elif not charged:
        cell.explain(reason, cell.residual)
    elif excess > 0:
        if count := sum(count for at, count in logged.rejections if cell.start <= at < cell.end):
            detail += f"; the log has {count:,} rejected requests in this bucket"
        added = [max(charged, key=lambda part: part.quantity)._replace(quantity=excess)]
        cell.add(added, reason, False, detail)
        prices = [part.price for part in charged]
        if cell.item.long is None:
            prices += filter(
                None, [*map(into_band, prices), *(price.choosing(band=None) for price in prices)]
            )
        cell.allow(reason, added, (price.rate for price in prices), 1)
    else:
        removed, known = share(charged, -excess)
        cell.remove(removed, reason, known, detail)
        cell.allow(reason, removed, (part.price.rate for part in charged), -1)


def settle_quantities(cells: Sequence[Cell], logged: Logged) -> None:
    for cell in cells:
        # Invoices leave out lines that would round to nothing.
        if cell.excess and (cell.lines or not cell.agrees):
            settle_quantity(cell, [part for part in cell.parts if cell.counts(part)], cell.excess, logged)


def settle_rest(cells: Sequence[Cell], logged: Logged, currency: str) -> None:
    """After this every cell's entries add up to its difference."""
    meters_off = defaultdict(set)
    for cell in cells:
        if not cell.agrees:
            meters_off[cell.start, cell.item.model, cell.residual > 0].add(cell.item.meter)
    for cell in cells:
        if not cell.agrees:
            together = len(meters_off[cell.start, cell.item.model, cell.residual > 0]) > 1
            parts = cell.counted if cell.item.request or not cell.lines else ()
            cell.explain(_last_reason(cell, logged, together), cell.residual, parts, _implied(cell, currency))
        elif cell.residual:
            cell.explain(ROUNDING, cell.residual)


def _last_reason(cell: Cell, logged: Logged, together: bool) -> Reason:
    """`together`: other meters of the same model and bucket are off in the same direction."""
    residual, leeway = cell.residual, cell.leeway
    if leeway and leeway.low - cell.tolerance <= residual <= leeway.high + cell.tolerance:
        return leeway.reason
    counted = count_reason(cell, residual, logged)
    if counted is UNPRICED or not cell.billed or not value_of(cell.parts):
        return counted
    if reason := _within_range(cell):
        return reason
    if is_whole_searches(cell):
        summary = "The difference is the price of a whole number of searches"
        return counted if cell.is_search else Reason("web_search", summary, ("unexplained",))
    if (
        cell.billed_quantity is None
        and cell.item.meter
        and not cell.is_search
        and (together or _is_whole_tokens(cell))
    ):
        remark = "The invoice states no quantities, so this is read from the amounts."
        return counted._replace(remark=remark, alternatives=("rate",))
    return Reason(
        "unexplained", f"Billed {'more' if residual > 0 else 'less'} than any known cause accounts for"
    )


def _within_range(cell: Cell) -> Reason | None:
    """An aggregate export gives only a range. A bill inside it is possible, which is less than confirmed."""
    if not 0 < cell.residual <= headroom(cell.parts) + cell.tolerance:
        return None
    cause = "long_context" if any("long" in part.lot.unknown for part in cell.parts) else "schedule"
    remark = "To confirm it, give a log of requests, or an invoice with a line for each rate."
    return Reason(
        cause,
        "Above the lowest cost that the usage export allows, within its range",
        ("unexplained",),
        remark,
    )


def headroom(parts: Sequence[Part]) -> Decimal:
    """How much dearer usage from an aggregate export may be."""
    return add_up(
        part.quantity * max(part.lot.dearest.rates.get(part.price.meter, ZERO) - part.price.rate, ZERO)
        for part in parts
        if part.lot.dearest
    )


def _is_multiple(cell: Cell, rate: Decimal) -> bool:
    return (
        bool(rate)
        and abs(rounded(ROUGH.divide(cell.residual, rate), 0) * rate - cell.residual) <= cell.tolerance
    )


def _is_whole_tokens(cell: Cell) -> bool:
    """Whole cents are nearly always whole tokens too, and so is any amount that is rounded coarsely."""
    rates = (part.price.rate for part in cell.counted if part.price.rate > 20 * cell.tolerance)
    return bool(cell.residual % CENT) and any(_is_multiple(cell, rate) for rate in rates)


def is_whole_searches(cell: Cell) -> bool:
    """Whether the residual is the price of some searches, on an invoice that does not count them."""
    if cell.billed_quantity is not None and cell.item.meter:
        return False
    searches = [part for part in cell.parts if "search" in part.price.meter]
    if cell.is_search:
        return any(_is_multiple(cell, part.price.rate) for part in searches)
    rates = {part.price.rate for part in searches}
    # One request may have searched unlogged. In a total, the count must be of the order that was logged.
    most = 3 * value_of(searches)
    if cell.item.request and cell.parts and (price := cell.parts[0].price.at_rate_of("web_search")):
        rates, most = rates or {price.rate}, max(most, 10 * price.rate)
    telling = (rate for rate in rates if rate > 20 * cell.tolerance)
    return -value_of(searches) - cell.tolerance <= cell.residual <= most and any(
        _is_multiple(cell, rate) for rate in telling
    )


def _implied(cell: Cell, currency: str) -> str:
    value, meter = value_of(cell.parts), cell.item.meter
    if not value or not cell.billed:
        return ""
    percent = f"{rounded(ROUGH.divide(100 * cell.residual, value), 2):+}%"
    if not meter or not cell.quantity:
        return percent
    if cell.billed_quantity is None:
        units = rounded(ROUGH.divide(cell.residual * cell.quantity, value), 0)
        return f"{percent}, or about {abs(units):,} {'more' if units > 0 else 'fewer'} at our rate"
    rate = rounded(ROUGH.divide(value + cell.residual, cell.quantity), 10)
    return f"{percent}, or about {quoted_rate(rate, meter, currency)}"


def name_single_requests(cells: Sequence[Cell], logged: Logged, providers: Sequence[str]) -> None:
    """Where what is missing or extra is exactly the cost of one logged request, name that request."""
    vague: dict[tuple[int, int, str | None], list[tuple[Cell, int]]] = defaultdict(list)
    for cell in cells:
        for index, entry in enumerate(cell.entries):
            is_vague = (
                entry.reason.summary in (UNLOGGED.summary, UNBILLED.summary)
                or entry.reason.cause == "unexplained"
            )
            if is_vague and cell.parts and not cell.item.request and entry.reason is not UNPRICED:
                vague[cell.start, cell.end, cell.item.model].append((cell, index))
    groups = sorted(vague.items(), key=lambda pair: -abs(_amount(pair[1])))[:MOST_SEARCHED]
    if logged.log is None or not groups:
        return
    # Looking twenty times wider than the tolerance shows whether a match is mere luck.
    tests = [
        f"time >= {start} AND time < {end} AND {f'model = {literal(model)}' if model else 'true'}"
        f" AND cost BETWEEN {_bound(members, -20)} AND {_bound(members, 20)}"
        for (start, end, model), members in groups
    ]
    which = " ".join(f"WHEN {test} THEN {number}" for number, test in enumerate(tests))
    query = f"""SELECT CASE {which} END AS which, min(id, 2), {lot_columns(logged.log)} FROM requests
        WHERE outcome = 'priced' AND {among(providers)} AND which IS NOT NULL GROUP BY ALL"""
    found: dict[int, list[Part]] = defaultdict(list)
    for number, ids, *row in logged.log.db.execute(query).fetchall():
        found[number] += lot_in(logged.log, row, ids or ())
    for number, parts in found.items():
        members = groups[number][1]
        amount = _amount(members)
        alone = sum(lot.requests for lot in {part.lot for part in parts}) == 1
        if alone and abs(value_of(parts) - abs(amount)) <= _slack(members) < abs(amount) / 100:
            reason = Reason("quantity", "A request was billed twice") if amount > 0 else UNBILLED
            for cell, index in members:
                cell.entries[index] = cell.entries[index]._replace(reason=reason, parts=parts)


def _amount(members: Sequence[tuple[Cell, int]]) -> Decimal:
    return add_up(cell.entries[index].amount for cell, index in members)


def _slack(members: Sequence[tuple[Cell, int]]) -> Decimal:
    return add_up(cell.tolerance for cell, _ in members if cell.billed_quantity is None)


def _bound(members: Sequence[tuple[Cell, int]], widths: int) -> str:
    bound = abs(_amount(members)) + widths * _slack(members)
    return plain(rounded(min(bound, Decimal(10**9)), 18))
