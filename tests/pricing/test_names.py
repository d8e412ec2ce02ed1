import pytest

import billing

AT = "2026-10-15"
BOOK = billing.Catalog.load()


def table(provider, *models, header=""):
    """A table of made-up prices. Each model is its id and any other keys."""
    prices = "prices: [{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 1}}]"
    lines = "".join(f"  {model}: {{{keys}{prices}}}\n" for model, keys in models)
    return f"format: 1\nprovider: {provider}\n{header}models:\n{lines}"


@pytest.mark.parametrize(
    ("spelling", "provider"),
    [
        ("gemini", "google"),
        (" Gemini ", "google"),
        ("gcp.gen_ai", "google"),
        ("Vertex AI", "google-vertex"),
        ("vertex_ai-llama_models", "google-vertex"),
        ("text-completion-openai", "openai"),
        ("Open AI", "openai"),
        ("Open Gateway", "opengateway"),
        ("aws.bedrock", "aws"),
        ("azure.ai.openai", "azure"),
        ("xAI", "x-ai"),
        ("x_ai", "x-ai"),
        ("My_Gateway", "my_gateway"),
    ],
)
def test_a_provider_has_one_id(spelling, provider):
    assert BOOK.provider_name(spelling) == provider


def test_a_declared_provider_stands_as_it_is(load):
    book = load(table("gemini", ("mine", "")), table("nvidia-nim", ("hosted", "")))
    assert [book.provider_name(name) for name in ("Gemini", "nvidia_nim")] == ["gemini", "nvidia-nim"]
    assert book.price("mine", 1, provider="gemini", at=AT).card.provider == "gemini"


@pytest.mark.parametrize(
    ("model", "provider", "meant"),
    [
        ("gemini-3-flash-preview", "gemini", "gemini-3-flash-preview"),
        ("gemini/gemini-3-flash-preview", "gemini", "gemini-3-flash-preview"),
        ("gemini/gemini-3-flash-preview", "google", "gemini-3-flash-preview"),
        (" OpenAI/GPT-5.6-Sol ", "OpenAI", "gpt-5.6-sol"),
        (" GPT-5.6-SOL\n", None, "gpt-5.6-sol"),
        ("GPT-4o-2024-08-06", None, "gpt-4o"),
        ("gpt-5_1", None, "gpt-5.1"),
        ("Claude Opus 4.6", None, "claude-opus-4-6"),
        ("claude  opus 4.6", "anthropic", "claude-opus-4-6"),
    ],
)
def test_every_spelling_gives_the_same_card(model, provider, meant):
    assert BOOK.price(model, 100, provider=provider, at=AT).card is BOOK.price(meant, 100, at=AT).card


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gpt-5.6-sol-2099-01-01", None),
        ("Claude Opus", None),
        ("azure/gpt-5.6-sol", "openai"),
        ("vertex_ai/gemini-3-flash-preview", "gemini"),
        ("gpt-5.6-sol", "vertex_ai"),
        ("gpt-oss-120b", None),
        ("openai/gpt-oss-120b", None),
        (" ", "openai"),
    ],
)
def test_nothing_is_guessed(model, provider):
    with pytest.raises(billing.UnknownModelError):
        BOOK.tariff(model, provider)


def test_a_spelling_of_two_models_is_refused(load):
    book = load(table("acme", ("Big", ""), ("big", ""), ("one", "name: Twin, "), ("two", "name: Twin, ")))
    assert [book.tariff(name).model.id for name in ("Big", "big")] == ["Big", "big"]
    with pytest.raises(billing.UnknownModelError, match="'BIG' could be Big at acme or big at acme"):
        book.tariff("BIG")
    with pytest.raises(billing.UnknownModelError, match="'Twin' could be one at acme or two at acme"):
        book.tariff("Twin", "acme")


def test_contracts_and_lists_take_any_spelling_of_a_provider(load):
    book = load("format: 1\ncontract: deal\nterms: [{provider: gemini, from: 2026-01-01, percent_off: 50}]")
    assert 2 * book.price("gemini-2.5-pro", 10, at=AT).total == BOOK.price("gemini-2.5-pro", 10, at=AT).total
    assert book.tariffs("gemini") == book.tariffs("google") != []
    assert len(book.list_prices(provider="gemini")) == len(book.list_prices(provider="google"))
