import csv
import gzip
import io
from dataclasses import replace
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from billing.errors import InputError
from billing.reading.database import open_database
from billing.reading.headings import plain_name
from billing.reading.inputs import examine
from billing.reading.sheets import open_sheets

db = open_database()

CLEAN = "day,model,cost\n2026-11-03,sol,1.50\n2026-11-04,luna,2\n"
ROWS = [("2026-11-03", "sol", "1.50"), ("2026-11-04", "luna", "2")]


def is_header(names):
    return {"day", "cost"} <= set(names)


def opened(folder, content, name="costs.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return open_sheets(db, replace(examine(path), label=name), is_header, "a day and a cost")[0]


def select(sheet, columns="day, model, cost"):
    return db.sql(f"SELECT {columns} FROM {sheet.sql}").fetchall()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


SAVED_AS = {
    "clean": (CLEAN, [2, 3]),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), [2, 3]),
    "byte order mark": ("\ufeff" + CLEAN, [2, 3]),
    "windows": (CLEAN.replace("\n", "\r\n"), [2, 3]),
    "old mac": (CLEAN.replace("\n", "\r"), [2, 3]),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), [2, 3]),
    "no last line end": (CLEAN.rstrip(), [2, 3]),
    "semicolons": (CLEAN.replace(",", ";"), [2, 3]),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3]),
    "declared separator": ("sep=^\n" + CLEAN.replace(",", "^"), [3, 4]),
    "spaces": (CLEAN.replace(",", " , "), [2, 3]),
    "spaces around quotes": (CLEAN.replace("sol", '  "sol" '), [2, 3]),
    "padding": (CLEAN.replace("sol", "sol\0\xa0"), [2, 3]),
    "headings": (CLEAN.replace("day,model,cost", "DAY , Model,Cost"), [2, 3]),
    "title": ('Costs, by "day"\n\n' + CLEAN, [4, 5]),
    "title of two lines": ('"Costs\nby day"\n' + CLEAN, [4, 5]),
    "empty rows": (CLEAN.replace("1.50\n", "1.50\n\n  \n") + ",,\n\n", [2, 5]),
    "separator row": (CLEAN.replace("1.50\n", "1.50\n,,\n"), [2, 4]),
    "empty columns": ("".join(f",{line},,\n" for line in CLEAN.splitlines()), [2, 3]),
    "repeated header": (CLEAN.replace("1.50\n", "1.50\n\ufeffDay,model,cost\n"), [2, 4]),
    "totals": (CLEAN + "Total,,3.50\n", [2, 3]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, way):
    content, lines = SAVED_AS[way]
    sheet = opened(tmp_path, content)
    assert list(sheet.columns) == ["day", "model", "cost"]
    assert select(sheet) == ROWS
    assert select(sheet, "_line, _problem") == [(line, None) for line in lines]


def test_a_name_is_not_a_pattern(tmp_path):
    (tmp_path / "it's 1.csv").write_text("day,model,cost\nx,y,z\nx,y,z\n")
    assert select(opened(tmp_path, CLEAN, "it's [1].csv")) == ROWS


def test_totals_are_kept_apart_but_a_team_called_total_is_data(tmp_path):
    sheet = opened(tmp_path, "team,day,cost\nTotal,2026-11-03,1\n,Grand total:,$1.00\n")
    assert select(sheet, "team") == [("Total",)]
    assert sheet.totals == [(3, {"day": "Grand total:", "cost": "$1.00"})]


def test_each_broken_line_is_a_row_with_its_problem(tmp_path):
    lines = ["day,model,cost", "a,b", "a,b,1,5", 'a,"b,1', "a,b,2", 'a,"two', 'lines",3', 'a,"b,4', "a,b,5"]
    rows = select(opened(tmp_path, "\n".join(lines)), "_line, cost, left(_problem, 20)")
    assert rows == [
        (2, None, "the line has 2 cells"),
        (3, None, "the line has 4 cells"),
        (4, None, "a quoted cell is not"),
        (5, "2", None),
        (6, "3", None),
        (8, None, "a quoted cell is not"),
        (9, "5", None),
    ]


@pytest.mark.parametrize("last", ["a,b", "a,b,1,5", 'a,"b,1', 'a,b,"1', 'a,"b"c,1', "a,b,1,,5"])
def test_a_broken_line_far_down_is_found(tmp_path, last):
    sheet = opened(tmp_path, "day,model,cost\n" + "a,b,1\n" * 5000 + last + "\n")
    assert select(sheet, "count(cost), list(_line) FILTER (_problem IS NOT NULL)") == [(5000, [5002])]


