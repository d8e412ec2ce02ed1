"""The options of every command that reads a usage log, and what it prints about the rows."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from billing.catalog import Catalog
from billing.errors import InputError, quoted

if TYPE_CHECKING:
    from billing.logs.priced import PricedLog
    from billing.logs.store import Watcher

Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map", metavar="OURS=YOURS", help="Your name for a column, as in input_tokens=sent. Repeatable."
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone", metavar="ZONE", help="Of times with no offset, and of days. The default is UTC."
    ),
]
LogAt = Annotated[str | None, typer.Option("--at", metavar="TIME", help="The time of rows that have none.")]
Provider = Annotated[
    str | None, typer.Option("--provider", metavar="NAME", help="The provider of rows that name none.")
]
DateOrderOption = Annotated[
    str | None, typer.Option("--date-order", metavar="dmy|mdy", help="How to read a date such as 03/04/2026.")
]


def parse_mapping(pairs: Sequence[str] | None) -> dict[str, str]:
    """`["model=engine,id=ref"]` gives `{"model": "engine", "id": "ref"}`."""
    mapping = {}
    for pair in pairs or ():
        for each in pair.split(",") if pair.count("=") > 1 else [pair]:
            ours, equals, theirs = each.partition("=")
            if not equals:
                raise InputError(f"--map takes OURS=YOURS, as in input_tokens=sent, not {quoted(each)}")
            mapping[ours] = theirs
    return mapping


def open_log(
    catalog: Catalog,
    files: Sequence[Path | str],
    *,
    mapping: Sequence[str] | None = None,
    tags: Iterable[str] = (),
    watcher: "Watcher | None" = None,
    **options: Any,
) -> "PricedLog":
    """`price_log` with the text of --map, and a progress bar on a terminal unless the caller has one."""
    from billing.cli.progress import progress_bar
    from billing.logs.log import price_log

    with nullcontext(watcher) if watcher else progress_bar(sys.stderr) as bar:
        return price_log(catalog, files, columns=parse_mapping(mapping), tags=tags, watcher=bar, **options)
