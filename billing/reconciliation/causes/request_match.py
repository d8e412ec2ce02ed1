"""What the join of a per-request statement to the log shows by itself."""

from decimal import Decimal

from billing.meters import GROUPS
from billing.reconciliation.audit import Audit
from billing.reconciliation.causes.duplicate_line import DUPLICATE
from billing.reconciliation.causes.quantity import UNBILLED, UNLOGGED, UNPRICED, recount
from billing.reconciliation.causes.rejected import REJECTED

BY_STATE = {
    "unlogged": UNLOGGED,
    "unbilled": UNBILLED,
    "unpriced": UNPRICED,
    "rejected": REJECTED,
    "repeated": DUPLICATE,
}


def explain(audit: Audit) -> None:
    for pair in audit.pairs:
        if pair.state in BY_STATE and not pair.agrees:
            pair.explain(BY_STATE[pair.state], pair.residual, pair.parts)
        for group, excess in pair.extra_tokens.items():
            parts = [part for part in pair.counted if part.price.meter in GROUPS[group]]
            recount(audit, pair, parts, Decimal(excess))
