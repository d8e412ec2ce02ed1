"""`prices list` and `prices check`."""

import json
from decimal import Decimal

import pytest

import billing

AT = "2027-01-02T12:00:00Z"
IMPORTED = """format: 1
provider: acme
imported: made-up data 1.0
models:
  small: {prices: [{from: 2026-01-01, checked: 2026-06-01, source: made up, per_million: {input: 1}}]}
  large: {prices: [{from: 2026-01-01, checked: 2026-06-01, source: made up, per_million: {input: 9}}]}
"""


def ids(*search, **filters):
    return [listing.model.id for listing in billing.list_prices(*search, **{"at": AT, **filters})]


def test_every_word_must_be_in_the_provider_id_alias_or_name():
    assert ids("SOL 5.6") == ["gpt-5.6-sol"]
    assert ids("20251001") == ["claude-haiku-4-5"]
    assert ids("anthropic opus 4.6") == ["claude-opus-4-6"]
    assert ids("no such model") == []


def test_filters():
    assert ids(provider="OpenGateway", status="deprecated", min_context=300_000) == [
        "z-ai/glm-5.2-ultrafast",
        "z-ai/glm-5.3-ultrafast",
    ]
    assert ids(tier="ultrafast") == ["gpt-6-astra", "gpt-6.1-sol", "gpt-6.2-astra", "gpt-6.2-sol"]
    assert ids(provider="openai", endpoint="embeddings", max_input_price="0.10", sort="input") == [
        "text-embedding-3-small",
        "text-embedding-ada-002",
    ]


def test_rates_are_those_of_the_tier_and_date_before_any_schedule():
    (sol,) = billing.list_prices("gpt-5.6-sol", tier="priority", at="2026-10-15")
    (flash,) = billing.list_prices("v4.1-flash-ultrafast", at=AT)
    assert (sol.rates["input"], sol.rates["web_search"]) == (8, 10)
    assert (flash.rates["input"], flash.scheduled, flash.bands) == (Decimal("0.3"), True, (256_000,))


@pytest.mark.parametrize("option", ["provider", "status", "endpoint", "sort", "tier"])
def test_a_mistyped_filter_is_an_error_and_not_an_empty_list(option):
    with pytest.raises(billing.InputError, match="unknown"):
        ids(**{option: "nonsense"})


def test_the_command_prints_a_row_or_an_object_for_each_model(cli):
    assert "$4.00" in cli("prices", "list", "gpt-5.6-sol", "--at", "2026-10-15").out
    assert "no price at this time" in cli("prices", "list", "gpt-5.6-sol", "--at", "2026-01-01").out
    models = {each["model"]: each for each in json.loads(cli("prices", "list", "--json", "--at", AT).out)}
    assert len(models) == sum(not each.model.imported for each in billing.Catalog.load().tariffs())
    assert models["gpt-5.6-sol"]["per_million"]["cache_write"] == "6.25"
    assert models["gpt-5.6-sol"]["from"] == "2026-12-01"


def test_check_names_prices_past_their_checked_or_guaranteed_day():
    overdue = {price.model: (price.past, price.days) for price in billing.check_prices(at=AT).overdue}
    assert overdue["deepseek/deepseek-v4.1-flash-ultrafast"] == ("checked", 51)
    assert overdue["gpt-6-rosalind"] == ("guaranteed", 2)
    assert len(overdue) == 6


def test_check_passes_over_retired_models():
    overdue = {price.model for price in billing.check_prices(at="2027-01-03", max_age=0).overdue}
    assert "gpt-5.2" in overdue and "gpt-5" not in overdue


def test_overdue_prices_fail_the_command_only_if_asked(cli):
    assert [cli("prices", "check", "--at", AT, *more).status for more in ([], ["--strict"])] == [0, 1]
    assert json.loads(cli("prices", "check", "--json", "--at", "2026-10-15").out)["overdue"] == []


def test_an_imported_table_gets_one_line(cli, tmp_path):
    (tmp_path / "acme.yaml").write_text(IMPORTED)
    assert cli("prices", "check", tmp_path, "--at", AT).out.count("those in acme.yaml") == 1


def test_check_opens_the_imported_tables_that_pricing_would_not(cli, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.yaml").write_text(
            IMPORTED.replace("acme", name).replace("input: 9", "input: -9")
        )
    run = cli("prices", "check", tmp_path)
    assert run.status == 2
    assert "one.yaml:6:" in run.err and "two.yaml:6:" in run.err


def test_bundled_imported_models_are_listed_and_compared_on_request():
    def providers(found):
        return {each.model.provider for each in found}

    assert providers(billing.list_prices("sonnet-4-6")) == {"anthropic"}
    assert {"anthropic", "aws"} <= providers(billing.list_prices("sonnet-4-6", all_models=True))
    assert providers(billing.list_prices("sonnet-4-6", provider="aws")) == {"aws"}
    assert "x-ai" in providers(billing.list_prices("grok-4.7"))
    dates = {"old_at": "2026-08-20", "new_at": "2026-08-21"}
    assert "aws" not in {change.provider for change in billing.diff_prices(**dates)}
    assert "aws" in {change.provider for change in billing.diff_prices(**dates, all_models=True)}
