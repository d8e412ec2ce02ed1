"""What the loaded contracts add to an account's usage: markup, fees, credits and tax."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from billing.errors import InputError, quoted
from billing.logs.keys import key_name
from billing.money import ZERO, add_up, minor_places, plain, rounded, shown
from billing.pricing.book import PriceBook
from billing.reading.periods import Period
from billing.statements.result import StatementLine
from billing.tables.statement_schema import Additions, FixedAmount, StatementSection

# What one unit of each currency is in the statement's. None stands for that of the usage.
Rates = Mapping[str | None, Decimal]


class StatementTerms:
    """The `statement:` sections for one `by`, which by default is the one that the contracts name.

    Where two set the same thing, the later contract wins.
    """

    def __init__(self, book: PriceBook, by: str | None) -> None:
        written = [
            (contract.name, StatementSection.model_validate(contract.data["statement"]))
            for contract in book.contracts
            if contract.data.get("statement")
        ]
        self.by: str | None = by or _latest([section for _, section in written], "by")
        self.sections, self.warnings = [], []
        for name, section in written:
            if not section.by or key_name(section.by) == key_name(self.by or ""):
                self.sections.append(section)
            else:
                self.warnings.append(
                    f"The statement terms of the contract {name} are for each {section.by}, "
                    "and are not applied."
                )
        self.issuer: str | None = _latest(self.sections, "issuer")
        self.currency: str | None = _latest(self.sections, "currency")

    def accounts(self, used: Iterable[str | None]) -> list[str | None]:
        """Those with usage and those in a contract, in order. None stands for usage with no tag."""
        used = set(used)
        named = {account for section in self.sections for account in section.accounts or ()}
        spellings = {account.strip().casefold(): account for account in used - named if account}
        for account in sorted(named - used):
            if logged := spellings.get(account.strip().casefold()):
                raise InputError(
                    f"the contract has the account {quoted(account)} and the usage has {quoted(logged)}; "
                    "write it in the contract as the usage does"
                )
        return sorted(used | named, key=lambda account: (account is None, account))

    def name(self, account: str | None) -> str:
        named = _latest([layer for layer, _ in self._layers(account)], "name")
        return named or account or (f"(no {self.by})" if self.by else "All usage")

    def add_lines(
        self, lines: list[StatementLine], account: str | None, period: Period, rates: Rates, currency: str
    ) -> list[str]:
        """Add the markup, the fees, the credits and the tax, in that order. Gives notes on unused credit."""

        def add(kind: Any, description: str, amount: Decimal) -> None:
            if amount:
                lines.append(StatementLine(kind, description, amount, amount))

        def so_far() -> Decimal:
            return add_up(line.exact for line in lines)

        layers, notes = [layer for layer, _ in self._layers(account)], []
        if markup := _latest(layers, "markup_percent"):
            add("markup", f"Markup, {plain(markup)}% of usage", so_far() * markup / 100)
        for description, amount in self._due("fees", account, period, rates):
            add("fee", description, amount)
        for description, granted in self._due("credits", account, period, rates):
            used = min(granted, so_far())
            add("credit", description, ZERO - used)
            if used < granted:
                left = shown(rounded(granted - used, minor_places(currency)), currency)
                notes.append(f"{description}: {left} is more than the charges, and is not used.")
        if tax := _latest(layers, "tax"):
            add("tax", f"{tax.name}, {plain(tax.percent)}%", so_far() * tax.percent / 100)
        return notes

    def _layers(self, account: str | None) -> list[tuple[Additions, str | None]]:
        """The general terms and then the account's own, each with the currency that its section names."""
        layers: list[tuple[Additions, str | None]] = [(each, each.currency) for each in self.sections]
        for section in self.sections:
            if account and (own := (section.accounts or {}).get(account)):
                layers.append((own, section.currency))
        return layers

    def _due(
        self, kind: str, account: str | None, period: Period, rates: Rates
    ) -> Iterator[tuple[str, Decimal]]:
        """The fees or the credits that fall in the period. Usage with no tag has none."""
        in_force: list[tuple[FixedAmount, str | None]] = []
        for layer, currency in self._layers(account) if account or not self.by else ():
            items = getattr(layer, kind) or []
            replaced = {item.name for item in items}
            in_force = [entry for entry in in_force if entry[0].name not in replaced]
            in_force += [(item, currency and currency.upper()) for item in items]
        for item, code in in_force:
            amount = item.amount or item.per_month or ZERO
            for day in _due_days(item, period) if amount else ():
                if code not in rates:
                    raise InputError(f"the contract's fees and credits are in {code}; use --currency {code}")
                when = f"{day:%Y-%m}" if item.per_month else day
                yield f"{item.name}, {when}", amount * rates[code]


def _latest(layers: Sequence[Additions], setting: str) -> Any:
    """The value in the last layer that has one."""
    values = (getattr(layer, setting, None) for layer in reversed(layers))
    return next((value for value in values if value is not None), None)


def _due_days(item: FixedAmount, period: Period) -> list[date]:
    """A monthly amount is due whole on its first day in each month, so that only one period bills it."""
    if item.date:
        days = {item.date}
    else:
        start, end = item.from_ or date.min, item.until or date.max
        days = {day for day in (start, *period.month_starts) if start <= day < end}
    return sorted(day for day in days if period.first <= day <= period.last)
