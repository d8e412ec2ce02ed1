"""A request's profile: find the model, count the input, and refuse what the provider would."""

from datetime import timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from billing.errors import InputError, NotOfferedError, did_you_mean, quoted
from billing.estimates.hosted_tools import HostedWork
from billing.estimates.prompt import Prompt, TokenCount
from billing.estimates.rate_options import LONGEST_HORIZON, BandOptions, RateConditions, options_by_band
from billing.estimates.request_body import ENDPOINTS, ParsedBody, endpoint_of, require_content, unwrap
from billing.estimates.request_values import seconds_in, whole
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import NEVER, When, to_instant
from billing.tables.records import Model

USUAL_HORIZON = 600


class RequestProfile(Struct):
    """All that a request's cost depends on. It holds none of the prompt."""

    tariff: Tariff
    endpoint: str
    conditions: RateConditions
    at: int
    within: int
    tokens: TokenCount
    unseen: tuple[str, ...]  # input that the body does not show, and that `tokens.expected` leaves out
    output_limit: int | None  # as the request states it
    choices: int
    hosted: HostedWork
    output_hint: int | None
    cached_hint: int
    bands: tuple[BandOptions, ...] = ()

    def changed(self, **changes: Any) -> "RequestProfile":
        """The same request at another time, size or tier. Raises if that has no price."""
        return _with_bands(replace(self, **changes))

    def band_of(self, tokens: int) -> BandOptions:
        for band in self.bands:
            if tokens <= band.most:
                break
        return band


def profile_request(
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
) -> RequestProfile:
    """With `ceiling_only`, the refusals and the ceiling are the same, but the other two costs are loose."""
    body, batch_endpoint, in_batch = unwrap(request)
    tariff = book.tariff(_model_named(body), provider)
    model = tariff.model
    endpoint = endpoint or batch_endpoint or endpoint_of(body, model.endpoints)
    _check_served(model, endpoint)
    parsed = ParsedBody(body, endpoint)
    cached = 0 if cached_tokens is None else whole(cached_tokens, "cached_tokens")
    if input_tokens is None:
        require_content(body)
        tokens = _count(parsed.prompt, tariff, endpoint, ceiling_only)
        unseen = tuple(dict.fromkeys(parsed.prompt.unseen))
        if unseen:
            tokens = tokens._replace(expected=tokens.expected + cached)
    else:
        given = whole(input_tokens, "input_tokens")
        tokens, unseen = TokenCount(given, given, given, "given"), ()
    # The window of an embedding model limits each of its inputs, not their sum.
    if endpoint != "embeddings" or isinstance(body.get("input"), str):
        tokens = _within_window(tokens, parsed, model)
    # A model that speaks only Messages caches what the request marks. Others cache unasked.
    inputs = parsed.input_meters(endpoint != "messages" or len(model.endpoints) != 1)
    tier, region = "batch" if in_batch else parsed.tier, parsed.region or region
    conditions = RateConditions(
        tier, default_tier, region, parsed.window, project, inputs, parsed.outputs, parsed.hosted.fees
    )
    output_hint = None if output_tokens is None else whole(output_tokens, "output_tokens")
    horizon = seconds_in(within, "`within`", LONGEST_HORIZON)
    profile = RequestProfile(
        tariff, endpoint, conditions, to_instant(at), horizon, tokens, unseen,
        parsed.output_limit, parsed.choices, parsed.hosted, output_hint, cached,
    )  # fmt: skip
    return _with_bands(profile)


def _with_bands(profile: RequestProfile) -> RequestProfile:
    """Raises if even the fewest tokens cannot be served as asked."""
    profile.bands = options_by_band(profile.tariff, profile.conditions, profile.at, profile.within)
    if refusal := profile.band_of(profile.tokens.low).refusal:
        raise NotOfferedError(refusal)
    return profile


def _model_named(body: Any) -> str:
    model = body.get("model")
    if not model or not isinstance(model, str):
        raise InputError('the request names no model: give the body as it goes to the API, with its "model"')
    if "usage" in body:
        raise InputError("this is a response, not a request: `price_response` and `billing price` read those")
    return model


def _check_served(model: Model, endpoint: str) -> None:
    if model.status == "retired":
        raise NotOfferedError(
            f"{model.id} at {model.provider} is retired and takes no requests; "
            "`billing prices list` has others"
        )
    if not isinstance(endpoint, str) or endpoint not in ENDPOINTS:
        hint = did_you_mean(str(endpoint), ENDPOINTS)
        raise InputError(f"unknown endpoint {quoted(endpoint)}; use one of {', '.join(ENDPOINTS)}.{hint}")
    if model.endpoints and endpoint not in model.endpoints:
        raise NotOfferedError(
            f"{model.id} at {model.provider} is not served on {endpoint}, which this request is written for; "
            f"send it to {' or '.join(model.endpoints)}"
        )


def _count(prompt: Prompt, tariff: Tariff, endpoint: str, ceiling_only: bool) -> TokenCount:
    tokens = prompt.count(tariff.model, endpoint, ceiling_only)
    if not ceiling_only or tokens.method != "bytes":
        return tokens
    # Where the input may pass a band or the context window, its floor can rule out a price or the request.
    first_edge = min((*tariff.thresholds, tariff.model.context_window or NEVER))
    return tokens if (tokens.high or NEVER) <= first_edge else prompt.count(tariff.model, endpoint)


def _within_window(tokens: TokenCount, parsed: ParsedBody, model: Model) -> TokenCount:
    """The input must fit the context window, unless the provider may trim it."""
    window = model.context_window
    if window and (tokens.high is None or tokens.high > window):
        tokens = tokens._replace(expected=min(tokens.expected, window), high=window)
    # Truncation can begin as soon as the model's longest output would not fit.
    may_overflow = (tokens.high or 0) + (model.max_output_tokens or 0) >= (window or 0)
    if parsed.edited or (parsed.truncated and may_overflow):
        return tokens._replace(low=0)
    if window and tokens.low > window:
        raise InputError(
            f"the input is {'' if tokens.method == 'given' else 'at least '}{tokens.low:,} tokens, "
            f"{tokens.low - window:,} over the context window of {model.id}, {window:,}; "
            "send less, or use a model with a larger window"
        )
    return tokens
