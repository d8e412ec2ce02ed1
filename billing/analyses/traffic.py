"""The priced requests that a statement or an analysis is about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from billing.analyses.analysis import Analysis
from billing.analyses.demo import MARK
from billing.analyses.printed import in_cents
from billing.errors import InputError, UnpricedError, did_you_mean, quoted
from billing.logs.keys import BUILT_IN, METER, key_name, tag_name
from billing.logs.log import price_log
from billing.logs.priced import PricedLog, zone_name
from billing.logs.results import Slice
from billing.money import rounded
from billing.pricing.book import PriceBook
from billing.pricing.cost import Charge
from billing.reading.periods import Period, day_of, to_period
from billing.render.report import Column, Report, Table

By = str | Sequence[str]
Where = Mapping[str, str | Sequence[str]] | None
Key = tuple[Any, ...]

MOST_REASONS = 5
# Where a division does not end, as in a share or an average.
QUOTIENT_PLACES = 10


@dataclass(frozen=True)
class Traffic:
    """The part of a log that lies in `period` and has one of the wanted values for each name in `where`."""

    log: PricedLog
    period: Period
    where: Mapping[str, Sequence[str]]

    def slices(self, by: Sequence[str] = (), **cuts: Any) -> list[Slice]:
        period, width = self.period, len(by)
        found = self.log.slices(
            [*by, *self.where], timezone=period.timezone, start=period.start, end=period.end, **cuts
        )
        for index, name in enumerate([*by, *self.where]):
            if all(piece.key[index] is None for piece in found):
                self._refuse_unknown(name)
        for index, (name, wanted) in enumerate(self.where.items(), width):
            seen = set(key_cells(tuple({piece.key[index] for piece in found})))
            found = [piece for piece in found if key_cells(piece.key)[index] in wanted]
            if seen and not found:
                others = ", ".join(map(quoted, sorted(seen)[:10]))
                raise InputError(
                    f"no request in {period} has {name} {' or '.join(wanted)}; some have {others}"
                )
        return [replace(piece, key=piece.key[:width]) for piece in found] if self.where else found

    def during(self, period: Period) -> "Traffic":
        return replace(self, period=period)

    def logged_days(self) -> Period:
        """From the log's first request to its last, whatever the period."""
        return _logged_days(self.log, self.period.timezone)

    def gap(self) -> str:
        """Which rows of the period have no price, or nothing. A row with no time may be in any period."""
        reasons = [] if self.log.complete else self.log.reasons(self.period.start, self.period.end)
        if not reasons:
            return ""
        rows = sum(reason.rows for reason in reasons)
        causes = [
            f"{each.file}, line {each.line}{f' and {each.rows - 1:,} more' if each.rows > 1 else ''}: "
            f"{each.reason.rstrip('.')}."
            for each in reasons[:MOST_REASONS]
        ]
        if len(reasons) > MOST_REASONS:
            causes.append("`billing price` lists the other causes.")
        return " ".join([f"{rows:,} {'row has' if rows == 1 else 'rows have'} no price.", *causes])

    def currency(self, slices: Iterable[Slice]) -> str:
        found = sorted({piece.card.currency for piece in slices} or self.log.totals or {"USD"})
        if len(found) > 1:
            raise InputError(
                f"the usage is priced in {' and '.join(found)}, which are never added; "
                f"take one at a time with --where currency={found[0]}"
            )
        return found[0]

    def warnings(self) -> list[str]:
        return ["Generated data: these figures are made up."] if MARK in self.log.tags else []

    def notes(self, slices: Iterable[Slice]) -> list[str]:
        """What was assumed in pricing these slices, then what reading the whole log had to say."""
        of_reading = sorted(set(self.log.assumptions) - _assumptions(self.log.slices()))
        return [
            *sorted(_assumptions(slices)),
            *(f"The whole log: {note}" for note in (f"{self.log.counts}.", *of_reading)),
        ]

    def scope(self) -> str:
        """`November 2026 (UTC), team search`."""
        chosen = [f"{name} {' or '.join(wanted)}" for name, wanted in self.where.items()]
        return ", ".join([f"{self.period} ({self.period.timezone})", *chosen])

    def analysis(
        self,
        report: Report,
        slices: Iterable[Slice],
        printed: Callable[[Report], Report] = in_cents,
        compared: Sequence["Traffic"] = (),
    ) -> Analysis:
        """The report, with what every analysis says about the usage behind it."""
        gap = " ".join(dict.fromkeys(filter(None, (each.gap() for each in (*compared, self)))))
        labels = [*(["generated data"] if self.warnings() else []), *(["partial"] if gap else [])]
        label = f" ({', '.join(labels)})" if labels else ""
        report = replace(
            report,
            tables=[_marked_partial(table) if gap else table for table in report.tables],
            charts=[replace(chart, title=chart.title + label) for chart in report.charts],
            warnings=[*([f"Partial figures: {gap}"] if gap else []), *self.warnings(), *report.warnings],
            notes=list(dict.fromkeys([*report.notes, *self.notes(slices)])),
        )
        return Analysis(report, printed, gap)

    def _refuse_unknown(self, name: str) -> None:
        """A mistyped tag would otherwise put everything under "(none)"."""
        if key_name(name) in BUILT_IN:
            return
        values = {piece.key[0] for piece in self.log.slices([name])}
        if values == {None}:
            tags = [tag for tag in self.log.tags if tag != tag_name(name)]
            hint = did_you_mean(name, [*BUILT_IN, *tags]) or f" The usage has: {', '.join(tags) or 'none'}."
            raise InputError(f"no request has the tag {quoted(name)}.{hint}")


