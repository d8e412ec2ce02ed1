"""Which column of an invoice's sheet holds what, and SQL that reads each."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from billing.reading import sql_cells as cells
from billing.reading.database import Database, identifier, literal
from billing.reading.sheets import Sheet
from billing.reading.sql_cells import DateOrder, Reading
from billing.reconciliation.lines import OWNERS

# For each role, the headings that may fill it; the first one present wins.
_HEADINGS = {
    "start": "start_time_iso start_time usage_date_utc usage_date period_start charge_period_start start_date"
    " start from date day timestamp created_at created time datetime period month billing_period service_date"
    " billing_date invoice_date",
    "end": "end_time_iso end_time period_end charge_period_end end_date end to until",
    "amount": "amount_value cost_usd stated_cost billed_cost amount cost line_total total_cost total_amount"
    " net_amount billed_amount billed charge charges spend total usd",
    "currency": "amount_currency currency billing_currency",
    "id": "job_id request_id response_id generation_id id",
    "provider": "provider vendor",
    "model": "served_model model model_version model_name model_id requested_model",
    "tier": "tier service_tier",
    "meter": "meter token_type metric",
    "text": "line_item description charge_description item product sku service details type",
    "quantity": "quantity qty tokens total_tokens units consumed_quantity usage",
    "unit": "quantity_unit unit consumed_unit",
    "input": "prompt_tokens input_tokens",
    "output": "completion_tokens output_tokens",
    "band": "context_window band long_context",
    "region": "inference_geo region",
    "window": "completion_window",
    "project": "project_id project workspace_id",
    **{name: name for name in ("usage_type", "cost_type", "speed", "batch", *OWNERS)},
}
_IN_CURRENCY = re.compile(
    r"(?:amount|cost|total|charge|spend)_(?:in_)?(usd|eur|gbp|jpy|krw|cny|chf|cad|aud|inr)"
)
_NUMBERS = ("amount", "quantity", "input", "output")


def roles_of(names: Collection[str]) -> dict[str, str]:
    """The column for each role that one of `names` fills."""
    plain = {re.sub("_utc$", "", name): name for name in names} | {name: name for name in names}
    roles = {
        role: found
        for role, headings in _HEADINGS.items()
        if (found := next((plain[name] for name in headings.split() if name in plain), None))
    }
    if "amount" not in roles and (priced := next(filter(_IN_CURRENCY.fullmatch, names), None)):
        roles["amount"] = priced
    if roles.get("id") == "job_id":
        roles.pop("provider", None)  # in OpenGateway's log it is the serving route, not the biller
    return roles


def is_invoice_header(names: Collection[str]) -> bool:
    roles = roles_of(names)
    return "amount" in roles and ("start" in roles or "id" in roles)


def maker_of(names: Collection[str]) -> str | None:
    """The provider whose own export has these headings."""
    if "usage_date_utc" in names:
        return "anthropic"
    if "amount_value" in names or "num_model_requests" in names:
        return "openai"
    return "opengateway" if "job_id" in names else None


@dataclass(frozen=True)
class Columns:
    """A sheet with its roles, and the spelling of dates and numbers that its own cells prove."""

    sheet: Sheet
    roles: dict[str, str]
    maker: str | None
    timezone: str
    order: DateOrder | None
    mark: cells.DecimalMark | None

    def raw(self, role: str) -> str:
        return identifier(self.roles[role]) if role in self.roles else "NULL::VARCHAR"

    def text(self, role: str) -> str:
        return f"nullif({self.raw(role)}, '--')"

    def instant(self, role: str) -> Reading:
        if role not in self.roles:
            return Reading("NULL::BIGINT", "NULL::VARCHAR")
        return self._named(self.roles[role], cells.instant(self.raw(role), self.timezone, self.order))

    def figure(self, role: str) -> Reading:
        if role not in self.roles:
            return Reading("NULL::VARCHAR", "NULL::VARCHAR")
        return self._named(self.roles[role], cells.amount(self.raw(role), self.mark or self.sheet.usual_mark))

    def count(self, column: str | None) -> Reading:
        if column not in self.sheet.columns:
            return Reading("NULL::BIGINT", "NULL::VARCHAR")
        return self._named(column, cells.count(identifier(column), self.mark))

    @property
    def currency(self) -> str:
        """From its own column, from the amount's heading, or from a sign beside the amount."""
        in_heading = _IN_CURRENCY.fullmatch(self.roles["amount"])
        otherwise = literal(in_heading[1]) if in_heading else cells.currency(self.raw("amount"))
        return f"coalesce({self.text('currency')}, {otherwise})"

    def _named(self, column: str, reading: Reading) -> Reading:
        return Reading(reading.value, f"{literal(self.sheet.columns[column] + ' ')} || {reading.problem}")


def columns_of(
    db: Database, sheet: Sheet, timezone: str, order: DateOrder | None, numbers: Collection[str] = ()
) -> Columns:
    roles, maker = roles_of(sheet.columns), maker_of(sheet.columns)
    dates = [identifier(roles[role]) for role in ("start", "end") if role in roles]
    figures = [*(roles[role] for role in _NUMBERS if role in roles), *numbers]
    in_utc = maker in ("openai", "anthropic") or roles.get("start", "").endswith("_utc")
    return Columns(
        sheet,
        roles,
        maker,
        "UTC" if in_utc else timezone,
        order or (cells.date_order(db, sheet.sql, *dates) if dates else None),
        cells.decimal_mark(db, sheet.sql, *map(identifier, figures)) if figures else None,
    )
