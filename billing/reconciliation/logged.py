"""Our side of the comparison: a priced log, added up by rate card and bucket."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import gcd
from typing import Any

from billing.logs.priced import PricedLog
from billing.meters import Quantity
from billing.pricing.book import PriceBook
from billing.reading.database import literal
from billing.reading.times import DAY
from billing.reconciliation.cells import Lot, Part
from billing.reconciliation.overlap import Span
from billing.reconciliation.prices import choice_of, price_of

MOST_IDS = 100
MOST_REASONS = 20
_LOT_KEYS = "card, requested_tier, project, outcome"
BILLABLE = "card IS NOT NULL AND outcome IN ('priced', 'rejected')"


@dataclass
class Logged:
    """Usage as parts. `log` is None where the usage is an aggregate export, which has no requests."""

    log: PricedLog | None
    parts: list[Part] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unpriced_models: set[str | None] = field(default_factory=set)
    rejections: list[tuple[int, int]] = field(default_factory=list)  # a time, and how many


def parts_of(
    book: PriceBook, lot: Lot, quantities: Mapping[str, Quantity], requested: str | None
) -> list[Part]:
    card = lot.card
    terms, choice = book.tariff(card.model, card.provider).terms(lot.first), choice_of(card)
    return [
        Part(lot, quantity, price)
        for meter, quantity in quantities.items()
        if quantity and (price := price_of(terms, choice, meter, meter if lot.charged else None, requested))
    ]


def lot_columns(log: PricedLog) -> str:
    """What to select, grouped by all, for `lot_in` to read."""
    sums = "".join(f", sum(q_{meter}), count_if(q_{meter} > 0)" for meter in log.meters)
    return f"{_LOT_KEYS}, min(time), max(time), count_if(part = 0){sums}"


def lot_in(log: PricedLog, row: Sequence[Any], ids: Iterable[str] | None = None) -> list[Part]:
    card, requested, project, outcome, first, last, requests, *sums = row
    users = dict(zip(log.meters, sums[1::2], strict=True))
    lot = Lot(log.cards[card], first, last, requests, project, users, charged=outcome == "priced")
    if ids is None:
        lot.key = card, requested, project, outcome
    else:
        lot.ids = tuple(filter(None, ids))
    quantities = dict(zip(log.meters, sums[::2], strict=True))
    return parts_of(log.book, lot, quantities, requested)


def bucket_sql(buckets: Sequence[Span], width: int = DAY, column: str = "time") -> str:
    """The start of a row's slot. Slots are as wide as they can be without crossing a bucket's edge."""
    start, end = buckets[0][0], buckets[-1][1]
    width = gcd(width, *(edge - start for bucket in buckets for edge in bucket))
    return f"IF({column} < {start}, -1, IF({column} >= {end}, -2, {column} - ({column} - {start}) % {width}))"


def parts_by(logged: Logged, slot: str, where: str = "true") -> list[Part]:
    """The log's requests in lots, none of which crosses a `slot`. Also counts the rejected ones."""
    log = logged.log
    assert log is not None
    query = f"SELECT {lot_columns(log)}, {slot} FROM requests WHERE {BILLABLE} AND {where} GROUP BY ALL"
    rows = log.db.execute(f"{query} ORDER BY min(time), 1, 2, 3, 4").fetchall()
    logged.rejections = [(row[4], row[6]) for row in rows if row[3] == "rejected"]
    return [part for row in rows for part in lot_in(log, row[:-1])]


def among(providers: Iterable[str]) -> str:
    return f"provider IN ({', '.join(map(literal, providers))})"


def within(spans: Iterable[Span], column: str = "time") -> str:
    return f"({' OR '.join(f'{column} >= {start} AND {column} < {end}' for start, end in spans)})"


def note_gaps(logged: Logged, providers: Sequence[str], scope: Sequence[Span]) -> None:
    """Report the rows with no price that may belong on this invoice."""
    log = logged.log
    assert log is not None
    logged.notes += log.assumptions
    if log.counts.duplicates:
        logged.notes.append(f"{log.counts.duplicates:,} rows of the usage repeat a request and count once")
    if not log.counts.unpriced:
        return
    elsewhere = among(sorted(set(log.book.providers) - set(providers)) or [""])
    query = f"""
        SELECT coalesce({within(scope)}, true) AND NOT coalesce({elsewhere}, false), reason,
            count(*), min(record), list(DISTINCT model)
        FROM requests WHERE outcome = 'unpriced' AND part = 0 GROUP BY ALL ORDER BY 3 DESC, 4"""
    reasons = log.db.execute(query).fetchall()
    for in_scope, texts in ((True, logged.problems), (False, logged.notes)):
        own = [row[1:] for row in reasons if row[0] == in_scope]
        where = "" if in_scope else " outside the invoice's scope"
        for reason, rows, record, _ in own[:MOST_REASONS]:
            file, line = log.place(record)
            texts.append(
                f"{file}, line {line}{f' and {rows - 1:,} more' if rows > 1 else ''}{where}: {reason}"
            )
        if rest := sum(row[1] for row in own[MOST_REASONS:]):
            texts.append(f"{rest:,} more rows{where} have no price; `billing price -o rows.csv` lists them")
    logged.unpriced_models.update(model for in_scope, *_, models in reasons if in_scope for model in models)


def request_ids(log: PricedLog | None, wanted: Sequence[Sequence[Part]]) -> list[tuple[str, ...]]:
    """For each list of parts, the ids of its earliest requests. The log is asked once."""
    found = [
        [id_ for lot in dict.fromkeys(part.lot for part in parts) for id_ in lot.ids] for parts in wanted
    ]
    rows = [row for index, parts in enumerate(wanted) for row in _lots_to_look_up(index, parts)]
    if log is not None and rows:
        in_use = " OR ".join(f"(q_{meter} > 0 AND contains(meters, ' {meter} '))" for meter in log.meters)
        query = f"""
            SELECT finding, min_by(id, (time, id), {MOST_IDS})
            FROM requests JOIN (VALUES {", ".join(rows)})
                AS lots(finding, lot_card, asked, lot_project, lot_outcome, opens, closes, meters)
            ON card = lot_card AND time BETWEEN opens AND closes
            WHERE id IS NOT NULL AND outcome = lot_outcome
                AND requested_tier IS NOT DISTINCT FROM asked::VARCHAR
                AND project IS NOT DISTINCT FROM lot_project::VARCHAR AND ({in_use})
            GROUP BY ALL"""
        for index, ids in log.db.execute(query).fetchall():
            found[index] += ids
    return [tuple(dict.fromkeys(ids))[:MOST_IDS] for ids in found]


def _lots_to_look_up(index: int, parts: Sequence[Part]) -> Iterator[str]:
    enough = MOST_IDS
    for lot, meters in sorted(meters_by_lot(parts).items(), key=lambda pair: pair[0].first):
        if lot.key and enough > 0:
            enough -= users_of(lot, meters)
            values = (index, *lot.key, lot.first, lot.last, f" {' '.join(meters)} ")
            yield f"({', '.join(map(literal, values))})"


def meters_by_lot(parts: Iterable[Part]) -> dict[Lot, list[str]]:
    meters: dict[Lot, list[str]] = {}
    for part in parts:
        meters.setdefault(part.lot, []).append(part.price.meter)
    return meters


def users_of(lot: Lot, meters: Iterable[str]) -> int:
    """How many of the lot's requests use the commonest of `meters`."""
    return max(lot.users.get(meter, lot.requests) for meter in meters)
