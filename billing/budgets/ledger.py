"""The SQLite file behind budgets: its format, and transactions safe for threads, processes and forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing
from decimal import InvalidOperation
from pathlib import Path
from typing import TypeVar

from billing.errors import InputError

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

Result = TypeVar("Result")


class _Thread(threading.local):
    postponed: list[Callable[[], None]] | None = None  # a list while the thread is in a transaction


_thread = _Thread()


def outside_transaction(action: Callable[[], None]) -> None:
    """Run `action` now or, if this thread is in a transaction, as soon as that ends.

    The garbage collector can close a forgotten stream at any point, and settling it from inside another
    transaction would wait for a lock that this very thread has.
    """
    if _thread.postponed is None:
        action()
    else:
        _thread.postponed.append(action)


class Ledger:
    """One connection to a budget file, opened when needed and used by one thread at a time."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._create = create
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._writes = 0
        with _forking:
            _ledgers.add(self)

    def __reduce__(self) -> tuple[type["Ledger"], tuple[Path]]:
        return Ledger, (self.path,)

    def __del__(self) -> None:
        self._disconnect()

    def read(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        """Run `query` on one snapshot of the file."""
        return self._transact(query, write=False)

    def write(self, change: Callable[[sqlite3.Connection], Result]) -> Result:
        """Run `change` as the file's only writer; an exception undoes all of it."""
        return self._transact(change, write=True)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _transact(self, work: Callable[[sqlite3.Connection], Result], write: bool) -> Result:
        postponed: list[Callable[[], None]] = []
        _thread.postponed = postponed
        try:
            with self._lock, self._connection or self._connect() as connection:
                # A deferred transaction that turns to writing fails at once if it is behind; this one waits.
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if write:
                    self._checkpoint_if_due(connection)
                return work(connection)
        except (sqlite3.Error, InvalidOperation) as error:
            raise InputError(f"cannot use the budget file {self.path}: {_trouble(error)}") from None
        finally:
            _thread.postponed = None
            for action in postponed:
                action()

    def _open(self) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?mode={'rwc' if self._create else 'rw'}",
            uri=True,
            timeout=LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _connect(self) -> sqlite3.Connection:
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
            raise InputError(f"{self.path} is not a budget file; give budgets a file of their own")
        if version > FORMAT:
            raise InputError(
                f"{self.path} is a budget file of format {version}, and this release reads format {FORMAT}; "
                "upgrade llm-billing"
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


def _trouble(error: Exception) -> str:
    if isinstance(error, InvalidOperation):
        return "it holds an amount that is not a number; restore it from a backup"
    if _is_busy(error):
        return f"another program has kept it locked for {LOCK_WAIT_SECONDS} seconds; close that program"
    return f"{error}; check that the path names a budget file in a local folder that you can write to"


# SQLite forbids using, or even closing, a connection that came through fork(): all are closed before one.
_ledgers: "weakref.WeakSet[Ledger]" = weakref.WeakSet()
_forking = threading.RLock()
_paused: list[Ledger] = []


def _before_fork() -> None:
    _forking.acquire()
    _thread.postponed = []
    _paused.extend(_ledgers)
    for ledger in _paused:
        ledger._lock.acquire()
        ledger._disconnect()


def _after_fork(parent: bool) -> None:
    while _paused:
        _paused.pop()._lock.release()
    _forking.release()
    postponed, _thread.postponed = _thread.postponed, None
    if parent:
        for action in postponed or ():
            action()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(parent=True),
        after_in_child=lambda: _after_fork(parent=False),
    )
