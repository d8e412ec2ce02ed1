from datetime import UTC, datetime
from decimal import Decimal

import pytest

import billing

AT = "2026-05-01"


def micros(catalog, model, **request):
    """The total in millionths, which is tokens times the price per million."""
    return catalog.price(model, **{"at": AT, **request}).total * 10**6


@pytest.mark.parametrize(
    ("model", "request_", "expected"),
    [
        ("factors", {"input_tokens": 1000, "output_tokens": 10}, 2100),
        ("factors-2026-01-01", {"input_tokens": 1000}, 2000),
        ("factors", {"input_tokens": 1001, "output_tokens": 10}, 4104),
        ("factors", {"input_tokens": 1001, "cache_read_tokens": 1000}, 204),
        ("factors", {"input_tokens": 2000, "cache_write_tokens": 2000}, 10_000),
        ("factors", {"input_tokens": 5000, "output_tokens": 1}, 20_010),
        ("factors", {"input_tokens": 5001, "output_tokens": 1, "web_searches": 1}, 50_048),
        ("factors", {"input_tokens": 100, "web_searches": 1, "tier": "fast"}, 10_400),
        ("factors", {"input_tokens": 2000, "tier": " Priority"}, 16_000),
        ("factors", {"input_tokens": 100, "tier": "default"}, 200),
        ("factors", {"input_tokens": 100, "tier": "auto"}, 200),
        ("factors", {"input_tokens": 1000, "tier": "ultrafast"}, 12_000),
        ("factors", {"input_tokens": 100, "web_searches": 1, "tier": "scale"}, 10_000),
        ("factors", {"input_tokens": 100, "web_searches": 1, "region": "EU"}, 10_220),
        ("factors", {"input_tokens": 100, "output_tokens": 1, "region": "us", "tier": "fast"}, 440),
        ("factors", {"input_tokens": 100, "region": "anywhere"}, 200),
        ("factors", {"input_tokens": 100, "web_searches": 1, "window": "2h"}, 10_100),
        ("factors", {"input_tokens": 100, "window": "soonest", "tier": "fast"}, 400),
        ("factors", {"input_tokens": 100.0, "output_tokens": "10"}, 300),
        ("factors", {"input_tokens": 1001.0, "output_tokens": None}, 4004),
        ("absolute", {"input_tokens": 2000, "cache_read_tokens": 1000, "output_tokens": 1}, 7318),
        ("absolute", {"input_tokens": 2000, "cache_write_tokens": 2000}, 17_500),
        ("absolute", {"input_tokens": 100, "cache_write_tokens": 100, "tier": "fast"}, 625),
        ("absolute", {"input_tokens": 100, "web_searches": 1, "tier": "fast"}, 10_500),
        ("absolute", {"input_tokens": 100, "cache_read_tokens": 50, "tier": "flex"}, 85),
        ("absolute", {"input_tokens": 2000, "output_tokens": 1, "tier": "flex"}, 7009),
        ("absolute", {"input_tokens": 3000, "output_tokens": 1, "tier": "flex"}, 12_009),
        ("absolute", {"input_tokens": 3000, "cache_write_tokens": 3000, "tier": "flex"}, 15_000),
        ("by-request", {"input_tokens": 10, "output_tokens": 99}, 5010),
        ("by-request", {"audio_seconds": Decimal("1.5")}, 6500),
        ("by-request", {"billed_requests": 3}, 15_000),
    ],
)
def test_rules_combine(acme, model, request_, expected):
    assert micros(acme, model, **request_) == expected


