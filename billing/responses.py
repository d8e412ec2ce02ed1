"""The cost of one record: a response, a stream or a row of a log."""

from collections.abc import Mapping
from typing import Any

from billing.errors import InputError, UnpricedError
from billing.meters import BY_COLUMN
from billing.pricing.book import PriceBook
from billing.pricing.cost import Cost
from billing.pricing.usage import Usage
from billing.reading.times import When, to_instant
from billing.sellers import settle_seller
from billing.sources.options import reading_options
from billing.sources.reader import USUAL_READER, RecordReader

NO_MODEL = "the record names no model; pass the request with it, or name the column with --map model=COLUMN"
_NO_INPUT = (
    "the record has no input_tokens and no usage in a known format, so its cost is unknown; "
    "if its counts have other names, see --map"
)
_NO_OUTPUT = "the row has no output_tokens, so its cost is unknown; write 0 if there were none, or see --map"
_NO_TIME = ("The response has no time of its own, so it is priced as of now.",)


def price_response(
    book: PriceBook,
    response: Any,
    request: Any = None,
    provider: str | None = None,
    at: When = None,
    region: str | None = None,
    project: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Cost:
    """The cost of a response, or of any other line of a log: a dict, an SDK object or a list of events.

    It is priced at `at`, else at its own time, else now, and on the tier that was served. With its
    `request`, the cost also says whether that was a downgrade. `columns` is as for `price_log`.

    >>> body = {"model": "gpt-5.6-sol", "usage": {"input_tokens": 10_000, "output_tokens": 1_000}}
    >>> print(billing.price_response(body, at="2026-10-15"))
    $0.06
    """
    if type(response) is not dict and isinstance(response, str | bytes):
        raise InputError("the response is text; parse its JSON first")
    reader = RecordReader(reading_options(columns=columns)) if columns else USUAL_READER
    usage = reader.read(response, request)
    if at is not None:
        usage.at = to_instant(at)
    elif usage.at is None:
        usage.notes += _NO_TIME
    if provider or region or usage.host or usage.cloud or usage.requested_model:
        settle_seller(book, usage, provider, region)
    if project:
        usage.project = project
    return cost_of(book, usage)


def cost_of(book: PriceBook, usage: Usage) -> Cost:
    """The cost of a record that has been read, unless it lacks something that the cost depends on."""
    counts = usage.counts
    is_whole = "input_tokens" in counts and "output_tokens" in counts and usage.model and not usage.problem
    if is_whole or usage.rejected:
        return book.cost(usage)
    if usage.problem:
        # The same error may be shared by many rows, and must not gather their tracebacks.
        raise type(usage.problem)(*usage.problem.args)
    used = [BY_COLUMN[column] for column, count in counts.items() if count]
    if "input_tokens" not in counts and (not used or any(meter.is_tokens for meter in used)):
        raise UnpricedError(_NO_INPUT)
    if not usage.model:
        raise InputError(NO_MODEL)
    cost = book.cost(usage)
    if "input_tokens" in counts and cost.card and cost.card.rates.get("output"):
        raise UnpricedError(_NO_OUTPUT)
    return cost
