"""Statements with a line for each request, which stay in the database as they may be very long."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from billing.errors import InputError
from billing.money import ZERO, plain, to_decimal
from billing.reading.database import Database
from billing.reconciliation.columns import Columns
from billing.reconciliation.line_items import Item
from billing.reconciliation.lines import Line, places_of, set_tolerances
from billing.reconciliation.logged import within
from billing.reconciliation.overlap import Span

MOST_PLACES = 28
# The digits written, reduced to what bears on the tolerance.
_SHAPE = """hash(strlen(written), strpos(written, '.'), strlen(rtrim(written, '0')),
    strlen(ltrim(written, '0.')),
    IF(contains(written, 'e') OR contains(written, 'E'), right(written, 3), ''))"""


def is_statement(db: Database, columns: Columns, has_requests: bool) -> bool:
    """An `id` may number the invoice's own lines. It names requests if the log has one of them."""
    if "id" not in columns.roles or not has_requests:
        return False
    for source in (f"(FROM {columns.sheet.sql} LIMIT 1000)", columns.sheet.sql):
        ids = f"SELECT {columns.raw('id')} FROM {source}"
        if db.execute(f"SELECT 1 FROM requests WHERE id IN ({ids}) LIMIT 1").fetchall():
            return "meter" not in columns.roles
    return False


def for_one_request(columns: Columns) -> str:
    """SQL that is true of a readable charge for a request; any other row is read as an ordinary line."""
    amount, time = columns.figure("amount"), columns.instant("start")
    return f"""({columns.raw("id")} IS NOT NULL
        AND coalesce({amount.value} NOT LIKE '-%', {columns.raw("amount")} IS NULL)
        AND ({columns.raw("start")} IS NULL OR {time.value} IS NOT NULL))"""


@dataclass
class Statement:
    """The per-request rows of one or more sheets, in a temporary table."""

    db: Database
    table: str = field(default_factory=lambda: f"statement_{uuid.uuid4().hex}")
    labels: list[str] = field(default_factory=list)

    def add(self, columns: Columns) -> tuple[bool, int | None, int | None, list[str]]:
        """Returns whether the sheet has other rows too, its first and last times, and its currencies."""
        amount, source = columns.figure("amount").value, len(self.labels)
        counts = (columns.count(columns.roles.get(role)).value for role in ("input", "output"))
        select = f"""SELECT {source} AS source, *, {_SHAPE} AS shape,
                id IS NOT NULL AND written IS NOT NULL AND written NOT LIKE '-%'
                AND (billed_at IS NOT NULL OR undated) AS usable
            FROM (SELECT {columns.raw("id")}, {columns.instant("start").value},
                {columns.raw("start")} IS NULL, {columns.text("model")}, {", ".join(counts)},
                {columns.currency}, IF({columns.raw("amount")} IS NULL, '0', {amount})
                FROM {columns.sheet.sql})
            AS row(id, billed_at, undated, billed_model, billed_input, billed_output, unit, written)"""
        into = f"INSERT INTO {self.table}" if source else f"CREATE TEMP TABLE {self.table} AS"
        self.db.execute(f"{into} {select}")
        self.labels.append(columns.sheet.label)
        facts = f"""SELECT NOT bool_and(usable), min(billed_at) FILTER (usable),
            max(billed_at) FILTER (usable), list(DISTINCT unit) FROM {self.table} WHERE source = {source}"""
        others, first, last, currencies = self.db.execute(facts).fetchall()[0]
        return others, first, last, list(filter(None, currencies))

    def providers(self) -> list[str]:
        query = f"SELECT DISTINCT provider FROM requests WHERE id IN (SELECT id FROM {self.table}) ORDER BY 1"
        return [provider for (provider,) in self.db.execute(query).fetchall() if provider]

    def close(self) -> None:
        self.db.execute(f"DROP TABLE IF EXISTS {self.table}; DROP TABLE IF EXISTS {self.table}_paired")

    def last_total(self) -> tuple[Decimal, Decimal]:
        """The sum of the sheet added last, and its tolerance."""
        query = f"SELECT sum(amount), sum(slack) FROM ({self._rows()}) WHERE source = {len(self.labels) - 1}"
        total, slack = self.db.execute(query).fetchall()[0]
        return total or ZERO, slack or ZERO

    def _rows(self) -> str:
        """SQL for the usable rows, with each amount as an exact number and the tolerance of its digits."""
        query = f"SELECT shape, any_value(written) FROM {self.table} WHERE usable GROUP BY ALL"
        shapes = self.db.execute(query).fetchall() or [(0, "0")]
        samples = [
            Line(0, 0, Item(), to_decimal(text, f"{self.labels[0]}: an amount"), "") for _, text in shapes
        ]
        set_tolerances(samples)
        places = max(places_of(figure) for line in samples for figure in (line.amount, line.tolerance))
        whole = max(line.amount.adjusted() for line in samples) + 1
        if places > MOST_PLACES or whole > 9:
            raise InputError(
                f"{self.labels[0]}: a request's amount may have 9 digits and {MOST_PLACES} places"
            )
        kind = f"DECIMAL({18 if places + whole < 18 else 38}, {places})"
        slacks = ", ".join(
            f"({shape}::UBIGINT, '{plain(line.tolerance)}'::{kind})"
            for (shape, _), line in zip(shapes, samples, strict=True)
        )
        return f"""SELECT *, written::{kind} AS amount FROM {self.table}
            JOIN (VALUES {slacks}) AS shapes(shape, slack) USING (shape) WHERE usable"""

    def charges(self, scope: Sequence[Span]) -> str:
        """SQL for a row an id. A charge that is in several files counts once."""
        once = "QUALIFY source = min(source) OVER (PARTITION BY id, amount)" if self.labels[1:] else ""
        rows = f"(FROM ({self._rows()}) WHERE coalesce({within(scope, 'billed_at')}, true) {once})"
        facts = ("slack", "source", "billed_at", "billed_model", "billed_input", "billed_output")
        # Grouping by a million ids takes several times as long as seeing that there is no need to.
        unique = f"SELECT count(DISTINCT hash(id)) = count(*) FROM {self.table} WHERE usable"
        if self.db.execute(unique).fetchall()[0][0]:
            sums = "1 AS copies, amount AS total, amount AS largest"
            return f"SELECT id AS billed_id, {sums}, {', '.join(facts)} FROM {rows}"
        sums = "count(*) AS copies, sum(amount) AS total, max(amount) AS largest"
        greatest = ", ".join(f"max({name}) AS {name}" for name in facts)
        return f"SELECT id AS billed_id, {sums}, {greatest} FROM {rows} GROUP BY id"

    def count_outside(self, period: Span) -> int:
        if not self.labels:
            return 0
        query = f"SELECT count(*) FROM {self.table} WHERE usable AND NOT {within([period], 'billed_at')}"
        return int(self.db.execute(query).fetchall()[0][0])
