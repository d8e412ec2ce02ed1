"""Changes to a request that would cost less, each priced by estimating the changed request."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from billing.errors import UnpricedError
from billing.estimates.bounds import bands_of, ceiling, likely
from billing.estimates.job import Job
from billing.estimates.prompt import TokenCount
from billing.estimates.request_body import ENDPOINTS
from billing.estimates.schedule import cheapest_start
from billing.money import EXACT, shown
from billing.pricing.card import STANDARD
from billing.pricing.cost import Cost, is_downgrade
from billing.reading.times import DAY, iso

_SUGGESTED_OUTPUT_LIMIT = 4_000


def advice(job: Job, expected: Cost, high: Cost | None) -> Iterator[str]:
    for sentence, changed in _cheaper_requests(job, expected):
        if saving := _saving(expected, changed, likely):
            yield f"{sentence} saves {saving}."
    for sentence, changed in _tighter_requests(job):
        if high and (saving := _saving(high, changed, ceiling)):
            yield f"{sentence} lowers the ceiling by {saving}."


def _cheaper_requests(job: Job, expected: Cost) -> Iterator[tuple[str, Job]]:
    card = expected.charges[0].card
    if card.band and (over := job.tokens.expected - card.band) > 0:
        about = "" if job.tokens.method == "given" else "about "
        text = f"The input is {about}{over:,} tokens over the band at {card.band:,}; trimming"
        yield text, _with_input(job, card.band)
    if job.endpoint != "messages" and card.tier == STANDARD:
        yield 'If it can wait, `service_tier: "flex"`', _on_tier(job, "flex")
    if is_downgrade(card.tier, STANDARD):
        yield "The standard tier", _on_tier(job, STANDARD)
    start = cheapest_start(job, job.at + DAY)
    yield f"Sending at {iso(start)}", replace(job, at=start)


def _tighter_requests(job: Job) -> Iterator[tuple[str, Job]]:
    if job.output_limit is None:
        limit = max(_SUGGESTED_OUTPUT_LIMIT, job.output_hint or 0)
        yield f"`{ENDPOINTS[job.endpoint].output_limits[0]}: {limit}`", replace(job, output_limit=limit)
    if job.conditions.tier is None:
        yield '`service_tier: "default"`', _on_tier(job, STANDARD)
    if job.tokens.method == "bytes" and not job.unseen:
        yield "An exact count as `input_tokens`, if it is as expected,", _with_input(job, job.tokens.expected)


def _on_tier(job: Job, tier: str) -> Job:
    return replace(job, conditions=job.conditions._replace(tier=tier))


def _with_input(job: Job, tokens: int) -> Job:
    return replace(job, tokens=TokenCount(tokens, tokens, tokens, "given"))


def _saving(before: Cost, job: Job, price: Callable[[Job, Any], Cost | tuple[str, ...]]) -> str | None:
    try:
        after = price(job, bands_of(job))
    except UnpricedError:
        return None
    if not isinstance(after, Cost) or after.currency != before.currency or after.total >= before.total:
        return None
    return shown(EXACT.subtract(before.total, after.total), before.currency)
