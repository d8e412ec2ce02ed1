"""Cache reads or writes billed as fresh input, the reverse, or writes billed at another lifetime."""

from collections.abc import Iterator, Sequence

from billing.meters import GROUPS, METERS
from billing.reconciliation.hypotheses import Hypothesis, Mislabel, ModelInDoubt
from billing.reconciliation.pairs import Explanation, Part

CACHED = {name for name, meter in METERS.items() if {name, meter.within} & {"cache_read", "cache_write"}}


def _why(logged: str, billed: str, parts: Sequence[Part] = ()) -> Explanation:
    return Explanation("cache", f"{METERS[logged].label} billed as {METERS[billed].label.lower()}")


def _is_possible(*meters: str) -> bool:
    return all(METERS[meter].kind == "input" for meter in meters) and not CACHED.isdisjoint(meters)


MISLABEL = Mislabel("meter", lambda price, to, _: price.of(to.item.meter), _why, _is_possible, combines=True)


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    yield _swapped("cache_read", "input")
    yield _swapped("input", "cache_read")
    yield _swapped("cache_write", "input")
    for lifetime in GROUPS["cache_writes"][1:]:
        yield _swapped(lifetime, "cache_write")
        yield _swapped("cache_write", lifetime)


def _swapped(logged: str, billed: str) -> Hypothesis:
    return Hypothesis(
        _why(logged, billed), lambda price: price.at_rate_of(billed) if price.charged_as == logged else None
    )
