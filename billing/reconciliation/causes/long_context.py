"""The long-context band applied to short requests, missed on long ones, or extended to other meters."""

from collections.abc import Iterator
from dataclasses import replace

from billing.meters import GROUPS, METERS
from billing.money import ZERO
from billing.pricing.terms import OUTDATED, Terms
from billing.reconciliation.hypotheses import Hypothesis, Mislabel, ModelInDoubt, under_other_terms
from billing.reconciliation.pairs import Explanation
from billing.reconciliation.prices import ROUGH, UnitPrice

APPLIED = Explanation("long_context", "The long-context band was applied to requests below its threshold")
MISSED = Explanation("long_context", "The long-context band was not applied to requests above its threshold")
CACHE_READS = tuple(name for name, meter in METERS.items() if "cache_read" in (name, meter.within))

MISLABEL = Mislabel(
    "long",
    lambda price, to, _: price.as_long() if to.item.long else price.as_short(),
    lambda _, billed_as_long, parts: APPLIED if billed_as_long else MISSED,
    combines=True,
)


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    if any(terms.bands for terms in model.terms):
        yield Hypothesis(MISSED, UnitPrice.as_short)
        yield Hypothesis(APPLIED, UnitPrice.as_long)
        yield _extended_to("cache reads", CACHE_READS)
        yield _extended_to("output", GROUPS["outputs"])
        yield _extended_to("cache reads and output", CACHE_READS + GROUPS["outputs"])


def _extended_to(words: str, meters: tuple[str, ...]) -> Hypothesis:
    why = Explanation("long_context", f"The long-context surcharge on input was extended to {words}")
    return under_other_terms(why, lambda terms: _with_wider_bands(terms, meters))


def _with_wider_bands(terms: Terms, meters: tuple[str, ...]) -> Terms:
    bands = {}
    for above, band in terms.bands.items():
        factor = band.factors.get("input")
        if band.rates.get("input", OUTDATED) is not OUTDATED and terms.rates.get("input"):
            factor = ROUGH.divide(band.rates["input"], terms.rates["input"])
        rates = {meter: rate for meter, rate in band.rates.items() if meter not in meters}
        wider = band._replace(factors={**band.factors, **dict.fromkeys(meters, factor or ZERO)}, rates=rates)
        bands[above] = wider if factor else band
    return replace(terms, bands=bands)
