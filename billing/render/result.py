"""What every result has in common: it gives a `Report`, and is shown and saved through that."""

from typing import TYPE_CHECKING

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
        """A static picture that shows itself in a notebook: `result.chart().save("spend.png")`."""
        from billing.errors import InputError
        from billing.render.charts import picture

        charts = self.to_report().charts
        if not 0 <= number < len(charts):
            raise InputError(f"there are {len(charts)} charts, numbered from 0")
        return picture(charts[number])

    def export(self, path: PathLike) -> None:
        """Write it in the format that the name asks for: `result.export("november.xlsx")`."""
        from billing.render.export import export

        export(self, path)

    def _repr_html_(self) -> str:
        from billing.render.page import notebook_html

        return notebook_html(self.to_report())
