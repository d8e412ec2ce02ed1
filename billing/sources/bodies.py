"""The sources of API responses, and which of them a body is offered to."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from billing.errors import UnpricedError
from billing.pricing.usage import Usage
from billing.sources import (
    anthropic,
    bedrock,
    cohere,
    gemini,
    mistral_ocr,
    openai_audio,
    openai_chat,
    openai_images,
    openai_responses,
    openai_videos,
    rejections,
)
from billing.sources.paths import Record, fields
from billing.sources.source import Source

# The first to take a body has it.
SOURCES = (
    openai_chat.SOURCE,
    anthropic.SOURCE,
    openai_audio.SOURCE,
    openai_responses.SOURCE,
    openai_images.SOURCE,
    openai_videos.SOURCE,
    *gemini.SOURCES,
    bedrock.SOURCE,
    cohere.SOURCE,
    mistral_ocr.SOURCE,
    rejections.SOURCE,
)
NO_USAGE = "the response has no usage in a known format, so its cost is unknown"


def marked(
    sources: Sequence[Source], keys: Collection[object], usage_keys: Collection[object]
) -> list[Source]:
    """The sources that may take a record with these keys."""
    present = {*keys, *(f"usage.{key}" for key in usage_keys)}
    return [source for source in sources if not present.isdisjoint(source.marks.split())]


def read_body(body: Record) -> Usage:
    """A response that is inside something else, so that none of its keys are the user's."""
    for source in _offered_to(tuple(body), tuple(fields(body.get("usage")))):
        if usage := source.read(body):
            return usage
    raise UnpricedError(NO_USAGE)


@lru_cache(4096)
def _offered_to(keys: tuple[str, ...], usage_keys: tuple[str, ...]) -> list[Source]:
    return marked(SOURCES, keys, usage_keys)
