"""litellm spells a rate's conditions in its key: `input_cost_per_token_above_200k_tokens_priority`."""

import re
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, TypeAdapter

from billing.pricing.card import STANDARD
from billing.upkeep.importers.listing import (
    BY_SETTING,
    NO_LONG_CONTEXT,
    NO_METER,
    NOT_EXACT,
    Inexpressible,
    Listing,
    Rates,
    RatesByBand,
    SourceNumber,
    Threshold,
    unit_rate,
)
from billing.upkeep.importers.providers import tier_name

_KEY = re.compile(r"(.+?)(?:_above_(\d{1,6})k_tokens)?(?:_(batches|flex|priority|ultrafast|balanced))?")

_METERS = {
    "input_cost_per_token": "input",
    "cache_read_input_token_cost": "cache_read",
    "cache_creation_input_token_cost": "cache_write",
    "cache_creation_input_token_cost_above_1hr": "cache_write_1h",
    "cache_creation_input_token_cost_above_12hr": "cache_write_12h",
    "input_cost_per_audio_token": "audio_input",
    "input_cost_per_image_token": "image_input",
    "input_cost_per_video_token": "video_input",
    "cache_read_input_audio_token_cost": "audio_cache_read",
    "cache_read_input_image_token_cost": "image_cache_read",
    "output_cost_per_token": "output",
    "output_cost_per_audio_token": "audio_output",
    "output_cost_per_image_token": "image_output",
    "output_cost_per_video_token": "video_output",
    "input_cost_per_request": "request",
    "ocr_cost_per_page": "page",
    "annotation_cost_per_page": "annotated_page",
    "file_search_cost_per_gb_per_day": "storage_gb_day",
    "vector_store_cost_per_gb_per_day": "storage_gb_day",
}

# Keys whose meaning depends on the entry's mode. Beside token rates they restate those, and are not read.
_BY_MODE = {
    ("audio_speech", "input_cost_per_character"): "character",
    ("audio_transcription", "input_cost_per_second"): "audio_second",
    ("realtime", "input_cost_per_second"): "audio_second",
    ("image_generation", "output_cost_per_image"): "image",
    ("image_edit", "output_cost_per_image"): "image",
    ("rerank", "input_cost_per_query"): "search_unit",
    ("search", "input_cost_per_query"): "request",
    ("video_generation", "output_cost_per_second"): "video_second",
    ("video_generation", "output_cost_per_video_per_second"): "video_second",
    **{
        ("video_generation", f"output_cost_per_second_{size}"): f"video_{size}_second"
        for size in ("480p", "720p", "1080p", "4k")
    },
}
_VIDEO_SIZE = re.compile(r"output_cost_per_second_\d+[pk]")

# Whose higher rate starts at the threshold and not above it, by litellm 1.115.1's `cost/shared/rate_keys.py`.
_INCLUSIVE = ("x-ai",)

# The same prices in Databricks units, or under an older name.
_REPEATS = re.compile(r"_dbu_|_cache_hit$")

# Charges for an option that most requests do not use: the model's other prices stand without them.
_OPTIONAL = re.compile(
    r"^(google_maps|code_interpreter|explicit_cache|cache_creation_input_audio)|_decisions$"
)

# What a model that is billed by the token also lists by the image, second or character.
_RESTATED = re.compile(r"_per_(image|second|character|audio_per_second|video_per_second)$")

_NUMBERS: TypeAdapter[dict[str, Decimal]] = TypeAdapter(dict[str, SourceNumber])


class _Range(BaseModel, extra="allow"):
    range: tuple[Threshold, Threshold] | None = None


_RANGES = TypeAdapter(list[_Range])


def is_price(key: str) -> bool:
    return "cost" in key and not _REPEATS.search(key)


def rates_by_tier(listing: Listing, entry: dict[str, Any]) -> dict[str, RatesByBand]:
    """Each tier's rates at each threshold."""
    stated: dict[str, RatesByBand] = {STANDARD: {0: {}}}
    for floor, prices in _ranges(entry):
        for key, meter, price in _metered(listing, prices, str(entry.get("mode"))):
            _, thousands, suffix = _parts(key)
            above = int(thousands) * 1000 - (listing.provider in _INCLUSIVE) if thousands else floor
            if (rate := unit_rate(price)) is None:
                if thousands or floor:
                    raise Inexpressible(NOT_EXACT, key)
                listing.leave_out(NOT_EXACT, key)
            else:
                tier = tier_name(listing.provider, "batch" if suffix == "batches" else suffix or STANDARD)
                stated.setdefault(tier, {}).setdefault(above, {})[meter] = rate
    standard = stated[STANDARD]
    if standard[0] and not any(standard[0].values()):
        raise Inexpressible("its price is 0, which the source writes for unknown as well as free")
    if standard[0]:
        standard[0] |= _search_rates(listing, entry)
    return {tier: _filled(listing, tier, by_band, standard) for tier, by_band in stated.items()}


