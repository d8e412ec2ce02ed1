"""A user's new price for a listed model keeps what it does not mention. The new figures are made up."""

from decimal import Decimal

import pytest

import billing

AT = "2026-11-18T12:00:00Z"
LONG = {"input_tokens": 300_000, "output_tokens": 1_000}


def new_price(keys, model="gpt-5.6-sol", provider="openai", start="2026-11-10", header="", source="made up"):
    version = f'{{from: {start}, checked: 2027-01-01, source: "{source}", {keys}}}'
    return f"format: 1\nprovider: {provider}\n{header}\nmodels:\n  {model}: {{prices: [{version}]}}\n"


@pytest.mark.parametrize(
    ("keys", "request_", "expected"),
    [
        ("", LONG, "0.615"),
        ("", {**LONG, "tier": "batch", "region": "eu"}, "0.33825"),
        ("", {"input_tokens": 1_000, "cache_write_tokens": 1_000, "web_searches": 1}, "0.01125"),
        ("drop: bands", LONG, "0.31"),
        ("bands: []", LONG, "0.31"),
        ("drop: all", LONG, "0.31"),
        ("bands: [{above: 100_000, multiply: 3}]", LONG, "0.93"),
        ("tiers: {fast: {multiply: 3}}", {**LONG, "tier": "fast"}, "1.845"),
        ("tiers: {fast: {multiply: 3}}", {**LONG, "tier": "flex"}, "0.3075"),
    ],
)
def test_what_is_not_mentioned_is_kept(load, keys, request_, expected):
    catalog = load(new_price(f"per_million: {{input: 1, output: 10}}, {keys}"))
    assert catalog.price("gpt-5.6-sol", at=AT, **request_).total == Decimal(expected)


@pytest.mark.parametrize(
    ("dropped", "request_"),
    [
        ("tiers", {"tier": "batch"}),
        ("regions", {"region": "eu"}),
        ("completion_windows", {"window": "2h"}),
        ("web_search", {"web_searches": 1}),
        ("cache_writes", {"cache_write_tokens": 1}),
    ],
)
def test_what_is_dropped_has_no_price(load, dropped, request_):
    def price(keys):
        catalog = load(new_price(f"per_million: {{input: 1}}, {keys}", "gpt-6-luna"))
        return catalog.price("gpt-6-luna", input_tokens=1, at=AT, **request_)

    assert price("").total > 0
    with pytest.raises(billing.UnpricedError):
        price(f"drop: [{dropped}]")


@pytest.mark.parametrize(
    ("keys", "source", "expected"),
    [("", "made up", "0.5"), ("drop: schedule", "made up", "1"), ("", "OpenGateway's price feed", "1")],
)
def test_a_schedule_is_kept_except_by_a_synced_price(load, keys, source, expected):
    model = "z-ai/glm-5.3-flash-ultrafast"
    catalog = load(new_price(f"per_million: {{output: 1}}, {keys}", model, "opengateway", source=source))
    assert catalog.price(model, output_tokens=10**6, at=AT).total == Decimal(expected)


def test_a_kept_token_rate_is_pointed_out_where_it_is_used(load):
    catalog = load(new_price("per_million: {input: 1, output: 10}"))
    cost = catalog.price("gpt-5.6-sol", input_tokens=1_000, cache_read_tokens=1_000, at=AT)
    assert cost.total == Decimal("0.0004")
    assert "not its rate for cache_read" in cost.assumptions[0]
    assert not catalog.price("gpt-5.6-sol", input_tokens=1_000, at=AT).assumptions


def test_a_tiers_own_rate_holds_only_while_the_list_rate_does(load):
    catalog = load(new_price("per_million: {input: 1, output: 8}", "gpt-4.1"))
    assert catalog.price("gpt-4.1", output_tokens=10**6, tier="batch", at=AT).total == 4
    with pytest.raises(billing.UnpricedError, match=r"no input rate .* batch tier .* another list price"):
        catalog.price("gpt-4.1", input_tokens=1, tier="batch", at=AT)


@pytest.mark.parametrize("other", [{"header": "currency: EUR"}, {"start": "2026-01-01, until: 2026-07-01"}])
def test_no_rate_is_kept_from_another_currency_or_time(load, other):
    catalog = load(new_price("per_million: {input: 1, output: 10}", **other))
    at = "2026-06-01" if "start" in other else AT
    assert catalog.price("gpt-5.6-sol", at=at, **LONG).total == Decimal("0.615")
    with pytest.raises(billing.UnpricedError, match="no web_search rate"):
        catalog.price("gpt-5.6-sol", web_searches=1, at=at)


def test_an_imported_band_is_kept_and_said_to_be_imported(load):
    keys = "per_million: {input: 2}, bands: [{above: 10, multiply: 2, per_million: {output: 9}}]"
    imported = new_price(keys, "m", "acme", header="imported: elsewhere")
    catalog = load(imported, new_price("per_million: {input: 1, output: 3}", "m", "acme"))
    cost = catalog.price("m", input_tokens=10**6, at=AT)
    assert cost.total == 2
    assert "imported from elsewhere" in cost.assumptions[0]
    with pytest.raises(billing.UnpricedError, match=r"no output rate .* above 10 input tokens"):
        catalog.price("m", input_tokens=11, output_tokens=1, at=AT)
