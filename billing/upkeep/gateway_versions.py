"""Turns what the gateway offers for a model into the price periods of its table."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from billing.meters import GROUPS
from billing.money import EXACT, exact
from billing.pricing.card import Choice
from billing.pricing.explanation import quoted_rates
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.pricing.terms import Terms
from billing.reading.times import NEVER
from billing.tables.building import Data
from billing.tables.records import ByMeter
from billing.tables.schedule import Schedule, weekly_windows
from billing.upkeep.gateway_feed import FEED_DIGITS, FeedPrice, Quote, RouteOffer
from billing.upkeep.versions import PricePeriod
from billing.upkeep.writing import stated

_TOKENS = frozenset(GROUPS["tokens"])
# A version states these in full. Tiers, regions and completion windows go on from the table beneath it.
_RESTATED = ["tokens", "fees", "bands", "schedule"]
_AS_QUOTED = "These rates are as quoted, with any discount already in them."
_NO_BANDS = "The gateway did not say whether this model has a long-context band, so none is applied."
_DEPARTED = (
    "The feed gave no slot for this time. The weekly schedule is used, though the feed departed from it."
)


class OfferPricing:
    """Reads an offer beside what the tables say of its model at `at`, which fills in what it leaves out.

    `current` is the model as it is priced so far, and `beneath` as it would be without the synced table.
    """

    def __init__(self, offer: RouteOffer, current: Tariff | None, beneath: Tariff | None, at: int) -> None:
        self.offer = offer
        self.terms = terms = next(_priced_terms(beneath, at), None)
        self.week = terms.schedule if terms and terms.schedule and terms.schedule.weekly else None
        history = list(_priced_terms(current, at))
        # The latest price may be a discounted one, so it serves for its bands only.
        self.latest = _price_in(history[0] if history else terms)
        if offer.listed:
            self.listed: FeedPrice | None = _with_bands(offer.listed, self.latest)
        else:
            # The tables' list price serves as long as every quote is a percentage off it.
            known = _price_in(next((each for each in history if each.version.note != _AS_QUOTED), terms))
            fits = all(_percent_off(quote.price, known) is not None for quote in offer.quotes)
            self.listed = known if fits else None

    def periods(self, start: int, seen: int) -> list[PricePeriod]:
        """Every instant from `start` on. A quote becomes a percentage off the list price, or stays whole."""
        # A quote with no end that equals the weekly schedule's rate is one of its slots, not a new price.
        quotes = [
            quote
            for quote in self.offer.quotes
            if quote.end < NEVER or not self._follows_week(quote, max(quote.start, seen))
        ]
        between = self._between(quotes)
        found, at = [], start
        for quote in (quote for quote in quotes if quote.end > start):
            if at < quote.start:
                found.append(PricePeriod(at, quote.start, between))
            found.append(self._quoted(max(at, quote.start), quote.end, quote.price))
            at = quote.end
        return [*found, PricePeriod(at, NEVER, between)] if at < NEVER else found

    def _follows_week(self, quote: Quote, at: int) -> bool:
        percent, week = _percent_off(quote.price, self.listed), self.week
        return bool(week and week.percent_off(at) == percent and (not percent or week.meters == _TOKENS))

    def _between(self, quotes: list[Quote]) -> Data | None:
        """Where a model has quotes and no weekly schedule, a time without a quote has no known price."""
        if self.listed is None or (quotes and not self.week):
            return None
        pricing = self._pricing(self.listed, _schedule_keys(self.week))
        # A quote is judged by its last second: the start of the slot under way is not always given.
        if not all(quote.end < NEVER and self._follows_week(quote, quote.end - 1) for quote in quotes):
            pricing["assumes"] = f"{pricing.get('assumes', '')} {_DEPARTED}".strip()
        return pricing

    def _quoted(self, start: int, end: int, price: FeedPrice) -> PricePeriod:
        percent = _percent_off(price, self.listed)
        if self.listed is None or percent is None:
            pricing = self._pricing(_with_bands(price, self.listed or self.latest))
            return PricePeriod(start, end, pricing | {"note": _AS_QUOTED})
        if end < NEVER:
            # The quote's percentage is off every token, so it cannot join a schedule that covers only some.
            week = self.week if self.week and self.week.meters == _TOKENS else None
            return PricePeriod(start, end, self._pricing(self.listed, _schedule_keys(week)), percent)
        standing = {"timezone": "UTC", "windows": [{"days": "daily", "percent_off": percent}]}
        return PricePeriod(start, NEVER, self._pricing(self.listed, standing if percent else None))

    def _pricing(self, price: FeedPrice, schedule: Data | None = None) -> dict[str, Any]:
        rates, times_input = (self.terms.rates, self.terms.times_input) if self.terms else ({}, {})
        bands = sorted((price.bands or {}).items())
        return stated(
            drop=_RESTATED,
            per_million=price.rates,
            times_input={meter: factor for meter, factor in times_input.items() if meter not in price.rates},
            per_unit={meter: rate for meter, rate in rates.items() if meter not in _TOKENS},
            bands=[{"above": above, "per_million": band} for above, band in bands],
            schedule=schedule,
            assumes=_NO_BANDS if price.bands is None else None,
        )


def _priced_terms(tariff: Tariff | None, at: int) -> Iterator[Terms]:
    """The terms that have an input rate: those in force at `at`, then earlier ones."""
    if tariff:
        for instant in (at, *(edge for edge in reversed(tariff.changes) if 0 <= edge < at)):
            if tariff.version(instant) and "input" in (terms := tariff.terms(instant)).rates:
                yield terms


def _price_in(terms: Terms | None) -> FeedPrice | None:
    if terms is None:
        return None

    def rates(band: int | None) -> ByMeter:
        card = quoted_rates(rate_card(terms, Choice(band=band)).rates)
        return {meter: rate for meter, rate in card.items() if meter in terms.rates and meter in _TOKENS}

    return FeedPrice(rates(None), {above: rates(above) for above in terms.bands})


def _with_bands(price: FeedPrice, model: FeedPrice | None) -> FeedPrice:
    """A price that is silent on bands takes those of `model`, in proportion."""
    if price.bands is not None or not model or not model.bands:
        return price
    bands = {
        above: {
            meter: FEED_DIGITS.divide(EXACT.multiply(rate, price.rates[meter]), model.rates[meter])
            for meter, rate in band.items()
            if meter in price.rates and model.rates.get(meter)
        }
        for above, band in model.bands.items()
    }
    return FeedPrice(price.rates, {above: band for above, band in bands.items() if band})


@exact
def _percent_off(price: FeedPrice, listed: FeedPrice | None) -> Decimal | None:
    """The one percentage that turns each list rate into the quoted one, if there is such."""
    if listed is None:
        return None
    share = FEED_DIGITS.divide(price.rates["input"], listed.rates["input"]) if listed.rates["input"] else 1
    pairs = [(price.rates, listed.rates)]
    pairs += [(band, (listed.bands or {}).get(above, {})) for above, band in (price.bands or {}).items()]
    alike = all(
        meter in full and full[meter] * share == rate
        for rates, full in pairs
        for meter, rate in rates.items()
    )
    return Decimal(100) - share * 100 if alike and share <= 1 else None


def _schedule_keys(week: Schedule | None) -> Data | None:
    if week is None:
        return None
    return stated(
        timezone=str(week.timezone),
        applies_to=None if week.meters == _TOKENS else sorted(week.meters),
        windows=weekly_windows(week.weekly),
        holidays=[{"date": str(day), "percent_off": off} for day, off in sorted(week.holidays.items())],
    )
