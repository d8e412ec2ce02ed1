"""Adds a source's current prices after those of earlier imports, so that no past cost changes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, NEVER, to_instant
from billing.tables.building import Data, listed, span
from billing.tables.loading import Document, bundled_documents
from billing.tables.yaml_text import YamlText
from billing.upkeep.importers.listing import Listing, Omission
from billing.upkeep.importers.providers import makes
from billing.upkeep.versions import PricePeriod, appended, pricing_of
from billing.upkeep.writing import table_text

RULES = {"undated": {"assumes": "The source does not say since when this price has held."}}
_REVIEWED = "the name has been priced as a reviewed model, and still is"
Name = tuple[str, str]  # a provider, and a model's id or alias there


class TableEntry(NamedTuple):
    """A model as a table has it. A hosted one is not the provider's own, and needs the provider named."""

    hosted: bool
    data: Data


class ImportHistory:
    """The models of one source's tables, as an import at `now` changes them.

    `beneath` holds the tables of a source that this one wins over: a model taken from it brings its past.
    """

    def __init__(self, own: Sequence[Document], beneath: Sequence[Document], now: int) -> None:
        self.now = now
        self.entries = dict(_entries(own))
        self.omissions: list[Omission] = []
        self.before = PriceBook([*beneath, *own])
        self._old = {Path(table.name).name: table for table in self.before.documents}
        self._names = {(table.provider, name) for table in self.before.documents for name in table.ids}
        self._own_ids = {(table.provider, name): id for table in own for name, id in table.ids.items()}
        self._bundled = bundled_documents()

    def add(self, listing: Listing, source: str) -> None:
        """An alias has no dates, so one that has meant another model becomes a model with its own past."""
        provider = listing.provider
        names = [
            name
            for name in (listing.id, *listing.aliases)
            # A listing with no price ends this source's own earlier one, and leaves another source's alone.
            if (listing.priced or (provider, name) in self._own_ids) and self._may_move(listing, name)
        ]
        aliases = [name for name in names if listing.id in names and self._may_be_alias(listing, name)]
        for name in (name for name in names if name not in aliases):
            self._add_model(listing, name, aliases if name == listing.id else [], source)
            if (owner := self._own_ids.get((provider, name), name)) != name:
                self._drop_alias((provider, owner), name)

    def earlier(self, provider: str, name: str) -> Tariff | None:
        """What the name meant before this import."""
        return self.before.tariff(name, provider) if (provider, name) in self._names else None

    def _may_move(self, listing: Listing, name: str) -> bool:
        """An alias of a bundled model has had that model's prices, which an imported table cannot carry."""
        earlier = self.earlier(listing.provider, name)
        if earlier is None or earlier.model.id in (name, listing.id):
            return True
        tables = [table for table in self._bundled if table.provider == listing.provider]
        if any(t.model_id(name) for t in tables) or not any(t.model_id(earlier.model.id) for t in tables):
            return True
        self.omissions.append(Omission(listing.provider, name, False, _REVIEWED, earlier.model.id))
        return False

    def _may_be_alias(self, listing: Listing, name: str) -> bool:
        earlier = self.earlier(listing.provider, name)
        return name != listing.id and (earlier is None or earlier.model.id == listing.id)

    def _add_model(self, listing: Listing, name: str, aliases: list[str], source: str) -> None:
        key = listing.provider, name
        hosted, old = self._old_entry(*key) or TableEntry(not makes(*key), {})
        kept = listed(self.entries[key].data.get("aliases")) if key in self.entries else ()
        history, periods = old.get("prices") or [], _periods(listing)
        coming = _after(history, periods, self.now) if history else periods
        prices = appended(history, coming, self.now, source)
        data = {**listing.facts, "aliases": list(dict.fromkeys([*kept, *aliases])), "prices": prices}
        self.entries[key] = TableEntry(hosted, data)

    def _old_entry(self, provider: str, name: str) -> TableEntry | None:
        if (earlier := self.earlier(provider, name)) and earlier.model.versions:
            table = self._old[earlier.model.versions[0].table]
            return TableEntry(table.needs_provider, table.data["models"][earlier.model.id])
        return None

    def _drop_alias(self, model: Name, alias: str) -> None:
        hosted, data = self.entries[model]
        aliases = [name for name in listed(data.get("aliases")) if name != alias]
        self.entries[model] = TableEntry(hosted, {**data, "aliases": aliases})


def _entries(tables: Sequence[Document]) -> Iterator[tuple[Name, TableEntry]]:
    for table in tables:
        for model, data in table.data["models"].items():
            yield (table.provider, model), TableEntry(table.needs_provider, data)


def _periods(listing: Listing) -> list[PricePeriod]:
    """All time, by the source. Its first price has no date, and is taken to hold from 1970."""
    changes = [next(same) for _, same in groupby(listing.periods, key=lambda period: period[1])]
    starts = [to_instant(start) if start else 0 for start, _ in changes]
    return [
        PricePeriod(start, end, prices and (prices if start else {"rules": ["undated"], **prices}))
        for start, end, (_, prices) in zip(starts, [*starts[1:], NEVER], changes, strict=True)
    ]


def _after(history: Sequence[Data], periods: list[PricePeriod], now: int) -> list[PricePeriod]:
    """The periods from the next second on, or from a change that the source dates after all that is known."""
    last_checked = max(to_instant(version["checked"]) for version in history)
    edges = [edge for version in history for edge in span(version) if edge <= now]
    known_until = max([last_checked + DAY, *(edge + 1 for edge in edges)])
    start = min([now + 1, *(period.start for period in periods if period.start >= known_until)])
    # Numbers as text, as in the history, so that old and new compare.
    first, *rest = (
        period._replace(pricing=period.pricing and YamlText(table_text(period.pricing), "").data)
        for period in periods
        if period.end > start
    )
    last = next((version for version in reversed(history) if span(version)[0] < start), None)
    # The same prices go on as one version, whether or not the source has since gained or lost their date.
    if last and first.pricing and pricing_of(last, "rules") == pricing_of(first.pricing, "rules"):
        first = first._replace(pricing=pricing_of(last))
    return [first._replace(start=start), *rest]
