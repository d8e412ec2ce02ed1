"""A line that is on the invoice twice."""

from operator import attrgetter

from billing.money import ZERO
from billing.reconciliation.audit import Audit
from billing.reconciliation.pairs import Explanation

DUPLICATE = Explanation("duplicate_line", "The same line was billed more than once")
_CONTENT = attrgetter("start", "end", "stamp", "owner", "description", "billed_cost", "quantity")


def explain(audit: Audit) -> None:
    """Two equal lines may both be right, so a copy goes only if the pair is nearer to agreeing without it."""
    for pair in audit.totals:
        seen = set()
        for line in pair.lines if len(pair.lines) > 1 else ():
            mark = _CONTENT(line)
            size = line.billed_cost if pair.billed_quantity is None else line.quantity or ZERO
            if mark in seen and abs(pair.gap - size) < abs(pair.gap):
                pair.explain(DUPLICATE, line.billed_cost)
                pair.explained[-1].lines = [line]
                if pair.billed_quantity is not None:
                    pair.billed_quantity -= size
            seen.add(mark)
