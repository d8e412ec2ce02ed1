"""One meter's rate under given terms, and under other terms. The pricing layer does the sums."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from billing.errors import UnpricedError
from billing.meters import GROUPS, METERS
from billing.money import EXACT, ZERO, shown
from billing.pricing.card import Choice, RateCard
from billing.pricing.rules import rate_card
from billing.pricing.terms import Terms
from billing.reading.times import NEVER
from billing.tables.records import Term

# For ratios and implied figures, which only propose an explanation and never enter an amount.
ROUGH = EXACT.copy()
ROUGH.prec = 40
ROUGH.clear_traps()


@dataclass(frozen=True, eq=False, slots=True)
class Price:
    """How one meter of some requests is charged. Equal prices are mostly one object, so they key caches."""

    terms: Terms
    choice: Choice
    meter: str
    charged_as: str | None  # the meter whose rate applies; None if nothing is charged
    requested_tier: str | None
    rate: Decimal

    @property
    def model(self) -> str:
        return self.terms.model.id

    @property
    def downgraded(self) -> bool:
        return self.requested_tier not in (None, self.choice.tier)

    def under(self, terms: Terms) -> "Price | None":
        return price_of(terms, self.choice, self.meter, self.charged_as, self.requested_tier)

    def choosing(self, **changes: Any) -> "Price | None":
        choice = self.choice._replace(**changes)
        return price_of(self.terms, choice, self.meter, self.charged_as, self.requested_tier)

    def at_rate_of(self, meter: str | None) -> "Price | None":
        return price_of(self.terms, self.choice, self.meter, meter, self.requested_tier)


@lru_cache(maxsize=2**16)
def price_of(
    terms: Terms, choice: Choice, meter: str, charged_as: str | None, requested_tier: str | None
) -> Price | None:
    """None if the provider offers no such thing."""
    card = _card(terms, choice)
    if card is None or (charged_as and charged_as not in card.rates):
        return None
    rate = card.rates[charged_as] if charged_as else ZERO
    return Price(terms, choice, meter, charged_as, requested_tier, rate)


@lru_cache(maxsize=2**13)
def _card(terms: Terms, choice: Choice) -> RateCard | None:
    try:
        return rate_card(terms, choice)
    except UnpricedError:
        return None


def choice_of(card: RateCard) -> Choice:
    return Choice(card.tier, card.band, card.percent_off, card.region, card.window, card.project)


@dataclass(frozen=True)
class Clause:
    """A contract term that the invoice seems to follow: a percentage, or one meter's own rate."""

    percent: Decimal | None = None
    meters: tuple[str, ...] = GROUPS["all"]
    rate: Decimal | None = None


@lru_cache(maxsize=2**12)
def with_clause(terms: Terms, clause: Clause) -> Terms:
    term = Term(
        contract="inferred",
        name=None,
        provider=terms.model.provider,
        models=(),
        tiers=(),
        projects=(),
        start=0,
        end=NEVER,
        rates={} if clause.rate is None else dict.fromkeys(clause.meters, clause.rate),
        percent=clause.percent,
        meters=frozenset(clause.meters),
        default_tier=None,
    )
    return replace(terms, contract=(*terms.contract, term))


@lru_cache(maxsize=2**12)
def without_percentages(terms: Terms, percents: frozenset[Decimal]) -> Terms:
    contract = (term._replace(percent=None) if term.percent in percents else term for term in terms.contract)
    return replace(terms, contract=tuple(contract))


def per_lot(meter: str) -> tuple[int, str]:
    """How price pages quote this meter: as a power of ten, and in words."""
    return (6, "million") if METERS[meter].is_tokens else (3, "thousand")


def quoted_rate(rate: Decimal, meter: str, currency: str) -> str:
    """`$4.00 per million`."""
    power, word = per_lot(meter)
    return f"{shown(EXACT.scaleb(rate, power), currency)} per {word}"
