"""What OpenGateway's two public endpoints say, as records. Rates are per million tokens."""

import decimal
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError

from billing.errors import InputError, quoted
from billing.meters import MAX_COUNT
from billing.money import EXACT, to_decimal
from billing.reading.files import PathLike
from billing.reading.times import ALWAYS, LATEST, NEVER, to_instant
from billing.tables.building import Data
from billing.tables.records import ByMeter
from billing.tables.validation import HIGHEST_PER_MILLION, LOWEST_PER_MILLION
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


class GatewayReply(NamedTuple):
    """`facts` are under a table's keys, `offers` by model and route, and `faults` of skipped entries."""

    name: str
    facts: dict[str, Data]
    offers: dict[str, dict[str, RouteOffer]]
    faults: list[str]


def _rate(value: object) -> Decimal:
    if (rate := to_decimal(value, "a rate")) < 0:
        raise InputError("a rate cannot be negative")
    per_million = FEED_DIGITS.plus(EXACT.scaleb(rate, 6))
    if per_million and not LOWEST_PER_MILLION <= per_million <= HIGHEST_PER_MILLION:
        raise InputError(f"{quoted(value)} is no likely price for one token")
    return per_million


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
    key: _Name
    owner: _Name = Field(alias="modelOwner")
    name: _Name = Field(alias="modelName")
    pricing: _FeedTimeline | None = None


class _PriceFeed(BaseModel):
    generated: _Instant = _under_keys("generatedAt")
    currency: Literal["USD"] = "USD"
    unit: Literal["USD_PER_TOKEN"] = "USD_PER_TOKEN"
    entries: dict[str, Any] = Field(min_length=1)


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
    data: list[Any] = Field(min_length=1)


def read_price_feed(source: PathLike, timeout: float) -> GatewayReply:
    """The offers of `/api/model-prices`. A model with an odd route gets none, as that route may cost more."""
    data, reply = read_json(source, timeout), GatewayReply(source_name(source), {}, {}, [])
    if isinstance(data, dict) and "entries" not in data and any(map(_model_of, data.values())):
        data = {**data, "entries": {key: entry for key, entry in data.items() if isinstance(entry, dict)}}
    feed = _validated(_PriceFeed, data, f"{reply.name}: is not a reply of OpenGateway's /api/model-prices")
    odd = set()
    for key, raw in feed.entries.items():
        try:
            entry = _validated(_FeedRoute, {**raw, "key": key} if isinstance(raw, dict) else raw, quoted(key))
            quotes = _quotes(entry.pricing or _FeedTimeline(), quoted(key))
        except InputError as error:
            reply.faults.append(str(error))
            odd.add(_model_of(raw))
            continue
        others = tuple(
            axis for axis, of in (entry.axes or {}).items() if of.rates() and not _BAND.fullmatch(axis)
        )
        routes = reply.offers.setdefault(f"{entry.owner}/{entry.name}", {})
        route = key.removesuffix(f"/{entry.name}")
        routes[key if route in routes else route] = RouteOffer(entry.price(), quotes, feed.generated, others)
    reply.offers.update({model: {} for model in odd if model})
    return _usable(reply, len(feed.entries))


def read_model_list(source: PathLike, timeout: float) -> GatewayReply:
    """The facts of each model in `/v1/models`, and the offers of those with a price."""
    reply = GatewayReply(source_name(source), {}, {}, [])
    subject = f"{reply.name}: is not a reply of OpenGateway's /v1/models"
    entries = _validated(_GatewayModels, read_json(source, timeout), subject).data
    for index, raw in enumerate(entries):
        where = quoted(raw["id"]) if isinstance(raw, dict) and "id" in raw else f"data[{index}]"
        try:
            model = _validated(_GatewayModel, raw, where)
            if pricing := model.pricing:
                quotes = _quotes(_FeedTimeline(current=pricing, next=pricing.next), where)
                reply.offers[model.id] = {"": RouteOffer(_list_price(pricing), quotes)}
            reply.facts[model.id] = {
                key: value for key, value in model if value and key not in ("id", "pricing")
            }
        except InputError as error:
            reply.faults.append(str(error))
    return _usable(reply, len(entries))


def _usable(reply: GatewayReply, entries: int) -> GatewayReply:
    if len(reply.faults) == entries:
        raise InputError(f"{reply.name}: has no entry that can be read: {reply.faults[0]}")
    return reply


def _model_of(entry: object) -> str | None:
    if isinstance(entry, dict) and "modelOwner" in entry and "modelName" in entry:
        return f"{entry['modelOwner']}/{entry['modelName']}"
    return None


def _validated(shape: type[Shape], data: object, subject: str) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as failure:
        first = failure.errors(include_url=False)[0]
        cause = first["msg"].removeprefix("Value error, ") if first["loc"] else "it must be a JSON object"
        place = f"{path_of(first['loc'])}: " if first["loc"] else ""
        raise InputError(f"{subject}: {place}{cause}") from None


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
