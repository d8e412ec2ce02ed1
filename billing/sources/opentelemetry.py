"""OpenTelemetry's GenAI spans, one a row."""

from billing.sources.dialect import Dialect, within


def _attributes(names: str) -> str:
    """Exporters either flatten a span's attributes or nest them."""
    return " ".join(f"{name} {within('attributes SpanAttributes', name)}" for name in names.split())


DIALECT = Dialect(
    {
        "timestamp": "start_time_unix_nano",
        "id": _attributes("gen_ai.response.id"),
        "model": _attributes("gen_ai.response.model gen_ai.request.model"),
        "provider": _attributes("gen_ai.provider.name gen_ai.system"),
        "host": _attributes("server.address"),
        "service_tier": _attributes("openai.response.service_tier gen_ai.openai.response.service_tier"),
        "requested_tier": _attributes("openai.request.service_tier gen_ai.openai.request.service_tier"),
        "status": _attributes("error.type"),
        "stated_cost": _attributes("gen_ai.usage.cost"),
        "input_tokens": _attributes("gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens"),
        "output_tokens": _attributes("gen_ai.usage.output_tokens gen_ai.usage.completion_tokens"),
        "cache_read_tokens": _attributes("gen_ai.usage.cache_read.input_tokens"),
        "cache_write_tokens": _attributes(
            "gen_ai.usage.cache_creation.input_tokens gen_ai.usage.cache_write.input_tokens"
        ),
        "reasoning_tokens": _attributes(
            "gen_ai.usage.reasoning.output_tokens gen_ai.usage.reasoning_tokens "
            "gen_ai.usage.details.reasoning_tokens llm.usage.reasoning_tokens"
        ),
        "total_tokens": _attributes("gen_ai.usage.total_tokens llm.usage.total_tokens"),
    }
)
