"""Whether the tables are valid, and which of their prices are due to be checked again."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from billing.errors import InputError, TableError
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, When, day_or_iso, to_instant
from billing.tables.validation import validate


class Overdue(NamedTuple):
    """A price in force, `days` after the day on which it was checked or until which it was guaranteed."""

    provider: str
    model: str
    past: Literal["checked", "guaranteed"]
    day: str
    days: int
    table: str
    imported: bool


class Check(NamedTuple):
    files: int
    models: int
    overdue: list[Overdue]

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "overdue": [price._asdict() for price in self.overdue]}


def check_prices(book: PriceBook, *, max_age: int = 30, at: When = None) -> Check:
    """Validate every table, and name the prices past their guarantee or checked over `max_age` days ago.

    Retired models are passed over. A `TableError` lists the faults of all the files.

    >>> billing.check_prices(at="2026-11-25", max_age=90).overdue[0]
    Overdue(provider='openai', model='gpt-5.6-sol', past='guaranteed', day='2026-11-21', days=4, ...)
    """
    if max_age < 0:
        raise InputError(f"the age after which a price is overdue is 0 days or more, not {max_age}")
    instant = to_instant(at)
    if problems := list(_problems(book)):
        raise TableError(problems)
    tariffs = book.tariffs()
    overdue = [price for tariff in tariffs for price in _overdue(tariff, instant, max_age)]
    return Check(len(book.documents), len(tariffs), overdue)


def _problems(book: PriceBook) -> Iterator[str]:
    for document in book.documents:
        try:
            # Parsing validates every file but a bundled one, which a first price takes on trust.
            parsed = document.yaml
            if document.bundled:
                validate(parsed)
        except TableError as error:
            yield from error.problems


def _overdue(tariff: Tariff, at: int, max_age: int) -> Iterator[Overdue]:
    model, version = tariff.model, tariff.version(at)
    if version is None or model.status == "retired":
        return
    limits: tuple[tuple[Literal["checked", "guaranteed"], int | None, int], ...] = (
        ("checked", version.checked, max_age),
        ("guaranteed", version.guaranteed_until, 0),
    )
    for past, day, allowed in limits:
        if day is not None and (days := (at - day) // DAY) > allowed:
            yield Overdue(
                model.provider, model.id, past, day_or_iso(day), days, version.table, bool(model.imported)
            )
