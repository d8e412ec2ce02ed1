"""What every result has in common: it gives a `Report`, and is shown and saved through that."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from billing.errors import InputError
from billing.reading.files import PathLike, replacing

if TYPE_CHECKING:
    from billing.render.charts import Picture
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


class Result:
    """A subclass writes `to_report`. Each renderer is imported when first used, as a price needs none."""

    __slots__ = ()

    def to_report(self) -> "Report":
        """The result as people read it."""
        raise NotImplementedError

    def report_for(self, ending: str) -> "Report":
        """The report to write to a file with this ending, such as ".csv"."""
        return self.to_report()

    def chart(self, number: int = 0) -> "Picture":
        """A static picture that shows itself in a notebook: `result.chart().save("spend.svg")`."""
        from billing.render.charts import picture

        charts = self.to_report().charts
        if not 0 <= number < len(charts):
            raise InputError(
                f"there are {len(charts)} charts, numbered from 0" if charts else "this result has no chart"
            )
        return picture(charts[number])

    def export(self, path: PathLike) -> None:
        """Write it in the format that the name asks for: `result.export("november.xlsx")`."""
        ending = export_ending(path)
        module, name = _WRITERS[ending]
        write = getattr(import_module(f"{__package__}.{module}"), name)
        report = self.report_for(ending)
        with replacing(path) as draft:
            write(report, draft)

    def _repr_html_(self) -> str:
        from billing.render.page import notebook_html

        return notebook_html(self.to_report())


def export(result: Result, path: PathLike) -> None:
    """Write the whole file or none of it: `billing.export(billing.spend(usage), "november.xlsx")`.

    The name ends in .xlsx, .html or .csv; or, for FOCUS 1.2, in .focus.csv or .parquet.
    """
    if not isinstance(result, Result):
        raise InputError(f"a {type(result).__name__} cannot be exported; give a result, such as an analysis")
    result.export(path)


def export_ending(path: PathLike) -> str:
    """The ending that chooses the format: `export_ending("May.FOCUS.csv")` is ".focus.csv"."""
    for ending in _WRITERS:
        if f".{Path(path).name}".lower().endswith(ending) and Path(path).suffix:
            return ending
    raise InputError(f"{path}: name the file .xlsx, .html or .csv; or, for FOCUS 1.2, .focus.csv or .parquet")
