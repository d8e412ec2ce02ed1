"""The time that each row of a sheet stands for, and the buckets in which both sides are compared."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

from billing.errors import InputError
from billing.reading.periods import to_period
from billing.reading.times import DAY, as_datetime
from billing.reconciliation.lines import Line
from billing.reconciliation.overlap import Span, merged

HOUR = 3600
_TIME_OF_DAY = re.compile(r"(?<![+\d:-])(?!0?0:00(?!:?\d*[1-9])|12:00(:00)? ?am)\d\d?:\d\d", re.IGNORECASE)


@lru_cache(maxsize=1024)
def month_named(text: str, timezone: str) -> Span | None:
    """The month written as `2026-11`, `11/2026` or `November 2026`."""
    with suppress(InputError):
        if (period := to_period(text, timezone)).months == 1:
            return period.start, period.end
    return None


def next_day(at: int, timezone: tzinfo) -> int:
    return int((as_datetime(at, timezone) + timedelta(days=1)).timestamp())


def day_of(at: int, timezone: tzinfo) -> Span:
    start = int(as_datetime(at, timezone).replace(hour=0, minute=0, second=0).timestamp())
    return start, next_day(start, timezone)


def set_ends(lines: Sequence[Line], written: Iterable[str], timezone: tzinfo) -> None:
    """Rows with one time each stand for days, or for hours if they fall on several whole hours."""
    has_times = any(_TIME_OF_DAY.search(text) or text.isdigit() for text in set(written))
    clock = {line.start % DAY for line in lines}
    hourly = has_times and len(clock) > 1 and all(second % HOUR == 0 for second in clock)
    spans: dict[int, Span] = {}
    for line in lines:
        at = line.stamp = line.start
        if at not in spans and hourly:
            spans[at] = at, at + HOUR
        elif at not in spans:
            spans[at] = day_of(at, timezone) if has_times else (at, next_day(at, timezone))
        line.start, line.end = spans[at]


def make_ends_exclusive(lines: Sequence[Line], timezone: tzinfo) -> None:
    """People write "1 to 30 November"; programs write "1 November to 1 December"."""
    starts = {line.start for line in lines}

    def shows_exclusive(line: Line) -> bool:
        same_day_of_month = as_datetime(line.start, timezone).day == as_datetime(line.end, timezone).day
        return line.end in starts or same_day_of_month or line.end - line.start <= DAY + HOUR

    exclusive = any(line.end > line.start and shows_exclusive(line) for line in lines)
    for line in lines:
        if line.end % 60 == 59:
            line.end += 1
        elif line.end == line.start or (not exclusive and line.end == day_of(line.end, timezone)[0]):
            line.end = next_day(line.end, timezone)


def buckets_of(scope: Sequence[Span], spans: Iterable[Span]) -> list[Span]:
    """Disjoint buckets that cover `scope` and cut none of `spans`. Time with no span is cut into days."""
    used = merged(spans, touching=False)
    buckets = list(used)
    for start, end in scope:
        inside = [span for span in used if start <= span[0] < end]
        for (_, opens), (closes, _) in pairwise([(start, start), *inside, (end, end)]):
            buckets += pairwise([*range(opens, closes, DAY), closes]) if opens < closes else ()
    return sorted(buckets)
