"""A cost laid out so that someone with a calculator can check it."""

from collections.abc import Iterator
from decimal import Decimal
from textwrap import indent

from billing.meters import METERS, Quantity
from billing.money import EXACT, plain, shown
from billing.pricing.cost import Charge, Cost
from billing.reading.times import day_or_iso, iso
from billing.render.display import html_notes, html_table, text_table


def explain(cost: Cost) -> str:
    blocks = ["\n".join(_working(charges)) for charges in _by_card(cost)]
    closing = [
        f"Total: {cost}" if blocks else f"Total: {cost}. No request was served, so nothing is charged."
    ]
    if cost.stated_cost is not None:
        closing.append(f"The provider's own figure: {shown(cost.stated_cost, cost.currency)}")
    closing += [f"Assumed: {assumption}" for assumption in cost.assumptions]
    return "\n\n".join([*blocks, "\n".join(closing)])


def as_html(cost: Cost) -> str:
    rows = [
        (
            line.model,
            METERS[line.meter].label,
            quantity_shown(line.quantity),
            f"{rate_shown(line.meter, line.rate, cost.currency)} per {rate_unit(line.meter)}",
            shown(line.amount, cost.currency),
        )
        for line in cost.lines
    ]
    rules = [step.text for charge in cost.charges for step in charge.card.steps[1:]]
    downgrades = [_downgrade(charge) for charge in cost.charges if charge.downgraded]
    notes = dict.fromkeys([*downgrades, *rules, *cost.assumptions])
    return html_table(("Model", "Meter", "Quantity", "Rate", "Amount"), rows, f"Total {cost}") + html_notes(
        notes
    )


def rate_unit(meter: str) -> str:
    """The unit that price pages quote a meter in."""
    return "1M" if METERS[meter].is_tokens else "1K"


def rate_shown(meter: str, rate: Decimal | None, currency: str) -> str:
    """A rate for one unit, as the price of `rate_unit` of them."""
    return "-" if rate is None else shown(EXACT.scaleb(rate, 6 if METERS[meter].is_tokens else 3), currency)


def quantity_shown(quantity: Quantity) -> str:
    return f"{quantity:,}" if isinstance(quantity, int) else plain(quantity)


def _by_card(cost: Cost) -> list[list[Charge]]:
    groups: dict[object, list[Charge]] = {}
    for charge in cost.charges:
        groups.setdefault(charge.card, []).append(charge)
    return list(groups.values())


def _working(charges: list[Charge]) -> Iterator[str]:
    card, version = charges[0].card, charges[0].card.version
    first, last = iso(min(charge.at for charge in charges)), iso(max(charge.at for charge in charges))
    when = first if len(charges) == 1 else f"{len(charges):,} charges from {first} to {last}"
    yield f"{card.model} at {card.provider}, {card.tier} tier, {when}"
    yield from dict.fromkeys(f"  {_downgrade(charge)}" for charge in charges if charge.downgraded)
    guarantee = (
        f", guaranteed until {day_or_iso(version.guaranteed_until)}" if version.guaranteed_until else ""
    )
    yield f"  Price version of {day_or_iso(version.start)}{guarantee}, checked {day_or_iso(version.checked)}"
    yield f"  Source: {version.source}"
    yield f"  Table: {version.table}, sha256 {version.digest[:12]}"
    for number, step in enumerate(card.steps[1:], 1):
        yield f"  Rule {number}. {step.text}"
    header = [
        "Meter",
        "Quantity",
        "Per",
        "List rate",
        *(f"After {n}" for n in range(1, len(card.steps))),
        "Amount",
    ]
    rows = [
        [
            METERS[line.meter].label,
            quantity_shown(line.quantity),
            rate_unit(line.meter),
            *(rate_shown(line.meter, step.rates.get(line.meter), card.currency) for step in card.steps),
            shown(line.amount, card.currency),
        ]
        for line in Cost(charges).lines
    ]
    yield ""
    yield indent(text_table(header, rows), "  ")


def _downgrade(charge: Charge) -> str:
    return f"Downgraded: {charge.requested_tier} was asked for, and {charge.card.tier} was served and billed."
