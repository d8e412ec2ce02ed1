"""The table of wire formats turned into one straight-line Python function, as `bulk` turns it into SQL.

Following the paths one by one for each response takes five times as long. Nothing of a response ever enters
the source: it is made from the table alone, once.
"""

from collections.abc import Callable, Iterable, Sequence
from textwrap import indent
from typing import Any

from billing.meters import BY_COLUMN, Quantity, to_count
from billing.sources.formats import Excess, Tally, WireFormat
from billing.sources.paths import fields, parsed

# The format, the first required path that is missing, whether the body is rare, the counts that are not zero,
# and then the values of FIELDS, the stated cost and the provider.
Found = tuple[WireFormat, str | None, bool, dict[str, Any], Any, Any, Any, Any, Any, Any, str | None]
Reader = Callable[[Any], Found | None]
FIELDS = ("model", "id", "time", "tier", "region")


class _Source:
    """Lines of Python in which each mapping on the way to a value is looked up once."""

    def __init__(self, known: dict[tuple[str, ...], str], usage_keys: Sequence[str] = ()) -> None:
        self.lines: list[str] = []
        self.known: dict[tuple[str, ...], str] = dict(known)
        self.usage_keys = usage_keys  # if given, `usage` is known to have no others

    def value(self, path: str) -> str:
        keys, text = parsed(path)
        if self.usage_keys and keys[0] == "usage" and keys[1] not in self.usage_keys:
            return "None"
        get = f"{self.mapping(keys[:-1])}.get({keys[-1]!r})"
        return f"({text!r} if {get} == {text!r} else None)" if text else get

    def marked(self, marks: Iterable[str]) -> str:
        values = [value for value in map(self.value, marks) if value != "None"]
        return " or ".join(f"{value} is not None" for value in values) or "False"

    def first(self, paths: Iterable[str]) -> str:
        *tried, last = [self.value(path) for path in paths] or ["None"]
        return "".join(f"v if (v := {value}) is not None else " for value in tried) + last

    def sum(self, column: str, paths: Sequence[str]) -> str:
        """Code that sets `n` to the sum of some signed paths."""
        terms = (
            f"{'-' if path[0] == '-' else '+'} {_checked(column, self.value(path.removeprefix('-')))}"
            for path in paths
        )
        return f"n = {' '.join(terms).removeprefix('+')}"

    def count(self, column: str, wire: WireFormat) -> str:
        """Code that puts one count, unless it is zero, in `counts`."""
        paths = wire.counts.get(column, ())
        if len(paths) > 1:
            return f"{self.sum(column, paths)}\nif n: counts[{column!r}] = n"
        return self._first_count(column, [*paths, *wire.fallbacks.get(column, ())], wire.tallies.get(column))

    def sign(self, sign: str | Tally | Excess) -> str:
        """Code that sets `rare` if the sign shows."""
        if isinstance(sign, Tally):
            return self.tally(sign, "rare = True")
        if isinstance(sign, Excess):
            return f"{self.sum('input_tokens', sign.paths)}\nif n > 0: rare = True"
        return f"if {self.value(sign)}: rare = True"

    def tally(self, rule: Tally, action: str = "n += 1") -> str:
        """Code that acts on each matching item."""
        item = _Source({(): "item"})
        for path, allowed in rule.where.items():
            value = item.value(path)
            item.lines.append(f"if {value} {f'not in {allowed!r}' if allowed else 'is None'}: continue")
        loop = ["if type(item) is not dict: item = fields(item)", *item.lines, action]
        items = self.known.get((rule.items, "sifted")) or self.value(rule.items)
        return "\n  ".join(
            [f"if (items := {items}) and isinstance(items, LISTS):\n for item in items:", *loop]
        )

    def sift(self, items: str, rules: Sequence[Tally]) -> None:
        """Walk a list that several rules search only once, keeping the types that any of them wants."""
        types = tuple(kind for rule in rules for kind in rule.where["type"])
        name = f"sifted{len(self.known)}"
        self.lines += [f"{name} = []", self.tally(Tally(items, {"type": types}), f"{name}.append(item)")]
        self.known[items, "sifted"] = name

    def _first_count(self, column: str, paths: Sequence[str], rule: Tally | None) -> str:
        """What a later path needs is looked up only if the earlier ones gave nothing."""
        if not paths:
            return f"n = 0\n{self.tally(rule)}\nif n: counts[{column!r}] = n" if rule else "pass"
        if (value := self.value(paths[0])) == "None":
            return self._first_count(column, paths[1:], rule)
        later = _Source(self.known, self.usage_keys)
        otherwise = later._first_count(column, paths[1:], rule)
        return _joined(
            f"if (v := {value}) is not None:",
            f" if n := {_checked(column, 'v')}: counts[{column!r}] = n",
            "else:",
            indent(_joined(*later.lines, otherwise), " "),
        )

    def mapping(self, keys: tuple[str, ...]) -> str:
        if keys not in self.known:
            get = f"{self.mapping(keys[:-1])}.get({keys[-1]!r})"
            name = self.known[keys] = f"{self.known[()]}{len(self.known)}"
            converted = f"NONE if {name} is None else fields({name})"
            self.lines.append(f"if type({name} := {get}) is not dict: {name} = {converted}")
        return self.known[keys]


