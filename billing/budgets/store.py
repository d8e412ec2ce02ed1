"""What a budget needs of the place where it is kept. A store adds up amounts, and decides nothing else."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, Protocol


class BudgetSettings(NamedTuple):
    """What is fixed when a budget is created."""

    currency: str = "USD"
    per: str = "total"
    timezone: str = "UTC"


class PeriodTotals(NamedTuple):
    """`used` is the sum of all the period's holds. `held` and `expired` are the part that is still open."""

    limit: Decimal
    used: Decimal
    held: Decimal
    expired: Decimal


class NewHold(NamedTuple):
    budget: str
    period: str
    amount: Decimal
    at: int
    expires_after: int  # seconds, on the store's clock
    pid: int
    note: str


class HoldRecord(NamedTuple):
    """A hold as it is stored. `amount` is what it now counts for against the limit."""

    id: int
    period: str
    state: str  # "held" or "expired" while it is open; then "settled", "released" or "corrected"
    reserved: Decimal
    amount: Decimal
    at: str
    pid: int
    note: str


class NoRoom(Exception):
    """A new hold would take its budget past the limit."""

    def __init__(self, hold: NewHold, totals: PeriodTotals) -> None:
        self.hold, self.totals = hold, totals


class BudgetStore(Protocol):
    """Each operation is atomic, for every thread and process. A store that fails raises `InputError`.

    A store can be pickled, and used on both sides of a fork.
    """

    location: str  # fit to show in a message, and equal for two stores that hold the same budgets

    def names(self) -> list[str]:
        """The name of every budget, in order."""

    def add(self, budget: str, limit: Decimal, settings: BudgetSettings) -> None:
        """Create the budget, unless it exists."""

    def settings(self, budget: str) -> BudgetSettings | None:
        """None if there is no such budget."""

    def set_limit(self, budget: str, limit: Decimal) -> None: ...

    def totals(self, budget: str, period: str) -> PeriodTotals: ...

    def reserve(self, holds: Sequence[NewHold]) -> list[int]:
        """Open all of the holds and give their ids, or raise `NoRoom` and open none."""

    def close_hold(self, budget: str, hold_id: int, amount: Decimal, next_state: Mapping[str, str]) -> bool:
        """Set a hold's amount and state, if its state is a key of `next_state`. False if it is not found."""

    def expire_hold(self, budget: str, hold_id: int, at_least: Decimal, note: str) -> None:
        """If the hold is open: end its time, raise its amount to `at_least`, and add to its note."""

    def holds(self, budget: str, closed: bool, hold_id: int | None = None) -> list[HoldRecord]:
        """The open holds in order of id, with the closed ones if asked; or only the one of this id."""

    def disconnect(self) -> None:
        """The next operation connects again."""


class _InTransaction(threading.local):
    """A store enters `in_transaction` for any time in which it holds a lock."""

    postponed: list[Callable[[], None]] | None = None

    def __enter__(self) -> None:
        self.postponed, self._pid = [], os.getpid()

    def __exit__(self, *exception: object) -> None:
        postponed, self.postponed = self.postponed, None
        # After a fork, the actions are the parent's to run.
        if postponed and self._pid == os.getpid():
            for action in postponed:
                action()


in_transaction = _InTransaction()


def outside_transaction(action: Callable[[], None]) -> None:
    """Run `action` now or, if this thread is in a transaction, as soon as that ends.

    The garbage collector can close a forgotten stream at any point, and settling it from inside another
    transaction would wait for a lock that this very thread has.
    """
    if in_transaction.postponed is None:
        action()
    else:
        in_transaction.postponed.append(action)
