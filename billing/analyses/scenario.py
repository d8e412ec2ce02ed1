"""A change to how requests are sent or priced, and the rate card that each would get under it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from billing.errors import NotOfferedError, UnpricedError
from billing.logs.results import Slice
from billing.meters import METERS
from billing.money import EXACT, add_up
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, Choice, RateCard
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.pricing.terms import Terms
from billing.reading.periods import Period
from billing.reading.times import DAY


class Outcome(NamedTuple):
    piece: Slice
    cost: Decimal
    not_moved: str = ""  # why it keeps its actual cost


@dataclass(frozen=True)
class Scenario:
    """A field that is None changes nothing. `at` sets the date of the prices, and not the time of day."""

    book: PriceBook
    model: str | None = None
    provider: str | None = None
    tier: str | None = None
    window: str | None = None
    at: int | None = None
    cheapest_time: bool = False
    unknown_meters: set[str] = field(default_factory=set, init=False)  # those found to have no rate
    _cards: dict[tuple[Terms, Choice], RateCard] = field(default_factory=dict, init=False)
    _deepest: dict[tuple[Terms, int], Decimal] = field(default_factory=dict, init=False)

    def cuts(self, cards: Iterable[RateCard], period: Period, logged: Period) -> tuple[list[int], list[int]]:
        """The instants and the input sizes at which requests that shared a card may stop sharing one."""
        start, end = max(period.start, logged.start), min(period.end, logged.end)
        tariffs = {self.book.tariff(self.model, self.provider)} if self.model else set()
        for card in () if self.model else cards:
            with suppress(UnpricedError):
                tariffs.add(self._tariff(card))
        edges = {edge for tariff in tariffs if start < end for edge in self._edges(tariff, start, end)}
        sizes = {size for tariff in tariffs for size in tariff.thresholds}
        if self.model:
            sizes.update(filter(None, (tariff.model.context_window for tariff in tariffs)))
        return sorted(edges), sorted(sizes)

    def outcome(self, piece: Slice, project: str | None) -> Outcome:
        """What a slice would cost. It must lie between two of the `cuts`."""
        try:
            return Outcome(piece, self._cost(piece, project))
        except UnpricedError as error:
            return Outcome(piece, piece.cost, str(error))

    def used_a_contract(self) -> bool:
        return any(step.kind == "contract" for card in self._cards.values() for step in card.steps)

    def assumptions(self) -> list[str]:
        notes = sorted({note for card in self._cards.values() for note in card.assumptions})
        if self.model:
            notes.append("The length of each answer and the cache hits are taken to stay the same.")
        if self.cheapest_time:
            notes.append("Each request gets its model's deepest scheduled discount of the following week.")
        return notes

    def _cost(self, piece: Slice, project: str | None) -> Decimal:
        card = self._card(piece, project)
        quantities = {meter: quantity for meter, quantity in piece.quantities.items() if meter != "request"}
        if "request" in card.rates:
            quantities["request"] = piece.quantities.get("request", piece.requests)
        if unknown := [meter for meter in quantities if meter not in card.rates]:
            self.unknown_meters.update(unknown)
            label = METERS[unknown[0]].label.lower()
            raise UnpricedError(f"{card.model} at {card.provider} has no known price for {label}")
        if card.currency != piece.card.currency:
            raise UnpricedError(f"{card.model} is priced in {card.currency}, not {piece.card.currency}")
        if card.prepaid and not piece.card.prepaid:
            raise UnpricedError(f"the {card.tier} tier is capacity paid for in advance, at no known price")
        return add_up(EXACT.multiply(card.rates[meter], quantity) for meter, quantity in quantities.items())

    def _tariff(self, card: RateCard) -> Tariff:
        seller = self.provider if self.model else self.provider or card.provider
        return self.book.tariff(self.model or card.model, seller)

    def _edges(self, tariff: Tariff, start: int, end: int) -> list[int]:
        if self.at is None:
            return tariff.edges(start, end)
        schedule = tariff.terms(self.at).schedule if tariff.version(self.at) else None
        return schedule.edges(start, end) if schedule else []

    def _card(self, piece: Slice, project: str | None) -> RateCard:
        was = piece.card
        tariff = self._tariff(was)
        limit = tariff.model.context_window
        if self.model and limit and piece.most_input > limit:
            raise NotOfferedError(f"the input is over the {limit:,} tokens that {tariff.model.id} takes")
        at = piece.first if self.at is None else self.at
        tier = self.tier or (STANDARD if self.window else was.tier)
        window = self.window or (None if self.tier else was.window)
        terms = tariff.terms(at)
        choice = tariff.choice(at, piece.most_input, tier, was.region, window, project)
        if terms.schedule:
            percents = [terms.schedule.percent_off(piece.first)]
            if self.cheapest_time:
                percents.append(self._deepest_discount(terms, at))
            choice = choice._replace(percent_off=max(percents))
        if (terms, choice) not in self._cards:
            self._cards[terms, choice] = rate_card(terms, choice)
        return self._cards[terms, choice]

    def _deepest_discount(self, terms: Terms, at: int) -> Decimal:
        start = (at // DAY + 1) * DAY
        if (terms, start) not in self._deepest and (schedule := terms.schedule):
            moments = (start, *schedule.edges(start, start + 7 * DAY))
            self._deepest[terms, start] = max(map(schedule.percent_off, moments))
        return self._deepest[terms, start]
