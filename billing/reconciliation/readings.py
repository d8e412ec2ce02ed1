"""The other ways in which a provider may have priced the same usage."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache

from billing.meters import GROUPS, METERS
from billing.money import ZERO, plain
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD
from billing.pricing.terms import Terms
from billing.reading.times import day_or_iso
from billing.reconciliation.cells import REJECTED, UNBILLED, Reason
from billing.reconciliation.prices import ROUGH, Price, without_percentages

Change = Callable[[Price], Price | None]
CACHE_READS = tuple(name for name, meter in METERS.items() if "cache_read" in (name, meter.within))


@dataclass(eq=False)
class Reading:
    """One hypothesis. `change` gives a price's replacement, or None to leave it as it is."""

    reason: Reason
    change: Change
    model: str | None = None
    _memo: dict[Price, Price] = field(default_factory=dict)

    def __call__(self, price: Price) -> Price:
        if price not in self._memo:
            other = self.change(price) if self.model in (None, price.model) else None
            self._memo[price] = other if other and other.rate != price.rate else price
        return self._memo[price]

    def only(self, model: str) -> "Reading":
        return Reading(self.reason, self.change, model)


def readings_of(book: PriceBook, prices: Collection[Price], rivals: Collection[Terms]) -> Iterator[Reading]:
    """Every named alternative for one model's `prices`, the likelier first. `rivals` are other models."""
    all_terms = list(dict.fromkeys(price.terms for price in prices))
    yield Reading(REJECTED, lambda price: None if price.charged_as else price.at_rate_of(price.meter))
    yield from _tiers(prices, all_terms)
    yield from _schedules(prices, all_terms)
    yield from _bands(all_terms)
    yield from _caches()
    yield from _versions(book, all_terms)
    yield from _contracts(all_terms)
    for terms in rivals:
        if terms.model.provider == all_terms[0].model.provider:
            yield _listed_as(terms, billed_as_model(terms.model.id))


def not_billed(model: str) -> Reading:
    return Reading(UNBILLED, lambda price: price.at_rate_of(None), model)


def tier_reason(served: str, billed: str, downgraded: bool = False) -> Reason:
    if downgraded:
        return Reason("tier", f"Billed as {billed}, though downgraded to {served}")
    return Reason("tier", f"Billed as {billed}, though served as {served}")


def band_reason(billed_long: bool) -> Reason:
    if billed_long:
        return Reason("long_context", "The long-context band was applied to requests below its threshold")
    return Reason("long_context", "The long-context band was not applied to requests above its threshold")


def cache_reason(logged: str, billed: str) -> Reason:
    return Reason("cache", f"{METERS[logged].label} billed as {METERS[billed].label.lower()}")


def billed_as_model(model: str) -> Reason:
    return Reason("rate", f"Billed at the price of another model, {model}", spans_models=True)


def _tiers(prices: Collection[Price], all_terms: list[Terms]) -> Iterator[Reading]:
    def billed_as(tier: str, selects: Callable[[Price], bool]) -> Change:
        def change(price: Price) -> Price | None:
            other = price.choosing(tier=tier, window=None) if selects(price) else None
            # A free tier would explain every missing line.
            return other if other and other.rate else None

        return change

    def served(tier: str, asked: str | None = None) -> Callable[[Price], bool]:
        return lambda price: price.choice.tier == tier and asked in (None, price.requested_tier)

    downgrades = {(price.choice.tier, price.requested_tier or "") for price in prices if price.downgraded}
    for tier, asked in sorted(downgrades):
        yield Reading(tier_reason(tier, asked, downgraded=True), billed_as(asked, served(tier, asked)))
    used = sorted({price.choice.tier for price in prices})
    for offered in dict.fromkeys([STANDARD, *(tier for terms in all_terms for tier in terms.tiers)]):
        for tier in used:
            if tier != offered:
                yield Reading(tier_reason(tier, offered), billed_as(offered, served(tier)))
        if len(used) > 1:
            reason = Reason("tier", f"All billed as {offered}, whichever tier served it")
            yield Reading(reason, billed_as(offered, lambda _: True))


def _schedules(prices: Collection[Price], all_terms: list[Terms]) -> Iterator[Reading]:
    def discount(percent: Decimal, due: Decimal | None = None) -> Change:
        return lambda price: (
            price.choosing(percent_off=percent) if due in (None, price.choice.percent_off) else None
        )

    schedules = [terms.schedule for terms in all_terms if terms.schedule]
    if not schedules:
        return
    yield Reading(Reason("schedule", "The scheduled discount is missing"), discount(ZERO))
    reason = Reason("schedule", "The scheduled discount was given on searches too")
    yield Reading(reason, lambda price: price.under(_schedule_on_fees(price.terms)))
    percents = {slot.percent_off for each in schedules for slot in (*each.weekly, *each.dated)}
    percents |= {percent for each in schedules for percent in each.holidays.values()}
    for percent in sorted(percents - {ZERO}):
        reason = Reason(
            "schedule", f"A discount of {plain(percent)}% was given in place of the scheduled one"
        )
        yield Reading(reason, discount(percent))
    for due in sorted({price.choice.percent_off for price in prices}):
        for percent in sorted((percents | {ZERO}) - {due}):
            summary = f"A discount of {plain(percent)}% was given in the hours when {plain(due)}% was due"
            yield Reading(Reason("schedule", summary), discount(percent, due))


