"""OpenAI's Realtime responses, and its transcriptions, which are billed by the token or by the second."""

from billing.errors import UnpricedError
from billing.pricing.usage import Usage
from billing.sources.counts import CountKeys, check_total
from billing.sources.paths import Record, fields
from billing.sources.source import Source, usage_of

_TOKENS = CountKeys(
    "usage",
    {
        "input_tokens": "input_tokens",
        "input_token_details.cached_tokens": "cache_read_tokens",
        "input_token_details.audio_tokens": "audio_input_tokens",
        "input_token_details.image_tokens": "image_input_tokens",
        "input_token_details.cached_tokens_details.audio_tokens": "audio_cache_read_tokens",
        "input_token_details.cached_tokens_details.image_tokens": "image_cache_read_tokens",
        "output_tokens": "output_tokens",
        "output_token_details.audio_tokens": "audio_output_tokens",
        "billable_audio_seconds": "audio_seconds",
        "total_tokens": "total",
    },
    known="input_token_details.text_tokens input_token_details.cached_tokens_details.text_tokens "
    "output_token_details.text_tokens output_token_details.reasoning_tokens output_token_details.reasoning",
)
_DURATION = CountKeys("usage", {"seconds": "audio_seconds"})


def read_audio(body: Record) -> Usage | None:
    used = fields(body["usage"])
    if used.get("type") == "duration":
        counts = _DURATION.read_tokens(used, "seconds", "seconds")
    elif used.get("input_token_details") is not None:
        counts = _TOKENS.read_tokens(used, "input_tokens", "output_tokens")
        check_total(counts, "usage.total_tokens")
    elif used.get("type") == "tokens":
        raise UnpricedError(
            "the transcription does not say how many of its input tokens are audio; "
            "give its counts to `price`"
        )
    else:
        return None
    for modality in ("audio", "image"):
        # The details of the input include what was cached.
        if cached := counts.get(f"{modality}_cache_read_tokens"):
            counts[f"{modality}_input_tokens"] = counts.get(f"{modality}_input_tokens", 0) - cached
    return usage_of(body.get("model"), counts, body.get("id"), None, body.get("service_tier"))


SOURCE = Source(
    marks="usage.input_token_details usage.type",
    own_keys="id object model service_tier usage audio conversation_id max_output_tokens metadata output "
    "output_modalities status status_details text language languages logprobs duration segments words",
    read=read_audio,
)
