"""Spending limits that hold across threads and processes: reserve the ceiling, then settle or release."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal, TypeAlias

from billing.budgets.ledger import Ledger
from billing.budgets.standing import Entry, Standing, no_ceiling, refusal
from billing.errors import BudgetExceeded, InputError, UnpricedError
from billing.estimates.estimate import Estimate
from billing.money import EXACT, ZERO, add_up, plain, to_decimal
from billing.pricing.cost import Cost
from billing.reading.files import PathLike
from billing.reading.times import When, as_datetime, iso, to_instant, zone

Amount: TypeAlias = Decimal | int | str
Period: TypeAlias = Literal["day", "month", "total"]

# A period's name is the start of its local ISO date.
DATE_CHARACTERS = {"day": 10, "month": 7, "total": 0}
MAX_HOLD = timedelta(days=366)
_stored = EXACT.create_decimal  # the file keeps amounts as text


@dataclass(frozen=True)
class Hold:
    """Money set aside for one request. As a context manager, it expires on the way out if still open."""

    budget: Budget = field(repr=False)
    id: int
    amount: Decimal

    def settle(self, cost: Cost | Amount) -> None:
        """Replace the hold by what was really spent, even if that is more. Only the first call counts."""
        self.budget._close(self.id, "settled", self.budget._amount(cost, "the cost"))

    def release(self) -> None:
        """Give the money back: nothing was spent. It does not undo a settlement."""
        self.budget._close(self.id, "released", ZERO)

    def expire(self, note: str = "", floor: Cost | Amount = ZERO) -> None:
        """The cost is unknown: count the hold as spent, or `floor` if more, until settled or corrected."""
        if (least := self.budget._amount(floor, "the floor")) > self.amount:
            self.budget._close(self.id, "open", least)
        change = "UPDATE holds SET expires = 0, note = trim(note || ' ' || ?) WHERE id = ? AND state = 'open'"
        self.budget._ledger.write(lambda db: db.execute(change, (_text(note, "the note"), self.id)))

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
        per: Period | None = None,
        timezone: str | None = None,
        currency: str | None = None,
        expires_after: float | timedelta = 3600,
    ) -> None:
        if per not in (None, *DATE_CHARACTERS):
            raise InputError(f"per must be 'day', 'month' or 'total', not {per!r}")
        timezone = None if timezone is None else str(zone(timezone))
        self.name = _text(name, "the budget's name")
        self._expires_after = _seconds(expires_after)
        cap = None if limit is None else to_amount(limit, "the limit")
        currency = None if currency is None else _text(currency, "the currency").upper()
        self._ledger = _open(path, create=cap is not None)
        self.path = self._ledger.path
        transact = self._ledger.read if cap is None else self._ledger.write
        self.currency, self.per, self.timezone = transact(
            lambda db: self._declare(db, cap, {"currency": currency, "per": per, "timezone": timezone})
        )
        self._zone = zone(self.timezone)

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
        most = _ceiling(ceiling, fallback)
        amount = self._amount(most, "the amount to reserve")
        instant = to_instant(at)
        period = self._period(instant)
        expires = int(time.time()) + self._expires_after
        text = str(amount)
        row = (self.name, period, text, text, instant, expires, os.getpid(), _text(note, "the note"))

        def insert(db: Connection) -> int:
            cap, used = self._totals(db, period)
            used = EXACT.add(used, amount)
            if used > cap:
                raise BudgetExceeded(refusal(self._standing(db, period), amount, most))
            self._store_used(db, period, used)
            added = db.execute("INSERT INTO holds VALUES (NULL, ?, ?, 'open', ?, ?, ?, ?, ?, ?)", row)
            return added.lastrowid or 0

        return Hold(self, self._ledger.write(insert), amount)

    def correct(self, hold_id: int, cost: Cost | Amount) -> None:
        """Set what any hold really cost, once that is known: `budget.correct(17, "0")` frees hold 17."""
        self._close(hold_id, "corrected", self._amount(cost, "the cost"))

    def standing(self, at: When = None) -> Standing:
        """The limit and what is spent, held and remaining, read together, for the period around `at`."""
        period = self._period(to_instant(at))
        return self._ledger.read(lambda db: self._standing(db, period))

    def holds(self, closed: bool = False) -> list[Entry]:
        """The held and expired holds of every period, oldest first; with `closed`, all the others too."""
        return self._entries("" if closed else "AND state = 'open'")

    def entry(self, hold_id: int) -> Entry | None:
        """The hold of this number, if it is one of this budget's."""
        return next(iter(self._entries("AND id = ?", str(hold_id))), None)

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
        self._ledger.close()

    def __enter__(self) -> Budget:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Budget({str(self.path)!r}, name={self.name!r}, per={self.per!r})"

    def _declare(self, db: Connection, cap: Decimal | None, given: dict[str, Any]) -> tuple[str, Period, str]:
        if cap is not None:
            db.execute(
                "INSERT INTO budgets VALUES (?, ?, ifnull(?, 'USD'), ifnull(?, 'total'), ifnull(?, 'UTC')) "
                "ON CONFLICT (name) DO UPDATE SET cap = excluded.cap",
                (self.name, str(cap), *given.values()),
            )
        row = db.execute(
            "SELECT currency, per, timezone FROM budgets WHERE name = ?", (self.name,)
        ).fetchone()
        if row is None:
            raise InputError(
                f"{self.path} has no budget named {self.name!r} (it has {', '.join(_names(db)) or 'none'}); "
                "give a limit to create it"
            )
        for (setting, value), stored in zip(given.items(), row, strict=True):
            if value not in (None, stored):
                raise InputError(
                    f"budget {self.name!r} in {self.path} has {setting}={stored!r}, not {value!r}; "
                    "a budget with other settings needs another name"
                )
        return row[0], row[1], row[2]

    def _period(self, instant: int) -> str:
        if self.per == "total":
            return "total"
        return as_datetime(instant, self._zone).date().isoformat()[: DATE_CHARACTERS[self.per]]

    def _amount(self, value: Cost | Amount, what: str) -> Decimal:
        if not isinstance(value, Cost):
            return to_amount(value, what)
        if value.card and value.currency != self.currency:
            raise InputError(
                f"{what} is in {value.currency} and budget {self.name!r} is in {self.currency}; "
                f"use a budget with currency={value.currency!r}"
            )
        return value.total

    def _totals(self, db: Connection, period: str) -> tuple[Decimal, Decimal]:
        """The limit, and held plus spent: one running figure, which expiry does not change."""
        row = db.execute(
            "SELECT cap, ifnull((SELECT used FROM periods WHERE budget = name AND period = ?), '0') "
            "FROM budgets WHERE name = ?",
            (period, self.name),
        ).fetchone()
        if row is None:
            raise InputError(f"budget {self.name!r} is no longer in {self.path}; give a limit to create it")
        return _stored(row[0]), _stored(row[1])

    def _entries(self, condition: str, *values: str) -> list[Entry]:
        query = (
            "SELECT id, period, iif(state = 'open', iif(expires > ?, 'held', 'expired'), state), reserved, "
            f"amount, at, pid, note FROM holds WHERE budget = ? {condition}"
        )

        def entries(db: Connection) -> list[Entry]:
            rows = sorted(db.execute(query, (time.time(), self.name, *values)))
            return [
                Entry(
                    number,
                    period,
                    state,
                    _tidy(_stored(reserved)),
                    _tidy(_stored(amount)),
                    iso(at),
                    pid,
                    note,
                )
                for number, period, state, reserved, amount, at, pid, note in rows
            ]

        return self._ledger.read(entries)

    def _store_used(self, db: Connection, period: str, used: Decimal) -> None:
        db.execute(
            "INSERT INTO periods VALUES (?, ?, ?) "
            "ON CONFLICT (budget, period) DO UPDATE SET used = excluded.used",
            (self.name, period, str(used)),
        )

    def _standing(self, db: Connection, period: str) -> Standing:
        cap, used = self._totals(db, period)
        rows = db.execute(
            "SELECT amount, expires > ? FROM holds WHERE budget = ? AND period = ? AND state = 'open'",
            (time.time(), self.name, period),
        ).fetchall()
        held = add_up(_stored(amount) for amount, live in rows if live)
        expired = add_up(_stored(amount) for amount, live in rows if not live)
        amounts = (cap, EXACT.subtract(used, held), expired, held, EXACT.subtract(cap, used))
        return Standing(self.name, period, self.currency, *map(_tidy, amounts))

    def _close(self, hold_id: int, state: str, amount: Decimal) -> None:
        def update(db: Connection) -> None:
            row = db.execute(
                "SELECT state, amount, period, (SELECT used FROM periods p WHERE p.budget = h.budget AND "
                "p.period = h.period) FROM holds h WHERE id = ? AND budget = ?",
                (str(hold_id), self.name),
            ).fetchone()
            if row is None:
                raise InputError(
                    f"budget {self.name!r} in {self.path} has no hold {hold_id}; see `billing budget holds`"
                )
            was, before, period, used = row
            if (state in ("open", "released") and was != "open") or state == was == "settled":
                return
            # A corrected settlement stays "settled", so that settling again cannot undo the correction.
            after = was if was == "settled" else state
            db.execute("UPDATE holds SET state = ?, amount = ? WHERE id = ?", (after, str(amount), hold_id))
            self._store_used(db, period, EXACT.add(_stored(used), EXACT.subtract(amount, _stored(before))))

        self._ledger.write(update)


