"""The rate card: an exact rate for each meter, and the trail of rules behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from billing.meters import Quantity
from billing.money import EXACT, ONE, ZERO
from billing.tables.records import ByMeter, Version

STANDARD = "standard"


class Choice(NamedTuple):
    """Everything about a request, besides its model and the terms in force, that selects its rates."""

    tier: str = STANDARD
    band: int | None = None  # the highest threshold that the total input is above
    percent_off: Decimal = ZERO
    region: str | None = None
    window: str | None = None
    project: str | None = None
    by_default: bool = False  # the tier is the project's default, not one that was reported


class Step(NamedTuple):
    """One rule, and the rates after it. A meter may enter at a later step, if only a contract prices it."""

    kind: Literal["list", "band", "tier", "window", "region", "schedule", "contract"]
    text: str
    rates: ByMeter


@dataclass(frozen=True, eq=False, slots=True)
class RateCard:
    """`rates` are for one unit. A meter that is not in them has no known price, which is not zero."""

    provider: str
    model: str
    currency: str
    tier: str
    band: int | None
    percent_off: Decimal
    region: str | None
    window: str | None
    project: str | None
    prepaid: bool
    version: Version = field(repr=False)
    rates: ByMeter
    steps: tuple[Step, ...] = field(repr=False)
    assumptions: tuple[str, ...] = field(repr=False)
    # The same rates as whole multiples of one unit, because integers multiply faster than decimals.
    unit: Decimal = field(init=False, repr=False)
    rates_in_units: Mapping[str, int] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        places = max([0, *(-int(EXACT.normalize(rate).as_tuple().exponent) for rate in self.rates.values())])
        in_units = {meter: int(EXACT.scaleb(rate, places)) for meter, rate in self.rates.items()}
        object.__setattr__(self, "unit", EXACT.scaleb(ONE, -places))
        object.__setattr__(self, "rates_in_units", in_units)

    def for_one_request(self, quantities: Mapping[str, Quantity]) -> Mapping[str, Quantity]:
        """A fee per request is due without anyone having counted the request."""
        return {"request": 1, **quantities} if "request" in self.rates else quantities
