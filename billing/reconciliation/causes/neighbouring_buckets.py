"""Runs of neighbouring buckets in which one item's gaps add up to nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from billing.money import add_up
from billing.reconciliation.audit import Audit
from billing.reconciliation.pairs import Explanation, Pair, take

MOVED = Explanation("period_boundary", "Usage moved between neighbouring buckets")
LONGEST_RUN = 32


def explain(audit: Audit) -> None:
    series = defaultdict(list)
    for pair in audit.totals:
        if pair.gap:
            series[pair.item, pair.billed_quantity is None].append(pair)
    for run in (run for pairs in series.values() for run in _balanced_runs(pairs)):
        why = replace(MOVED, alternatives=("web_search",)) if run[0].is_search else MOVED
        (_move_amounts if run[0].billed_quantity is None else _move_quantities)(run, why)


def _move_amounts(run: Sequence[Pair], why: Explanation) -> None:
    *earlier, last = run
    last.tolerance = add_up(pair.tolerance for pair in run)
    last.explain(why, -add_up(pair.residual for pair in earlier))
    for pair in earlier:
        pair.explain(why, pair.residual)


def _move_quantities(run: Sequence[Pair], why: Explanation) -> None:
    for earlier, later in pairwise(run):
        source, target = (later, earlier) if earlier.excess > 0 else (earlier, later)
        parts, known = take(source.counted, abs(earlier.excess))
        source.remove(parts, why, known)
        target.add(parts, why, known)


def _balanced_runs(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    gaps = [pair.gap for pair in pairs]
    first = 0
    while first < len(pairs):
        total, tolerance = gaps[first], pairs[first].gap_tolerance
        for last in range(first + 1, min(first + LONGEST_RUN, len(pairs))):
            if pairs[last].start != pairs[last - 1].end:
                break
            total, tolerance = total + gaps[last], tolerance + pairs[last].gap_tolerance
            is_exact = pairs[last].billed_quantity is not None and not pairs[last].quantity_tolerance
            if not total if is_exact else abs(total) <= tolerance < abs(gaps[first]) / 2:
                yield pairs[first : last + 1]
                first = last
                break
        first += 1
