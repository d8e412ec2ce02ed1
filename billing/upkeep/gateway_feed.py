"""What OpenGateway's two public endpoints say, as records. Rates are per million tokens."""

import decimal
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError

from billing.errors import InputError
from billing.meters import MAX_COUNT
from billing.money import EXACT, to_decimal
from billing.reading.files import PathLike
from billing.reading.times import ALWAYS, LATEST, NEVER, to_instant
from billing.tables.building import Data
from billing.tables.records import ByMeter
from billing.tables.values import checked_by
from billing.tables.yaml_text import path_of
from billing.upkeep.download import read_json, source_name

# The feed's numbers have been doubles: 0.3 × 0.7 may arrive as 0.20999999999999996.
FEED_DIGITS = decimal.Context(prec=12, rounding=decimal.ROUND_HALF_EVEN, Emin=-999, Emax=999, traps=[])
_BAND = re.compile(r"AxisKey\(threshold=([1-9][0-9]{0,11}), tier=null\)")
Shape = TypeVar("Shape", bound=BaseModel)


class FeedPrice(NamedTuple):
    """`bands` holds rates by threshold, and is None if the feed does not say whether there are any."""

    rates: ByMeter
    bands: Mapping[int, ByMeter] | None


class Quote(NamedTuple):
    """What is charged from `start` up to `end`, with any discount already taken off."""

    start: int
    end: int
    price: FeedPrice


class RouteOffer(NamedTuple):
    """A model's list price and its quotes, in order, on one route. `seen` is when the feed was made."""

    listed: FeedPrice | None
    quotes: tuple[Quote, ...]
    seen: int | None = None
    left_out: tuple[str, ...] = ()


Offers = dict[str, dict[str, RouteOffer]]  # by model and route


def _rate(value: object) -> Decimal:
    if (rate := to_decimal(value, "a rate")) < 0:
        raise InputError("a rate cannot be negative")
    return FEED_DIGITS.plus(EXACT.scaleb(rate, 6))


def _instant(value: Any) -> int:
    if not 0 <= (instant := to_instant(value)) < LATEST:
        raise InputError("a time must lie between the years 1970 and 2199")
    return instant


_Rate = Annotated[Decimal, checked_by(_rate)] | None
# The feed has 0 for caches that it does not price apart. Such tokens are not known to be free.
_CacheRate = Annotated[_Rate, AfterValidator(lambda rate: rate or None)]
_Instant = Annotated[int, checked_by(_instant)] | None
_Size = Annotated[int, Field(ge=0, le=MAX_COUNT)] | None
_Name = Annotated[str, Field(pattern=r"^\w[^\x00-\x1f\x7f-\x9f]{0,199}$")]


