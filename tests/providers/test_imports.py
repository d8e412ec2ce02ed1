"""`billing prices import`. Apart from the installed genai-prices, the sources and prices here are made up."""

import json
from decimal import Decimal

import pytest

import billing
from benchmarks.agreement import compare, compare_imported
from benchmarks.agreement_reasons import AGREE, KNOWN, UNEXPLAINED
from benchmarks.agreement_requests import GENAI_PRICES
from billing.errors import NotOfferedError, UnknownModelError, UnpricedError
from billing.pricing.book import PriceBook
from billing.tables.loading import bundled_documents, open_documents
from billing.upkeep.disagreements import reviewed_book
from billing.upkeep.importers.importing import import_prices

MONDAY = "2026-11-09T12:00:00Z"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return import_prices("genai-prices", tmp_path_factory.mktemp("imported"))


@pytest.fixture(scope="module")
def catalog(installed):
    return billing.Catalog.load(*installed.tables)


@pytest.fixture
def convert(tmp_path):
    """Import some data. Gives a function that prices `m` at acme, and the omissions as (whole, reason)."""

    def run(source, data):
        file = tmp_path / "source.json"
        file.write_text(json.dumps(data))
        imported = import_prices(source, tmp_path / "tables", file)
        catalog = billing.Catalog.load(tmp_path / "tables")

        def price(model="m", provider="acme", at=MONDAY, **request):
            return catalog.price(model, provider=provider, at=at, **request).total

        return price, {(o.whole, o.reason) for o in imported.omissions}

    return run


def genai(**model):
    other = {"id": "other", "match": {"equals": "other"}, "prices": {"input_mtok": 9}}
    return "genai-prices", [{"id": "acme", "models": [other, {"id": "m", "match": {"equals": "m"}, **model}]}]


