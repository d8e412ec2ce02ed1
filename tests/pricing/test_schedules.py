import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

import billing

TABLE = """
format: 1
provider: acme
models:
  timed:
    prices:
      - from: 2026-01-01
        checked: 2026-01-01
        source: made up
        per_million: {input: 100, output: 100}
        per_thousand: {web_search: 1}
        schedule:
          timezone: America/New_York
          applies_to: inputs
          windows:
            - {days: sun, from: "22:00", to: "06:00", percent_off: 40}
            - {days: Sunday, from: "01:30", to: 2:30, percent_off: 20}
            - {days: [tue, thu-fri], percent_off: 10}
          holidays: [{date: 2026-12-25, percent_off: 90}, {date: 2026-12-31, percent_off: 0}]
          dated: [{from: 2026-12-25T12:00:00-05:00, until: 2026-12-25T12:00:30-05:00, percent_off: 100}]
"""


@pytest.mark.parametrize(
    ("at", "percent_off"),
    [
        ("2026-06-07T21:59:59.999999-04:00", 0),
        ("2026-06-07T22:00:00-04:00", 40),
        ("2026-06-08T05:59:59-04:00", 40),  # Monday morning, in Sunday's window
        ("2026-06-08T06:00:00-04:00", 0),
        ("2026-06-08T23:00:00-04:00", 0),
        ("2026-06-09T00:00:00-04:00", 10),
        ("2026-06-10T00:00:00-04:00", 0),
        ("2026-06-13T03:59:59Z", 10),  # still Friday in New York
        ("2026-03-08T01:59:59-05:00", 20),  # the clocks jump from 02:00 to 03:00, past the window's end
        ("2026-03-08T03:00:00-04:00", 0),
        ("2026-11-01T01:45:00-04:00", 20),  # the clocks go back, and the window opens twice
        ("2026-11-01T01:00:00-05:00", 0),
        ("2026-11-01T01:30:00-05:00", 20),
        ("2026-11-01T02:30:00-05:00", 0),
        ("2026-12-24T23:59:59-05:00", 10),
        ("2026-12-25T00:00:00-05:00", 90),
        ("2026-12-25T12:00:29-05:00", 100),
        ("2026-12-25T12:00:30-05:00", 90),
        ("2026-12-31T12:00:00-05:00", 0),
    ],
)
def test_the_discount_at_a_time(load, at, percent_off):
    catalog = load(TABLE)
    moment = datetime.fromisoformat(at)
    for when in (at, moment, moment.astimezone(ZoneInfo("America/New_York"))):
        cost = catalog.price("timed", input_tokens=1, output_tokens=1, web_searches=1, at=when)
        assert [line.amount * 10**6 for line in cost.lines] == [100 - percent_off, 100, 1000]


def test_remembered_cards_agree_with_the_clock_all_year(load):
    catalog = load(TABLE)
    tariff = catalog.tariff("timed")
    start = int(datetime.fromisoformat("2026-01-01T00:00Z").timestamp())
    for at in range(start, start + 366 * 86_400, 900):
        assert catalog.price("timed", input_tokens=1, at=at).card is tariff.card(at)


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize("dropped", ["nothing", "holidays:", "windows:"])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2026-10-31T05:00Z", "2026-11-02T11:00Z"),
        ("2026-12-24T05:00Z", "2026-12-25T17:00Z"),
        ("2026-12-25T17:00Z", "2026-12-26T06:00Z"),
        ("2026-12-25T17:00:10Z", "2026-12-26T05:00:10Z"),
    ],
)
def test_edges_are_exactly_the_changes_inside_a_span(load, dropped, start, end):
    table = yaml.safe_load(TABLE.replace("2:30", '"02:30"'))
    table["models"]["timed"]["prices"][0]["schedule"].pop(dropped.rstrip(":"), None)
    tariff = load(json.dumps(table, default=str)).tariff("timed")
    start, end = instant(start), instant(end)
    steps = range(start + 10, end, 10)
    changes = [at for at in steps if tariff.moment(at) != tariff.moment(at - 1)]
    assert tariff.edges(start, end) == changes


def test_a_version_that_starts_at_either_end_of_a_span_is_not_inside_it(load):
    tariff, first = load(TABLE).tariff("timed"), instant("2026-01-01T00:00Z")
    assert tariff.edges(first, first + 60) == tariff.edges(first - 60, first) == []
    assert tariff.edges(first - 1, first + 1) == [first]


@pytest.mark.parametrize(("last", "said"), [("2027-10-07T23:59:59Z", False), ("2027-10-08T00:00:00Z", True)])
def test_a_request_after_the_last_known_holiday_says_so(tmp_path, last, said):
    rows = (f"{at},deepseek-v4-pro,1,1\n" for at in ("2027-10-02T00:00:00Z", last))
    (log := tmp_path / "log.csv").write_text("timestamp,model,input_tokens,output_tokens\n" + "".join(rows))
    for priced in (billing.price("deepseek-v4-pro", input_tokens=1, at=last), billing.price_log(log)):
        assert any("no holiday after 2027-10-07" in note for note in priced.assumptions) == said
