from decimal import Decimal

import pytest

import billing
from billing.money import add_up
from billing.reading.times import to_instant
from tests.logs.rows import COST, row


@pytest.fixture(scope="module")
def example(request):
    examples = request.config.rootpath / "examples"
    return billing.Catalog.load(examples / "contract.yaml").price_log(examples / "usage.jsonl")


@pytest.mark.parametrize(
    "by",
    [
        "model",
        "provider,tier,band",
        "meter",
        "team,meter,day",
        "hour",
        "month,version,discount",
        "file,id,status,window",
    ],
)
def test_groups_add_up_exactly(example, by):
    groups = example.groups(by, "America/St_Johns")
    assert add_up(group.cost for group in groups) == example.total
    assert len({group.key for group in groups}) == len(groups)
    if "meter" not in by:
        assert sum(group.requests for group in groups) == example.counts.priced


def test_the_example_shows_each_rule(example):
    costs = {group.key[0]: group.cost for group in example.groups("rule")}
    standard = costs["promotion"]
    factors = {
        "fast": 2,
        "downgraded from fast": 1,
        "flex": "0.5",
        "batch": "0.5",
        "prepaid": 0,
        "regional uplift": "1.1",
    }
    assert {rule: costs[rule] / standard for rule in factors} == {
        rule: Decimal(each) for rule, each in factors.items()
    }
    assert (costs["at the band"], costs["above the band"]) == (Decimal("0.031368"), Decimal("0.0613683"))
    assert costs["searches are never discounted"] == 3 * Decimal("0.008") + Decimal("0.000145")


def test_days_and_hours_are_those_of_the_zone(write):
    times = ["2026-11-01T03:59:59Z", "2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z"]
    log = billing.price_log(write([row(timestamp=time) for time in times]), timezone="America/New_York")
    assert [group.key for group in log.groups("month,hour")] == [
        ("2026-10", "2026-10-31 23:00 -04:00"),
        ("2026-11", "2026-11-01 01:00 -04:00"),
        ("2026-11", "2026-11-01 01:00 -05:00"),
    ]
    assert [(*group.key, group.requests) for group in log.groups("day", "UTC")] == [("2026-11-01", 3)]


def test_a_period_includes_its_start_and_not_its_end(write):
    log = billing.price_log(write([row(timestamp=f"2026-10-1{day}") for day in range(3)]))
    assert [group.key for group in log.groups("day", start="2026-10-11", end="2026-10-12")] == [
        ("2026-10-11",)
    ]


def test_slices_can_be_cut_further(write):
    lines = [row(), row(timestamp="2026-10-16"), row(input_tokens=1_001), row(web_searches=1), row()]
    log = billing.price_log(write(lines))
    assert [(piece.requests, piece.most_input) for piece in log.slices()] == [(5, 1_001)]
    cut = log.slices(edges=[to_instant("2026-10-16")], thresholds=[1_000], used=["web_search"])
    assert sorted(piece.requests for piece in cut) == [1, 1, 1, 2]


def test_repricing_leaves_the_first_log_as_it_was(load, write):
    log = billing.price_log(write([row(id="a"), row(id="a")]))
    other = log.repriced(
        load("format: 1\ncontract: c\nterms: [{provider: openai, from: 2026-01-01, percent_off: 50}]")
    )
    assert (other.groups("day")[0].cost, other.counts) == (COST / 2, log.counts)
    other.close()
    assert log.groups("day")[0].cost == COST


def test_a_tag_is_one_value_however_it_is_spaced_or_composed(write):
    log = billing.price_log(write([row(team="Caf\u00e9"), row(team=" Cafe\u0301 ")]))
    assert [(*group.key, group.requests) for group in log.groups("team")] == [("Caf\u00e9", 2)]


def test_tags_stay_text(write):
    name, value = 'it\'s "a"; --{0}', "'); DROP TABLE logged; --"
    log = billing.price_log(write([row(**{name: value, "tags": {"model": "mine", "day": 3}})]))
    assert [group.key for group in log.groups([name, "tag:day"])] == [(value, "3")]


def test_an_unknown_key_gets_suggestions(example):
    with pytest.raises(billing.InputError, match="Did you mean team"):
        example.groups("teem")
