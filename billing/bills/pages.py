"""The pages of vendors' cost and usage APIs, which share one outline: buckets of time, each with results."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from billing.bills.formats import format_of_bucket
from billing.bills.lines import BillLine, Export
from billing.bills.rows import BillFormat, BillRow, roles_of
from billing.bills.spans import Span
from billing.errors import InputError
from billing.reading.files import MEBIBYTE, parse_json
from billing.reading.inputs import Input
from billing.reading.times import DAY, read_time

LARGEST_FILE = 256 * MEBIBYTE
_OUTLINE = re.compile(
    r'[\s\[]*\{[^\[]{0,2000}?("data"\s*:\s*\[\s*(\]|\{[^\[]*?"results"\s*:)|"results"\s*:\s*\[)'
)
_NEXT_DOCUMENT = re.compile(r"(?<=\})\s*\n(?=\{)")


def pages_in(source: object, number: int) -> list[tuple[str, Any]]:
    """Each page's name and JSON, from a dict, an SDK object or a file. Anything else has none.

    A file may hold one page, an array of them, or one after another.
    """
    if hasattr(source, "model_dump"):
        source = source.model_dump(mode="json")
    if isinstance(source, Mapping):
        return [(f"page {number}", parse_json(json.dumps(source, default=str), "the page"))]
    if not isinstance(source, Input) or source.kind != "json":
        return []
    with source.binary() as stream:
        if not _OUTLINE.match(stream.read(4096).decode("utf-8-sig", "replace")):
            return []
    with source.text() as file:
        text, label = file.read(LARGEST_FILE + 1), source.label
    if len(text) > LARGEST_FILE:
        raise InputError(f"{label}: is larger than the limit of {LARGEST_FILE // MEBIBYTE} MiB")
    documents = [parse_json(each, label) for each in _NEXT_DOCUMENT.split(text)]
    pages = [page for each in documents for page in (each if isinstance(each, list) else [each])]
    if all(isinstance(page, dict) and "results" in page for page in pages):
        pages = [{"data": pages}]
    return [(f"{label}, page {n}" if pages[1:] else label, page) for n, page in enumerate(pages, 1)]


def read_page(name: str, page: Any, is_usage: bool) -> Export:
    """A result that cannot be read becomes a problem, and the rest are kept."""
    if not isinstance(page, dict) or not isinstance(page.get("data"), list):
        raise InputError(f"{name}: is not a page of a cost or usage report, which has a `data` array")
    export, vendor = Export(name, None, has_more=bool(page.get("has_more"))), None
    for number, bucket in enumerate(page["data"], 1):
        where = f"{name}, bucket {number}"
        vendor = format_of_bucket(bucket) if isinstance(bucket, dict) else None
        if not vendor or not isinstance(bucket.get("results"), list):
            raise InputError(
                f"{where}: needs a start and a `results` array; save the API's response unchanged"
            )
        span = _span(bucket, vendor, where)
        export.spans.append(span)
        for position, result in enumerate(bucket["results"], 1):
            place, cells = f"{where}, result {position}", dict(_cells(result))
            row = BillRow(cells, roles_of(vendor, tuple(cells)), vendor.provider, place, *span, is_page=True)
            export.subject = row.text("object") if is_usage else None
            try:
                export.lines.append(_line(row, vendor, is_usage))
            except InputError as error:
                export.problems.append(f"{place}: {error}")
    if vendor:
        export.provider = vendor.provider
        export.lines = export.lines if is_usage else vendor.finished(export.lines)
    return export


def _span(bucket: Mapping[str, Any], vendor: BillFormat, where: str) -> Span:
    try:
        start, end = (read_time(bucket.get(key)) for key in vendor.bucket_times or ())
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if start is None or (end is not None and end <= start):
        raise InputError(
            f"{where}: its times must be Unix seconds or ISO 8601, with the start before the end"
        )
    return start, end or start + DAY


def _cells(result: object, prefix: str = "") -> Iterator[tuple[str, str]]:
    """A result as its vendor's CSV has it: `{"amount": {"value": 1}}` has the cell `amount_value`."""
    for key, value in result.items() if isinstance(result, dict) else ():
        if isinstance(value, dict) and not prefix:
            yield from _cells(value, f"{key}_")
        if value is not None and (text := str(value).strip()):
            # JSON can spell half a surrogate pair, which no output could hold.
            yield prefix + key, text.encode(errors="replace").decode()


def _line(row: BillRow, vendor: BillFormat, is_usage: bool) -> BillLine:
    if not row.cells:
        raise InputError("is not an object with fields")
    if is_usage and "amount" in row.roles:
        raise InputError("is a cost, not usage; give this file as the invoice")
    if not is_usage and "amount" not in row.roles:
        raise InputError("has no amount. If this is a usage export, give it as the usage")
    return vendor.usage(row) if is_usage and vendor.usage else vendor.cost(row)
