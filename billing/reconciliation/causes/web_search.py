"""Another count of searches, on an invoice that does not count them."""

from billing.reconciliation.audit import Audit
from billing.reconciliation.causes.quantity import why_miscounted
from billing.reconciliation.pairs import Explanation

IN_A_TOTAL = Explanation(
    "web_search", "The difference is the price of a whole number of searches", alternatives=("unexplained",)
)


def explain(audit: Audit) -> None:
    for pair in audit.open_pairs:
        if pair.is_off_by_searches:
            why = why_miscounted(audit, pair, pair.residual) if pair.is_search else IN_A_TOTAL
            pair.explain_rest(why)
