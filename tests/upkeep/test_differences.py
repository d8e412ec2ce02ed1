"""`prices diff`, on made-up tables and on the bundled history."""

import json
from decimal import Decimal

import pytest

import billing

TABLE = """format: 1
provider: acme
models:
  small:
    status: active
    prices:
      - from: 2026-01-01
        checked: 2026-01-01
        source: made up
        per_million: {input: 2, output: 8}
        per_thousand: {web_search: 10}
        times_input: {cache_write: 1.25}
        bands: [{above: 1000, multiply: {inputs: 2}}]
        tiers: {fast: {multiply: 2}}
        regions: {eu: {multiply: 1.1}}
        schedule: {timezone: UTC, windows: [{days: sat-sun, percent_off: 50}]}
"""
LATER = (
    "      - {from: 2026-06-01, checked: 2026-06-01, source: made up, per_million: {input: 3, output: 8}}\n"
)
LOG = """timestamp,model,input_tokens,output_tokens
2026-11-09T14:00:00+09:00,gpt-5.6-sol,100000,10000
2026-11-09T14:00:00+09:00,deepseek/deepseek-v4.1-flash-ultrafast,100000,0
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("made up", "still made up", []),
        ("input: 2,", "input: 2.00,", []),
        ("timezone: UTC,", "timezone: UTC, applies_to: output,", [("% off applies only to", None, "output")]),
        ("input: 2,", "input: 3,", [("input per 1M", "2", "3")]),
        (
            "web_search: 10",
            "file_search: 10",
            [("web_search per 1K", "10", None), ("file_search per 1K", None, "10")],
        ),
        ("cache_write: 1.25", "cache_write: 2", [("cache_write per 1M", "2.5", "4")]),
        ("status: active", "status: retired", [("status", "active", "retired")]),
        ("provider: acme", "provider: acme\ncurrency: EUR", [("currency", "USD", "EUR")]),
        ("{inputs: 2}", "{inputs: 2, output: 2}", [("above 1,000 input tokens", "output 8", "output 16")]),
        (
            "fast: {multiply: 2}",
            "flex: {multiply: 0.5}",
            [("fast tier", "input 4, output 16", None), ("flex tier", None, "input 1, output 4")],
        ),
        (
            "{multiply: 2}}",
            "{multiply: 2, long_context: false}}",
            [("fast tier above 1,000", "input 8, output 16", None)],
        ),
        ("{multiply: 2}}", "{multiply: 2, not_in: [eu]}}", [("fast tier not offered in", None, "eu")]),
        ("{multiply: 1.1}", "{multiply: {inputs: 1.1}}", [("region eu", "output 8.8", "output 8")]),
        ("percent_off: 50", "percent_off: 60", [("% off, sat-sun 00:00-24:00 UTC", "50", "60")]),
        (
            "timezone: UTC",
            "timezone: UTC, dated: [{from: 2026-03-06, until: 2026-03-08, percent_off: 50}]",
            [("% off", "0", "50")],
        ),
    ],
)
def test_each_edit_is_reported_once(load, old, new, expected):
    assert old in TABLE
    changes = load(TABLE).diff_prices(load(TABLE.replace(old, new)))
    assert [change[2:5] for change in changes] == expected


def test_a_tier_with_its_own_rates_is_not_reported_when_only_the_standard_rate_moves(load):
    table = TABLE.replace("fast: {multiply: 2}", "fast: {per_million: {input: 5}}")
    changes = load(table).diff_prices(load(table.replace("input: 2,", "input: 3,")))
    assert [change.subject for change in changes] == ["input per 1M"]


def test_two_sets_are_compared_at_all_times(load):
    ended = TABLE + LATER.replace("checked", "until: 2026-07-01, checked")
    changes = [change.to_dict() for change in load(TABLE).diff_prices(load(ended))]
    assert [(each["subject"], each["from"], each["until"]) for each in (changes[0], changes[-1])] == [
        ("input per 1M", "2026-06-01", "2026-07-01"),
        ("price", "2026-07-01", None),
    ]


def test_a_contract_is_a_difference(load):
    terms = (
        "terms: [{provider: acme, from: 2026-02-01, projects: [chat], percent_off: 50, applies_to: output}]"
    )
    changes = load(TABLE).diff_prices(load(TABLE, f"format: 1\ncontract: ours\n{terms}"))
    assert [change[2:5] for change in changes] == [("project chat, standard tier", "output 8", "output 4")]


def test_two_dates():
    assert [
        change[1:5] for change in billing.diff_prices(old_at="2026-08-20T12:00:00Z", new_at="2026-08-21")
    ] == [
        ("gpt-5.6-sol", "input per 1M", "5", "4"),
        ("gpt-5.6-sol", "cache_read per 1M", "0.5", "0.4"),
        ("gpt-5.6-sol", "output per 1M", "30", "20"),
    ]


def test_a_modality_that_costs_the_same_as_text_is_not_listed_apart():
    changes = billing.diff_prices(old_at="2026-11-30", new_at="2026-12-01")
    subjects = [change.subject for change in changes if change.model == "gemini-4-carbon"]
    assert subjects == ["input per 1M", "cache_read per 1M", "output per 1M"]


def test_the_command_exits_with_1_if_anything_differs(cli):
    assert cli("prices", "diff", "2026-12-30", "2026-12-31")[:2] == (0, "No price differs.\n")
    assert cli("prices", "diff", "2026-11-30", "2026-12-01").status == 1
    assert cli("prices", "diff", "2026-11-30", "bundled").status == 2
    assert cli("prices", "diff", "2026-11-31", "2026-12-01").status == 2


def test_a_side_that_is_also_in_the_environment_counts_on_its_own_side_only(cli, tmp_path, monkeypatch):
    (tmp_path / "acme.yaml").write_text(TABLE)
    monkeypatch.setenv("BILLING_TABLES", str(tmp_path))
    changes = json.loads(cli("prices", "diff", "bundled", tmp_path, "--json").out)["changes"]
    assert [(each["model"], each["old"], each["new"]) for each in changes] == [
        ("small", None, "input 2, output 8")
    ]


def log_cost(cli, tmp_path, old, new):
    (tmp_path / "usage.csv").write_text(LOG)
    return json.loads(cli("prices", "diff", old, new, "--log", tmp_path / "usage.csv", "--json").out)["log"]


def test_a_log_is_priced_at_both_dates_and_keeps_its_own_discount_windows(cli, tmp_path):
    cost = log_cost(cli, tmp_path, "2026-11-30", "2026-12-01")
    assert [(each["old"], each["new"]) for each in cost["models"]] == [("0.6", "0.8"), ("0.015", "0.015")]
    assert (cost["totals"][0]["change"], cost["left_out"]) == ("0.2", 0)


def test_a_request_with_no_price_on_one_side_is_left_out_of_both(cli, tmp_path):
    cost = log_cost(cli, tmp_path, "2026-12-01", "2026-10-01")
    assert [(each["requests"], each["change"]) for each in cost["totals"]] == [(1, "-0.2")]
    assert (cost["left_out"], cost["reasons"][0]["side"]) == (1, "new")


def test_what_a_contract_saves(load, tmp_path):
    (tmp_path / "usage.csv").write_text(LOG)
    contract = load(
        "format: 1\ncontract: ours\nterms: [{provider: openai, from: 2026-01-01, percent_off: 10}]"
    )
    assert billing.cost_of_change(contract, tmp_path / "usage.csv").totals[0].change == Decimal("-0.06")
