"""The options that commands share, and the two ways in which they print."""

import json
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from billing.catalog import Catalog
from billing.money import plain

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
    print(json.dumps(value, indent=2, default=_json_text))


def _json_text(value: object) -> str:
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} has no JSON form")
