"""What was charged: usage multiplied by rate cards."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from billing.errors import InputError, UnpricedError
from billing.meters import METERS, Quantity
from billing.money import EXACT, ZERO, add_up, plain, shown
from billing.pricing.card import RateCard
from billing.pricing.charge import Charge, Line, add_quantities, is_downgrade, merged_lines
from billing.reading.times import day_or_iso, iso
from billing.render.result import Result

if TYPE_CHECKING:
    from billing.render.report import Report

__all__ = ["Charge", "Cost", "Line", "add_quantities", "charge", "is_downgrade"]
_multiply_add = EXACT.fma


class Cost(Result):
    """An exact, unrounded cost. Costs add up with `+` and `sum`.

    >>> cost = billing.price("gpt-5.6-sol", input_tokens=1_000, output_tokens=100, at="2026-10-15")
    >>> cost.total == Decimal("0.006"), [line.meter for line in cost.lines]
    (True, ['input', 'output'])
    """

    # A sum points to the cost that it was added to, so that adding up a million costs copies no list.
    __slots__ = ("_added_to", "_charges", "card", "total")
    total: Decimal
    card: RateCard | None  # the first one used: that of the request itself. A rejected request has none.

    def __init__(self, charges: Iterable[Charge] = ()) -> None:
        """Multiply each charge's quantities by its card. Every price is worked out here."""
        self._charges = charges = tuple(charges)
        self._added_to: Cost | None = None
        self.card = first = charges[0].card if charges else None
        total = ZERO
        for charge in charges:
            card = charge.card
            if card is not first:
                _check_one_currency(first, card)
            rates, units = card.rates_in_units, 0
            for meter, quantity in charge.quantities.items():
                try:
                    if type(quantity) is int:
                        units += rates[meter] * quantity
                    else:
                        total = _multiply_add(card.rates[meter], quantity, total)
                except KeyError:
                    if quantity:
                        raise UnpricedError(_no_rate(card, meter, charge.at)) from None
            total = _multiply_add(units, card.unit, total)
        self.total = total

    @property
    def charges(self) -> list[Charge]:
        parts = [self]
        while earlier := parts[-1]._added_to:
            parts.append(earlier)
        return [charge for part in reversed(parts) for charge in part._charges]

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
        return merged_lines(self.charges)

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

    def explain(self) -> str:
        """Each rule applied and the arithmetic, with the table's version, source and hash."""
        from billing.pricing.explanation import working  # a first price does not wait for the renderers

        blocks = working(self.charges)
        total = (
            f"Total: {self}" if blocks else f"Total: {self}. No request was served, so nothing is charged."
        )
        assumed = (f"Assumed: {assumption}" for assumption in self.assumptions)
        return "\n\n".join([*blocks, "\n".join([total, *self._stated_note(), *assumed])])

    def to_report(self) -> "Report":
        from billing.pricing.explanation import report

        return report(self.charges, self.total, self.currency, [*self._stated_note(), *self.assumptions])

    def _stated_note(self) -> list[str]:
        stated = self.stated_cost
        return [] if stated is None else [f"The provider's own figure: {shown(stated, self.currency)}"]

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
        _check_one_currency(self.card, other.card)
        cost = Cost()
        cost._added_to, cost._charges = self, tuple(other.charges)
        cost.total, cost.card = EXACT.add(self.total, other.total), self.card or other.card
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


def charge(card: RateCard, quantities: Mapping[str, Quantity], at: int) -> Cost:
    """Multiply quantities that do not overlap by a card. A used meter with no rate is an `UnpricedError`."""
    return Cost([Charge(card, quantities, at)])


def _check_one_currency(first: RateCard | None, second: RateCard | None) -> None:
    if first and second and first.currency != second.currency:
        raise InputError(
            f"costs in {' and '.join(sorted([first.currency, second.currency]))} cannot be added"
        )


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