@pytest.mark.parametrize("quote", ["", '"'])
def test_odd_rows_all_through_a_long_file_keep_every_line_number(tmp_path, quote):
    odd = ["", ",,", "Total,,5", "Day,Model,Cost", 'a,"two\nlines",{line}', "a,b", 'a,"b,1']
    lines, expected, line = ["day,model,cost"], [], 2
    for number in range(60_000):
        text = odd[number // 997 % len(odd)] if number % 997 == 0 else f"a,{quote}model{quote},{{line}}"
        lines.append(text.format(line=line))
        expected += [(line, str(line) if "{" in text else None)] if text.startswith("a") else []
        line += 1 + text.count("\n")
    assert select(opened(tmp_path, "\n".join(lines)), "_line, cost") == expected


def test_a_quote_that_is_never_closed_spoils_only_its_own_line(tmp_path):
    sheet = opened(tmp_path, 'day,model,cost\na,"b\n' + "a,b,1\n" * 30_000 + "\na,b\n" + "a,b,1\n" * 30_000)
    assert select(sheet, "count(cost), max(_line)") == [(60_000, 60_004)]
    assert select(sheet, "list(_line ORDER BY _line) FILTER (_problem IS NOT NULL)") == [([2, 30_004],)]


def test_a_stray_byte_order_mark_hides_no_row(tmp_path):
    assert select(opened(tmp_path, "day,model,cost\n\n\ufeff,b,1\n"), "cost") == [("1",)]


def test_a_long_cell(tmp_path):
    assert select(opened(tmp_path, f"day,model,cost\na,{'é' * 3_000_000},1\n"), "length(model)") == [
        (3_000_000,)
    ]


def test_a_header_alone_has_no_rows(tmp_path):
    assert select(opened(tmp_path, "day,model,cost")) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("when,what\n1,2\n", "no header row with a day and a cost .* when, what"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN + "a,b,1\n" * 5000 + "a,é,1\n").encode("latin-1"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (CLEAN + "cost,model,day\n", "line 4: a second header"),
        ("x" * 9_000_000, "over 8 MiB"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=f"costs.csv.*{message}"):
        opened(tmp_path, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        open_sheets(db, tmp_path / "absent.csv", is_header, "a day")


def test_a_workbook(tmp_path):
    table = [
        [],
        [None, "Costs"],
        [None, "Day", "Model", "Cost"],
        [None, datetime.fromisoformat("2026-11-03T10:00:05"), "sol", 0.1 + 0.2, None, "a remark"],
        [],
        [None, "2026-11-04", 12000.0, "#DIV/0!"],
        [None, "2026-11-05", None, 1.5e-9],
        [None, "Total", None, 0.3],
    ]
    sheet = opened(tmp_path, workbook(Notes=[["Read me"]], Empty=[], Data=table, Hidden=table), "costs.xlsx")
    assert select(sheet, "_line, day, model, cost") == [
        (4, "2026-11-03T10:00:05", "sol", "0.3"),
        (6, "2026-11-04", "12000", "#DIV/0!"),
        (7, "2026-11-05", None, "0.0000000015"),
    ]
    assert sheet.place(4) == "costs.xlsx, sheet Data, row 4"


def test_no_worksheet_is_left_out_unsaid(tmp_path):
    table = [["day", "model", "cost"], *ROWS]
    (tmp_path / "costs.xlsx").write_bytes(workbook(May=table, June=table))
    assert [select(sheet) for sheet in open_sheets(db, tmp_path / "costs.xlsx", is_header, "a day")] == [
        ROWS,
        ROWS,
    ]


def test_names():
    headings = ["Input Tokens ", "inputTokens", "INPUT_TOKENS", "input.tokens", "_input-tokens"]
    assert {plain_name(heading) for heading in headings} == {"input_tokens"}


def test_repeated_and_wordless_headings(tmp_path):
    sheet = opened(tmp_path, '#,day,cost,Cost,"a""; DROP"\n1,2,3,4,5\n')
    assert list(sheet.columns) == ["column_1", "day", "cost", "cost_2", "a_drop"]


@given(
    rows=st.lists(st.tuples(*[st.text('ab,;"\né ', max_size=4)] * 3), max_size=5),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_csv_writer_wrote_comes_back_with_its_lines(tmp_path_factory, rows, separator, ending):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator=ending)
    writer.writerow(["day", "model", "cost"])
    expected = []
    for row in rows:
        if "".join(row).strip():
            expected.append((stream.getvalue().count("\n") + 1, *(cell.strip(" ") or None for cell in row)))
        writer.writerow(row)
    sheet = opened(tmp_path_factory.getbasetemp(), stream.getvalue())
    assert select(sheet, "_line, day, model, cost") == expected
