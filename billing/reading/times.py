"""Points in time. Inside the package they are whole Unix seconds."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from billing.errors import InputError, did_you_mean, quoted

DAY = 86_400
# Bounds for spans that are open at one end.
ALWAYS = -(2**62)
NEVER = 2**62
# 2200-01-01. A later request time is a mistake, usually milliseconds read as seconds.
LATEST = 7_258_118_400

When = datetime | str | int | None
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_instant(at: When) -> int:
    """Read an aware datetime, ISO 8601 with an offset, a date (00:00 UTC) or Unix seconds. None is now."""
    if type(at) is int:
        return at
    if at is None:
        return int(time.time())
    moment = at
    if isinstance(at, str):
        text = at.strip().upper()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _written_date(at.strip())
        if len(text) <= len("2026-11-09"):
            moment = moment.replace(tzinfo=UTC)
    if not isinstance(moment, datetime) or moment != moment:  # pandas' NaT is a datetime
        raise InputError(f"a time must be an aware datetime or an ISO 8601 string, not {quoted(at)}")
    if moment.utcoffset() is None:
        raise InputError(f"the time {quoted(at)} has no UTC offset; add one, such as Z or +09:00")
    return math.floor(moment.timestamp())


def _written_date(text: str) -> datetime:
    """A whole date in another spelling, such as `9 Nov 2026`, if it can mean only one day."""
    from dateutil import parser

    fix = "write it as 2026-11-09, or as 2026-11-09T14:00:00Z with a time"
    readings = set()
    if re.fullmatch(r"[\w ,./-]{8,30}", text) and re.search(r"\b\d{4}\b", text):
        with suppress(ValueError, OverflowError):
            # A part that the text leaves out is filled from the default, and so makes two readings.
            readings = {
                parser.parse(
                    text, default=default, dayfirst=dayfirst and not text[:4].isdigit(), ignoretz=True
                )
                for default, dayfirst in ((EPOCH, False), (EPOCH + timedelta(days=400), True))
            }
    if len(readings) > 1:
        raise InputError(f"{quoted(text)} could mean more than one day; {fix}")
    if not readings or (moment := readings.pop()).time() != EPOCH.time():
        raise InputError(f"{quoted(text)} is not an ISO 8601 time; {fix}")
    return moment


def as_datetime(instant: int, timezone: tzinfo = UTC) -> datetime:
    return (EPOCH + timedelta(seconds=instant)).astimezone(timezone)


def iso(instant: int) -> str:
    """`2026-11-09T05:00:00Z`."""
    return as_datetime(instant).isoformat().replace("+00:00", "Z")


def day_or_iso(instant: int) -> str:
    """As tables write it: the bare date at 00:00 UTC, the whole time otherwise."""
    return iso(instant).removesuffix("T00:00:00Z")


def zone(name: str) -> tzinfo:
    """The IANA time zone of that name, in any letter case."""
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        known = {key.lower(): key for key in zoneinfo.available_timezones()}
    if key := known.get(str(name).strip().lower()):
        return zoneinfo.ZoneInfo(key)
    hint = did_you_mean(str(name), known.values())
    raise InputError(f"unknown time zone {quoted(name)}; use an IANA name such as Asia/Seoul.{hint}")
