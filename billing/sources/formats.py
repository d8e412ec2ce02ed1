"""Where each API's response keeps its counts. Both the Python reader and the bulk SQL come from this.

A *path* is dotted keys from the top of a body. It gives nothing if the value is missing or null. Written
`path=text`, it gives that text if the value equals it, and nothing otherwise.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Tally(NamedTuple):
    """The number of items in a list for which each path has one of the values given.

    None stands for no value. With no values given, any value will do.
    """

    items: str
    where: Mapping[str, tuple[str | None, ...]]


class Excess(NamedTuple):
    """The sum of some paths. A leading "-" subtracts, and a path that gives nothing counts as 0."""

    paths: tuple[str, ...]


class WireFormat(NamedTuple):
    name: str
    # A body is in the first format of which any mark gives something.
    marks: tuple[str, ...]
    # Without any of these the cost is unknown.
    required: tuple[str, ...]
    # By flat-log column: the paths whose values add up to it. A leading "-" subtracts.
    counts: Mapping[str, tuple[str, ...]]
    # By column, when none of its paths gives anything: the first of these that does, or else what to count.
    fallbacks: Mapping[str, tuple[str, ...]] = {}
    tallies: Mapping[str, Tally] = {}
    # For each of these, the first path that gives something.
    model: tuple[str, ...] = ("model",)
    id: tuple[str, ...] = ("id",)
    time: tuple[str, ...] = ()  # Unix seconds or ISO 8601
    tier: tuple[str, ...] = ("service_tier",)
    region: tuple[str, ...] = ()
    stated_cost: tuple[str, ...] = ()
    # The provider, by a path that only its responses have. A provider that the caller names wins.
    sellers: Mapping[str, str] = {}
    # A body in which any of these is above zero, or gives its text, is more than paths can express. Only the
    # Python reader can price it, with the functions that `rare_shapes.py` has for the format.
    rare: tuple[str | Tally | Excess, ...] = ()
    # For speed alone: a `usage` with no keys but these is not searched for those of the other providers.
    usual: tuple[str, ...] = ()


PREVIEW_SEARCH_TOOL = Tally("tools", {"type": ("web_search_preview", "web_search_preview_2025_03_11")})
UNLISTED_TOKENS = Excess(("usage.total_tokens", "-usage.prompt_tokens", "-usage.completion_tokens"))
UNFINISHED = ("status=queued", "status=in_progress")
_GATEWAYS = {"usage.gateway_cost": "vercel-ai-gateway", "usage.is_byok": "openrouter"}

# OpenAI's, and with small differences DeepSeek's, Groq's, Mistral's, OpenRouter's and xAI's.
CHAT = WireFormat(
    name="chat_completions",
    marks=("usage.completion_tokens", "object=chat.completion"),
    required=("usage.prompt_tokens", "usage.completion_tokens"),
    counts={
        "input_tokens": ("usage.prompt_tokens",),
        "cache_read_tokens": ("usage.prompt_tokens_details.cached_tokens",),
        "cache_write_tokens": ("usage.prompt_tokens_details.cache_write_tokens",),
        "audio_input_tokens": ("usage.prompt_tokens_details.audio_tokens",),
        "output_tokens": ("usage.completion_tokens",),
        "audio_output_tokens": ("usage.completion_tokens_details.audio_tokens",),
        "image_output_tokens": ("usage.completion_tokens_details.image_tokens",),
        "web_searches": ("usage.server_tool_use_details.web_search_requests",),
    },
    fallbacks={
        "cache_read_tokens": (
            "usage.prompt_cache_hit_tokens",
            "usage.num_cached_tokens",
            "usage.cached_tokens",
        )
    },
    time=("created",),
    tier=("service_tier", "usage.service_tier"),
    stated_cost=("usage.cost",),
    sellers={**_GATEWAYS, "x_groq.id": "groq"},
    rare=(
        UNLISTED_TOKENS,
        "usage.cost_in_usd_ticks",
        "usage.prompt_audio_seconds",
        "usage.deferred_tools_details.turns",
    ),
    usual=(
        *("prompt_tokens", "prompt_tokens_details", "total_tokens"),
        *("completion_tokens", "completion_tokens_details"),
    ),
)

EMBEDDINGS = WireFormat(
    name="embeddings",
    marks=("usage.prompt_tokens",),
    required=("usage.prompt_tokens",),
    counts={"input_tokens": ("usage.prompt_tokens",)},
    time=("created",),
    stated_cost=("usage.cost",),
    sellers=_GATEWAYS,
)

MESSAGES = WireFormat(
    name="messages",
    marks=(
        "type=message",
        "usage.cache_read_input_tokens",
        "usage.cache_creation_input_tokens",
        "usage.server_tool_use",
        "usage.service_tier",
        "usage.speed",
        "usage.inference_geo",
        "usage.iterations",
    ),
    required=("usage.input_tokens", "usage.output_tokens"),
    counts={
        "input_tokens": (
            "usage.input_tokens",
            "usage.cache_read_input_tokens",
            "usage.cache_creation_input_tokens",
        ),
        "cache_read_tokens": ("usage.cache_read_input_tokens",),
        "cache_write_tokens": ("usage.cache_creation_input_tokens",),
        "cache_write_1h_tokens": ("usage.cache_creation.ephemeral_1h_input_tokens",),
        "output_tokens": ("usage.output_tokens",),
        "web_searches": ("usage.server_tool_use.web_search_requests",),
    },
    tier=("usage.speed=fast", "usage.service_tier", "usage.speed"),
    region=("usage.inference_geo",),
    stated_cost=("usage.cost",),
    sellers=_GATEWAYS,
    rare=(
        Tally("usage.iterations", {"type": ("compaction", "advisor_message", "fallback_message")}),
        "stop_reason=refusal",
    ),
)

# OpenAI's Realtime responses, and its transcriptions that are billed by the token.
AUDIO = WireFormat(
    name="audio",
    marks=("usage.input_token_details",),
    required=("usage.input_tokens", "usage.output_tokens"),
    counts={
        "input_tokens": ("usage.input_tokens",),
        "cache_read_tokens": ("usage.input_token_details.cached_tokens",),
        "audio_input_tokens": (
            "usage.input_token_details.audio_tokens",
            "-usage.input_token_details.cached_tokens_details.audio_tokens",
        ),
        "image_input_tokens": (
            "usage.input_token_details.image_tokens",
            "-usage.input_token_details.cached_tokens_details.image_tokens",
        ),
        "audio_cache_read_tokens": ("usage.input_token_details.cached_tokens_details.audio_tokens",),
        "image_cache_read_tokens": ("usage.input_token_details.cached_tokens_details.image_tokens",),
        "output_tokens": ("usage.output_tokens",),
        "audio_output_tokens": ("usage.output_token_details.audio_tokens",),
        "audio_seconds": ("usage.billable_audio_seconds",),
    },
)

RESPONSES = WireFormat(
    name="responses",
    marks=("usage.input_tokens", "object=response"),
    required=("usage.input_tokens", "usage.output_tokens"),
    counts={
        "input_tokens": ("usage.input_tokens",),
        "cache_read_tokens": ("usage.input_tokens_details.cached_tokens",),
        "cache_write_tokens": ("usage.input_tokens_details.cache_write_tokens",),
        "cache_write_12h_tokens": ("usage.input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",),
        "output_tokens": ("usage.output_tokens",),
        "web_searches": ("tool_usage.web_search.num_requests",),
    },
    fallbacks={
        "web_searches": (
            "usage.server_side_tool_usage_details.web_search_calls",
            "usage.server_tool_use_details.web_search_requests",
        )
    },
    tallies={
        "web_searches": Tally(
            "output",
            {"type": ("web_search_call",), "action.type": ("search", None), "status": ("completed", None)},
        ),
        "file_searches": Tally("output", {"type": ("file_search_call",), "status": ("completed", None)}),
    },
    time=("created_at",),
    stated_cost=("usage.cost",),
    sellers=_GATEWAYS,
    rare=(
        "usage.cost_in_usd_ticks",
        "usage.deferred_tools_details.turns",
        *UNFINISHED,
        "usage.input_tokens_details.text_tokens",
        "usage.input_tokens_details.image_tokens",
        PREVIEW_SEARCH_TOOL,
        "tool_usage.image_gen.total_tokens",
        Tally("output", {"type": ("image_generation_call", "code_interpreter_call")}),
    ),
    usual=("input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details", "total_tokens"),
)


def snake_case(path: str) -> str:
    """`usageMetadata.promptTokenCount` -> `usage_metadata.prompt_token_count`, as Google's SDK spells it."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", path)


