import json

import pytest

import billing

ROW = {
    "timestamp": "2026-11-09T05:00:00Z",
    "served_model": "z-ai/glm-5.3-flash-ultrafast",
    "prompt_tokens": 1000,
    "completion_tokens": 0,
}


@pytest.mark.parametrize("cost", ["pending", float("inf")])
def test_a_cost_that_is_no_amount_is_an_unreadable_line(cli, tmp_path, cost):
    path = tmp_path / "statement.jsonl"
    rows = [{**ROW, "job_id": "a", "cost_usd": cost}, {**ROW, "job_id": "b", "cost_usd": "0.000075"}]
    path.write_text("\n".join(map(json.dumps, rows)))
    status, out, _ = cli("reconcile", "--usage", path, "--invoice", path)
    assert (status, "is not an amount" in out) == (1, True), out
    assert cli("price", path, "-o", tmp_path / "rows.parquet").status == 0


@pytest.mark.parametrize("has_more", [True, False])
def test_a_log_says_when_it_has_more_pages(tmp_path, has_more):
    path = tmp_path / "page.json"
    path.write_text(json.dumps({"data": [{**ROW, "job_id": "a"}], "has_more": has_more}))
    assert any("has_more" in each.reason for each in billing.price_log(path).problems()) == has_more
