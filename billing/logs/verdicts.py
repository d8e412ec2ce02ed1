"""What becomes of each kind of row. The price book decides, from one example of the kind."""

import re
from collections.abc import Sequence
from enum import IntFlag, auto
from typing import NamedTuple

from msgspec.structs import replace

from billing.errors import BillingError
from billing.logs.routes import Route
from billing.meters import METERS, Quantity
from billing.pricing.book import PriceBook
from billing.pricing.card import RateCard
from billing.pricing.cost import Charge

PRICED, UNPRICED, DUPLICATE, REJECTED = "priced", "unpriced", "duplicate", "rejected"

_NO_TIME = "the row has no time; give one with --at, or name its column with --map timestamp=COLUMN"
_NO_INPUT = "the row has no input_tokens, so its cost is unknown; if it has another name, see --map"
_NO_OUTPUT = "the row has no output_tokens, so its cost is unknown; write 0 if there were none, or see --map"
_CUT_SHORT = "the request was cut short, so its cost is unknown; what it reported until then is the floor"
_DATES = re.compile(r"\d{4}-\d\d-\d\d(T[\d:]+Z)?")


class Trait(IntFlag):
    """What sets a row apart, besides its route, time and total input. The meters in use take higher bits."""

    DUPLICATE = auto()
    REJECTED = auto()
    INCOMPLETE = auto()
    FAULTY = auto()
    UNTIMED = auto()
    NO_INPUT = auto()
    NO_OUTPUT = auto()


METER_BITS = {meter: 1 << bit for bit, meter in enumerate(METERS, len(Trait))}


class Kind(NamedTuple):
    """Rows that are alike in all that decides their rate card, and whether it can price them."""

    route: Route
    traits: int
    first: int
    last: int
    least_input: int


class Verdict(NamedTuple):
    """`card` is set wherever it has a rate for every meter in use, even if the rows are not billed."""

    outcome: str
    card: RateCard | None
    reason: str | None  # None for faulty rows, which each have their own
    requested_tier: str | None
    downgraded: bool
    implied_requests: Quantity  # for each row, of the meter that charges by the request


class Judge:
    """Kinds must come in order of time: rows that fail for one cause share the message of the earliest."""

    def __init__(self, book: PriceBook) -> None:
        self.book = book
        self.assumptions: dict[str, None] = {}
        self._messages: dict[str, str] = {}

    def verdict(self, kind: Kind) -> Verdict:
        route, traits = kind.route, kind.traits
        charge, reason = self._charge(kind)
        if traits & Trait.INCOMPLETE and not traits & Trait.FAULTY:
            reason = _CUT_SHORT
        if traits & (Trait.DUPLICATE | Trait.REJECTED):
            outcome, reason = DUPLICATE if traits & Trait.DUPLICATE else REJECTED, None
        else:
            outcome = UNPRICED if reason or not charge else PRICED
        if not charge:
            return Verdict(outcome, None, reason, route.usage.requested_tier, False, 0)
        if outcome == PRICED:
            self.assumptions.update(dict.fromkeys(replace(charge, at=kind.last).assumptions()))
        implied = 0 if traits & METER_BITS["request"] else charge.quantities.get("request", 0)
        return Verdict(outcome, charge.card, reason, charge.requested_tier, charge.downgraded, implied)

    def _charge(self, kind: Kind) -> tuple[Charge | None, str | None]:
        route, traits = kind.route, kind.traits
        meters = [meter for meter, bit in METER_BITS.items() if traits & bit]
        only_fees = bool(meters) and not any(METERS[meter].is_tokens for meter in meters)
        if traits & Trait.FAULTY:
            return None, None
        if traits & Trait.NO_INPUT and not only_fees:
            return None, _NO_INPUT
        if not route.tariff or traits & Trait.UNTIMED:
            return None, route.unknown or _NO_TIME
        try:
            usage = route.usage.replace(counts=_example(meters, kind.least_input), at=kind.first)
            [charge] = self.book.cost(usage).charges
        except BillingError as error:
            return None, self._messages.setdefault(_DATES.sub("", str(error)), str(error))
        if traits & Trait.NO_OUTPUT and not traits & Trait.NO_INPUT and charge.card.rates.get("output"):
            return charge, _NO_OUTPUT
        return charge, None


def _example(meters: Sequence[str], total_input: int) -> dict[str, int]:
    """The counts of a request that uses just these meters and has this total input."""
    quantities = dict.fromkeys(meters, 1)
    if inputs := [meter for meter in meters if METERS[meter].kind == "input"]:
        quantities[inputs[0]] += total_input - len(inputs)
    counts: dict[str, int] = {}
    for name, quantity in quantities.items():
        meter: str | None = name
        while meter:
            column, meter = METERS[meter].column, METERS[meter].within
            counts[column] = counts.get(column, 0) + quantity
    return counts
