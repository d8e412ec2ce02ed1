"""The `-o FILE` option of the commands that make a report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from billing.reading.files import refuse_to_overwrite
from billing.render.result import Result


def _checked(path: Path | None) -> Path | None:
    """A name that will not do is refused before the slow work."""
    if path:
        from billing.render.export import check_name

        check_name(path)
    return path


Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=_checked,
        help="Also write the report: .xlsx, .html or .csv; or FOCUS 1.2, as .focus.csv or .parquet.",
    ),
]


def save(result: Result, output: Path | None, inputs: list[str]) -> None:
    if output:
        from billing.reading.inputs import find_files

        refuse_to_overwrite(output, find_files(inputs))
        result.export(output)
        print(f"Wrote {output}", file=sys.stderr)
