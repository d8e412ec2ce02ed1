"""A statement with a line for each request."""

import json
from decimal import Decimal

import polars as pl
import pytest

import billing
from billing.reconciliation import by_request

MODEL = "deepseek/deepseek-v4.1-flash-ultrafast"
AT = "2026-11-09T02:00:00Z"  # 11:00 in Seoul: 30% off, so each request costs $0.0294
HEADER = "job_id,timestamp,served_model,provider,status,prompt_tokens,completion_tokens,cost_usd"
USAGE = [f"{name},{AT},{MODEL},100000,10000" for name in "abc"]


def line(name, cost="0.029400", output=10_000):
    return f"{name},{AT},{MODEL},some-route,200,100000,{output},{cost}"


def found(result):
    return [(each.cause, each.amount, each.request_ids) for each in result.findings]


def test_a_clean_statement(causes, log, write):
    usage = log(*USAGE, f"x,{AT},gpt-5.6-sol,5,5", f"r,{AT},{MODEL},9,0,,,,,429")
    assert causes(usage, write(HEADER, *map(line, "abc"), f"r,{AT},{MODEL},,429,,,")) == {}
    result = causes.result
    assert (result.grain, result.requests, result.providers) == (("request",), 3, ("opengateway",))
    assert result.outside[0].reason == "another provider"


@pytest.mark.parametrize(
    ("lines", "cause", "amount", "ids"),
    [
        ([line("c", "0.042000")], "schedule", "0.0126", ("c",)),
        ([line("c", "0.037800", output=20_000)], "quantity", "0.0084", ("c",)),
        ([], "quantity", "-0.0294", ("c",)),
        ([line("c"), line("z")], "quantity", "0.0294", ("z",)),
        ([line("c"), line("c")], "duplicate_line", "0.0294", ("c",)),
        ([line("c"), line("r")], "quantity", "0.0294", ("r",)),
        ([line("c"), line("c", "-0.01")], "credit", "-0.01", ()),
        ([line("c", "0.031317")], "unexplained", "0.001917", ("c",)),
    ],
)
def test_each_difference_names_its_request(causes, log, write, lines, cause, amount, ids):
    causes(log(*USAGE, f"r,{AT},{MODEL},,,,,,,529"), write(HEADER, line("a"), line("b"), *lines))
    assert found(causes.result) == [(cause, Decimal(amount), ids)]


def test_json_lines_and_overlapping_files(causes, log, write):
    rows = (dict(zip(HEADER.split(","), line(name).split(","), strict=True)) for name in "bc")
    statement = [write(HEADER, line("a"), line("b")), write(*map(json.dumps, rows), suffix=".jsonl")]
    assert causes(log(*USAGE), statement) == {}
    assert causes.result.billed == Decimal("0.0882")


@pytest.fixture
def pages(save):
    rows = (dict(zip(HEADER.split(","), line(name).split(","), strict=True)) for name in "abc")
    return [save({"data": [row], "has_more": row["job_id"] != "c"}) for row in rows]


def test_a_statement_in_several_page_files_reconciles(log, pages):
    for given in (pages, pages[::-1]):
        result = billing.reconcile(log(*USAGE), given)
        assert (result.reconciled, result.billed) == (True, Decimal("0.0882"))


def test_a_statements_last_page_may_be_empty(log, pages, save):
    assert billing.reconcile(log(*USAGE[:2]), [*pages[:2], save({"data": [], "has_more": False})]).reconciled


def test_a_file_of_a_statement_may_have_only_requests_that_were_not_logged(log, pages, tmp_path):
    row = dict(zip(HEADER.split(","), line("d").split(","), strict=True))
    pl.DataFrame([row]).write_parquet(path := tmp_path / "more.parquet")
    result = billing.reconcile(log(*USAGE), [*pages, path])
    assert [finding.lines for finding in result.findings] == [(f"{path}, request d",)]


def test_a_statement_that_lacks_its_last_page_does_not_reconcile(log, pages):
    result = billing.reconcile(log(*USAGE[:2]), pages[:2])
    assert (result.reconciled, result.difference) == (False, 0)
    (problem,) = result.problems
    assert problem.startswith(str(pages[1])) and "has_more" in problem


def test_a_log_with_no_costs_among_the_pages_is_refused(log, pages, save):
    with pytest.raises(billing.InputError, match="wrong way round"):
        billing.reconcile(log(*USAGE), [*pages, save({"id": "d", "model": MODEL, "input_tokens": 1})])


def test_ids_and_costs_alone_will_do(causes, log, write):
    assert causes(log(*USAGE), write("request_id,cost", "a,0.0294", "b,0.0294", "c,0.0420")) == {
        "schedule": "0.0126"
    }


def test_a_log_without_ids_is_compared_by_totals(causes, log, write):
    assert causes(log(*(row[1:] for row in USAGE)), write(HEADER, *map(line, "abc"))) == {}
    assert "totals are compared" in causes.result.notes[0]


def test_an_unreadable_cost_and_a_wrong_total_are_problems(causes, log, write):
    causes(log(*USAGE), write(HEADER, line("a"), line("b"), line("c", "free")))
    assert "line 4" in causes.result.problems[0]
    causes(log(*USAGE), write(HEADER, *map(line, "abc"), "Total,,,,,,,5.00"))
    assert "add up to 0.0882" in causes.result.problems[0]


@pytest.mark.parametrize("apart", [0, 100])
def test_a_platform_fee_passes_only_when_declared(causes, log, write, load, monkeypatch, apart):
    monkeypatch.setattr(by_request, "MOST_APART", apart)
    usage, statement = log(*USAGE), write(HEADER, *(line(name, "0.030282") for name in "abc"))
    assert causes(usage, statement) == {"rate": "0.002646"}
    assert causes.result.findings[0].requests == 3
    assert causes(usage, statement, load(causes.result.suggested_contract)) == {}
    assert causes(usage, statement, tolerance="5%") == causes(usage, statement, tolerance="0.001") == {}
