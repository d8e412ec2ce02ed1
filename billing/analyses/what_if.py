"""The same traffic on another model, tier, contract or date, or at the cheapest time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple

from billing.analyses.analysis import Analysis
from billing.analyses.printed import in_cents
from billing.analyses.scenario import Scenario
from billing.analyses.traffic import (
    MOST_REASONS,
    By,
    Key,
    Traffic,
    Where,
    grouped,
    key_cells,
    key_columns,
    key_label,
    names,
    share,
    total_cells,
    traffic,
)
from billing.errors import InputError, UnpricedError
from billing.logs.results import Slice
from billing.money import add_up, exact
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.files import PathLike
from billing.reading.periods import Period
from billing.reading.times import day_or_iso, to_instant
from billing.render.report import Chart, Column, Figure, Point, Report, Table

_COLUMNS = (
    Column("Requests", "count"),
    Column("Not moved", "count"),
    *(Column(name, "money") for name in ("Actual", "What-if", "Change")),
    Column("Relative change", "percent"),
)
# A slice, what it would cost, and why it stays as it was if it does.
_Outcome = tuple[Slice, Decimal, str]


class _Sums(NamedTuple):
    requests: int
    not_moved: int
    actual: Decimal
    imagined: Decimal
    change: Decimal
    relative_change: Decimal | None


@exact
def what_if(
    book: PriceBook,
    usage: Any,
    period: str | Period | None = None,
    by: By = "model",
    *,
    model: str | None = None,
    provider: str | None = None,
    tier: str | None = None,
    window: str | None = None,
    contract: PathLike | Literal[False] | None = None,
    prices_of: str | date | None = None,
    cheapest_time: bool = False,
    where: Where = None,
    timezone: str | None = None,
) -> Analysis:
    """Price the same requests again with something changed, beside what they did cost.

    `billing.what_if("usage.csv", "2026-11", prices_of="2026-12-01").summary["change"]` is what December's
    prices would have added. `contract` takes the place of the loaded ones, and False means none.
    A request that could not be sent that way keeps its actual cost, and is counted as not moved.
    """
    keys = names(by) or ["model"]
    scope = traffic(book, usage, period, keys, where, timezone)
    prices = scope.log.book if contract is None else scope.log.book.without_contracts()
    prices = prices.plus(str(contract)) if contract else prices
    at = None if prices_of is None else to_instant(str(prices_of))
    scenario = Scenario(prices, model, provider, tier, window, at, cheapest_time)
    change = _described(scenario, contract)
    outcomes = _outcomes(scope, scenario, keys)
    if scenario.unknown_meters:
        # Only the requests that use such a meter stay behind, so they are set apart from the others.
        outcomes = _outcomes(scope, scenario, keys)
    every = [outcome for group in outcomes.values() for outcome in group]
    slices = [piece for piece, _, _ in every]
    currency = scope.currency(slices)
    _refuse_the_pointless(scenario, contract, every)
    sums = {key: _sums(group) for key, group in outcomes.items()}
    order = sorted(sums, key=lambda key: -sums[key].actual)
    whole = _sums(every)
    bars = [
        Point(key_label(key), amount, series)
        for key in order
        for series, amount in (("Actual", sums[key].actual), ("What-if", sums[key].imagined))
    ]
    rows = [(*key_cells(key), *sums[key]) for key in order]
    figures = [Figure(column.name, value, column.kind) for column, value in zip(_COLUMNS, whole, strict=True)]
    report = Report(
        "What if",
        f"{scope.scope()}, {change}",
        currency,
        summary=[*figures[2:], figures[1]],
        tables=[
            Table("Actual and what-if", [*key_columns(keys), *_COLUMNS], rows, (*total_cells(keys), *whole))
        ],
        charts=[Chart("bars", f"{scope.period} {change}", bars, unit=currency)],
        warnings=[*_not_moved(every), *_token_counts(scenario, scope.log.book, every)],
        notes=scenario.assumptions(),
    )
    return scope.analysis(report, slices, partial(in_cents, sums=[("Actual", "Change", "What-if")]))


def _outcomes(scope: Traffic, scenario: Scenario, keys: Sequence[str]) -> dict[Key, list[_Outcome]]:
    edges, thresholds = scenario.cuts(scope.log.cards, scope.period, scope.logged_days())
    used = sorted(scenario.unknown_meters)
    slices = scope.slices([*keys, "project"], edges=edges, thresholds=thresholds, used=used)
    outcomes: dict[Key, list[_Outcome]] = {}
    for (*key, project), pieces in grouped(slices).items():
        outcomes.setdefault(tuple(key), []).extend(_outcome(scenario, piece, project) for piece in pieces)
    return outcomes


def _outcome(scenario: Scenario, piece: Slice, project: str | None) -> _Outcome:
    try:
        return piece, scenario.cost(piece, project), ""
    except UnpricedError as error:
        return piece, piece.cost, str(error)


def _sums(outcomes: Sequence[_Outcome]) -> _Sums:
    requests = sum(piece.requests for piece, _, _ in outcomes)
    stayed = sum(piece.requests for piece, _, reason in outcomes if reason)
    actual = add_up(piece.cost for piece, _, _ in outcomes)
    imagined = add_up(cost for _, cost, _ in outcomes)
    return _Sums(requests, stayed, actual, imagined, imagined - actual, share(imagined - actual, actual))


def _described(scenario: Scenario, contract: object) -> str:
    contracts = " and ".join(each.name for each in scenario.book.contracts)
    parts = [
        scenario.model and f"on {scenario.model}",
        scenario.provider and f"at {scenario.provider}",
        scenario.tier and f"on the {scenario.tier} tier",
        scenario.window and f"with a completion window of {scenario.window}",
        contract is not None and (f"under the contract {contracts}" if contracts else "with no contract"),
        scenario.at is not None and f"at the prices of {day_or_iso(scenario.at)}",
        scenario.cheapest_time and "sent at the cheapest time",
    ]
    if not any(parts):
        raise InputError(
            "say what to change: the model, provider, tier, window, contract, date or time of day"
        )
    return ", ".join(part for part in parts if part)


def _refuse_the_pointless(scenario: Scenario, contract: object, outcomes: Sequence[_Outcome]) -> None:
    """An answer of "no change" would mislead where the change was never applied."""
    if outcomes and all(reason for _, _, reason in outcomes):
        raise UnpricedError(f"no request could be priced that way: {outcomes[0][2]}")
    if outcomes and contract and not scenario.used_a_contract():
        raise InputError(
            f"no term of {contract} applies to this traffic; if it starts later, say when with --prices-of"
        )


def _not_moved(outcomes: Iterable[_Outcome]) -> list[str]:
    reasons: Counter[str] = Counter()
    for piece, _, reason in outcomes:
        if reason:
            reasons[reason] += piece.requests
    ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
    lines = [
        f"{count:,} not moved, and left at their actual cost: {why.rstrip('.')}." for why, count in ranked
    ]
    rest = sum(count for _, count in ranked[MOST_REASONS:])
    return [*lines[:MOST_REASONS], *([f"{rest:,} more not moved, for other reasons."] if rest else [])]


def _token_counts(scenario: Scenario, book: PriceBook, outcomes: Iterable[_Outcome]) -> list[str]:
    if not scenario.model:
        return []
    target = scenario.book.tariff(scenario.model, scenario.provider)
    moved = {book.tariff(piece.card.model, piece.card.provider) for piece, _, why in outcomes if not why}
    others = sorted(tariff.model.id for tariff in moved if not _count_alike(tariff, target))
    if not others:
        return []
    return [
        f"{target.model.id} may count the same text as more or fewer tokens than {', '.join(others)}. "
        "The logged counts are used as they are."
    ]


def _count_alike(first: Tariff, second: Tariff) -> bool:
    one, other = first.model, second.model
    return one.id == other.id or (one.tokenizer is not None and one.tokenizer == other.tokenizer)
