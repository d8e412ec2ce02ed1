"""A line that is on the invoice twice."""

from billing.money import ZERO
from billing.reconciliation.audit import Audit
from billing.reconciliation.pairs import Explained, Explanation

DUPLICATE = Explanation("duplicate_line", "The same line was billed more than once")


def explain(audit: Audit) -> None:
    """Two equal lines may both be right, so a copy goes only if the pair is nearer to agreeing without it."""
    for pair in audit.totals:
        seen = set()
        for line in pair.lines if len(pair.lines) > 1 else ():
            mark = (
                line.start,
                line.end,
                line.stamp,
                line.owner,
                line.description,
                line.billed_cost,
                line.quantity,
            )
            size = line.billed_cost if pair.billed_quantity is None else line.quantity or ZERO
            if mark in seen and abs(pair.gap - size) < abs(pair.gap):
                pair.explained.append(Explained(DUPLICATE, line.billed_cost, lines=[line]))
                pair.residual -= line.billed_cost
                if pair.billed_quantity is not None:
                    pair.billed_quantity -= size
            seen.add(mark)
