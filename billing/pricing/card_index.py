"""The rate cards of one kind of request, by time and by band, so that a warm call applies no rule again."""

from functools import partial

from billing.pricing.card import RateCard
from billing.pricing.tariff import Tariff
from billing.pricing.usage import Usage


class CardIndex:
    """For requests in the block around `at` that differ from `usage` only in their counts and time.

    `cards[n][m]` is the card after `n` of the `edges` and above `m` of the `thresholds`, once it is known.
    """

    def __init__(self, tariff: Tariff, usage: Usage, at: int) -> None:
        tier = tariff.billed_tier(usage.tier, usage.requested_tier)
        self.new_card = partial(
            tariff.card, tier=tier, region=usage.region, window=usage.window, project=usage.project
        )
        self.requested_tier = tariff.tier_name(usage.requested_tier)
        self.notes: tuple[str, ...] = ()
        if tier != tariff.tier_name(usage.tier):
            self.notes = (f"The tier served was not reported, so the one asked for, {tier}, is used.",)
        self.edges = tariff.edges_in_block(at)
        self.thresholds = tariff.thresholds
        self.cards: list[list[RateCard | None]] = [
            [None] * (len(self.thresholds) + 1) for _ in range(len(self.edges) + 1)
        ]
