"""Budgets in a SQLite file, with transactions that are safe for threads, processes and forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from billing.budgets.store import BudgetSettings, HoldRecord, NewHold, NoRoom, PeriodTotals, in_transaction
from billing.errors import InputError
from billing.money import EXACT, add_up, plain
from billing.reading.files import PathLike
from billing.reading.times import iso

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"LLMB")
LOCK_WAIT_SECONDS = 30
WRITES_PER_CHECKPOINT = 1000

# Amounts are decimal text, added up in Python: SQLite's arithmetic is binary floating point.
SCHEMA = (
    """CREATE TABLE budgets (
        name TEXT PRIMARY KEY, cap TEXT NOT NULL, currency TEXT NOT NULL, per TEXT NOT NULL,
        timezone TEXT NOT NULL) WITHOUT ROWID""",
    """CREATE TABLE periods (
        budget TEXT, period TEXT, used TEXT NOT NULL, PRIMARY KEY (budget, period)) WITHOUT ROWID""",
    """CREATE TABLE holds (
        id INTEGER PRIMARY KEY, budget TEXT NOT NULL, period TEXT NOT NULL, state TEXT NOT NULL,
        reserved TEXT NOT NULL, amount TEXT NOT NULL, at INTEGER NOT NULL, expires INTEGER NOT NULL,
        pid INTEGER NOT NULL, note TEXT NOT NULL)""",
    "CREATE INDEX open_holds ON holds (budget, period) WHERE state = 'open'",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_STATE = "iif(state = 'open', iif(expires > ?, 'held', 'expired'), state)"
_decimal = EXACT.create_decimal


class SqliteStore:
    """A `BudgetStore` with one connection, which is opened when needed and used by one thread at a time."""

    _connection: sqlite3.Connection | None = None

    def __init__(self, path: PathLike, create: bool = False) -> None:
        text = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
        if text in ("", ":memory:") or "\0" in text:
            raise InputError(f"a budget needs the path of a file, such as 'budget.db', not {path!r}")
        self.location = os.path.realpath(os.path.expanduser(text))
        self._create = create
        self._lock = threading.Lock()
        self._writes = 0
        with _forking:
            _stores.add(self)

    def __reduce__(self) -> tuple[type["SqliteStore"], tuple[str]]:
        return SqliteStore, (self.location,)

    def __del__(self) -> None:
        self._disconnect()

    def names(self) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM budgets ORDER BY name")]

    def add(self, budget: str, limit: Decimal, settings: BudgetSettings) -> None:
        self._run("INSERT OR IGNORE INTO budgets VALUES (?, ?, ?, ?, ?)", budget, str(limit), *settings)

    def settings(self, budget: str) -> BudgetSettings | None:
        rows = self._run("SELECT currency, per, timezone FROM budgets WHERE name = ?", budget)
        return BudgetSettings(*rows[0]) if rows else None

    def set_limit(self, budget: str, limit: Decimal) -> None:
        self._run("UPDATE budgets SET cap = ? WHERE name = ?", str(limit), budget)

    def totals(self, budget: str, period: str) -> PeriodTotals:
        with self._transaction() as db:
            return _totals(db, budget, period)

    def reserve(self, holds: Sequence[NewHold]) -> list[int]:
        with self._transaction(write=True) as db:
            return [_open_hold(db, hold) for hold in holds]

    def close_hold(self, budget: str, hold_id: int, amount: Decimal, next_state: Mapping[str, str]) -> bool:
        with self._transaction(write=True) as db:
            state, before, period, used = _find_hold(db, budget, hold_id)
            if state in next_state:
                change = "UPDATE holds SET state = ?, amount = ? WHERE id = ?"
                db.execute(change, (next_state[state], str(amount), hold_id))
                _set_used(db, budget, period, EXACT.add(used, EXACT.subtract(amount, before)))
            return bool(state)

    def expire_hold(self, budget: str, hold_id: int, at_least: Decimal, note: str) -> None:
        with self._transaction(write=True) as db:
            state, before, period, used = _find_hold(db, budget, hold_id)
            if state in ("held", "expired"):
                amount = max(before, at_least)
                change = (
                    "UPDATE holds SET expires = 0, amount = ?, note = trim(note || ' ' || ?) WHERE id = ?"
                )
                db.execute(change, (str(amount), note, hold_id))
                _set_used(db, budget, period, EXACT.add(used, EXACT.subtract(amount, before)))

    def holds(self, budget: str, closed: bool, hold_id: int | None = None) -> list[HoldRecord]:
        query = f"SELECT id, period, {_STATE}, reserved, amount, at, pid, note FROM holds WHERE budget = ?"
        values = [budget]
        if not closed:
            query += " AND state = 'open'"
        if hold_id is not None:
            query += " AND id = ?"
            values.append(str(hold_id))
        with self._transaction() as db:
            rows = sorted(db.execute(query, (time.time(), *values)))
            return [
                HoldRecord(number, period, state, _trimmed(reserved), _trimmed(amount), iso(at), pid, note)
                for number, period, state, reserved, amount, at, pid, note in rows
            ]

    def disconnect(self) -> None:
        with in_transaction, self._lock:
            self._disconnect()

    def _run(self, statement: str, *values: object) -> list[Any]:
        """One statement, as a transaction of its own."""
        with self._transaction(write=not statement.startswith("SELECT")) as db:
            return db.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Cursor]:
        """One snapshot of the file or, to write, the file's only writer. An exception undoes all of it."""
        try:
            with in_transaction, self._lock, self._connection or self._connect() as connection:
                # A deferred transaction that turns to writing fails at once if it is behind; this one waits.
                cursor = connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if write:
                    self._checkpoint_if_due(connection)
                yield cursor
        except (sqlite3.Error, InvalidOperation) as error:
            raise InputError(f"cannot use the budget file {self.location}: {_cause(error)}") from None

    def _open(self) -> sqlite3.Connection:
        address = f"{Path(self.location).as_uri()}?mode={'rwc' if self._create else 'rw'}"
        return sqlite3.connect(
            address, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )

    def _connect(self) -> sqlite3.Connection:
        if not self._create and not os.path.exists(self.location):
            raise InputError(
                f"there is no budget file at {self.location}; `Budget(path, limit=...)` creates one"
            )
        connection = self._open()
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        # A file that vanishes later must not come back empty, with the whole limit free again.
        self._connection, self._create = connection, False
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        connection.execute("PRAGMA page_size = 1024")  # a commit writes whole pages, and rows are small
        with connection:
            connection.execute("BEGIN IMMEDIATE" if self._create else "BEGIN")
            if self._create and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                for statement in SCHEMA:
                    connection.execute(statement)
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise InputError(f"{self.location} is not a budget file; give budgets a file of their own")
        if version > FORMAT:
            raise InputError(
                f"{self.location} is a budget file of format {version}, and this release reads format "
                f"{FORMAT}; upgrade llm-billing"
            )
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous = NORMAL")

    def _checkpoint_if_due(self, connection: sqlite3.Connection) -> None:
        """Fold the write-ahead log into the file, from a second connection while the first keeps writers out.

        Before SQLite 3.51.3, a checkpoint that races a commit can lose the commit (the "WAL-reset bug"), and
        automatic checkpoints take no write lock.
        """
        self._writes += 1
        # The first write counts too, or a run of short-lived processes would let the log grow for ever.
        if self._writes % WRITES_PER_CHECKPOINT != 1:
            return
        with closing(self._open()) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        # SQLite starts the log afresh only in a transaction that began after the checkpoint.
        connection.execute("COMMIT")
        connection.execute("BEGIN IMMEDIATE")

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _open_hold(db: sqlite3.Cursor, hold: NewHold) -> int:
    limit, used = _limit_and_used(db, hold.budget, hold.period)
    used = EXACT.add(used, hold.amount)
    if used > limit:
        raise NoRoom(hold, _totals(db, hold.budget, hold.period))
    _set_used(db, hold.budget, hold.period, used)
    amount, expires = str(hold.amount), int(time.time()) + hold.expires_after
    row = (hold.budget, hold.period, amount, amount, hold.at, expires, hold.pid, hold.note)
    return db.execute("INSERT INTO holds VALUES (NULL, ?, ?, 'open', ?, ?, ?, ?, ?, ?)", row).lastrowid or 0