def litellm(key="acme/m", more=None, **entry):
    plain = {"litellm_provider": "acme", "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    return "litellm", {"acme/other": plain, key: plain | entry, **(more or {})}


def test_every_model_of_genai_prices_is_imported_or_listed(installed):
    from genai_prices.data import providers

    missing = {(o.provider, o.model) for o in installed.omissions if o.whole}
    assert installed.models >= 2500
    assert installed.models + len(missing) == sum(len(provider.models) for provider in providers)
    listed = installed.left_out_file.read_text()
    assert all(f"{provider} {model}: not imported" in listed for provider, model in missing)


def test_every_imported_model_costs_what_genai_prices_says(installed):
    reasons = [
        text
        for text, _ in compare_imported(
            open_documents(installed.tables), installed.omissions, GENAI_PRICES, 2
        )
    ]

    assert UNEXPLAINED not in reasons
    assert reasons.count(AGREE) > 0.8 * 2 * installed.models


def test_the_bundled_tables_differ_from_genai_prices_only_for_known_reasons():
    results = compare(PriceBook(bundled_documents()), GENAI_PRICES, each=20, known=KNOWN)

    assert [(r.name, r.at, r.tier, r.quantities) for text, r in results if text == UNEXPLAINED] == []


def test_the_comparison_notices_a_wrong_price(load):
    table = """
format: 1
provider: openai
models: {gpt-5: {prices: [{from: 2025-01-01, checked: 2027-01-02, source: made up, per_million: {input: 9}}]}}
"""
    results = compare(reviewed_book(load(table), own_too=True), GENAI_PRICES, each=2, known=KNOWN)

    assert {request.tariff.model.id for text, request in results if text == UNEXPLAINED} >= {"gpt-5"}


def test_reviewed_tables_win(catalog):
    saturday_peak = {"input_tokens": 1000, "at": "2026-11-14T02:00:00Z"}

    assert catalog.price("deepseek-flash", **saturday_peak).total == Decimal("0.00015")
    for tariff in PriceBook(bundled_documents()).tariffs():
        assert catalog.tariff(tariff.model.id, tariff.model.provider).model.imported is None


def test_a_bare_id_means_its_maker(catalog):
    assert catalog.tariff("grok-4.7").model.provider == "x-ai"
    assert catalog.tariff("mistral-ocr-2505").model.provider == "mistral"  # Google hosts it too
    with pytest.raises(UnknownModelError, match="name its provider"):
        catalog.tariff("meta-llama/llama-3.3-70b-instruct")


def test_an_imported_price_says_where_it_is_from(catalog, installed):
    cost = catalog.price("grok-4.7", input_tokens=1)

    assert "The price is imported from genai-prices 0.4.2 and has not been reviewed." in cost.assumptions
    assert "https://github.com/pydantic/genai-prices" in installed.tables[0].read_text()


def test_a_groq_response_is_priced_as_it_comes(catalog):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    body = {
        "model": "openai/gpt-oss-120b",
        "service_tier": "on_demand",
        "x_groq": {"id": "r"},
        "usage": usage,
    }

    assert catalog.price_response(body, at=MONDAY) == catalog.price(
        "openai/gpt-oss-120b", provider="groq", input_tokens=1000, at=MONDAY
    )


def test_dates_bands_and_tiers_of_genai_prices(convert):
    later = {"input_mtok": {"base": 2, "tiers": [{"start": 1000, "price": 4}]}}
    batch = {"when": {"processing": "batch"}, "prices": {"input_mtok": 1.5}}
    price, omitted = convert(
        *genai(
            prices=[
                {"prices": {"input_mtok": 1}},
                {"constraint": {"start_date": "2026-06-01"}, "prices": later},
            ],
            price_variants=[{**batch, "constraint": {"start_date": "2026-07-01"}}],
        )
    )

    assert price(input_tokens=1000, at="2026-05-31T23:59:59Z") == Decimal("0.001")
    assert price(input_tokens=1000, at="2026-06-01") == Decimal("0.002")
    assert price(input_tokens=1001) == Decimal("0.004004")
    assert price(input_tokens=1000, tier="batch") == Decimal("0.0015")
    for request in ({"input_tokens": 1, "at": "2026-06-30"}, {"input_tokens": 1001}):
        with pytest.raises(NotOfferedError):
            price(tier="batch", **request)
    assert omitted == {(False, "a tier has no long-context price")}


def test_hours_that_are_no_one_percentage_leave_a_gap_and_not_an_old_price(convert):
    hours = {"start_time": "22:00:00Z", "end_time": "10:00:00+08:00"}
    price, omitted = convert(
        *genai(
            prices=[
                {"prices": {"input_mtok": 1, "output_mtok": 2}},
                {"constraint": {"start_date": "2026-06-01"}, "prices": {"input_mtok": 1, "output_mtok": 3}},
                {"constraint": hours, "prices": {"input_mtok": 4, "output_mtok": 8}},
            ]
        )
    )

    assert price(input_tokens=1000, at="2026-01-01T01:59:59Z") == Decimal("0.004")
    assert price(input_tokens=1000, at="2026-01-01T02:00:00Z") == Decimal("0.001")
    with pytest.raises(UnpricedError):
        price(input_tokens=1000, at="2026-06-01")
    assert omitted == {(False, "its prices by time of day do not differ by one percentage")}


def test_patterns_become_only_the_names_that_they_spell_out(convert):
    match = {"or": [{"starts_with": "m-"}, {"regex": r"^m[.-](a|b)(-\d{8})?$"}, {"equals": "other"}]}
    price, omitted = convert(*genai(match=match, prices={"input_mtok": 1}))

    assert [price(name, input_tokens=10**6) for name in ("m", "m.a", "m-b", "other")] == [1, 1, 1, 9]
    with pytest.raises(UnknownModelError):
        price("m-large", input_tokens=1)
    assert omitted == {(False, "names that only a pattern matches")}


def test_other_units(convert):
    prices = {"audio_hours": 0.36, "input_document_kpages": 2, "input_mchars": 15, "requests_kcount": 1}
    price, _ = convert(*genai(prices=prices))

    assert price(audio_seconds=Decimal("1.5"), pages=3, characters=100) == Decimal("0.00865")


def test_no_price_is_free_only_where_the_source_says_so(convert):
    price, _ = convert(*genai(prices={}, name="M (free)"))

    assert price(input_tokens=5, output_tokens=5) == 0


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (genai(prices={}), "the source gives no price"),
        (genai(prices={"audio_hours": 0.04}), "a rate has no exact decimal value for one unit"),
        (
            genai(prices={"input_mtok": 1, "output_reasoning_mtok": 3}),
            "it is billed by a unit that has no meter",
        ),
        (genai(prices={"input_mtok": -1}), "the entry is malformed"),
        (genai(prices={"input_mtok": 1}, match={"regex": "("}), "the entry is malformed"),
        (litellm(input_cost_per_token=3), "a token rate seems to be in the wrong unit"),
        (litellm(input_cost_per_token="free"), "the entry is malformed"),
        (litellm(litellm_provider="../outside"), "the entry is malformed"),
        (litellm(output_cost_per_reasoning_token=9e-6), "it is billed by a unit that has no meter"),
        (litellm(output_cost_per_pixel=1e-8), "it is billed by a unit that has no meter"),
        (
            litellm(search_context_cost_per_query={"low": 0.1, "high": 0.2}),
            "its fee depends on a search setting",
        ),
        (
            litellm(input_cost_per_token=0, output_cost_per_token=0),
            "its price is 0, which the source writes for unknown as well as free",
        ),
    ],
)
def test_what_cannot_be_stated_exactly_is_left_out(convert, source, reason):
    price, omitted = convert(*source)

    assert omitted == {(True, reason)}
    with pytest.raises(UnknownModelError):
        price(input_tokens=1)


