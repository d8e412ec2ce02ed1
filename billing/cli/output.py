"""The `-o FILE` option of the commands that make a report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from billing.reading.files import refuse_to_overwrite

if TYPE_CHECKING:
    from billing.render.export import Exportable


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


def save(result: "Exportable", output: Path | None, inputs: list[str]) -> None:
    if output:
        from billing.reading.inputs import find_files
        from billing.render.export import export

        refuse_to_overwrite(output, find_files(inputs))
        export(result, output)
        print(f"Wrote {output}", file=sys.stderr)
