"""Following the paths of `formats.py` through dicts and SDK objects."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from billing.sources.formats import Tally

_NOTHING: dict[str, Any] = {}


def fields(value: Any) -> Mapping[str, Any]:
    """The fields of a dict or an SDK object, without copying what they hold. Anything else has none."""
    if type(value) is dict:
        return value
    if hasattr(value, "__pydantic_extra__"):
        extra = value.__pydantic_extra__
        return {**value.__dict__, **extra} if extra else value.__dict__
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", _NOTHING)


@cache
def parsed(path: str) -> tuple[tuple[str, ...], str]:
    """The keys of a path, and the text that it must equal, if any."""
    dotted, _, text = path.partition("=")
    return tuple(dotted.split(".")), text


def value_at(body: Any, path: str) -> Any:
    keys, text = parsed(path)
    for key in keys:
        body = (body if type(body) is dict else fields(body)).get(key)
        if body is None:
            return None
    return body if not text or body == text else None


def first_at(body: Any, paths: Iterable[str]) -> Any:
    for path in paths:
        if (value := value_at(body, path)) is not None:
            return value
    return None


def items_at(body: Any, path: str) -> list[Any] | tuple[Any, ...]:
    items = value_at(body, path)
    return items if isinstance(items, list | tuple) else ()


def tally(body: Any, rule: Tally) -> int:
    where = rule.where.items()
    return sum(
        all(
            value_at(item, path) in allowed if allowed else value_at(item, path) is not None
            for path, allowed in where
        )
        for item in items_at(body, rule.items)
    )
