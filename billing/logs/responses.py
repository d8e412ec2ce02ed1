"""SQL that reads raw responses, generated from the wire formats."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from billing.errors import BillingError
from billing.logs.json_cells import JsonCells, Keys, member
from billing.meters import BY_COLUMN
from billing.reading.database import literal
from billing.reading.queries import NULL, Steps, any_of, cases, first_of, is_given, listed
from billing.sources import formats
from billing.sources.bodies import read_fields
from billing.sources.formats import FORMATS, Excess, Tally, WireFormat
from billing.sources.paths import parsed, value_at

BARE, WRAPPED = "", "response"
USAGE_ROOTS = sorted({parsed(path)[0][0] for wire in FORMATS for path in wire.marks if "." in path})

# Where in a line its body is, and the name of the body's format.
Shape = tuple[str, str]


class Bodies(NamedTuple):
    """SQL for the fields of whichever response a line holds."""

    fields: Mapping[str, str]
    found: str  # whether it holds one
    is_bare: str  # whether the line is all the API's, with no wrapper of the user's
    readable: str  # whether the fields are all that there is to say of it


def shape_of(line: Mapping[str, Any]) -> Shape | None:
    for place in (BARE, WRAPPED, *formats.BATCH_BODIES):
        body = value_at(line, place) if place else line
        try:
            if type(body) is dict and (found := read_fields(body)):
                return place, found[0].name
        except BillingError:
            return place, "faulty"
    return None


def read_bodies(cells: JsonCells, steps: Steps, shapes: Collection[Shape]) -> Bodies:
    """Responses of other shapes than these are not `readable`."""
    marked: list[tuple[str, str]] = []
    readings: dict[int, dict[str, str]] = {}
    bare: list[int] = []
    for place in (BARE, WRAPPED, *formats.BATCH_BODIES):
        last = max((n for n, wire in enumerate(FORMATS) if (place, wire.name) in shapes), default=-1)
        for wire in FORMATS[: last + 1]:
            body = _Body(cells, steps, place)
            marked.append((any_of(map(body.has, wire.marks)), str(len(marked))))
            if (place, wire.name) in shapes:
                readings[len(marked) - 1] = body.read(wire)
                bare += [len(marked) - 1] * (place != WRAPPED)
    shape = steps.let(cases(marked))
    fields = {
        name: _by_shape(shape, {n: reading.get(name, NULL) for n, reading in readings.items()})
        for name in dict.fromkeys(name for reading in readings.values() for name in reading)
    }
    readable, resold = (_is_true(fields.pop(name, NULL)) for name in ("readable", "resold"))
    if readings:
        request = _Body(cells, steps, "request")
        # The request of a batch's input line is one level further in.
        is_nested = any_of(map(request.has, ("body", "params")))
        readable += f" AND ({shape} IN {listed(readings)}) IS TRUE AND NOT {is_nested}"
        fields["model"] = first_of(fields["model"], request.first(formats.REQUESTED_MODEL))
        fields["region"] = first_of(fields["region"], request.first(formats.REQUESTED_REGION))
        fields["requested_tier"] = request.first(formats.REQUESTED_TIER)
        fields["completion_window"] = request.first(formats.REQUESTED_WINDOW)
    is_bare = _is_true(f"{shape} IN {listed(bare)}") if bare else "false"
    return Bodies({**fields, "resold": resold}, is_given(shape), is_bare, f"({readable})")


class _Body:
    def __init__(self, cells: JsonCells, steps: Steps, place: str) -> None:
        self.cells, self.steps, self.place = cells, steps, place
        self._odd: list[str] = []

    def read(self, wire: WireFormat) -> dict[str, str]:
        columns = dict.fromkeys(
            ("input_tokens", "output_tokens", *wire.counts, *wire.fallbacks, *wire.tallies)
        )
        fields = {column: self._count(column, wire) for column in columns}
        seller = cases((self.has(path), literal(name)) for path, name in wire.sellers.items())
        stated = self.first(wire.stated_cost)
        fields.update(
            model=self.first(wire.model),
            id=self.first(wire.id),
            timestamp=self.first(wire.time),
            service_tier=literal(formats.BATCH_TIER)
            if self.place in formats.BATCH_BODIES
            else self.first(wire.tier),
            region=self.first(wire.region),
            stated_cost=stated
            if stated == NULL
            else f"IF(try_cast({stated} AS DOUBLE) IS NULL, NULL, {stated})",
            provider=seller,
            resold=is_given(seller) if self.place == BARE else "false",
        )
        missing = [f"NOT {self.has(path)}" for path in wire.required]
        odd = [*missing, *map(self._is_rare, wire.rare), *self._wrongly_wrapped(), *self._odd]
        return {**fields, "readable": f"NOT coalesce({any_of(odd)}, false)"}

    def has(self, path: str) -> str:
        keys, text = self._keys(path)
        if not text:
            return self.cells.has(keys)
        cell = self.cells.text(keys)
        return "false" if cell == NULL else _is_true(f"{cell} = {literal(text)}")

    def first(self, paths: Iterable[str]) -> str:
        return first_of(*map(self._text, paths))

    def _keys(self, path: str) -> tuple[Keys, str]:
        return parsed(f"{self.place}.{path}" if self.place else path)

    def _text(self, path: str) -> str:
        keys, text = self._keys(path)
        cell = self.cells.text(keys)
        return f"IF({cell} = {literal(text)}, {cell}, NULL)" if text and cell != NULL else cell

    def _number(self, path: str) -> str:
        """Anything but a modest whole number is left to the Python reader, which knows what to say of it."""
        cell = self._text(path)
        if cell == NULL:
            return NULL
        cell = self.steps.let(cell)
        written = self.steps.let(f"try_cast({cell} AS DOUBLE)")
        number = self.steps.let(f"try_cast({written} AS UINTEGER)")
        self._odd.append(
            f"({cell} IS NOT NULL AND ({number} = {written} AND {number} < 1000000000) IS NOT TRUE)"
        )
        return f"{number}::BIGINT"

    def _sum(self, paths: Iterable[str]) -> str:
        terms = [("-" if path[0] == "-" else "+", self._number(path.removeprefix("-"))) for path in paths]
        terms = [(sign, number) for sign, number in terms if number != NULL]
        if len(terms) < 2:
            return terms[0][0].strip("+") + terms[0][1] if terms else NULL
        total = " ".join(f"{sign} coalesce({number}, 0)" for sign, number in terms)
        return f"IF({any_of(is_given(number) for _, number in terms)}, 0 {total}, NULL)"

    def _count(self, column: str, wire: WireFormat) -> str:
        paths = wire.counts.get(column, ())
        total = self._sum(paths)
        if total != NULL and any(path[0] == "-" for path in paths):
            self._odd.append(f"({total} < 0)")
        tallied = self._tally(wire.tallies[column]) if column in wire.tallies else NULL
        none = "0" if BY_COLUMN[column].name in ("input", "output") else NULL
        return first_of(total, *map(self._number, wire.fallbacks.get(column, ())), tallied, none)

    def _tally(self, rule: Tally) -> str:
        inner = {parsed(path)[0]: allowed for path, allowed in rule.where.items()}
        items = self.cells.items(self._keys(rule.items)[0], inner or [("type",)])
        if items == NULL or not inner:
            return items if items == NULL else f"len({items})"
        tests = " AND ".join(_is_among(f"item.{member(keys)}", allowed) for keys, allowed in inner.items())
        return self.steps.let(f"len(list_filter({items}, lambda item: {tests}))")

    def _is_rare(self, sign: str | Tally | Excess) -> str:
        if isinstance(sign, str):
            if "=" in sign or (cell := self._text(sign)) == NULL:
                return self.has(sign)
            return f"({cell} NOT IN ('0', '0.0', '[]'))"
        number = self._tally(sign) if isinstance(sign, Tally) else self._sum(sign.paths)
        return "false" if number == NULL else f"({number} > 0)"

    def _wrongly_wrapped(self) -> Iterator[str]:
        line = _Body(self.cells, self.steps, BARE)
        if self.place in formats.BATCH_BODIES:
            yield f"NOT {line.has('custom_id')}"
            yield f"({line.first(['response.status_code'])} <> '200')"
        else:
            yield line.has("custom_id")
        if self.place == WRAPPED:
            yield from map(line.has, formats.GEMINI_BATCH_KEYS)


def _by_shape(shape: str, values: Mapping[int, str]) -> str:
    """What a line of any other shape gives does not matter, as it is not readable."""
    shapes: dict[str, list[int]] = {}
    for number, value in values.items():
        shapes.setdefault(value, []).append(number)
    *others, last = sorted(shapes, key=lambda value: value == NULL)
    return cases(((f"{shape} IN {listed(shapes[value])}", value) for value in others), last)


def _is_true(sql: str) -> str:
    return "false" if sql in (NULL, "false") else f"(({sql}) IS TRUE)"


def _is_among(cell: str, allowed: Collection[str | None]) -> str:
    if not allowed:
        return is_given(cell)
    texts = [text for text in allowed if text is not None]
    return any_of([f"{cell} IN {listed(texts)}"] * bool(texts) + [f"{cell} IS NULL"] * (None in allowed))
