"""What a source says about one model, and its translation into a price table's terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, ValidationError

from billing.meters import MAX_COUNT, METERS, RATE_KEYS
from billing.money import EXACT, plain
from billing.pricing.card import STANDARD
from billing.render.text import printable
from billing.tables.building import Data
from billing.tables.schedule import Slot, weekly_windows
from billing.tables.validation import HIGHEST_PER_MILLION, LOWEST_PER_MILLION
from billing.upkeep.writing import stated

Rates = dict[str, Decimal]
"""The price of one unit of each meter."""

RatesByBand = dict[int, Rates]
"""All the rates that hold above each count of input tokens; the base rates are at 0."""

SourceNumber = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=40)]

Threshold = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Day = Annotated[date, Field(gt=date(2000, 1, 1), lt=date(2199, 1, 1))]
Moment = Annotated[datetime, Field(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(2199, 1, 1, tzinfo=UTC))]


NOT_EXACT = "a rate has no exact decimal value for one unit"
NO_METER = "it is billed by a unit that has no meter"
UNEVEN_HOURS = "its prices by time of day do not differ by one percentage"
MALFORMED = "the entry is malformed"
BY_SETTING = "its fee depends on a search setting"
MINIMUM = "it has a minimum charge"
NO_LONG_CONTEXT = "a tier has no long-context price"

# Both sources are kept as floats. A real price has at most 12 digits; a float is sure of 15.
_FLOAT_DIGITS = Context(prec=15, rounding=ROUND_HALF_EVEN)
_PRICE_DIGITS = 12


class Inexpressible(Exception):
    """A price that a table cannot state faithfully. Its arguments are the reason and what it concerns."""


class Omission(NamedTuple):
    """Something in the source that was left out: a whole model, or a part of one that was imported."""

    provider: str
    model: str
    whole: bool
    reason: str
    detail: str = ""

    def __str__(self) -> str:
        what = "not imported" if self.whole else "part left out"
        detail = f" ({self.detail})" if self.detail else ""
        return printable(f"{self.provider} {self.model}: {what}: {self.reason}{detail}")


@dataclass
class Listing:
    """One model of one provider. It is imported if any of its `periods` has prices.

    `periods` holds the keys of each version by its start, in order. The first has no date, and starts at 0.
    """

    provider: str
    id: str
    aliases: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    source: str = ""
    periods: dict[int, Data | None] = field(default_factory=dict)
    gaps: list[tuple[str, str]] = field(default_factory=list)

    @property
    def priced(self) -> bool:
        return any(self.periods.values())

    @property
    def names(self) -> list[str]:
        return [self.id, *self.aliases]

    def pricing_at(self, at: int) -> Data | None:
        return next((pricing for start, pricing in reversed(self.periods.items()) if start <= at), None)

    def leave_out(self, reason: str, detail: str = "") -> None:
        self.gaps.append((reason, detail))

    def refuse(self, cause: Inexpressible | ValidationError, start: int = 0) -> Self:
        """Give the model no price from `start` until its next period."""
        if isinstance(cause, ValidationError):
            first = cause.errors()[0]
            self.leave_out(MALFORMED, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        else:
            self.leave_out(*cause.args)
        self.periods[start] = None
        return self

    def omissions(self) -> list[Omission]:
        # A model with no price at all is out for the last reason met; lesser gaps no longer matter.
        gaps = self.gaps if self.priced else self.gaps[-1:]
        return [Omission(self.provider, self.id, not self.priced, *gap) for gap in gaps]


def unit_rate(price: Decimal, per: int = 1) -> Decimal | None:
    """The price of one unit, or None if no decimal states it exactly.

    `8.900000000000001e-07` is a float's spelling of 8.9e-07; 0.04 an hour has no exact price a second.
    """
    rate = _FLOAT_DIGITS.divide(price, per).normalize(_FLOAT_DIGITS)
    return rate if len(rate.as_tuple().digits) <= _PRICE_DIGITS else None


def pricing_keys(listing: Listing, tiers: Mapping[str, RatesByBand]) -> dict[str, Any]:
    """A price version's rates, bands and tiers, from each tier's rates by band."""
    if listing.provider.startswith("google"):
        tiers = _every_modality(tiers)
    standard = tiers[STANDARD]
    if not standard[0]:
        inexact = any(reason == NOT_EXACT for reason, _ in listing.gaps)
        raise Inexpressible(NOT_EXACT if inexact else "the source gives no price")
    others = {
        tier: keys
        for tier, by_band in sorted(tiers.items())
        if tier != STANDARD and (keys := _tier_keys(listing, tier, by_band, standard))
    }
    return _band_keys(standard) | stated(tiers=others)


def stated_rates(pricing: Data, place: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Decimal]:
    """A version's rates and factors by place, such as `("tiers", "batch", "per_million", "input")`."""
    rates = {}
    for key, value in pricing.items():
        if key == "bands":
            value = {band["above"]: band for band in value}
        if isinstance(value, Decimal):
            rates[*place, key] = value
        elif isinstance(value, Mapping):
            rates |= stated_rates(value, (*place, key))
    return rates


