"""One HTTP attempt of a tracked client: estimate, reserve, then price, settle and log, exactly once."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from billing.budgets.budget import Budget, Hold, reserve_all
from billing.budgets.store import outside_transaction
from billing.errors import BillingError, UnpricedError
from billing.estimates.bounds import bands_of, ceiling, floor
from billing.estimates.job import Job, read_job
from billing.estimates.request_body import SERVICE_KEYS
from billing.logs.dialects import FORMAT
from billing.logs.flat import flat_row
from billing.money import ZERO, plain
from billing.pricing.book import PriceBook
from billing.pricing.cost import Cost
from billing.pricing.usage import Usage
from billing.reading.files import parse_json
from billing.sources.formats import REQUESTED_WINDOW
from billing.sources.paths import first_at
from billing.sources.reader import read_usage
from billing.sources.streams import Stream
from billing.tracking.in_flight import Gate
from billing.tracking.routes import UNBOUNDED, UNPRICED
from billing.tracking.usage_log import UsageLog, as_line

logger = logging.getLogger("billing")

# With these, something in between gave up waiting, and the model may have run all the same.
GAVE_UP_STATUSES = (408, 502, 504, 524)
MAX_AWAITED = 10_000


@dataclass(frozen=True)
class Tracking:
    """What `track` was asked for, and what a client shares with its copies."""

    book: PriceBook
    budgets: tuple[Budget, ...] = ()
    log: UsageLog | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    fallback: Decimal | None = None
    max_in_flight: int | Mapping[str, int] | None = None
    provider: str | None = None
    region: str | None = None
    project: str | None = None
    default_tier: str | None = None
    gates: dict[str, Gate] = field(default_factory=dict)
    # Background responses that are still running, by id.
    awaited: dict[str, "Call"] = field(default_factory=dict)


@dataclass
class Call:
    """`reserve` may refuse. Nothing after it raises: the caller's response comes first."""

    tracking: Tracking
    endpoint: str
    body: dict[str, Any] = field(repr=False)
    provider: str | None
    region: str | None
    project: str | None
    tags: Mapping[str, str]
    gate: Gate | None = None  # set while this call has a place in it
    holds: list[Hold] = field(default_factory=list)
    started: int = 0
    resumed: bool = False  # a later look at a background response
    _pid: int = field(default_factory=os.getpid)
    _ended: threading.Lock = field(default_factory=threading.Lock)

    @property
    def model(self) -> str:
        model = self.body.get("model")
        return model if isinstance(model, str) else ""

    def again(self) -> "Call":
        """A request that fetches or cancels this call's background response, and settles it if finished."""
        return replace(self, resumed=True, gate=None, _ended=threading.Lock())

    def find_gate(self) -> Gate | None:
        caps, gates = self.tracking.max_in_flight, self.tracking.gates
        if caps is None or self.resumed or not self.model:
            return None
        model = self._canonical(self.model)
        if not isinstance(caps, int):
            caps = min((cap for name, cap in caps.items() if self._canonical(name) == model), default=0)
        return (gates.get(model) or gates.setdefault(model, Gate(caps))) if caps else None

    def reserve(self) -> None:
        if self.resumed:
            return
        self.started = int(time.time())
        if self.tracking.budgets:
            self.holds = reserve_all(self.tracking.budgets, self._ceiling(), _note(self.model), self.started)

    def unsent(self) -> None:
        self._end(None, self._release)

    def refused(self, status: int) -> None:
        if status in GAVE_UP_STATUSES:
            self.lost(f"HTTP {status}")
        else:
            self._end(status, lambda: self._rejected(status))

    def lost(self, why: str) -> None:
        """The request may have run, and nothing tells what it used."""
        self._end(None, lambda: self._unknown(self._blank(), why))

    def served(self, response: bytes | Stream) -> None:
        self._end(200, lambda: self._price(response))

    def _canonical(self, model: str) -> str:
        try:
            return self.tracking.book.tariff(model, self.provider).model.id
        except BillingError:
            return model

    def _ceiling(self) -> Cost | Decimal:
        try:
            job = self._job(ceiling_only=True)
            high = ceiling(job, bands_of(job))
            if isinstance(high, Cost):
                return high
            raise UnpricedError(f"the request has no ceiling, because {'; and '.join(high)}")
        except BillingError as error:
            if self.tracking.fallback is not None:
                return self.tracking.fallback
            if isinstance(error, UnpricedError):
                way_out = "To send it anyway, give track(fallback=AMOUNT), the amount to hold for it"
                raise type(error)(f"not sent, as a budget needs its cost: {error}\n{way_out}") from None
            raise

    def _job(self, **options: Any) -> Job:
        if self.endpoint in (UNBOUNDED, UNPRICED):
            raise UnpricedError("only chat completions, responses, messages and embeddings can be estimated")
        return read_job(
            self.tracking.book,
            self.body,
            provider=self.provider,
            endpoint=self.endpoint,
            region=self.region,
            project=self.project,
            default_tier=self.tracking.default_tier,
            **options,
        )

    def _end(self, status: int | None, account: Callable[[], None]) -> None:
        def finish() -> None:
            try:
                self._safely("account for a request", account)
            finally:
                if self.gate:
                    self.gate.leave(status)

        # A forked child has a copy of its parent's open streams, and closes them as it exits.
        if self._pid == os.getpid() and self._ended.acquire(blocking=False):
            outside_transaction(finish)

    def _price(self, response: bytes | Stream) -> None:
        answer: Any = response
        try:
            if isinstance(response, bytes):
                answer = parse_json(response, "the response")
            usage = self._placed(read_usage(answer, self.body))
        except Exception as error:
            body = answer.body if isinstance(answer, Stream) else answer
            return self._unknown(self._blank(body), _reason(error), accepted=True)
        if usage.rejected:
            return self._rejected("rejected")
        if usage.incomplete:
            return self._unknown(usage, "it ended before its final usage was reported", accepted=True)
        try:
            cost = self.tracking.book.cost(usage)
        except Exception as error:
            self._write(usage, {})
            return self._expire(usage, _reason(error))
        self._write(usage, {"computed_cost": plain(cost.total)})
        for hold in self.holds:
            self._safely(f"settle hold {hold.id} at {cost.total:f}", hold.settle, cost)
            if cost.total > hold.amount:
                logger.warning("hold %s was for %s, and the request cost %s", hold.id, hold.amount, cost)
        self.tracking.awaited.pop(usage.id or "", None)

    def _rejected(self, status: int | str) -> None:
        if not self.resumed:
            self._write(self._blank(), {"status": status})
        self._release()

    def _release(self) -> None:
        if not self.resumed:
            for hold in self.holds:
                self._safely(f"release hold {hold.id}", hold.release)

    def _unknown(self, usage: Usage, why: str, accepted: bool = False) -> None:
        if self.resumed:
            return
        if accepted and not usage.counts.get("input_tokens"):
            usage = self._at_least(usage)
        least = self._cost_so_far(usage)
        self._write(usage, {"status": "incomplete", "floor": plain(least)})
        if self.body.get("background") and usage.id:
            self._await(usage.id)
        else:
            self._expire(usage, why, least)

    def _await(self, response_id: str) -> None:
        awaited = self.tracking.awaited
        # Only the settings are needed from now on, and none of the prompt.
        self.body = {key: self.body[key] for key in ("model", *SERVICE_KEYS) if key in self.body}
        awaited[response_id] = self
        if len(awaited) > MAX_AWAITED:
            awaited.pop(next(iter(awaited)), None)

    def _expire(self, usage: Usage, why: str, least: Decimal = ZERO) -> None:
        for hold in self.holds:
            self._safely(f"expire hold {hold.id}", hold.expire, _note(f"{usage.id or ''} ({why})"), least)
        kept = "".join(f"; hold {hold.id} counts as spent until corrected" for hold in self.holds)
        logger.warning("the cost of a request to %s is unknown%s: %s", _note(self.model), kept, why)

    def _at_least(self, usage: Usage) -> Usage:
        """With no counts reported, the floor is the cheapest way in which the input can have been billed."""
        try:
            job = self._job(at=usage.at or self.started, within=0)
            low = floor(job, bands_of(job))
        except BillingError:
            return usage
        quantities = low.charges[0].quantities
        tokens = sum(int(quantities.get(meter, 0)) for meter in ("input", "cache_read"))
        counts = {"input_tokens": tokens, "cache_read_tokens": quantities.get("cache_read", 0)}
        return usage.replace(counts=counts, tier=low.tier, requested_tier=None)

    def _cost_so_far(self, usage: Usage) -> Decimal:
        try:
            return self.tracking.book.cost(usage.replace(incomplete=None)).total
        except BillingError:
            return ZERO

    def _blank(self, response: Any = None) -> Usage:
        found = response.get("id") if isinstance(response, dict) else None
        window = first_at(self.body, REQUESTED_WINDOW)
        return self._placed(
            Usage(self.model, {}, id=found if isinstance(found, str) else None, window=window)
        )

    def _placed(self, usage: Usage) -> Usage:
        """Add what only the client knows."""
        unstated = usage.tier is None and usage.requested_tier in (None, "auto")
        return usage.replace(
            provider=self.provider,
            at=usage.at or self.started,
            tier=self.tracking.default_tier if unstated else usage.tier,
            region=usage.region or self.region,
            project=self.project,
        )

    def _write(self, usage: Usage, outcome: dict[str, Any]) -> None:
        if log := self.tracking.log:
            row = {"format": FORMAT, **flat_row(usage), **outcome}
            if self.tags:
                row["tags"] = self.tags
            try:
                log.append(row)
            except OSError as error:
                logger.error("could not append to %s (%s); the row is: %s", log.path, error, as_line(row))

    def _safely(self, what: str, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except Exception as error:
            logger.error("could not %s: %s", what, _reason(error))


def _reason(error: Exception) -> str:
    """Only this package's own messages are known not to quote a prompt."""
    return str(error) if isinstance(error, BillingError) else type(error).__name__


def _note(text: str) -> str:
    line = text.partition("\n")[0][:200]
    return (line if line.isprintable() else "".join(filter(str.isprintable, line))).strip()
