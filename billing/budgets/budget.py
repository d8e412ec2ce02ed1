"""Spending limits that hold across threads and processes: reserve the ceiling, then settle or release."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Literal, TypeAlias

from billing.budgets.balance import Balance, refusal
from billing.budgets.sqlite import SqliteStore
from billing.budgets.store import BudgetSettings, BudgetStore, HoldRecord, NewHold, NoRoom, PeriodTotals
from billing.errors import BudgetExceeded, InputError, UnpricedError
from billing.estimates.estimate import Estimate
from billing.estimates.request_values import seconds_in
from billing.money import EXACT, ZERO, plain, to_decimal
from billing.pricing.cost import Cost
from billing.reading.files import PathLike
from billing.reading.times import DAY, When, as_datetime, to_instant, zone

Amount: TypeAlias = Decimal | int | str

LONGEST_HOLD = 366 * DAY

# The states that each action applies to, with the state that follows. A hold in any other is left as it is.
_RELEASE = {"held": "released", "expired": "released"}
_SETTLE = dict.fromkeys(("held", "expired", "released", "corrected"), "settled")
# A corrected settlement stays "settled", so that settling again cannot undo the correction.
_CORRECT = {**dict.fromkeys(_SETTLE, "corrected"), "settled": "settled"}


@dataclass(frozen=True)
class Hold:
    """Money set aside for one request. As a context manager, it expires on the way out if still open."""

    budget: Budget = field(repr=False)
    id: int
    amount: Decimal

    def settle(self, cost: Cost | Amount) -> None:
        """Replace the hold by what was really spent, even if that is more. Only the first call counts."""
        self.budget._close_hold(self.id, cost, _SETTLE)

    def release(self) -> None:
        """Give the money back: nothing was spent. It does not undo a settlement."""
        self.budget._close_hold(self.id, ZERO, _RELEASE)

    def expire(self, note: str = "", floor: Cost | Amount = ZERO) -> None:
        """The cost is unknown: count the hold as spent, or `floor` if more, until settled or corrected."""
        at_least = self.budget._amount(floor, "the floor")
        self.budget._store.expire_hold(self.budget.name, self.id, at_least, _text(note, "the note"))

    def __enter__(self) -> Hold:
        return self

    def __exit__(self, *exception: object) -> None:
        self.expire()


class Budget:
    """A spending limit kept in a SQLite file that any number of threads and processes can share.

        budget = Budget("budget.db", limit="100.00", per="month", timezone="Asia/Seoul")
        hold = budget.reserve("0.50")  # or an Estimate; raises BudgetExceeded
        hold.settle("0.12")  # or a Cost
        budget.remaining  # Decimal('99.88')

    What is left out is read from the file; a new budget is in USD, for all time, in UTC. A `limit` replaces
    the stored one. A hold that is still open after `expires_after` (seconds) counts as spent.
    """

    def __init__(
        self,
        path: PathLike,
        limit: Amount | None = None,
        *,
        name: str = "default",
        per: Literal["day", "month", "total"] | None = None,
        timezone: str | None = None,
        currency: str | None = None,
        expires_after: float | timedelta = 3600,
    ) -> None:
        if per not in (None, "day", "month", "total"):
            raise InputError(f"per must be 'day', 'month' or 'total', not {per!r}")
        given: dict[str, str] = {"per": per} if per else {}
        if currency is not None:
            given["currency"] = _text(currency, "the currency").upper()
        if timezone is not None:
            given["timezone"] = str(zone(timezone))
        self.name = _text(name, "the budget's name")
        self._expires_after = seconds_in(expires_after, "expires_after", LONGEST_HOLD)
        new_limit = None if limit is None else to_amount(limit, "the limit")
        self._store = open_store(path, create=new_limit is not None)
        self.location = self._store.location
        if new_limit is not None:
            self._store.add(name, new_limit, BudgetSettings(**given))
        self.currency, self.per, self.timezone = self._stored_settings(given)
        self._zone = zone(self.timezone)
        if new_limit is not None:
            self._store.set_limit(name, new_limit)

    def reserve(
        self,
        ceiling: Estimate | Cost | Amount,
        *,
        fallback: Amount | None = None,
        note: str = "",
        at: When = None,
    ) -> Hold:
        """Set aside an estimate's ceiling or an amount, or raise BudgetExceeded and set aside nothing.

        An estimate with no ceiling is refused, unless `fallback` says how much to hold for it.
        """
        if isinstance(ceiling, Estimate):
            try:
                ceiling = ceiling_of(ceiling)
            except UnpricedError as error:
                if fallback is None:
                    way_out = "To reserve it anyway, give fallback=, the amount to hold for it"
                    raise UnpricedError(f"{error}\n{way_out}") from None
                ceiling = fallback
        return _reserve_together([self], ceiling, note, to_instant(at))[0]

    def correct(self, hold_id: int, cost: Cost | Amount) -> None:
        """Set what any hold really cost, once that is known: `budget.correct(17, "0")` frees hold 17."""
        self._close_hold(hold_id, cost, _CORRECT)

    def standing(self, at: When = None) -> Balance:
        """The limit and what is spent, held and remaining, read together, for the period around `at`."""
        period = self._period(to_instant(at))
        return self._balance(period, self._store.totals(self.name, period))

    def holds(self, closed: bool = False) -> list[HoldRecord]:
        """The held and expired holds of every period, oldest first; with `closed`, all the others too."""
        return self._store.holds(self.name, closed)

    def find_hold(self, hold_id: int) -> HoldRecord | None:
        """The hold of this number, if it is one of this budget's."""
        return next(iter(self._store.holds(self.name, True, hold_id)), None)

    @property
    def limit(self) -> Decimal:
        return self.standing().limit

    @property
    def spent(self) -> Decimal:
        """Settled and expired in this period."""
        return self.standing().spent

    @property
    def held(self) -> Decimal:
        """Reserved in this period for requests that are still under way."""
        return self.standing().held

    @property
    def remaining(self) -> Decimal:
        """The limit less spent and held. Negative if costs came in above their holds."""
        return self.standing().remaining

    def close(self) -> None:
        """Let go of the file. Using the budget again reopens it."""
        self._store.disconnect()

    def __enter__(self) -> Budget:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Budget({self.location!r}, name={self.name!r}, per={self.per!r})"

    def _stored_settings(self, given: Mapping[str, str]) -> BudgetSettings:
        stored = self._store.settings(self.name)
        if stored is None:
            names = ", ".join(self._store.names()) or "none"
            raise InputError(
                f"{self.location} has no budget named {self.name!r} (it has {names}); "
                "give a limit to create it"
            )
        for setting, value in stored._asdict().items():
            if given.get(setting, value) != value:
                raise InputError(
                    f"budget {self.name!r} in {self.location} has {setting}={value!r}, not "
                    f"{given[setting]!r}; a budget with other settings needs another name"
                )
        return stored

    def _period(self, instant: int) -> str:
        if self.per == "total":
            return "total"
        day = as_datetime(instant, self._zone).date().isoformat()
        return day if self.per == "day" else day[:7]

    def _amount(self, value: Cost | Amount, what: str) -> Decimal:
        if not isinstance(value, Cost):
            return to_amount(value, what)
        if value.currency != self.currency and value.card:
            raise InputError(
                f"{what} is in {value.currency} and budget {self.name!r} is in {self.currency}; "
                f"use a budget with currency={value.currency!r}"
            )
        return value.total

    def _balance(self, period: str, totals: PeriodTotals) -> Balance:
        limit, used, held, expired = totals
        amounts = (limit, EXACT.subtract(used, held), expired, held, EXACT.subtract(limit, used))
        return Balance(self.name, period, self.currency, *(Decimal(plain(amount)) for amount in amounts))

    def _close_hold(self, hold_id: int, cost: Cost | Amount, next_state: Mapping[str, str]) -> None:
        if not self._store.close_hold(self.name, hold_id, self._amount(cost, "the cost"), next_state):
            raise InputError(
                f"budget {self.name!r} in {self.location} has no hold {hold_id}; see `billing budget holds`"
            )


