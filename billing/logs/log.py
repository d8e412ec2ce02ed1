"""Pricing a whole log: files of any supported kind, or a data frame."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from billing.errors import InputError, did_you_mean, quoted
from billing.logs.dialects import NAMES
from billing.logs.fields import plain_name
from billing.logs.json_files import as_lines
from billing.logs.json_logs import load_json
from billing.logs.keys import key_name, tag_name
from billing.logs.priced import PricedLog, zone_name
from billing.logs.store import Options, Store, Watcher, tag_column
from billing.logs.table_logs import load_frame, load_parquet, load_sheets
from billing.pricing.book import PriceBook
from billing.reading.inputs import Input, examine, find_files
from billing.reading.queries import failing_as
from billing.reading.sql_cells import DateOrder
from billing.reading.times import When, to_instant

_OUR_NAMES = {"tier": "service_tier", "window": "completion_window", "time": "timestamp"}


def price_log(
    book: PriceBook,
    sources: Any,
    *,
    at: When = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    provider: str | None = None,
    date_order: DateOrder | None = None,
    tags: Iterable[str] = (),
    all_tags: bool = True,
    watcher: Watcher | None = None,
) -> PricedLog:
    """Price paths, patterns, folders, "-" for standard input, or a data frame.

    `at` and `provider` are for rows that have none. `timezone` is that of times with no offset, and of days.
    `columns` gives your names for ours. `tags` are sought in every row; with `all_tags`, so are those that a
    sample of the rows has.

    >>> log = billing.price_log("examples/usage.jsonl", tags=["team"])
    >>> [group.key for group in log.groups("team")][:2]
    [('research',), ('search',)]
    """
    if isinstance(sources, PricedLog):
        return sources
    options = reading_options(timezone, columns, provider, date_order, tags)._replace(all_tags=all_tags)
    instant = None if at is None else to_instant(at)
    store = Store(watcher)
    try:
        load(store, sources, options)
        return PricedLog(store, book, instant, options.timezone, store.db)
    except BaseException:
        store.close()
        raise


def reading_options(
    timezone: str | None,
    columns: Mapping[str, str] | None,
    provider: str | None,
    date_order: DateOrder | None,
    tags: Iterable[str] = (),
) -> Options:
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"a date order is dmy or mdy, not {quoted(date_order)}")
    if not isinstance(provider, str | None):
        raise InputError(f"a provider is a name, not {quoted(provider)}")
    if not isinstance(columns or {}, Mapping) or not all(
        isinstance(name, str) for pair in (columns or {}).items() for name in pair
    ):
        raise InputError("columns maps our names to yours, as in {'input_tokens': 'tokens_sent'}")
    mapped = {_our_name(ours): theirs.strip() for ours, theirs in (columns or {}).items()}
    wanted = [tag_name(tag) for tag in ([tags] if isinstance(tags, str) else tags) if ":" in key_name(tag)]
    return Options(zone_name(timezone or "UTC"), date_order, mapped, provider or None, wanted)


def load(store: Store, sources: Any, options: Options) -> None:
    if hasattr(sources, "__arrow_c_stream__") or hasattr(sources, "collect_schema"):
        from billing.logs.arrow import to_arrow

        with failing_as("the frame cannot be read"):
            load_frame(store, to_arrow(sources), options)
    else:
        _load_files(store, sources, options)
    with failing_as("the log cannot be read"):
        store.finish()
        _check_names(store, options)


def _load_files(store: Store, names: Any, options: Options) -> None:
    passed_over: list[Path] = []
    store.paths = find_files(names, passed_over)
    if passed_over:
        more = f" and {len(passed_over) - 1:,} more" if len(passed_over) > 1 else ""
        store.notes[f"Not read, for want of a log's suffix: {passed_over[0]}{more}."] = None
    sources = [examine(path) for path in store.paths]
    sources = [as_lines(store, source) if source.kind == "json" else source for source in sources]
    for (kind, _), alike in groupby(sources, key=lambda source: (source.kind, source.gzipped)):
        if kind != "empty":
            _load_alike(store, list(alike), options)


def _load_alike(store: Store, sources: Sequence[Input], options: Options) -> None:
    first = sources[0]
    subject = first.label + (f" and {len(sources) - 1:,} more" if len(sources) > 1 else "")
    store.announce(f"Reading {subject}")
    with failing_as(f"{subject}: cannot be read"):
        if first.kind in ("text", "workbook"):
            for source in sources:
                load_sheets(store, source, options)
        elif first.kind == "parquet":
            load_parquet(store, sources, options)
        else:
            load_json(store, sources, options)


def _our_name(name: str) -> str:
    """A name that is none of ours makes a tag, unless it looks like a slip."""
    plain = _OUR_NAMES.get(plain_name(name), plain_name(name))
    if plain not in NAMES and (plain.endswith(("tokens", "token")) or not plain):
        raise InputError(f"--map: {quoted(name)} is not one of our columns.{did_you_mean(plain, NAMES)}")
    return plain


def _check_names(store: Store, options: Options) -> None:
    for ours, theirs in options.columns.items():
        if theirs and store.files and ours not in store.mapped:
            raise InputError(f"--map {ours}={theirs}: no file has a column or key of that name")
    for tag in [tag for tag in options.tags if tag in store.tags]:
        if not store.db.execute(
            f"SELECT 1 FROM logged WHERE {tag_column(tag)} IS NOT NULL LIMIT 1"
        ).fetchall():
            store.notes[f"No row has a value for the tag {tag}."] = None
