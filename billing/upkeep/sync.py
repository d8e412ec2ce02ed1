"""Bringing a table in the user's own folder up to date with OpenGateway's public endpoints."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from billing.errors import InputError, TableError, UnknownModelError
from billing.meters import METERS
from billing.pricing.book import PriceBook
from billing.pricing.card import Choice
from billing.pricing.explanation import quoted_rates
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.pricing.terms import Terms
from billing.reading.files import PathLike
from billing.reading.times import NEVER, day_or_iso, iso, to_instant
from billing.render.report import Report
from billing.render.result import Result
from billing.tables.building import Data
from billing.tables.loading import BUNDLED, Document, read_document
from billing.upkeep.differences import PriceChanges, compare
from billing.upkeep.download import read_json, source_name
from billing.upkeep.gateway_feed import FeedPrice, RouteOffer, read_model_list, read_price_feed
from billing.upkeep.gateway_versions import AS_QUOTED, SOURCE, KnownPrices, periods, with_gaps_closed
from billing.upkeep.versions import PricePeriod, appended
from billing.upkeep.writing import table_document, write_document

PROVIDER = "opengateway"
MODELS_URL = "https://apis.opengateway.ai/v1/models"
PRICES_URL = "https://opengateway.ai/api/model-prices"
FILE_NAME = "opengateway-synced.yaml"
# In many logs `openai/gpt-5` means OpenAI's own API, so a model found only here needs its provider named.
_HEADER = {"format": 1, "provider": PROVIDER, "currency": "USD", "needs_provider": True}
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
    path = Path(folder).expanduser() / FILE_NAME
    if BUNDLED.resolve() in path.resolve().parents:
        raise InputError(f"{folder}: holds the bundled tables; sync into a folder of your own")
    if not 0 < timeout <= 3600:
        raise InputError(f"the time-out must be above 0 and at most 3,600 seconds, not {timeout:g}")
    if models is None and prices is None:
        models, prices = MODELS_URL, PRICES_URL
    facts, offers = _read(models, prices, timeout)
    old = _own_table(path)
    before = _book_with(book, path, old)
    # A request of this very second may have been priced already.
    start = to_instant(None) + 1
    update = _SyncedModels(before, _book_with(book, path, None), old.data["models"] if old else {}, start)
    update.apply(facts, offers)
    new = _validated(path, {**_HEADER, **(old.data if old else {}), "models": update.models})
    changes = compare(before.tariffs(PROVIDER), _book_with(book, path, new).tariffs(PROVIDER))
    written = not dry_run and (old is None or new.text != old.text)
    if written:
        write_document(new)
        # So that whatever the caller prices next falls under the new versions.
        time.sleep(max(start - time.time(), 0))
    return PriceSync(path, changes, update.notes, written)


def _read(
    models: PathLike | None, prices: PathLike | None, timeout: float
) -> tuple[dict[str, dict[str, Any]], dict[str, dict[str, RouteOffer]]]:
    """The price feed has routes, bands and a timeline, so it wins over the prices in the model list."""
    facts, listed = (
        ({}, {}) if models is None else read_model_list(read_json(models, timeout), source_name(models))
    )
    routed = {} if prices is None else read_price_feed(read_json(prices, timeout), source_name(prices))
    return facts, {**{model: {"": offer} for model, offer in listed.items()}, **routed}


def _own_table(path: Path) -> Document | None:
    if not path.exists():
        return None
    document = read_document(path)
    if document.is_contract or document.provider != PROVIDER:
        raise InputError(f"{path}: is not a table of {PROVIDER}; move it, or sync into another folder")
    return document


def _validated(path: Path, table: Data) -> Document:
    try:
        return table_document(path, table, _COMMENT)
    except TableError as error:
        raise TableError(
            [f"the feed would make {path} invalid, so it is not written:", *error.problems]
        ) from None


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

    def __init__(self, book: PriceBook, beneath: PriceBook, models: Mapping[str, Data], start: int) -> None:
        self.book = book
        self.beneath = beneath
        self.start = start
        self.models = {model: dict(data) for model, data in models.items()}
        self.notes: list[str] = []

    def apply(self, facts: Mapping[str, Data], offers: Mapping[str, Mapping[str, RouteOffer]]) -> None:
        for model, routes in offers.items():
            self._price_routes(model, routes)
        for model in dict.fromkeys([*self.models, *facts]):
            if (fact := facts.get(model) or facts.get(model.partition("@")[0])) and (
                model in self.models or model not in offers
            ):
                data = self.models.setdefault(model, {})
                prices = {"prices": data.pop("prices")} if "prices" in data else {}
                data.update(**fact, **prices)
        self.models = dict(sorted(self.models.items()))

    def _price_routes(self, model: str, routes: Mapping[str, RouteOffer]) -> None:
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
            self._append(model, [PricePeriod(self.start, NEVER, None)], self.start, self._known(model))

    def _price(self, model: str, offer: RouteOffer) -> None:
        tariff, known = _tariff(self.book, model), self._known(model)
        # A saved copy that bears no date is no younger than the end of its first slot.
        seen = min(self.start - 1, offer.seen or (offer.quotes[0].end if offer.quotes else NEVER))
        if tariff and not self._may_change(tariff, seen):
            return
        # No request of a model that had no price can have been priced, so its history starts with the feed.
        start = self.start if tariff and tariff.model.versions else min(offer.seen or NEVER, self.start - 1)
        coming = periods(offer._replace(seen=seen), known, start) if offer.listed or offer.quotes else []
        if any(period.pricing for period in coming):
            self._append(model, coming, seen, known)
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

    def _append(self, model: str, coming: list[PricePeriod], checked: int, known: KnownPrices) -> None:
        data = self.models.setdefault(model, {})
        data["prices"] = appended(data.get("prices") or [], with_gaps_closed(coming, known), checked, SOURCE)

    def _known(self, model: str) -> KnownPrices:
        """A route inherits what other tables say of its model. The latest list price may be a synced one."""
        own = _tariff(self.beneath, model)
        terms = next(_priced_terms(own or _tariff(self.beneath, model.partition("@")[0]), self.start), None)
        tariff = _tariff(self.book, model)
        latest = next(_priced_terms(tariff, self.start), terms)
        listed = next(
            (each for each in _priced_terms(tariff, self.start) if each.version.note != AS_QUOTED), terms
        )
        known = KnownPrices(
            _list_price(listed), _list_price(latest), priced_elsewhere=bool(own and own.model.versions)
        )
        if terms is None:
            return known
        return replace(
            known,
            week=terms.schedule if terms.schedule and terms.schedule.weekly else None,
            times_input=terms.times_input,
            fees={meter: rate for meter, rate in terms.rates.items() if not METERS[meter].is_tokens},
        )


def _tariff(book: PriceBook, model: str) -> Tariff | None:
    """A name in the feed is an id, so a model that is only spelled like it is another model."""
    try:
        tariff = book.tariff(model, PROVIDER)
    except UnknownModelError:
        return None
    return tariff if model in (tariff.model.id, *tariff.model.aliases) else None


def _priced_terms(tariff: Tariff | None, at: int) -> Iterator[Terms]:
    """The terms that have an input rate: those in force at `at`, then earlier ones."""
    if tariff:
        for instant in (at, *(edge for edge in reversed(tariff.changes) if 0 <= edge < at)):
            if tariff.version(instant) and "input" in (terms := tariff.terms(instant)).rates:
                yield terms


def _list_price(terms: Terms | None) -> FeedPrice | None:
    if terms is None:
        return None

    def rates(band: int | None) -> dict[str, Any]:
        card = quoted_rates(rate_card(terms, Choice(band=band)).rates)
        return {
            meter: rate for meter, rate in card.items() if meter in terms.rates and METERS[meter].is_tokens
        }

    return FeedPrice(rates(None), {above: rates(above) for above in terms.bands})
