"""What some responses bill that a path cannot express. Each function adds its part to a `Usage`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from billing.errors import UnpricedError
from billing.money import EXACT, to_decimal
from billing.pricing.usage import Usage
from billing.sources import formats
from billing.sources.anthropic_shapes import with_iterations, with_refusal
from billing.sources.bodies import response_time
from billing.sources.compiling import read_count
from billing.sources.formats import Tally
from billing.sources.gemini_shapes import with_grounding, with_modalities
from billing.sources.paths import fields, first_at, items_at, tally, value_at

# xAI's tools other than web search, which have fees but no meter.
_XAI_TOOLS = ("x_search_calls", "code_interpreter_calls", "document_search_calls")
# A tick is 10^-10 dollars, by litellm 1.115.1, which cites https://docs.x.ai/developers/cost-tracking.
_TICK_POWER = -10


def _with_hosted_tools(usage: Usage, body: Any) -> Usage:
    def calls(kind: str) -> int:
        return tally(body, Tally("output", {"type": (kind,)}))

    if calls("image_generation_call") or value_at(body, "tool_usage.image_gen.total_tokens"):
        usage = usage.replace(extra=(_generated_images(body),))
    if tally(body, formats.PREVIEW_SEARCH_TOOL):
        usage = _counting(usage, preview_web_searches=usage.counts.get("web_searches"))
    if calls("code_interpreter_call"):
        note = "Containers are billed by time, which a response does not give. Their fee is not included."
        usage = usage.replace(notes=(*usage.notes, note))
    return usage


def _generated_images(body: Any) -> Usage:
    """The image tool is billed at the rates of its own model."""
    used = value_at(body, "tool_usage.image_gen")
    tools = [tool for tool in items_at(body, "tools") if value_at(tool, "type") == "image_generation"]
    model = value_at(tools[0], "model") if tools else None
    if not isinstance(model, str) or not value_at(used, "total_tokens"):
        raise UnpricedError(
            "the response generated an image but does not give the image model and its tokens, "
            "so its cost is unknown"
        )
    return Usage(model, _image_counts(used), tier="standard")


def _as_images(usage: Usage, body: Any) -> Usage:
    """An Images API body has the usage keys of a Responses one, but its output is an image."""
    used = value_at(body, "usage")
    is_response = value_at(body, "object") or value_at(body, "output") is not None
    if is_response or value_at(used, "input_tokens_details.image_tokens") is None:
        return usage
    svg = value_at(body, "svg_usage")
    if isinstance(author := value_at(svg, "model"), str):
        counts = {
            column: read_count(value_at(svg, column), column) for column in ("input_tokens", "output_tokens")
        }
        usage = usage.replace(extra=(Usage(author, counts),))
    return usage.replace(counts=_image_counts(used), at=usage.at or response_time(value_at(body, "created")))


def _image_counts(used: Any) -> dict[str, Any]:
    def tokens(path: str) -> Any:
        return read_count(value_at(used, path), "input_tokens")

    cached_images = tokens("cached_tokens_details.cached_image_tokens")
    by_modality = value_at(used, "output_tokens_details") is not None
    return {
        "input_tokens": tokens("input_tokens"),
        "cache_read_tokens": tokens("cached_tokens"),
        "image_input_tokens": tokens("input_tokens_details.image_tokens") - cached_images,
        "image_cache_read_tokens": cached_images,
        "output_tokens": tokens("output_tokens"),
        "image_output_tokens": tokens(
            "output_tokens_details.image_tokens" if by_modality else "output_tokens"
        ),
    }


def _with_unlisted_tokens(usage: Usage, body: Any) -> Usage:
    """xAI leaves reasoning out of `completion_tokens`. Gemini's chat endpoint has it only in the total."""

    def tokens(path: str) -> Any:
        return read_count(value_at(body, f"usage.{path}"), "output_tokens")

    output = tokens("completion_tokens")
    unlisted = tokens("total_tokens") - tokens("prompt_tokens") - output
    if unlisted <= 0 or value_at(body, "usage.prompt_audio_seconds"):
        return usage
    if unlisted == tokens("completion_tokens_details.reasoning_tokens"):
        return _counting(usage, output_tokens=output + unlisted)
    if any(map(tokens, ("cache_read_input_tokens", "cache_creation_input_tokens"))):
        raise UnpricedError(
            "the response's prompt_tokens leave out its cached tokens, which no known format does; "
            "give its counts to `price`"
        )
    note = f"total_tokens has {unlisted:,} more than the input and the output. "
    if value_at(body, "usage.completion_tokens_details.reasoning_tokens") is not None:
        return usage.replace(notes=(*usage.notes, f"{note}They are not included."))
    usage = _counting(usage, output_tokens=output + unlisted)
    return usage.replace(notes=(*usage.notes, f"{note}They are taken to be reasoning, and billed as output."))


