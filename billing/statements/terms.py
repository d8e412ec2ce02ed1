"""What the loaded contracts add to one account's statement, and which fees and credits fall in a period."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from billing.errors import InputError, quoted
from billing.logs.keys import key_name
from billing.money import ZERO
from billing.pricing.book import PriceBook
from billing.reading.periods import Period
from billing.tables.statement_schema import Account, Additions, FixedAmount, StatementSection, Tax


class Due(NamedTuple):
    """A fee or a credit that falls in the period, in the currency that its contract names, if any."""

    description: str
    amount: Decimal
    currency: str | None


class AccountTerms(NamedTuple):
    name: str | None
    markup_percent: Decimal
    fees: list[Due]
    credits: list[Due]
    tax: Tax | None


class StatementTerms(NamedTuple):
    """The `statement:` sections for one `by`. Where two set the same thing, the later contract wins."""

    by: str | None
    sections: Sequence[StatementSection]
    warnings: Sequence[str]

    @property
    def issuer(self) -> str | None:
        return next((section.issuer for section in reversed(self.sections) if section.issuer), None)

    @property
    def currency(self) -> str | None:
        return next(
            (section.currency.upper() for section in reversed(self.sections) if section.currency), None
        )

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

    def of(self, account: str | None, period: Period) -> AccountTerms:
        """Usage with no tag gets the markup and the tax, but no fee or credit."""
        layers: list[tuple[Additions, str | None]] = [(each, each.currency) for each in self.sections]
        for section in self.sections:
            if account and (own := (section.accounts or {}).get(account)):
                layers.append((own, section.currency))
        latest = [layer for layer, _ in reversed(layers)]
        fixed = layers if account or not self.by else []
        return AccountTerms(
            name=next((layer.name for layer in latest if isinstance(layer, Account) and layer.name), None),
            markup_percent=next((x.markup_percent for x in latest if x.markup_percent is not None), ZERO),
            fees=_due([(layer.fees, currency) for layer, currency in fixed], period),
            credits=_due([(layer.credits, currency) for layer, currency in fixed], period),
            tax=next((layer.tax for layer in latest if layer.tax), None),
        )


def statement_terms(book: PriceBook, by: str | None) -> StatementTerms:
    """With no `by`, it is the one that the contracts name. Terms written for another tag do not apply."""
    sections = [
        (contract.name, StatementSection.model_validate(contract.data["statement"]))
        for contract in book.contracts
        if contract.data.get("statement")
    ]
    by = by or next((section.by for _, section in reversed(sections) if section.by), None)
    warnings = [
        f"The statement terms of the contract {name} are for each {section.by}, and are not applied."
        for name, section in sections
        if not _applies(section, by)
    ]
    return StatementTerms(by, [section for _, section in sections if _applies(section, by)], warnings)


def _applies(section: StatementSection, by: str | None) -> bool:
    return not section.by or key_name(section.by) == key_name(by or "")


def _due(layers: Sequence[tuple[list[FixedAmount] | None, str | None]], period: Period) -> list[Due]:
    in_force: list[tuple[FixedAmount, str | None]] = []
    for items, currency in layers:
        replaced = {item.name for item in items or ()}
        in_force = [entry for entry in in_force if entry[0].name not in replaced]
        in_force += [(item, currency and currency.upper()) for item in items or ()]
    return [
        Due(f"{item.name}, {day:%Y-%m}" if item.per_month else f"{item.name}, {day}", amount, currency)
        for item, currency in in_force
        if (amount := item.amount or item.per_month)
        for day in _due_days(item, period)
    ]


def _due_days(item: FixedAmount, period: Period) -> list[date]:
    """A monthly amount is due whole on its first day in each month, so that only one period bills it."""
    if item.date:
        days = {item.date}
    else:
        start, end = item.from_ or date.min, item.until or date.max
        days = {day for day in (start, *period.month_starts) if start <= day < end}
    return sorted(day for day in days if period.first <= day <= period.last)
