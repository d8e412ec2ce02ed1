"""A time-of-day discount that is missing, of another size, or given on searches too."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from billing.meters import GROUPS
from billing.money import ZERO, plain
from billing.pricing.terms import Terms
from billing.reconciliation.hypotheses import Hypothesis, ModelInDoubt, under_other_terms
from billing.reconciliation.pairs import Explanation

ON_SEARCHES = Explanation("schedule", "The scheduled discount was given on searches too")


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    schedules = [terms.schedule for terms in model.terms if terms.schedule]
    if not schedules:
        return
    yield _discount("The scheduled discount is missing", ZERO)
    yield under_other_terms(ON_SEARCHES, _on_fees_too)
    percents = {slot.percent_off for each in schedules for slot in (*each.weekly, *each.dated)}
    percents |= {percent for each in schedules for percent in each.holidays.values()}
    for given in sorted(percents - {ZERO}):
        yield _discount(f"A discount of {plain(given)}% was given in place of the scheduled one", given)
    for due in sorted({price.choice.percent_off for price in model.prices}):
        for given in sorted((percents | {ZERO}) - {due}):
            summary = f"A discount of {plain(given)}% was given in the hours when {plain(due)}% was due"
            yield _discount(summary, given, due)


def _discount(summary: str, given: Decimal, due: Decimal | None = None) -> Hypothesis:
    return Hypothesis(
        Explanation("schedule", summary),
        lambda price: price.choosing(percent_off=given) if due in (None, price.choice.percent_off) else None,
    )


def _on_fees_too(terms: Terms) -> Terms:
    schedule = terms.schedule and replace(terms.schedule, meters=frozenset(GROUPS["all"]))
    return replace(terms, schedule=schedule)