def open_store(path: PathLike, create: bool = False) -> BudgetStore:
    return SqliteStore(path, create)


def budgets_in(path: PathLike) -> list[Budget]:
    """Every budget in a store, by name."""
    return [Budget(path, name=name) for name in open_store(path).names()]


def reserve_all(budgets: Sequence[Budget], ceiling: Cost | Amount, note: str, at: int) -> list[Hold]:
    """A hold in each of these different budgets, or in none. Those in one store are reserved in one step."""
    by_store: dict[str, list[Budget]] = {}
    for budget in budgets:
        by_store.setdefault(budget.location, []).append(budget)
    holds: list[Hold] = []
    try:
        for together in by_store.values():
            holds += _reserve_together(together, ceiling, note, at)
    except BaseException:
        for hold in holds:
            hold.release()
        raise
    return holds


def ceiling_of(estimate: Estimate) -> Cost:
    if estimate.high is None:
        raise UnpricedError(f"the request has no ceiling, because {'; and '.join(estimate.unbounded)}")
    return estimate.high


def to_amount(value: Amount, what: str) -> Decimal:
    amount = to_decimal(value, what)
    if amount < 0:
        raise InputError(f"{what} cannot be negative, and is {plain(amount)}")
    return amount


def _reserve_together(budgets: Sequence[Budget], ceiling: Cost | Amount, note: str, at: int) -> list[Hold]:
    note, pid, wanted = _text(note, "the note"), os.getpid(), []
    for budget in budgets:
        amount = budget._amount(ceiling, "the amount to reserve")
        wanted.append(NewHold(budget.name, budget._period(at), amount, at, budget._expires_after, pid, note))
    try:
        ids = budgets[0]._store.reserve(wanted)
    except NoRoom as full:
        balance = budgets[wanted.index(full.hold)]._balance(full.hold.period, full.totals)
        raise BudgetExceeded(refusal(balance, amount, ceiling)) from None
    return [Hold(budget, hold_id, amount) for budget, hold_id in zip(budgets, ids, strict=True)]


def _text(value: str, what: str) -> str:
    if not isinstance(value, str) or not value.isprintable() or len(value) > 1000:
        raise InputError(f"{what} must be one line of text, of at most 1,000 characters")
    return value
