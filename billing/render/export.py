"""Writing a report in the format that its file name asks for."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from billing.errors import InputError
from billing.reading.files import PathLike, replacing
from billing.render.report import Report

# Named, not imported: each writer loads a library that the others, and `--help`, do without.
_WRITERS = {
    ".xlsx": ("workbook", "write_workbook"),
    ".html": ("page", "write_page"),
    ".htm": ("page", "write_page"),
    ".focus.csv": ("focus", "write_focus_csv"),
    ".csv": ("delimited", "write_main_table"),
    ".parquet": ("focus", "write_focus_parquet"),
}


def write_report(report_for: Callable[[str], Report], path: PathLike) -> None:
    """Write the whole file or none of it. `report_for` gives the report for an ending such as ".csv"."""
    ending = check_name(path)
    module, name = _WRITERS[ending]
    write: Callable[[Report, Path], None] = getattr(import_module(f"{__package__}.{module}"), name)
    report = report_for(ending)
    with replacing(path) as draft:
        write(report, draft)


def check_name(path: PathLike) -> str:
    """The ending that chooses the format: `check_name("May.FOCUS.csv")` is ".focus.csv"."""
    for ending in _WRITERS:
        if f".{Path(path).name}".lower().endswith(ending) and Path(path).suffix:
            return ending
    raise InputError(f"{path}: name the file .xlsx, .html or .csv; or, for FOCUS 1.2, .focus.csv or .parquet")
