"""What usage would have cost with no contract, which FOCUS keeps beside each charge."""

from collections.abc import Callable
from decimal import Decimal

from billing.errors import UnpricedError
from billing.logs.results import Slice
from billing.pricing.book import PriceBook
from billing.pricing.card import RateCard
from billing.tables.records import ByMeter


def list_rates(book: PriceBook) -> Callable[[Slice, str], Decimal]:
    """A function from a slice and a meter to its rate. One that only a contract prices keeps that rate."""
    public = book.without_contracts()
    known: dict[RateCard, ByMeter] = {}

    def rate(piece: Slice, meter: str) -> Decimal:
        card = piece.card
        if not any(step.kind == "contract" for step in card.steps):
            return card.rates[meter]
        if card not in known:
            tariff = public.tariff(card.model, card.provider)
            try:
                listed = tariff.card(piece.first, piece.most_input, card.tier, card.region, card.window)
                known[card] = {**card.rates, **listed.rates}
            except UnpricedError:
                known[card] = card.rates
        return known[card][meter]

    return rate
