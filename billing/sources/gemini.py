"""Gemini's responses, in the spelling of its REST API and in that of Google's SDK."""

from collections.abc import Callable
from functools import partial
from typing import Any

from billing.meters import BY_COLUMN
from billing.pricing.usage import Usage
from billing.reading.headings import plain_name
from billing.sources.counts import UNKNOWN, CountKeys, check_total, count_of
from billing.sources.paths import Record, fields, items_at, value_at
from billing.sources.source import Source, text_of, usage_of
from billing.sources.unknown_keys import UnknownKey

Spelling = Callable[[str], str]

_COLUMNS = {
    "promptTokenCount": "input_tokens",
    "toolUsePromptTokenCount": "tool_input",
    "cachedContentTokenCount": "cache_read_tokens",
    "candidatesTokenCount": "output_tokens",
    "responseTokenCount": "live_output",
    "thoughtsTokenCount": "thoughts",
    "totalTokenCount": "total",
}
# Each list of counts by modality, and the end of the column that it adds to.
_DETAILS = {
    "promptTokensDetails": "input_tokens",
    "toolUsePromptTokensDetails": "input_tokens",
    "cacheTokensDetails": "cache_read_tokens",
    "candidatesTokensDetails": "output_tokens",
    "responseTokensDetails": "output_tokens",
}
# A page of a document is billed as an image, as in genai-prices 0.4.2's extractors for Google.
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_OWN_KEYS = ("usageMetadata", "modelVersion", "responseId", "createTime", "candidates", "promptFeedback")


def _read(spelled: Spelling, keys: CountKeys, body: Record) -> Usage | None:
    used, prompt = fields(body[keys.path]), spelled("promptTokenCount")
    if used.get(prompt) is None:
        return None
    counts = keys.read_tokens(used, prompt, prompt)
    counts["input_tokens"] += counts.pop("tool_input", 0)
    counts["output_tokens"] += counts.pop("live_output", 0) + counts.pop("thoughts", 0)
    check_total(counts, f"{keys.path}.{spelled('totalTokenCount')}")
    _add_modalities(spelled, counts, used)
    usage = usage_of(
        body.get(spelled("modelVersion")) or body.get("model"),
        counts,
        body.get(spelled("responseId")),
        body.get(spelled("createTime")),
        used.get(spelled("serviceTier")) or used.get(spelled("trafficType")),
    )
    if used.get(spelled("trafficType")):
        usage.cloud = "google-vertex"
    grounds = (fields(each).get(spelled("groundingMetadata")) for each in items_at(body, "candidates"))
    _add_searches(spelled, usage, [ground for ground in grounds if ground is not None])
    return usage


def _add_modalities(spelled: Spelling, counts: dict[str, Any], used: Record) -> None:
    for details, column in _DETAILS.items():
        for item in map(fields, items_at(used, spelled(details))):
            named = (text_of(item.get("modality")) or "TEXT").upper()
            tokens = count_of(item.get(spelled("tokenCount")), column)
            if tokens and named not in (*_MODALITIES, "TEXT", "MODALITY_UNSPECIFIED"):
                counts.setdefault(UNKNOWN, []).append(
                    UnknownKey(f"{spelled(details)}.{named}", tokens, "rate")
                )
            elif modality := _MODALITIES.get(named):
                # Cached video has no meter: it costs what cached text does.
                if (own := f"{modality}_{column}") in BY_COLUMN:
                    counts[own] = counts.get(own, 0) + tokens
                if column == "cache_read_tokens":  # the prompt's details include the cached
                    counts[f"{modality}_input_tokens"] = counts.get(f"{modality}_input_tokens", 0) - tokens


def _add_searches(spelled: Spelling, usage: Usage, grounds: list[Any]) -> None:
    """Gemini 3 bills each distinct query and Gemini 2 only the first, so the two are counted apart.

    The `search-by-query` and `search-by-prompt` rules of the bundled table hold the rates.
    """
    queries = {
        (kind, query)
        for ground in grounds
        for kind in ("webSearchQueries", "imageSearchQueries")
        for query in items_at(ground, spelled(kind))
        if isinstance(query, str) and query
    }
    if queries:
        usage.counts.update(web_searches=len(queries), further_web_searches=len(queries) - 1)
    chunks = (chunk for ground in grounds for chunk in items_at(ground, spelled("groundingChunks")))
    if any(value_at(chunk, "maps") is not None for chunk in chunks):
        usage.incomplete = "grounding with Google Maps has a fee for which there is no meter"


def _source(spelled: Spelling) -> Source:
    known = " ".join(map(spelled, (*_DETAILS, "serviceTier", "trafficType")))
    keys = CountKeys(spelled("usageMetadata"), {spelled(key): name for key, name in _COLUMNS.items()}, known)
    return Source(keys.path, " ".join(["model", *map(spelled, _OWN_KEYS)]), partial(_read, spelled, keys))


SOURCES = (_source(str), _source(plain_name))
