"""Work shared among processes, which unlike `multiprocessing`'s never import the caller's own script."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Each takes up to 100 MiB.
MOST_WORKERS = 12

_SERVE = """
import gc, pickle, sys
gc.disable()
sys.path[:], jobs, results = sys.argv[1:], sys.stdin.buffer, sys.stdout.buffer
while jobs.peek(1):
    function, job = pickle.load(jobs)
    pickle.dump(function(job), results, protocol=5)
    results.flush()
    gc.collect(1)
"""


def usable_cores() -> int:
    """A frozen program has no interpreter to start."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if getattr(sys, "frozen", False) else min(cores, MOST_WORKERS)


def map_in_order(function: Callable[[T], R], jobs: Iterable[T], workers: int) -> Iterator[R]:
    """`map`, with only a few jobs taken ahead. A job whose worker fails is done here, and so raises here."""
    if workers < 2:
        yield from map(function, jobs)
        return
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def run(job: T) -> R:
        worker = idle.get()
        try:
            assert worker.stdin and worker.stdout
            pickle.dump((function, job), worker.stdin, protocol=5)
            worker.stdin.flush()
            result: R = pickle.load(worker.stdout)
            return result
        finally:
            idle.put(worker)

    def result_of(job: T, future: "Future[R]") -> R:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return future.result()
        return function(job)

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(workers))
        for _ in range(workers):
            command, pipe = [sys.executable, "-c", _SERVE, *sys.path], subprocess.PIPE
            idle.put(worker := subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL))
            stack.callback(_stop, worker)
        pending: deque[tuple[T, Future[R]]] = deque()
        for job in jobs:
            pending.append((job, threads.submit(run, job)))
            if len(pending) > workers + 1:
                yield result_of(*pending.popleft())
        while pending:
            yield result_of(*pending.popleft())


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()
