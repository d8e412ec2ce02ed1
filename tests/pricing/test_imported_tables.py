"""The bundled imported tables: where they stand among the others, and that one model is read as the whole is."""

import pickle
import re
from decimal import Decimal

import pytest

import billing
from billing.tables.imported import ImportedTable, imported_tables
from billing.tables.loading import Document, bundled_documents
from billing.upkeep.writing import table_document


def made_up(provider, models, **header):
    def entry(rate, **more):
        version = {"from": "2026-01-01", "checked": "2026-01-01", "source": "made up"}
        return {**more, "prices": [{**version, "per_million": {"input": rate}}]}

    models = {name: entry(**model) for name, model in models.items()}
    return table_document("t.yaml", {"format": 1, "provider": provider, **header, "models": models})


def shipped(provider, models):
    return ImportedTable(
        f"imported/{provider}.maker.yaml", made_up(provider, models, imported="a source").text
    )


def rate(documents, model):
    return billing.Catalog(documents).price(model, input_tokens=1_000_000, at="2026-06-01").total


ODD = shipped(
    "acme",
    {
        "@cf/one: 1": {"rate": 1, "name": "Acme: One's", "aliases": ["a, b", "plain"]},
        "two:0": {"rate": 2, "name": "Two", "aliases": [f"a-long-alias-of-two-{n}" for n in range(30)]},
        "3": {"rate": 3},
    },
)


@pytest.mark.parametrize("table", [ODD, *imported_tables()], ids=lambda table: table.name)
def test_a_model_cut_out_of_the_text_is_what_the_whole_file_says(table):
    whole = Document(table.text, table.name, bundled=True)
    assert (table.provider, table.needs_provider) == (whole.provider, whole.needs_provider)
    assert table.imported
    assert (table.ids, table.display_names) == (whole.ids, whole.display_names)
    assert {**table.header, "models": {name: table.model(name) for name in table.ids.values()}} == whole.data


def test_every_other_table_wins_over_a_bundled_imported_one():
    bundled = shipped("acme", {"m": {"rate": 1}})
    imported = made_up("acme", {"m": {"rate": 2}}, imported="a newer source")
    own = made_up("acme", {"m": {"rate": 3}})
    assert rate([bundled], "m") == 1
    assert rate([imported, bundled], "m") == rate([bundled, imported], "m") == 2
    assert rate([own, imported, bundled], "m") == 3


def test_another_spelling_of_a_reviewed_model_wins_over_an_imported_id():
    documents = [*bundled_documents(), shipped("openai", {"GPT-5-Mini": {"rate": 9}})]
    assert rate(documents, "GPT-5-Mini") == Decimal("0.25")


def test_a_pickled_catalog_carries_its_imported_tables_and_says_that_they_are_unreviewed():
    catalog = billing.Catalog([ODD])
    copy = pickle.loads(pickle.dumps(catalog))
    cost = copy.price("acme: one's", input_tokens=1_000_000, at="2026-06-01")
    assert (cost.total, copy.fingerprint) == (1, catalog.fingerprint)
    assert "has not been reviewed" in " ".join(cost.assumptions)


def test_every_bundled_model_is_found_under_its_providers_prefix():
    catalog = billing.Catalog.load()
    for table in imported_tables():
        for name in table.ids:
            tariff = catalog.tariff(name, table.provider)
            assert catalog.tariff(f"{table.provider}:{name}") is tariff
            if table.provider == "aws" and re.match(r"[a-z-]+\d*\.[a-z][^/]*$", name):
                assert catalog.tariff(name) is tariff
