"""What every cause works on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from billing.bills.lines import BillLine
from billing.bills.spans import Span
from billing.pricing.book import PriceBook
from billing.reconciliation.grid import Grid, Tolerance
from billing.reconciliation.pairs import Pair
from billing.reconciliation.usage import LoggedUsage


@dataclass
class Audit:
    """An invoice and its usage in pairs, while their differences are being explained."""

    book: PriceBook
    usage: LoggedUsage
    providers: Sequence[str]
    span: Span
    currency: str
    tolerance: Tolerance | None
    pairs: list[Pair]
    grid: Grid | None  # None for a per-request statement
    other_lines: Sequence[BillLine]  # those that are not for usage
    declared: Mapping[str, Decimal]  # the credits and the fees that the contract puts on such lines

    @property
    def open_pairs(self) -> list[Pair]:
        """Those whose amounts still differ."""
        return [pair for pair in self.pairs if not pair.agrees]

    @property
    def totals(self) -> list[Pair]:
        """The pairs that each total a bucket of time, so that usage can have moved between them."""
        return self.pairs if self.grid else []


# A cause explains what it can of the pairs that still differ, and leaves the rest to the next one.
Cause = Callable[[Audit], None]
