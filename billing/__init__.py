"""What an LLM API request will cost, what it did cost, and why the invoice differs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from billing.catalog import Catalog, default_catalog
from billing.errors import (
    BillingError,
    BudgetExceeded,
    IncompleteError,
    InputError,
    NotOfferedError,
    TableError,
    UnknownModelError,
    UnpricedError,
)
from billing.pricing.cost import Cost, Line

if TYPE_CHECKING:
    from billing import spark as spark
    from billing.analyses.analysis import Analysis
    from billing.budgets.budget import Budget, Hold
    from billing.estimates.estimate import Estimate
    from billing.logs.priced import PricedLog
    from billing.reconciliation.records import Finding
    from billing.reconciliation.result import Reconciliation
    from billing.render.result import export
    from billing.statements.result import Statements
    from billing.tracking.tags import tagged
    from billing.upkeep.importers.importing import import_prices

    price = default_catalog().price
    price_response = default_catalog().price_response
    price_log = default_catalog().price_log
    price_frame = default_catalog().price_frame
    estimate = default_catalog().estimate
    cheapest_time = default_catalog().cheapest_time
    week = default_catalog().week
    plan_ramp = default_catalog().plan_ramp
    check_ramp = default_catalog().check_ramp
    track = default_catalog().track
    reconcile = default_catalog().reconcile
    statement = default_catalog().statement
    spend = default_catalog().spend
    breakdown = default_catalog().breakdown
    downgrades = default_catalog().downgrades
    variance = default_catalog().variance
    what_if = default_catalog().what_if
    run_rate = default_catalog().run_rate
    burn_down = default_catalog().burn_down
    list_prices = default_catalog().list_prices
    check_prices = default_catalog().check_prices
    diff_prices = default_catalog().diff_prices
    sync_prices = default_catalog().sync_prices
    cost_of_change = default_catalog().cost_of_change

# Imported when first used, so that a first price waits for none of them.
_HOMES = {
    "Analysis": "billing.analyses.analysis",
    "Budget": "billing.budgets.budget",
    "Estimate": "billing.estimates.estimate",
    "Finding": "billing.reconciliation.records",
    "Hold": "billing.budgets.budget",
    "PricedLog": "billing.logs.priced",
    "Reconciliation": "billing.reconciliation.result",
    "Statements": "billing.statements.result",
    "export": "billing.render.result",
    "import_prices": "billing.upkeep.importers.importing",
    "tagged": "billing.tracking.tags",
}
__all__ = [
    "Analysis",
    "BillingError",
    "Budget",
    "BudgetExceeded",
    "Catalog",
    "Cost",
    "Estimate",
    "Finding",
    "Hold",
    "IncompleteError",
    "InputError",
    "Line",
    "NotOfferedError",
    "PricedLog",
    "Reconciliation",
    "Statements",
    "TableError",
    "UnknownModelError",
    "UnpricedError",
    "breakdown",
    "burn_down",
    "cheapest_time",
    "check_prices",
    "check_ramp",
    "cost_of_change",
    "diff_prices",
    "downgrades",
    "estimate",
    "export",
    "import_prices",
    "list_prices",
    "plan_ramp",
    "price",
    "price_frame",
    "price_log",
    "price_response",
    "reconcile",
    "run_rate",
    "spend",
    "statement",
    "sync_prices",
    "tagged",
    "track",
    "variance",
    "week",
    "what_if",
]


def __dir__() -> list[str]:
    return __all__


def _load(name: str) -> Any:
    if name == "spark":
        return import_module("billing.spark")
    if name not in __all__:
        raise AttributeError(f"module 'billing' has no attribute {name!r}")
    value = globals()[name] = getattr(
        import_module(_HOMES[name]) if name in _HOMES else default_catalog(), name
    )
    return value


if not TYPE_CHECKING:  # a type checker would take any name for one that exists
    __getattr__ = _load
