import csv
import decimal
import re
import sys
import zipfile
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from billing.errors import InputError
from billing.render.charts import picture
from billing.render.page import notebook_html
from billing.render.report import Chart, Column, Figure, FocusRow, Point, Report, Table
from billing.render.result import Result, export

AWKWARD = [
    "=1+1",
    "+1",
    "-x",
    "@sum",
    " =1",
    "{=1}",
    "https://a.example",
    "<r>a&b</r>",
    "<script>x</script>",
    "007",
]
DAY = date(2026, 11, 3)
COST = Decimal("1234.567890123456789012")
START, END = (datetime(2026, 11, day, tzinfo=ZoneInfo("Asia/Seoul")) for day in (1, 2))
TEAMS = Table(
    "By team",
    [Column("Team"), Column("Day", "date"), Column("Requests", "count"), Column("Cost", "money")],
    [(team, DAY, 1000, -COST) for team in AWKWARD],
    ("Total", None, 10_000, Decimal("-12345.68")),
)
REPORT = Report(
    "Spend <b>",
    "November 2026",
    "USD",
    summary=[Figure("Total", COST, "money")],
    tables=[TEAMS],
    charts=[Chart("bars", "Cost by team", [Point(team, COST) for team in AWKWARD], unit="USD")],
    warnings=["2 rows are unpriced."],
    charges=lambda: [
        FocusRow(
            START, END, "openai", "=input", COST, Decimal(2000), meter="input", quantity=7, tags={"team": "a"}
        ),
        FocusRow(START, END, "openai", "VAT", Decimal("1E-7"), category="Tax", account="acme"),
    ],
)


class Reported(Result):
    def __init__(self, report):
        self.to_report = lambda: report


def exported(folder, name, report=REPORT):
    export(Reported(report) if isinstance(report, Report) else report, folder / name)
    return folder / name


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_workbook_has_real_numbers_and_dates_and_no_formula(tmp_path):
    book = openpyxl.load_workbook(exported(tmp_path, "spend.xlsx"))
    header, *rows, _, total = book["By team"].iter_rows()
    assert [cell.value for cell in header] == ["Team", "Day", "Requests", "Cost (USD)"]
    assert [(row[0].value, row[0].data_type, row[0].hyperlink) for row in rows] == [
        (t, "s", None) for t in AWKWARD
    ]
    assert (rows[0][1].value.date(), rows[0][2].value) == (DAY, 1000)
    assert (rows[0][3].value, rows[0][3].number_format) == (-1234.567890123457, "#,##0.00")
    assert total[3].value == -12345.68
    assert book["Summary"]["A3"].value == "2 rows are unpriced."


def test_any_title_makes_a_sheet_name(tmp_path):
    titles = ["a/b: [c]", "summary", "History", "'", "x" * 40, "X" * 41]
    report = replace(REPORT, charts=[], tables=[replace(TEAMS, title=title, rows=[]) for title in titles])
    names = openpyxl.load_workbook(exported(tmp_path, "spend.xlsx", report)).sheetnames
    assert names == ["Summary", "a b c", "summary (2)", "History (2)", "Table", "x" * 31, "X" * 25 + " (2)"]


def test_csv_keeps_every_digit_and_guards_only_text(tmp_path):
    rows = csv_rows(exported(tmp_path, "spend.csv"))
    assert [row["Team"] for row in rows] == [*("'" + team for team in AWKWARD[:5]), *AWKWARD[5:]]
    assert rows[-1] == {"Team": "007", "Day": "2026-11-03", "Requests": "1000", "Cost (USD)": f"-{COST}"}


