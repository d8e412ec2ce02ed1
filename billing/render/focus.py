"""Charges in the columns of FOCUS 1.2, the FinOps Foundation's format for cost and usage data."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from dateutil.relativedelta import relativedelta

from billing.errors import InputError
from billing.meters import METERS
from billing.money import ZERO, plain
from billing.render.delimited import write_rows
from billing.render.figures import needed_places
from billing.render.report import FocusRow, Report, Value

_FREQUENCIES = {"Usage": "Usage-Based", "Purchase": "Recurring"}
# Its row gives the columns' names and types, which a file needs even if it has no charges.
_SAMPLE = FocusRow(datetime(2000, 1, 1, tzinfo=UTC), datetime(2000, 1, 2, tzinfo=UTC), "", "", ZERO)


def write_focus_csv(report: Report, path: Path) -> None:
    write_rows([_row(_SAMPLE, "").keys(), *(row.values() for row in _rows(report))], path, "utf-8")


def write_focus_parquet(report: Report, path: Path) -> None:
    import duckdb

    from billing.reading.database import connect

    rows = _rows(report)
    amounts = (value for row in rows for value in row.values() if isinstance(value, Decimal))
    # One scale for all ordinary files, so that several months can be read as one table.
    scale = max(18, needed_places(amounts))
    types = {datetime: "TIMESTAMPTZ", Decimal: f"DECIMAL(38, {scale})"}
    columns = {name: types.get(type(value), "VARCHAR") for name, value in _row(_SAMPLE, "").items()}
    casts = ", ".join(f"{name}::{kind} AS {name}" for name, kind in columns.items())
    shape = json.dumps(dict.fromkeys(columns, "VARCHAR"))
    lines = "SELECT unnest(string_split($rows, chr(10))) AS line"
    query = f"SELECT {casts} FROM (SELECT unnest(from_json(line, '{shape}')) FROM ({lines}) WHERE line <> '')"
    # DuckDB takes JSON Lines far faster than it takes Python values.
    text = "\n".join(json.dumps(row, default=str) for row in rows)
    try:
        with connect() as db:
            options = "FORMAT parquet, USE_TMP_FILE false"
            db.execute(f"COPY ({query}) TO $path ({options})", {"rows": text, "path": str(path)})
    except (duckdb.ConversionException, duckdb.BinderException):
        raise InputError(
            "an amount has more digits than a Parquet decimal holds; export as .focus.csv"
        ) from None
    except duckdb.IOException as error:
        raise OSError(error) from None


def _rows(report: Report) -> list[dict[str, Value]]:
    if report.charges is None:
        raise InputError(f"{report.title!r} lists no charges for FOCUS; export it as .xlsx, .csv or .html")
    return [_row(charge, report.currency) for charge in report.charges()]


def _row(charge: FocusRow, currency: str) -> dict[str, Value]:
    period_start, period_end = _billing_period(charge)
    quantity, unit = _quantity(charge)
    is_usage = charge.category == "Usage"
    return {
        "BillingPeriodStart": period_start.astimezone(UTC),
        "BillingPeriodEnd": period_end.astimezone(UTC),
        "ChargePeriodStart": charge.start.astimezone(UTC),
        "ChargePeriodEnd": charge.end.astimezone(UTC),
        **dict.fromkeys(("BilledCost", "EffectiveCost", "ContractedCost"), _decimal(charge.cost)),
        "ListCost": _decimal(charge.cost if charge.list_cost is None else charge.list_cost),
        "PricingQuantity": quantity,
        "ConsumedQuantity": quantity if is_usage else None,
        "BillingCurrency": currency,
        "PricingUnit": unit,
        "ConsumedUnit": unit if is_usage else None,
        **dict.fromkeys(("BillingAccountId", "BillingAccountName"), charge.account or charge.provider),
        "ChargeCategory": charge.category,
        "ChargeClass": None,
        "ChargeDescription": charge.description,
        "ChargeFrequency": _FREQUENCIES.get(charge.category, "One-Time"),
        **dict.fromkeys(("ProviderName", "PublisherName"), charge.provider),
        "InvoiceIssuerName": charge.issuer or charge.provider,
        "InvoiceId": None,
        "ServiceName": f"{charge.provider} API",
        "ServiceCategory": "AI and Machine Learning",
        "ServiceSubcategory": "Generative AI",
        "Tags": json.dumps(dict(charge.tags), sort_keys=True) if charge.tags else None,
        "x_Model": charge.model,
        "x_Meter": charge.meter,
        "x_ServiceTier": charge.tier,
    }


def _billing_period(charge: FocusRow) -> tuple[datetime, datetime]:
    """The calendar months that hold the charge, in its own time zone."""
    month_start = relativedelta(day=1, hour=0, minute=0, second=0, microsecond=0)
    last = max(charge.start, charge.end - timedelta(seconds=1))
    return charge.start + month_start, last + month_start + relativedelta(months=1)


def _quantity(charge: FocusRow) -> tuple[Decimal | None, str | None]:
    """FOCUS wants a quantity on all usage and purchases, so one that has none is a single unit."""
    if charge.category not in ("Usage", "Purchase"):
        return None, None
    if charge.quantity is None or charge.meter not in METERS:
        return _decimal(1), "Units"
    return _decimal(charge.quantity), "Tokens" if METERS[charge.meter].is_tokens else "Units"


def _decimal(number: int | Decimal) -> Decimal:
    """With a decimal point, without which a reader of CSV takes a column for integers."""
    text = plain(Decimal(number))
    return Decimal(text if "." in text else text + ".0")
