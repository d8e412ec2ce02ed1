"""The distinct ways in which a log's requests were served, and what the price book says of each.

A *route* is a model, provider, tier, region, window and project, as they were logged. The book gives each
its thresholds and the instants at which its prices change, and the database sorts rows by those numbers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from math import gcd
from urllib.parse import urlsplit

from billing.errors import BillingError, InputError
from billing.logs import dialects
from billing.logs.store import Store
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.pricing.usage import Usage
from billing.reading.database import Database
from billing.reading.queries import listed, load_table
from billing.reading.times import NEVER

MOST_ROUTES = 100_000
# Edges are sought only in the stretches of about 48 days that have a request, so a stray year costs nothing.
_STRETCH_BITS = 22
_FIELDS = (
    "model",
    "provider",
    "host",
    "service_tier",
    "requested_tier",
    "region",
    "completion_window",
    "project",
)
_NO_MODEL = "the row names no model; add one, or name its column with --map model=COLUMN"

Logged = tuple[str | None, ...]
Span = tuple[int, int]


@dataclass(frozen=True)
class Route:
    usage: Usage  # with no counts and no time
    tariff: Tariff | None
    unknown: str | None  # why there is no tariff

    @property
    def seller(self) -> str:
        return self.tariff.model.provider if self.tariff else self.usage.provider or ""


@dataclass(frozen=True)
class Routes:
    """`joined` is SQL for the rows with their `route`, `seller`, `tick` and `band`.

    All rows with the same three numbers get the same card. The table `timelines` says which ticks are alike.
    """

    routes: Sequence[Route]
    joined: str


def find_routes(db: Database, store: Store, book: PriceBook, rows: str) -> Routes:
    projects = {
        project for contract in book.contracts for term in contract.terms for project in term.projects
    }
    keys = {name: name for name in _FIELDS if name in store.columns and (name != "project" or projects)}
    if "project" in keys:
        keys["project"] = f"IF(project IN {listed(sorted(projects))}, project, NULL)"
    spans = _spans(db, rows, [keys.get(name, "NULL::VARCHAR") for name in _FIELDS])
    lookup = cache(partial(_tariff, book))
    routes = {logged: _route(book, lookup, logged) for logged in spans}
    periods: dict[Tariff, list[Span]] = defaultdict(list)
    for logged, route in routes.items():
        if route.tariff and spans[logged]:
            periods[route.tariff] += spans[logged]
    width = _load_routes(db, routes, _load_timelines(db, periods))
    same = " AND ".join(f"{sql} IS NOT DISTINCT FROM logged_{name}" for name, sql in keys.items()) or "true"
    band = " + ".join(f"coalesce(input_tokens > above_{n}, false)::TINYINT" for n in range(width)) or "0"
    numbers = f"coalesce(time // grain + (time >> {_STRETCH_BITS}), 0) AS tick, {band} AS band"
    return Routes(
        [*routes.values()],
        f"(SELECT rows.*, route, seller, {numbers} FROM {rows} AS rows JOIN routes ON {same})",
    )


def _spans(db: Database, rows: str, keys: Sequence[str]) -> dict[Logged, list[Span]]:
    """For each route, the first and last time of its requests in each stretch."""
    query = (
        f"SELECT {', '.join(keys)}, time >> {_STRETCH_BITS}, min(time), max(time) FROM {rows} GROUP BY ALL"
    )
    found = db.execute(f"{query} LIMIT {10 * MOST_ROUTES + 1}").fetchall()
    spans: dict[Logged, list[Span]] = defaultdict(list)
    for *logged, _, first, last in found:
        spans[tuple(logged)] += [] if first is None else [(first, last)]
    if len(spans) > MOST_ROUTES or len(found) > 10 * MOST_ROUTES:
        raise InputError(
            f"the log has over {MOST_ROUTES:,} combinations of model, provider, tier and region; "
            "check that those columns hold what their names say, and see --map"
        )
    return spans


def _route(book: PriceBook, lookup: Callable[..., tuple[Tariff | None, str | None]], logged: Logged) -> Route:
    model, provider, host, tier, requested, region, window, project = map(_present, logged)
    provider = provider and book.provider_name(provider)
    # A client says "openai" of any server that speaks that API, so the address knows better.
    with suppress(ValueError):
        provider = (host and book.provider_of_host(urlsplit(host).hostname or host)) or provider
    usage = Usage(model or "", {}, provider, None, None, tier, requested, region, window, project)
    return Route(usage, *(lookup(model, provider) if model else (None, _NO_MODEL)))


def _present(cell: str | None) -> str | None:
    return None if cell is None or cell.strip().lower() in dialects.ABSENT_WORDS else cell.strip()


def _tariff(book: PriceBook, model: str, provider: str | None) -> tuple[Tariff | None, str | None]:
    try:
        return book.tariff(model, provider), None
    except BillingError as error:
        return None, str(error)


def _load_timelines(db: Database, periods: Mapping[Tariff, Sequence[Span]]) -> dict[Tariff, tuple[int, int]]:
    """For each tariff, the number of its timeline and the longest tick that no edge of it falls within."""
    numbers: dict[tuple[tuple[int, int], ...], int] = {}
    found = {}
    for tariff, times in periods.items():
        # Sorting leaves, for each stretch, its last request.
        ends = {last >> _STRETCH_BITS: last for last in sorted(last for _, last in times)}
        starts = [max(min(times)[0], stretch << _STRETCH_BITS) for stretch in ends]
        edges = [
            edge
            for start, end in zip(starts, ends.values(), strict=True)
            for edge in tariff.edges(start, end + 1)
        ]
        timeline = tuple(_states(tariff, sorted([*starts, *edges])))
        found[tariff] = numbers.setdefault(timeline, len(numbers)), gcd(*edges) or NEVER
    rows = ((number, *change) for timeline, number in numbers.items() for change in timeline)
    load_table(db, "timelines", {"timeline": "INTEGER", "since": "BIGINT", "state": "INTEGER"}, rows)
    return found


def _states(tariff: Tariff, instants: Sequence[int]) -> Iterator[tuple[int, int]]:
    """From each instant on, a number for the state of the prices. A weekly schedule has only a few."""
    numbers: dict[object, int] = {}
    for instant in instants:
        try:
            state: object = tariff.moment(instant)
        except BillingError:
            state = sum(version.start <= instant for version in tariff.model.versions)
        yield instant, numbers.setdefault(state, len(numbers))


def _load_routes(
    db: Database, routes: Mapping[Logged, Route], timelines: Mapping[Tariff, tuple[int, int]]
) -> int:
    """Returns the most thresholds that a route has."""
    width = max((len(tariff.thresholds) for tariff in timelines), default=0)
    types = {
        **dict.fromkeys([*(f"logged_{name}" for name in _FIELDS), "seller"], "VARCHAR"),
        **dict.fromkeys(("route", "timeline"), "INTEGER"),
        **dict.fromkeys(("grain", *(f"above_{n}" for n in range(width))), "BIGINT"),
    }
    rows = (
        (*logged, route.seller, number, *timelines[route.tariff], *route.tariff.thresholds)
        if route.tariff in timelines and route.tariff
        else (*logged, route.seller, number, None, NEVER)
        for number, (logged, route) in enumerate(routes.items())
    )
    load_table(db, "routes", types, rows)
    return width
