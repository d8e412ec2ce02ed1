"""What a Chat Completions, Responses, Messages or Embeddings request says about its own cost."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from billing.errors import InputError, NotOfferedError
from billing.estimates.hosted_tools import HostedWork, hosted_work
from billing.estimates.prompt import Prompt
from billing.estimates.request_values import count_in, fields_of, list_in, object_in
from billing.meters import METERS
from billing.pricing.card import STANDARD
from billing.sources.formats import REQUESTED_REGION, REQUESTED_TIER, REQUESTED_WINDOW
from billing.sources.paths import first_at, parsed


class _Endpoint(NamedTuple):
    path: str
    content: tuple[str, ...]
    output_limits: tuple[str, ...]  # the preferred name first


ENDPOINTS = {
    "chat_completions": _Endpoint(
        "/chat/completions", ("messages",), ("max_completion_tokens", "max_tokens")
    ),
    "responses": _Endpoint("/responses", ("instructions", "input"), ("max_output_tokens",)),
    "messages": _Endpoint("/messages", ("system", "messages"), ("max_tokens",)),
    "embeddings": _Endpoint("/embeddings", (), ()),
}
_CONTENT_KEYS = frozenset(
    {"messages", "input", "instructions", "prompt", "previous_response_id", "conversation"}
)
_ONLY_IN_MESSAGES = frozenset(
    {"system", "stop_sequences", "speed", "inference_geo", "output_config", "cache_control"}
)
_ONLY_IN_CHAT = frozenset(
    {"max_completion_tokens", "n", "response_format", "stream_options", "reasoning_effort"}
)
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "prompt", "container")
_SCHEMAS = ("functions", "response_format", "text_format", "output_format")
# The keys that say where and how a request is served, and so bear on the price of its response too.
SERVICE_KEYS = frozenset(
    parsed(path)[0][0] for path in (*REQUESTED_TIER, *REQUESTED_WINDOW, *REQUESTED_REGION)
)
_LESS_COMMON = frozenset({
    *_HELD_BY_PROVIDER, *_SCHEMAS, "thread", "text", "output_config", "cache_control", "n", "modalities",
    "fallback_credit_token", "prompt_cache_options", "truncation", "context_management",
})  # fmt: skip


class Request:
    """The defaults are those of a body that says nothing of them."""

    prompt: Prompt
    hosted: HostedWork
    tier: str | None = None  # None: the project's default applies
    region: str | None = None
    window: str | None = None
    output_limit: int | None = None
    outputs: tuple[str, ...] = ("output",)  # the output meters that it asks for
    choices = 1
    caches_unasked = True
    truncated = False  # input that does not fit is dropped, not refused
    edited = False  # the provider may drop any part of the input


def unwrap(request: Any) -> tuple[Mapping[str, Any], str | None, bool]:
    """The body; and, for a line of a batch file, its endpoint and True."""
    if type(request) is not dict and not isinstance(request, Mapping):
        raise InputError(f"a request is the JSON object that goes to the API, not a {type(request).__name__}")
    if "custom_id" in request and "params" in request:
        return fields_of(request["params"], "params"), "messages", True
    if "custom_id" in request and "body" in request:
        url = str(request.get("url"))
        endpoint = next((name for name, known in ENDPOINTS.items() if url.endswith(known.path)), None)
        return fields_of(request["body"], "body"), endpoint, True
    if request.get("extra_body"):
        return {**request, **fields_of(request["extra_body"], "extra_body")}, None, False
    return request, None, False


def model_of(body: Mapping[str, Any]) -> str:
    model = body.get("model")
    if not model or not isinstance(model, str):
        raise InputError('the request names no model: give the body as it goes to the API, with its "model"')
    if "usage" in body:
        raise InputError("this is a response, not a request: `price_response` and `billing price` read those")
    return model


def require_content(body: Mapping[str, Any]) -> None:
    if _CONTENT_KEYS.isdisjoint(body):
        raise InputError(
            "the request has no `messages` or `input`: give a Chat Completions, Responses or Messages body, "
            "or the count as `input_tokens`"
        )


def endpoint_of(body: Mapping[str, Any], offered: Sequence[str]) -> str:
    """The endpoint that a body is written for. One that fits several goes to one that the model has."""
    if "messages" in body or "max_tokens" in body or "max_completion_tokens" in body:
        if not _ONLY_IN_MESSAGES.isdisjoint(body):
            return "messages"
        only_messages = "messages" in offered and "chat_completions" not in offered
        return "messages" if only_messages and _ONLY_IN_CHAT.isdisjoint(body) else "chat_completions"
    if "embeddings" in offered and "max_output_tokens" not in body:
        return "embeddings"
    if "max_output_tokens" in body or not _CONTENT_KEYS.isdisjoint(body):
        return "responses"
    return next((name for name in offered if name in ENDPOINTS), "responses")


def read_request(body: Mapping[str, Any], endpoint: str) -> Request:
    request, (_, contents, output_limits) = Request(), ENDPOINTS[endpoint]
    request.prompt = prompt = Prompt()
    for key in contents:
        if key in body:
            prompt.add(body[key], key)
            prompt.messages += isinstance(body[key], str)
    for key in output_limits:
        if (
            key in body
            and (limit := count_in(body, key)) is not None
            and limit >= (request.output_limit or 0)
        ):
            request.output_limit = limit
    if not SERVICE_KEYS.isdisjoint(body):
        request.tier = None if (tier := _stated(body, REQUESTED_TIER)) == "auto" else tier
        request.window = _stated(body, REQUESTED_WINDOW)
        request.region = _stated(body, REQUESTED_REGION)
    if endpoint == "messages":
        request.tier = _speed(body)
    if not _LESS_COMMON.isdisjoint(body):
        _add_references_and_schemas(body, prompt)
        _read_settings(body, request)
    if endpoint == "embeddings":
        prompt.add_to_embed(body.get("input"))
        request.output_limit, request.outputs, request.caches_unasked = 0, (), False
    request.hosted = hosted_work(body, endpoint, prompt)
    return request


def input_meters(request: Request, model_caches_unasked: bool) -> tuple[str, ...]:
    """The meters that the input may be billed on. The longest-lived cache write comes last."""
    prompt = request.prompt
    caches = prompt.lifetimes or (model_caches_unasked and request.caches_unasked)
    meters: tuple[str, ...] = ("input", "cache_read", "cache_write") if caches else ("input",)
    if prompt.pictures:
        meters = ("image_input", "image_cache_read")[: 1 + bool(caches)] + meters
    if prompt.audio:
        meters = ("audio_input", "audio_cache_read")[: 1 + bool(caches)] + meters
    if prompt.lifetimes:
        named = {f"cache_write_{lifetime}" for lifetime in prompt.lifetimes}
        meters += tuple(meter for meter in METERS if meter in named)
    return meters


def _add_references_and_schemas(body: Mapping[str, Any], prompt: Prompt) -> None:
    prompt.unseen += (f"`{key}`" for key in _HELD_BY_PROVIDER if body.get(key))
    if object_in(body, "thread").get("previous_message_id"):
        prompt.unseen.append("`thread`")
    formats = [object_in(body, key).get("format") for key in ("text", "output_config")]
    for schema in [*map(body.get, _SCHEMAS), *formats]:
        if schema and schema != {"type": "text"}:
            prompt.schemas.append(schema)


def _read_settings(body: Mapping[str, Any], request: Request) -> None:
    caching, lifetimes = object_in(body, "prompt_cache_options"), request.prompt.lifetimes
    request.prompt.add_marker(body)
    request.caches_unasked = caching.get("mode") != "explicit"
    if body.get("thread") or body.get("fallback_credit_token"):
        lifetimes.append(None)
    if caching.get("ttl") and (lifetimes or request.caches_unasked):
        lifetimes.append(caching["ttl"])
    if caching.get("prewarm"):
        request.output_limit = 0
    if "audio" in list_in(body, "modalities"):
        request.outputs = ("output", "audio_output")
    request.choices = count_in(body, "n") or 1
    request.truncated = body.get("truncation") == "auto"
    request.edited = bool(body.get("context_management"))


def _stated(body: Mapping[str, Any], paths: Sequence[str]) -> str | None:
    value = first_at(body, paths)
    return str(value) if value else None


def _speed(body: Mapping[str, Any]) -> str:
    """In Messages, `service_tier` chooses among capacity contracts, and no project default applies."""
    if (tier := body.get("service_tier")) in ("fast", "priority", "flex", "ultrafast"):
        raise NotOfferedError(f'Messages has no `service_tier` "{tier}"; its fast mode is `speed: "fast"`')
    return str(body.get("speed") or STANDARD)