def _find_hold(db: sqlite3.Cursor, budget: str, hold_id: int) -> tuple[str, Decimal, str, Decimal]:
    """The hold's state, amount and period, and what that period has used. The state is empty if not found."""
    query = (
        f"SELECT {_STATE}, amount, period, used FROM holds JOIN periods USING (budget, period) "
        "WHERE id = ? AND budget = ?"
    )
    # As text, since a number too large for SQLite would be an error and not merely absent.
    row = db.execute(query, (time.time(), str(hold_id), budget)).fetchone()
    state, amount, period, used = row or ("", 0, "", 0)
    return state, _decimal(amount), period, _decimal(used)


def _limit_and_used(db: sqlite3.Cursor, budget: str, period: str) -> tuple[Decimal, Decimal]:
    query = "SELECT cap, used FROM budgets LEFT JOIN periods ON budget = name AND period = ? WHERE name = ?"
    row = db.execute(query, (period, budget)).fetchone()
    if row is None:
        raise sqlite3.DataError(f"budget {budget!r} is no longer in it")
    return _decimal(row[0]), _decimal(0 if row[1] is None else row[1])


def _set_used(db: sqlite3.Cursor, budget: str, period: str, used: Decimal) -> None:
    change = "INSERT INTO periods VALUES (?, ?, ?) ON CONFLICT (budget, period) DO UPDATE SET used = ?"
    db.execute(change, (budget, period, str(used), str(used)))


def _totals(db: sqlite3.Cursor, budget: str, period: str) -> PeriodTotals:
    query = f"SELECT {_STATE}, amount FROM holds WHERE budget = ? AND period = ? AND state = 'open'"
    rows = db.execute(query, (time.time(), budget, period)).fetchall()
    held = add_up(_decimal(amount) for state, amount in rows if state == "held")
    expired = add_up(_decimal(amount) for state, amount in rows if state == "expired")
    return PeriodTotals(*_limit_and_used(db, budget, period), held, expired)


def _trimmed(amount: str) -> Decimal:
    return Decimal(plain(_decimal(amount)))


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Changing the journal mode does not wait for a lock, and workers often start together on a new file."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _cause(error: Exception) -> str:
    if isinstance(error, InvalidOperation):
        return "it holds an amount that is not a number; restore it from a backup"
    if _is_busy(error):
        return f"another program has kept it locked for {LOCK_WAIT_SECONDS} seconds; close that program"
    return f"{error}; check that the path names a budget file in a local folder that you can write to"


# SQLite forbids using, or even closing, a connection that came through fork(): all are closed before one.
_stores: "weakref.WeakSet[SqliteStore]" = weakref.WeakSet()
_forking = threading.RLock()
_pauses: list[ExitStack] = []


def _before_fork() -> None:
    locks = ExitStack()
    locks.enter_context(in_transaction)
    locks.enter_context(_forking)
    _pauses.append(locks)
    for store in list(_stores):
        locks.enter_context(store._lock)
        store._disconnect()


def _after_fork() -> None:
    _pauses.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
