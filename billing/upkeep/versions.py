"""New versions of a model's prices, laid after those that have already applied."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from billing.errors import UnknownModelError
from billing.pricing.book import PriceBook
from billing.pricing.tariff import Tariff
from billing.reading.times import day_or_iso, iso
from billing.tables.building import Data, dated_slots, span
from billing.tables.schedule import Slot
from billing.upkeep.writing import as_loaded, stated


class PricePeriod(NamedTuple):
    """From `start` up to `end`: the pricing keys of its version (None for no price), and a discount."""

    start: int
    end: int
    pricing: Data | None
    percent_off: Decimal | None = None


def appended(history: Sequence[Data], coming: list[PricePeriod], checked: int, source: str) -> list[Data]:
    """`history` up to the first of the coming periods, then those. What it said of later times is dropped."""
    start = coming[0].start
    # With numbers as text, as in the history, so that old and new compare.
    coming = [period._replace(pricing=as_loaded(period.pricing)) for period in coming]
    versions = [version for version in history if span(version)[0] < start]
    stamp = {"checked": iso(checked)[:10], "source": source}
    if versions and span(versions[-1])[1] >= start:
        last = versions.pop()
        past = _periods_of(last, start)
        if past[0].pricing == coming[0].pricing:
            coming = [*past, *coming]
        else:
            versions.append(_version(past, last, ends=coming[0].pricing is None))
    runs = [list(run) for _, run in groupby(coming, key=lambda period: period.pricing)]
    for run, following in zip(runs, [*runs[1:], None], strict=True):
        if run[0].pricing:
            versions.append(_version(run, stamp, ends=following is not None and not following[0].pricing))
    return versions


def exact_tariff(book: PriceBook, model: str, provider: str) -> Tariff | None:
    """A name in a source is an id, so a model that is only spelled like it is another model."""
    try:
        tariff = book.tariff(model, provider)
    except UnknownModelError:
        return None
    return tariff if model in (tariff.model.id, *tariff.model.aliases) else None


def pricing_of(version: Data, *left_out: str) -> dict[str, Any]:
    """A version's keys, less those that say when it holds and where it comes from."""
    dropped = {"from", "until", "checked", "source", *left_out}
    return {key: value for key, value in version.items() if key not in dropped}


def _periods_of(version: Data, end: int) -> list[PricePeriod]:
    """A version up to `end`, taken apart again."""
    pricing, schedule = pricing_of(version, "schedule"), version.get("schedule") or {}
    if schedule.keys() - {"timezone", "dated"}:
        pricing["schedule"] = {key: value for key, value in schedule.items() if key != "dated"}
    return [
        PricePeriod(span(version)[0], end, pricing),
        *(
            PricePeriod(slot.start, min(slot.end, end), pricing, slot.percent_off)
            for slot in dated_slots(schedule)
            if slot.start < end
        ),
    ]


def _version(run: list[PricePeriod], stamp: Data, ends: bool) -> Data:
    until = day_or_iso(max(period.end for period in run)) if ends else None
    version = {
        "from": day_or_iso(run[0].start),
        **stated(until=until, checked=stamp["checked"], source=stamp["source"]),
        **(run[0].pricing or {}),
    }
    if "schedule" in version:  # last, where `_periods_of` puts it, so that a second run writes the same text
        version["schedule"] = version.pop("schedule")
    if slots := _joined(run):
        dated = [{"from": iso(start), "until": iso(end), "percent_off": off} for start, end, off in slots]
        version["schedule"] = {"timezone": "UTC", **version.get("schedule", {}), "dated": dated}
    return version


def _joined(run: list[PricePeriod]) -> list[Slot]:
    slots: list[Slot] = []
    for start, end, _, percent in run:
        if slots and (slots[-1].end, slots[-1].percent_off) == (start, percent):
            slots[-1] = slots[-1]._replace(end=end)
        elif percent is not None:
            slots.append(Slot(start, end, percent))
    return slots