def traffic(
    book: PriceBook,
    usage: Any,
    period: str | Period | None,
    by: Sequence[str] = (),
    where: Where = None,
    timezone: str | None = None,
    may_be_ahead: bool = False,
) -> Traffic:
    """Read and price `usage`. A priced log keeps its prices, unless `book` has tables that it lacks."""
    wanted = _wanted(where or {})
    if METER in map(key_name, [*by, *wanted]):
        raise InputError("a request has several meters; for the cost of each, use `billing price --by meter`")
    log = price_log(book, usage, timezone=timezone, tags=[*by, *wanted])
    if not {each.digest for each in book.documents} <= {each.digest for each in log.book.documents}:
        log = log.repriced(book)
    timezone = zone_name(timezone or log.timezone)
    logged = _logged_days(log, timezone)
    scope = Traffic(log, logged if period is None else to_period(period, timezone), wanted)
    if scope.period.last < logged.first or (logged.last < scope.period.first and not may_be_ahead):
        raise InputError(
            f"the usage runs from {logged.first} to {logged.last}, and has nothing in {scope.period}"
        )
    return scope


def names(by: By | None) -> list[str]:
    """`names("team, model")` and `names(["team", "model"])` are the same list."""
    given = by if isinstance(by, list | tuple) else str(by or "").split(",")
    return list(dict.fromkeys(filter(None, (str(name).strip() for name in given))))


def grouped(slices: Iterable[Slice]) -> dict[Key, list[Slice]]:
    """The slices of each key, in the keys' order, with absent values last."""
    groups: dict[Key, list[Slice]] = {}
    for piece in slices:
        groups.setdefault(piece.key, []).append(piece)
    return {
        key: groups[key] for key in sorted(groups, key=lambda key: [(part is None, part) for part in key])
    }


def key_columns(by: Sequence[str]) -> list[Column]:
    return [Column(name[:1].upper() + name[1:].replace("_", " ")) for name in by]


def key_cells(key: Key) -> list[str]:
    return ["(none)" if part is None else str(part) for part in key]


def key_label(key: Key) -> str:
    return ", ".join(key_cells(key))


def total_cells(by: Sequence[str]) -> list[str]:
    return ["Total", *[""] * len(by)][: len(by)]


def share(part: int | Decimal, whole: int | Decimal) -> Decimal | None:
    """`share(1, 4)` is 0.25. A share of nothing is None."""
    return rounded(Fraction(part) / Fraction(whole), QUOTIENT_PLACES) if whole else None


def _assumptions(slices: Iterable[Slice]) -> set[str]:
    return {note for each in slices for note in Charge(each.card, each.quantities, each.last).assumptions()}


def _marked_partial(table: Table) -> Table:
    """In each row, since a frame and a CSV file have nowhere else to say it."""
    return replace(
        table,
        columns=[*table.columns, Column("Coverage")],
        rows=[(*row, "partial") for row in table.rows],
        total=table.total and (*table.total, "partial"),
    )


def _wanted(where: object) -> dict[str, list[str]]:
    if not isinstance(where, Mapping):
        raise InputError(f'`where` is a mapping such as {{"team": "search"}}, not {quoted(where)}')
    return {
        name: key_cells(tuple(value) if isinstance(value, list | tuple | set) else (value,))
        for name, value in where.items()
    }


def _logged_days(log: PricedLog, timezone: str) -> Period:
    if log.span is None:
        for each in log.reasons():
            raise UnpricedError(
                f"no request has a time and a price; {each.file}, line {each.line}: {each.reason}"
            )
        raise InputError("the usage holds no requests")
    first, last = (day_of(instant, timezone) for instant in log.span)
    return Period(first, last, timezone)
