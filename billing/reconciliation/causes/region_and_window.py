"""Usage billed for another region or completion window than the log gives."""

from collections.abc import Iterator, Sequence

from billing.reconciliation.hypotheses import Hypothesis, Mislabel, ModelInDoubt
from billing.reconciliation.names import NO_REGION, NO_WINDOW
from billing.reconciliation.pairs import Explanation, Pair, Part
from billing.reconciliation.prices import UnitPrice

NO_UPLIFT = Explanation("rate", "Billed without the regional uplift")
NO_DISCOUNT = Explanation("rate", "Billed without the completion window's discount")


def hypotheses(model: ModelInDoubt) -> Iterator[Hypothesis]:
    yield Hypothesis(NO_UPLIFT, lambda price: price.choosing(region=None))
    yield Hypothesis(NO_DISCOUNT, lambda price: price.choosing(window=None))


def _mislabel(field: str, none: str) -> Mislabel:
    def price_there(price: UnitPrice, to: Pair, _: object) -> UnitPrice | None:
        billed = getattr(to.item, field)
        return price.choosing(**{field: None if billed == none else billed})

    def why(logged: str, billed: str, parts: Sequence[Part]) -> Explanation:
        remark = f"If that is right, add the {field} to the usage; a response does not always give it."
        return Explanation("rate", f"Billed for the {field} {billed}, but logged for {logged}", remark=remark)

    return Mislabel(field, price_there, why)


REGION = _mislabel("region", NO_REGION)
WINDOW = _mislabel("window", NO_WINDOW)