def _parts(key: str) -> tuple[str, str | None, str | None]:
    parts = _KEY.fullmatch(key)
    return (parts[1], parts[2], parts[3]) if parts else (key, None, None)


def _ranges(entry: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    """The prices above each floor of `tiered_pricing`, which the whole request pays."""
    ranges = []
    for each in _RANGES.validate_python(entry.get("tiered_pricing") or []):
        if each.range is None:
            raise Inexpressible(BY_SETTING, "tiered_pricing")
        ranges.append((each.range[0], each.model_extra or {}))
    return [(0, entry), *ranges]


def _metered(listing: Listing, entry: dict[str, Any], mode: str) -> list[tuple[str, str, Decimal]]:
    """Each price that has a meter, with its key."""
    keys = [key for key, value in entry.items() if is_price(key) and value is not None]
    if tables := [k for k in keys if isinstance(entry[k], dict) and k != "search_context_cost_per_query"]:
        raise Inexpressible(NO_METER, tables[0])
    prices = _NUMBERS.validate_python({key: entry[key] for key in keys if not isinstance(entry[key], dict)})
    by_token = any(prices[key] for key in prices if _METERS.get(key, "").endswith("output"))
    metered = []
    for key, price in prices.items():
        name = _parts(key)[0]
        if name in _METERS:
            # A cache or modality rate of 0 means "no rate of its own" as often as "free".
            if price or _METERS[name] in ("input", "output"):
                metered.append((key, _METERS[name], price))
        elif name == "output_cost_per_reasoning_token":
            if price and price != prices.get(key.replace("reasoning_", "")):
                raise Inexpressible(NO_METER, key)
        elif (by_token and mode != "image_generation" and _RESTATED.search(name)) or (
            name.endswith("_per_image") and "output_cost_per_image_token" in prices
        ):
            listing.leave_out("a second measure of what its token rates cover", key)
        elif _BY_MODE.get((mode, name)) == "video_second" and any(map(_VIDEO_SIZE.fullmatch, prices)):
            listing.leave_out("a video rate for no stated size, beside those by size", key)
        elif (mode, name) in _BY_MODE:
            metered.append((key, _BY_MODE[mode, name], price))
        elif (mode, *prices) == ("image_generation", "input_cost_per_image"):
            # With no other price, litellm 1.115.1's `cost/image/dispatch.py` charges this for each image.
            metered.append((key, "image", price))
        elif _VIDEO_SIZE.fullmatch(name):
            listing.leave_out("a video size that has no meter", key)
        elif _OPTIONAL.search(name):
            listing.leave_out("a charge for an option that has no meter", key)
        elif price and (name, price) != ("output_cost_per_second", _audio_rate(prices, mode)):
            raise Inexpressible(NO_METER, key)
    return metered


def _audio_rate(prices: dict[str, Decimal], mode: str) -> Decimal | None:
    """Some transcription models give their one rate as both the input's and the output's."""
    return prices.get("input_cost_per_second") if mode == "audio_transcription" else None


def _search_rates(listing: Listing, entry: dict[str, Any]) -> Rates:
    by_size = _NUMBERS.validate_python(entry.get("search_context_cost_per_query") or {})
    rates = {unit_rate(price) for price in by_size.values()}
    if len(rates) > 1:
        raise Inexpressible(BY_SETTING, "search_context_cost_per_query")
    if not rates or not (rate := rates.pop()):
        return {}
    if not listing.provider.startswith("google") or "gemini" not in listing.id:
        return {"web_search": rate}
    # Without this key, litellm 1.115.1 bills a grounded prompt once.
    each_query = entry.get("web_search_billing_unit") == "per_query"
    return {"web_search": rate, "further_search": rate if each_query else Decimal(0)}


def _filled(listing: Listing, tier: str, stated: RatesByBand, standard: RatesByBand) -> RatesByBand:
    """Carry rates up through the thresholds, except a tier's rate that must rise by an unstated amount."""
    base = dict(stated.get(0, {}))
    for above in stated.keys() & standard.keys() - {0}:
        for meter in sorted((standard[above].keys() - stated[above].keys()) & base.keys()):
            listing.leave_out(NO_LONG_CONTEXT, f"{tier} {meter}")
            del base[meter]
    by_band, rates = {0: base}, base
    for above in sorted(stated.keys() - {0}):
        by_band[above] = rates = rates | {m: rate for m, rate in stated[above].items() if m in base}
    return by_band