@pytest.mark.parametrize(
    ("model", "request_", "error", "message"),
    [
        ("factor", {}, billing.UnknownModelError, "Did you mean factors.*billing prices refresh"),
        ("FACTOR", {}, billing.UnknownModelError, "Did you mean factors"),
        ("factors-2026", {}, billing.UnknownModelError, "unknown model"),
        ("factors", {"provider": "acne"}, billing.UnknownModelError, "unknown provider.*Did you mean.* acme"),
        ("factors", {"provider": "openai"}, billing.UnknownModelError, "provider, which may be acme"),
        ("factors", {"tier": "fsat"}, billing.NotOfferedError, "it has standard, fast.*Did you mean fast"),
        ("factors", {"tier": "fast", "region": "eu"}, billing.NotOfferedError, "not offered in region eu"),
        ("factors", {"tier": "ultrafast", "input_tokens": 1001}, billing.NotOfferedError, "above 1,000"),
        ("factors", {"tier": "reserved"}, billing.NotOfferedError, r"sold by contract.*tiers: \[reserved\]"),
        ("factors", {"region": "mars"}, billing.NotOfferedError, "region 'mars'.*eu, us"),
        ("factors", {"window": "2h", "tier": "fast"}, billing.NotOfferedError, "standard tier only"),
        ("factors", {"window": "2h", "at": "2026-09-01"}, billing.NotOfferedError, "Leave the completion"),
        ("factors", {"window": "2h", "at": "2026-02-28T23:59:59Z"}, billing.NotOfferedError, "window"),
        ("factors", {"at": "2025-12-31T23:59:59Z"}, billing.UnpricedError, "starts on 2026-01-01"),
        ("absolute", {"at": "2026-12-01"}, billing.UnpricedError, "ended on 2026-12-01"),
        ("factors", {"input_tokens": 5, "audio_input_tokens": 5}, billing.UnpricedError, "no audio_input"),
        ("by-request", {"input_tokens": 1, "cache_read_tokens": 1}, billing.UnpricedError, "no cache_read"),
        (
            "absolute",
            {"input_tokens": 5, "cache_read_tokens": 5, "tier": "fast"},
            billing.UnpricedError,
            "no cache_read rate for absolute at acme on the fast tier",
        ),
        ("absolute", {"input_tokens": 2000, "tier": "fast"}, billing.UnpricedError, "no input rate"),
        ("factors", {"input_tokens": -1}, billing.InputError, "input_tokens is -1"),
        ("factors", {"web_searches": -1, "output_tokens": 10**6}, billing.InputError, "web_searches"),
        ("factors", {"output_tokens": 10**30}, billing.InputError, "output_tokens"),
        ("factors", {"output_tokens": 10**5000}, billing.InputError, "output_tokens"),
        ("factors", {"output_tokens": 10**15 + 1}, billing.InputError, "a count runs from 0"),
        ("factors", {"output_tokens": 1.5}, billing.InputError, "whole number"),
        ("factors", {"output_tokens": float("nan")}, billing.InputError, "must be a number"),
        ("factors", {"input_tokens": 9, "cache_read_tokens": 5, "cache_write_tokens": 5}, billing.InputError,
         r"cache_read_tokens 5 \+ cache_write_tokens 5 is more than input_tokens 9"),
        ("factors", {"input_tokens": 9, "cache_write_1h_tokens": 5}, billing.InputError, "cache_write_tokens 0"),
        ("factors", {"ouput_tokens": 1}, billing.InputError, "Did you mean output_tokens"),
        ("factors", {"at": "2026-05-01T10:00"}, billing.InputError, "no UTC offset"),
        ("factors", {"at": datetime(2026, 5, 1, tzinfo=UTC).replace(tzinfo=None)}, billing.InputError, "offset"),
        ("factors", {"at": "03/04/2026"}, billing.InputError, "more than one day"),
        ("factors", {"at": "May 2026"}, billing.InputError, "more than one day"),
        ("factors", {"at": "1 May 2026 3pm"}, billing.InputError, "ISO 8601"),
        ("factors", {"at": "soon"}, billing.InputError, "ISO 8601"),
        ("factors", {"at": 1_780_000_000_000}, billing.InputError, "between the years"),
        ("factors", {"at": "0001-01-01"}, billing.InputError, "between the years"),
        ("factors", {"tier": ["fast"]}, billing.InputError, "a tier is a name"),
        (None, {}, billing.InputError, "are names"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_what_is_unknown_or_wrong_is_an_error(acme, model, request_, error, message):
    with pytest.raises(error, match=message):
        micros(acme, model, **request_)


def test_the_missing_rate_error_gives_a_contract_that_fixes_it(acme, tmp_path):
    request = {"input_tokens": 5, "cache_read_tokens": 5, "tier": "fast"}
    with pytest.raises(billing.UnpricedError) as failure:
        micros(acme, "absolute", **request)
    path = tmp_path / "mine.yaml"
    path.write_text(str(failure.value).partition("\n")[2].replace("YOUR_RATE", "3"))
    assert micros(acme.plus(path), "absolute", **request) == 15


@pytest.mark.parametrize(
    ("requested", "served", "billed", "downgraded"),
    [
        ("fast", "default", "standard", True),
        ("priority", "default", "standard", True),
        ("ultrafast", "priority", "fast", True),
        ("fast", "priority", "fast", False),
        ("fast", None, "fast", False),
        ("fast", "auto", "fast", False),
        ("auto", "priority", "fast", False),
        ("default", "default", "standard", False),
        ("fast", "scale", "scale", False),
    ],
)
def test_the_served_tier_is_billed(acme, requested, served, billed, downgraded):
    cost = acme.price("factors", input_tokens=100, tier=served, requested_tier=requested, at=AT)
    assert (cost.tier, cost.downgraded) == (billed, downgraded)
    assert cost == acme.price("factors", input_tokens=100, tier=billed, at=AT)
    assert ("Downgraded" in cost.explain()) == downgraded
    assert any("not reported" in note for note in cost.assumptions) == (served in (None, "auto"))


@pytest.mark.parametrize(
    "at", ["2026/05/13", "13 May 2026", "May 13, 2026", "13.05.2026", "5/13/2026", "20260513"]
)
def test_a_date_that_can_mean_one_day_is_read_in_any_spelling(acme, at):
    assert "2026-05-13T00:00:00Z" in acme.price("factors", at=at).explain()


def test_a_guarantee_is_not_an_end_date(acme):
    guaranteed = acme.price("factors", input_tokens=100, at="2026-07-01T23:59:59Z")
    later = acme.price("factors", input_tokens=100, at="2026-07-02")
    assert guaranteed.total == later.total
    assert guaranteed.assumptions == ()
    assert "last checked on 2026-06-01" in later.assumptions[0]


@pytest.mark.parametrize(
    ("model", "request_", "assumption"),
    [
        ("factors", {"tier": "scale"}, "paid for in advance"),
        ("factors", {"tier": "ultrafast"}, "Ultrafast is a guess."),
        ("factors", {"input_tokens": 2000, "web_searches": 1}, "several times"),
        ("by-request", {}, "The fee is a guess."),
    ],
)
def test_assumptions_are_stated(acme, model, request_, assumption):
    (stated,) = acme.price(model, at=AT, **request_).assumptions
    assert assumption in stated


def test_a_host_names_its_provider_and_region(acme):
    assert [(acme.provider_of_host(host), acme.region_of_host(host)) for host in
            ("API.acme.test", "eu.api.acme.test", "acme.test")] == [("acme", None), ("acme", "eu"), (None, None)]  # fmt: skip
