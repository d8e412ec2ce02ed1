"""Bringing a table in the user's own folder up to date with OpenGateway's public endpoints."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from billing.errors import InputError, TableError
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.files import PathLike
from billing.reading.times import NEVER, day_or_iso, iso, to_instant
from billing.render.report import Report
from billing.render.result import Result
from billing.tables.building import Data
from billing.tables.loading import Document, read_document
from billing.upkeep.differences import PriceChanges, compare
from billing.upkeep.download import check_timeout
from billing.upkeep.gateway_feed import RouteOffer, read_model_list, read_price_feed
from billing.upkeep.gateway_versions import OfferPricing
from billing.upkeep.versions import PricePeriod, appended, exact_tariff
from billing.upkeep.writing import own_folder, table_document, write_documents

PROVIDER = "opengateway"
MODELS_URL = "https://apis.opengateway.ai/v1/models"
PRICES_URL = "https://opengateway.ai/api/model-prices"
FILE_NAME = "opengateway-synced.yaml"
# In many logs `openai/gpt-5` means OpenAI's own API, so a model found only here needs its provider named.
_HEADER = {"format": 1, "provider": PROVIDER, "currency": "USD", "needs_provider": True}
_SOURCE = "OpenGateway's public feed"
_UNKNOWN = {"drop": "all", "note": "The feed gave no price for this time."}
_COMMENT = """Written by `billing prices sync`, which keeps what is past and replaces the rest.
Put your own prices in another file."""


@dataclass(frozen=True)
class PriceSync(Result):
    """`notes` says what was left out or left as it was. `written` is false if the file needed no change."""

    path: Path
    changes: PriceChanges
    notes: list[str]
    written: bool

    def to_dict(self) -> dict[str, Any]:
        changes = [change.to_dict() for change in self.changes]
        return {"path": str(self.path), "changes": changes, "notes": self.notes, "written": self.written}

    def to_report(self) -> Report:
        changes = self.changes.to_report()
        return replace(changes, notes=[*changes.notes, *self.notes])


def sync_prices(
    book: PriceBook,
    folder: PathLike,
    *,
    models: PathLike | None = None,
    prices: PathLike | None = None,
    timeout: float = 30,
    dry_run: bool = False,
) -> PriceSync:
    """Add OpenGateway's prices to `opengateway-synced.yaml` in `folder`. After any error that file stands.

    `models` and `prices` are URLs or saved copies of `/v1/models` and `/api/model-prices`. If neither is
    given, both are fetched from the gateway. Load the folder again to price with the result.

    >>> billing.sync_prices("tables", prices="model-prices.json").changes[0].subject
    'input per 1M'
    """
    path = own_folder(folder) / FILE_NAME
    check_timeout(timeout)
    if models is None and prices is None:
        models, prices = MODELS_URL, PRICES_URL
    # The price feed has routes, bands and a timeline, so it wins over the prices in the model list.
    readers = (read_model_list, models), (read_price_feed, prices)
    replies = [read(source, timeout) for read, source in readers if source is not None]
    offers = {model: routes for reply in replies for model, routes in reply.offers.items()}
    old = read_document(path) if path.exists() else None
    if old and (old.is_contract or old.provider != PROVIDER):
        raise InputError(f"{path}: is not a table of {PROVIDER}; move it, or sync into another folder")
    before = _book_with(book, path, old)
    synced = _SyncedModels(before, _book_with(book, path, None), old.data["models"] if old else {})
    synced.notes += [
        f"{reply.name}: an entry is skipped: {fault}" for reply in replies for fault in reply.faults
    ]
    for model, routes in offers.items():
        if routes:
            synced.price_routes(model, routes)
    synced.add_facts(replies[0].facts, offered=offers)
    table = {**_HEADER, **(old.data if old else {}), "models": dict(sorted(synced.models.items()))}
    try:
        new = table_document(path, table, _COMMENT)
    except TableError as error:
        refusal = f"the feed would make {path} invalid, so it is not written:"
        raise TableError([refusal, *error.problems]) from None
    changes = compare(before.tariffs(PROVIDER), _book_with(book, path, new).tariffs(PROVIDER))
    if written := not dry_run and (old is None or new.text != old.text):
        write_documents([new], in_force_at=synced.start)
    return PriceSync(path, changes, synced.notes, written)


def _book_with(book: PriceBook, path: Path, table: Document | None) -> PriceBook:
    """The book's tables with this one in the place of the synced file. Contracts play no part in a sync."""
    target = path.resolve()
    tables = [each for each in book.documents if not each.is_contract]
    place = next(
        (index for index, each in enumerate(tables) if Path(each.name).resolve() == target), len(tables)
    )
    tables[place : place + 1] = [table] if table else []
    return PriceBook(tables)


