"""Error bodies and statuses. A request that was turned away before any work was done costs nothing."""

from functools import lru_cache

from billing.pricing.usage import Usage
from billing.sources.paths import Record, fields
from billing.sources.source import Source, text_of

REJECTED_STATUSES = ("429", "529")

_REJECTED = frozenset(
    {
        *REJECTED_STATUSES,
        *("rejected", "rate_limited", "too many requests", "resource_exhausted"),
        *("rate_limit_error", "rate_limit_exceeded", "concurrency_limit_exceeded"),
        *("overloaded", "overloaded_error"),
    }
)
CUT_SHORT = "the request was cut short"


def read_error(body: Record) -> Usage | None:
    error = fields(body["error"])
    is_rejected = any(_word(text_of(error.get(key)) or "") in _REJECTED for key in ("type", "code", "status"))
    return Usage("", {}, rejected=True) if is_rejected else None


def apply_status(usage: Usage, status: str, is_response: bool) -> None:
    """A failed request that used nothing cost nothing. If its usage is missing, only a 4xx says so."""
    word = _word(status)
    if word in _REJECTED:
        usage.rejected = True
    elif word in ("incomplete", "aborted"):
        # A response that has its final usage knows better.
        usage.incomplete = usage.incomplete if is_response else CUT_SHORT
    elif "400" <= word <= "599" or word in ("error", "failed", "failure"):
        was_refused = "400" <= word <= "498" and word != "408"
        is_unused = not any(usage.counts.values()) if usage.counts else was_refused
        usage.rejected = usage.rejected or is_unused


@lru_cache(1024)
def _word(status: str) -> str:
    """A status may come as 429.0 from a spreadsheet, or as "429 Too Many Requests"."""
    return status[:3] if status[:3].isdigit() and status[3:4] in (".", " ") else status.lower()


SOURCE = Source("error", "type error", read_error)