def _with_xai_charges(usage: Usage, body: Any) -> Usage:
    ticks = value_at(body, "usage.cost_in_usd_ticks")
    if ticks is None:
        return usage
    tools = fields(value_at(body, "usage.server_side_tool_usage_details"))
    unmetered = next(filter(tools.get, _XAI_TOOLS), None)
    return usage.replace(
        stated_cost=EXACT.scaleb(to_decimal(ticks, "cost_in_usd_ticks"), _TICK_POWER),
        incomplete=unmetered and f"the response's {unmetered} have a fee for which there is no meter",
    )


def _with_deferred_tools(usage: Usage, body: Any) -> Usage:
    if not value_at(body, "usage.deferred_tools_details.turns"):
        return usage
    return usage.replace(incomplete="the response counts only the last of the calls that its tools caused")


def _as_unfinished(usage: Usage, body: Any) -> Usage:
    if first_at(body, formats.UNFINISHED) is None:
        return usage
    return usage.replace(incomplete="the response has not finished")


def _with_audio_seconds(usage: Usage, body: Any) -> Usage:
    """Mistral bills a transcription by its length alone, and a chat by that and its text."""
    if not (seconds := read_count(value_at(body, "usage.prompt_audio_seconds"), "audio_seconds")):
        return usage
    if value_at(body, "text") is not None:
        return usage.replace(counts={"audio_seconds": seconds})
    return _counting(usage, audio_seconds=seconds)


def _with_hour_writes(usage: Usage, body: Any) -> Usage:
    writes = [item for item in items_at(body, "usage.cacheDetails") if value_at(item, "ttl") == "1h"]
    column = "cache_write_1h_tokens"
    return _counting(usage, **{column: sum(read_count(value_at(w, "inputTokens"), column) for w in writes)})


def _with_annotations(usage: Usage, body: Any) -> Usage:
    annotated = value_at(body, "document_annotation") or any(
        value_at(image, "image_annotation")
        for page in items_at(body, "pages")
        for image in items_at(page, "images")
    )
    return _counting(usage, annotated_pages=usage.counts.get("pages")) if annotated else usage


def _counting(usage: Usage, **counts: object) -> Usage:
    return usage.replace(counts={**usage.counts, **counts})


RARE_SHAPES: dict[str, tuple[Callable[[Usage, Any], Usage], ...]] = {
    formats.CHAT.name: (_with_unlisted_tokens, _with_audio_seconds, _with_xai_charges, _with_deferred_tools),
    formats.MESSAGES.name: (with_iterations, with_refusal),
    formats.RESPONSES.name: (
        _with_hosted_tools,
        _as_images,
        _with_xai_charges,
        _with_deferred_tools,
        _as_unfinished,
    ),
    formats.CONVERSE.name: (_with_hour_writes,),
    formats.OCR.name: (_with_annotations,),
    **{
        wire.name: (partial(with_modalities, spelled), partial(with_grounding, spelled))
        for wire, spelled in ((formats.GEMINI, str), (formats.GEMINI_SDK, formats.snake_case))
    },
}
