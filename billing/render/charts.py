"""Static charts, drawn once for the HTML file, the workbook and notebooks. Vega-Lite does the layout."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Any

from billing.errors import InputError
from billing.money import exact
from billing.reading.files import replacing
from billing.render.figures import places, written, xml_safe
from billing.render.report import Chart, Kind, Point

Spec = dict[str, Any]

ADDRESS_SPACE = 72 * 2**30
WIDTH = 820
MOST_SERIES = 8
MOST_BARS = 20

_BLUE, _ORANGE, _GREEN, _INK, _GREY = "#2f6690", "#d9772b", "#3d9970", "#1f2933", "#616e7c"
_PALETTE = [_BLUE, _ORANGE, _GREEN, "#8e6bbf", "#d4b13f", "#5bb5d5", "#c8556d", "#9aa5b1"]
_TEXT = {"labelFontSize": 12, "labelColor": _INK, "titleFontSize": 12, "titleFontWeight": "normal"}
_STYLE = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "range": {"category": _PALETTE},
    "title": {"anchor": "start", "fontSize": 15, "color": _INK, "subtitleColor": _GREY, "offset": 12},
    "axis": {**_TEXT, "titleColor": _GREY, "gridColor": "#e8ebee", "domainColor": "#cbd2d9", "ticks": False},
    "axisX": {"labelPadding": 6, "labelAngle": 0, "labelOverlap": True, "labelSeparation": 8},
    "axisY": {"labelPadding": 6, "labelLimit": 280},
    "legend": {
        **_TEXT,
        "orient": "bottom",
        "columns": 3,
        "labelLimit": 260,
        "columnPadding": 20,
        "symbolSize": 200,
    },
    "text": {"fontSize": 12, "color": _INK},
}


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn chart. It shows itself in a notebook, and `picture(chart).save("cost.png")` writes it."""

    title: str
    svg: str

    @property
    def png(self) -> bytes:
        """At twice the size, so that it is sharp on any screen."""
        import vl_convert

        return vl_convert.svg_to_png(self.svg, scale=2, ppi=72)

    def save(self, path: str | Path) -> None:
        """Write a .png or .svg file."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".png", ".svg"):
            raise InputError(f"{path}: a chart is saved as .png or .svg")
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.png if suffix == ".png" else self.svg.encode())

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in CSS pixels."""
        width, height = re.findall(r' (?:width|height)="(\d+)', self.svg)[:2]
        return int(width), int(height)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": self.size[0]}

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def picture(chart: Chart) -> Picture:
    """Draw a chart, offline: `picture(Chart("bars", "Cost", [Point("search", 5)])).svg` is "<svg ..."."""
    import vl_convert

    _require_address_space()
    spec = {"width": WIDTH, "height": 260, "padding": 12, "autosize": "fit-x", "config": _STYLE}
    spec |= _LAYOUTS[chart.kind](chart) if chart.points else _nothing()
    spec["title"] = {"text": xml_safe(chart.title), "subtitle": spec.pop("remark", ""), "limit": WIDTH - 24}
    return Picture(chart.title, vl_convert.vegalite_to_svg(json.dumps(spec, default=_coordinate)))


def _require_address_space() -> None:
    """The renderer's JavaScript engine reserves addresses that it never uses, and aborts if it cannot."""
    if sys.platform == "linux":
        import resource

        if 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < ADDRESS_SPACE:
            raise InputError(
                f"charts cannot be drawn under an address-space limit below {ADDRESS_SPACE >> 30} GiB; "
                "lift `ulimit -v`, or write a .csv file"
            )


def _bars(chart: Chart) -> Spec:
    points = _folded(chart, "x", MOST_BARS)
    labels, series = _in_order(points, "x"), _in_order(points, "series")
    texts = _labels(chart.unit, points)
    rows = [_row(point) | {"text": texts[point.y], "edge": max(point.y, 0)} for point in points]
    place: Spec = {"y": _names("x", labels, chart.x_label)}
    if len(series) > 1:
        place["yOffset"] = {"field": "series", "scale": {"domain": series}}
    bars = {"mark": {"type": "bar", "color": _BLUE}, "encoding": {"x": _measure(chart), **_colours(series)}}
    height = len(labels) * (10 + 18 * len(series))
    return {"data": {"values": rows}, "height": height, "encoding": place, "layer": [bars, _bar_labels()]}


