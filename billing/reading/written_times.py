"""The grammar of times that are not in ISO 8601: `23 Nov 2026, 3:04 PM`, `23.11.26 15:04`."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
DayAndMonth = tuple[int, int]

_CLOCK = re.compile(
    r"(?:T|,? |,? AT )(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(AM|PM)?| ?(AM|PM))"
    r" ?(Z|UTC|GMT)?(?:([-+])(\d\d?):?([0-5]\d)?(?: UTC)?)?$",
    re.ASCII,
)
_YEAR_LAST = r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\b"


def readings_of(text: str, order: DateOrder | None) -> list[datetime]:
    """Each time that the text can mean: none, one, or two for a date such as 03/04/2026."""
    text = " ".join(text.upper().split())
    if len(text) > 60:
        return []
    found = _CLOCK.search(text)
    clock = _clock(found[0]) if found else time()
    days = _days(text[: found.start()] if found else text, order)
    return [] if clock is None else [datetime.combine(day, clock) for day in days]


def day_and_month_in(texts: Iterable[str]) -> set[DayAndMonth]:
    """Of each date that ends in its year, the two numbers before that, in the order written."""
    found = filter(None, map(re.compile(rf"\s*{_YEAR_LAST}", re.ASCII).match, texts))
    return {(int(first), int(second)) for first, second in {each.group(1, 2) for each in found}}


def date_order_of(pairs: Collection[DayAndMonth]) -> DateOrder | None:
    """The order that these dates prove: "dmy" if one is 31/01/2026 and none is 01/31/2026."""
    day_first = any(second <= 12 < first <= 31 for first, second in pairs)
    month_first = any(first <= 12 < second <= 31 for first, second in pairs)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


@lru_cache(2**17)
def _clock(text: str) -> time | None:
    parts = _CLOCK.match(text)
    assert parts
    hour, minute, second, hours_ahead, minutes_ahead = (int(each or 0) for each in parts.group(1, 2, 3, 8, 9))
    half, is_utc, sign = parts[4] or parts[5], parts[6], parts[7]
    if half and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (half == "PM")
    elif half or hour > 23:
        return None
    if minute > 59 or second > 59 or hours_ahead > 14:
        return None
    ahead = timedelta(hours=hours_ahead, minutes=minutes_ahead)
    offset = timezone(-ahead if sign == "-" else ahead) if sign else UTC if is_utc else None
    return time(hour, minute, second, tzinfo=offset)


@lru_cache(4096)
def _days(text: str, order: DateOrder | None) -> frozenset[date]:
    """dateutil would fill in what is missing and swap an impossible month, so it is kept from both."""
    from dateutil import parser

    text = text.removesuffix(".")
    days = set()
    if numbers := re.fullmatch(_YEAR_LAST, text, re.ASCII):
        first, second, year = map(int, numbers.groups())
        for name, (day, month) in {"dmy": (first, second), "mdy": (second, first)}.items():
            with suppress(ValueError):
                if order in (None, name):
                    days.add(date(year if year > 99 else 2000 + year, month, day))
    elif re.fullmatch(r"[A-Z\d ,./-]{6,40}", text, re.ASCII) and re.search(r"[A-Z]{3}|^\d{4}\D", text):
        for default in (datetime(1970, 1, 1), datetime(1971, 2, 2)):  # noqa: DTZ001
            with suppress(ValueError, OverflowError):
                read = parser.parse(text, default=default, ignoretz=True, dayfirst=not text[:4].isdigit())
                if read.time() == time() and re.match(rf"(?!\d{{4}}\W+\d)|\d+\W+0?{read.month}\b", text):
                    days.add(read.date())
    return frozenset(days)
