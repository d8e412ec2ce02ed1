"""Usage billed at the list price of another version of its model, or of another model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from billing.errors import UnpricedError
from billing.pricing.book import PriceBook
from billing.pricing.terms import Terms
from billing.reading.times import day_or_iso
from billing.reconciliation.hypotheses import Hypothesis, Mislabel, ModelInDoubt
from billing.reconciliation.pairs import Explanation, Pair
from billing.reconciliation.prices import UnitPrice


def other_versions(doubted: ModelInDoubt) -> Iterator[Hypothesis]:
    model = doubted.terms[0].model
    tariff = doubted.book.tariff(model.id, model.provider)
    for version in reversed(model.versions):
        since = max(version.start, 0)
        if tariff.version(since) is version:
            summary = f"Billed at the price version of {day_or_iso(since)}, which was not in force"
            yield _listed_as(tariff.terms(since), Explanation("rate", summary))


def other_models(doubted: ModelInDoubt) -> Iterator[Hypothesis]:
    for terms in doubted.other_models:
        if terms.model.provider == doubted.terms[0].model.provider:
            yield _listed_as(terms, _billed_as(terms.model.id))


def _billed_as(model: str) -> Explanation:
    return Explanation("rate", f"Billed at the price of another model, {model}", spans_models=True)


def _listed_as(other: Terms, why: Explanation) -> Hypothesis:
    return Hypothesis(why, lambda price: price.under(_with_list_rates(price.terms, other)))


@lru_cache(maxsize=4096)
def _with_list_rates(terms: Terms, other: Terms) -> Terms:
    return replace(terms, rates={**terms.rates, **other.rates})


def _as_other_model(price: UnitPrice, to: Pair, book: PriceBook) -> UnitPrice | None:
    try:
        return price.under(book.tariff(to.item.model or "", to.item.provider).terms(to.start))
    except UnpricedError:
        return None


OTHER_MODEL = Mislabel("model", _as_other_model, lambda _, billed, parts: _billed_as(billed), exact_only=True)
