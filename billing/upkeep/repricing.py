"""What a change of prices costs on a usage log."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from billing.logs.log import price_log
from billing.money import EXACT, plain, shown
from billing.pricing.book import PriceBook
from billing.render.report import Column, Report, Table, Value
from billing.render.result import Result

# A request counts only if both sides price it, in one currency: a missing price would look like a saving.
_BOTH_SIDES = """
select old.provider, old.model, old.currency, count(*) filter (old.part = 0), sum(old.cost), sum(new.cost)
from old_requests as old join requests as new using (record, part)
where new.outcome = 'priced' and old.currency = new.currency
group by grouping sets ((old.provider, old.model, old.currency), (old.currency)) order by all
"""


class CostChange(NamedTuple):
    """The requests of one model on both sides. A total has no provider or model."""

    provider: str | None
    model: str | None
    currency: str
    requests: int
    old: Decimal
    new: Decimal

    @property
    def change(self) -> Decimal:
        return EXACT.subtract(self.new, self.old)

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), **{name: plain(getattr(self, name)) for name in ("old", "new", "change")}}


@dataclass(frozen=True)
class CostChanges(Result):
    """`left_out` counts the rows that lack a price on a side; `reasons` are (side, rows, reason)."""

    lines: list[CostChange]
    totals: list[CostChange]  # one for each currency
    left_out: int
    reasons: list[tuple[str, int, str]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "totals": [total.to_dict() for total in self.totals],
            "models": [line.to_dict() for line in self.lines],
            "left_out": self.left_out,
            "reasons": [dict(zip(("side", "rows", "reason"), each, strict=True)) for each in self.reasons],
        }

    def to_report(self) -> Report:
        rows: list[tuple[Value, ...]] = [
            (
                line.model or "Total",
                line.requests,
                *(shown(amount, line.currency) for amount in (line.old, line.new, line.change)),
            )
            for line in (*self.lines, *self.totals)
        ]
        columns = [Column("Model"), Column("Requests", "count"), *map(Column, ("Old", "New", "Change"))]
        tables = [Table("", columns, rows)]
        if self.left_out:
            columns = [Column("Side"), Column("Rows", "count"), Column("Reason")]
            tables.append(Table(f"Rows left out of both sides: {self.left_out:,}", columns, self.reasons))
        return Report("What the log costs", "", "", tables=tables)


def cost_of_change(book: PriceBook, new: PriceBook, usage: Any) -> CostChanges:
    """Price a log, or anything else that `price_log` takes, with this book and with `new`.

    >>> old, new = catalog.as_of("2026-11-30"), catalog.as_of("2026-12-01")
    >>> old.cost_of_change(new, "usage.jsonl").totals[0].change
    Decimal('0.20')
    """
    before = price_log(book, usage)
    if before.book is not book:
        before = before.repriced(book)
    after = before.repriced(new)
    priced = (
        before.requests().filter("outcome = 'priced'").select("record, part, provider, model, currency, cost")
    )
    after.db.register("old_requests", priced.to_arrow_reader())
    rows = [CostChange(*row) for row in after.db.execute(_BOTH_SIDES).fetchall()]
    lines, totals = [row for row in rows if row.model], [row for row in rows if not row.model]
    reasons = [
        (side, each.rows, each.reason)
        for side, log in (("old", before), ("new", after))
        for each in log.reasons()
    ]
    left_out = before.counts.priced + before.counts.unpriced - sum(line.requests for line in lines)
    return CostChanges(lines, totals, left_out, reasons)