@lru_cache(maxsize=1024)
def _schedule_on_fees(terms: Terms) -> Terms:
    return replace(
        terms, schedule=terms.schedule and replace(terms.schedule, meters=frozenset(GROUPS["all"]))
    )


def into_band(price: Price) -> Price | None:
    """The price of the same tokens in the first band above the short one."""
    tier = price.terms.tiers.get(price.choice.tier)
    thresholds = [*price.terms.bands, *(tier.bands if tier else ())]
    return price.choosing(band=min(thresholds)) if thresholds and not price.choice.band else None


def _bands(all_terms: list[Terms]) -> Iterator[Reading]:
    def extended(meters: tuple[str, ...]) -> Change:
        return lambda price: price.under(_band_extended(price.terms, meters))

    if not any(terms.bands for terms in all_terms):
        return
    yield Reading(band_reason(billed_long=False), lambda price: price.choosing(band=None))
    yield Reading(band_reason(billed_long=True), into_band)
    outputs = GROUPS["outputs"]
    for words, meters in (
        ("cache reads", CACHE_READS),
        ("output", outputs),
        ("cache reads and output", CACHE_READS + outputs),
    ):
        reason = Reason("long_context", f"The long-context surcharge on input was extended to {words}")
        yield Reading(reason, extended(meters))


@lru_cache(maxsize=1024)
def _band_extended(terms: Terms, meters: tuple[str, ...]) -> Terms:
    bands = {}
    for above, band in terms.bands.items():
        factor = band.factors.get("input")
        if "input" in band.rates and terms.rates.get("input"):
            factor = ROUGH.divide(band.rates["input"], terms.rates["input"])
        rates = {meter: rate for meter, rate in band.rates.items() if meter not in meters}
        wider = band._replace(factors={**band.factors, **dict.fromkeys(meters, factor or ZERO)}, rates=rates)
        bands[above] = wider if factor else band
    return replace(terms, bands=bands)


def _caches() -> Iterator[Reading]:
    def swapped(logged: str, billed: str) -> Change:
        return lambda price: price.at_rate_of(billed) if price.charged_as == logged else None

    pairs = [("cache_read", "input"), ("input", "cache_read"), ("cache_write", "input")]
    for lifetime in GROUPS["cache_writes"][1:]:
        pairs += [(lifetime, "cache_write"), ("cache_write", lifetime)]
    for logged, billed in pairs:
        yield Reading(cache_reason(logged, billed), swapped(logged, billed))


def _versions(book: PriceBook, all_terms: list[Terms]) -> Iterator[Reading]:
    model = all_terms[0].model
    tariff = book.tariff(model.id, model.provider)
    for version in reversed(model.versions):
        since = max(version.start, 0)
        if tariff.version(since) is version:
            summary = f"Billed at the price version of {day_or_iso(since)}, which was not in force"
            yield _listed_as(tariff.terms(since), Reason("rate", summary)).only(model.id)


def _listed_as(other: Terms, reason: Reason) -> Reading:
    return Reading(reason, lambda price: price.under(_with_list_rates(price.terms, other)))


@lru_cache(maxsize=4096)
def _with_list_rates(terms: Terms, other: Terms) -> Terms:
    return replace(terms, rates={**terms.rates, **other.rates})


def _contracts(all_terms: list[Terms]) -> Iterator[Reading]:
    def without(percent: Decimal) -> Change:
        return lambda price: price.under(without_percentages(price.terms, frozenset([percent])))

    contract = [term for terms in all_terms for term in terms.contract]
    for percent in sorted({term.percent for term in contract if term.percent}):
        what = f"{plain(percent.copy_abs())}% {'discount' if percent < 0 else 'fee'}"
        yield Reading(Reason("rate", f"The contract's {what} was not applied"), without(percent))
    if contract:
        reason = Reason("rate", "Billed at list price, not under the contract")
        yield Reading(reason, lambda price: price.under(_without_contract(price.terms)))
    yield Reading(
        Reason("rate", "Billed without the regional uplift"), lambda price: price.choosing(region=None)
    )
    reason = Reason("rate", "Billed without the completion window's discount")
    yield Reading(reason, lambda price: price.choosing(window=None))


@lru_cache(maxsize=1024)
def _without_contract(terms: Terms) -> Terms:
    return replace(terms, contract=())
