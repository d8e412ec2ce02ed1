"""The objects, lists and counts of a request body, as JSON or the SDKs give them, or a clear refusal."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from billing.errors import InputError
from billing.meters import MAX_COUNT, Meter, to_count


def fields_of(value: Any, place: str) -> Mapping[str, Any]:
    """A JSON object or an SDK model as a mapping."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return dict(value.model_dump(exclude_none=True))
    raise InputError(f"the request's `{place}` holds a {type(value).__name__} where an object belongs")


def object_in(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return fields_of(fields.get(key) or {}, key)


def list_in(fields: Mapping[str, Any], key: str) -> Sequence[Any]:
    value = fields.get(key) or ()
    if isinstance(value, (list, tuple)):
        return value
    # Reading a generator would leave the caller nothing to send.
    raise InputError(f"the request's `{key}` must be a list, not a {type(value).__name__}")


def count_in(fields: Mapping[str, Any], key: str) -> int | None:
    value = fields.get(key)
    if value is None or not (value or isinstance(value, (int, float, Decimal))):  # or an SDK's "not given"
        return None
    return whole(value, f"the request's `{key}`")


def whole(value: Any, what: str) -> int:
    if type(value) is int and 0 <= value <= MAX_COUNT:
        return value
    return int(to_count(value, Meter(what, what, what, "input")))