def test_bands_tiers_regions_and_aliases_of_litellm(convert):
    price, omitted = convert(
        *litellm(
            more={"acme/latest": {"alias_of": "acme/m"}},
            input_cost_per_token_above_2k_tokens=8.900000000000001e-06,
            input_cost_per_token_priority=3e-6,
            input_cost_per_token_above_2k_tokens_priority=6e-6,
            cache_creation_input_token_cost=0.0,
            regional_processing_uplift_multiplier_eu=1.1,
            search_context_cost_per_query={"low": 0.01, "high": 0.01},
        )
    )

    assert price("latest", input_tokens=2000, output_tokens=500, web_searches=1) == Decimal("0.013")
    assert price(input_tokens=3000, output_tokens=500) == Decimal("0.0277")
    assert price(input_tokens=3000, tier="priority") == Decimal("0.018")
    assert price(input_tokens=1000, region="eu") == Decimal("0.0011")
    for unknown in (
        {"cache_write_tokens": 1},
        {"cache_read_tokens": 1},
        {"output_tokens": 1, "tier": "priority"},
    ):
        with pytest.raises(UnpricedError):
            price(input_tokens=1, **unknown)
    assert not omitted


def test_ranges_and_scheduled_changes_of_litellm(convert):
    ranges = [
        {"range": [0, 1000.0], "input_cost_per_token": 1e-6},
        {"range": [1000.0, 9e9], "input_cost_per_token": 5e-6},
    ]
    change = {"effective_at": "2026-12-01T08:00:00Z", "output_cost_per_token": 4e-6}
    price, _ = convert(*litellm(tiered_pricing=ranges, scheduled_pricing=[change]))

    assert [price(input_tokens=n) for n in (1000, 2000)] == [Decimal("0.001"), Decimal("0.01")]
    assert [price(output_tokens=10**6, at=f"2026-12-01T{t}Z") for t in ("07:59:59", "08:00:00")] == [2, 4]


def test_off_peak_weekdays_may_be_local(convert):
    off_peak = {
        "input_cost_per_token": 5e-7,
        "output_cost_per_token": 1e-6,
        "weekday_timezone": "Asia/Shanghai",
        "windows": [{"hours_utc": "00:00-00:00", "weekdays": [6, 7]}],
    }
    price, _ = convert(*litellm(off_peak_pricing=off_peak))

    times = ["2026-11-13T15:59:59Z", "2026-11-13T16:00:00Z", "2026-11-15T15:59:59Z", "2026-11-15T16:00:00Z"]
    assert [price(output_tokens=10**6, at=at) for at in times] == [2, 1, 1, 2]


def test_xai_bands_start_at_the_threshold(convert):
    price, _ = convert(
        *litellm("xai/grok-0", litellm_provider="xai", input_cost_per_token_above_2k_tokens=2e-6)
    )

    assert price("grok-0", None, input_tokens=2000) == Decimal("0.004")


def test_google_bills_other_modalities_as_text_unless_they_have_a_rate(convert):
    rates = {"input_cost_per_audio_token": 3e-6, "input_cost_per_token_flex": 5e-7}
    price, _ = convert(*litellm("gemini/gemini-0", litellm_provider="gemini", **rates))

    assert price("gemini-0", None, input_tokens=10**6, image_input_tokens=10**6, tier="flex") == Decimal(
        "0.5"
    )
    with pytest.raises(UnpricedError):
        price("gemini-0", None, input_tokens=1, audio_input_tokens=1, tier="flex")


def test_genai_prices_wins_over_litellm_in_one_folder(convert):
    convert(*genai(prices={"input_mtok": 7}))
    price, _ = convert(*litellm())

    assert price(input_tokens=10**6) == 7


def test_the_command_reports_what_it_wrote(cli, tmp_path):
    file = tmp_path / "prices.json"
    file.write_text(json.dumps(litellm(output_cost_per_pixel=1e-8)[1]))

    status, out, _ = cli("prices", "import", "litellm", "--file", file, "-o", tmp_path / "out", "--json")

    report = json.loads(out)
    assert (status, report["models"], report["providers"]) == (0, 1, 1)
    assert [(o["model"], o["detail"]) for o in report["left_out"]] == [("m", "output_cost_per_pixel")]
    assert (
        cli("quote", "other", "--provider", "acme", "--input-tokens", 1, "--tables", tmp_path / "out").status
        == 0
    )


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        ("litellm", "{", "not valid JSON"),
        ("litellm", "[]", "not litellm's price list"),
        ("litellm", '{"m": {"litellm_provider": "acme"}}', "no model that can be imported"),
        ("genai-prices", '{"m": {}}', "not genai-prices data"),
        ("other", "{}", "use genai-prices or litellm"),
    ],
)
def test_an_unusable_source_writes_nothing(cli, tmp_path, source, text, message):
    (tmp_path / "prices.json").write_text(text)

    status, _, err = cli(
        "prices", "import", source, "--file", tmp_path / "prices.json", "-o", tmp_path / "out"
    )

    assert (status, message in err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_an_open_weight_model_is_not_priced_at_openai(installed, catalog):
    assert ("openai", "gpt-oss-120b", True) in {omission[:3] for omission in installed.omissions}
    with pytest.raises(UnknownModelError):
        catalog.tariff("openai/gpt-oss-120b")
