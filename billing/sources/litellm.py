"""LiteLLM's spend logs. The provider's usage is in the metadata, and `prompt_tokens` includes the cache."""

from collections.abc import Mapping

from billing.pricing.usage import Usage
from billing.sources.dialect import Dialect, within

PROVIDER = "custom_llm_provider"
_BREAKDOWN = "metadata.cost_breakdown cost_breakdown"


def _used(names: str) -> str:
    return within("metadata.usage_object metadata.additional_usage_values", names)


def _adjust(usage: Usage, texts: Mapping[str, str]) -> None:
    if provider := texts.get(PROVIDER):
        usage.model = usage.model.removeprefix(f"{provider}/")
        # An answer from LiteLLM's own cache never reached the provider.
        usage.rejected = texts.get("cache_hit", "").lower() == "true"


DIALECT = Dialect(
    {
        "provider": PROVIDER,
        "service_tier": f"{_used('service_tier')} {within(_BREAKDOWN, 'service_tier')}",
        "speed": _used("speed"),
        "region": f"{_used('inference_geo')} {within(_BREAKDOWN, 'data_residency')}",
        "cache_read_tokens": _used(
            "cache_read_input_tokens prompt_tokens_details.cached_tokens prompt_cache_hit_tokens"
        ),
        "cache_write_tokens": _used(
            "cache_creation_input_tokens prompt_tokens_details.cache_write_tokens "
            "prompt_tokens_details.cache_creation_tokens"
        ),
        "cache_write_1h_tokens": _used(
            "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens"
        ),
        "audio_input_tokens": _used("prompt_tokens_details.audio_tokens"),
        "audio_output_tokens": _used("completion_tokens_details.audio_tokens"),
        "reasoning_tokens": _used("completion_tokens_details.reasoning_tokens"),
        "web_searches": _used(
            "server_tool_use.web_search_requests prompt_tokens_details.web_search_requests"
        ),
    },
    known=_used(
        "prompt_tokens_details.cached_tokens_details.text_tokens server_tool_use.tool_search_requests "
        "prompt_cache_miss_tokens prompt_tokens_details.image_tokens "
        "prompt_tokens_details.cache_creation_token_details.ephemeral_5m_input_tokens"
    ),
    reads=f"{PROVIDER} cache_hit",
    adjust=_adjust,
)
