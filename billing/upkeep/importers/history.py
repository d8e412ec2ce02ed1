"""Adds a source's current prices after those of earlier imports, so that no past cost changes."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, NEVER, to_instant
from billing.tables.building import Data, listed, span
from billing.tables.loading import Document, bundled_documents
from billing.upkeep.differences import PriceChanges, compare
from billing.upkeep.importers.listing import Listing, Omission
from billing.upkeep.importers.providers import makes, tier_names
from billing.upkeep.versions import PricePeriod, appended, pricing_of
from billing.upkeep.writing import as_loaded, stated

_RULES = {"undated": {"assumes": "The source does not say since when this price has held."}}
_REVIEWED = "the name has been priced as a reviewed model, and still is"
Name = tuple[str, str]  # a provider, and a model's id or alias there


class ImportHistory:
    """The models of one source's tables, as an import at `now` changes them.

    `beneath` holds the tables of a source that this one wins over: a model taken from it brings its past.
    With `only_changes` they stay in use, and a model is taken from them only once it differs.
    """

    def __init__(
        self, own: Sequence[Document], beneath: Sequence[Document], only_changes: bool = False
    ) -> None:
        self.now = to_instant(None)
        self.beneath = beneath
        self._only_changes = only_changes
        self.models: dict[Name, Data] = {
            (table.provider, model): data for table in own for model, data in table.data["models"].items()
        }
        self.omissions: list[Omission] = []
        self.before = PriceBook([*beneath, *own])
        self._old = {
            table.name if table.bundled else Path(table.name).name: table for table in self.before.documents
        }
        self._names = {(table.provider, name) for table in self.before.documents for name in table.ids}
        self._own_ids = {(table.provider, name): id for table in own for name, id in table.ids.items()}
        self._hosts = {(table.provider, host) for table in own for host in listed(table.header.get("hosts"))}
        self._bundled = bundled_documents()

    def add(self, listings: Iterable[Listing], unread: Collection[str] = ()) -> None:
        """While a source is `unread`, the models whose price rests on it stay, and new ones wait."""
        for listing in listings:
            self._add(listing, unread)

    def _add(self, listing: Listing, unread: Collection[str]) -> None:
        """An alias has no dates, so one that has meant another model becomes a model with its own past."""
        provider = listing.provider
        self._hosts |= {(provider, host) for host in listing.hosts}
        names = [
            name
            for name in listing.names
            # A listing with no price ends this source's own earlier one, and leaves another source's alone.
            if (listing.priced or (provider, name) in (self._names if self._only_changes else self._own_ids))
            and not any(source in str(self._old_entry(provider, name)[1]) for source in unread)
            and (not unread or (provider, name) in self._names)
            and self._may_move(listing, name)
        ]
        aliases = [name for name in names if listing.id in names and self._may_be_alias(listing, name)]
        for name in (name for name in names if name not in aliases):
            self._add_model(listing, name, aliases if name == listing.id else [])
            if (owner := self._own_ids.get((provider, name), name)) != name:
                data = self.models[provider, owner]
                others = [alias for alias in listed(data.get("aliases")) if alias != name]
                self.models[provider, owner] = {**data, "aliases": others}

    def tables(self, label: str) -> dict[str, Data]:
        """By the middle of the file's name. A provider's own models are apart from those that it hosts."""
        tables: dict[str, dict[str, Any]] = {}
        for (provider, model), data in self.models.items():
            hosted, _ = self._old_entry(provider, model)
            if (name := provider if hosted else f"{provider}.maker") not in tables:
                header = stated(
                    format=1,
                    provider=provider,
                    currency="USD",
                    imported=label,
                    needs_provider=hosted,
                    hosts=sorted(host for owner, host in self._hosts if owner == provider),
                    tier_names=tier_names(provider),
                )
                tables[name] = header | {"rules": _RULES, "models": {}}
            tables[name]["models"][model] = stated(**data)
        return dict(sorted(tables.items()))

    def changes(self, after: PriceBook) -> PriceChanges:
        """A name that has become a model of its own is compared with the model that it used to mean."""
        old, new = [], []
        for provider, name in self.models:
            if earlier := self.earlier(provider, name):
                renamed = earlier.model._replace(id=name, aliases=())
                old.append(earlier if earlier.model.id == name else Tariff(renamed, (), {}, {}))
                new.append(after.tariff(name, provider))
        return compare(old, new)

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

    def _add_model(self, listing: Listing, name: str, aliases: list[str]) -> None:
        key = listing.provider, name
        _, history = self._old_entry(*key)
        aliases = list(dict.fromkeys([*listed(self.models.get(key, {}).get("aliases")), *aliases]))
        coming = _after(history, _periods(listing), self.now) if history else _periods(listing)
        prices = appended(history, coming, self.now, listing.source)
        is_known = self._only_changes and all((listing.provider, alias) in self._names for alias in aliases)
        if key in self.models or not is_known or _unstamped(prices) != _unstamped(history):
            self.models[key] = {**listing.facts, "aliases": aliases, "prices": prices}

    def _old_entry(self, provider: str, name: str) -> tuple[bool, list[Data]]:
        """Whether the provider only hosts the model, and its versions before this import."""
        if (earlier := self.earlier(provider, name)) and earlier.model.versions:
            table = self._old[earlier.model.versions[0].table]
            return table.needs_provider, table.model(earlier.model.id)["prices"]
        return not makes(provider, name), []


def _unstamped(versions: Sequence[Data]) -> list[object]:
    return [(span(version), pricing_of(version)) for version in versions]


def _periods(listing: Listing) -> list[PricePeriod]:
    """All time, by the source. Its first price has no date, and is taken to hold from 1970."""
    changes = dict(next(same) for _, same in groupby(listing.periods.items(), key=lambda period: period[1]))
    return [
        PricePeriod(start, end, prices and (prices if start else {"rules": ["undated"], **prices}))
        for (start, prices), end in zip(changes.items(), [*list(changes)[1:], NEVER], strict=True)
    ]


def _after(history: Sequence[Data], periods: list[PricePeriod], now: int) -> list[PricePeriod]:
    """The periods from the next second on, or from a change that the source dates after all that is known."""
    last_checked = max(to_instant(version["checked"]) for version in history)
    edges = [edge for version in history for edge in span(version) if edge <= now]
    known_until = max([last_checked + DAY, *(edge + 1 for edge in edges)])
    start = min([now + 1, *(period.start for period in periods if period.start >= known_until)])
    first, *rest = (period for period in periods if period.end > start)
    last = next((version for version in reversed(history) if span(version)[0] < start), None)
    # The same prices go on as one version, whether or not the source has since gained or lost their date.
    if last and first.pricing and pricing_of(last, "rules") == pricing_of(as_loaded(first.pricing), "rules"):
        first = first._replace(pricing=pricing_of(last))
    return [first._replace(start=start), *rest]