def rate_name(place: tuple[Any, ...]) -> str:
    """A place among `stated_rates`, in words: `batch above 200000 input`."""
    words = {"bands": "above", "regions": "region", "multiply": "times"}
    return " ".join(words.get(key, str(key)) for key in place if key != "tiers" and key not in RATE_KEYS)


def thresholds(pricing: Data) -> set[int]:
    return {band["above"] for band in pricing.get("bands", ())}


def percent_off(full: Rates, reduced: Rates) -> Decimal:
    """The one discount that turns the full token rates into the reduced ones: 0.30 and 0.15 -> 50."""
    tokens = [meter for meter in full if METERS[meter].is_tokens and full[meter]]
    shares = {Fraction(reduced.get(meter, full[meter])) / Fraction(full[meter]) for meter in tokens}
    if len(shares) == 1 and (off := 100 * (1 - shares.pop())) >= 0:
        percent = unit_rate(Decimal(off.numerator), off.denominator)
        if percent is not None:
            return percent
    raise Inexpressible(UNEVEN_HOURS)


def schedule_keys(week: Iterable[Slot]) -> dict[str, Any]:
    """Discounts by the minute since Monday 00:00 UTC, each within one day."""
    return {"schedule": {"timezone": "UTC", "applies_to": "tokens", "windows": weekly_windows(week)}}


def _every_modality(tiers: Mapping[str, RatesByBand]) -> dict[str, RatesByBand]:
    """Google reports input by modality, and lists a modality's rate only where it is not that of text.

    genai-prices 0.4.2 bills it so too, and the bundled table's `any-input` rule says the same.
    """
    base = tiers[STANDARD][0]
    as_text = {
        meter: like
        for modality in ("audio", "image", "video")
        if base.get(f"{modality}_input") in (None, base.get("input"))
        for like in ("input", "cache_read")
        if (meter := f"{modality}_{like}") in METERS
    }

    def filled(rates: Rates) -> Rates:
        return {meter: rates[like] for meter, like in as_text.items() if like in rates} | rates

    return {
        tier: {above: filled(rates) for above, rates in by_band.items()} for tier, by_band in tiers.items()
    }


def _tier_keys(listing: Listing, tier: str, by_band: RatesByBand, standard: RatesByBand) -> dict[str, Any]:
    """A fee is stated only where the tier changes it."""
    by_band = {
        above: {
            meter: rate
            for meter, rate in rates.items()
            if METERS[meter].kind != "fee" or rate != standard[0].get(meter)
        }
        for above, rates in by_band.items()
    }
    if not by_band.get(0):
        return {}
    if standard.keys() - by_band.keys():
        listing.leave_out(NO_LONG_CONTEXT, tier)
        return _rate_keys(by_band[0]) | {"long_context": False}
    return _band_keys(by_band)


def _band_keys(by_band: RatesByBand) -> dict[str, Any]:
    bands = [{"above": above, **_rate_keys(rates)} for above, rates in sorted(by_band.items()) if above]
    return _rate_keys(by_band[0]) | stated(bands=bands)


def _rate_keys(rates: Rates) -> dict[str, Any]:
    keys: dict[str, Rates] = {}
    for meter in filter(rates.__contains__, METERS):
        key = METERS[meter].rate_key
        price = keys.setdefault(key, {})[meter] = rates[meter].scaleb(RATE_KEYS[key], EXACT)
        if METERS[meter].is_tokens and price and not LOWEST_PER_MILLION <= price <= HIGHEST_PER_MILLION:
            raise Inexpressible("a token rate seems to be in the wrong unit", f"{plain(price)} per million")
    return keys
