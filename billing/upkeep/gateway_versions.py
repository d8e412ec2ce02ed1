"""Turns what the gateway offers for a model into the price periods of its table."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from billing.money import EXACT, exact, plain
from billing.reading.times import NEVER
from billing.tables.building import Data
from billing.tables.records import ByMeter
from billing.tables.schedule import Schedule, weekly_windows
from billing.upkeep.gateway_feed import FEED_DIGITS, FeedPrice, Quote, RouteOffer
from billing.upkeep.versions import PricePeriod

SOURCE = "OpenGateway's price feed"
AS_QUOTED = "These rates are as quoted, with any discount already in them."
_UNKNOWN = {"note": "The feed gave no price for this time."}
_NO_BANDS = "The gateway did not say whether this model has a long-context band, so none is applied."
_DEPARTED = (
    "The feed gave no slot for this time. The weekly schedule is used, though the feed departed from it."
)


@dataclass(frozen=True)
class KnownPrices:
    """What the tables already say of a model. It fills in what the feed leaves out."""

    listed: FeedPrice | None = None
    latest: FeedPrice | None = None  # may be a discounted one, so it serves for its bands only
    week: Schedule | None = None
    times_input: ByMeter = field(default_factory=dict)
    fees: ByMeter = field(default_factory=dict)
    priced_elsewhere: bool = False  # another table has a price wherever this one has no version


def periods(offer: RouteOffer, known: KnownPrices, start: int) -> list[PricePeriod]:
    """Every instant from `start` on. A quote becomes a percentage off the list price, or else stays whole."""
    listed = _list_price(offer, known)
    quotes = [quote for quote in offer.quotes if not _follows_week(quote, listed, known, offer.seen or start)]
    between = _between_quotes(quotes, listed, known)
    found, at = [], start
    for quote in (quote for quote in quotes if quote.end > start):
        if at < quote.start:
            found.append(PricePeriod(at, quote.start, between))
        found.append(_quoted(quote._replace(start=max(at, quote.start)), listed, known))
        at = quote.end
    return [*found, PricePeriod(at, NEVER, between)] if at < NEVER else found


def with_gaps_closed(coming: list[PricePeriod], known: KnownPrices) -> list[PricePeriod]:
    """A period with no price becomes a version with no rates, if another table's would apply otherwise."""
    filler = _UNKNOWN if known.priced_elsewhere else None
    return [period._replace(pricing=period.pricing or filler) for period in coming]


def _list_price(offer: RouteOffer, known: KnownPrices) -> FeedPrice | None:
    """With none in the feed, the tables' one serves as long as every quote is a percentage off it."""
    if offer.listed:
        return _with_bands(offer.listed, known.latest)
    if known.listed and all(_percent_off(quote.price, known.listed) is not None for quote in offer.quotes):
        return known.listed
    return None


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


def _follows_week(quote: Quote, listed: FeedPrice | None, known: KnownPrices, seen: int) -> bool:
    """A quote with no end that equals the weekly schedule's rate is one of its slots, not a new price."""
    if quote.end < NEVER or not known.week:
        return False
    return known.week.percent_off(max(quote.start, seen)) == _percent_off(quote.price, listed)


def _between_quotes(quotes: list[Quote], listed: FeedPrice | None, known: KnownPrices) -> Data | None:
    """Where a model has quotes and no weekly schedule, a time without a quote has no known price."""
    if listed is None or (quotes and not known.week):
        return None
    pricing = _pricing(listed, known, _weekly(known.week))
    if known.week and not all(_agrees(quote, listed, known.week) for quote in quotes):
        pricing["assumes"] = f"{pricing.get('assumes', '')} {_DEPARTED}".strip()
    return pricing


def _agrees(quote: Quote, listed: FeedPrice, week: Schedule) -> bool:
    """Judged by its last second: the start of the slot under way is not always given."""
    return quote.end < NEVER and week.percent_off(quote.end - 1) == _percent_off(quote.price, listed)


def _quoted(quote: Quote, listed: FeedPrice | None, known: KnownPrices) -> PricePeriod:
    percent = _percent_off(quote.price, listed)
    if listed is None or percent is None:
        return PricePeriod(
            quote.start,
            quote.end,
            _pricing(_with_bands(quote.price, listed or known.latest), known) | {"note": AS_QUOTED},
        )
    if quote.end < NEVER:
        return PricePeriod(quote.start, quote.end, _pricing(listed, known, _weekly(known.week)), percent)
    standing = {"timezone": "UTC", "windows": [{"days": "daily", "percent_off": plain(percent)}]}
    return PricePeriod(quote.start, NEVER, _pricing(listed, known, standing if percent else None))


def _pricing(price: FeedPrice, known: KnownPrices, schedule: Data | None = None) -> dict[str, Any]:
    keys = {
        "per_million": _as_text(price.rates),
        "times_input": _as_text(
            {meter: n for meter, n in known.times_input.items() if meter not in price.rates}
        ),
        "per_unit": _as_text(known.fees),
        "bands": [
            {"above": str(above), "per_million": _as_text(rates)}
            for above, rates in sorted((price.bands or {}).items())
        ],
        "schedule": schedule,
        "assumes": _NO_BANDS if price.bands is None else None,
    }
    return {key: value for key, value in keys.items() if value}


def _as_text(numbers: ByMeter) -> dict[str, str]:
    return {meter: plain(number) for meter, number in numbers.items()}


def _weekly(week: Schedule | None) -> Data | None:
    if week is None:
        return None
    keys = {
        "timezone": str(week.timezone),
        "windows": weekly_windows(week.weekly),
        "holidays": [
            {"date": str(day), "percent_off": plain(off)} for day, off in sorted(week.holidays.items())
        ],
    }
    return {key: value for key, value in keys.items() if value}
