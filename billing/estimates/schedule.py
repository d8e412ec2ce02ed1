"""Prices that change with the time of day: the week ahead, and the cheapest time to send."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from billing.errors import InputError, UnpricedError
from billing.estimates.bounds import bands_of, likely
from billing.estimates.job import Job, read_job
from billing.meters import METERS
from billing.money import EXACT, plain, shown
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, RateCard
from billing.pricing.cost import Cost
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, LATEST, When, as_datetime, day_or_iso, iso, to_instant, zone
from billing.render.display import html_notes, html_table, text_table

LATEST_DEADLINE = 366 * DAY
# The input that a bare model name stands for.
USUAL_INPUT = 10_000


class Change(NamedTuple):
    at: datetime
    percent_off: Decimal | None  # None: no price is known from then on


class Week(NamedTuple):
    """A model's scheduled discount now, its next change of price, and the seven days from today."""

    model: str
    now: datetime
    percent_off: Decimal
    next_change: Change | None
    checked: str  # the day on which the schedule was last compared with its source
    grid: dict[time, list[Decimal | None]]  # from each time of day until the next, a percentage for each day

    @property
    def badge(self) -> str | None:
        """`−50% NOW`, or None at the list price."""
        return f"{_percent(self.percent_off)} NOW" if self.percent_off else None

    @property
    def has_discounts(self) -> bool:
        return any(percent for row in self.grid.values() for percent in row)

    def next_change_line(self) -> str:
        if self.next_change is None:
            return "Next change: none is known."
        at, percent = self.next_change
        what = "other rates" if percent == self.percent_off else _percent(percent)
        return f"Next change: {what} from {clock(at)}."

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The grid's header and rows, as text."""
        starts = [f"{start:%H:%M}" for start in self.grid]
        days = [f"{self.now.date() + timedelta(days):%a %d}" for days in range(7)]
        spans = zip(starts, [*starts[1:], "24:00"], self.grid.values(), strict=True)
        return [str(self.now.tzinfo), *days], [[f"{a}–{b}", *map(_percent, row)] for a, b, row in spans]

    def to_dict(self) -> dict[str, Any]:
        change = self.next_change
        return {
            "timezone": str(self.now.tzinfo),
            "percent_off": plain(self.percent_off),
            "badge": self.badge,
            "next_change": change
            and {"at": change.at.isoformat(), "percent_off": _plain(change.percent_off)},
            "days": [str(self.now.date() + timedelta(days)) for days in range(7)],
            "grid": [
                {"from": str(at), "percent_off": list(map(_plain, row))} for at, row in self.grid.items()
            ],
        }

    def __repr__(self) -> str:
        return "\n".join([self._title(), *self._notes(), text_table(*self.table())])

    def _repr_html_(self) -> str:
        return html_table(*self.table(), self._title()) + html_notes(self._notes())

    def _title(self) -> str:
        return f"{self.model}  {self.badge or 'list price now'}"

    def _notes(self) -> list[str]:
        return [self.next_change_line(), f"Last checked on {self.checked}."]


class CheapestTime(NamedTuple):
    """A request that starts from `start` up to, but not including, `end` is expected to cost `cost`."""

    start: datetime
    end: datetime
    cost: Cost
    cost_now: Cost

    @property
    def saving(self) -> Decimal:
        return EXACT.subtract(self.cost_now.total, self.cost.total)

    @property
    def notes(self) -> list[str]:
        lines = (f"{METERS[line.meter].label.lower()} {line.quantity:,}" for line in self.cost.lines)
        return [f"For {', '.join(lines) or 'no tokens'}.", *self.cost.assumptions]

    def to_dict(self) -> dict[str, Any]:
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "saving": plain(self.saving),
            "cost": self.cost.to_dict(),
            "cost_now": self.cost_now.to_dict(),
        }

    def __str__(self) -> str:
        if not self.saving:
            return f"Send now, for {self.cost}: no time before the deadline is cheaper."
        return (
            f"Send from {clock(self.start)} until {clock(self.end)}, for {self.cost} in place of "
            f"{self.cost_now} now. That saves {shown(self.saving, self.cost.currency)}."
        )

    def __repr__(self) -> str:
        return f"<CheapestTime {self.start.isoformat()}: {self.cost}, now {self.cost_now}>"

    def _repr_html_(self) -> str:
        rows = [("Now", self.cost_now), (clock(self.start), self.cost)]
        return html_table(("Sent", "Expected cost"), rows, str(self)) + html_notes(self.notes)


