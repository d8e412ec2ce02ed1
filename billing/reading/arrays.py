"""Columns made in Python, as plain buffers that pass cheaply between processes and into DuckDB."""

from array import array
from collections.abc import Mapping
from itertools import accumulate, repeat
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from billing.reading.database import Database


# An array has no nulls. Empty text stands for no text, and this for no number.
NO_NUMBER = -(2**62)


class Array:
    """Whole numbers; or text, and the offsets at which its cells end."""

    def __init__(self, is_text: bool) -> None:
        self.numbers = array("q", [0] * is_text)
        self.text = bytearray() if is_text else None

    def __len__(self) -> int:
        return len(self.numbers) - (self.text is not None)

    def extend(self, cells: list[Any]) -> Self:
        if self.text is None:
            self.numbers.fromlist(cells)
            return self
        joined = "".join(cells)
        packed = cells if joined.isascii() else map(str.encode, cells, repeat("utf-8"), repeat("replace"))
        self.numbers.fromlist(list(accumulate(map(len, packed), initial=self.numbers.pop())))
        self.text += joined.encode(errors="replace")
        return self

    def fill_to(self, length: int) -> Self:
        missing = length - len(self)
        return self.extend([NO_NUMBER if self.text is None else ""] * missing) if missing else self


def register(db: "Database", name: str, arrays: Mapping[str, Array]) -> None:
    """Make the arrays, which are all as long, the columns of a view. Nothing is copied."""
    import nanoarrow as na

    children: list[Any] = []
    for each in arrays.values():
        kind, text = (na.int64(), []) if each.text is None else (na.large_string(), [each.text])
        children.append(na.c_array_from_buffers(kind, length := len(each), [None, each.numbers, *text]))
    schema = na.struct({name: child.schema for name, child in zip(arrays, children, strict=True)})
    db.register(name, na.Array(na.c_array_from_buffers(schema, length, [None], children=children)))
