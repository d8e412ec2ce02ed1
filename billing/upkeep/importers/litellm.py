"""Read litellm's `model_prices_and_context_window.json`, without importing litellm."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib.metadata import distribution
from itertools import groupby
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from billing.errors import InputError
from billing.pricing.card import STANDARD
from billing.reading.files import parse_json, read_text
from billing.reading.times import to_instant, zone
from billing.tables.names import litellm_provider, without_provider
from billing.tables.schedule import DAY_MINUTES, WEEK_MINUTES, Slot
from billing.upkeep.importers.listing import (
    MALFORMED,
    UNEVEN_HOURS,
    Inexpressible,
    Listing,
    Moment,
    RatesByBand,
    SourceNumber,
    percent_off,
    pricing_keys,
    schedule_keys,
)
from billing.upkeep.importers.litellm_rates import is_price, rates_by_tier

_NOT_MODELS = ("sample_spec", "fallback_generalizations")
_NO_TARGET = "it is an alias of a model that the source lacks"
_IMAGE_SETTING = re.compile(r"(^|/)(low|medium|high|standard|hd|\w+-x-\w+)/")
_REGIONS = {
    "regional_processing_uplift_multiplier_us": "us",
    "regional_processing_uplift_multiplier_eu": "eu",
    "fedramp_uplift_multiplier": "fedramp",
    "regional_endpoint_uplift_multiplier": "regional",
}
_NUMBER: TypeAdapter[Decimal] = TypeAdapter(SourceNumber)
_Hours = Annotated[str, Field(pattern=r"^([01]\d|2[0-4]):[0-5]\d-([01]\d|2[0-4]):[0-5]\d$")]


class _OffPeakHours(BaseModel):
    hours_utc: _Hours | list[_Hours] = []
    weekdays: list[Annotated[int, Field(ge=1, le=7)]] = [1, 2, 3, 4, 5, 6, 7]


class _OffPeak(_OffPeakHours, extra="allow"):
    windows: list[_OffPeakHours] = []
    weekday_timezone: str = "UTC"


class _ScheduledPrices(BaseModel, extra="allow"):
    effective_at: Moment

    @property
    def start(self) -> int:
        return to_instant(self.effective_at.replace(tzinfo=self.effective_at.tzinfo or UTC))


class _LitellmEntry(BaseModel):
    litellm_provider: str
    source: str | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    deprecation_date: date | None = None
    scheduled_pricing: list[_ScheduledPrices] = []
    provider_specific_entry: dict[str, Any] = {}


def installed_data() -> object:
    """The copy of the price list inside the installed package."""
    path = str(distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json"))
    return parse_json(read_text(path), path)


def listings(data: object, where: str) -> Iterator[Listing]:
    """Every model in the data: an object with an entry for each."""
    entries = data if isinstance(data, dict) else {}
    if not any(isinstance(entry, dict) and "litellm_provider" in entry for entry in entries.values()):
        raise InputError(
            f"{where} is not litellm's price list; give its model_prices_and_context_window.json"
        )
    found: dict[str, Listing] = {}
    aliases = {}
    for key, entry in entries.items():
        if isinstance(entry, dict) and "alias_of" in entry and "litellm_provider" not in entry:
            aliases[key] = str(entry["alias_of"])
        elif key not in _NOT_MODELS:
            found[key] = _listing(key, entry)
    for key, target in aliases.items():
        if target in found:
            found[target].aliases.append(key.partition("/")[2] or key)
        else:
            found[key] = Listing("unknown", key).refuse(Inexpressible(_NO_TARGET, target))
    # `deepseek/deepseek-chat` and `deepseek-chat` are one model, and litellm tries the former first.
    yield from (found[key] for key in sorted(found, key=lambda key: (key == found[key].id, key)))


def _listing(key: str, raw: Any) -> Listing:
    try:
        entry = _LitellmEntry.model_validate(raw)
    except ValidationError as error:
        return Listing("unknown", key).refuse(error)
    provider = litellm_provider(entry.litellm_provider)
    listing = Listing(provider, without_provider(key, provider))
    if _IMAGE_SETTING.search(key):
        return listing.refuse(Inexpressible("it names an image size or quality, not a model"))
    listing.source = entry.source or ""
    past = entry.deprecation_date is not None and entry.deprecation_date <= datetime.now(UTC).date()
    listing.facts = {
        "status": "deprecated" if past else None,
        "context_window": entry.max_input_tokens,
        "max_output_tokens": entry.max_output_tokens,
    }
    for start, prices in _dated(entry, raw).items():
        try:
            listing.periods[start] = _version(listing, entry, prices)
        except (Inexpressible, ValidationError) as cause:
            listing.refuse(cause, start)
    return listing


def _dated(entry: _LitellmEntry, prices: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The entry as it stands at first, and after each scheduled change."""
    dated = {0: prices}
    for change in sorted(entry.scheduled_pricing, key=lambda change: change.start):
        dated[change.start] = prices = prices | (change.model_extra or {})
    return dated


