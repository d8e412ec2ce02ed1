"""From a request body to a `Job`: find the model, count the input, and refuse what the provider would."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from billing.errors import InputError, NotOfferedError, did_you_mean, quoted
from billing.estimates.hosted_tools import HostedWork
from billing.estimates.outlook import LONGEST_HORIZON, Conditions
from billing.estimates.prompt import Prompt, TokenCount
from billing.estimates.request_body import (
    ENDPOINTS,
    Request,
    endpoint_of,
    input_meters,
    model_of,
    read_request,
    require_content,
    unwrap,
)
from billing.estimates.request_values import whole
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, LATEST, NEVER, When, to_instant
from billing.tables.records import Model

USUAL_HORIZON = 600
# Makes a named tuple from all of its fields, at half the cost of calling its class.
record = tuple.__new__


@dataclass(slots=True)
class Job:
    """All that a request's cost depends on. It holds none of the prompt."""

    tariff: Tariff
    endpoint: str
    conditions: Conditions
    at: int
    within: int
    tokens: TokenCount
    unseen: tuple[str, ...]  # input that the body does not show, and that `tokens.expected` leaves out
    output_limit: int | None  # as the request states it
    choices: int
    hosted: HostedWork
    output_hint: int | None
    cached_hint: int


def read_job(
    book: PriceBook,
    request: Any,
    input_tokens: int | None = None,
    provider: str | None = None,
    at: When = None,
    endpoint: str | None = None,
    within: int | timedelta = USUAL_HORIZON,
    region: str | None = None,
    project: str | None = None,
    default_tier: str | None = None,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    ceiling_only: bool = False,
) -> Job:
    """With `ceiling_only`, the refusals and the ceiling are the same, but the other two costs are loose."""
    body, batch_endpoint, in_batch = unwrap(request)
    tariff = book.tariff(model_of(body), provider)
    model = tariff.model
    endpoint = endpoint or batch_endpoint or endpoint_of(body, model.endpoints)
    if model.status == "retired" or endpoint not in model.endpoints or endpoint not in ENDPOINTS:
        _refuse(model, endpoint)
    asked = read_request(body, endpoint)
    cached = 0 if cached_tokens is None else whole(cached_tokens, "cached_tokens")
    if input_tokens is None:
        require_content(body)
        tokens = _count(asked.prompt, tariff, endpoint, ceiling_only)
        unseen = tuple(dict.fromkeys(asked.prompt.unseen))
        if unseen:
            tokens = tokens._replace(expected=tokens.expected + cached)
    else:
        given = whole(input_tokens, "input_tokens")
        tokens, unseen = record(TokenCount, (given, given, given, "given")), ()
    window = model.context_window
    if asked.edited or asked.truncated or tokens.high is None or (window and tokens.high > window):
        # The window of an embedding model limits each of its inputs, not their sum.
        several = endpoint == "embeddings" and not isinstance(body.get("input"), str)
        tokens = tokens if several else _fitted(tokens, asked, model)
    # A model that speaks only Messages caches what the request marks. Others cache unasked.
    inputs = input_meters(asked, endpoint != "messages" or len(model.endpoints) != 1)
    tier, region = "batch" if in_batch else asked.tier, asked.region or region
    conditions = record(
        Conditions,
        (tier, default_tier, region, asked.window, project, inputs, asked.outputs, asked.hosted.fees),
    )
    instant = to_instant(at)
    if not 0 <= instant < LATEST:
        tariff.terms(instant)  # raises, naming the time
    horizon = USUAL_HORIZON if within is USUAL_HORIZON else _seconds(within)
    hint = None if output_tokens is None else whole(output_tokens, "output_tokens")
    return Job(
        tariff, endpoint, conditions, instant, horizon, tokens, unseen,
        asked.output_limit, asked.choices, asked.hosted, hint, cached,
    )  # fmt: skip


def _count(prompt: Prompt, tariff: Tariff, endpoint: str, ceiling_only: bool) -> TokenCount:
    tokens = prompt.count(tariff.model, endpoint, ceiling_only)
    if not ceiling_only or tokens.method != "bytes":
        return tokens
    # Where the input may pass a band or the context window, its floor can rule out a price or the request.
    first_edge = min((*tariff.thresholds, tariff.model.context_window or NEVER))
    return tokens if (tokens.high or NEVER) <= first_edge else prompt.count(tariff.model, endpoint)


def _refuse(model: Model, endpoint: str) -> None:
    subject = f"{model.id} at {model.provider}"
    if model.status == "retired":
        raise NotOfferedError(f"{subject} is retired and takes no requests; `billing prices list` has others")
    if endpoint not in tuple(ENDPOINTS):
        hint = did_you_mean(str(endpoint), ENDPOINTS)
        raise InputError(f"unknown endpoint {quoted(endpoint)}; use one of {', '.join(ENDPOINTS)}.{hint}")
    if model.endpoints:
        raise NotOfferedError(
            f"{subject} is not served on {endpoint}, which this request is written for; "
            f"send it to {' or '.join(model.endpoints)}"
        )


def _fitted(tokens: TokenCount, asked: Request, model: Model) -> TokenCount:
    """The count within the context window, which the input must fit unless the provider may trim it."""
    low, expected, high, method = tokens
    window = model.context_window
    if window is None:
        return tokens._replace(low=0) if asked.edited or asked.truncated else tokens
    high = window if high is None else min(high, window)
    # Truncation can begin as soon as the model's longest output would not fit.
    if asked.edited or (asked.truncated and high > window - (model.max_output_tokens or 0) - 1):
        low = 0
    if low > window:
        raise InputError(
            f"the input is {'' if method == 'given' else 'at least '}{low:,} tokens, {low - window:,} over "
            f"the context window of {model.id}, {window:,}; send less, or use a model with a larger window"
        )
    return TokenCount(low, min(expected, high), high, method)


def _seconds(within: int | timedelta) -> int:
    seconds = within.total_seconds() if isinstance(within, timedelta) else within
    if not isinstance(seconds, (int, float)) or not 0 <= seconds <= LONGEST_HORIZON:
        raise InputError(
            f"`within` is a timedelta or a number of seconds, from 0 to {LONGEST_HORIZON // DAY} days"
        )
    return int(-(-seconds // 1))
