"""Cohere bills its `billed_units`, which leave out the tokens of its own prompt."""

from billing.pricing.usage import Usage
from billing.sources.counts import CountKeys
from billing.sources.paths import Record, fields, value_at
from billing.sources.source import Source, usage_of

_BILLED = CountKeys(
    "billed_units",
    {
        **{key: key for key in ("input_tokens", "output_tokens", "images", "pages", "search_units")},
        "image_tokens": "image_input_tokens",
    },
)


def read_billed_units(body: Record) -> Usage | None:
    # Embeddings, reranking and version 1 of chat have them under `meta`.
    billed = fields(value_at(body, "usage.billed_units") or value_at(body, "meta.billed_units"))
    if all(value is None for value in billed.values()):
        return None
    counts = _BILLED.read(billed, {"input_tokens": 0, "output_tokens": 0})
    counts["input_tokens"] += counts.get("image_input_tokens", 0)
    response_id = body.get("id") or body.get("response_id")
    return usage_of(body.get("model"), counts, response_id, None, body.get("service_tier"))


SOURCE = Source(
    marks="usage.billed_units meta",
    own_keys="id response_id generation_id model service_tier usage meta message text finish_reason results "
    "embeddings texts images response_type",
    read=read_billed_units,
)
