"""Read genai-prices: the installed package's data, or its `data.json`."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from billing.errors import InputError
from billing.pricing.card import STANDARD
from billing.reading.times import to_instant
from billing.tables.names import provider_name
from billing.tables.schedule import DAY_MINUTES, WEEK_MINUTES, Slot
from billing.upkeep.importers.genai_names import Match, first_match, written_out
from billing.upkeep.importers.listing import (
    BY_SETTING,
    MINIMUM,
    NO_METER,
    NOT_EXACT,
    UNEVEN_HOURS,
    Day,
    Inexpressible,
    Listing,
    Omission,
    RatesByBand,
    SourceNumber,
    Threshold,
    percent_off,
    pricing_keys,
    schedule_keys,
    unit_rate,
)
from billing.upkeep.importers.providers import tier_name

_MILLION = 1_000_000

# The source's price key: our meter, and how many units the price is for.
UNITS = {
    "input_mtok": ("input", _MILLION),
    "cache_read_mtok": ("cache_read", _MILLION),
    "cache_write_mtok": ("cache_write", _MILLION),
    "cache_write_1h_mtok": ("cache_write_1h", _MILLION),
    "input_audio_mtok": ("audio_input", _MILLION),
    "input_image_mtok": ("image_input", _MILLION),
    "input_video_mtok": ("video_input", _MILLION),
    "cache_audio_read_mtok": ("audio_cache_read", _MILLION),
    "cache_image_read_mtok": ("image_cache_read", _MILLION),
    "output_mtok": ("output", _MILLION),
    "output_audio_mtok": ("audio_output", _MILLION),
    "output_image_mtok": ("image_output", _MILLION),
    "output_video_mtok": ("video_output", _MILLION),
    "web_searches_kcount": ("web_search", 1000),
    "storage_searches_kcount": ("file_search", 1000),
    "rerank_searches_kcount": ("search_unit", 1000),
    "requests_kcount": ("request", 1000),
    "input_mchars": ("character", _MILLION),
    "input_document_kpages": ("page", 1000),
    "input_annotated_document_kpages": ("annotated_page", 1000),
    "audio_hours": ("audio_second", 3600),
    "input_audio_hours": ("audio_second", 3600),
}

# The request context that selects a variant: our tier.
_TIERS = {
    ("processing", "batch"): "batch",
    ("service_tier", "flex"): "flex",
    ("service_tier", "fast"): "fast",
    ("service_tier", "priority"): "priority",
    ("service_tier", "ultrafast"): "ultrafast",
    ("speed", "fast"): "fast",
}

# Prices that are not the whole story, by genai-prices 0.4.2: its `price_comments` for Perplexity, and
# its `calc_price` for Groq's Whisper models.
_PARTIAL = {
    ("perplexity", "requests_kcount"): BY_SETTING,
    ("groq", "audio_hours"): MINIMUM,
}


class _GenaiBand(BaseModel):
    start: Threshold
    price: SourceNumber


class _BandedPrice(BaseModel):
    base: SourceNumber
    tiers: list[_GenaiBand]


_Prices = dict[str, SourceNumber | _BandedPrice | None]


class _Constraint(BaseModel, extra="forbid"):
    start_date: Day | None = None
    start_time: time | None = None
    end_time: time | None = None

    def minutes(self) -> list[int]:
        """The minutes of the UTC day at which it starts and stops holding."""
        moments = [datetime.combine(date(2000, 1, 2), t) for t in (self.start_time, self.end_time) if t]
        in_utc = [m.astimezone(UTC) if m.tzinfo else m for m in moments]
        return [moment.hour * 60 + moment.minute for moment in in_utc]

    def holds(self, day: date, minute: int) -> bool:
        if len(span := self.minutes()) == 2:
            return (minute - span[0]) % DAY_MINUTES < (span[1] - span[0]) % DAY_MINUTES
        return self.start_date is None or self.start_date <= day


class _Conditional(BaseModel):
    prices: _Prices
    constraint: _Constraint | None = None
    when: dict[str, str] = {}

    def holds(self, day: date, minute: int = 0) -> bool:
        return self.constraint is None or self.constraint.holds(day, minute)


class _GenaiModel(BaseModel):
    id: str
    match: Match
    name: str | None = None
    context_window: int | None = None
    price_comments: str | None = None
    deprecated: bool | None = None
    prices: _Prices | list[_Conditional] = Field(union_mode="left_to_right")
    price_variants: list[_Conditional] | None = None

    def conditionals(self) -> list[_Conditional]:
        if isinstance(self.prices, list):
            return self.prices or [_Conditional(prices={})]
        return [_Conditional(prices=self.prices)]


class _GenaiProvider(BaseModel):
    id: str
    api_pattern: str = ""
    pricing_urls: list[str] | None = None
    fallback_model_providers: list[str] | None = None
    models: list[dict[str, Any]]


class _GenaiData(BaseModel):
    providers: list[_GenaiProvider]


def installed_data() -> object:
    """The installed package's data, in the shape of its JSON file."""
    from genai_prices.data import providers

    return _as_json(providers)


def listings(data: object, where: str) -> Iterator[Listing | Omission]:
    """Every model in the data: a list of providers, or an object with `providers`."""
    try:
        feed = _GenaiData.model_validate(data if isinstance(data, dict) else {"providers": data})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(
            f"{where} is not genai-prices data ({place}: {error.errors()[0]['msg']}); give its data.json"
        ) from None
    for provider in feed.providers:
        provider.id = provider_name(provider.id)
        yield from _provider_listings(provider)


def _as_json(value: object) -> Any:
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if hasattr(value, "__dict__"):
        return {key.rstrip("_"): _as_json(item) for key, item in vars(value).items()}
    return value


