"""Time-based discounts: which percentage is off at an instant, and when that changes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from billing.errors import InputError, quoted
from billing.money import ZERO, plain
from billing.reading.times import DAY, as_datetime

DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_SETS = {"all": "mon-sun", "daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_START = attrgetter("start")


class Slot(NamedTuple):
    """A discount from `start` up to, but not including, `end`."""

    start: int
    end: int
    percent_off: Decimal


@dataclass(frozen=True)
class Schedule:
    """Dated slots win over holidays, and holidays over the week. The last two follow the local clock."""

    timezone: tzinfo
    meters: frozenset[str]
    weekly: tuple[Slot, ...]  # in minutes from Monday 00:00, sorted
    holidays: Mapping[date, Decimal]
    dated: tuple[Slot, ...]  # in instants, sorted

    def percent_off(self, at: int) -> Decimal:
        if slot := _covering(self.dated, at):
            return slot.percent_off
        local = as_datetime(at, self.timezone)
        if local.date() in self.holidays:
            return self.holidays[local.date()]
        slot = _covering(self.weekly, local.weekday() * DAY_MINUTES + local.hour * 60 + local.minute)
        return slot.percent_off if slot else ZERO

    def last_holiday_before(self, at: int) -> date | None:
        """The last holiday that is listed, if it is over by then."""
        last = max(self.holidays, default=None)
        return last if last and last < as_datetime(at, self.timezone).date() else None

    def edges(self, start: int, end: int) -> list[int]:
        """The instants strictly between `start` and `end` at which the percentage changes."""
        first = max(bisect_left(self.dated, start, key=_START) - 1, 0)
        near = self.dated[first : bisect_left(self.dated, end, key=_START)]
        candidates = {edge for slot in near for edge in (slot.start, slot.end)}
        if self.weekly or self.holidays:
            candidates.update(self._clock_edges(start, end), self._clock_changes(start, end))
        edges, percent = [], self.percent_off(start)
        for at in sorted(edge for edge in candidates if start < edge < end):
            before, percent = percent, self.percent_off(at)
            if percent != before:
                edges.append(at)
        return edges

    def _clock_edges(self, start: int, end: int) -> Iterator[int]:
        minutes = {0} | {edge % DAY_MINUTES for slot in self.weekly for edge in (slot.start, slot.end)}
        # A clock time comes twice on the night that daylight saving ends; `fold` tells the two apart.
        times = [time(*divmod(minute, 60), fold=fold) for minute in minutes for fold in (0, 1)]
        first = as_datetime(start, self.timezone).date()
        for days in range(-1, (end - start) // DAY + 3):
            for clock in times:
                yield int(datetime.combine(first + timedelta(days), clock, self.timezone).timestamp())

    def _clock_changes(self, start: int, end: int) -> Iterator[int]:
        for day in range(start, end, DAY):
            moved = partial(self._clock_moved, day)
            if moved(day + DAY):
                yield day + bisect_left(range(day, day + DAY), True, key=moved)

    def _clock_moved(self, since: int, at: int) -> bool:
        return as_datetime(since, self.timezone).utcoffset() != as_datetime(at, self.timezone).utcoffset()


def _covering(slots: tuple[Slot, ...], point: int) -> Slot | None:
    index = bisect_right(slots, point, key=_START)
    return slots[index - 1] if index and point < slots[index - 1].end else None


def window_spans(window: Mapping[str, Any]) -> list[tuple[int, int]]:
    """The minutes of the week that a window covers. One that runs over midnight belongs to its first day."""
    opens, closes = window_minutes(window)
    length = closes - opens if closes > opens else closes + DAY_MINUTES - opens
    spans = []
    for day in to_weekdays(window.get("days") or "daily"):
        first = day * DAY_MINUTES + opens
        spans.append((first, min(first + length, WEEK_MINUTES)))
        if first + length > WEEK_MINUTES:
            spans.append((0, first + length - WEEK_MINUTES))
    return spans


def window_minutes(window: Mapping[str, Any]) -> tuple[int, int]:
    """The minutes of the day at which a window opens and closes."""
    return to_minute(window.get("from") or "00:00"), to_minute(window.get("to") or "24:00")


def to_minute(clock: str) -> int:
    match = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])(:00)?", clock.strip())
    if not match or (minute := int(match[1]) * 60 + int(match[2])) > DAY_MINUTES:
        raise InputError(f"{quoted(clock)} is not a time of day from 00:00 to 24:00")
    return minute


def to_weekdays(days: str | list[str]) -> list[int]:
    """Read `mon-fri`, `sat, sun`, `fri-mon`, `daily` or a list of those. Monday is 0."""
    chosen: set[int] = set()
    for part in (days if isinstance(days, str) else ",".join(days)).lower().split(","):
        first, *rest = map(_weekday, re.split("[-–]", _DAY_SETS.get(part.strip(), part), maxsplit=1))
        chosen.update((first + step) % 7 for step in range((rest[0] - first) % 7 + 1 if rest else 1))
    return sorted(chosen)


def _weekday(name: str) -> int:
    for number, weekday in enumerate(WEEKDAYS):
        if len(name.strip()) >= 3 and weekday.startswith(name.strip()):
            return number
    raise InputError(f"{quoted(name)} is not a day; write days as mon-fri, sat, sun or daily")


def weekly_windows(weekly: Iterable[Slot]) -> list[dict[str, str]]:
    """Slots as the `windows` of a table, with the days that share a window on one line."""
    days: dict[tuple[str, str, str], list[int]] = {}
    for start, end, percent in weekly:
        closes = end % DAY_MINUTES or DAY_MINUTES
        window = _clock(start % DAY_MINUTES), _clock(closes), plain(percent)
        days.setdefault(window, []).append(start // DAY_MINUTES)
    return [
        {"days": _days(numbers), "from": opens, "to": closes, "percent_off": percent}
        for (opens, closes, percent), numbers in days.items()
    ]


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def _days(numbers: list[int]) -> str:
    names = [WEEKDAYS[number][:3] for number in numbers]
    unbroken = len(numbers) > 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    return f"{names[0]}-{names[-1]}" if unbroken else ", ".join(names)
