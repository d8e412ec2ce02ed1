"""Closed statements, and how they are shown and exported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from billing.errors import InputError, did_you_mean, quoted
from billing.meters import METERS, RATE_KEYS, Quantity
from billing.money import EXACT, add_up, minor_places, plain, rounded
from billing.reading.periods import Period
from billing.render.frames import json_ready, table_frame
from billing.render.report import Column, Figure, FocusRow, Report, Table, Value
from billing.render.result import Result
from billing.render.text import report_text

if TYPE_CHECKING:
    import pandas as pd

_KINDS = {"usage": "Usage", "markup": "Markup", "fee": "Fees", "credit": "Credits", "tax": "Tax"}
# A FOCUS category has the name of the kind of line, except for these.
_CATEGORIES: dict[str, Any] = {"markup": "Adjustment", "fee": "Purchase"}
_LINE_COLUMNS = (
    Column("Description"),
    Column("Quantity", "number"),
    Column("Rate", "exact"),
    Column("Per", "count"),
    Column("Amount", "money"),
    Column("Exact", "exact"),
)
_ROUNDING = (
    "Amounts are rounded once, each up or down, so that the lines add up to their statement "
    "and the statements to the whole."
)


class Exchange(NamedTuple):
    """One unit of `source` is `rate` of `target`, as the user gave it for `date`."""

    source: str
    target: str
    rate: Decimal
    date: date


class StatementLine(NamedTuple):
    """`amount` is what is billed and `exact` what it was rounded from. `rate` is for one token or unit."""

    kind: Literal["usage", "markup", "fee", "credit", "tax"]
    description: str
    amount: Decimal
    exact: Decimal
    quantity: Quantity | None = None
    rate: Decimal | None = None
    provider: str | None = None
    model: str | None = None
    tier: str | None = None
    meter: str | None = None
    list_amount: Decimal | None = None


@dataclass(frozen=True, repr=False)
class Statement:
    """One account's bill: `statement.subtotal("tax")` is its tax. Usage with no tag has the account None."""

    account: str | None
    name: str
    requests: int
    lines: tuple[StatementLine, ...]
    notes: tuple[str, ...]
    assumptions: tuple[str, ...]

    @property
    def total(self) -> Decimal:
        return add_up(line.amount for line in self.lines)

    @property
    def exact(self) -> Decimal:
        return add_up(line.exact for line in self.lines)

    def subtotal(self, kind: str) -> Decimal:
        return add_up(line.amount for line in self.lines if line.kind == kind)

    def __repr__(self) -> str:
        return f"<Statement for {self.name}: {len(self.lines)} lines totalling {self.total}>"


