"""Columns made in Python, as plain buffers that pass cheaply between processes and into DuckDB."""

from array import array
from collections.abc import Iterable, Mapping
from itertools import accumulate, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from billing.reading.database import Database


class Array(NamedTuple):
    """Whole numbers, or for text the offsets into `text`. Nothing in it is null."""

    numbers: "array[int]"
    text: bytes | None = None


def number_array(numbers: Iterable[int]) -> Array:
    return Array(array("q", list(numbers)))


def text_array(texts: list[str]) -> Array:
    joined = "".join(texts)
    cells = texts if joined.isascii() else map(str.encode, texts, repeat("utf-8"), repeat("replace"))
    return Array(array("q", list(accumulate(map(len, cells), initial=0))), joined.encode(errors="replace"))


def register(db: "Database", name: str, arrays: Mapping[str, Array]) -> None:
    """Make the arrays, which are all as long, the columns of a view. Nothing is copied."""
    import nanoarrow as na

    children: list[Any] = []
    for numbers, text in arrays.values():
        kind, buffers = (na.int64(), [numbers]) if text is None else (na.large_string(), [numbers, text])
        length = len(numbers) - (text is not None)
        children.append(na.c_array_from_buffers(kind, length, [None, *buffers]))
    schema = na.struct({name: child.schema for name, child in zip(arrays, children, strict=True)})
    db.register(name, na.Array(na.c_array_from_buffers(schema, length, [None], children=children)))
