"""Requests that the provider turned away, and billed all the same."""

from collections.abc import Iterator

from billing.reconciliation.audit import Audit
from billing.reconciliation.hypotheses import Hypothesis, ModelInDoubt
from billing.reconciliation.pairs import Explanation
from billing.reconciliation.prices import UnitPrice

REJECTED = Explanation("quantity", "Rejected requests (429 or 529) were billed")


def _as_if_served(price: UnitPrice) -> UnitPrice | None:
    return None if price.charged_as else price.at_rate_of(price.meter)


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    yield Hypothesis(REJECTED, _as_if_served)


def explain(audit: Audit) -> None:
    """The quantity in excess is just that of the rejected requests."""
    for pair in audit.totals:
        rejected = [part for part in pair.parts if not part.price.charged_as and pair.counts(part)]
        served = [part._replace(price=price) for part in rejected if (price := _as_if_served(part.price))]
        quantity = sum(part.quantity for part in served)
        if served and pair.excess and abs(quantity - pair.excess) <= pair.quantity_tolerance:
            pair.parts = [part for part in pair.parts if part not in rejected]
            pair.add(served, REJECTED)
