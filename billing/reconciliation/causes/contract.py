"""A contract, or one of its percentages, that the invoice left out."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from billing.money import plain
from billing.pricing.terms import Terms
from billing.reconciliation.hypotheses import Hypothesis, ModelInDoubt
from billing.reconciliation.pairs import Explanation

AT_LIST_PRICE = Explanation("rate", "Billed at list price, not under the contract")


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    contract = [term for terms in model.terms for term in terms.contract]
    yield from map(_without, sorted({term.percent for term in contract if term.percent}))
    if contract:
        yield Hypothesis(AT_LIST_PRICE, lambda price: price.under(_without_contract(price.terms)))


def _without(percent: Decimal) -> Hypothesis:
    what = f"{plain(percent.copy_abs())}% {'discount' if percent < 0 else 'fee'}"
    why = Explanation("rate", f"The contract's {what} was not applied")
    return Hypothesis(why, lambda price: price.without_percents([percent]))


@lru_cache(maxsize=1024)
def _without_contract(terms: Terms) -> Terms:
    return replace(terms, contract=())
