"""What a cause offers to the two searches, `repricing` and `transfers`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from billing.money import ZERO
from billing.pricing.book import PriceBook
from billing.pricing.terms import Terms
from billing.reconciliation.pairs import Explanation, Pair, Part
from billing.reconciliation.prices import UnitPrice

PriceChange = Callable[[UnitPrice], UnitPrice | None]


@dataclass(eq=False)
class Hypothesis:
    """Another way to price the same usage. `change` gives a price's replacement, or None to leave it."""

    why: Explanation
    change: PriceChange
    model: str | None = None  # the only model that it applies to
    _known: dict[UnitPrice, UnitPrice] = field(default_factory=dict)

    def __call__(self, price: UnitPrice) -> UnitPrice:
        if price not in self._known:
            other = self.change(price) if self.model in (None, price.model) else None
            self._known[price] = other if other and other.rate != price.rate else price
        return self._known[price]

    def change_in(self, pair: Pair) -> Decimal:
        """How much more the pair's usage costs if this is true."""
        change = ZERO
        for _, quantity, price in pair.parts:
            if (other := self(price)) is not price:
                change += quantity * (other.rate - price.rate)
        return change

    def fits(self, pair: Pair) -> bool:
        return abs(pair.residual - self.change_in(pair)) <= pair.tolerance


def under_other_terms(why: Explanation, change: Callable[[Terms], Terms]) -> Hypothesis:
    """Each `Terms` is changed once, so that its meters share one rate card."""
    changed = cache(change)
    return Hypothesis(why, lambda price: price.under(changed(price.terms)))


class ModelInDoubt(NamedTuple):
    """The prices of one model in the pairs that differ, their terms, and the terms of the other models."""

    book: PriceBook
    prices: Collection[UnitPrice]
    terms: Sequence[Terms]
    other_models: Sequence[Terms]


Hypotheses = Callable[[ModelInDoubt], Iterator[Hypothesis]]


class Mislabel(NamedTuple):
    """Usage billed on a line whose `Item` has another value in `field`."""

    field: str
    price: Callable[[UnitPrice, Pair, PriceBook], UnitPrice | None]  # what it costs in that other pair
    why: Callable[[Any, Any, Sequence[Part]], Explanation]  # from the logged value and the billed one
    possible: Callable[[Any, Any], bool] = lambda logged, billed: True
    combines: bool = False  # it may come together with the others that combine
    exact_only: bool = False  # it is believed only if the two lines are off by just the same usage
