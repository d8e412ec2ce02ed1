"""Usage that was billed in the bucket before or after the one in which it was logged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby, pairwise

from billing.logs.priced import PricedLog
from billing.money import ONE, ZERO
from billing.reconciliation.cells import Cell, Part, Reason, share
from billing.reconciliation.line_items import Item
from billing.reconciliation.logged import Logged, among, bucket_sql, lot_columns, lot_in, parts_by
from billing.reconciliation.matching import Grid
from billing.reconciliation.overlap import span_at
from billing.reconciliation.periods import HOUR
from billing.reconciliation.prices import ROUGH

LATE = Reason("period_boundary", "Usage was billed in the bucket after the one it was logged in")
EARLY = Reason("period_boundary", "Usage was billed in the bucket before the one it was logged in")
MOVED = Reason("period_boundary", "Usage moved between neighbouring buckets")

MOST_EDGES = 8
NEAREST_REQUESTS = 1000
NEAREST_TIME = 6 * HOUR
ZONE_STEP = HOUR // 2
WIDEST_ZONE = 14 * HOUR


def _gap(cell: Cell) -> Decimal:
    """How much more is billed than accounted for: in units if the invoice states them, else in money."""
    if cell.billed_quantity is not None:
        return cell.excess
    return ZERO if cell.agrees else cell.residual


def _slack(cell: Cell) -> Decimal:
    return cell.tolerance if cell.billed_quantity is None else max(cell.quantity_tolerance, ONE / 2)


def _rebook(grid: Grid, parts: Sequence[Part], shift: int, reason: Reason, to: int | None = None) -> None:
    """Move `parts` by `shift` seconds, or into the bucket that holds `to`."""
    leaving, arriving = defaultdict(list), defaultdict(list)
    for part in parts:
        source = grid.cell_for(part, part.lot.first)
        target = grid.cell_for(part, part.lot.first + shift if to is None else to)
        if source is not target and part.price.charged_as:
            leaving[source].append(part)
            arriving[target].append(part)
    for cell, moved in leaving.items():
        if cell:
            cell.remove(moved, reason)
    for cell, moved in arriving.items():
        if cell:
            cell.add(moved, reason)


def shift_days(log: PricedLog, grid: Grid, providers: Sequence[str]) -> None:
    """Test whether the invoice's days start at another hour than ours, as they do in another time zone."""
    gaps: dict[int, Decimal] = defaultdict(Decimal)
    billed: dict[int, Decimal] = defaultdict(Decimal)
    for cell in grid.cells:
        gaps[cell.start] += ZERO if cell.agrees else cell.residual
        billed[cell.start] += cell.billed
    if min(sum(gap > 0 for gap in gaps.values()), sum(gap < 0 for gap in gaps.values())) * 5 < len(gaps):
        return
    start, end = grid.buckets[0][0], grid.buckets[-1][1]
    slot = bucket_sql([(start - WIDEST_ZONE, start), *grid.buckets, (end, end + WIDEST_ZONE)], ZONE_STEP)
    near = f"{among(providers)} AND time >= {start - WIDEST_ZONE} AND time < {end + WIDEST_ZONE}"
    query = f"SELECT {slot}, sum(cost) FROM requests WHERE outcome = 'priced' AND {near} GROUP BY ALL"
    costs = log.db.execute(query).fetchall()

    def misfit(shift: int) -> tuple[Decimal, int]:
        left = defaultdict(Decimal, billed)
        for at, cost in costs:
            if bucket := span_at(grid.buckets, at + shift):
                left[bucket[0]] -= cost
        sizes = sorted(map(abs, left.values()))
        # The worst quarter is left out, so that other faults do not hide this one.
        return sum(sizes[: len(sizes) - len(sizes) // 4], ZERO), abs(shift)

    best = min(range(-WIDEST_ZONE, WIDEST_ZONE + 1, ZONE_STEP), key=misfit)
    if len(gaps) >= 3 and misfit(best)[0] * 10 < misfit(0)[0]:
        hours = f"{abs(best) / HOUR:g} hours {'earlier' if best > 0 else 'later'}"
        remark = "If its dates are in another time zone, name it with --invoice-timezone."
        reason = Reason(
            "period_boundary", f"The invoice's days start {hours} than they were read to", (), remark
        )
        _rebook(grid, parts_by(Logged(log), slot, near), best, reason)


def move_nearest(log: PricedLog, grid: Grid, providers: Sequence[str]) -> None:
    """At each suspect edge, test whether the requests nearest to it are exactly what is out of place."""
    edges = sorted(_suspect_edges(grid).items(), key=lambda pair: pair[1], reverse=True)[:MOST_EDGES]
    if not edges:
        return
    windows = [
        f"""(SELECT {number} AS edge, * FROM requests WHERE outcome = 'priced' AND {among(providers)}
            AND time >= {at - NEAREST_TIME if late else at} AND time < {at if late else at + NEAREST_TIME}
            ORDER BY time {"DESC" if late else "ASC"} LIMIT {NEAREST_REQUESTS})"""
        for number, ((at, late), _) in enumerate(edges)
    ]
    query = (
        f"SELECT edge, list(id), {lot_columns(log)}, time FROM ({' UNION ALL '.join(windows)}) GROUP BY ALL"
    )
    nearest: dict[int, list[Part]] = defaultdict(list)
    for edge, ids, *row, _ in log.db.execute(query).fetchall():
        nearest[edge] += lot_in(log, row, ids)
    for number, ((at, late), _) in enumerate(edges):
        parts = sorted(nearest[number], key=lambda part: part.lot.first, reverse=late)
        to = at if late else at - 1
        together = _crossing(grid, parts, to)
        models = () if together else sorted({part.price.model for part in parts})
        apart = (
            _crossing(grid, [part for part in parts if part.price.model == model], to) for model in models
        )
        for crossed in (together, *apart):
            _rebook(grid, crossed, 0, LATE if late else EARLY, to)


def _suspect_edges(grid: Grid) -> dict[tuple[int, bool], Decimal]:
    """Each edge, with whether usage seems to have crossed it late, and the money at stake."""
    gaps = {(cell.start, cell.item): (gap, cell) for cell in grid.cells if (gap := _gap(cell))}
    edges: dict[tuple[int, bool], Decimal] = defaultdict(Decimal)
    for gap, cell in gaps.values():
        following = gaps.get((cell.end, cell.item))
        if (following and following[0] * gap < 0) or not span_at(grid.buckets, cell.end):
            edges[cell.end, gap < 0] += abs(cell.residual)
        if not span_at(grid.buckets, cell.start - 1):
            edges[cell.start, gap > 0] += abs(cell.residual)
    return edges


def _crossing(grid: Grid, parts: Sequence[Part], to: int) -> list[Part]:
    """The first of `parts` whose move to `to` settles most cells and unsettles none, beyond coincidence."""
    gaps: dict[Cell, Decimal] = {}
    was_open: dict[Cell, bool] = {}
    steps: dict[Cell, Decimal] = {}
    settled: set[Cell] = set()
    broken: set[Cell] = set()
    best, most, count = 0, 0, 0
    for _, group in groupby(parts, key=lambda part: part.lot.first):
        for part in group:
            count += 1
            for cell, sign in ((grid.cell_for(part, part.lot.first), 1), (grid.cell_for(part, to), -1)):
                if cell is None:
                    continue
                if cell not in gaps:
                    gaps[cell] = _gap(cell)
                    was_open[cell] = bool(gaps[cell])
                size = (
                    part.amount
                    if cell.billed_quantity is None
                    else Decimal(cell.counts(part) * part.quantity)
                )
                gaps[cell] += sign * size
                steps[cell] = max(steps.get(cell, ZERO), size)
                fits = abs(gaps[cell]) <= _slack(cell)
                changed = settled if was_open[cell] else broken
                (changed.add if fits == was_open[cell] else changed.discard)(cell)
        if len(settled) > most and not broken and _chance(settled, steps) * 10 <= 1:
            best, most = count, len(settled)
    return list(parts[:best])


def _chance(settled: set[Cell], steps: dict[Cell, Decimal]) -> Decimal:
    """How likely some requests are to settle these cells by luck. Both sides of an edge count as one."""
    chance = ONE
    for cell in {cell.item: cell for cell in settled}.values():
        chance = ROUGH.multiply(chance, min(ONE, ROUGH.divide(2 * _slack(cell), steps[cell])))
    return chance


def move_between_neighbours(cells: Sequence[Cell]) -> None:
    """Explain runs of neighbouring buckets in which one item's gaps add up to nothing."""
    series: dict[tuple[Item, bool], list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.start):
        if _gap(cell):
            series[cell.item, cell.billed_quantity is None].append(cell)
    for run in (run for members in series.values() for run in _balanced_runs(members)):
        reason = MOVED._replace(alternatives=("web_search",)) if run[0].is_search else MOVED
        if run[0].billed_quantity is None:
            last = -sum((cell.residual for cell in run[:-1]), ZERO)
            run[-1].tolerance = sum((cell.tolerance for cell in run), ZERO)
            for cell in run:
                cell.explain(reason, last if cell is run[-1] else cell.residual)
            continue
        for earlier, later in pairwise(run):
            source, target = (later, earlier) if earlier.excess > 0 else (earlier, later)
            rates = [part.price.rate for part in source.counted]
            parts, known = share(source.counted, abs(earlier.excess))
            source.remove(parts, reason, known)
            target.add(parts, reason, known)
            source.allow(reason, parts, rates, -1)
            target.allow(reason, parts, rates, 1)


def _balanced_runs(members: Sequence[Cell], longest: int = 32) -> Iterator[Sequence[Cell]]:
    gaps = [_gap(cell) for cell in members]
    first = 0
    while first < len(members):
        total, slack = gaps[first], _slack(members[first])
        for last in range(first + 1, min(first + longest, len(members))):
            if members[last].start != members[last - 1].end:
                break
            total, slack = total + gaps[last], slack + _slack(members[last])
            counted = members[last].billed_quantity is not None and not members[last].quantity_tolerance
            if not total if counted else abs(total) <= slack < abs(gaps[first]) / 2:
                yield members[first : last + 1]
                first = last
                break
        first += 1
