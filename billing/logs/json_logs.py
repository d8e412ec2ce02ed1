"""Loading JSON Lines, in which flat rows, raw responses and wrapped ones may be mixed."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, tee
from typing import Any

from billing.errors import InputError
from billing.logs import dialects, json_files
from billing.logs.dialects import NAMES
from billing.logs.fields import Cell, Fields, plain_name, refuse_totals
from billing.logs.json_cells import JsonCells, Keys, Sample, is_readable
from billing.logs.rare_lines import IS_BARE, PROBLEM, USAGE, Rewriter, parse_line
from billing.logs.responses import BARE, USAGE_ROOTS, WRAPPED, Shape, read_bodies, shape_of
from billing.logs.store import TYPES, File, Jumps, Options, Store
from billing.meters import BY_COLUMN
from billing.reading.database import literal
from billing.reading.inputs import Input
from billing.reading.queries import NULL, Steps, any_of, cases, first_of, is_given

# With more lines than this tripping a guard, it is quicker to read the files again with a better sample.
MOST_SURPRISES = 5_000
MOST_READINGS = 3

_ADDED_TO_RESPONSES = (
    *("input_tokens", "prompt_tokens", "format", "timestamp", "id", "model", "provider", "service_tier"),
    *("requested_tier", "region", "completion_window", "project", "status"),
)
_OWN_KEYS = (
    *chain(*NAMES.values()),
    *("format", dialects.ANTHROPIC_SPEED, dialects.GATEWAY_ID, dialects.LITELLM_CACHE_HIT),
    *(place + root for root in USAGE_ROOTS for place in ("", "response/")),
)
_PLACE = "_place"
_CLASH = "a key holds another kind of value than it does on other lines; price this line by itself"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def load_json(
    store: Store,
    sources: Sequence[Input],
    options: Options,
    jumps: Callable[[], Jumps] | None = None,
) -> None:
    """`jumps` gives the lines of the file that the one source was made from."""
    reading = _Reading(store, sources, options)
    reading.sample(json_files.sampled_lines(sources))
    table, columns, fields = reading.keep()
    for _ in range(MOST_READINGS - 1):
        if (
            store.db.execute(f"SELECT count(*) FROM {table} WHERE surprise").fetchall()[0][0]
            <= MOST_SURPRISES
        ):
            break
        some = f"rowid IN (SELECT rowid FROM {table} WHERE surprise ORDER BY hash(rowid) LIMIT 1000)"
        reading.sample(line for _, _, line in reading.lines(table, some))
        store.db.execute(f"DROP TABLE {table}")
        table, columns, fields = reading.keep()
    kept = f"SELECT rowid + {reading.first_record} AS record, * EXCLUDE (unread, surprise) FROM {table}"
    if store.db.execute(f"SELECT 1 FROM {table} WHERE unread LIMIT 1").fetchall():
        # A tag that the sample lacked must not be read from these rows alone.
        same_tags = options._replace(tags=[*fields.tags, *options.tags], all_tags=False)
        _add_rewritten(store, reading.lines(table, "unread"), same_tags)
        kept += " WHERE NOT unread"
    store.add(kept, ["record", *columns], fields)
    for index, start in reading.starts(table).items():
        source = sources[index]
        find_jumps = jumps or partial(json_files.line_jumps, source)
        store.files[reading.first_file + index] = File(source.label, reading.first_record + start, find_jumps)


class _Reading:
    def __init__(self, store: Store, sources: Sequence[Input], options: Options) -> None:
        self.store, self.sources, self.options = store, sources, options
        self.first_file, self.first_record = len(store.files), store.next_record
        store.files += (File(source.label, self.first_record) for source in sources)
        self._sample = Sample()
        self._shapes: set[Shape] = set()
        self._found_keys: dict[tuple[Keys, ...], list[Keys]] = {}

    def sample(self, lines: Iterable[bytes]) -> None:
        for text in lines:
            with suppress(InputError):
                if type(line := parse_line(text)) is dict:
                    shape = shape_of(line)
                    self._sample.add(line, has_tags=not shape or shape[0] != BARE)
                    self._shapes.update([shape] if shape else [])

    def keep(self) -> tuple[str, list[str], Fields]:
        """A table with a row for each line, which is marked `unread` if SQL could not tell all of it."""
        cells, steps = JsonCells(self._sample), Steps()
        refuse_totals(cells, self.sources[0].label)
        fields = Fields(cells, self.options, steps)
        bodies = read_bodies(cells, steps, self._shapes)
        has_stream = cells.has(("response",)) if ("response",) in self._sample.lists else "false"
        holds_none = f"NOT {any_of([bodies.found, has_stream])}"
        is_flat = steps.let(f"{fields.has_counts} AND {any_of([holds_none, fields.outranks_response])}")
        body = bodies.fields
        if fields.has_counts != "false":
            body = {name: cases([(f"NOT {is_flat}", sql)]) for name, sql in body.items()}
        problem, is_bare = cells.text((PROBLEM,)), f"({bodies.is_bare} AND NOT {is_flat})"
        columns = fields.columns(body, f"({bodies.found} AND NOT {is_flat})", problem, is_bare)
        is_wrapped = has_stream != "false" or any(place == WRAPPED for place, _ in self._shapes)
        self._guard(cells, has_own_keys=is_wrapped or fields.has_counts != "false")
        has_parts = is_given(cells.items(("extra",), [("model",)])) if self._may_have_parts else "false"
        nameless = f"{columns.get('model', NULL)} IS NULL" if "model" in columns else "false"
        known = f"({fields.is_rejected} OR ({is_flat} OR {bodies.readable}) AND NOT {nameless})"
        surprise = steps.let(cells.tripped)
        columns["file"] = f"({self.first_file} + file_index)::INTEGER"
        marks = {"unread": any_of([surprise, has_parts, f"NOT {known}"]), "surprise": surprise}
        select = partial(steps.select, {**columns, **marks})
        return (
            json_files.keep_lines(self.store, self.sources, cells.reader_options, select),
            [*columns],
            fields,
        )

    @property
    def _may_have_parts(self) -> bool:
        return ("extra",) in self._sample.lists or ("extra",) not in self._sample

    def _guard(self, cells: JsonCells, has_own_keys: bool) -> None:
        """Guard the names that could change a line's price or its group, which the sample may lack.

        An API spells its keys in one way. Those of a flat row or a wrapper may be spelt in any, so all the
        lines are asked what keys they have.
        """
        names = [place + tag for tag in self.options.tags for place in dialects.TAG_PLACES]
        for theirs in filter(None, self.options.columns.values()):
            names += (theirs, theirs.replace(".", "/"))
        names += _OWN_KEYS if has_own_keys else _ADDED_TO_RESPONSES
        for path in (tuple(name.split("/")) for name in names):
            # What is text on the sampled lines may be an object on others, whose keys are not listed.
            if not has_own_keys or path[:1] in self._sample.values:
                cells.guard(path)
        for path in self._unsampled(names) if has_own_keys else ():
            cells.expect(path)

    def _unsampled(self, names: Iterable[str]) -> list[Keys]:
        """The keys outside the sample that are one of these names in some spelling, or could hold one."""
        words = [plain_name(name).split("_") for name in names]
        beginnings = {"_".join(name[:n]) for name in words for n in range(1, len(name) + 1)}

        def matters(path: Keys) -> bool:
            return plain_name("/".join(path)) in beginnings and all(map(is_readable, path))

        holders = ((), *sorted(filter(matters, self._sample.objects)))
        if holders not in self._found_keys:
            keys = json_files.keys_in(self.store, self.sources, holders)
            self._found_keys[holders] = sorted(filter(matters, keys))
        return [path for path in self._found_keys[holders] if path not in self._sample]

    def starts(self, table: str) -> dict[int, int]:
        """Where each file's rows start in the table. A file with none starts where the next one does."""
        if len(self.sources) == 1:
            return {0: 0}
        query = f"SELECT file - {self.first_file}, min(rowid), max(rowid) + 1 FROM {table} GROUP BY file"
        spans = {index: (start, end) for index, start, end in self.store.db.execute(query).fetchall()}
        starts, end = {}, 0
        for index in range(len(self.sources)):
            starts[index], end = spans.get(index, (end, end))
        return starts

    def lines(self, table: str, where: str) -> Iterator[tuple[int, int, bytes]]:
        """The file, record and text of some rows."""
        starts = self.starts(table)
        found = self.store.db.execute(f"SELECT file, rowid FROM {table} WHERE {where} ORDER BY rowid")
        rows = chain.from_iterable(iter(partial(found.fetchmany, 10_000), []))
        for file, same_file in groupby(rows, key=lambda row: row[0]):
            index, (ids, same_ids) = file - self.first_file, tee(row[1] for row in same_file)
            texts = json_files.lines_at(self.sources[index], (rowid - starts[index] for rowid in same_ids))
            yield from (
                (file, self.first_record + rowid, text) for rowid, text in zip(ids, texts, strict=True)
            )


