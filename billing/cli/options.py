"""The options that commands share, and the two ways in which they print."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from billing.catalog import Catalog
from billing.render.frames import json_ready

Tables = Annotated[
    list[Path] | None,
    typer.Option("--tables", metavar="PATH", help="Your own table, contract or folder of them. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with amounts as decimal strings.")]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="A date, or a time with an offset. The default is now."),
]


def load_catalog(tables: Sequence[Path] | None) -> Catalog:
    return Catalog.load(*tables or ())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=json_ready))