def _gemini(name: str, spelled: Callable[[str], str]) -> WireFormat:
    def used(*keys: str) -> tuple[str, ...]:
        return tuple(spelled(f"usageMetadata.{key}") for key in keys)

    by_modality = used("promptTokensDetails", "toolUsePromptTokensDetails", "candidatesTokensDetails")
    return WireFormat(
        name=name,
        marks=(*used("promptTokenCount"), spelled("modelVersion")),
        required=used("promptTokenCount"),
        counts={
            "input_tokens": used("promptTokenCount", "toolUsePromptTokenCount"),
            "cache_read_tokens": used("cachedContentTokenCount"),
            "output_tokens": used("candidatesTokenCount", "responseTokenCount", "thoughtsTokenCount"),
        },
        model=(spelled("modelVersion"), "model"),
        id=(spelled("responseId"),),
        time=(spelled("createTime"),),
        tier=used("serviceTier", "trafficType"),
        rare=(
            *(Tally(details, {"modality": tuple(GEMINI_MODALITIES)}) for details in by_modality),
            *used("responseTokenCount"),
            Tally("candidates", {spelled("groundingMetadata"): ()}),
        ),
    )


# A page of a document is billed as an image, as in genai-prices 0.4.2's extractors for Google.
GEMINI_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
GEMINI = _gemini("gemini", str)
GEMINI_SDK = _gemini("gemini_sdk", snake_case)

