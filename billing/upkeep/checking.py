"""Whether the tables are valid, and which of their prices are due to be checked again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from billing.errors import InputError, TableError
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, When, day_or_iso, to_instant
from billing.render.report import Column, Report, Table
from billing.render.result import Result


class OverduePrice(NamedTuple):
    """A price in force, `days` after the day on which it was checked or until which it was guaranteed."""

    provider: str
    model: str
    past: Literal["checked", "guaranteed"]
    day: str
    days: int
    table: str
    imported: bool


@dataclass(frozen=True)
class PriceCheck(Result):
    files: int
    models: int
    overdue: list[OverduePrice]
    max_age: int
    passed_over: int = 0  # the bundled imported tables

    def to_dict(self) -> dict[str, Any]:
        overdue = [price._asdict() for price in self.overdue]
        return {"files": self.files, "models": self.models, "overdue": overdue}

    def to_report(self) -> Report:
        # An imported table is renewed as a whole, so it gets one row.
        rows = dict.fromkeys(
            (
                price.provider,
                f"those in {price.table}" if price.imported else price.model,
                f"checked on {price.day}" if price.past == "checked" else f"guaranteed until {price.day}",
                price.days,
            )
            for price in self.overdue
        )
        columns = [Column("Provider"), Column("Model"), Column("Price"), Column("Days ago", "count")]
        none = f"No price is past its guarantee or was checked more than {self.max_age:,} days ago."
        imported = "The bundled imported prices are not checked here; `billing prices refresh` updates them."
        return Report(
            "Price check",
            f"{self.files:,} files are valid, with {self.models:,} models",
            "",
            tables=[Table("Due to be checked again", columns, list(rows))],
            notes=[*([] if rows else [none]), *([imported] if self.passed_over else [])],
        )


def check_prices(book: PriceBook, *, max_age: int = 30, at: When = None) -> PriceCheck:
    """Validate every table, and name the prices past their guarantee or checked over `max_age` days ago.

    Retired models are passed over. A `TableError` lists the faults of all the files.

    >>> billing.check_prices(at="2026-11-25", max_age=90).overdue[0]
    OverduePrice(provider='openai', model='gpt-5.6-sol', past='guaranteed', day='2026-11-21', days=4, ...)
    """
    if max_age < 0:
        raise InputError(f"the age after which a price is overdue is 0 days or more, not {max_age}")
    instant = to_instant(at)
    problems: list[str] = []
    # The bundled imported tables are validated when they are made, and only a refresh can renew them.
    generated = {document.name for document in book.documents if document.bundled and document.imported}
    checked = [document for document in book.documents if document.name not in generated]
    for document in checked:
        try:
            document.validated()
        except TableError as error:
            problems += error.problems
    if problems:
        raise TableError(problems)
    tariffs = PriceBook([document for document in checked if not document.is_contract]).tariffs()
    overdue = [price for tariff in tariffs for price in _overdue(tariff, instant, max_age)]
    return PriceCheck(len(checked), len(tariffs), overdue, max_age, len(generated))


def _overdue(tariff: Tariff, at: int, max_age: int) -> Iterator[OverduePrice]:
    model, version = tariff.model, tariff.version(at)
    if version is None or model.status == "retired":
        return
    limits: tuple[tuple[Literal["checked", "guaranteed"], int | None, int], ...] = (
        ("checked", version.checked, max_age),
        ("guaranteed", version.guaranteed_until, 0),
    )
    for past, day, allowed in limits:
        if day is not None and (days := (at - day) // DAY) > allowed:
            yield OverduePrice(
                model.provider, model.id, past, day_or_iso(day), days, version.table, bool(model.imported)
            )