def _under_keys(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


class _FeedRates(BaseModel):
    input: _Rate = _under_keys("inputCostPerToken", "prompt", "input")
    cache_read: _CacheRate = _under_keys("cacheReadInputTokenCost", "input_cache_read", "cacheRead")
    cache_write: _CacheRate = _under_keys("cacheCreationInputTokenCost", "input_cache_write", "cacheCreation")
    cache_write_1h: _CacheRate = _under_keys("cacheCreation1h")
    output: _Rate = _under_keys("outputCostPerToken", "completion", "output")

    def rates(self) -> dict[str, Decimal]:
        stated = {meter: getattr(self, meter) for meter in _FeedRates.model_fields}
        return {meter: rate for meter, rate in stated.items() if rate is not None}


class _FeedBands(_FeedRates):
    axes: dict[str, _FeedRates] | None = _under_keys("axisPrices")

    def price(self) -> FeedPrice | None:
        if self.input is None:
            return None
        if self.axes is None:
            return FeedPrice(self.rates(), None)
        found = ((_BAND.fullmatch(key), axis.rates()) for key, axis in self.axes.items())
        return FeedPrice(self.rates(), {int(band[1]): rates for band, rates in found if band and rates})


class _FeedSlot(_FeedBands):
    """The price feed nests a slot's rates in `effectivePrice`; the model list has them beside its times."""

    at: _Instant = None
    until: _Instant = None
    effective: _FeedBands | None = _under_keys("effectivePrice")


class _FeedTimeline(BaseModel):
    current: _FeedSlot | None = None
    next: _FeedSlot | None = None
    timeline: list[_FeedSlot] | None = None


class _FeedRoute(_FeedBands):
    owner: _Name = Field(alias="modelOwner")
    name: _Name = Field(alias="modelName")
    pricing: _FeedTimeline | None = None


class _PriceFeed(BaseModel):
    generated: _Instant = _under_keys("generatedAt")
    currency: Literal["USD"] = "USD"
    unit: Literal["USD_PER_TOKEN"] = "USD_PER_TOKEN"
    entries: dict[_Name, _FeedRoute] = Field(min_length=1)


class _GatewayModelPricing(_FeedSlot):
    discount_percent: Annotated[Decimal, checked_by(partial(to_decimal, what="a percentage"))] | None = None
    next: _FeedSlot | None = None
    listed: _FeedBands | None = _under_keys("list")


class _GatewayModel(BaseModel):
    id: _Name
    status: Literal["active", "deprecated", "retired"] | None = None
    context_window: _Size = None
    max_output_tokens: _Size = None
    endpoints: list[_Name] | None = None
    pricing: _GatewayModelPricing | None = None


class _GatewayModels(BaseModel):
    data: list[_GatewayModel] = Field(min_length=1)


def read_price_feed(source: PathLike, timeout: float) -> Offers:
    """The offers of `/api/model-prices`."""
    feed = _read(_PriceFeed, source, timeout, "/api/model-prices")
    offers: Offers = {}
    for key, entry in feed.entries.items():
        quotes = _quotes(entry.pricing or _FeedTimeline(), f"{source_name(source)}: {key}")
        others = tuple(
            axis for axis, of in (entry.axes or {}).items() if of.rates() and not _BAND.fullmatch(axis)
        )
        routes = offers.setdefault(f"{entry.owner}/{entry.name}", {})
        route = key.removesuffix(f"/{entry.name}")
        routes[key if route in routes else route] = RouteOffer(entry.price(), quotes, feed.generated, others)
    return offers


def read_model_list(source: PathLike, timeout: float) -> tuple[dict[str, Data], Offers]:
    """The facts of each model in `/v1/models`, under a table's keys, and the offers of those with a price."""
    facts: dict[str, Data] = {}
    offers: Offers = {}
    for model in _read(_GatewayModels, source, timeout, "/v1/models").data:
        facts[model.id] = {key: value for key, value in model if value and key not in ("id", "pricing")}
        if pricing := model.pricing:
            timeline = _FeedTimeline(current=pricing, next=pricing.next)
            quotes = _quotes(timeline, f"{source_name(source)}: {model.id}")
            offers[model.id] = {"": RouteOffer(_list_price(pricing), quotes)}
    return facts, offers


def _read(shape: type[Shape], source: PathLike, timeout: float, endpoint: str) -> Shape:
    name = source_name(source)
    try:
        return shape.model_validate(read_json(source, timeout))
    except ValidationError as failure:
        first = failure.errors(include_url=False)[0]
        cause = first["msg"].removeprefix("Value error, ") if first["loc"] else "it must be a JSON object"
        place = f"{path_of(first['loc'])}: " if first["loc"] else ""
        raise InputError(f"{name}: is not a reply of OpenGateway's {endpoint}: {place}{cause}") from None


def _list_price(pricing: _GatewayModelPricing) -> FeedPrice | None:
    """As stated, or else worked back from the discounted rates and their percentage."""
    if pricing.listed and (stated := pricing.listed.price()):
        return stated
    price, percent = pricing.price(), pricing.discount_percent
    if price is None or percent is None or not 0 <= percent < 100:
        return None
    share = EXACT.scaleb(EXACT.subtract(100, percent), -2)
    return FeedPrice({meter: FEED_DIGITS.divide(rate, share) for meter, rate in price.rates.items()}, None)


def _quotes(pricing: _FeedTimeline, where: str) -> tuple[Quote, ...]:
    """`current` and `next` repeat the timeline's first slots. They count only where it is silent."""
    timeline = _spans(pricing.timeline or [])
    if any(later < earlier for earlier, later in pairwise(edge for span in timeline for edge in span[:2])):
        raise InputError(f"{where}: the slots of its timeline overlap or are out of order")
    first, last = (timeline[0][0], timeline[-1][1]) if timeline else (NEVER, NEVER)
    near = _spans([pricing.current or _FeedSlot(), *([pricing.next] if pricing.next else [])])
    if pricing.next:  # the current slot ends no later than the next one starts
        (opens, closes, current), (next_opens, _, _) = near
        near[0] = opens, min(closes, next_opens), current
    before = [(start, min(end, first), slot) for start, end, slot in near]
    after = [span for span in near if span[0] >= last]
    return tuple(
        Quote(start, end, price)
        for start, end, slot in (*before, *timeline, *after)
        if start < end and (price := (slot.effective or slot).price())
    )


def _spans(slots: list[_FeedSlot]) -> list[tuple[int, int, _FeedSlot]]:
    """A slot that lacks one of its ends takes it from its neighbour."""
    ends = [ALWAYS, *(slot.until or NEVER for slot in slots)]
    starts = [*(slot.at or end for slot, end in zip(slots, ends, strict=False)), NEVER]
    return [(starts[index], slot.until or starts[index + 1], slot) for index, slot in enumerate(slots)]
