"""A line of batch results. The wrapper alone marks one: the body may say that its tier is `default`."""

from billing.errors import UnpricedError, quoted
from billing.pricing.usage import Usage
from billing.sources import bodies
from billing.sources.paths import Record, fields
from billing.sources.rejections import REJECTED_STATUSES
from billing.sources.source import Source, text_of


def read_batch_line(line: Record) -> Usage | None:
    response, result = fields(line.get("response")), fields(line.get("result"))
    is_gemini = "usageMetadata" in response or "usage_metadata" in response
    marks = ("custom_id", "key", "processed_time") if is_gemini else ("custom_id",)
    if all(line.get(mark) is None for mark in marks):
        return None
    body = response if is_gemini else response.get("body") or result.get("message")
    status = text_of(response.get("status_code"))
    never_ran = fields(line.get("error")) or result.get("type") in ("errored", "canceled", "expired")
    if status in REJECTED_STATUSES or (body is None and never_ran):
        return Usage("", {}, rejected=True)
    if status not in (None, "200"):
        raise UnpricedError(f"the batch request failed with status {quoted(status)} and reported no usage")
    if body is None:
        return None
    usage = bodies.read_body(fields(body))
    for part in (usage, *usage.extra):
        part.tier = "batch"
    return usage


SOURCE = Source(
    "custom_id key processed_time", "id key response result error processed_time", read_batch_line
)
