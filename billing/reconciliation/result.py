"""The outcome of a reconciliation."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from billing.money import EXACT, add_up, plain, rounded, shown
from billing.render.display import data_frame
from billing.render.report import Report
from billing.rounding import money_places, round_steps

if TYPE_CHECKING:
    import pandas as pd

CAUSES = {
    "tier": "billed at another tier than was served",
    "long_context": "the long-context band was applied, missed or extended",
    "schedule": "a time discount is missing, different, or given on searches",
    "cache": "cached tokens billed as fresh, or the reverse",
    "rate": "another unit price",
    "web_search": "another count of searches",
    "quantity": "usage billed but not logged, or logged but not billed",
    "period_boundary": "usage that moved to the next or previous bucket",
    "duplicate_line": "a line billed twice",
    "credit": "a credit, refund or discount",
    "fee_or_tax": "a fee or tax",
    "rounding": "within the tolerance",
    "unexplained": "whatever is left",
}


@dataclass(frozen=True)
class Finding:
    """One reason for the difference. A positive `amount` was billed above the computed cost.

    `gross` is its size before anything cancels: usage billed a day late has an amount of zero.
    `alternatives` are the other causes that fit equally well.
    """

    cause: str
    amount: Decimal
    gross: Decimal
    summary: str
    evidence: tuple[str, ...]
    alternatives: tuple[str, ...]
    provider: str | None
    model: str | None
    start: datetime
    end: datetime
    lines: tuple[str, ...]
    requests: int | None
    request_ids: tuple[str, ...]
    suggestion: str


@dataclass(frozen=True)
class Match:
    """Invoice lines beside the usage that they cover. None stands for what the two sides do not share."""

    start: datetime
    end: datetime
    provider: str | None
    model: str | None
    tier: str | None
    band: str | None
    meter: str | None
    project: str | None
    request_id: str | None
    billed: Decimal
    computed: Decimal
    difference: Decimal
    billed_quantity: Decimal | None
    logged_quantity: Decimal | None
    causes: tuple[str, ...]


@dataclass(frozen=True)
class Outside:
    """Usage that the invoice does not cover, which is therefore no difference."""

    reason: str
    provider: str
    requests: int
    cost: Decimal
    currency: str


class Printed(NamedTuple):
    """The figures as every display shows them: rounded so that they still lead from computed to billed."""

    computed: Decimal
    findings: list[Decimal]
    by_cause: dict[str, Decimal]
    billed: Decimal


@dataclass(frozen=True, repr=False)
class Reconciliation:
    """An invoice against the usage behind it. The findings add up to `billed - computed` exactly."""

    billed: Decimal
    computed: Decimal
    computed_range: tuple[Decimal, Decimal] | None
    currency: str
    providers: tuple[str, ...]
    start: datetime
    end: datetime
    requests: int
    grain: tuple[str, ...]
    tables: str
    findings: tuple[Finding, ...]
    matches: tuple[Match, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    outside: tuple[Outside, ...]
    suggested_contract: str

    @property
    def reconciled(self) -> bool:
        return not self.problems and all(finding.cause == "rounding" for finding in self.findings)

    @property
    def status(self) -> str:
        return "reconciled" if self.reconciled else "differences"

    @property
    def difference(self) -> Decimal:
        return EXACT.subtract(self.billed, self.computed)

    @property
    def by_cause(self) -> dict[str, Decimal]:
        """Each cause's net amount, largest first: the steps from `computed` to `billed`."""
        totals = self._by_cause([finding.amount for finding in self.findings])
        return dict(sorted(totals.items(), key=lambda total: total[1].copy_abs(), reverse=True))

    def _by_cause(self, amounts: list[Decimal]) -> dict[str, Decimal]:
        groups = defaultdict(list)
        for finding, amount in zip(self.findings, amounts, strict=True):
            groups[finding.cause].append(amount)
        return {cause: add_up(each) for cause, each in groups.items()}

    @property
    def printed(self) -> Printed:
        steps = [self.computed, *(finding.amount for finding in self.findings), self.billed]
        places = money_places([self.computed, self.billed], self.currency)
        computed, *amounts, billed = round_steps(steps, places)
        totals = self._by_cause(amounts)
        return Printed(computed, amounts, {cause: totals[cause] for cause in self.by_cause}, billed)

    @property
    def verdict(self) -> str:
        """The outcome in one sentence."""
        printed = self.printed
        billed, computed = shown(printed.billed, self.currency), shown(printed.computed, self.currency)
        step = EXACT.subtract(printed.billed, printed.computed).copy_abs()
        size = shown(step, self.currency) if step else money(self.difference.copy_abs(), self.currency)
        figures = f"billed {billed}, computed {computed}"
        if self.reconciled:
            return f"Reconciled: {figures}."
        if self.problems:
            figures += " from what could be read and priced"
        gap = add_up(finding.amount for finding in self.findings if finding.cause != "rounding")
        if gap:
            return f"Not reconciled: {figures}; the invoice is {size} {_side(self.difference)}."
        if any(finding.cause != "rounding" for finding in self.findings):
            return f"Not reconciled: {figures}; the totals agree, but the lines do not."
        return f"Not reconciled: {figures}."

    def to_dict(self) -> dict[str, Any]:
        """Everything but `matches`, ready for JSON, with amounts as plain decimal strings."""
        names = (
            "status verdict billed computed difference computed_range currency providers start end requests"
            " grain by_cause findings problems notes outside suggested_contract tables"
        )
        return {name: _for_json(getattr(self, name)) for name in names.split()}

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each finding; amounts stay `Decimal`."""
        return _frame(self.findings, Finding)

    def matches_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each comparison, whether or not it agrees."""
        return _frame(self.matches, Match)

    def __repr__(self) -> str:
        return f"<Reconciliation: {self.verdict}>"

    def __str__(self) -> str:
        from billing.reconciliation.summary import as_text

        return as_text(self)

    def report_for(self, ending: str) -> Report:
        from billing.reconciliation.report import reconciliation_report

        return reconciliation_report(self)

    def _repr_html_(self) -> str:
        from billing.reconciliation.summary import as_html

        return as_html(self)


def money(amount: Decimal, currency: str) -> str:
    """To the cent, or to two significant digits if it is under a cent, so that nothing shows as zero."""
    places = min(1 - amount.adjusted(), 18) if amount.adjusted() < -2 else 2
    return shown(rounded(amount, places), currency)


def _side(difference: Decimal) -> str:
    return "lower" if difference < 0 else "higher"


def _for_json(value: Any) -> Any:
    if isinstance(value, Finding | Outside):
        value = asdict(value)
    if isinstance(value, dict):
        return {name: _for_json(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return [_for_json(each) for each in value]
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return plain(value) if isinstance(value, Decimal) else value


def _for_frame(value: Any) -> Any:
    if isinstance(value, tuple):
        return "; ".join(value)
    return Decimal(plain(value)) if isinstance(value, Decimal) else value


def _frame(records: tuple[Finding | Match, ...], kind: type[Finding | Match]) -> "pd.DataFrame":
    rows = [[*map(_for_frame, vars(record).values())] for record in records]
    return data_frame(rows, list(kind.__dataclass_fields__), ".findings and .matches")