def week(
    book: PriceBook, model: str, provider: str | None = None, at: When = None, *, timezone: str | None = None
) -> Week:
    """The schedule around `at`, on the clock of `timezone` or else its own.

    >>> billing.week("deepseek/deepseek-v4.1-flash-ultrafast", at="2026-11-09T05:00Z").badge
    '−50% NOW'
    """
    tariff, instant = book.tariff(model, provider), to_instant(at)
    local = _local_zone(tariff, instant, timezone)
    now, card = as_datetime(instant, local), tariff.card(instant, tier=STANDARD)
    days = [now.date() + timedelta(days) for days in range(8)]

    def instant_of(day: date, start: time) -> int:
        return int(datetime.combine(day, start, local).timestamp())

    edges = tariff.edges(instant_of(days[0], time()), instant_of(days[7], time()))
    grid: dict[time, list[Decimal | None]] = {}
    for start in sorted({time(), *(as_datetime(edge, local).time() for edge in edges)}):
        row = [_percent_off(tariff, instant_of(day, start)) for day in days[:7]]
        if row != next(reversed(grid.values()), None):
            grid[start] = row
    change = _next_change(tariff, instant)
    next_change = None if change is None else Change(as_datetime(change, local), _percent_off(tariff, change))
    return Week(card.model, now, card.percent_off, next_change, day_or_iso(card.version.checked), grid)


def offered_cards(tariff: Tariff, at: int) -> list[RateCard]:
    """A card for each tier and band that has a price per request at that instant."""
    cards: list[RateCard] = []
    with suppress(UnpricedError):
        terms = tariff.terms(at)
        for tier in dict.fromkeys(
            [STANDARD, *terms.tiers, *(t for term in terms.contract for t in term.tiers)]
        ):
            for tokens in (0, *(above + 1 for above in tariff.thresholds)):
                with suppress(UnpricedError):
                    cards.append(tariff.card(at, tokens, tier))
    return list(dict.fromkeys(cards))


def cheapest_time(
    book: PriceBook,
    request: Any,
    before: When | timedelta,
    input_tokens: int | None = None,
    provider: str | None = None,
    at: When = None,
    *,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    default_tier: str | None = None,
    region: str | None = None,
    project: str | None = None,
    timezone: str | None = None,
) -> CheapestTime:
    """The first of the cheapest times from `at` until `before` to send a request body, or to call a model.

    >>> billing.cheapest_time("z-ai/glm-5.3-flash-ultrafast", timedelta(hours=12), at="2026-11-09T05:00Z")
    <CheapestTime 2026-11-10T00:00:00+09:00: $0.000175, now $0.000875>
    """
    if isinstance(request, str):
        request, input_tokens = {"model": request}, USUAL_INPUT if input_tokens is None else input_tokens
    job = read_job(
        book, request, input_tokens, provider, at, within=0, region=region, project=project,
        default_tier=default_tier, output_tokens=output_tokens, cached_tokens=cached_tokens,
    )  # fmt: skip
    deadline = job.at + int(before.total_seconds()) if isinstance(before, timedelta) else to_instant(before)
    if not job.at < deadline <= min(job.at + LATEST_DEADLINE, LATEST):
        raise InputError(
            f"the deadline must be after {iso(job.at)}, by at most {LATEST_DEADLINE // DAY} days"
        )
    now = _cost_at(job, job.at)
    start = cheapest_start(job, deadline)
    cost = _cost_at(job, start)
    end = next(
        (edge for edge in job.tariff.edges(start, deadline) if _total_at(job, edge) != cost.total), deadline
    )
    local = _local_zone(job.tariff, job.at, timezone)
    return CheapestTime(as_datetime(start, local), as_datetime(end, local), cost, now)


def cheapest_start(job: Job, deadline: int) -> int:
    totals = ((_total_at(job, at), at) for at in (job.at, *job.tariff.edges(job.at, deadline)))
    return min(((total, at) for total, at in totals if total is not None), default=(None, job.at))[1]


def _local_zone(tariff: Tariff, at: int, name: str | None) -> tzinfo:
    """The zone of that name, else the schedule's, else UTC."""
    schedule = tariff.terms(at).schedule
    return zone(name) if name else schedule.timezone if schedule else UTC


def clock(moment: datetime) -> str:
    """`Mon 2026-11-09 19:00 KST`."""
    return f"{moment:%a %Y-%m-%d %H:%M}{f':{moment:%S}' if moment.second else ''} {moment:%Z}"


def _next_change(tariff: Tariff, at: int) -> int | None:
    def rates(instant: int) -> list[Any]:
        return [(card.tier, card.band, card.rates) for card in offered_cards(tariff, instant)]

    now = rates(at)
    edges = (edge for days in (8 * DAY, LATEST_DEADLINE) for edge in tariff.edges(at, at + days))
    return next((edge for edge in edges if rates(edge) != now), None)


def _percent_off(tariff: Tariff, at: int) -> Decimal | None:
    return tariff.choice(at).percent_off if 0 <= at < LATEST and tariff.version(at) else None


def _percent(percent_off: Decimal | None) -> str:
    return "no price" if percent_off is None else f"−{plain(percent_off)}%" if percent_off else "list"


def _plain(percent_off: Decimal | None) -> str | None:
    return None if percent_off is None else plain(percent_off)


def _cost_at(job: Job, at: int) -> Cost:
    moved = replace(job, at=at, within=0)
    return likely(moved, bands_of(moved))


def _total_at(job: Job, at: int) -> Decimal | None:
    try:
        return _cost_at(job, at).total
    except UnpricedError:
        return None
