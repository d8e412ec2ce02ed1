from datetime import datetime
from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from billing import InputError
from billing.reading.cells import Cells
from billing.reading.database import identifier, literal, open_database
from billing.reading.numbers import read_amount, read_count
from billing.reading.times import read_time, zone

db = open_database()


def column(*texts):
    listed = ", ".join(map(literal, texts))
    return f"(FROM unnest([{listed}]::VARCHAR[]) WITH ORDINALITY AS cells(cell, place))"


def instant(*options, **named):
    return lambda cells: cells.times("cell", *options, **named)


def count(mark=None):
    return lambda cells: cells.counts("cell", mark)


def amount(mark=None):
    return lambda cells: cells.amounts("cell", mark)


def read(reading, *texts):
    value, problem = reading(Cells(db, column(*texts)))
    return db.sql(f"SELECT {value}, {problem} FROM {column(*texts)} ORDER BY place").fetchall()


def values(reading, *texts):
    return {
        text: problem or value for text, (value, problem) in zip(texts, read(reading, *texts), strict=True)
    }


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


def test_one_instant_in_every_spelling():
    spellings = [
        "2026-11-23T15:04:00Z",
        "2026-11-23 15:04:00+00",
        "2026-11-23T15:04:00.999999999Z",
        "2026-11-23t15:04:00z",
        "2026-11-24T00:04:00+09:00",
        "2026-11-23T11:34:00-0330",
        "2026-11-23 10:04:00 -0500",
        "2026-11-23T15:04Z",
        "2026-11-23 15:04",
        "2026-11-23 15:04:00,123",
        "2026-11-23 15:04:00 UTC",
        "2026-11-23 15:04:00 +0000 UTC",
        "20261123T150400Z",
        "2026/11/23 15:04:00",
        "23/11/2026 15:04",
        "23.11.2026, 15:04:00",
        "11/23/26 3:04 PM",
        "23-Nov-26 15:04",
        "Mon, 23 Nov 2026 15:04:00 GMT",
        "November 23rd, 2026 at 3:04\u202fpm",
        "Nov 23, 2026, 4:04 PM GMT+1",
        " 1795446240 ",
        "1795446240",
        "1795446240.9",
        "1795446240999",
        "1795446240999999",
        "1795446240999999999",
        "1.795446240e+09",
        "46349.62777778",
    ]
    assert values(instant(), *spellings) == dict.fromkeys(spellings, at("2026-11-23T15:04Z"))


def test_a_time_with_no_offset_is_in_the_named_zone():
    local = ["2026-11-23", "20261123", "46349", "23 Nov 2026", "11/23/2026 12:00 AM", "2026-11-22T15:00:00Z"]
    midnight = at("2026-11-23T00:00+09:00")
    assert values(instant("Asia/Seoul"), *local) == dict.fromkeys(local, midnight)


def test_an_hour_that_the_clocks_repeat_is_the_later_one():
    [(value, _)] = read(instant("America/New_York"), "2026-11-01 01:30:00")
    assert value == at("2026-11-01T01:30-05:00")


@pytest.mark.parametrize(
    ("text", "order", "reason"),
    [
        ("03/04/2026", None, "--date-order"),
        ("3.4.26 10:00", None, "--date-order"),
        ("04/13/2026", "dmy", "day first"),
        ("1.79545E+09", None, "lost digits"),
    ],
)
def test_a_doubtful_date_says_why(text, order, reason):
    [(value, problem)] = read(instant(order=order), text)
    assert value is None
    assert problem.startswith(f"'{text}' ")
    assert reason in problem


def test_what_is_no_instant_is_a_problem():
    texts = [
        "2026-02-30",
        "2026-11-23 25:00",
        "2026-11-23 10:00 IST",
        "infinity",
        "0",
        "12",
        "2026-11",
        "10:00",
    ]
    texts += [
        "9999-12-31",
        "13:00 PM",
        "2026-11-23 13:00 PM",
        "2026-11-23T10:00:00+25:00",
        "9" * 19,
        "31/31/2026",
    ]
    assert all(value is None and problem for value, problem in read(instant(), *texts))


@pytest.mark.parametrize(
    ("texts", "order"),
    [
        (["03/04/2026", "13/04/2026"], "dmy"),
        (["03/04/2026", "4/13/26 10:00"], "mdy"),
        (["03/04/2026", "2026-04-13"], None),
        (["13/04/2026", "04/13/2026"], None),
    ],
)
def test_a_column_proves_its_date_order(texts, order):
    assert Cells(db, column(*texts)).date_order("cell") == order


def test_proof_of_the_date_order_may_come_late():
    source = "(SELECT IF(n < 30000, '03/04/2026', '13/04/2026') AS cell FROM range(30001) t(n))"
    assert Cells(db, source).date_order("cell") == "dmy"
    assert read(instant(order="dmy"), "03/04/2026") == [(at("2026-04-03T00:00Z"), None)]


