"""Laws that hold for any table, checked on generated tables and on the bundled ones."""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import billing
from billing.meters import split

START = datetime(2026, 1, 1, tzinfo=UTC)
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
TOKENS = ["input", "cache_read", "cache_write", "output"]
BUNDLED = billing.Catalog.load()

rates = st.decimals("0.001", "900", places=3).map(str)
factors = st.decimals("0", "6", places=2).map(str)
percents = st.decimals("0", "100", places=1).map(str)
times = st.integers(0, 365 * 96).flatmap(
    lambda quarter: st.sampled_from([0, 899]).map(
        lambda second: START + timedelta(seconds=quarter * 900 + second)
    )
)


@st.composite
def schedules(draw):
    # Neighbouring cuts of the day cannot overlap. The last window runs over midnight to the first cut.
    cuts = sorted(draw(st.sets(st.integers(0, 95), min_size=2, max_size=5)))
    clocks = [f"{cut // 4:02}:{cut % 4 * 15:02}" for cut in cuts]
    windows = [
        {
            "days": draw(st.lists(st.sampled_from(DAYS), min_size=1, unique=True)),
            "from": opens,
            "to": closes,
            "percent_off": draw(percents),
        }
        for opens, closes in zip(clocks, [*clocks[1:], clocks[0]], strict=True)
    ]
    zones = ["UTC", "Asia/Seoul", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]
    return {"timezone": draw(st.sampled_from(zones)), "windows": windows}


@st.composite
def versions(draw):
    days = [0, *sorted(draw(st.sets(st.integers(1, 364), max_size=2)))]
    return [
        {
            "from": (START + timedelta(day)).date().isoformat(),
            "checked": "2026-01-01",
            "source": "generated",
            "per_million": {meter: draw(rates) for meter in TOKENS},
            "per_thousand": {"web_search": draw(rates)},
            "bands": [
                {
                    "above": above,
                    "multiply": draw(st.dictionaries(st.sampled_from(TOKENS), factors, min_size=1)),
                }
                for above in draw(st.sets(st.sampled_from([1000, 2000]), max_size=2))
            ],
            "tiers": {"fast": {"multiply": draw(factors)}},
            "regions": {"eu": {"multiply": draw(factors)}},
            "schedule": draw(st.none() | schedules()),
        }
        for day in days
    ]


@st.composite
def usages(draw, edges=(1000, 2000)):
    total = draw(st.integers(0, 10**6) | st.sampled_from([edge + more for edge in edges for more in (0, 1)]))
    read = draw(st.integers(0, total))
    return {
        "input_tokens": total,
        "cache_read_tokens": read,
        "cache_write_tokens": draw(st.integers(0, total - read)),
        "output_tokens": draw(st.integers(0, 10**6)),
        "web_searches": draw(st.integers(0, 3)),
    }


def catalog_of(prices, terms=()):
    documents = [
        {"format": 1, "provider": "acme", "models": {"m": {"prices": prices}}},
        {
            "format": 1,
            "contract": "c",
            "terms": [{"provider": "acme", "from": "2026-01-01", **t} for t in terms],
        },
    ]
    with tempfile.TemporaryDirectory() as folder:
        for number, document in enumerate(documents):
            Path(folder, f"{number}.yaml").write_text(json.dumps(document))
        return billing.Catalog.load(folder)


def in_force(prices, at):
    return [version for version in prices if version["from"] <= at.date().isoformat()][-1]


def slow_discount(schedule, at):
    local = at.astimezone(ZoneInfo(schedule["timezone"]))
    clock, today, yesterday = local.strftime("%H:%M"), DAYS[local.weekday()], DAYS[local.weekday() - 1]
    for window in schedule["windows"]:
        if window["from"] < window["to"]:
            inside = today in window["days"] and window["from"] <= clock < window["to"]
        else:
            inside = (today in window["days"] and clock >= window["from"]) or (
                yesterday in window["days"] and clock < window["to"]
            )
        if inside:
            return Fraction(window["percent_off"]) / 100
    return 0


def slow_total(prices, usage, at, tier, region, percent_off):
    version = in_force(prices, at)
    reached = [band for band in version["bands"] if usage["input_tokens"] > band["above"]]
    band = max(reached, key=lambda band: band["above"])["multiply"] if reached else {}
    fresh = usage["input_tokens"] - usage["cache_read_tokens"] - usage["cache_write_tokens"]
    quantities = [fresh, usage["cache_read_tokens"], usage["cache_write_tokens"], usage["output_tokens"]]
    tokens = sum(
        quantity * Fraction(version["per_million"][meter]) / 10**6 * Fraction(band.get(meter, 1))
        for meter, quantity in zip(TOKENS, quantities, strict=True)
    )
    if tier:
        tokens *= Fraction(version["tiers"][tier]["multiply"])
    if region:
        tokens *= Fraction(version["regions"][region]["multiply"])
    if version["schedule"]:
        tokens *= 1 - slow_discount(version["schedule"], at)
    searches = usage["web_searches"] * Fraction(version["per_thousand"]["web_search"]) / 1000
    return (tokens + searches) * (1 - Fraction(percent_off) / 100)


def amounts(cost):
    return {line.meter: Fraction(line.amount) for line in cost.lines}