def budgets_in(path: PathLike) -> list[Budget]:
    """Every budget in a file, by name."""
    return [Budget(path, name=name) for name in _open(path, create=False).read(_names)]


def to_amount(value: Amount, what: str) -> Decimal:
    amount = to_decimal(value, what)
    if amount < 0:
        raise InputError(f"{what} cannot be negative, and is {plain(amount)}")
    return amount


def _open(path: PathLike, create: bool) -> Ledger:
    if not isinstance(path, str | os.PathLike) or os.fspath(path) in ("", ":memory:") or "\0" in str(path):
        raise InputError(f"a budget needs the path of a file, such as 'budget.db', not {path!r}")
    file = Path(os.path.realpath(os.path.expanduser(path)))
    if not create and not os.path.exists(file):
        raise InputError(f"there is no budget file at {file}; `Budget(path, limit=...)` creates one")
    return Ledger(file, create)


def _names(db: Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM budgets ORDER BY name")]


def _tidy(amount: Decimal) -> Decimal:
    return Decimal(plain(amount))


def _ceiling(value: Estimate | Cost | Amount, fallback: Amount | None) -> Cost | Amount:
    if not isinstance(value, Estimate):
        return value
    if value.high is not None:
        return value.high
    if fallback is None:
        raise UnpricedError(
            f"{no_ceiling(value.unbounded)}\nTo reserve it anyway, give fallback=, the amount to hold for it"
        )
    return fallback


def _text(value: str, what: str) -> str:
    if not isinstance(value, str) or not value.isprintable() or len(value) > 1000:
        raise InputError(f"{what} must be one line of text, of at most 1,000 characters")
    return value


def _seconds(span: float | timedelta) -> int:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not isinstance(seconds, int | float) or not 0 <= seconds <= MAX_HOLD.total_seconds():
        raise InputError(
            f"expires_after must be seconds or a timedelta, up to {MAX_HOLD.days} days, not {span!r}"
        )
    return round(seconds)
