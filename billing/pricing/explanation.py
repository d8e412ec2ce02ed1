"""A cost laid out so that someone with a calculator can check it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from billing.meters import METERS, RATE_KEYS, Quantity
from billing.money import EXACT, plain, shown
from billing.pricing.card import RateCard
from billing.pricing.charge import Charge, merged_lines
from billing.reading.times import day_or_iso, iso
from billing.render.report import Column, Figure, Report, Table
from billing.render.text import table_lines
from billing.tables.records import ByMeter, Version


def working(charges: Sequence[Charge]) -> list[str]:
    """A block of text for each rate card: where its prices come from, its rules and the arithmetic."""
    by_card: dict[RateCard, list[Charge]] = {}
    for charge in charges:
        by_card.setdefault(charge.card, []).append(charge)
    return ["\n".join(_working(alike)) for alike in by_card.values()]


def report(charges: Sequence[Charge], total: Decimal, currency: str, notes: Sequence[str]) -> Report:
    columns = [Column("Model"), Column("Meter"), Column("Quantity", "number")]
    columns += [Column("Rate", "exact"), Column("Per"), Column("Amount", "exact")]
    rows = [
        (
            line.model,
            METERS[line.meter].label,
            line.quantity,
            quoted_rate(line.meter, line.rate),
            rate_unit(line.meter),
            line.amount,
        )
        for line in merged_lines(charges)
    ]
    rules = (step.text for charge in charges for step in charge.card.steps[1:])
    return Report(
        "Cost",
        ", ".join(dict.fromkeys(charge.card.model for charge in charges)),
        currency,
        summary=[Figure("Total", total, "exact")],
        tables=[Table("Lines", columns, rows)],
        warnings=_downgrades(charges),
        notes=list(dict.fromkeys([*rules, *notes])),
    )


def rate_unit(meter: str) -> str:
    """The unit that price pages quote a meter in."""
    return METERS[meter].unit


def quoted_rate(meter: str, rate: Decimal) -> Decimal:
    """A rate for one unit, as the price of `rate_unit` of them."""
    return EXACT.scaleb(rate, RATE_KEYS[METERS[meter].rate_key])


def quoted_rates(rates: ByMeter) -> dict[str, Decimal]:
    return {meter: quoted_rate(meter, rates[meter]) for meter in METERS if meter in rates}


def rates_as_json(rates: ByMeter) -> dict[str, dict[str, str]]:
    quoted = quoted_rates(rates).items()
    return {
        key: {meter: plain(rate) for meter, rate in quoted if METERS[meter].rate_key == key}
        for key in RATE_KEYS
    }


def version_line(version: Version) -> str:
    until = f", guaranteed until {day_or_iso(version.guaranteed_until)}" if version.guaranteed_until else ""
    return f"Price version of {day_or_iso(version.start)}{until}, checked {day_or_iso(version.checked)}"


def rate_shown(meter: str, rate: Decimal | None, currency: str) -> str:
    return "-" if rate is None else shown(quoted_rate(meter, rate), currency)


def quantity_shown(quantity: Quantity) -> str:
    return f"{quantity:,}" if isinstance(quantity, int) else plain(quantity)


def _working(charges: list[Charge]) -> Iterator[str]:
    card, version = charges[0].card, charges[0].card.version
    first, last = iso(min(charge.at for charge in charges)), iso(max(charge.at for charge in charges))
    when = first if len(charges) == 1 else f"{len(charges):,} charges from {first} to {last}"
    yield f"{card.model} at {card.provider}, {card.tier} tier, {when}"
    yield from (f"  {downgrade}" for downgrade in _downgrades(charges))
    yield f"  {version_line(version)}"
    yield f"  Source: {version.source}"
    yield f"  Table: {version.table}, sha256 {version.digest[:12]}"
    for number, step in enumerate(card.steps[1:], 1):
        yield f"  Rule {number}. {step.text}"
    rates = ["List rate", *(f"After {number}" for number in range(1, len(card.steps)))]
    columns = [Column(name) for name in ("Meter", "Quantity", "Per", *rates, "Amount")]
    rows = [
        [
            METERS[line.meter].label,
            quantity_shown(line.quantity),
            rate_unit(line.meter),
            *(rate_shown(line.meter, step.rates.get(line.meter), card.currency) for step in card.steps),
            shown(line.amount, card.currency),
        ]
        for line in merged_lines(charges)
    ]
    yield ""
    yield from (f"  {line}" for line in table_lines(Table("", columns, rows), card.currency))


def _downgrades(charges: Sequence[Charge]) -> list[str]:
    tiers = dict.fromkeys((each.requested_tier, each.card.tier) for each in charges if each.downgraded)
    return [
        f"Downgraded: {asked} was asked for, and {served} was served and billed." for asked, served in tiers
    ]
