"""One response body read into `Usage`, as its wire format directs."""

from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from billing.errors import InputError, quoted
from billing.money import to_decimal
from billing.pricing.usage import Usage
from billing.reading.times import LATEST, to_instant
from billing.sources.compiling import Found, compile_reader
from billing.sources.formats import COMMON_FORMATS, OTHER_FORMATS

# Compiling takes a millisecond a format, so the less common ones wait until they are needed.
_other_reader = cache(lambda: compile_reader(OTHER_FORMATS))
read_fields = compile_reader(COMMON_FORMATS, lambda body: _other_reader()(body))
_NUMBERS = (int, float, Decimal, str)


def to_usage(found: Found, requested_model: Any = None) -> Usage:
    """`requested_model` stands in if the body names no model."""
    _, _, _, counts, model, response_id, time, tier, region, stated, provider = found
    model = model or requested_model
    if not isinstance(model, str):
        raise InputError("the response names no model; pass the request, or {'model': ...}, with it")
    return Usage(
        model=model,
        counts=counts,
        provider=provider,
        id=response_id if isinstance(response_id, str) else None,
        at=response_time(time),
        tier=tier,
        region=region,
        stated_cost=to_decimal(stated, "the stated cost") if type(stated) in _NUMBERS else None,
    )


def response_time(seconds: Any) -> int | None:
    if not seconds:
        return None
    if type(seconds) is int:
        instant = seconds
    elif isinstance(seconds, datetime) or (isinstance(seconds, str) and ":" in seconds):
        instant = to_instant(seconds)
    else:
        instant = int(to_decimal(seconds, "the response's time"))
    if not 0 <= instant < LATEST:
        raise InputError(f"the response's time, {quoted(seconds)}, is not in Unix seconds")
    return instant
