"""Anything that an API answers with, read into `Usage` and priced."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from billing.errors import InputError, UnpricedError, quoted
from billing.pricing.book import PriceBook
from billing.pricing.cost import Cost
from billing.pricing.usage import Usage
from billing.reading.times import When, to_instant
from billing.sources import formats
from billing.sources.bodies import read_fields, response_time, to_usage
from billing.sources.paths import fields, first_at, value_at
from billing.sources.rare_shapes import RARE_SHAPES
from billing.sources.streams import Stream

_REJECTED = Usage("", {}, rejected=True)
_PRICED_IN_REQUEST = (
    *formats.REQUESTED_TIER,
    *formats.REQUESTED_WINDOW,
    *formats.REQUESTED_REGION,
    "custom_id",
)
_NO_TIME = "The response has no time of its own, so it is priced as of now."


def price_response(
    book: PriceBook,
    response: Any,
    request: Any = None,
    provider: str | None = None,
    at: When = None,
    region: str | None = None,
    project: str | None = None,
) -> Cost:
    """The cost of a response: a dict, an SDK object, a list of stream events or a line of batch results.

    It is priced at `at`, else at its own time, else now, and on the tier that was served. With its
    `request`, the cost also says whether that was a downgrade.

    >>> body = {"model": "gpt-5.6-sol", "usage": {"input_tokens": 10_000, "output_tokens": 1_000}}
    >>> print(billing.price_response(body, at="2026-10-15"))
    $0.06
    """
    body = response if type(response) is dict else fields(response)
    found = read_fields(body)
    if found and (request is None or first_at(request, _PRICED_IN_REQUEST) is None):
        _, missing, rare, counts, model, _, time, tier, own_region, stated, seller = found
        # The usual response needs no `Usage`, and goes straight to the quick path of `price`.
        if not (missing or rare) and stated is None and type(model) is str and "custom_id" not in body:
            when = response_time(time) if at is None else at
            if provider or seller or own_region or region or project:
                counts.update(provider=provider or seller, region=own_region or region, project=project)
            counts["tier"], counts["at"] = tier, when
            cost = book.price(model, **counts)
            return cost.assuming(_NO_TIME) if when is None else cost
    usage = read_usage(response, request)
    untimed = at is None and usage.at is None
    return book.cost(
        usage.replace(
            at=usage.at if at is None else to_instant(at),
            notes=(*usage.notes, _NO_TIME) if untimed else usage.notes,
            provider=provider or usage.provider,
            region=usage.region or region,
            project=project,
        )
    )


def read_usage(response: Any, request: Any = None) -> Usage:
    """What a response used. A stream cut short gives the usage so far, marked `incomplete`."""
    if request is not None:
        request = first_at(request, ("body", "params")) or request  # a line of a batch's input
    model = None if request is None else first_at(request, formats.REQUESTED_MODEL)
    if type(response) is not dict and _is_stream(response):
        usage = _read_stream(response, model)
    elif is_batch_line(body := fields(response)):
        usage = _read_batch_line(body, model)
    else:
        usage = _read_whole(body, model)
    if request is None:
        return usage
    return usage.replace(
        requested_tier=first_at(request, formats.REQUESTED_TIER),
        window=first_at(request, formats.REQUESTED_WINDOW),
        region=usage.region or first_at(request, formats.REQUESTED_REGION),
    )


def _is_stream(response: Any) -> bool:
    if isinstance(response, str | bytes):
        raise InputError("the response is text; parse its JSON first")
    # SDK objects are iterable too, over their fields.
    is_body = isinstance(response, Mapping) or hasattr(response, "__pydantic_extra__")
    return isinstance(response, Stream) or (isinstance(response, Iterable) and not is_body)


def is_batch_line(body: Mapping[str, Any]) -> bool:
    """Whether this is the wrapper that a batch job puts around each of its results."""
    if "custom_id" in body:
        return True
    return (
        "response" in body
        and _is_gemini(body["response"])
        and first_at(body, formats.GEMINI_BATCH_KEYS) is not None
    )


def _is_gemini(body: Any) -> bool:
    return first_at(body, (*formats.GEMINI.marks, *formats.GEMINI_SDK.marks)) is not None


def _read_whole(body: Mapping[str, Any], model: Any) -> Usage:
    found = read_fields(body)
    if found is None:
        code = value_at(body, "error.code")
        if first_at(body, formats.REJECTED_MARKS) or _is_among(code, formats.REJECTED_STATUSES):
            return _REJECTED
        raise UnpricedError("the response has no usage in a known format, so its cost is unknown")
    wire, missing, rare = found[:3]
    if missing:
        raise UnpricedError(
            f"the response has no {missing}, so its cost is unknown; price the finished response"
        )
    usage = to_usage(found, model)
    return _with_rare_shapes(usage, wire, body) if rare else usage


def _with_rare_shapes(usage: Usage, wire: formats.WireFormat, body: Mapping[str, Any]) -> Usage:
    for shape in RARE_SHAPES[wire.name]:
        usage = shape(usage, body)
    return usage


def _read_stream(events: Any, model: Any) -> Usage:
    stream = events if isinstance(events, Stream) else Stream()
    if stream is not events:
        for event in events:
            stream.add(event)
    if stream.complete or not (found := read_fields(stream.body)):
        return _read_whole(stream.body, model)
    wire, _, rare = found[:3]
    why = "the stream ended before it reported its final usage"
    if wire is formats.CHAT:
        why += " (a Chat Completions stream needs stream_options.include_usage)"
    usage = to_usage(found, model)
    # A modality can be cheaper than text, so even a floor has to count it.
    if rare and _is_gemini(stream.body):
        usage = _with_rare_shapes(usage, wire, stream.body)
    return usage.replace(incomplete=why)


def _read_batch_line(line: Mapping[str, Any], model: Any) -> Usage:
    """The wrapper alone marks a batch result: the body inside may say that its tier is `default`."""
    body = line.get("response")
    if not _is_gemini(body):
        body = first_at(line, formats.BATCH_BODIES)
    status = value_at(line, "response.status_code")
    never_ran = first_at(
        line, ("error", "result.type=errored", "result.type=canceled", "result.type=expired")
    )
    if _is_among(status, formats.REJECTED_STATUSES) or (body is None and never_ran):
        return _REJECTED
    if status is not None and not _is_among(status, (200,)):
        raise UnpricedError(f"the batch request failed with status {quoted(status)} and reported no usage")
    usage = _read_whole(fields(body), model)
    tier = formats.BATCH_TIER
    return usage.replace(tier=tier, extra=tuple(extra.replace(tier=tier) for extra in usage.extra))


def _is_among(status: object, statuses: tuple[int, ...]) -> bool:
    return isinstance(status, int | float | Decimal) and status in statuses
