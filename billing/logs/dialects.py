"""The names under which logs keep each field. Supporting another log is adding its names here.

A name matches in any letter case and with any separators. A "/" steps into a nested object.
"""

import re

from billing.meters import BY_COLUMN

FORMAT = 1


def _span(*names: str) -> tuple[str, ...]:
    """OpenTelemetry attributes, which exporters either flatten or nest."""
    return tuple(f"{within}{name}" for name in names for within in ("", "attributes/", "SpanAttributes/"))


def _litellm(*names: str) -> tuple[str, ...]:
    """LiteLLM keeps the provider's usage in its metadata, with the cached tokens inside `prompt_tokens`."""
    places = ("metadata/usage_object/", "metadata/additional_usage_values/")
    return tuple(place + name for place in places for name in names)


# Our name for each field, and then its other names. The first with a value wins.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "timestamp": (
        *("startTime", "start_time_unix_nano", "started_at", "request_time", "created_at", "created"),
        *("timestamp_utc", "datetime", "date_time", "ts", "time", "date"),
    ),
    "id": (*_span("gen_ai.response.id"), "response_id", "completion_id", "request_id"),
    "model": (
        *("served_model", *_span("gen_ai.response.model"), "model_name", "model_id"),
        *("requested_model", *_span("gen_ai.request.model")),
    ),
    "provider": ("custom_llm_provider", *_span("gen_ai.provider.name", "gen_ai.system")),
    "host": ("api_base", "base_url", *_span("server.address")),
    "service_tier": (
        *("served_tier", "tier"),
        *_span("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
        *_litellm("service_tier"),
    ),
    "requested_tier": _span("openai.request.service_tier", "gen_ai.openai.request.service_tier"),
    "region": ("inference_geo", *_litellm("inference_geo")),
    "completion_window": (),
    "project": ("project_id",),
    "status": ("status_code", "http_status", *_span("error.type")),
    "stated_cost": ("cost_usd", "spend", "response_cost", "cost", *_span("gen_ai.usage.cost")),
    **dict.fromkeys(BY_COLUMN, ()),
    "input_tokens": (
        *("prompt_tokens", "total_input_tokens", "tokens_in"),
        *_span("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    ),
    "uncached_input_tokens": ("fresh_input_tokens",),
    "output_tokens": (
        *("completion_tokens", "tokens_out"),
        *_span("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    ),
    "cache_read_tokens": (
        *("cached_tokens", "cached_input_tokens", "input_cached_tokens", "cache_read_input_tokens"),
        *(
            "prompt_cache_hit_tokens",
            "prompt_tokens_details/cached_tokens",
            "input_tokens_details/cached_tokens",
        ),
        *_span("gen_ai.usage.cache_read.input_tokens"),
        *_litellm("cache_read_input_tokens", "prompt_tokens_details/cached_tokens"),
    ),
    "cache_write_tokens": (
        *("cache_creation_tokens", "input_cache_write_tokens", "cache_creation_input_tokens"),
        *("prompt_tokens_details/cache_write_tokens", "input_tokens_details/cache_write_tokens"),
        *_span("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
        *_litellm("cache_creation_input_tokens", "prompt_tokens_details/cache_write_tokens"),
    ),
    "cache_write_1h_tokens": (
        *("ephemeral_1h_input_tokens", "cache_creation/ephemeral_1h_input_tokens"),
        *_litellm("prompt_tokens_details/cache_creation_token_details/ephemeral_1h_input_tokens"),
    ),
    "audio_input_tokens": ("input_audio_tokens", *_litellm("prompt_tokens_details/audio_tokens")),
    "audio_output_tokens": ("output_audio_tokens", *_litellm("completion_tokens_details/audio_tokens")),
    "web_searches": (
        *("web_search_requests", "web_search_calls", "server_tool_use/web_search_requests"),
        *_litellm("server_tool_use/web_search_requests", "prompt_tokens_details/web_search_requests"),
    ),
}
NAMES = {field: (field, *others) for field, others in OTHER_NAMES.items()}
COUNTS = (*BY_COLUMN, "uncached_input_tokens")

# Beside one of Anthropic's names for cached tokens, `input_tokens` is Anthropic's too, and leaves them out.
ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
# Anthropic reports fast mode here, and leaves the service tier as standard.
ANTHROPIC_SPEED = "speed"

# OpenGateway's log has a job id and one of these. Its `provider` is the serving route, not the biller.
GATEWAY = "opengateway"
GATEWAY_ID = "job_id"
GATEWAY_MODELS = ("served_model", "requested_model")

# LiteLLM writes its provider before the model too, and logs the answers that it gave from its own cache.
LITELLM_PROVIDER = "custom_llm_provider"
LITELLM_CACHE_HIT = "cache_hit"

# A row with this is a provider's total of many requests, whose band is unknown.
TOTALS_MARK = "num_model_requests"

SERVED_WORDS = ("completed", "ok", "success", "200")
REJECTED_WORDS = ("rejected", "rate_limited", "too many requests")
INCOMPLETE_WORDS = ("incomplete", "aborted")
FAILED_WORDS = ("error", "failed", "failure")
ABSENT_WORDS = ("", "nan", "null", "none", "n/a", "<na>", "\\n", "-", "--")

# Where a tag that is asked for by name may be.
TAG_PLACES = ("tags/", "", "metadata/", "attributes/", "request/metadata/", "response/metadata/")

NOT_TAGS = frozenset({"format", "computed_cost", "floor", "extra", ANTHROPIC_SPEED})
SECRET = re.compile(r"(^|_)(api_?key|key|token|secret|password|authorization|cookie|headers?)$")
CONVERSATION = re.compile(
    r"(^|_)(prompts?|messages?|content|text|completions?|inputs?|outputs?|instructions|system|query|question"
    r"|answer|reply|request|response|body|choices|arguments)(_\d+)?$"
)
# A column that is not priced although its name says that it bears on the price.
LOOKS_PRICED = re.compile(r"cach.*(tok|read|writ|creat)|tok.*cach|^cached$|searches|web_search")
