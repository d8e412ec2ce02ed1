"""Which keys to read from each line of JSON.

Looking for a key costs time on every line, and hundreds could matter. So only those in a sample are read in
full. For any other that could change a price, a *guard* tests whether it is there, and a line that trips a
guard is read again by itself.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from billing.logs.fields import Cell, plain_name
from billing.reading.database import identifier, literal
from billing.reading.queries import NULL, any_of, first_of, is_given
from billing.reading.sql_cells import DateOrder, DecimalMark

Keys = tuple[str, ...]
Kind = Literal["text", "object", "list"]

# A key that is read as text needs another look only on a line where it holds more.
_TEXT_IS_FINE = (("text", "object"), ("text", "list"))

_OUR_COLUMNS = ("file_index", "_step")

DEEPEST = 6
MOST_KEYS = 10_000  # under one key, as some objects are keyed by ids
MOST_TAGS = 100
LONGEST_TAG = 200


@dataclass
class Sample:
    """The paths at which some lines have a value."""

    values: dict[Keys, None] = field(default_factory=dict)
    objects: set[Keys] = field(default_factory=set)
    lists: set[Keys] = field(default_factory=set)
    tags: dict[Keys, bool] = field(default_factory=dict)  # False if one of its values is too long for a tag
    _sizes: Counter[str] = field(default_factory=Counter)

    def add_values(self, line: Mapping[str, Any]) -> None:
        self._walk(line, ())

    def add(self, line: Mapping[str, Any], has_tags: bool) -> None:
        self.add_values(line)
        inner = line.get("tags")
        for within, holder in (
            ((), line if has_tags else {}),
            (("tags",), inner if type(inner) is dict else {}),
        ):
            for key, value in holder.items():
                if value is not None and type(value) not in (dict, list):
                    short = type(value) is not str or len(value) <= LONGEST_TAG
                    self.tags[*within, key] = short and self.tags.get((*within, key), True)

    def __contains__(self, path: Keys) -> bool:
        return path in self.values or path in self.objects or path in self.lists

    def _walk(self, holder: Mapping[str, Any], within: Keys) -> None:
        if within and self._sizes[within[0]] > MOST_KEYS:
            return
        known = len(self.values) + len(self.objects) + len(self.lists)
        for key, value in holder.items():
            if type(value) is dict:
                self.objects.add((*within, key))
                if len(within) < DEEPEST:
                    self._walk(value, (*within, key))
            elif type(value) is list:
                self.lists.add((*within, key))
            elif value is not None:
                self.values[*within, key] = None
        if len(within) == 1:
            self._sizes[within[0]] += len(self.values) + len(self.objects) + len(self.lists) - known


@dataclass
class _Node:
    """A key is read as one kind of value on every line: the kind that is first asked for."""

    key: str
    kind: Kind | None = None
    inside: dict[str, "_Node"] = field(default_factory=dict)

    @property
    def type(self) -> str:
        members = ", ".join(f"{identifier(node.key)} {node.type}" for node in self.inside.values())
        if self.kind in (None, "text"):
            return "VARCHAR"
        return f"STRUCT({members or '_ VARCHAR'})" + "[]" * (self.kind == "list")


class JsonCells:
    """Each cell asked for joins `reader_options`, which is therefore to be taken last.

    Counts are read as text too, because every numeric type of DuckDB's would take `true` for 1.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._root = _Node("", "object")
        self._guards: list[str] = []
        self._clashes: list[str] = []
        self._any_case = False
        self._named: dict[str, list[Keys]] = {}
        for path in sample.values:
            if all(map(is_readable, path)):
                self._named.setdefault(plain_name("/".join(path)), []).append(path)

    def find(self, name: str) -> Cell | None:
        paths = self._named.get(plain_name(name), [])
        sql = first_of(*map(self.text, paths))
        return None if sql == NULL else Cell(sql, ".".join(paths[0]))

    def others(self) -> Mapping[str, str]:
        sample = self.sample
        paths = [path for path, is_short in sample.tags.items() if is_short and plain_name(path[-1])]
        plain = [path for path in paths if path not in sample.objects and path not in sample.lists]
        return {plain_name(path[-1]): "/".join(path) for path in plain[:MOST_TAGS]}

    def date_order(self, cell: str) -> DateOrder | None:
        return None

    def decimal_mark(self, cells: Collection[str]) -> DecimalMark | None:
        return "."

    def text(self, path: Keys) -> str:
        """The value at exactly this path. If no sampled line has one, that is NULL, under a guard."""
        return member(path) if self._is_seen(path) and self._reach(path, "text") else NULL

    def has(self, path: Keys) -> str:
        # Turning an object into text, only to see that it is there, would be slow.
        kind: Kind | None = (
            "object" if path in self.sample.objects and path not in self.sample.values else None
        )
        return is_given(member(path)) if self._is_seen(path) and self._reach(path, kind) else "false"

    def items(self, path: Keys, inner: Iterable[Keys]) -> str:
        """The list at this path, with these paths of each item."""
        if not self._is_seen(path) or not (node := self._reach(path, "list")):
            return NULL
        for keys in inner:
            item = node
            for key in keys:
                item.kind = item.kind or "object"
                item = self._inside(item, key)
        return member(path)

    def guard(self, path: Keys) -> None:
        unseen = next((path[:n] for n in range(1, len(path) + 1) if path[:n] not in self.sample), None)
        if unseen and all(map(is_readable, unseen)) and self._reach(unseen, None):
            self._guards.append(is_given(member(unseen)))

    def expect(self, path: Keys) -> None:
        """Allow for a key that some line is known to have."""
        if any(_is_same_key(path, known) for known in self._named.get(plain_name("/".join(path)), [])):
            # Its guard would be tripped by every line that has the sampled key.
            self._reach(path, None)
        else:
            self.guard(path)

    @property
    def tripped(self) -> str:
        return any_of([*self._guards, *self._clashes])

    @property
    def clashed(self) -> str:
        """Whether the line has a value that was not read, because its key is read as another kind."""
        return any_of(self._clashes)

    @property
    def reader_options(self) -> str:
        columns = ", ".join(
            f"{literal(node.key)}: {literal(node.type)}" for node in self._root.inside.values()
        )
        manner = f"case_insensitive_keys = {self._any_case}, ignore_errors = true"
        return f"records = true, columns = {{{columns}}}, {manner}"

    def _is_seen(self, path: Keys) -> bool:
        self.guard(path)
        return path in self.sample

    def _reach(self, path: Keys, kind: Kind | None) -> _Node | None:
        """None, under a guard, if a key on the way is already read as another kind."""
        node = self._root
        for depth, key in enumerate(path, 1):
            node, wanted = self._inside(node, key), kind if depth == len(path) else "object"
            node.kind = node.kind or wanted
            if wanted and node.kind != wanted:
                cell = member(path[:depth])
                self._clashes.append(
                    f"({cell}[1] IN ('{{', '[')) IS TRUE"
                    if (node.kind, wanted) in _TEXT_IS_FINE
                    else is_given(cell)
                )
                return None
        return node

    def _inside(self, node: _Node, key: str) -> _Node:
        # DuckDB's names ignore case, so two spellings of a key can only be read as one.
        inner = node.inside.setdefault(_folded(key), _Node(key))
        self._any_case |= inner.key != key
        return inner


def member(path: Keys) -> str:
    return ".".join(map(identifier, path))


def _folded(key: str) -> str:
    return key.encode().lower().decode()


def _is_same_key(one: Keys, other: Keys) -> bool:
    return [*map(_folded, one)] == [*map(_folded, other)]


def is_readable(key: str) -> bool:
    is_printable = "".join(key.split()).isprintable()
    return 0 < len(key) <= LONGEST_TAG and is_printable and not key.lower().startswith(_OUR_COLUMNS)
