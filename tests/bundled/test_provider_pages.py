"""One test for each statement about prices on OpenAI's Fast mode page and OpenGateway's UltraFast page."""

from decimal import Decimal

import pytest

import billing

PROMOTION = "2026-10-15T12:00:00Z"
DEEPSEEK = "deepseek/deepseek-v4.1-flash-ultrafast"
GLM = "z-ai/glm-5.3-flash-ultrafast"
DEPRECATED = ["z-ai/glm-5.3-ultrafast", "z-ai/glm-5.2-ultrafast", "moonshotai/kimi-k3-ultrafast"]
MONDAY_14 = "2026-11-09T14:00:00+09:00"


def rates(model, at=PROMOTION, **request):
    return {line.meter: line.rate * 10**6 for line in billing.price(model, at=at, **request).lines}


def response(tier, created=1_792_065_600):
    usage = {"input_tokens": 10_000, "output_tokens": 1_000}
    return {"model": "gpt-5.6-sol", "created_at": created, "service_tier": tier, "usage": usage}


@pytest.mark.parametrize("tier", ["fast", "priority"])
def test_fast_and_priority_cost_8_and_40_in_short_context(tier):
    assert rates("gpt-5.6-sol", input_tokens=1, output_tokens=1, tier=tier) == {"input": 8, "output": 40}


def test_fast_costs_16_and_60_in_long_context():
    long = rates("gpt-5.6-sol", input_tokens=272_001, output_tokens=1, tier="fast")
    assert long == {"input": 16, "output": 60}


@pytest.mark.parametrize("model", ["gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna"])
@pytest.mark.parametrize("input_tokens", [10_000, 300_000])
def test_fast_is_twice_standard_in_both_contexts_of_every_5_6_model(model, input_tokens):
    request = {"input_tokens": input_tokens, "output_tokens": 700, "at": PROMOTION}
    assert billing.price(model, tier="fast", **request).total == 2 * billing.price(model, **request).total


def test_cached_input_keeps_its_discount_in_fast_mode():
    fast = rates("gpt-5.6-sol", input_tokens=2, cache_read_tokens=1, tier="fast")
    assert fast == {"input": 8, "cache_read": Decimal("0.8")}


def test_fast_mode_takes_image_input():
    assert rates("gpt-5.6-sol", input_tokens=9, image_input_tokens=9, tier="fast") == {"image_input": 8}


def test_a_request_for_fast_is_answered_as_priority():
    cost = billing.price_response(response("priority"), request={"service_tier": "fast"})
    assert (cost.total, cost.downgraded) == (Decimal("0.12"), False)


def test_a_request_served_as_default_pays_standard_rates():
    cost = billing.price_response(response("default"), request={"service_tier": "fast"})
    assert (cost.total, cost.downgraded) == (Decimal("0.06"), True)


def test_a_project_can_default_to_fast(load):
    catalog = load(
        "format: 1\ncontract: ours\n"
        "terms: [{provider: openai, projects: [chat], from: 2026-10-01, default_tier: fast}]"
    )
    request = {"input_tokens": 100_000, "project": "chat", "at": PROMOTION}
    assert catalog.price("gpt-5.6-sol", **request).total == Decimal("0.8")
    assert catalog.price("gpt-5.6-sol", tier="default", **request).total == Decimal("0.4")


def test_the_promotion_is_guaranteed_until_21_november_and_does_not_end_then():
    for day in ("2026-11-21T23:59:59Z", "2026-11-30T23:59:59Z"):
        assert rates("gpt-5.6-sol", day, input_tokens=1) == {"input": 4}
    overdue = {day: billing.check_prices(at=day, max_age=365).overdue for day in ("2026-11-21", "2026-11-22")}
    assert overdue["2026-11-21"] == []
    assert [(price.model, price.past) for price in overdue["2026-11-22"]] == [("gpt-5.6-sol", "guaranteed")]


def test_fast_mode_does_not_draw_on_scale_capacity():
    request = {"input_tokens": 100_000, "at": PROMOTION}
    scale, fast = (billing.price("gpt-5.6-sol", tier=tier, **request) for tier in ("scale", "fast"))
    assert (scale.total, fast.total) == (0, Decimal("0.8"))
    assert any("in advance" in assumption for assumption in scale.assumptions)


@pytest.mark.parametrize(
    "model", ["text-embedding-3-small", "ft:gpt-4.1-2025-04-14:acme::abc", "gpt-5.4-nano"]
)
def test_no_fast_mode_for_embeddings_fine_tunes_or_a_model_not_listed_with_it(model):
    with pytest.raises(billing.UnpricedError):
        billing.price(model, input_tokens=1, tier="fast", at=PROMOTION)