requests = st.tuples(usages(), times, st.sampled_from([None, "fast"]), st.sampled_from([None, "eu"]))


@given(versions(), percents, st.lists(requests, min_size=1, max_size=5))
def test_the_engine_equals_a_slow_obvious_calculation(prices, percent_off, requests):
    catalog = catalog_of(prices, [{"percent_off": percent_off}])
    for usage, at, tier, region in requests:
        expected = slow_total(prices, usage, at, tier, region, percent_off)
        cost = catalog.price("m", **usage, at=at, tier=tier, region=region)
        assert Fraction(cost.total) == sum(amounts(cost).values()) == expected


@given(
    st.permutations(["input_tokens", "cache_write_tokens", "cache_write_1h_tokens"]),
    st.tuples(*[st.integers(0, 3)] * 3),
)
def test_counts_are_split_alike_in_any_order(columns, numbers):
    total, written, for_an_hour = numbers
    counts = {"input_tokens": total, "cache_write_tokens": written, "cache_write_1h_tokens": for_an_hour}
    counts = {column: counts[column] for column in columns}
    expected = {"input": total - written, "cache_write": written - for_an_hour, "cache_write_1h": for_an_hour}
    if min(expected.values()) < 0:
        with pytest.raises(billing.InputError, match="must include them"):
            split(counts)
    else:
        assert split(counts) == {meter: quantity for meter, quantity in expected.items() if quantity}


@given(versions(), usages(), times)
def test_each_rule_touches_only_its_meters(prices, usage, at):
    version = in_force(prices, at)
    catalog = catalog_of(prices)
    standard = amounts(catalog.price("m", **usage, at=at))

    unbanded = amounts(catalog_of([{**each, "bands": []} for each in prices]).price("m", **usage, at=at))
    named = {meter for band in version["bands"] for meter in band["multiply"]}
    assert all(standard[meter] == unbanded[meter] for meter in standard.keys() - named)

    unscheduled = catalog_of([{**each, "schedule": None} for each in prices]).price("m", **usage, at=at)
    assert standard.get("web_search") == amounts(unscheduled).get("web_search")

    factor = Fraction(version["tiers"]["fast"]["multiply"])
    fast = amounts(catalog.price("m", **usage, at=at, tier="fast"))
    assert fast == {meter: amount * (factor if meter in TOKENS else 1) for meter, amount in standard.items()}

    downgraded = catalog.price("m", **usage, at=at, tier="default", requested_tier="fast")
    assert downgraded.downgraded
    assert amounts(downgraded) == standard


@given(versions(), usages(), times)
def test_a_later_version_never_changes_an_earlier_cost(prices, usage, at):
    earlier = prices[: prices.index(in_force(prices, at)) + 1]
    assert catalog_of(earlier).price("m", **usage, at=at) == catalog_of(prices).price("m", **usage, at=at)


MODELS = [tariff.model for tariff in BUNDLED.tariffs() if not tariff.model.imported]
bundled_usages = usages(edges=(100_000, 200_000, 256_000, 272_000))


def bundled_cost(model, usage, at, **options):
    """The cost of as much of the usage as the model has rates for."""
    try:
        card = BUNDLED.tariff(model.id, model.provider).card(
            int(at.timestamp()), usage["input_tokens"], **options
        )
    except billing.UnpricedError:
        assume(False)
    for column, meter in zip(list(usage)[1:], [*TOKENS[1:], "web_search"], strict=True):
        usage[column] *= meter in card.rates
    assume("input" in card.rates)
    return BUNDLED.price(model.id, provider=model.provider, **usage, at=at, **options)


@given(st.sampled_from(MODELS), bundled_usages, times)
def test_wire_formats_agree_on_bundled_models(model, usage, at):
    cost = bundled_cost(model, usage, at)
    total, read, write, output, searches = usage.values()
    details = {"cached_tokens": read, "cache_write_tokens": write}
    bodies = [
        {
            "usage": {"input_tokens": total, "output_tokens": output, "input_tokens_details": details},
            "output": [{"type": "web_search_call"}] * searches,
        },
        {
            "usage": {
                "input_tokens": total - read - write,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": write,
                "output_tokens": output,
                "server_tool_use": {"web_search_requests": searches},
            }
        },
        {"usage": {"prompt_tokens": total, "completion_tokens": output, "prompt_tokens_details": details}},
    ]
    assert sum(amounts(cost).values()) == Fraction(cost.total)
    for body in bodies[: 2 if searches else 3]:
        assert BUNDLED.price_response({"model": model.id, **body}, provider=model.provider, at=at) == cost


@given(st.sampled_from([m for m in MODELS if m.id.startswith(("gpt-5.6", "gpt-6"))]), bundled_usages, times)
def test_bundled_fast_is_twice_standard_and_a_downgrade_is_standard(model, usage, at):
    fast = bundled_cost(model, usage, at + timedelta(240), tier="fast")
    served = BUNDLED.price(model.id, **usage, at=at + timedelta(240), tier="default", requested_tier="fast")
    assert served == bundled_cost(model, usage, at + timedelta(240))
    assert amounts(fast) == {meter: a * (2 if meter in TOKENS else 1) for meter, a in amounts(served).items()}
