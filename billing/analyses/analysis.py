"""What an analysis gives: a frame, headline figures and charts, for a notebook, a terminal or a file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from billing.errors import InputError, UnpricedError
from billing.money import plain
from billing.render.display import data_frame
from billing.render.export import export
from billing.render.report import Report, Table, Value
from billing.render.text import report_text

if TYPE_CHECKING:
    import pandas as pd

    from billing.render.charts import Picture

_UNROUNDED = "The cells hold unrounded amounts, which add up exactly. As shown, they may seem a cent off."


@dataclass(frozen=True, repr=False)
class Analysis:
    """A report that reads as a pandas frame: `billing.spend("usage.csv", by="team")["cost"].sum()`.

    Indexing, and any member of a frame that this class lacks, go to a new copy of `to_frame()`.
    If some usage has no price, `gap` says which. Displays and exports then open with that, and the bare
    figures, which could not show it, are given only after `.partial()`.
    """

    report: Report
    printed: Callable[[Report], Report]  # gives it in whole cents, as it is shown
    gap: str = ""
    accepted: bool = False

    @property
    def complete(self) -> bool:
        return not self.gap

    def partial(self) -> Self:
        """The same analysis, willing to give figures that leave unpriced usage out."""
        return replace(self, accepted=True)

    @property
    def summary(self) -> dict[str, Value]:
        """The headline figures, such as `{"cost": Decimal("12.5"), "requests": 40}`."""
        self._check()
        return {field_name(figure.label): _tidy(figure.value) for figure in self.report.summary}

    @property
    def rows(self) -> list[dict[str, Value]]:
        """The frame as plain dicts, which need no pandas."""
        self._check()
        return records(self.report.tables[0])

    def to_frame(self) -> "pd.DataFrame":
        """The main table as a pandas frame. Amounts are unrounded `Decimal`s."""
        self._check()
        return frame(self.report.tables[0])

    def chart(self, number: int = 0) -> "Picture":
        """A static picture that shows itself in a notebook: `analysis.chart().save("spend.png")`."""
        from billing.render.charts import picture

        charts = self.printed(self.report).charts
        if not 0 <= number < len(charts):
            raise InputError(f"there are {len(charts)} charts, numbered from 0")
        return picture(charts[number])

    def export(self, path: str | Path) -> None:
        """Write it in the format that the name asks for: `analysis.export("november.xlsx")`."""
        export(self, path)

    def report_for(self, ending: str) -> Report:
        """A page is read, so it has cents. The other files are calculated with, so they have every digit."""
        if ending in (".focus.csv", ".parquet"):
            self._check()
        if ending == ".xlsx" and self.report.currency:
            return replace(
                self.report, charts=self.printed(self.report).charts, notes=[*self.report.notes, _UNROUNDED]
            )
        return self.printed(self.report) if ending in (".html", ".htm") else self.report

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with amounts as decimal strings."""
        report = self.report
        main, *others = report.tables
        return {
            "title": report.title,
            "scope": report.subtitle,
            "currency": report.currency,
            "complete": self.complete,
            "summary": json_ready(self.partial().summary),
            "rows": [json_ready(row) for row in records(main)],
            **{field_name(table.title): [json_ready(row) for row in records(table)] for table in others},
            "warnings": list(report.warnings),
            "notes": list(report.notes),
        }

    def __getitem__(self, key: Any) -> Any:
        return self.to_frame()[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self.__dataclass_fields__:
            raise AttributeError(name)
        # A name that is not there is an AttributeError even where the figures are withheld.
        member = getattr(frame(self.report.tables[0]), name)
        self._check()
        return member

    def __iter__(self) -> Iterator[dict[str, Value]]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.report.tables[0].rows)

    def __str__(self) -> str:
        return report_text(self.printed(self.report))

    def __repr__(self) -> str:
        return f"<Analysis: {self.report.title}, {self.report.subtitle}>"

    def _repr_html_(self) -> str:
        from billing.render.page import notebook_html

        return notebook_html(self.printed(self.report))

    def _check(self) -> None:
        if self.gap and not self.accepted:
            raise UnpricedError(f"{self.gap} Add the missing prices, or call .partial() first")


def field_name(label: str) -> str:
    """`field_name("Share of cost")` is "share_of_cost"."""
    return re.sub(r"[\s-]+", "_", label.lower())


def records(table: Table) -> list[dict[str, Value]]:
    names = _field_names(table)
    return [dict(zip(names, map(_tidy, row), strict=True)) for row in table.rows]


def frame(table: Table) -> "pd.DataFrame":
    return data_frame(records(table), _field_names(table), ".rows")


def json_ready(record: dict[str, Value]) -> dict[str, Value]:
    return {
        name: plain(value) if isinstance(value, Decimal) else str(value) if isinstance(value, date) else value
        for name, value in record.items()
    }


def _field_names(table: Table) -> list[str]:
    """A tag may share its name with a column of figures, which comes later and keeps it."""
    names = [field_name(column.name) for column in table.columns]
    return [f"tag:{name}" if name in names[index + 1 :] else name for index, name in enumerate(names)]


def _tidy(value: Value) -> Value:
    return Decimal(plain(value)) if isinstance(value, Decimal) else value
