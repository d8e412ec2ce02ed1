"""Makes one listing of what genai-prices and litellm say about a model.

genai-prices leads, because it has past prices. litellm adds the meters, tiers and regions that it lacks,
but only where the two agree on every rate that both have.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from billing.meters import GROUPS, RATE_KEYS
from billing.money import plain
from billing.reading.times import to_instant
from billing.tables.building import Data
from billing.upkeep.importers.listing import (
    BY_SETTING,
    MINIMUM,
    NO_METER,
    NOT_EXACT,
    UNEVEN_HOURS,
    Listing,
    Omission,
    rate_name,
    stated_rates,
    thresholds,
)
from billing.upkeep.importers.providers import makes
from billing.upkeep.importers.sources import SourcePrices

_DISPUTED = "the sources disagree, so only one of them is used"
_UNDATED = "Some rates are from litellm, which does not say since when they have held."
# Such a meter may be another measure of what the other source bills by the token, and both would be charged.
_SECOND_MEASURES = GROUPS["media"]
# Where a table cannot state genai-prices' price, a plainer one in litellm is not the whole price.
_NOT_PLAIN = {BY_SETTING, MINIMUM, NO_METER, NOT_EXACT, UNEVEN_HOURS}
_BEDROCK_ID = re.compile(r"(?!us-gov\.)[a-z][a-z0-9]*\.[a-z].*")


def merged(genai: SourcePrices | None, litellm: SourcePrices | None) -> SourcePrices:
    """Either source may be missing."""
    sources = [source for source in (genai, litellm) if source]
    leading = [each for listing in (genai.listings if genai else ()) for each in _as_sold(listing)]
    others = litellm.listings if litellm else []
    by_name = {(each.provider, name): each for each in others if each.priced for name in each.names}
    now = to_instant(None)
    listings = [_completed(listing, by_name, now) for listing in leading if listing.priced]
    omissions = {
        Omission(listing.provider, listing.id, False, *gap) for listing in listings for gap in listing.gaps
    }
    listings = [listing for listing in listings if listing.priced]
    listings += [each for each in leading if not each.priced and each.gaps[-1][0] in _NOT_PLAIN]
    taken = {(listing.provider, name) for listing in listings for name in listing.names}
    # A listing with no price comes last. It is kept so that it ends the model's earlier price.
    for listing in sorted([*others, *leading], key=lambda listing: not listing.priced):
        if names := [name for name in listing.names if (listing.provider, name) not in taken]:
            listings.append(replace(listing, id=names[0], aliases=names[1:]))
            taken.update((listing.provider, name) for name in names)
    priced = {(listing.provider, name) for listing in listings if listing.priced for name in listing.names}
    for source in sources:
        omissions |= {each for each in source.omissions if not (each.whole and each[:2] in priced)}
    listings.sort(key=lambda listing: (listing.provider, listing.id))
    return SourcePrices(" and ".join(source.label for source in sources), listings, sorted(omissions))


def _as_sold(listing: Listing) -> Iterator[Listing]:
    """genai-prices files Vertex AI's models under Google, and Bedrock's profiles under names of its own."""
    if listing.provider == "google" and not makes("google", listing.id):
        yield replace(listing, provider="google-vertex", hosts=[])
    elif listing.provider == "aws":
        # It also gives GovCloud the price of the other regions, where litellm has GovCloud's own.
        names = dict.fromkeys(name.removeprefix("regional.") for name in listing.names)
        yield from (replace(listing, id=name, aliases=[]) for name in names if _BEDROCK_ID.fullmatch(name))
    else:
        yield listing


def _lacks_band(listing: Listing, other: Listing, now: int) -> bool:
    """Whether the other source has the same rates and also a band, which this one has never had."""
    ours, theirs = listing.pricing_at(now), other.pricing_at(now)
    if not ours or not theirs or len(listing.periods) > 1 or thresholds(ours) or not thresholds(theirs):
        return False
    return not _dispute(ours, {**theirs, "bands": []})


def _completed(listing: Listing, others: Mapping[tuple[str, str], Listing], now: int) -> Listing:
    """An alias that the other source prices differently is left to that source, which names it exactly."""
    whole = replace(listing, gaps=[])
    for name in listing.names:
        if not (other := others.get((listing.provider, name))):
            continue
        if not (dispute := _dispute(whole.pricing_at(now), other.pricing_at(now))):
            starts = sorted({*whole.periods, *other.periods})
            periods = {
                start: _mixed(whole.pricing_at(start), other.pricing_at(start), start) for start in starts
            }
            if any(pricing != whole.pricing_at(start) for start, pricing in periods.items()):
                whole.periods, whole.source = periods, f"{listing.source}; {other.source}"
            whole.facts = other.facts | whole.facts
        elif name == listing.id and _lacks_band(listing, other, now):
            whole.leave_out(_DISPUTED, f"litellm's price is used, as only it has {dispute}")
            return replace(whole, periods={})
        elif name == listing.id:
            whole.leave_out(_DISPUTED, f"litellm has {dispute}")
            start = max(start for start in whole.periods if start <= now)
            if pricing := whole.periods[start]:
                note = f"The sources disagree: this is genai-prices' price, and litellm has {dispute}."
                whole.periods = {**whole.periods, start: {**pricing, "assumes": note}}
        elif _dispute(listing.pricing_at(now), other.pricing_at(now)) != _dispute(
            listing.pricing_at(now), others.get((listing.provider, listing.id), listing).pricing_at(now)
        ):
            whole.aliases = [alias for alias in whole.aliases if alias != name]
            whole.leave_out("an alias has its own price in litellm, which is used", name)
    return whole


def _dispute(first: Data | None, second: Data | None) -> str | None:
    """What the second says that cannot stand beside the first."""
    if not first or not second:
        return "a price for another time"
    ours, theirs = stated_rates(first), stated_rates(second)
    shared = [place for place in theirs if place in ours]
    if differing := [place for place in shared if ours[place] != theirs[place]]:
        return ", ".join(f"{rate_name(place)} {plain(theirs[place])}" for place in differing[:3])
    if thresholds(first) != thresholds(second):
        return (
            ", ".join(f"a band above {above:,}" for above in sorted(thresholds(second)))
            or "no long-context band"
        )
    if first.get("schedule") != second.get("schedule"):
        return "other off-peak hours"
    return None if shared or not second.keys() & RATE_KEYS else "a price in other units"


def _mixed(first: Data | None, second: Data | None, start: int) -> Data | None:
    if not first or not second or _dispute(first, second):
        return first
    mixed = _union(first, second)
    # A version with no start already says that it is undated.
    return {**mixed, "assumes": _UNDATED} if start and mixed != first else mixed


def _union(first: Data, second: Data) -> dict[str, Any]:
    union = dict(first)
    for key, value in second.items():
        if key == "bands" and key in first:
            theirs = {band["above"]: band for band in value}
            union[key] = [_union(band, theirs.get(band["above"], {})) for band in first[key]]
        elif isinstance(value, Mapping):
            # Mixing a tier that only one source prices in a band would leave that band short of rates.
            if key in first and first[key].get("long_context") != value.get("long_context"):
                union[key] = value if "bands" in value else first[key]
            elif both := _union(first.get(key, {}), value):
                union[key] = both
        elif key not in _SECOND_MEASURES:
            union.setdefault(key, value)
    return union