def _provider_listings(provider: _GenaiProvider) -> Iterator[Listing | Omission]:
    if others := provider.fallback_model_providers:
        yield Omission(provider.id, "*", False, "prices borrowed from other providers", ", ".join(others))
    addresses = written_out(provider.api_pattern.removesuffix("(?:/|$)"))
    hosts = [host[1] for address in addresses if (host := re.fullmatch(r"https://([\w.-]+\w)", address))]
    cites = provider.pricing_urls[0] if provider.pricing_urls else ""
    models = []
    for position, entry in enumerate(provider.models, 1):
        try:
            models.append(_GenaiModel.model_validate(entry))
        except ValidationError as error:
            yield Listing(provider.id, str(entry.get("id", f"model {position}"))).refuse(error)
    owner = first_match([model.match for model in models])
    for position, model in enumerate(models):
        listing = Listing(provider.id, model.id, hosts=hosts, source=cites)
        listing.facts = {
            "name": model.name,
            "status": "deprecated" if model.deprecated else None,
            "context_window": model.context_window,
        }
        names = (name for name in model.match.spellings() if not name.endswith(("-", ".", ":", "/", "@")))
        listing.aliases = [name for name in names if owner(name) == position]
        if owner(model.id) not in (position, None):
            listing.refuse(Inexpressible("the source prices this name as another model"))
        else:
            if any(clause.equals is None for clause in model.match.clauses()):
                listing.leave_out("names that only a pattern matches")
            _add_periods(listing, model)
        yield listing


def _add_periods(listing: Listing, model: _GenaiModel) -> None:
    constraints = [c.constraint for c in [*model.conditionals(), *(model.price_variants or [])]]
    starts = sorted({c.start_date for c in constraints if c and c.start_date})
    for start, day in {0: date.min, **{to_instant(str(day)): day for day in starts}}.items():
        try:
            listing.periods[start] = _version(listing, model, day)
        except Inexpressible as cause:
            listing.refuse(cause, start)


def _version(listing: Listing, model: _GenaiModel, day: date) -> dict[str, Any]:
    """The prices on a day. The dearest hours give the rates, and the others become discounts."""
    conditionals = model.conditionals()
    edges = sorted(
        {0, DAY_MINUTES, *(m for c in conditionals if c.constraint for m in c.constraint.minutes())}
    )
    spans = list(pairwise(edges))
    prices = [
        next((c for c in reversed(conditionals) if c.holds(day, start)), conditionals[0]).prices
        for start, _ in spans
    ]
    by_span = [_rates_by_band(listing, each or _free(model)) for each in prices]
    peak = max(by_span, key=lambda by_band: by_band[0].get("input", 0))
    if all(by_band == peak for by_band in by_span):
        return pricing_keys(listing, {STANDARD: peak, **_tiers(listing, model, day, prices[0])})
    if model.price_variants or any(len(by_band) > 1 for by_band in by_span):
        raise Inexpressible(UNEVEN_HOURS)
    discounts = [percent_off(peak[0], by_band[0]) for by_band in by_span]
    week = (
        Slot(midnight + start, midnight + end, off)
        for midnight in range(0, WEEK_MINUTES, DAY_MINUTES)
        for (start, end), off in zip(spans, discounts, strict=True)
        if off
    )
    return pricing_keys(listing, {STANDARD: peak}) | schedule_keys(week)


def _free(model: _GenaiModel) -> _Prices:
    """The source charges nothing for a model without prices. Believe it only where it says so."""
    if re.search(r"\b(free|zero)\b", f"{model.id} {model.name} {model.price_comments}", re.IGNORECASE):
        return dict.fromkeys(["input_mtok", "cache_read_mtok", "output_mtok"], Decimal(0))
    return {}


def _tiers(listing: Listing, model: _GenaiModel, day: date, standard: _Prices) -> dict[str, RatesByBand]:
    """A variant states only the prices that differ, and the first to state one wins."""
    overrides: dict[str, _Prices] = {}
    for variant in model.price_variants or []:
        stated = {key: price for key, price in variant.prices.items() if price is not None}
        tier = _TIERS.get(next(iter(variant.when.items()))) if len(variant.when) == 1 else None
        if tier is None or (variant.constraint and variant.constraint.minutes()):
            if stated:
                context = ", ".join(f"{key}={value}" for key, value in variant.when.items())
                listing.leave_out("a price for a request option that is not a tier", context)
        elif variant.holds(day):
            tier = tier_name(listing.provider, tier)
            overrides[tier] = stated | overrides.get(tier, {})
    return {tier: _rates_by_band(listing, standard | stated) for tier, stated in overrides.items()}


def _rates_by_band(listing: Listing, prices: _Prices) -> RatesByBand:
    stated = {key: price for key, price in prices.items() if price is not None}
    bands = [band for price in stated.values() if isinstance(price, _BandedPrice) for band in price.tiers]
    by_band: RatesByBand = {above: {} for above in {0, *(band.start for band in bands)}}
    for key, price in stated.items():
        if key not in UNITS:
            raise Inexpressible(NO_METER, key)
        if reason := _PARTIAL.get((listing.provider, key)):
            raise Inexpressible(reason, key)
        meter, per = UNITS[key]
        rates = {above: unit_rate(_above(price, above), per) for above in by_band}
        if None in rates.values():
            listing.leave_out(NOT_EXACT, key)
            continue
        for above, rate in rates.items():
            if rate is not None and by_band[above].setdefault(meter, rate) != rate:
                raise Inexpressible(NO_METER, key)
    return by_band


def _above(price: Decimal | _BandedPrice, tokens: int) -> Decimal:
    if isinstance(price, Decimal):
        return price
    reached = [band for band in price.tiers if band.start <= tokens]
    return max(reached, key=lambda band: band.start).price if reached else price.base