def test_the_page_stands_alone_and_text_stays_text(tmp_path):
    page = exported(tmp_path, "spend.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "Spend &lt;b&gt;" in page
    assert "<b>1,234.57</b> USD" in page
    [source] = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert set(AWKWARD) <= set(texts(b64decode(source.removeprefix("data:image/svg+xml;base64,"))))


def test_yen_have_no_decimals(tmp_path):
    report = Report("Due", "", "JPY", summary=[Figure("Due", Decimal(1500), "money")])
    book = openpyxl.load_workbook(exported(tmp_path, "due.xlsx", report))
    assert ("Due (JPY)", 1500, None) in book["Summary"].values
    assert "<b>1,500</b> JPY" in exported(tmp_path, "due.html", report).read_text(encoding="utf-8")


def test_a_long_table_says_what_it_leaves_out():
    assert "70 more rows" in notebook_html(replace(REPORT, tables=[replace(TEAMS, rows=TEAMS.rows * 13)]))


def test_small_change_is_not_shown_as_zero():
    assert "<b>0.000123</b>" in notebook_html(
        replace(REPORT, summary=[Figure("Total", Decimal("0.0001234"), "money")])
    )


def test_focus_is_the_same_in_csv_and_parquet(tmp_path):
    usage, tax = csv_rows(exported(tmp_path, "spend.focus.csv"))
    expected = {
        "BilledCost": str(COST),
        "ListCost": "2000.0",
        "PricingQuantity": "7.0",
        "PricingUnit": "Tokens",
        "ChargePeriodStart": "2026-10-31T15:00:00Z",
        "BillingPeriodEnd": "2026-11-30T15:00:00Z",
        "ChargeDescription": "'=input",
        "Tags": '{"team": "a"}',
    }
    assert {name: usage[name] for name in expected} == expected
    assert (tax["BilledCost"], tax["PricingQuantity"], tax["BillingAccountId"]) == ("0.0000001", "", "acme")
    stored, _ = pq.read_table(exported(tmp_path, "spend.parquet")).to_pylist()
    assert list(stored) == list(usage)
    assert (stored["BilledCost"], stored["ChargePeriodStart"]) == (COST, START.astimezone(UTC))


@pytest.mark.parametrize("name", ["a.xlsx", "a.HTML", "a.csv", "a.focus.csv", "a.parquet"])
def test_the_same_bytes_whatever_the_decimal_context(tmp_path, name):
    first = exported(tmp_path, name).read_bytes()
    with decimal.localcontext(prec=3, rounding=decimal.ROUND_UP, traps=[decimal.Inexact]):
        assert exported(tmp_path, name).read_bytes() == first


@pytest.mark.parametrize(
    ("name", "report", "message"),
    [
        ("a.pdf", REPORT, "name the file .xlsx"),
        ("a.csv", {}, "a dict cannot be exported"),
        ("absent/a.csv", REPORT, "cannot be written"),
        ("a.parquet", replace(REPORT, charges=None), "no charges for FOCUS"),
        ("a.csv", replace(REPORT, tables=[]), "no table"),
        (
            "a.xlsx",
            replace(REPORT, tables=[replace(TEAMS, rows=range(2**20))]),
            "more than a worksheet holds",
        ),
    ],
    ids=["suffix", "type", "folder", "focus", "csv", "rows"],
)
def test_a_refusal_leaves_no_file(tmp_path, name, report, message):
    with pytest.raises(InputError, match=message):
        exported(tmp_path, name, report)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", ["bars", "columns", "lines", "waterfall", "heatmap"])
def test_every_kind_of_chart_shows_its_labels(kind):
    drawn = picture(Chart(kind, "Cost\x1b", [Point("a&", 1, "one"), Point("b", Decimal("2.5"), "two")]))
    assert {"Cost\ufffd", "a&", "b"} <= set(texts(drawn.svg))
    assert drawn.png.startswith(b"\x89PNG")
    assert "Nothing to show" in texts(picture(Chart(kind, "Cost", [])).svg)


def test_the_smallest_bars_are_added_up():
    drawn = picture(Chart("bars", "Cost", [Point(f"team {n}", Decimal(n)) for n in range(30)], unit="USD"))
    assert {"11 others", "55.00", "team 11"} <= set(texts(drawn.svg))


def test_an_idle_day_keeps_its_place():
    drawn = picture(Chart("columns", "Cost", [Point(DAY, 1), Point(date(2026, 11, 5), 2)]))
    assert {"3 Nov", "4 Nov", "5 Nov"} <= set(texts(drawn.svg))


def test_a_waterfall_says_when_its_axis_is_cut():
    def remarks(change):
        points = [Point("Computed", 100), Point("Tier", change), Point("Billed", 100 + change)]
        return texts(picture(Chart("waterfall", "Cost", points, unit="USD")).svg)

    assert {"The axis does not start at zero.", "+2.00"} <= set(remarks(2))
    assert "The axis does not start at zero." not in remarks(-70)


def boxes(svg):
    """The left, top, right and bottom edge of each bar."""
    paths = ElementTree.fromstring(svg).findall(".//{*}path")
    return [tuple(map(float, re.findall(r"[\d.]+", path.get("d"))[:4])) for path in paths]


def test_bars_are_drawn_to_scale_on_both_sides_of_zero():
    gain, loss = boxes(picture(Chart("bars", "Change", [Point("a", 30), Point("b", -10)])).svg)
    assert gain[0] == loss[2]
    assert gain[2] - gain[0] == pytest.approx(3 * (loss[2] - loss[0]), abs=0.1)


def test_columns_stack_away_from_zero():
    points = [Point(DAY, 2, "a"), Point(DAY, -1, "b"), Point(DAY, 4, "c")]
    first, below, second = boxes(picture(Chart("columns", "Cost", points)).svg)
    assert (second[3], below[3]) == (first[1], first[3])
    assert second[3] - second[1] == pytest.approx(2 * (first[3] - first[1]), abs=0.3)


def test_a_long_label_keeps_both_ends():
    drawn = picture(Chart("bars", "Cost", [Point("start" + "x" * 500 + "end", 1)]))
    assert any(re.fullmatch("startx{1,30}…x{1,30}end", text or "") for text in texts(drawn.svg))


def test_a_workbook_draws_a_waterfall_from_its_own_cells(tmp_path):
    steps = [Point("=Start", 10), Point("Credit", -25), Point("Fee", 3), Point("End", -12)]
    path = exported(tmp_path, "a.xlsx", replace(REPORT, charts=[Chart("waterfall", "=Summary!A1", steps)]))
    title, _, *rows = openpyxl.load_workbook(path)["Chart data"].iter_rows(max_col=4)
    assert (title[0].value, title[0].data_type) == ("=Summary!A1", "s")
    assert [[cell.value for cell in row] for row in rows] == [
        ["=Start", 0, 0, 10],
        ["Credit", 0, -15, 10],
        ["Fee", -12, -3, 0],
        ["End", 0, -12, 0],
    ]
    drawing = ElementTree.fromstring(zipfile.ZipFile(path).read("xl/charts/chart1.xml"))
    formulas = {node.text for node in drawing.findall(".//{*}f")}
    assert "'Chart data'!$C$3:$C$6" in formulas
    assert all(formula.startswith("'Chart data'!") for formula in formulas)


def test_only_a_png_needs_an_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    drawn = picture(REPORT.charts[0])
    drawn.save(tmp_path / "a.svg")
    with pytest.raises(InputError, match=re.escape("pip install '.[charts]'")):
        drawn.save(tmp_path / "a.png")
    assert [path.name for path in tmp_path.iterdir()] == ["a.svg"]


@pytest.mark.parametrize("cost", ["1E+21", "1E-39"])
def test_parquet_refuses_an_amount_that_it_cannot_hold(tmp_path, cost):
    report = replace(REPORT, charges=lambda: [FocusRow(START, END, "openai", "a", Decimal(cost))])
    with pytest.raises(InputError, match="more digits than a Parquet decimal holds"):
        exported(tmp_path, "a.parquet", report)


def test_parquet_keeps_small_change_and_may_have_no_rows(tmp_path):
    costs = [Decimal("1E-7"), Decimal("1.5E-30")]
    report = replace(REPORT, charges=lambda: [FocusRow(START, END, "é", "a", cost) for cost in costs])
    assert pq.read_table(exported(tmp_path, "it's.parquet", report))["BilledCost"].to_pylist() == costs
    assert pq.read_table(exported(tmp_path, "b.parquet", replace(REPORT, charges=list))).num_rows == 0


AMOUNTS = st.decimals(-(10**15), 10**15, places=12) | st.integers(-3, 3)
PLACES_ALONG = (st.text(), st.dates(date(2026, 1, 1), date(2027, 6, 1)), st.integers(0, 10**6))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(["bars", "columns", "lines", "waterfall", "heatmap"]),
    unit=st.sampled_from(["USD", "JPY", "%", ""]),
    points=st.one_of(st.lists(st.builds(Point, x, AMOUNTS, st.text()), max_size=25) for x in PLACES_ALONG),
)
def test_any_chart_stays_on_its_page(kind, unit, points):
    svg = picture(Chart(kind, "Cost", points, unit=unit)).svg
    _, _, width, height = map(float, ElementTree.fromstring(svg).get("viewBox").split())
    assert not re.search(r'<(path d|polyline points)="[^"]*-', svg)
    assert all(
        left <= right <= width and max(top, bottom) <= height for left, top, right, bottom in boxes(svg)
    )
