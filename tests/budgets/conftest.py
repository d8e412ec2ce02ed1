import json
import time
from datetime import datetime

import anyio
import pytest

import billing
from tests.budgets.provider import serving


@pytest.fixture
def clock(monkeypatch):
    """Set the time. It starts on a Monday at 11:00 in Seoul, during gpt-5.6-sol's promotion."""

    def set_to(moment):
        monkeypatch.setattr(time, "time", datetime.fromisoformat(moment).timestamp)

    set_to("2026-11-09T11:00:00+09:00")
    return set_to


@pytest.fixture
def provider(clock, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving() as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The seconds for which the SDKs would have slept before each retry."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(time, "sleep", asked.append)
    monkeypatch.setattr(anyio, "sleep", sleep)
    return asked


@pytest.fixture(params=["sqlite"])
def new_location(request):
    """Gives a place for budgets that has none yet. A store is tested by adding its fixture's name above."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture
def sqlite(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("store") / "budget.db"


@pytest.fixture
def budget(tmp_path):
    with billing.Budget(tmp_path / "budget.db", limit=100) as opened:
        yield opened


@pytest.fixture
def log(tmp_path):
    return tmp_path / "usage.jsonl"


@pytest.fixture
def rows(log):
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def tracked(provider, budget, log):
    """A tracked client of the loopback provider, for a way of calling."""

    def make(way, catalog=billing, max_retries=2, **options):
        client = way.client(provider.url, max_retries=max_retries)
        return catalog.track(client, **{"budget": budget, "log": log, **options})

    return make
