"""OpenAI's Images API. Its usage has the keys of a Responses one, but its output is an image."""

from typing import Any

from billing.pricing.usage import Usage
from billing.sources.counts import CountKeys, check_total
from billing.sources.paths import Record, fields, value_at
from billing.sources.source import Source, usage_of

_USAGE = CountKeys(
    "usage",
    {
        "input_tokens": "input_tokens",
        "input_tokens_details.image_tokens": "image_input_tokens",
        "cached_tokens": "cache_read_tokens",
        "cached_tokens_details.cached_image_tokens": "image_cache_read_tokens",
        "output_tokens": "output_tokens",
        "output_tokens_details.image_tokens": "image_output_tokens",
        "total_tokens": "total",
    },
    known="input_tokens_details.text_tokens cached_tokens_details.cached_text_tokens "
    "output_tokens_details.text_tokens output_tokens_details.reasoning_tokens",
)
_SVG_USAGE = CountKeys(
    "svg_usage", {"input_tokens": "input_tokens", "output_tokens": "output_tokens"}, known="total_tokens"
)


def is_images(body: Record) -> bool:
    is_response = body.get("object") or body.get("output") is not None
    return not is_response and value_at(body, "usage.input_tokens_details.image_tokens") is not None


def read_images(body: Record) -> Usage | None:
    if not is_images(body):
        return None
    used = fields(body["usage"])
    time = body.get("created") or body.get("created_at")
    usage = usage_of(body.get("model"), image_counts(used), body.get("id"), time, body.get("service_tier"))
    if isinstance(author := (svg := fields(body.get("svg_usage"))).get("model"), str):
        usage.extra = (Usage(author, _SVG_USAGE.read_tokens(svg, "input_tokens", "output_tokens")),)
    return usage


def image_counts(used: Record) -> dict[str, Any]:
    counts = _USAGE.read(used, {"input_tokens": 0, "output_tokens": 0})
    check_total(counts, "usage.total_tokens")
    if cached := counts.get("image_cache_read_tokens"):
        counts["image_input_tokens"] = counts.get("image_input_tokens", 0) - cached
    if used.get("output_tokens_details") is None:
        counts["image_output_tokens"] = counts["output_tokens"]
    return counts


SOURCE = Source(
    marks="usage.input_tokens_details",
    own_keys="id model created created_at service_tier usage svg_usage data background output_format "
    "quality size",
    read=read_images,
)
