"""The models that the tables know, searched and filtered."""

from decimal import Decimal
from typing import Any, NamedTuple

from billing.errors import InputError, UnpricedError, did_you_mean, quoted
from billing.meters import METERS
from billing.money import plain, to_decimal
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, Choice, RateCard
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.reading.times import When, day_or_iso, to_instant
from billing.tables.records import Model
from billing.upkeep.wording import quoted_rates

STATUSES = ("active", "deprecated", "retired")
ORDERS = ("model", "input", "output")
_UNPRICED = Decimal("Infinity")


class Listing(NamedTuple):
    """A model at one instant. `card` is before any band or scheduled discount, and None without a price."""

    model: Model
    card: RateCard | None
    tiers: tuple[str, ...] = ()
    bands: tuple[int, ...] = ()
    scheduled: bool = False

    @property
    def rates(self) -> dict[str, Decimal]:
        """By the million for tokens, and by the thousand for other meters."""
        return quoted_rates(self.card.rates) if self.card else {}

    def to_dict(self) -> dict[str, Any]:
        facts, card = self.model._asdict(), self.card
        del facts["versions"]
        rates = {meter: plain(rate) for meter, rate in self.rates.items()}
        return {
            "model": facts.pop("id"),
            **facts,
            "tier": card and card.tier,
            "currency": card and card.currency,
            "per_million": {meter: rate for meter, rate in rates.items() if METERS[meter].is_tokens},
            "per_thousand": {meter: rate for meter, rate in rates.items() if not METERS[meter].is_tokens},
            "tiers": self.tiers,
            "bands": self.bands,
            "scheduled": self.scheduled,
            "from": day_or_iso(card.version.start) if card and card.version.start >= 0 else None,
            "checked": card and day_or_iso(card.version.checked),
            "source": card and card.version.source,
        }


def list_prices(
    book: PriceBook,
    search: str = "",
    *,
    provider: str | None = None,
    status: str | None = None,
    tier: str | None = None,
    endpoint: str | None = None,
    min_context: int | None = None,
    max_input_price: Decimal | str | None = None,
    sort: str = "model",
    at: When = None,
) -> list[Listing]:
    """The models whose provider, id, aliases or name hold every word of `search`, and that pass each filter.

    >>> [listing.model.id for listing in billing.list_prices("5.6 sol", provider="openai")]
    ['gpt-5.6-sol']
    """
    instant, words = to_instant(at), search.lower().split()
    status, order = _one_of("status", status, STATUSES), _one_of("order", sort, ORDERS)
    tariffs = book.tariffs(
        _one_of("provider", provider and book.provider_name(provider), tuple(book.providers))
    )
    endpoint = _one_of(
        "endpoint", endpoint, tuple({name for each in tariffs for name in each.model.endpoints})
    )
    if tier:
        _check_tier(tier, tariffs)
    listings = [
        _listing(tariff, instant, tier)
        for tariff in tariffs
        if _matches(tariff.model, words)
        and status in (None, tariff.model.status)
        and endpoint in (None, *tariff.model.endpoints)
        and (tariff.model.context_window or 0) >= (min_context or 0)
    ]
    if tier:
        listings = [listing for listing in listings if listing.card]
    if max_input_price is not None:
        limit = to_decimal(max_input_price, "the highest input price")
        listings = [listing for listing in listings if listing.rates.get("input", _UNPRICED) <= limit]
    if order != "model":
        listings.sort(key=lambda listing: listing.rates.get(str(order), _UNPRICED))
    return listings


def _one_of(what: str, name: str | None, known: tuple[str, ...]) -> str | None:
    if name is not None and name.lower() not in known:
        hint = did_you_mean(name, known) or f" There are {', '.join(sorted(known)[:20]) or 'none'}."
        raise InputError(f"unknown {what} {quoted(name)}.{hint}")
    return name and name.lower()


def _check_tier(tier: str, tariffs: list[Tariff]) -> None:
    versions = [version for tariff in tariffs for version in tariff.model.versions]
    known = {STANDARD, *(name for version in versions for layer in version.layers for name in layer.tiers)}
    if not any(tariff.tier_name(tier) in known for tariff in tariffs):
        _one_of("tier", tier, tuple(known))


def _matches(model: Model, words: list[str]) -> bool:
    text = " ".join([model.provider, model.id, model.name or "", *model.aliases]).lower()
    return all(word in text for word in words)


def _listing(tariff: Tariff, at: int, tier: str | None) -> Listing:
    try:
        terms = tariff.terms(at)
        card = rate_card(terms, Choice(tariff.tier_name(tier) or STANDARD))
    except UnpricedError:
        return Listing(tariff.model, None)
    tiers = (STANDARD, *(name for name, offered in terms.tiers.items() if not offered.unpriced))
    return Listing(tariff.model, card, tiers, tuple(sorted(terms.bands)), terms.schedule is not None)
