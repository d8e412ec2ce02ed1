"""Importing into a folder that an earlier import wrote. The sources and prices here are made up."""

import json
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import billing
from billing.errors import InputError, TableError, UnpricedError
from billing.reading.times import DAY, iso, to_instant
from billing.upkeep.importers.importing import import_prices

FIRST = to_instant("2027-01-02T12:00:00Z")
BUNDLED = billing.Catalog.load()


def model(id, price, changes=(), aliases=()):
    """A price for a million input tokens, or None for one that no table can state, and its dated changes."""

    def prices(price):
        return {"input_mtok": price} if price else {"input_pixels": 1}

    dated = [
        {"constraint": {"start_date": day}, "prices": prices(n)} for day, n in sorted(dict(changes).items())
    ]
    match = {"or": [{"equals": name} for name in (id, *aliases)]}
    return {"id": id, "match": match, "prices": [{"prices": prices(price)}, *dated]}


class Folder:
    def __init__(self, root, patch):
        self.file, self.tables, self.now, self.provider = root / "source.json", root / "tables", FIRST, "acme"
        patch.setattr(time, "time", lambda: self.now + 0.999)

    def genai(self, *models, days=0):
        return self.run("genai-prices", [{"id": self.provider, "models": [*models, model("other", 9)]}], days)

    def litellm(self, days=0, **prices):
        entries = {
            f"acme/{name}": {"alias_of": f"acme/{price}"}
            if isinstance(price, str)
            else {"litellm_provider": "acme", "input_cost_per_token": f"{price}e-6"}
            for name, price in {**prices, "other": 9}.items()
        }
        return self.run("litellm", entries, days)

    def run(self, source, data, days):
        self.now += int(days * DAY)
        self.file.write_text(json.dumps(data))
        imported = import_prices(source, self.tables, self.file)
        self.catalog = BUNDLED.plus(self.tables)
        self.now += 1
        return imported

    def prices(self, name, *times):
        return [self.price(name, at) for at in times]

    def price(self, name, at=None):
        try:
            return self.catalog.price(name, provider=self.provider, input_tokens=10**5, at=at).total * 10
        except UnpricedError:
            return None

    def texts(self):
        return {path.name: path.read_text() for path in self.tables.iterdir()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return Folder(tmp_path, monkeypatch)


def test_an_undated_change_starts_at_the_import(folder):
    folder.genai(model("m", 1))
    imported = folder.genai(model("m", 2), days=30)

    assert folder.prices("m", "2020-01-01", folder.now - 1, folder.now) == [1, 1, 2]
    assert imported.changes == [("acme", "m", "input per 1M", "1", "2", folder.now, None)]


def test_a_change_dated_after_the_last_import_starts_on_its_date(folder):
    folder.genai(model("m", 1))
    folder.genai(model("m", 5, {"2027-01-10": 2, "2027-03-01": 3}), days=30)

    assert folder.prices("m", "2027-01-09", "2027-01-10", "2027-02-28", "2027-03-01") == [1, 2, 2, 3]


@pytest.mark.parametrize("day", ["2026-06-01", "2027-01-02"])
def test_a_backdated_change_starts_at_the_import(folder, day):
    folder.genai(model("m", 1))
    folder.genai(model("m", 1, {day: 2}), days=30)

    assert folder.prices("m", day, folder.now - 1, folder.now) == [1, 1, 2]


def test_an_announced_change_can_be_withdrawn_until_it_applies(folder):
    folder.genai(model("m", 1, {"2027-01-10": 2, "2027-03-01": 3}))
    folder.genai(model("m", 1, {"2027-01-10": 4}), days=30)

    assert folder.prices("m", "2027-01-10", folder.now, "2027-03-01") == [2, 4, 4]


def test_an_announced_change_that_has_become_the_undated_price_is_no_change(folder):
    folder.genai(model("m", 1, {"2027-01-10": 2}))

    assert folder.genai(model("m", 2), days=30).changes == []
    assert len(folder.catalog.tariff("m", "acme").model.versions) == 2


def test_an_unchanged_source_only_renews_the_day_checked(folder):
    models = model("m", 1, {"2027-03-01": 2}, ["n"]), model("gap", 1, {"2026-01-01": None, "2026-02-01": 3})
    folder.genai(*models)
    texts = folder.texts()

    folder.genai(*models)
    assert folder.texts() == texts

    imported = folder.genai(*models, days=40)
    assert (imported.changes, imported.added, imported.gone) == ([], [], [])
    assert {name: text.replace("2027-02-11", "2027-01-02") for name, text in folder.texts().items()} == texts
    assert not [price for price in folder.catalog.check_prices().overdue if price.imported]


def test_a_model_or_a_provider_that_left_the_source_keeps_its_prices(folder):
    folder.genai(model("m", 1, aliases=["n"]))
    imported = folder.genai(model("new", 2), days=1)
    assert (imported.gone, imported.added) == ([("acme", "m")], [("acme", "new")])

    folder.run("genai-prices", [{"id": "rival", "models": [model("m", 7)]}], days=1)
    assert folder.prices("n", FIRST, folder.now) == [1, 1]


def test_a_price_that_can_no_longer_be_stated_ends(folder):
    folder.genai(model("m", 1))
    folder.genai(model("m", None), days=1)

    assert folder.prices("m", folder.now - 1, folder.now) == [1, None]


def test_an_alias_that_moves_keeps_its_past(folder):
    folder.provider = "x-ai"
    folder.genai(model("grok-1", 1, aliases=["latest"]))
    imported = folder.genai(model("grok-1", 1), model("grok-2", 2, aliases=["latest"]), days=1)
    assert ("x-ai", "latest", "input per 1M", "1", "2", folder.now, None) in imported.changes

    folder.genai(model("grok-2", 3, aliases=["latest"]), days=1)
    assert folder.prices("latest", FIRST, folder.now - 1, folder.now) == [1, 2, 3]
    assert folder.catalog.tariff("latest").model.provider == "x-ai"


def test_an_alias_of_a_bundled_model_stays_one(folder):
    folder.provider = "openai"
    folder.genai(model("gpt-5", 7, aliases=["five"]))
    reviewed = folder.price("gpt-5")
    imported = folder.genai(model("gpt-5", 7), model("five", 8), days=1)

    assert folder.prices("five", FIRST, folder.now) == [reviewed, reviewed]
    assert [(o.model, o.detail) for o in imported.omissions] == [("five", "gpt-5")]


def test_a_model_that_genai_prices_takes_over_keeps_its_past_from_litellm(folder):
    folder.litellm(m=1, n="m")
    folder.genai(model("m", 2), days=1)

    assert folder.prices("n", folder.now - 1, folder.now) == [1, 2]


def test_a_model_that_genai_prices_cannot_state_is_left_to_litellm(folder):
    folder.litellm(m=1)
    folder.genai(model("m", None), days=1)

    assert folder.price("m") == 1


NAMES = st.sampled_from("abcd")
DAYS = ["2026-06-01", "2027-01-02", "2027-01-03", "2027-01-10", "2027-02-01", "2027-06-01"]
PRICES = st.sampled_from([1, 2, 3, None])


@st.composite
def sources(draw):
    """The days since the last import, the source, each name's model, and each model's prices."""
    ids = draw(st.lists(NAMES, unique=True, min_size=1))
    owners = draw(st.dictionaries(NAMES, st.sampled_from(ids))) | {id: id for id in ids}
    changes = st.dictionaries(st.sampled_from(DAYS), PRICES, max_size=2)
    prices = {id: (draw(PRICES), draw(changes)) for id in ids}
    return draw(st.sampled_from([0, 0.6, 8, 30])), draw(st.sampled_from("ggl")), owners, prices


@given(st.lists(sources(), min_size=2, max_size=4))
def test_no_earlier_cost_changes(imports):
    """Between two imports only a date in the source may change a cost, and from now on the source holds."""
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch:
        folder, last = Folder(Path(root), patch), None
        moments = [0, *map(to_instant, DAYS)]
        listed_at = {}
        for days, source, owners, prices in imports:
            now = folder.now + int(days * DAY)
            moments += [now, now + 1]
            past = [(name, at) for name in "abcd" for at in moments if last and at <= now]
            before = {key: price for key in past if (price := folder.price(*key))}
            if source == "l":
                last = folder.litellm(
                    days, **{n: id if n != id else prices[id][0] or 4 for n, id in owners.items()}
                )
            else:
                aliases = {id: [name for name in owners if owners[name] == id] for id in prices}
                last = folder.genai(*(model(id, *prices[id], aliases[id]) for id in prices), days=days)
            for (name, at), price in before.items():
                dates = [to_instant(day) for _, changes in prices.values() for day in changes]
                if source == "l" or not any(listed_at.get(name, 0) < date <= at for date in dates):
                    assert folder.price(name, at) == price, (name, iso(at))
            for name, id in owners.items() if source == "g" else ():
                first, changes = prices[id]
                if not any([first, *changes.values()]):
                    continue
                for at in (at for at in moments if at > now):
                    applied = [changes[day] for day in sorted(changes) if to_instant(day) <= at]
                    assert folder.price(name, at) == [first, *applied][-1], (name, iso(at))
                if folder.price(name):
                    listed_at[name] = now


def test_the_command_says_what_changed(folder, cli):
    folder.litellm(m=1, old=1)
    folder.now += DAY
    folder.file.write_text(folder.file.read_text().replace("1e-6", "2e-6").replace("old", "fresh"))
    command = "prices", "import", "litellm", "--file", folder.file, "-o", folder.tables

    lines = [" ".join(line.split()) for line in cli(*command).out.splitlines()]
    assert {"New: 1", "acme fresh", "No longer listed, and kept as they were: 1", "acme old"} <= set(lines)
    assert f"acme m input per 1M 1 2 {iso(folder.now + 1)} -" in lines
    folder.now += 1
    assert "No price differs." in cli(*command).out
    assert json.loads(cli(*command, "--json").out)["gone"] == [{"provider": "acme", "model": "old"}]


@pytest.mark.parametrize(
    ("old", "new", "error"), [("input:", "inptu:", TableError), ("imported:", "# imported:", InputError)]
)
def test_a_table_that_cannot_be_continued_is_not_replaced(folder, old, new, error):
    (table,) = folder.genai(model("m", 1)).tables
    table.write_text(table.read_text().replace(old, new))
    texts = folder.texts()

    with pytest.raises(error, match=table.name):
        folder.genai(model("m", 2), days=1)
    assert folder.texts() == texts