def _columns(chart: Chart) -> Spec:
    points = _folded(chart, "series", MOST_SERIES)
    series = _in_order(points, "series")
    labels = _in_order(points, "x")
    across = _names("x", labels, chart.x_label)
    if isinstance(labels[0], date):
        labels, shape = _calendar(labels)
        across = _names("x", labels, chart.x_label) | {
            "axis": {"labelExpr": f"utcFormat(datum.value, '{shape}')"}
        }
    rows = [_row(point) | {"order": series.index(xml_safe(point.series))} for point in points]
    return {
        "data": {"values": rows},
        "mark": {"type": "bar", "color": _BLUE, "width": {"band": 0.8}},
        "encoding": {"x": across, "y": _measure(chart), "order": {"field": "order"}, **_colours(series)},
    }


def _calendar(days: list[date]) -> tuple[list[date], str]:
    """The places along an axis of days, idle ones included, and how to label them."""
    first, last = min(days), max(days)
    if len(days) > 1 and all(day.day == 1 for day in days):
        return sorted(days), "%b %Y"
    every_day = [first + timedelta(days=n) for n in range((last - first).days + 1)]
    return every_day, "%-d %b" if first.year == last.year else "%-d %b %Y"


def _lines(chart: Chart) -> Spec:
    rows = [_row(point) for point in chart.points]
    series = _in_order(chart.points, "series")
    dashes = [[6, 4] if name in map(xml_safe, chart.dashed) else [1, 0] for name in series]
    encoding = {"x": _across(chart), "y": _measure(chart), **_colours(series)}
    if chart.dashed:
        encoding["strokeDash"] = {
            "field": "series",
            "title": None,
            "scale": {"domain": series, "range": dashes},
        }
    dots = len(rows) == len(series)
    mark = {"type": "line", "color": _BLUE, "strokeWidth": 2.2, "point": dots}
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


@exact
def _waterfall(chart: Chart) -> Spec:
    amounts = [Decimal(point.y) for point in chart.points]
    levels = [*accumulate(amounts[:-1]), amounts[-1]]
    low, high = min(levels), max(levels)
    # From zero, a change of a few percent would be a hairline.
    floor = max(low - (high - low) / 2, Decimal(0)) if high > low > 6 * (high - low) else Decimal(0)
    rows, texts = [], _labels(chart.unit, chart.points)
    for index, (point, level) in enumerate(zip(chart.points, levels, strict=True)):
        is_total = index in (0, len(levels) - 1)
        start = floor if is_total else level - point.y
        text = ("+" if point.y > 0 and not is_total else "") + texts[point.y]
        colour = _BLUE if is_total else _ORANGE if point.y > 0 else _GREEN
        rows.append(_row(point) | {"y": level, "start": start, "edge": max(start, level)})
        rows[-1] |= {"text": text, "colour": colour}
    measure = _measure(chart) | {"scale": {"zero": not floor, "nice": False}}
    colour_by = {"field": "colour", "type": "nominal", "scale": None}
    bars = {"mark": "bar", "encoding": {"x": measure, "x2": {"field": "start"}, "color": colour_by}}
    return {
        "data": {"values": rows},
        "height": 30 * len(rows),
        "encoding": {"y": _names("x", _in_order(chart.points, "x"), chart.x_label)},
        "layer": [bars, _bar_labels()],
        "remark": "The axis does not start at zero." if floor else "",
    }


def _heatmap(chart: Chart) -> Spec:
    points = list(chart.points)
    across, down = _in_order(points, "x"), _in_order(points, "series")
    rows = [_row(point) | {"x": xml_safe(str(point.x))} for point in points]
    colour = _measure(chart) | {"scale": {"scheme": "blues"}}
    colour["legend"] = colour.pop("axis") | {"gradientLength": 240, "titleLimit": 400}
    return {
        "data": {"values": rows},
        "height": 28 * len(down),
        "mark": {"type": "rect", "stroke": "white"},
        "encoding": {
            "x": _names("x", [str(label) for label in across], chart.x_label),
            "y": _names("series", down, ""),
            "color": colour,
        },
    }


