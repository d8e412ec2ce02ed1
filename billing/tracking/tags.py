"""The tags that a thread or a task adds to its log rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from decimal import Decimal
from uuid import UUID

from billing.errors import InputError, quoted

_current: ContextVar[Mapping[str, str]] = ContextVar("billing_tags")


@contextmanager
def tagged(**tags: object) -> Iterator[None]:
    """Add tags to the log rows of the requests that this thread or task sends inside the block.

    with billing.tagged(customer="acme"):
        client.responses.create(...)
    """
    token = _current.set({**current_tags(), **checked_tags(tags)})
    try:
        yield
    finally:
        _current.reset(token)


def current_tags() -> Mapping[str, str]:
    return _current.get({})


def checked_tags(tags: Mapping[str, object]) -> dict[str, str]:
    """A structure could carry a prompt into the log, so only single values are taken."""
    if not isinstance(tags, Mapping) or not all(isinstance(name, str) and name for name in tags):
        raise InputError("tags must map names to values, such as {'team': 'search'}")
    for name, value in tags.items():
        if not isinstance(value, str | int | float | Decimal | UUID | date | None):
            raise InputError(f"the tag {quoted(name)} must be text or a number, not a {type(value).__name__}")
    return {name: str(value) for name, value in tags.items() if value is not None}