def _joined(*lines: str) -> str:
    return "\n".join(lines)


def _checked(column: str, value: str) -> str:
    return f"(v if type(v := {value}) is int and v >= 0 else 0 if v is None else read_count(v, {column!r}))"


def read_count(value: Any, column: str) -> Quantity:
    # The Mistral and OpenRouter SDKs hold an `Unset` where others hold None.
    return 0 if value is None or type(value).__name__ == "Unset" else to_count(value, BY_COLUMN[column])


def _reading(wire: WireFormat, number: int, source: _Source) -> str:
    source.lines += ["counts = {}", "rare = False"]
    rules = [rule for rule in (*wire.tallies.values(), *wire.rare) if isinstance(rule, Tally)]
    for items in dict.fromkeys(rule.items for rule in wire.tallies.values()):
        source.sift(items, [rule for rule in rules if rule.items == items])
    for column in {**wire.counts, **wire.tallies}:
        source.lines.append(source.count(column, wire))
    for sign in wire.rare:
        source.lines.append(source.sign(sign))
    missing = "".join(f"{path!r} if {source.value(path)} is None else " for path in wire.required) + "None"
    names = [" or ".join([*map(source.value, getattr(wire, field)), "None"]) for field in FIELDS]
    signs = {name: source.value(path) for path, name in wire.sellers.items()}
    sellers = (f"{name!r} if {sign} is not None else " for name, sign in signs.items() if sign != "None")
    values = [missing, "rare", "counts", *names, source.first(wire.stated_cost), "".join(sellers) + "None"]
    return _joined(*source.lines, f"return FORMATS[{number}], {', '.join(f'({value})' for value in values)}")


def compile_reader(formats: Sequence[WireFormat], otherwise: Reader = lambda body: None) -> Reader:
    """A function from the fields of a body to what they hold. A body in no format goes to `otherwise`."""
    source = _Source({(): "body"})
    usage = source.mapping(("usage",))
    for number, wire in enumerate(formats):
        if wire.usual:
            usual = _Source(source.known, wire.usual)
            earlier = usual.marked(mark for other in formats[:number] for mark in other.marks)
            test = f"USUAL[{number}]({usage}) and ({usual.marked(wire.marks)}) and not ({earlier})"
            source.lines.append(f"if {test}:\n{indent(_reading(wire, number, usual), ' ')}")
    for number, wire in enumerate(formats):
        marked = source.marked(wire.marks)
        source.lines.append(f"if {marked}:\n{indent(_reading(wire, number, _Source(source.known)), ' ')}")
    names: dict[str, Any] = {"FORMATS": formats, "LISTS": (list, tuple), "NONE": {}}
    names["USUAL"] = [frozenset(wire.usual).issuperset for wire in formats]
    names.update(fields=fields, read_count=read_count, otherwise=otherwise)
    exec("def read(body):\n" + indent(_joined(*source.lines, "return otherwise(body)"), " "), names)
    read: Reader = names["read"]
    return read
