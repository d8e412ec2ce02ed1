"""A Messages request can be several passes, by several models, and a refusal can be free."""

from itertools import groupby
from typing import Any

from billing.errors import UnpricedError
from billing.pricing.usage import Usage
from billing.sources.bodies import read_fields, to_usage
from billing.sources.paths import items_at, value_at

# A refusal before any output is billed in these categories only, by Anthropic's "Refusals and fallback
# pricing" page on 2027-01-02.
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
_FREE_REFUSAL = "A refusal before any output is not billed in this category."


def with_iterations(usage: Usage, body: Any) -> Usage:
    """The top-level counts leave out compaction, advisors and the attempts of models that declined."""
    iterations = items_at(body, "usage.iterations")
    served_by = [value_at(i, "model") for i in iterations if value_at(i, "type") == "fallback_message"]
    extra = []
    if served_by and isinstance(served_by[-1], str):
        # A stream starts under the name of the model that went on to decline.
        usage = usage.replace(model=served_by[-1])
        extra += _declined_attempts(usage, body)
    for iteration in iterations:
        if (kind := value_at(iteration, "type")) == "compaction":
            extra.append(_pass(iteration, usage))
        elif kind == "advisor_message":
            # Fast mode speeds up the model that was asked for, not its advisor.
            extra.append(_pass(iteration, usage).replace(tier=value_at(body, "usage.service_tier")))
    return usage.replace(extra=tuple(extra))


def with_refusal(usage: Usage, body: Any) -> Usage:
    details = value_at(body, "stop_details")
    if value_at(body, "stop_reason") != "refusal" or details is None or usage.counts.get("output_tokens"):
        return usage
    if value_at(details, "category") in _BILLED_REFUSALS:
        return usage
    return usage.replace(counts={}, notes=(*usage.notes, _FREE_REFUSAL))


def _declined_attempts(usage: Usage, body: Any) -> list[Usage]:
    """Each is followed in the content by a `fallback` block, which gives the category of its refusal."""
    passes = [_pass(i, usage) for i in items_at(body, "usage.iterations") if value_at(i, "type") == "message"]
    blocks = (block for block in items_at(body, "content") if value_at(block, "type") == "fallback")
    billed = []
    for _, group in groupby((p for p in passes if p.model != usage.model), key=lambda part: part.model):
        attempt, block = list(group), next(blocks, None)
        wrote = any(part.counts.get("output_tokens") for part in attempt)
        if not wrote and block is None:
            raise UnpricedError(
                f"{attempt[0].model} declined the request, and whether that is billed depends on the "
                "response's `fallback` content block, which is missing; price the whole response"
            )
        if wrote or value_at(block, "trigger.category") in _BILLED_REFUSALS:
            billed += attempt
    return billed


def _pass(iteration: Any, usage: Usage) -> Usage:
    found = read_fields({"type": "message", "usage": iteration})
    if not found or found[1]:
        raise UnpricedError("one of the response's iterations has no token counts, so its cost is unknown")
    part = to_usage(found, value_at(iteration, "model") or usage.model)
    return part.replace(tier=usage.tier, region=usage.region)
