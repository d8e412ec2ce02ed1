"""Mistral's OCR, which is billed by the page."""

from billing.pricing.usage import Usage
from billing.sources.counts import CountKeys
from billing.sources.paths import Record, fields, items_at, value_at
from billing.sources.source import Source, usage_of

_USAGE = CountKeys("usage_info", {"pages_processed": "pages"})


def read_ocr(body: Record) -> Usage | None:
    used = fields(body["usage_info"])
    if used.get("pages_processed") is None:
        return None
    counts = _USAGE.read_tokens(used, "pages_processed", "pages_processed")
    images = (image for page in items_at(body, "pages") for image in items_at(page, "images"))
    if body.get("document_annotation") or any(value_at(image, "image_annotation") for image in images):
        counts["annotated_pages"] = counts.get("pages", 0)
    return usage_of(body.get("model"), counts, body.get("id"), None, body.get("service_tier"))


SOURCE = Source("usage_info", "id model service_tier usage_info pages document_annotation", read_ocr)
