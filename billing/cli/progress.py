"""A progress bar for the long queries behind a log."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from billing.render.text import printable

if TYPE_CHECKING:
    from billing.logs.store import Watcher
    from billing.reading.database import Database

QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(stream: TextIO) -> Iterator["Watcher | None"]:
    """Shows only on a terminal, and only once the work has taken half a second."""
    if not stream.isatty():
        yield None
        return
    steps: list[tuple[str, Database]] = []
    done = threading.Event()

    def watch(step: str, db: "Database") -> None:
        db.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        db.execute("SET progress_bar_time = 0")
        steps.append((step, db))

    painter = threading.Thread(target=_paint, args=(stream, steps, done), daemon=True)
    painter.start()
    try:
        yield watch
    finally:
        done.set()
        painter.join()


def _paint(stream: TextIO, steps: list[tuple[str, "Database"]], done: threading.Event) -> None:
    if done.wait(QUIET_SECONDS):
        return
    from duckdb import Error
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(file=stream), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading")
        while not done.wait(0.1):
            with suppress(Error, IndexError):
                step, db = steps[-1]
                # A task that reaches its total stops its clock, and there may be steps to come.
                bar.update(task, description=printable(step), completed=min(max(db.query_progress(), 0), 99))
