"""What every result has in common: it gives a `Report`, and is shown and saved through that."""

from typing import TYPE_CHECKING

from billing.errors import InputError
from billing.reading.files import PathLike

if TYPE_CHECKING:
    from billing.render.charts import Picture
    from billing.render.report import Report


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
        from billing.render.export import write_report

        write_report(self.report_for, path)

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