class _SyncedModels:
    """The models of the synced table as they are changed, and the notes on what was not."""

    def __init__(self, book: PriceBook, beneath: PriceBook, models: Mapping[str, Data]) -> None:
        self.book = book
        self.beneath = beneath
        self.start = to_instant(None) + 1  # a request of this very second may have been priced already
        self.models = {model: dict(data) for model, data in models.items()}
        self.notes: list[str] = []

    def add_facts(self, facts: Mapping[str, Data], offered: Collection[str]) -> None:
        """A route takes its model's facts. An offered model that has been given no price gets no entry."""
        for model in {*self.models, *(model for model in facts if model not in offered)}:
            if fact := facts.get(model) or facts.get(model.partition("@")[0]):
                data = self.models.setdefault(model, {})
                prices = {"prices": data.pop("prices")} if "prices" in data else {}
                data.update(**fact, **prices)

    def price_routes(self, model: str, routes: Mapping[str, RouteOffer]) -> None:
        first, *others = routes.values()
        apart = any(offer != first for offer in others)
        names = {f"{model}@{route}": offer for route, offer in routes.items()}
        for name, offer in names.items():
            if apart or name in self.models:
                self._price(name, offer)
        if not apart:
            self._price(model, first)
            return
        self.notes.append(f"{model}: its routes have different prices, so name one: {', '.join(names)}")
        if (tariff := _tariff(self.book, model)) and self._may_change(tariff, first.seen or self.start):
            self._append(model, [PricePeriod(self.start, NEVER, None)], self.start)

    def _price(self, model: str, offer: RouteOffer) -> None:
        tariff = _tariff(self.book, model)
        # A saved copy that bears no date is no younger than the end of its first slot.
        seen = min(self.start - 1, offer.seen or (offer.quotes[0].end if offer.quotes else NEVER))
        if tariff and not self._may_change(tariff, seen):
            return
        # No request of a model that had no price can have been priced, so its history starts with the feed.
        start = self.start if tariff and tariff.model.versions else min(offer.seen or NEVER, self.start - 1)
        # A route inherits what other tables say of its model.
        beneath = _tariff(self.beneath, model) or _tariff(self.beneath, model.partition("@")[0])
        pricing = OfferPricing(offer, tariff, beneath, self.start)
        coming = pricing.periods(start, seen) if offer.listed or offer.quotes else []
        if any(period.pricing for period in coming):
            self._append(model, coming, seen)
        else:
            self.notes.append(f"{model}: the feed has no token price for it from now on, so none is added")
        self.notes += [
            f"{model}: the rates under {axis} are not understood, and are left out" for axis in offer.left_out
        ]

    def _may_change(self, tariff: Tariff, seen: int) -> bool:
        version = tariff.version(self.start)
        if tariff.model.imported:
            reason = "it has imported prices, whose history a synced price would hide"
        elif version and seen < version.checked:
            checked = day_or_iso(version.checked)
            reason = f"the feed, of {iso(seen)[:10]}, is older than the price checked on {checked}"
        else:
            return True
        self.notes.append(f"{tariff.model.id}: its prices are left as they are: {reason}")
        return False

    def _append(self, model: str, coming: list[PricePeriod], checked: int) -> None:
        if (beneath := _tariff(self.beneath, model)) and beneath.model.versions:
            # The other table's price would show through a gap, so a time with no price gets a version too.
            coming = [period._replace(pricing=period.pricing or _UNKNOWN) for period in coming]
        data = self.models.setdefault(model, {})
        data["prices"] = appended(data.get("prices") or [], coming, checked, _SOURCE)


def _tariff(book: PriceBook, model: str) -> Tariff | None:
    return exact_tariff(book, model, PROVIDER)
