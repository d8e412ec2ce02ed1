import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import billing

SOL = "gpt-5.6-sol"
START = datetime(2026, 11, 9, 9, tzinfo=UTC)
EXAMPLE = Path(__file__).parents[2] / "examples" / "ramp.csv"


def rates(plan):
    return [step.tokens_per_minute for step in plan.steps]


def row(minute, tokens, model=SOL, asked="fast", served="priority", **more):
    return {
        "timestamp": (START + timedelta(minutes=minute)).isoformat(),
        "model": model,
        "input_tokens": tokens,
        "output_tokens": 0,
        "requested_tier": asked,
        "service_tier": served,
        **more,
    }


def check(*rows):
    return billing.check_ramp(pa.Table.from_pylist(list(rows)))


def broken(result):
    return [(minute.start - START) // timedelta(minutes=1) for minute in result.broken]


def test_a_plan_and_its_cost():
    plan = billing.plan_ramp(SOL, 200_000, 3_000_000, input_tokens=1_000, output_tokens=100, at=START)
    assert (rates(plan), plan.minutes) == ([1_000_000, 1_500_000, 2_250_000, 3_000_000], 45)
    # 71.25M tokens in at $8, and a tenth as many out at $40.
    assert (plan.cost.total, plan.premium) == (855, Decimal("427.5"))
    assert "rule of thumb" in repr(plan)
    assert "rule of thumb" in plan._repr_html_()


def test_the_size_of_a_request_chooses_the_band_and_the_rate_does_not():
    def cost(**typical):
        return billing.plan_ramp(SOL, 0, 10**6, at=START, output_tokens=0, **typical).steps[0].cost.total

    assert cost(input_tokens=1_000) == 120
    assert cost(input_tokens=300_000) == 240
    assert cost(input_tokens=1_000, cached_tokens=1_000) == 12


def test_a_price_change_during_a_step():
    plan = billing.plan_ramp(SOL, 0, 10**6, output_tokens=0, at="2026-11-30T23:55Z")
    assert plan.steps[0].cost.total == 5 * 8 + 10 * 10


@pytest.mark.parametrize(("start", "target"), [(0, 900_000), (5_000_000, 2_000_000)])
def test_no_ramp_is_needed(start, target):
    plan = billing.plan_ramp(SOL, start, target, at=START)
    assert (rates(plan), plan.minutes, plan.cost.total) == ([target], 0, 0)


def test_a_model_without_fast_mode_has_no_ramp():
    with pytest.raises(billing.NotOfferedError):
        billing.plan_ramp("text-embedding-3-small", 0, 2_000_000)


@settings(max_examples=15)
@given(st.integers(0, 3_000_000), st.integers(1_000_001, 9_000_000))
def test_traffic_that_follows_a_plan_passes_the_check_and_one_token_more_does_not(start, target):
    steps = rates(billing.plan_ramp(SOL, start, target, at=START))
    assert all(before < after <= before * 1.5 for before, after in pairwise(steps))
    rows = [row(15 * step + minute, rate) for step, rate in enumerate(steps) for minute in range(15)]
    assert broken(check(*rows)) == []
    if len(steps) > 2:
        assert broken(check(*rows, row(15, 1))) == [15]


def test_all_models_and_projects_count_together_and_other_traffic_does_not():
    calm = [
        row(0, 1, project="a"),
        row(20, 600_000, project="a"),
        row(20, 600_000, asked="default", served="default"),
        row(20, 600_000, "claude-opus-5-5", served="fast"),
    ]
    assert broken(check(*calm)) == []
    assert broken(check(*calm, row(20, 600_000, "gpt-5.6-luna", project="b"))) == [20]


def test_the_start_of_a_log_is_not_taken_for_a_jump():
    assert broken(check(*(row(0.5 + n / 4, 900_000) for n in range(100)))) == []


def test_downgrades_stand_beside_the_minutes_flagged():
    result = billing.check_ramp(EXAMPLE)
    assert [
        (m.start.minute, m.input_tokens, m.allowed, m.downgraded, m.broke_rule) for m in result.minutes
    ] == [
        (20, 2_000_000, 1_500_000, 2, True),
        (21, 2_250_000, 1_500_000, 3, True),
        (45, 2_250_000, 3_375_000, 1, False),
    ]
    figures = {figure.label: figure.value for figure in result.to_report().summary}
    assert (figures["Downgrades in those minutes"], figures["Downgrades"]) == (5, 6)
    assert "2,250,000" in result._repr_html_()


def test_a_long_check_is_cut_in_print_and_whole_in_a_file(tmp_path):
    result = check(*(row(minute, 1, served="default") for minute in range(45)))
    assert "5 more minutes" in repr(result)
    result.export(tmp_path / "ramp.csv")
    assert len((tmp_path / "ramp.csv").read_text().splitlines()) == 46


def test_what_the_log_cannot_show_is_said():
    result = check(row(0, 1, asked=None), row(1, 1, "gpt-9", asked=None))
    assert result.unpriced == 1
    assert "no downgrade can be seen" in repr(result)


def test_the_commands(cli):
    plan = json.loads(cli("ramp", "plan", SOL, "--from", "1,200,000", "--to", "2.5M", "--json").out)
    assert [step["tokens_per_minute"] for step in plan["steps"]] == [1_200_000, 1_800_000, 2_500_000]
    assert cli("ramp", "plan", SOL, "--to", "1.500").status == 2
    run = cli("ramp", "check", EXAMPLE, "--timezone", "Asia/Seoul", "--json")
    assert (run.status, json.loads(run.out)["minutes"][0]["start"]) == (1, "2026-11-09T18:20:00+09:00")