def _version(listing: Listing, entry: _LitellmEntry, prices: dict[str, Any]) -> dict[str, Any]:
    tiers = rates_by_tier(listing, prices)
    version = pricing_keys(listing, tiers)
    specific = entry.provider_specific_entry
    if "fast" in specific:
        version.setdefault("tiers", {}).setdefault("fast", _multiplier(specific["fast"]))
    uplifts = {region: prices.get(key) for key, region in _REGIONS.items()}
    uplifts |= {region: specific[region] for region in ("us", "eu") if region in specific}
    if regions := {region: _multiplier(by) for region, by in uplifts.items() if by is not None}:
        version["regions"] = regions
    if prices.get("off_peak_pricing"):
        version |= _schedule(listing, _OffPeak.model_validate(prices["off_peak_pricing"]), tiers)
    return version


def _multiplier(value: object) -> dict[str, Decimal]:
    return {"multiply": _NUMBER.validate_python(value)}


def _schedule(listing: Listing, off_peak: _OffPeak, tiers: dict[str, RatesByBand]) -> dict[str, Any]:
    if len(tiers) > 1 or len(tiers[STANDARD]) > 1:
        raise Inexpressible(UNEVEN_HOURS)
    stated = {key: value for key, value in (off_peak.model_extra or {}).items() if is_price(key)}
    percent = percent_off(tiers[STANDARD][0], rates_by_tier(listing, stated)[STANDARD][0])
    minutes = _minutes_of_week(off_peak)
    runs = groupby(range(WEEK_MINUTES), key=lambda minute: (minute in minutes, minute // DAY_MINUTES))
    spans = (list(run) for (cheap, _), run in runs if cheap)
    return schedule_keys(Slot(span[0], span[-1] + 1, percent) for span in spans)


def _minutes_of_week(off_peak: _OffPeak) -> set[int]:
    """The off-peak minutes since Monday 00:00 UTC. Hours are in UTC, but weekdays may be local."""
    try:
        local = zone(off_peak.weekday_timezone)
    except InputError:
        raise Inexpressible(MALFORMED, "weekday_timezone") from None
    offsets = {datetime(2026, month, 1, tzinfo=local).utcoffset() for month in (1, 7)}
    if len(offsets) > 1:
        raise Inexpressible("its off-peak days move with daylight saving", off_peak.weekday_timezone)
    ahead = (offsets.pop() or timedelta()) // timedelta(minutes=1)
    minutes = set()
    for each in [off_peak, *off_peak.windows]:
        for hours in [each.hours_utc] if isinstance(each.hours_utc, str) else each.hours_utc:
            start, end = (int(clock[:2]) * 60 + int(clock[3:]) for clock in hours.split("-"))
            length = (end - start) % DAY_MINUTES or DAY_MINUTES
            minutes |= {
                minute
                for minute in range(WEEK_MINUTES)
                if (minute - start) % DAY_MINUTES < length
                and (minute + ahead) // DAY_MINUTES % 7 + 1 in each.weekdays
            }
    return minutes
