"""`billing prices show`: one model's rates by tier and band, and its schedule."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from billing.cli.estimate import Clock, Provider
from billing.cli.options import At, Json, Tables, load_catalog, print_json, print_table
from billing.meters import METERS
from billing.money import EXACT, plain
from billing.pricing.card import STANDARD, RateCard
from billing.pricing.explanation import rate_shown, rate_unit
from billing.pricing.tariff import Tariff
from billing.reading.times import day_or_iso, iso, to_instant
from billing.render.text import table_lines

app = typer.Typer()


@app.command()
def show(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model id or alias.")],
    provider: Provider = None,
    timezone: Clock = None,
    at: At = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Show a model's rates, bands and schedule."""
    from billing.estimates.schedule import offered_cards

    catalog, instant = load_catalog(tables), to_instant(at)
    tariff, week = (
        catalog.tariff(model, provider),
        catalog.week(model, provider, iso(instant), timezone=timezone),
    )
    cards, extras = offered_cards(tariff, instant), list(_other_rules(tariff, instant))
    if as_json:
        print_json(
            {**_as_dict(tariff, cards), "at": iso(instant), "rules": extras, "schedule": week.to_dict()}
        )
        return
    about, version = tariff.model, cards[0].version
    print(f"{about.id} at {about.provider}", *filter(None, [week.badge]), sep="  ")
    print(", ".join(_facts(tariff)), week.next_change_line(), "", sep="\n")
    print_table(*_rate_table(cards), f"Per 1M tokens at {iso(instant)}")
    print("", *_fees(cards[0]), *extras, *cards[0].assumptions, sep="\n")
    guarantee = (
        f", guaranteed until {day_or_iso(version.guaranteed_until)}" if version.guaranteed_until else ""
    )
    print(f"Price version of {day_or_iso(version.start)}{guarantee}, checked on {week.checked}")
    print(f"Source: {version.source}", *filter(None, [version.note]), sep="\n")
    if week.has_discounts:
        print()
        print(*table_lines(week.table(), ""), sep="\n")


def _facts(tariff: Tariff) -> Iterator[str]:
    model = tariff.model
    yield model.status.title()
    if model.context_window:
        yield f"context window {model.context_window:,}"
    if model.max_output_tokens:
        yield f"output up to {model.max_output_tokens:,}"
    if model.endpoints:
        yield f"served on {' / '.join(model.endpoints)}"


def _rate_table(cards: list[RateCard]) -> tuple[list[str], list[list[str]]]:
    """Tiers that cost nothing per token are left out. Under a schedule, the list price comes first."""
    meters = [
        name for name, meter in METERS.items() if meter.is_tokens and any(name in c.rates for c in cards)
    ]
    rows = []
    for card in cards:
        if card.tier != STANDARD and not any(card.rates.get(meter) for meter in meters):
            continue
        bands = [other.band for other in cards if other.band]
        band = f"> {card.band:,}" if card.band else f"≤ {min(bands):,}" if bands else "any"
        kinds = [step.kind for step in card.steps]
        states = {card.tier: card.rates}
        if "schedule" in kinds:
            listed = card.steps[kinds.index("schedule") - 1].rates
            states = {f"{card.tier}, list": listed, f"{card.tier}, now": card.rates}
        for name, rates in states.items():
            rows.append(
                [name, band, *(rate_shown(meter, rates.get(meter), card.currency) for meter in meters)]
            )
    return ["Tier", "Total input", *(METERS[meter].label for meter in meters)], rows


def _fees(card: RateCard) -> Iterator[str]:
    for name, meter in METERS.items():
        if not meter.is_tokens and name in card.rates:
            yield f"{meter.label}: {rate_shown(name, card.rates[name], card.currency)} per {rate_unit(name)}"


def _other_rules(tariff: Tariff, at: int) -> Iterator[str]:
    """Regions, completion windows and contract terms, in the words of their cards."""
    terms = tariff.terms(at)
    regions: dict[str, list[str]] = {}
    for name in terms.regions:
        text = next(step.text for step in tariff.card(at, 0, STANDARD, name).steps if step.kind == "region")
        regions.setdefault(text.partition(": ")[2], []).append(name)
    yield from (f"Region {', '.join(names)}: {change}" for change, names in regions.items())
    for name in terms.windows:
        yield from (step.text for step in tariff.card(at, window=name).steps if step.kind == "window")
    yield from (step.text for step in tariff.card(at, tier=STANDARD).steps if step.kind == "contract")


def _as_dict(tariff: Tariff, cards: list[RateCard]) -> dict[str, Any]:
    version = cards[0].version
    return {
        **{key: value for key, value in tariff.model._asdict().items() if key != "versions"},
        "currency": version.currency,
        "version": iso(version.start),
        "checked": day_or_iso(version.checked),
        "source": version.source,
        "rates": [
            {
                "tier": card.tier,
                "above": card.band,
                "prepaid": card.prepaid,
                "per_million": _rates(card, tokens=True, places=6),
                "per_thousand": _rates(card, tokens=False, places=3),
            }
            for card in cards
        ],
    }


def _rates(card: RateCard, tokens: bool, places: int) -> dict[str, str]:
    rates = card.rates.items()
    return {
        meter: plain(EXACT.scaleb(rate, places)) for meter, rate in rates if METERS[meter].is_tokens == tokens
    }
