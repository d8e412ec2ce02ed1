"""What was charged: usage multiplied by rate cards."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from billing.errors import InputError, UnpricedError
from billing.meters import METERS, Quantity
from billing.money import EXACT, ZERO, add_up, plain, shown
from billing.pricing.card import COMMON_METERS, RateCard
from billing.reading.times import DAY, day_or_iso, iso

# From the slowest to the fastest. Being served an earlier one than was asked for is a downgrade.
_SPEEDS = ("standard", "fast", "ultrafast")
_fma = EXACT.fma


class Line(NamedTuple):
    """`amount` is `quantity` times `rate`, which is for one unit."""

    meter: str
    quantity: Quantity
    rate: Decimal
    amount: Decimal
    model: str


class Charge(NamedTuple):
    """The part of a cost that one rate card prices."""

    card: RateCard
    quantities: Mapping[str, Quantity]
    at: int
    requested_tier: str | None = None
    notes: tuple[str, ...] = ()
    stated_cost: Decimal | None = None

    @property
    def lines(self) -> list[Line]:
        rates = self.card.rates
        return [
            Line(meter, quantity, rates[meter], EXACT.multiply(rates[meter], quantity), self.card.model)
            for meter in METERS
            if (quantity := self.quantities.get(meter))
        ]

    @property
    def downgraded(self) -> bool:
        return is_downgrade(self.requested_tier, self.card.tier)

    def assumptions(self) -> Iterator[str]:
        card = self.card
        yield from self.notes
        yield from card.assumptions
        if card.band and (self.quantities.get("web_search") or self.quantities.get("file_search")):
            yield "A search may run the model several times. The band goes by the input of all runs."
        if self.at >= max(card.version.checked, card.version.guaranteed_until or 0) + DAY:
            yield (
                f"The price of {card.model} was last checked on {day_or_iso(card.version.checked)}, "
                "before this request, and is taken to be unchanged."
            )


class Cost:
    """An exact, unrounded cost. Costs add up with `+` and `sum`.

    >>> cost = billing.price("gpt-5.6-sol", input_tokens=1_000, output_tokens=100, at="2026-10-15")
    >>> cost.total == Decimal("0.006"), [line.meter for line in cost.lines]
    (True, ['input', 'output'])
    """

    # Only the total is worked out at once. `_working` is one of: a list of charges; a tuple of a card,
    # a time, notes and the quantities of the common meters; or the two costs that this is the sum of.
    __slots__ = ("_working", "total")
    total: Decimal
    _working: Any

    def __init__(self, charges: Iterable[Charge] = ()) -> None:
        self._working = charges = list(charges)
        total = ZERO
        for card, quantities, at, _, _, _ in charges:
            rates = card.rates
            for meter, quantity in quantities.items():
                if meter in rates:
                    total = _fma(rates[meter], quantity, total)
                elif quantity:
                    raise UnpricedError(_no_rate(card, meter, at))
        if len(charges) > 1:
            _one_currency(charge.card.currency for charge in charges)
        self.total = total

    @property
    def charges(self) -> list[Charge]:
        charges: list[Charge] = []
        pending = [self._working]
        while pending:
            working = pending.pop()
            if type(working) is list:
                charges += working
            elif type(working) is _Sum:
                pending += working.second, working.first
            else:
                card, at, notes, *quantities = working
                used = {meter: count for meter, count in zip(COMMON_METERS, quantities, strict=True) if count}
                charges.append(Charge(card, card.for_one_request(used), at, None, notes))
        return charges

    @property
    def card(self) -> RateCard | None:
        """The first rate card used: that of the request itself. A rejected request has none."""
        working = self._working
        if type(working) is list:
            return working[0].card if working else None
        card: RateCard | None = working[0]
        return card

    @property
    def currency(self) -> str:
        return self.card.currency if self.card else "USD"

    @property
    def tier(self) -> str | None:
        """The tier that was billed."""
        return self.card.tier if self.card else None

    @property
    def lines(self) -> tuple[Line, ...]:
        """One for each model, meter and rate. Their amounts add up to `total` exactly."""
        merged: dict[tuple[str, str, Decimal], Line] = {}
        for line in (line for charge in self.charges for line in charge.lines):
            if seen := merged.get(key := (line.model, line.meter, line.rate)):
                quantity = add_quantities(seen.quantity, line.quantity)
                line = line._replace(quantity=quantity, amount=EXACT.add(seen.amount, line.amount))
            merged[key] = line
        return tuple(merged.values())

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for charge in self.charges for note in charge.assumptions()))

    @property
    def downgraded(self) -> bool:
        """Whether a faster tier was asked for than was served and billed."""
        return any(charge.downgraded for charge in self.charges)

    @property
    def stated_cost(self) -> Decimal | None:
        """The provider's own figure, where the response has one. It never replaces `total`."""
        stated = [charge.stated_cost for charge in self.charges if charge.stated_cost is not None]
        return add_up(stated) if stated else None

    def assuming(self, note: str) -> "Cost":
        """The same cost of one request, with one more assumption."""
        working = self._working
        if type(working) is not tuple:
            return Cost(charge._replace(notes=(*charge.notes, note)) for charge in self.charges)
        cost = object.__new__(Cost)
        cost.total, cost._working = self.total, (*working[:2], (*working[2], note), *working[3:])
        return cost

    def explain(self) -> str:
        """Each rule applied and the arithmetic, with the table's version, source and hash."""
        from billing.pricing.explanation import explain

        return explain(self)

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`, with every amount as a plain decimal string."""
        stated = self.stated_cost
        return {
            "total": plain(self.total),
            "currency": self.currency,
            "lines": [
                {
                    "model": line.model,
                    "meter": line.meter,
                    "quantity": line.quantity if isinstance(line.quantity, int) else plain(line.quantity),
                    "rate": plain(line.rate),
                    "amount": plain(line.amount),
                }
                for line in self.lines
            ],
            "downgraded": self.downgraded,
            "stated_cost": None if stated is None else plain(stated),
            "assumptions": list(self.assumptions),
            "prices": [_card_dict(card) for card in dict.fromkeys(charge.card for charge in self.charges)],
        }

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dict())

    def __add__(self, other: "Cost") -> "Cost":
        if not isinstance(other, Cost):
            return NotImplemented
        _one_currency(card.currency for card in (self.card, other.card) if card)
        cost = Cost()
        cost.total = EXACT.add(self.total, other.total)
        cost._working = _Sum(self.card or other.card, self._working, other._working)
        return cost

    def __radd__(self, other: int) -> "Cost":
        return self if other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cost) and (self.currency, set(self.lines)) == (
            other.currency,
            set(other.lines),
        )

    def __hash__(self) -> int:
        return hash(self.total)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cost, (self.charges,)

    def __str__(self) -> str:
        return shown(self.total, self.currency)

    def __repr__(self) -> str:
        return f"<Cost {self}{', downgraded' if self.downgraded else ''}>"

    def _repr_html_(self) -> str:
        from billing.pricing.explanation import as_html

        return as_html(self)


class _Sum(NamedTuple):
    card: RateCard | None
    first: Any
    second: Any


def charge(card: RateCard, quantities: Mapping[str, Quantity], at: int) -> Cost:
    """Multiply quantities that do not overlap by a card. A used meter with no rate is an `UnpricedError`."""
    return Cost([Charge(card, quantities, at)])


def is_downgrade(requested: str | None, served: str) -> bool:
    """Both tiers are under their canonical names."""
    return requested in _SPEEDS and served in _SPEEDS[: _SPEEDS.index(requested)]


def add_quantities(first: Quantity, second: Quantity) -> Quantity:
    return first + second if isinstance(first, int) and isinstance(second, int) else EXACT.add(first, second)


def _one_currency(currencies: Iterable[str]) -> None:
    if len(distinct := set(currencies)) > 1:
        raise InputError(f"costs in {' and '.join(sorted(distinct))} cannot be added")


def _card_dict(card: RateCard) -> dict[str, Any]:
    return {
        "provider": card.provider,
        "model": card.model,
        "tier": card.tier,
        "band": card.band,
        "percent_off": plain(card.percent_off),
        "region": card.region,
        "window": card.window,
        "rules": [step.text for step in card.steps[1:]],
        "version": iso(card.version.start),
        "checked": day_or_iso(card.version.checked),
        "source": card.version.source,
        "table": card.version.table,
        "sha256": card.version.digest,
    }


def _no_rate(card: RateCard, meter: str, at: int) -> str:
    day = iso(at)[:10]
    is_tokens = METERS[meter].is_tokens
    tier = is_tokens and card.tier != "standard" and meter in card.steps[0].rates
    return (
        f"no {meter} rate for {card.model} at {card.provider}{f' on the {card.tier} tier' if tier else ''} "
        f"on {day}; add one to a contract file and load it with --tables or Catalog.load:\n"
        "  format: 1\n"
        "  contract: mine\n"
        "  terms:\n"
        f"    - provider: {card.provider}\n"
        + (f"      models: [{card.model}]\n" if is_tokens else "")
        + (f"      tiers: [{card.tier}]\n" if tier else "")
        + f"      from: {day}\n"
        f"      {'per_million' if is_tokens else 'per_thousand'}: {{{meter}: YOUR_RATE}}"
    )