CONVERSE = WireFormat(
    name="converse",
    marks=("usage.inputTokens",),
    required=("usage.inputTokens", "usage.outputTokens"),
    counts={
        "input_tokens": ("usage.inputTokens", "usage.cacheReadInputTokens", "usage.cacheWriteInputTokens"),
        "cache_read_tokens": ("usage.cacheReadInputTokens",),
        "cache_write_tokens": ("usage.cacheWriteInputTokens",),
        "output_tokens": ("usage.outputTokens",),
    },
    model=("trace.promptRouter.invokedModelId", "modelId", "model"),
    id=("ResponseMetadata.RequestId",),
    tier=("performanceConfig.latency=optimized", "serviceTier.type"),
    sellers={"usage.inputTokens": "aws"},
    rare=(Tally("usage.cacheDetails", {"ttl": ("1h",)}),),
)


def _cohere(name: str, holder: str) -> WireFormat:
    """Cohere bills its `billed_units`, which leave out the tokens of its own prompt."""
    keys = {
        "input_tokens": ("input_tokens", "image_tokens"),
        "image_input_tokens": ("image_tokens",),
        "output_tokens": ("output_tokens",),
        "images": ("images",),
        "pages": ("pages",),
        "search_units": ("search_units",),
    }
    counts = {column: tuple(f"{holder}.billed_units.{key}" for key in keys[column]) for column in keys}
    marks = tuple(dict.fromkeys(path for paths in counts.values() for path in paths))
    return WireFormat(name=name, marks=marks, required=(), counts=counts, id=("id", "response_id"))


COHERE = _cohere("cohere", "usage")
COHERE_META = _cohere("cohere_meta", "meta")  # embeddings, reranking and version 1 of chat

TRANSCRIPTION = WireFormat(
    name="transcription",
    marks=("usage.type=duration",),
    required=("usage.seconds",),
    counts={"audio_seconds": ("usage.seconds",)},
)

OCR = WireFormat(
    name="ocr",
    marks=("usage_info.pages_processed",),
    required=("usage_info.pages_processed",),
    counts={"pages": ("usage_info.pages_processed",)},
    rare=("usage_info.pages_processed",),
)

COMMON_FORMATS = (CHAT, EMBEDDINGS, MESSAGES, AUDIO, RESPONSES)
OTHER_FORMATS = (GEMINI, GEMINI_SDK, CONVERSE, COHERE, COHERE_META, TRANSCRIPTION, OCR)
FORMATS = COMMON_FORMATS + OTHER_FORMATS

# A line of batch results has a `custom_id`, or one of these keys beside a `response` in Gemini's format.
GEMINI_BATCH_KEYS = ("key", "processed_time")
BATCH_BODIES = ("response.body", "result.message")
BATCH_TIER = "batch"

# What a request body says that its response may not.
REQUESTED_MODEL = ("model", "modelId")
REQUESTED_TIER = ("speed=fast", "service_tier")
REQUESTED_WINDOW = ("background_options.completion_window",)
REQUESTED_REGION = ("inference_geo",)

# A request turned away with one of these costs nothing.
REJECTED_STATUSES = (429, 529)
REJECTED_MARKS = (
    "error.type=rate_limit_error",
    "error.type=overloaded_error",
    "error.code=concurrency_limit_exceeded",
    "error.code=rate_limit_exceeded",
    "error.code=overloaded",
    "error.status=RESOURCE_EXHAUSTED",
)
