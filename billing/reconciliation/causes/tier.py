"""Usage billed at another tier than the one that served it."""

from collections.abc import Iterator, Sequence

from billing.pricing.card import STANDARD
from billing.reconciliation.hypotheses import Hypothesis, Mislabel, ModelInDoubt, PriceChange
from billing.reconciliation.pairs import Explanation, Part
from billing.reconciliation.prices import UnitPrice


def _why(served: str, billed: str, downgraded: bool) -> Explanation:
    how = "downgraded to" if downgraded else "served as"
    return Explanation("tier", f"Billed as {billed}, though {how} {served}")


def _why_mislabelled(served: str, billed: str, parts: Sequence[Part]) -> Explanation:
    return _why(served, billed, downgraded=all(part.price.requested_tier == billed for part in parts))


MISLABEL = Mislabel(
    "tier",
    lambda price, to, _: price.choosing(tier=to.item.tier, window=None),
    _why_mislabelled,
    combines=True,
)


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    downgrades = {
        (price.choice.tier, price.requested_tier or "") for price in model.prices if price.downgraded
    }
    for served, asked in sorted(downgrades):
        yield Hypothesis(_why(served, asked, downgraded=True), _billed_as(asked, served, asked))
    used = sorted({price.choice.tier for price in model.prices})
    for billed in dict.fromkeys([STANDARD, *(tier for terms in model.terms for tier in terms.tiers)]):
        for served in used:
            if served != billed:
                yield Hypothesis(_why(served, billed, downgraded=False), _billed_as(billed, served))
        if len(used) > 1:
            why = Explanation("tier", f"All billed as {billed}, whichever tier served it")
            yield Hypothesis(why, _billed_as(billed))


def _billed_as(billed: str, served: str | None = None, asked: str | None = None) -> PriceChange:
    def change(price: UnitPrice) -> UnitPrice | None:
        if served not in (None, price.choice.tier) or asked not in (None, price.requested_tier):
            return None
        other = price.choosing(tier=billed, window=None)
        # A free tier would explain every missing line.
        return other if other and other.rate else None

    return change