@dataclass(frozen=True, repr=False)
class Statements(Result):
    """A period's statements: `statements["acme"].total`, `statements.only("acme").export("acme.html")`.

    `tables` is the SHA-256 hash of the price tables and contracts that they were worked out with.
    """

    period: Period
    by: str | None
    currency: str
    exchange: Exchange | None
    issuer: str | None
    tables: str
    statements: tuple[Statement, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def total(self) -> Decimal:
        return add_up(each.total for each in self)

    @property
    def exact(self) -> Decimal:
        return add_up(each.exact for each in self)

    def __iter__(self) -> Iterator[Statement]:
        return iter(self.statements)

    def __len__(self) -> int:
        return len(self.statements)

    def __getitem__(self, account: str | None) -> Statement:
        for each in self:
            if each.account == account:
                return each
        hint = did_you_mean(str(account), (each.account for each in self if each.account))
        raise InputError(f"{self.period} has no statement for {quoted(account)}.{hint}")

    def only(self, account: str | None) -> "Statements":
        """One account's statement, rounded as it is among the others, and with nothing of theirs."""
        own = self[account]
        return replace(self, statements=(own,), notes=own.assumptions)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each line of each statement."""
        return table_frame(self._all_lines())

    def to_report(self) -> Report:
        """One statement in full, or the totals of several."""
        return self._report(self._each_in_full() if len(self) == 1 else [self._totals()])

    def report_for(self, ending: str) -> Report:
        """A CSV file is one table of all the lines, and a workbook has that after the totals."""
        if ending == ".csv":
            return self._report([self._with_period_columns(self._all_lines())])
        if ending == ".xlsx" and len(self) > 1:
            return self._report([self._totals(), self._all_lines()])
        return self._report(self._each_in_full())

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. A rounded amount keeps its trailing zeros, and an exact one has every digit."""
        return {
            "format": 1,
            "period": {"first": str(self.period.first), "last": str(self.period.last)},
            "timezone": self.period.timezone,
            "by": self.by,
            "issuer": self.issuer,
            "currency": self.currency,
            "exchange": json_ready(self.exchange),
            "tables": self.tables,
            "total": self._amount_text(self.total),
            "exact": plain(self.exact),
            "statements": [
                {
                    "account": each.account,
                    "name": each.name,
                    "requests": each.requests,
                    "total": self._amount_text(each.total),
                    "exact": plain(each.exact),
                    "lines": [json_ready(x) | {"amount": self._amount_text(x.amount)} for x in each.lines],
                    "notes": list(each.notes),
                }
                for each in self
            ],
            "warnings": list(self.warnings),
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        return report_text(self._report(self._each_in_full()))

    def __repr__(self) -> str:
        total = self._amount_text(self.total)
        return f"<Statements: {self.period}, {len(self)} totalling {total} {self.currency}>"

    def _amount_text(self, amount: Decimal) -> str:
        return format(rounded(amount, minor_places(self.currency)), "f")

    def _report(self, tables: Sequence[Table]) -> Report:
        subtotals = [(label, add_up(each.subtotal(kind) for each in self)) for kind, label in self._kinds()]
        figures = [*(subtotals if len(subtotals) > 1 else []), ("Total", self.total)]
        notes = [f"{each.name}: {note}" for each in self for note in each.notes]
        about = [f"{self.period} ({self.period.timezone})", *([f"from {self.issuer}"] if self.issuer else [])]
        if change := self.exchange:
            about.append(
                f"at 1 {change.source} = {plain(change.rate)} {change.target}, the rate of {change.date}"
            )
        several = f"Statements by {self.by}" if self.by else "Statement"
        return Report(
            f"Statement for {self.statements[0].name}" if self.by and len(self) == 1 else several,
            ", ".join(about),
            self.currency,
            summary=[Figure(label, amount, "money") for label, amount in figures],
            tables=tables,
            warnings=self.warnings,
            notes=[*notes, *self.notes, _ROUNDING, f"Price tables and contracts: SHA-256 {self.tables}"],
            charges=self._charges,
        )

    def _kinds(self) -> list[tuple[str, str]]:
        used = {line.kind for each in self for line in each.lines}
        return [(kind, label) for kind, label in _KINDS.items() if kind in used]

    def _each_in_full(self) -> list[Table]:
        tables = [
            Table(each.name, _LINE_COLUMNS, list(map(_cells, each.lines)), _total_cells(each))
            for each in self
        ]
        return tables if len(self) == 1 else [self._totals(), *tables]

    def _totals(self) -> Table:
        kinds = self._kinds()
        amounts = [[*(each.subtotal(kind) for kind, _ in kinds), each.total, each.exact] for each in self]
        columns = [Column(name, "money") for name in (*(label for _, label in kinds), "Total")]
        return Table(
            "Totals",
            [Column("Account"), Column("Requests", "count"), *columns, Column("Exact", "exact")],
            [(each.name, each.requests, *row) for each, row in zip(self, amounts, strict=True)],
            ("Total", sum(each.requests for each in self), *map(add_up, zip(*amounts, strict=True)))
            if amounts
            else None,
        )

    def _all_lines(self) -> Table:
        about = [Column(name) for name in ("Account", "Kind", "Provider", "Model", "Tier", "Meter")]
        rows = [
            (each.account, line.kind, line.provider, line.model, line.tier, line.meter, *_cells(line))
            for each in self
            for line in each.lines
        ]
        return Table("Lines", [*about, *_LINE_COLUMNS], rows, _total_cells(self, len(about)))

    def _with_period_columns(self, lines: Table) -> Table:
        """A CSV file has no heading, so each row says what the heading would."""
        about: dict[Column, Value] = {
            Column("From", "date"): self.period.first,
            Column("To", "date"): self.period.last,
        }
        if self.exchange:
            about[Column(f"{self.currency} for 1 {self.exchange.source}")] = plain(self.exchange.rate)
            about[Column("Rate date", "date")] = self.exchange.date
        about[Column("Tables")] = self.tables
        return Table(lines.title, [*lines.columns, *about], [(*row, *about.values()) for row in lines.rows])

    def _charges(self) -> Iterator[FocusRow]:
        start, end = self.period.moments
        for each in self:
            for line in each.lines:
                yield FocusRow(
                    *(start, end, line.provider or self.issuer or "Issuer", line.description, line.amount),
                    list_cost=None if line.list_amount == line.exact else line.list_amount,
                    category=_CATEGORIES.get(line.kind, line.kind.capitalize()),
                    model=line.model,
                    meter=line.meter,
                    tier=line.tier,
                    quantity=line.quantity,
                    account=each.name,
                    issuer=self.issuer,
                    tags={self.by: each.account} if self.by and each.account else {},
                )


def _cells(line: StatementLine) -> tuple[Value, ...]:
    if line.meter is None or line.rate is None:
        return line.description, None, None, None, line.amount, line.exact
    per = 10 ** RATE_KEYS[METERS[line.meter].rate_key]
    return line.description, line.quantity, EXACT.multiply(line.rate, per), per, line.amount, line.exact


def _total_cells(bill: Statement | Statements, before: int = 0) -> tuple[Value, ...]:
    return "Total", *[None] * (before + 3), bill.total, bill.exact
