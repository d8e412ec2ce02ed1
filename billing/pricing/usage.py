"""What one request used, and how it was served."""

from decimal import Decimal
from typing import Any, Self

from msgspec import Struct, structs

from billing.errors import BillingError


class Usage(Struct, gc=False):
    """`counts` are by flat-log column and inclusive, so `input_tokens` is the total input."""

    model: str
    counts: dict[str, Any]
    provider: str | None = None
    id: str | None = None
    at: int | None = None
    tier: str | None = None  # as served
    requested_tier: str | None = None
    region: str | None = None
    window: str | None = None
    project: str | None = None
    stated_cost: Decimal | None = None  # the provider's own figure
    notes: tuple[str, ...] = ()
    extra: tuple["Usage", ...] = ()  # billed with this request, each under its own model and band
    incomplete: str | None = None  # why the counts are only a floor
    rejected: bool = False  # turned away before any work was done
    # The rest is what a log says beside the usage.
    host: str | None = None
    status: str | None = None
    tags: dict[str, str] | None = None
    unknown_key: str | None = None  # the key that makes it incomplete, if it was not cut short
    problem: BillingError | None = None  # why the record cannot be read
    unread_cost: str | None = None  # a stated cost that is no amount, as it is written
    cloud: str | None = None  # the one whose marks the record bears
    requested_model: str | None = None  # if the request has another name for it than the response

    def replace(self, **fields: Any) -> Self:
        return structs.replace(self, **fields)
