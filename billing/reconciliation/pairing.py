"""A per-request statement joined to the log by id, inside DuckDB.

Requests that agree reach Python only as sums, so a million of them cost little.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from billing.logs.priced import PricedLog
from billing.meters import GROUPS
from billing.money import plain
from billing.reconciliation.adjustments import DUPLICATE
from billing.reconciliation.cells import REJECTED, UNBILLED, UNLOGGED, Cell, Part, Reason
from billing.reconciliation.leftovers import UNPRICED, settle_quantity
from billing.reconciliation.line_items import Item
from billing.reconciliation.lines import Line
from billing.reconciliation.logged import MOST_IDS, Logged, among, bucket_sql, lot_columns, lot_in, within
from billing.reconciliation.matching import Tolerance
from billing.reconciliation.overlap import Span, span_at
from billing.reconciliation.statements import Statement

# With more differing requests than this, those that are off by the same ratio are explained together.
MOST_APART = 5000
_SETTLED = {"unlogged": UNLOGGED, "unbilled": UNBILLED, "rejected": REJECTED, "unpriced": UNPRICED}


@dataclass
class Pairing:
    """Cells of requests, with what the join alone showed about each."""

    cells: list[Cell] = field(default_factory=list)
    outside: list[Part] = field(default_factory=list)
    settled: list[tuple[Cell, Reason]] = field(default_factory=list)
    miscounted: list[tuple[Cell, str, int]] = field(default_factory=list)

    def explain(self, logged: Logged) -> list[Cell]:
        for cell, reason in self.settled:
            if not cell.agrees:
                cell.explain(reason, cell.residual, cell.parts)
        for cell, group, excess in self.miscounted:
            parts = [part for part in cell.parts if part.price.meter in GROUPS[group]]
            settle_quantity(cell, parts, Decimal(excess), logged)
        return self.cells


def _join(
    statement: Statement, log: PricedLog, ours: str, scope: Sequence[Span], tolerance: Tolerance | None
) -> str:
    """Make a table with a row for each billed part of each request, and the state of that request."""
    outputs = " + ".join(f"q_{meter}" for meter in log.meters if meter in GROUPS["outputs"]) or "0"
    allowed = "slack * copies"
    if tolerance:
        allowed = (
            f"whole::DOUBLE * {plain(tolerance.size)} / 100"
            if tolerance.is_percent
            else plain(tolerance.size)
        )
    # Some APIs leave the cache out of their input count, and a gateway may pass that on.
    fresh = "q_input" if "input" in log.meters else "0"
    statement.db.execute(f"""CREATE TEMP TABLE {statement.table}_paired AS
        WITH split AS (SELECT record, sum(cost) AS whole FROM requests
                WHERE record IN (SELECT record FROM requests WHERE part > 0) GROUP BY record),
            ours AS (SELECT record, id, time, part, card, outcome, provider, model, requested_tier, project,
                    input_tokens, COLUMNS('^q_'), coalesce(whole, cost) AS whole,
                    whole IS NOT NULL AS is_split
                FROM requests LEFT JOIN split USING (record) WHERE outcome <> 'duplicate')
        SELECT * EXCLUDE (billed_id, billed_at, billed_model, billed_input, billed_output,
                id, largest, record),
            coalesce(id, billed_id) AS id, coalesce(billed_at, time) AS billed_at,
            coalesce(model, billed_model) AS named, coalesce(part, 0) = 0 AS is_first,
            IF(is_split OR billed_input = {fresh}, 0, coalesce(billed_input - input_tokens, 0)) AS more_input,
            IF(is_split, 0, coalesce(billed_output - ({outputs}), 0)) AS more_output,
            IF(total = largest * copies AND NOT coalesce(abs(total - ours.whole) <= slack * copies, false),
                largest, total) AS amount,
            CASE WHEN billed_id IS NULL THEN IF({ours}, 'unbilled', 'outside')
                WHEN record IS NULL THEN 'unlogged'
                WHEN outcome <> 'priced' THEN outcome
                WHEN abs(amount - whole) <= {allowed} AND more_input = 0 AND more_output = 0 THEN 'agrees'
                WHEN total = 0 THEN 'unbilled' ELSE 'differs' END AS state
        FROM ours FULL JOIN ({statement.charges(scope)}) ON id = billed_id
        WHERE billed_id IS NOT NULL OR outcome = 'priced'""")
    return f"{statement.table}_paired"


def pair(
    statement: Statement,
    log: PricedLog,
    providers: Sequence[str],
    scope: Sequence[Span],
    buckets: Sequence[Span],
    tolerance: Tolerance | None,
) -> Pairing:
    table = _join(statement, log, f"{among(providers)} AND {within(scope)}", scope, tolerance)
    (differing,) = statement.db.execute(f"SELECT count_if(state = 'differs') FROM {table}").fetchall()[0]
    alike = """concat_ws(' ', card, round(amount::DOUBLE / whole::DOUBLE, 2), amount > whole,
        sign(more_input), sign(more_output))"""
    apart = "id" if (differing or 0) <= MOST_APART else f"IF(is_split, id, {alike})"
    query = f"""
        SELECT state, {bucket_sql(buckets, column="billed_at")} AS slot,
            IF(state = 'differs', {apart}, NULL) AS apart,
            IF(is_split AND state = 'differs', NULL, named) AS label, min(source),
            count(total) FILTER (is_first), sum(amount) FILTER (is_first),
            sum(slack * copies) FILTER (is_first), sum(more_input), sum(more_output),
            min(id, {MOST_IDS}) FILTER (state NOT IN ('agrees', 'outside')), {lot_columns(log)}
        FROM {table} GROUP BY ALL ORDER BY slot, state, apart, label, card"""
    pairing, groups = Pairing(), defaultdict(list)
    for state, slot, key, model, *row in statement.db.execute(query).fetchall():
        groups[state, slot, key, model].append(row)
    for (state, slot, _, model), rows in groups.items():
        bucket = span_at(buckets, slot or 0) or buckets[-1 if slot == -2 else 0]
        item = Item(providers[0] if len(providers) == 1 else None, model)
        _add_cell(pairing, Cell(*bucket, item), state, rows, statement, log)
    _add_duplicates(pairing, statement, table, buckets)
    return pairing


def _add_cell(
    pairing: Pairing,
    cell: Cell,
    state: str,
    rows: Sequence[Sequence[Any]],
    statement: Statement,
    log: PricedLog,
) -> None:
    more = {"inputs": 0, "outputs": 0}
    for source, count, amount, slack, more_input, more_output, ids, *lot in rows:
        if lot[0] is not None and state != "unpriced":
            cell.parts += lot_in(log, lot, ids or ())
        if count:
            place = statement.labels[source] + (f", request {ids[0]}" if count == 1 and ids else "")
            line = Line(cell.start, cell.end, cell.item, amount, place, tolerance=slack, count=count)
            line.ids = tuple(ids or ())
            cell.lines.append(line)
        more["inputs"] += more_input or 0
        more["outputs"] += more_output or 0
    if state == "outside":
        pairing.outside += cell.parts
        return
    pairing.cells.append(cell)
    if state in _SETTLED:
        pairing.settled.append((cell, _SETTLED[state]))
    elif state == "differs":
        count = sum(line.count for line in cell.lines)
        first = next((id_ for line in cell.lines for id_ in line.ids), "")
        cell.item = cell.item._replace(request=first if count == 1 else f"{first} and {count - 1:,} more")
        pairing.miscounted += [(cell, group, excess) for group, excess in more.items() if excess]


def _add_duplicates(pairing: Pairing, statement: Statement, table: str, buckets: Sequence[Span]) -> None:
    query = f"""SELECT {bucket_sql(buckets, column="billed_at")}, named, source, sum(total - amount),
            sum(copies - 1), min(id, {MOST_IDS})
        FROM {table} WHERE total <> amount AND is_first GROUP BY ALL ORDER BY 1, 2, 3"""
    for slot, model, source, amount, count, ids in statement.db.execute(query).fetchall():
        start, end = span_at(buckets, slot or 0) or buckets[0]
        line = Line(
            start, end, Item(model=model), amount, statement.labels[source], count=count, ids=tuple(ids)
        )
        pairing.cells.append(Cell(start, end, line.item, [line]))
        pairing.settled.append((pairing.cells[-1], DUPLICATE))
