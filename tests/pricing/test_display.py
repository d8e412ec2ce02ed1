import subprocess
import sys
from decimal import Decimal

from billing.render.page import notebook_html
from billing.render.report import Column, Figure, Report, Table
from billing.render.text import report_text, table_lines

TEAM_AND_COST = [Column("Team"), Column("Cost")]


def test_a_text_table_aligns_wide_characters_and_holds_no_control_character():
    table = Table("", TEAM_AND_COST, [["검색팀", "$1.00"], ["a\x1b[2J", "$10.00"]])
    assert table_lines(table, "") == ["Team      Cost", "검색팀   $1.00", "a [2J   $10.00"]
    assert '<td class="number">$1.00</td>' in notebook_html(Report("", "", "", tables=[table]))


def test_notes_keep_markup_as_text_and_show_names_as_code():
    assert "set <code>&lt;n&gt;</code>" in notebook_html(Report("", "", "", notes=["set `<n>`"]))


def test_an_exact_column_has_every_digit_with_the_points_in_line():
    rows = [[Decimal("1234.5000")], [Decimal("-0.0000012")], ["unknown"]]
    table = Table("", [Column("Cost", "exact")], rows, [Decimal(7)])
    assert table_lines(table, "USD") == [
        "   Cost (USD)",
        "1,234.50",
        "   −0.0000012",
        "      unknown",
        "    7.00",
    ]
    tiny = Table("", [Column("Cost", "exact")], [[Decimal("1E-40")]])
    assert table_lines(tiny, "USD")[1] == "0." + "0" * 39 + "1"


def test_what_is_empty_leaves_no_trace():
    report = Report("", "May", "", [Figure("Total", Decimal(2), "money")], [Table("", TEAM_AND_COST, [])])
    assert report_text(report) == "May\n\nTotal  2.00"
    assert table_lines(report.tables[0], "") == ["Team  Cost"]
    assert not any(tag in notebook_html(report) for tag in ("<h3", "<h4", "<details"))


def test_a_notebook_cell_loads_nothing_to_draw_with():
    program = (
        "import sys; from billing.render import page, report; page.notebook_html(report.Report('', '', '')); "
        "sys.exit('billing.render.charts' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
