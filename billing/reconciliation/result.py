"""The outcome of a reconciliation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from billing.money import EXACT, add_up, plain, shown
from billing.reconciliation import report
from billing.reconciliation.records import CAUSES, Comparison, Finding, OutsideUsage
from billing.render.frames import data_frame, tidy
from billing.render.report import Chart, Column, Figure, Point, Report, Table
from billing.render.result import Result
from billing.render.text import report_text
from billing.rounding import money_places, round_steps

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 10
MOST_EVIDENCE_IN_TEXT = 2
MOST_WARNINGS = 3


@dataclass(frozen=True, repr=False)
class Reconciliation(Result):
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
    matches: tuple[Comparison, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    outside: tuple[OutsideUsage, ...]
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

    def _by_cause(self, amounts: Sequence[Decimal]) -> dict[str, Decimal]:
        groups = defaultdict(list)
        for finding, amount in zip(self.findings, amounts, strict=True):
            groups[finding.cause].append(amount)
        return {cause: add_up(each) for cause, each in groups.items()}

    def _rounded(self) -> list[Decimal]:
        """The computed cost, each finding and the amount billed, rounded so that they still add up."""
        steps = [self.computed, *(finding.amount for finding in self.findings), self.billed]
        return round_steps(steps, money_places([self.computed, self.billed], self.currency))

    @property
    def verdict(self) -> str:
        """The outcome in one sentence."""
        computed, *amounts, billed = self._rounded()
        figures = f"billed {shown(billed, self.currency)}, computed {shown(computed, self.currency)}"
        if self.reconciled:
            return f"Reconciled: {figures}."
        if self.problems:
            figures += " from what could be read and priced"
        differences = [finding.amount for finding in self.findings if finding.cause != "rounding"]
        if add_up(differences):
            size = report.money((add_up(amounts) or self.difference).copy_abs(), self.currency)
            figures += f"; the invoice is {size} {'lower' if self.difference < 0 else 'higher'}"
        elif differences:
            figures += "; the totals agree, but the lines do not"
        return f"Not reconciled: {figures}."

    def to_report(self) -> Report:
        """The verdict, the findings and their evidence. Its chart leads from computed to billed."""
        computed, *amounts, billed = self._rounded()
        summary = [
            Figure("Result", "Reconciled" if self.reconciled else "Not reconciled"),
            Figure("Billed", billed, "money"),
            Figure("Computed", computed, "money"),
            Figure("Difference", add_up(amounts), "money"),
            Figure("Requests", self.requests, "count"),
        ]
        notes = [f"Compared by {', '.join(self.grain)}.", *self.notes, f"Price tables: {self.tables}"]
        if self.computed_range:
            low, high = (report.money(end, self.currency) for end in self.computed_range)
            notes.insert(1, f"By the usage export alone, the cost lies between {low} and {high}.")
        if self.suggested_contract:
            advice = "If these terms were agreed, save them as a contract and load it with --tables:"
            notes.append(f"{advice}\n{self.suggested_contract}")
        steps = [Point(name, amount) for name, amount, _ in self._steps()]
        providers = ", ".join(self.providers)
        return Report(
            title="Invoice reconciliation",
            subtitle=f"{providers}, {report.dates(self.start, self.end)}",
            currency=self.currency,
            summary=summary,
            tables=[report.findings_table(self.findings, amounts), *self._details(None, MOST_LISTED)],
            charts=[Chart("waterfall", "From computed to billed", steps, unit=self.currency)],
            warnings=report.first_few(self.problems, MOST_WARNINGS),
            notes=notes,
            charges=lambda: report.charges(self.matches, self.findings, providers),
        )

    def _steps(self) -> list[tuple[str, Decimal, str]]:
        computed, *amounts, billed = self._rounded()
        totals = self._by_cause(amounts)
        causes = [(report.title_of(cause), totals[cause], CAUSES[cause]) for cause in self.by_cause]
        return [("Computed", computed, "the usage at our prices"), *causes, ("Billed", billed, "the invoice")]

    def _details(self, most_rows: int | None, most_evidence: int) -> list[Table]:
        problems = report.first_few(self.problems, most_rows or len(self.problems))
        tables = [
            report.evidence_table(self.findings[:most_rows], self.currency, most_evidence),
            Table("Not read or not priced", [Column("Problem")], [(text,) for text in problems]),
            report.outside_table(self.outside),
        ]
        return [table for table in tables if table.rows]

    def report_for(self, ending: str) -> Report:
        """A file also has every comparison."""
        whole = self.to_report()
        comparisons = report.comparisons_table(self.matches, len(self.providers) > 1)
        return replace(whole, tables=[*whole.tables, comparisons] if self.matches else whole.tables)

    def to_text(self, everything: bool = False) -> str:
        """For a terminal. Unless `everything`, the largest findings only, each with its first evidence."""
        whole = self.to_report()
        findings, details = whole.tables[0], self._details(None, 100)
        if not everything:
            details = self._details(MOST_LISTED, MOST_EVIDENCE_IN_TEXT)
            note = f"{findings.note} --all lists every finding, with all its evidence."
            findings = replace(findings, rows=findings.rows[:MOST_LISTED], total=None, note=note)
        columns = [Column("Cause"), Column("Amount", "money"), Column("Meaning")]
        steps = Table("", columns, self._steps() if self.findings else [])
        # A note is printed on one line, and the contract must keep its own.
        notes = [*whole.notes[:-1], *whole.notes[-1].splitlines()]
        subtitle = f"{whole.subtitle}, {self.requests:,} request{'' if self.requests == 1 else 's'}"
        tables = [steps, findings, *details]
        brief = replace(whole, subtitle=subtitle, summary=(), warnings=(), tables=tables, notes=notes)
        return f"{self.verdict}\n{report_text(brief)}"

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
        return _frame(self.matches, Comparison)

    def __repr__(self) -> str:
        return f"<Reconciliation: {self.verdict}>"

    def __str__(self) -> str:
        return self.to_text()


def _for_json(value: Any) -> Any:
    if isinstance(value, Finding | OutsideUsage):
        value = asdict(value)
    if isinstance(value, dict):
        return {name: _for_json(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return [_for_json(each) for each in value]
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return plain(value) if isinstance(value, Decimal) else value


def _frame(records: tuple[Finding | Comparison, ...], kind: type[Finding | Comparison]) -> "pd.DataFrame":
    values = (vars(record).values() for record in records)
    rows = [
        ["; ".join(value) if isinstance(value, tuple) else tidy(value) for value in row] for row in values
    ]
    return data_frame(rows, list(kind.__dataclass_fields__), ".findings and .matches")