def _nothing() -> Spec:
    return {"data": {"values": [{}]}, "height": 40, "mark": {"type": "text", "text": "Nothing to show"}}


_LAYOUTS = {
    "bars": _bars,
    "columns": _columns,
    "lines": _lines,
    "waterfall": _waterfall,
    "heatmap": _heatmap,
}


@exact
def _folded(chart: Chart, part: str, most: int) -> list[Point]:
    """The points, with all but the largest labels or series added up as one. Shares cannot be added."""
    sizes: defaultdict[object, Decimal] = defaultdict(Decimal)
    for point in chart.points:
        sizes[getattr(point, part)] += abs(Decimal(point.y))
    if len(sizes) <= most or chart.unit == "%":
        return list(chart.points)
    kept = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[: most - 1])
    others: Any = {part: f"{len(sizes) - len(kept):,} others", "y": 0}
    rest: dict[Point, int | Decimal] = {}
    for point in chart.points:
        if getattr(point, part) not in kept:
            key = point._replace(**others)
            rest[key] = rest.get(key, 0) + point.y
    largest = [point for point in chart.points if getattr(point, part) in kept]
    return largest + [key._replace(y=total) for key, total in rest.items()]


def _row(point: Point) -> Spec:
    x = xml_safe(point.x) if isinstance(point.x, str) else point.x
    return {"x": x, "y": point.y, "series": xml_safe(point.series)}


def _in_order(points: Sequence[Point], part: str) -> list[Any]:
    return list(dict.fromkeys(_row(point)[part] for point in points))


def _coordinate(value: Decimal | date) -> float:
    """A place on the page, which needs no exactness."""
    return (
        float(value)
        if isinstance(value, Decimal)
        else datetime.combine(value, time(), UTC).timestamp() * 1000
    )


def _labels(unit: str, points: Sequence[Point]) -> dict[int | Decimal, str]:
    kind: Kind = "percent" if unit == "%" else "money" if unit else "number"
    decimals = places((point.y for point in points), kind, unit)
    return {point.y: written(point.y, kind, decimals) for point in points}


def _measure(chart: Chart) -> Spec:
    title = chart.y_label or chart.unit.strip("%")
    if chart.unit.strip("%") not in title:
        title += f" ({chart.unit})"
    axis = {"format": ".0%" if chart.unit == "%" else ",f", "tickCount": 6}
    return {"field": "y", "type": "quantitative", "title": xml_safe(title) or None, "axis": axis}


def _names(field: str, labels: list[Any], title: str) -> Spec:
    return {"field": field, "type": "ordinal", "scale": {"domain": labels}, "title": xml_safe(title) or None}


def _across(chart: Chart) -> Spec:
    first = chart.points[0].x
    if isinstance(first, str):
        return _names("x", _in_order(chart.points, "x"), chart.x_label)
    axis: Spec = {"field": "x", "title": xml_safe(chart.x_label) or None}
    if not isinstance(first, date):
        return axis | {"type": "quantitative", "axis": {"grid": False, "format": ",f", "tickCount": 8}}
    dates = [point.x for point in chart.points if isinstance(point.x, date)]
    days = (max(dates) - min(dates)).days
    ticks = {"grid": False, "format": "%b %Y" if days > 240 else "%-d %b", "tickCount": max(1, min(8, days))}
    return axis | {"type": "temporal", "scale": {"type": "utc"}, "axis": ticks}


def _colours(series: list[str]) -> Spec:
    if series == [""]:
        return {}
    return {"color": {"field": "series", "type": "nominal", "title": None, "scale": {"domain": series}}}


def _bar_labels() -> Spec:
    return {
        "mark": {"type": "text", "align": "left", "dx": 5},
        "encoding": {"x": {"field": "edge", "type": "quantitative"}, "text": {"field": "text"}},
    }
