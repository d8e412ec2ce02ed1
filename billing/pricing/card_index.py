"""The rate cards of one kind of request, by time and by band, so that a warm call applies no rule again."""

from collections.abc import Callable
from functools import partial
from typing import Any

from billing.meters import MAX_COUNT
from billing.pricing.card import RateCard
from billing.pricing.tariff import Tariff


class CardIndex:
    """For requests in the block around `at` that differ only in their counts and time.

    `cards[n][m]` is the card after `n` of the `edges` and above `m` of the `thresholds`, once it is known.
    """

    def __init__(
        self, tariff: Tariff, at: int, served: str | None, requested: str | None, **others: Any
    ) -> None:
        tier = tariff.billed_tier(served, requested)
        self.new_card: Callable[..., RateCard] = partial(tariff.card, tier=tier, **others)
        self.requested_tier = tariff.tier_name(requested)
        self.notes: tuple[str, ...] = ()
        if tier != tariff.tier_name(served):
            self.notes = (f"The tier served was not reported, so the one asked for, {tier}, is used.",)
        self.edges = tariff.edges_in_block(at)
        self.thresholds = tariff.thresholds
        self.lowest_threshold = min(self.thresholds, default=MAX_COUNT)
        self.cards: list[list[RateCard | None]] = [
            [None] * (len(self.thresholds) + 1) for _ in range(len(self.edges) + 1)
        ]
