"""Gemini's tokens by modality and its searches. `spelled` gives a path in the body's own spelling."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from billing.meters import BY_COLUMN
from billing.pricing.usage import Usage
from billing.sources.compiling import read_count
from billing.sources.formats import GEMINI_MODALITIES
from billing.sources.paths import items_at, value_at

# Each list of counts by modality, and the end of the column that it adds to.
_DETAILS = {
    "promptTokensDetails": "input_tokens",
    "toolUsePromptTokensDetails": "input_tokens",
    "cacheTokensDetails": "cache_read_tokens",
    "candidatesTokensDetails": "output_tokens",
    "responseTokensDetails": "output_tokens",
}


def with_modalities(spelled: Callable[[str], str], usage: Usage, body: Any) -> Usage:
    counts: Counter[str] = Counter()
    for details, column in _DETAILS.items():
        for item in items_at(body, spelled(f"usageMetadata.{details}")):
            named = value_at(item, "modality")
            if isinstance(named, str) and (modality := GEMINI_MODALITIES.get(named)):
                tokens = int(read_count(value_at(item, spelled("tokenCount")), column))
                counts[f"{modality}_{column}"] += tokens
                if column == "cache_read_tokens":
                    counts[f"{modality}_input_tokens"] -= tokens  # the prompt's details include the cached
    # Cached video has no meter: it costs what cached text does.
    return usage.replace(counts={**usage.counts, **{c: n for c, n in counts.items() if n and c in BY_COLUMN}})


def with_grounding(spelled: Callable[[str], str], usage: Usage, body: Any) -> Usage:
    """Gemini 3 bills each distinct query and Gemini 2 only the first, so the two are counted apart.

    The `search-by-query` and `search-by-prompt` rules of the bundled table hold the rates.
    """
    grounds = [
        value_at(candidate, spelled("groundingMetadata")) for candidate in items_at(body, "candidates")
    ]
    queries = {
        (kind, query)
        for ground in grounds
        for kind in ("webSearchQueries", "imageSearchQueries")
        for query in items_at(ground, spelled(kind))
        if isinstance(query, str) and query
    }
    sources = (source for ground in grounds for source in items_at(ground, spelled("groundingChunks")))
    if any(value_at(source, "maps") is not None for source in sources):
        return usage.replace(incomplete="grounding with Google Maps has a fee for which there is no meter")
    if not queries:
        return usage
    searches = {"web_searches": len(queries), "further_web_searches": len(queries) - 1}
    return usage.replace(counts={**usage.counts, **searches})
