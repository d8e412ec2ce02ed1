"""Reservations never pass the limit and no settlement is lost, across threads, processes and kill -9."""

import multiprocessing
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import pytest

from billing import Budget, BudgetExceeded
from billing.budgets.budget import reserve_all

# Reserves and settles in two threads until refused, and reports each step once it has returned.
WORKER = """
import os, sys, threading
from billing import Budget, BudgetExceeded
from billing.budgets import sqlite

sqlite.WRITES_PER_CHECKPOINT = 20
location, limit, cost = sys.argv[1:]
os.write(1, b"ready\\n")
sys.stdin.readline()
budget = Budget(location, limit=limit, expires_after=0)

def spend():
    while True:
        try:
            hold = budget.reserve("0.03")
        except BudgetExceeded:
            return
        os.write(1, b"reserved %d\\n" % hold.id)
        hold.settle(cost)
        os.write(1, b"settled %d\\n" % hold.id)

other = threading.Thread(target=spend)
other.start()
spend()
other.join()
"""


@pytest.fixture
def start_workers():
    """Eight processes, let loose at the same moment on a file that may not exist yet."""
    started = []

    def start(*args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", WORKER, *map(str, args)]
        workers = [subprocess.Popen(command, text=True, **pipes) for _ in range(8)]
        started.extend(workers)
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
        for worker in workers:
            worker.stdin.close()
        return workers

    yield start
    for worker in started:
        with worker:
            worker.kill()


def reported(lines, step):
    return [int(line.split()[1]) for line in lines if line.startswith(step)]


def spend(budget, cost="0.03"):
    granted = 0
    while True:
        try:
            budget.reserve("0.03").settle(cost)
        except BudgetExceeded:
            return granted
        granted += 1


def test_eight_processes_get_exactly_what_fits(location, start_workers):
    workers = start_workers(location, "60.02", "0.03")
    lines = [line for worker in workers for line in worker.stdout]
    assert [(worker.wait(), worker.stderr.read()) for worker in workers] == [(0, "")] * 8
    assert sorted(reported(lines, "reserved")) == sorted(reported(lines, "settled")) == list(range(1, 2001))
    budget = Budget(location)
    assert (budget.spent, budget.held, budget.remaining) == (60, 0, Decimal("0.02"))


@pytest.mark.parametrize("shared", [True, False])
def test_sixteen_threads_get_exactly_what_fits(location, shared):
    budget = Budget(location, limit="30.01")
    with ThreadPoolExecutor(16) as pool:
        granted = sum(pool.map(lambda _: spend(budget if shared else Budget(location)), range(16)))
    assert (granted, budget.spent, budget.held) == (1000, 30, 0)


def test_threads_that_reserve_from_two_budgets_in_either_order_get_exactly_what_fits(location):
    limits = {"org": 100, "team": "6.01"}

    def spend_from_both(step):
        budgets = [Budget(location, limit=limit, name=name) for name, limit in limits.items()][::step]
        with suppress(BudgetExceeded):
            while True:
                reserve_all(budgets, "0.03", "", int(time.time()))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(spend_from_both, [1, -1] * 4))
    for name in limits:
        budget = Budget(location, name=name)
        assert (budget.held, len(budget.holds(closed=True))) == (6, 200)


def test_racing_settlements_of_one_hold_count_once(location):
    budget = Budget(location, limit=100)
    holds = [budget.reserve(1) for _ in range(50)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda hold: hold.settle("0.5"), [hold for hold in holds for _ in range(8)]))
    assert (budget.spent, budget.held) == (25, 0)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
def test_kill_9_loses_no_settlement_and_frees_no_hold(location, start_workers):
    chance, lines = random.Random(5), []

    def kill_mid_work(worker, steps):
        seen = [worker.stdout.readline() for _ in range(steps)]
        worker.send_signal(signal.SIGKILL)
        assert (worker.wait(), worker.stderr.read()) == (-signal.SIGKILL, "")
        return [*seen, *worker.stdout]

    for _ in range(3):
        workers = start_workers(location, 1_000_000, "0.01")
        with ThreadPoolExecutor(8) as pool:
            for seen in pool.map(kill_mid_work, workers, [chance.randrange(1, 200) for _ in workers]):
                lines += seen

    budget = Budget(location)
    entries = {entry.id: entry for entry in budget.holds(closed=True)}
    settled = {number for number, entry in entries.items() if entry.state == "settled"}
    orphans = entries.keys() - settled
    assert set(reported(lines, "settled")) <= settled
    assert set(reported(lines, "reserved")) <= entries.keys()
    assert orphans and {entries[number].state for number in orphans} == {"expired"}
    assert budget.spent == len(settled) * Decimal("0.01") + len(orphans) * Decimal("0.03")
    if isinstance(location, Path):
        with closing(sqlite3.connect(location)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    # The dead owners' holds still stand in the way of new ones, until they are corrected.
    assert spend(Budget(location, limit=budget.spent + Decimal("0.08"))) == 2
    for number in orphans:
        budget.correct(number, 0)
    assert spend(budget) == len(orphans)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_budget_can_be_used_on_both_sides_of_a_fork_made_mid_work(location):
    budget = Budget(location, limit=60)
    fork = multiprocessing.get_context("fork")
    counts = fork.SimpleQueue()
    children = [fork.Process(target=lambda: counts.put(spend(budget)), daemon=True) for _ in range(4)]
    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(spend, budget)
        for child in children:
            child.start()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0] * 4
    assert own.result() + sum(counts.get() for _ in children) == 2000
    assert budget.spent == 60