def test_fast_mode_goes_with_data_residency_except_gpt_6_astra_in_the_eu():
    assert rates("gpt-5.6-sol", input_tokens=1, tier="fast", region="eu") == {"input": Decimal("8.8")}
    assert rates("gpt-6-astra", input_tokens=1, tier="fast", region="us") == {"input": 22}
    assert rates("gpt-6-astra", input_tokens=1, region="eu") == {"input": 11}
    with pytest.raises(billing.NotOfferedError, match="region eu"):
        billing.price("gpt-6-astra", input_tokens=1, tier="fast", region="eu", at=PROMOTION)


def test_the_five_ultrafast_models_with_their_status_context_window_and_endpoints():
    models = [listing.model for listing in billing.list_prices("ultrafast", provider="opengateway")]
    assert {model.id: (model.status, model.context_window) for model in models} == {
        DEEPSEEK: ("active", 1_000_000),
        GLM: ("active", 1_000_000),
        "z-ai/glm-5.3-ultrafast": ("deprecated", 1_000_000),
        "z-ai/glm-5.2-ultrafast": ("deprecated", 1_000_000),
        "moonshotai/kimi-k3-ultrafast": ("deprecated", 262_144),
    }
    assert {model.endpoints for model in models} == {("chat_completions", "messages", "responses")}


def test_the_prefix_names_the_creator_and_the_gateway_bills():
    assert billing.Catalog.load().tariff(DEEPSEEK).model.provider == "opengateway"


@pytest.mark.parametrize("model", [DEEPSEEK, GLM])
def test_above_256k_input_doubles_and_cache_reads_and_output_do_not(model):
    short, long = (
        rates(model, MONDAY_14, input_tokens=total, cache_read_tokens=200_000, output_tokens=1)
        for total in (256_000, 256_001)
    )
    assert long == {**short, "input": 2 * short["input"]}


@pytest.mark.parametrize("model", DEPRECATED)
def test_deprecated_models_are_still_priced_and_have_no_band(model):
    assert rates(model, MONDAY_14, input_tokens=260_000) == rates(model, MONDAY_14, input_tokens=1)


def test_cached_input_is_billed_at_the_cache_read_price():
    assert rates(DEEPSEEK, MONDAY_14, input_tokens=5, cache_read_tokens=5) == {"cache_read": Decimal("0.003")}


@pytest.mark.parametrize(
    ("seoul", "deepseek_off", "glm_off"),
    [
        ("2026-11-09T00:00:00", 70, 90),
        ("2026-11-09T09:59:59", 70, 90),
        ("2026-11-09T10:00:00", 30, 50),
        ("2026-11-10T13:00:00", 50, 50),
        ("2026-11-11T15:00:00", 30, 50),
        ("2026-11-12T19:00:00", 50, 50),
        ("2026-11-13T23:59:59", 50, 50),
        ("2026-11-14T11:00:00", 70, 90),
        ("2026-11-15T23:59:59", 70, 90),
    ],
)
def test_scheduled_prices(seoul, deepseek_off, glm_off):
    for model, listed, off in ((DEEPSEEK, "1.20", deepseek_off), (GLM, "0.50", glm_off)):
        assert rates(model, f"{seoul}+09:00", output_tokens=1) == {
            "output": Decimal(listed) * (100 - off) / 100
        }


def test_each_search_is_billed_apart_and_the_schedule_does_not_discount_it(load):
    catalog = load(
        "format: 1\ncontract: made-up\n"
        "terms: [{provider: opengateway, from: 2026-11-01, per_thousand: {web_search: 8}}]"
    )
    cost = catalog.price(DEEPSEEK, input_tokens=1_000, web_searches=3, at=MONDAY_14)
    assert {line.meter: line.amount for line in cost.lines} == {
        "input": Decimal("0.00015"),
        "web_search": Decimal("0.024"),
    }
    with pytest.raises(billing.UnpricedError, match="web_search"):
        billing.price(DEEPSEEK, input_tokens=1_000, web_searches=3, at=MONDAY_14)


@pytest.mark.parametrize("status", [429, 529])
def test_a_request_refused_for_concurrency_or_overload_costs_nothing(status):
    line = {
        "custom_id": "a",
        "response": {"status_code": status, "body": {"error": {"type": "overloaded_error"}}},
    }
    assert billing.price_response(line).total == 0


def test_the_eco_model_has_its_standing_discount_and_says_that_it_may_have_ended():
    cost = billing.price("deepseek/deepseek-v4.1-flash-eco", 10**6, 10**6, at="2026-11-20")
    assert cost.total == Decimal("0.15")
    assert "may have ended" in cost.assumptions[0]
