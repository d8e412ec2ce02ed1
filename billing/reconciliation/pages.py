"""The pages of OpenAI's and Anthropic's cost and usage APIs, which share one outline."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from billing.errors import InputError, quoted
from billing.money import EXACT, to_decimal
from billing.reading.files import MEBIBYTE, parse_json, read_text
from billing.reading.times import DAY, LATEST, to_instant
from billing.reconciliation.line_items import Item, meter_named
from billing.reconciliation.lines import (
    OWNERS,
    Export,
    Line,
    describe,
    fill_defaults,
    served_tier,
    set_context_window,
    set_quantity,
    set_tolerances,
)

Result = Mapping[str, Any]
ReadResult = Callable[[Export, Result, int, int, str], None]

LARGEST_FILE = 256 * MEBIBYTE
_OUTLINE = re.compile(
    rb'(\xef\xbb\xbf)?[\s\[]*\{[^\[]{0,2000}?("data"\s*:\s*\[\s*(\]|\{[^\[]*?"results"\s*:)|"results"\s*:\s*\[)'
)
_HAS_MORE = re.compile(rb'"has_more"\s*:\s*true')
_NEXT_DOCUMENT = re.compile(r"(?<=\})\s*\n(?=\{)")


def first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(4096)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def holds_pages(path: Path) -> bool:
    return _OUTLINE.match(first_bytes(path)) is not None


def says_has_more(path: Path) -> bool:
    """True of `{"data": [rows], "has_more": true}`, which is too long to parse again for that."""
    with path.open("rb") as stream:
        ends = stream.read(4096)
        stream.seek(max(path.stat().st_size - 4096, 0))
        return _HAS_MORE.search(ends + stream.read()) is not None


def as_page(value: object) -> Any | None:
    """The JSON of a page that is given as a dict or as an SDK object; None for anything else."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json")
    if not isinstance(value, Mapping):
        return None
    return parse_json(json.dumps(value, default=str), "the page")


def pages_in(path: Path, label: str) -> Iterator[tuple[str, Any]]:
    """Each page's name and JSON. A file may hold one page, an array of them, or one after another."""
    documents = _NEXT_DOCUMENT.split(read_text(path, LARGEST_FILE))
    parsed = [parse_json(text, label) for text in documents]
    pages = [page for each in parsed for page in (each if isinstance(each, list) else [each])]
    if all(isinstance(page, dict) and "results" in page for page in pages):
        pages = [{"data": pages}]
    for number, page in enumerate(pages, 1):
        yield (f"{label}, page {number}" if len(pages) > 1 else label), page


def read_page(name: str, page: Any, read: ReadResult) -> Export:
    """Walk a page's buckets. A result that cannot be read becomes a problem, and the rest are kept."""
    if not isinstance(page, dict) or not isinstance(page.get("data"), list):
        raise InputError(f"{name}: is not a page of a cost or usage report, which has a `data` array")
    export = Export(name, None, has_more=bool(page.get("has_more")))
    for number, bucket in enumerate(page["data"], 1):
        where = f"{name}, bucket {number}"
        if not isinstance(bucket, dict) or not isinstance(bucket.get("results"), list):
            raise InputError(f"{where}: has no `results` array; save the API's response unchanged")
        export.provider = "anthropic" if "starting_at" in bucket else "openai"
        start, end = _span(bucket, where)
        export.spans.append((start, end))
        for position, result in enumerate(bucket["results"], 1):
            place = f"{where}, result {position}"
            try:
                if not isinstance(result, dict):
                    raise InputError("is not an object")
                read(export, result, start, end, place)
            except InputError as error:
                export.problems.append(f"{place}: {error}")
    return export


def _span(bucket: Result, where: str) -> tuple[int, int]:
    def instant(value: Any) -> int:
        return (
            to_instant(value) if isinstance(value, str) and "-" in value else int(to_decimal(value, "a time"))
        )

    try:
        start = instant(bucket.get("start_time", bucket.get("starting_at")))
        written = bucket.get("end_time", bucket.get("ending_at"))
        end = start + DAY if written is None else instant(written)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if not 0 <= start < end < LATEST:
        raise InputError(
            f"{where}: its times must be Unix seconds or ISO 8601, with the start before the end"
        )
    return start, end


def text_of(result: Result, key: str) -> str | None:
    value = result.get(key)
    if isinstance(value, dict | list):
        raise InputError(f"{key} must be text, not {quoted(value)}")
    # JSON can spell half a surrogate pair, which no output could hold.
    return None if value is None else str(value).encode(errors="replace").decode().strip() or None


def line_of(export: Export, result: Result, start: int, end: int, place: str, amount: Decimal) -> Line:
    """What cost and usage results have in common."""
    item = Item(
        provider=export.provider,
        tier=served_tier(text_of(result, "service_tier"), text_of(result, "speed")),
        region=text_of(result, "inference_geo"),
        window=text_of(result, "completion_window"),
        project=text_of(result, "project_id") or text_of(result, "workspace_id"),
    )
    line = Line(start, end, item, amount, place, owner=tuple(text_of(result, key) for key in OWNERS))
    set_context_window(line, text_of(result, "context_window"))
    return line


def is_cost(result: Result) -> bool:
    return "amount" in result or result.get("object") == "organization.costs.result"


def read_cost_page(name: str, page: Any) -> Export:
    export = read_page(name, page, _read_cost)
    if export.provider == "openai":
        fill_defaults(export.lines, always=True)
    set_tolerances(export.lines)
    return export


def _read_cost(export: Export, result: Result, start: int, end: int, place: str) -> None:
    if not is_cost(result):
        raise InputError("has no amount. If this is a usage export, give it as the usage")
    written, currency = result.get("amount"), text_of(result, "currency")
    if isinstance(written, dict):
        written, currency = written.get("value"), text_of(result["amount"], "currency")
    amount = to_decimal(written, "the amount")
    in_cents = export.provider == "anthropic"
    line = line_of(export, result, start, end, place, EXACT.scaleb(amount, -2) if in_cents else amount)
    line.currency = currency
    if in_cents:
        name_anthropic_cost(line, *(text_of(result, key) for key in ("model", "cost_type", "token_type")))
        line.text = text_of(result, "description") or line.text
    else:
        describe(line, text_of(result, "line_item") or "")
        set_quantity(line, result.get("quantity"), text_of(result, "quantity_unit"))
    export.lines.append(line)


def name_anthropic_cost(line: Line, model: str | None, cost_type: str | None, token_type: str | None) -> None:
    """Anthropic's columns, as its API and its CSV both have them."""
    tokens = (cost_type or "tokens").lower() in ("token", "tokens")
    named = token_type if tokens else cost_type
    meter = meter_named(named) if named else None
    line.text = ", ".join(filter(None, (model, named)))
    line.item = line.item._replace(model=model, meter=meter)
    if line.amount < 0:
        line.kind = "credit"
    elif named and not meter:
        line.kind = "other"
