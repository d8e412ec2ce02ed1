"""The command and the displays, on the example month."""

import json
import re
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

import billing

MONTH = Path(__file__).parents[2] / "examples" / "month"
USAGE, INVOICE = MONTH / "usage.jsonl", MONTH / "invoice.csv"
PLANTED = {
    "credit": "-2.50",
    "rate": "1.5121819",
    "tier": "1.174902",
    "duplicate_line": "0.590844",
    "cache": "0.3033522",
    "web_search": "0.19",
    "period_boundary": "0",
}
REQUEST = "a,2026-11-09T10:00:00Z,gpt-5.6-sol,100000,10000"


@pytest.fixture(scope="module")
def result():
    return billing.reconcile(USAGE, INVOICE)


def test_every_planted_error_is_found_to_the_last_digit(result):
    found = {cause: amount for cause, amount in result.by_cause.items() if cause != "rounding"}
    assert found == {cause: Decimal(amount) for cause, amount in PLANTED.items()}
    assert {f.cause: f.requests for f in result.findings if f.request_ids} == {
        "rate": 9, "tier": 3, "cache": 5, "period_boundary": 1
    }  # fmt: skip


def test_json(cli):
    status, out, _ = cli("reconcile", "--usage", USAGE, "--invoice", INVOICE, "--json")
    report = json.loads(out)
    assert (status, report["status"]) == (1, "differences")
    difference = Decimal(report["billed"]) - Decimal(report["computed"])
    assert sum(Decimal(finding["amount"]) for finding in report["findings"]) == difference


def test_the_summary_leads_with_the_verdict_and_the_largest_cause(cli, tmp_path):
    status, out, _ = cli("reconcile", "--usage", USAGE, "--invoice", INVOICE, "-o", tmp_path / "out.xlsx")
    assert status == 1 and out.startswith("Not reconciled: billed $96.44, computed $95.16;")
    assert out.index("Credit") < out.index("Rate") < out.index("Tier ")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").sheetnames


def test_the_first_chart_is_the_waterfall(result, tmp_path):
    result.chart().save(tmp_path / "steps.svg")
    assert "From computed to billed" in (tmp_path / "steps.svg").read_text(encoding="utf-8")


def test_exit_statuses(cli, log, write):
    invoice = write("date,amount", "2026-11-09,0.60")
    assert cli("reconcile", "--usage", log(REQUEST), "--invoice", invoice).status == 0
    status, out, err = cli("reconcile", "--usage", log(REQUEST), "--invoice", "absent.csv")
    assert (status, out) == (2, "") and "absent.csv" in err


def test_frames(result):
    findings, matches = result.to_frame(), result.matches_frame()
    assert findings["amount"].sum() == matches["difference"].sum() == result.difference
    assert (matches["billed"].sum(), matches["computed"].sum()) == (result.billed, result.computed)


def test_an_invoices_text_stays_text(log, write):
    invoice = write(
        "date,amount,description", "2026-11-09,0.60,", '2026-11-09,1.00,"<b>fee\x1b[2J\nReconciled"'
    )
    result = billing.reconcile(log(REQUEST), invoice)
    assert "<b>fee" not in result._repr_html_() and "&lt;b&gt;fee" in result._repr_html_()
    assert "\x1b" not in str(result) and "\nReconciled" not in str(result)


def test_a_broken_character_in_a_line_item_can_be_printed(log, page, save):
    result = billing.reconcile(log(REQUEST), save(page({"2026-11-09": [("a \ud800 charge", 1)]})))
    assert b"'a ? charge'" in str(result).encode()


def test_the_printed_figures_add_up(result):
    verdict, table, findings, *_ = str(result).replace("−", "-").split("\n\n")
    *steps, billed = map(Decimal, re.findall(r"-?\d+\.\d+", table))
    assert sum(steps) == billed == Decimal("96.44")
    assert "the invoice is $1.28 higher" in verdict
    assert sum(Decimal(row.split()[-2]) for row in findings.splitlines()[2:-1]) == Decimal("1.28")


def test_a_difference_under_a_cent_is_not_shown_as_zero(log, write):
    invoice = write("date,amount,description", "2026-11-09,6.000000,", "2026-11-09,0.000300,platform fee")
    text = str(billing.reconcile(log(*(f"{n}{REQUEST}" for n in range(10))), invoice))
    assert "the invoice is $0.0003 higher" in text and re.search(r"Fee or tax .* 0\.00 +0\.0003\n", text)


def test_the_wrong_file_or_option_is_named(log, write, page):
    usage, costs = log(REQUEST), page({"2026-11-09": [("gpt-5.6-sol, input", 0.4)], "2026-11-10": []})
    export = write("start_time,amount_value,amount_currency,line_item", "1794182400,0.6,usd,")
    days = write("date,amount", "2026-11-09,0.60", "2026-11-10,0.60")
    for message, files, options in [
        ("give it as the invoice", (export, usage), {}),
        ("is a PDF", (usage, write("%PDF-1.4", suffix=".pdf")), {}),
        ("is from openai, not anthropic", (usage, costs), {"provider": "anthropic"}),
        ("has nothing in the period", (usage, days), {"period": "2026-10"}),
    ]:
        with pytest.raises(billing.InputError, match=message):
            billing.reconcile(*files, **options)


def test_another_providers_export_is_left_out(log, write, page):
    costs = page({"2026-11-09": [("gpt-5.6-sol, input", 0.4)]})
    usage = log(REQUEST, "b,2026-11-09T10:00:00Z,claude-sonnet-4-6,100000,10000")
    result = billing.reconcile(usage, [costs, write("date,amount", "2026-11-09,0.45")], provider="anthropic")
    assert result.reconciled and result.notes == ("page 1 is from openai, and was left out",)


@pytest.mark.parametrize(("amount", "noted"), [("0.90", False), ("1.80", True)])
def test_a_surcharge_in_a_band_that_we_lack_is_pointed_out(log, write, amount, noted):
    invoice = write(
        "usage_date_utc,model,context_window,token_type,cost_usd",
        f"2026-11-09,Claude Sonnet 4.6,200k-1M,input_no_cache,{amount}",
    )
    result = billing.reconcile(log("a,2026-11-09T10:00:00Z,claude-sonnet-4-6,300000,0"), invoice)
    assert ("no such band" in str(result), result.reconciled) == (noted, not noted)
