"""A drawn chart, for a notebook or a file."""

from dataclasses import dataclass
from pathlib import Path

from billing.errors import InputError
from billing.extras import needs_extra
from billing.reading.files import PathLike, replacing
from billing.render.report import Chart
from billing.render.svg import chart_svg


@dataclass(frozen=True, repr=False)
class Picture:
    """It shows itself in a notebook, and `result.chart().save("cost.svg")` writes it."""

    title: str
    svg: str

    @property
    def png(self) -> bytes:
        """At twice the size, so that it is sharp on any screen."""
        with needs_extra("charts", "a PNG (unlike an SVG)"):
            import vl_convert

        return vl_convert.svg_to_png(self.svg, scale=2, ppi=72)

    def save(self, path: PathLike) -> None:
        """Write a .svg or .png file."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".png", ".svg"):
            raise InputError(f"{path}: a chart is saved as .png or .svg")
        with replacing(path) as draft:
            draft.write_bytes(self.png if suffix == ".png" else self.svg.encode())

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def picture(chart: Chart) -> Picture:
    return Picture(chart.title, chart_svg(chart))