def test_counts():
    texts = [
        "83685",
        "83685.0",
        "83685.000",
        "83,685",
        "83\xa0685",
        "83'685",
        "8.3685e4",
        "8.3685E+04",
        "83685,0",
    ]
    texts += ["83685 tokens", "83,685.00", "83.685,00", "836850e-1", "83685." + "0" * 40]
    assert values(count(), *texts) == dict.fromkeys(texts, 83685)
    assert values(count(), "0E-6176", "0.000") == {"0E-6176": 0, "0.000": 0}
    assert read(count(","), "12.000") == [(12000, None)]
    assert read(count("."), "12.000") == [(12, None)]


def test_a_count_is_never_rounded_or_guessed():
    texts = [
        "1.5",
        "-1",
        "15e-1",
        "1e-30",
        "0x10",
        "1_000",
        "12.000",
        "1.234",
        "inf",
        "#N/A",
        "1e30",
        "$5",
        "12k",
    ]
    texts += ["1." + "0" * 30 + "1", "9" * 19, "1,23", "true", "1 2"]
    assert all(value is None and problem for value, problem in read(count(), *texts))


def test_amounts_keep_the_digits_written():
    expected = {
        "3.60": "3.60",
        "$1,234.50": "1234.50",
        "($1,234.50)": "-1234.50",
        "$ (5.00)": "-5.00",
        "-$5.00": "-5.00",
        "5.00-": "-5.00",
        "−0.25": "-0.25",
        "1.234,50 €": "1234.50",
        "1\u202f234,5": "1234.5",
        "USD 12": "12",
        "1,23,456.7": "123456.7",
        "0E-6176": "0E-6176",
        "1.5e-07": "1.5e-07",
        "0.125": "0.125",
        ".5": ".5",
        "0." + "1234567890" * 6: "0." + "1234567890" * 6,
    }
    found = values(amount(), *expected)
    assert [Decimal(each).as_tuple() for each in found.values()] == [
        Decimal(each).as_tuple() for each in expected.values()
    ]


def test_what_is_no_amount_is_a_problem():
    texts = [
        "1.234",
        "1,234",
        "about 5",
        "(5",
        "--5",
        "-(5)",
        "1$2",
        "1.2.3",
        "5%",
        "1e999",
        "inf",
        "#DIV/0!",
        ".",
    ]
    assert all(value is None and problem for value, problem in read(amount(), *texts))
    assert "another decimal mark" in values(amount("."), "12,5")["12,5"]


@pytest.mark.parametrize(
    ("texts", "mark", "value"),
    [
        (["1.234", "0.5"], ".", "1.234"),
        (["1.234", "12,5"], ",", "1234"),
        (["1.234", "1.000.000"], ",", "1234"),
        (["1,234", "$5.00"], ".", "1234"),
        (["1,234", "0,125"], ",", "1.234"),
        (["1.234", "7"], None, None),
        (["1.234", "1,5", "1.5"], None, None),
    ],
)
def test_a_column_proves_its_decimal_mark(texts, mark, value):
    assert Cells(db, column(*texts)).decimal_mark("cell") == mark
    assert read(amount(mark), texts[0])[0][0] == value


@pytest.mark.parametrize("reader", [instant, count, amount])
def test_an_absent_cell_is_no_problem(reader):
    assert set(read(reader(), None, "", " ", "NaN", "null", "--", "N/A")) == {(None, None)}


def test_currency():
    source = column("12 €", "US$5", "$5", "GBP 1", "5", "0E-6176", "NAN")
    found = db.sql(f"SELECT {Cells(db, source).currencies('cell')} FROM {source} ORDER BY place").fetchall()
    assert [code for (code,) in found] == ["EUR", "USD", "$", "GBP", None, None, None]


@settings(max_examples=20)
@given(st.lists(st.text("0123456789.,-+eE() $:/TZ", max_size=22), min_size=1, max_size=50))
def test_any_text_is_read_or_refused(texts):
    for reading in (instant(), count(), amount()):
        for value, problem in read(reading, *texts):
            assert value is None or (problem is None and Decimal(value).is_finite())


@given(st.text(min_size=1))
def test_text_stays_text_in_sql(text):
    assert db.sql(f"SELECT {literal(text)} AS {identifier('a' + text)}").fetchall() == [(text,)]


def parsed(parse, text):
    try:
        return parse(text)
    except InputError:
        return None


def joined(*choices):
    return ["".join(parts) for parts in product(*choices)]


@pytest.mark.parametrize("mark", [None, ".", ","])
def test_a_cast_gives_what_the_parser_would(mark):
    days = ["2026-03-08", "2026-11-01", "2026-02-30", "2100-01-01"]
    clocks = ["", "T01:30:00", " 02:30:00", "T24:00:00", "T23:59:60", "T10:00:00.9999999", "T10:00:00.5"]
    texts = joined(days, clocks, ["", "Z", "-03", "+05:45", "+15:00"])
    texts += joined(
        ["", "-"], ["0", "012", "1792065600", "9" * 16], ["", ".0", ".000", ".5", ",50"], ["", "e-7"]
    )
    for reading, parse in [
        (instant("America/New_York"), lambda text: read_time(text, zone("America/New_York"))),
        (count(mark), lambda text: read_count(text, mark)),
        (amount(mark), lambda text: read_amount(text, mark)),
    ]:
        cast = [value and Decimal(value) for value, _ in read(reading, *texts)]
        assert cast == [parsed(parse, text) for text in texts]
