"""JSON files as lines: sampling them, finding some again, and turning other layouts into lines."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

import duckdb

from billing.errors import InputError
from billing.logs.json_cells import Keys
from billing.logs.rare_lines import is_request, parse_line
from billing.logs.store import Jumps, Store
from billing.reading.database import file_literal, literal
from billing.reading.inputs import Input
from billing.reading.queries import failing_as

# DuckDB reads in blocks of twice the longest line allowed, and large blocks are slow.
USUAL_LINE, LONGEST_LINE = 16 * 2**20, 128 * 2**20
SAMPLED_FILES = 20
SAMPLED_LINES = 300
SAMPLED_BYTES = 8 * 2**20
PROBES = 100


def keep_lines(store: Store, sources: Sequence[Input], options: str, select: Callable[[str], str]) -> str:
    """The table that `select` makes of the lines that are not blank. A malformed one is a row of NULLs."""
    return _keep(store, sources, "read_json", options, select)


def keys_in(store: Store, sources: Sequence[Input], holders: Sequence[Keys]) -> Iterator[Keys]:
    """The path of every key that any line has in one of these objects. The line itself is `()`."""
    pointers = ("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in holders)
    paths = ", ".join(literal(pointer or "$") for pointer in pointers)
    keys = "[json_keys(json)]" if len(holders) == 1 and not holders[0] else f"json_keys(json, [{paths}])"
    table = _keep(
        store,
        sources,
        "read_json_objects",
        "ignore_errors = true",
        lambda scan: f"SELECT DISTINCT {keys} AS keys FROM {scan}",
    )
    for place, holder in enumerate(holders, 1):
        found = store.db.execute(f"SELECT DISTINCT unnest(keys[{place}]) FROM {table}")
        while rows := found.fetchmany(10_000):
            yield from ((*holder, key) for (key,) in rows)
    store.db.execute(f"DROP TABLE {table}")


def _keep(
    store: Store, sources: Sequence[Input], reader: str, options: str, select: Callable[[str], str]
) -> str:
    files = ", ".join(file_literal(source.path) for source in sources)
    packing = "gzip" if sources[0].gzipped else "none"
    for longest in (USUAL_LINE, LONGEST_LINE):
        scan = f"""(SELECT *, file_index FROM {reader}([{files}], format = 'newline_delimited', {options},
            hive_partitioning = false, compression = '{packing}',
            maximum_object_size = {longest}))"""
        try:
            return store.keep(select(scan))
        except duckdb.InvalidInputException as error:
            if "maximum_object_size" not in str(error):
                raise
    raise InputError(f"{sources[0].label}: a line is longer than the limit of {LONGEST_LINE >> 20} MiB")


def sampled_lines(sources: Sequence[Input]) -> Iterator[bytes]:
    """The first lines of some of the files, and lines from all through the long ones."""
    chosen = sources[:: len(sources) // SAMPLED_FILES + 1]
    for source in chosen:
        with _opened(source) as stream:
            yield from stream.readlines(SAMPLED_BYTES // 32 // len(chosen))[: SAMPLED_LINES // len(chosen)]
            size, probes = source.path.stat().st_size, 0 if source.gzipped else PROBES // len(chosen)
        with source.path.open("rb") as raw:
            for probe in range(1, probes):
                raw.seek(size * probe // probes)
                raw.readline(SAMPLED_BYTES // PROBES)
                yield raw.readline(SAMPLED_BYTES // PROBES)


def lines_at(source: Input, indexes: Iterable[int]) -> Iterator[bytes]:
    """The lines at these ascending places among those that are not blank."""
    with _opened(source) as stream:
        lines, taken = (line for line in stream if not line.isspace()), 0
        for index in indexes:
            line, taken = next(islice(lines, index - taken, None), None), index + 1
            if line is None:
                raise InputError(f"{source.label}: changed while it was being read; price a copy of it")
            yield line


def line_jumps(source: Input) -> Jumps:
    with _opened(source) as stream:
        blanks = [place for place, line in enumerate(stream) if line.isspace()]
    return [(place - earlier, place + 2) for earlier, place in enumerate(blanks)]


def as_lines(store: Store, source: Input) -> Input:
    """The file itself if it is JSON Lines. An array or indented objects are copied, each item to a line."""
    first, *others = _first_lines(source)
    if not first.lstrip().startswith(b"["):
        is_indented = first.strip() == b"{" and not any(map(_is_whole, others))
        is_run_on = is_indented or b"}\r{" in first
        return _unpaged(store, _items_to_lines(store, source, "unstructured") if is_run_on else source)
    if others and (_is_whole(first.lstrip()) or (_is_named_as_lines(source) and first.strip() != b"[")):
        return source
    copy = _items_to_lines(store, source, "array")
    item = _parsed(_first_lines(copy)[0])
    is_stream = _is_event(item) or (
        _is_named_as_lines(source) and type(item) is dict and not is_request(item)
    )
    return _items_to_lines(store, source, "unstructured") if is_stream else copy


def _first_lines(source: Input) -> list[bytes]:
    with _opened(source) as stream:
        lines = (line for line in iter(partial(stream.readline, USUAL_LINE), b"") if not line.isspace())
        first = next(lines, b"")
        # The rest of a very long line is not another line.
        return [first, *islice(lines, 3)] if len(first) < USUAL_LINE or first[:1] != b"[" else [first]


def _is_named_as_lines(source: Input) -> bool:
    return source.label.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _unpaged(store: Store, source: Input) -> Input:
    """An API that lists logs puts the rows under `data`."""
    first, *others = _first_lines(source)
    page = None if others or b'"data"' not in first else _parsed(first)
    if type(page) is not dict or type(page.get("data")) is not list or is_request(page):
        return source
    if page.get("has_more"):
        store.notes[f"{source.label} says has_more: the total is whole only with the pages after it."] = None
    copy = store.spare_path()
    copy.write_text("".join(json.dumps(row, default=str) + "\n" for row in page["data"]))
    return Input(source.label, copy, "json")


def _is_whole(line: bytes) -> bool:
    return line.startswith((b"{", b"[")) and _parsed(line) is not None


def _parsed(line: bytes) -> Any:
    with suppress(InputError):
        return parse_line(line)
    return None


def _is_event(item: Any) -> bool:
    if type(item) is not dict:
        return False
    kind = str(item.get("type") or item.get("object"))
    return kind.startswith(("message_", "response.")) or kind.endswith(".chunk")


def _items_to_lines(store: Store, source: Input, layout: str) -> Input:
    plain, copy = store.spare_path(), store.spare_path()
    with failing_as(f"{source.label}: cannot be read as JSON"):
        with _opened(source) as stream, plain.open("wb") as unpacked:
            shutil.copyfileobj(stream, unpacked, 2**20)
        items = (
            f"read_json_objects({file_literal(plain)}, format = '{layout}', compression = 'none', "
            f"hive_partitioning = false, maximum_object_size = {LONGEST_LINE})"
        )
        store.db.execute(
            f"COPY (SELECT json(json) FROM {items}) TO {literal(str(copy))} "
            "(FORMAT csv, HEADER false, QUOTE '', ESCAPE '')"
        )
    plain.unlink()
    return Input(source.label, copy, "json")


@contextmanager
def _opened(source: Input) -> Iterator[Any]:
    with source.binary() as stream:
        stream.seek(3 * (stream.read(3) == b"\xef\xbb\xbf"))
        yield stream