def _add_rewritten(store: Store, lines: Iterable[tuple[int, int, bytes]], options: Options) -> None:
    """Every one of these lines is in the sample, so none needs a guard."""
    store.announce("Reading streams and unusual lines")
    rewriter, sample = Rewriter(options), Sample()
    copy = Input("the unusual lines", store.spare_path(), "json")
    with copy.path.open("w", encoding="utf-8", errors="replace") as written:
        for file, record, text in lines:
            for part, line in enumerate(rewriter.parts(text)):
                line[_PLACE] = {"record": record, "part": part, "file": file}
                sample.add_values(line)
                written.write(_encoded(line) + "\n")
    cells, steps = JsonCells(sample), Steps()
    fields = Fields(cells, options, steps)
    body = {name: cell for name in NAMES if (cell := cells.text((USAGE, name))) != NULL}
    body.update({name: fields.count(name, Cell(body[name], name)) for name in BY_COLUMN if name in body})
    columns = fields.columns(body, cells.has((USAGE,)), cells.text((PROBLEM,)), cells.has((IS_BARE,)))
    columns["problem"] = first_of(
        columns.get("problem", "NULL::VARCHAR"), cases([(cells.clashed, literal(_CLASH))])
    )
    for name in ("record", "file", "part") if rewriter.made_parts else ("record", "file"):
        columns[name] = f"{cells.text((_PLACE, name))}::{TYPES[name]}"
    kept = json_files.keep_lines(store, [copy], cells.reader_options, partial(steps.select, columns))
    copy.path.unlink()
    store.add(f"FROM {kept}", columns, fields)
    store.notes.update(rewriter.notes)


def _encoded(line: dict[str, Any]) -> str:
    try:
        return _encode(line)
    except RecursionError:
        return _encode({_PLACE: line[_PLACE], PROBLEM: "the line's JSON is nested too deeply"})
