"""The least, the likely and the greatest cost of a request whose body has been read."""

from billing.errors import NotOfferedError
from billing.estimates.job import Job
from billing.estimates.outlook import Prospect, prospects
from billing.estimates.request_body import ENDPOINTS
from billing.pricing.card import RateCard
from billing.pricing.cost import Charge, Cost
from billing.reading.times import NEVER

USUAL_OUTPUT = 500
# One search added 8,000 to 20,000 input tokens in recorded responses, and most often under 10,000.
USUAL_SEARCH_CONTENT = 8_000
# Providers do not cache a shorter prompt.
SHORTEST_CACHED = 1_024

_NO_OUTPUT = ("The model writes nothing.",)
_AT_REQUEST_LIMIT = ("The output reaches the request's limit.",)


def bands_of(job: Job) -> tuple[Prospect, ...]:
    """What can apply in each band. Raises if even the fewest tokens cannot be served as asked."""
    bands = prospects(job.tariff, job.conditions, job.at, job.within)
    for band in bands:
        if job.tokens.low <= band.most:
            break
    if band.refusal:
        raise NotOfferedError(band.refusal)
    return bands


def floor(job: Job, bands: tuple[Prospect, ...]) -> Cost:
    least, _, most, _ = job.tokens
    best = None
    for band in bands:
        if band.most < least:
            continue
        if most is not None and band.least > most and job.hosted.passes == 1:
            break
        tokens = least if least > band.least else band.least
        for card, since, meters, _, reasons in band.cheapest:
            at = since if since > job.at else job.at
            cost = _cost(card, {meters[0]: tokens}, at, reasons + _NO_OUTPUT)
            if best is None or cost.total < best.total:
                best = cost
    if best is None:
        raise NotOfferedError(bands[-1].unpriced[0])
    return best


def likely(job: Job, bands: tuple[Prospect, ...]) -> Cost:
    tokens, notes, quantities = job.tokens.expected, [], {}
    if job.hosted.fees:
        if bands[0].likely and job.hosted.fees[0] in bands[0].likely.rates:
            tokens = min(tokens + USUAL_SEARCH_CONTENT, _most_input(job)[0] or NEVER)
            quantities[job.hosted.fees[0]] = 1
            notes.append(f"One search is made, which adds {USUAL_SEARCH_CONTENT:,} input tokens.")
        else:
            notes.append("No search is made. The price of one is not known.")
    for band in bands:
        if tokens <= band.most:
            break
    if (card := band.likely) is None:
        raise NotOfferedError(band.refusal or band.unpriced[0])
    _add_likely_input(job, card, tokens, quantities, notes)
    quantities["output"] = _likely_output(job, notes)
    if job.unseen:
        notes.append(f"Input that the body does not show is left out: {', '.join(job.unseen)}.")
    return _cost(card, quantities, job.at, tuple(notes))


def ceiling(job: Job, bands: tuple[Prospect, ...]) -> Cost | tuple[str, ...]:
    """The greatest cost, or the reasons why there is none."""
    most, why_input = _most_input(job)
    output, why_output = _most_output(job)
    unbounded = job.hosted.unbounded
    if most is None or output is None:
        return unbounded + (why_input if most is None else ()) + (why_output if output is None else ())
    best = None
    for band in bands:
        if band.least > most:
            break
        if band.most < job.tokens.low:
            continue
        unbounded += band.unpriced
        if unbounded:
            continue
        tokens = most if most < band.most else band.most
        for card, since, (taken, given, fee), _, reasons in band.dearest:
            quantities = {taken: tokens, given: output}
            if job.hosted.calls:
                quantities[fee] = job.hosted.calls
            at = since if since > job.at else job.at
            cost = _cost(card, quantities, at, reasons + why_input + why_output)
            if best is None or cost.total > best.total:
                best = cost
    return tuple(dict.fromkeys(unbounded)) if unbounded or best is None else best


def _cost(card: RateCard, quantities: dict[str, int], at: int, reasons: tuple[str, ...]) -> Cost:
    return Cost((Charge(card, card.for_one_request(quantities), at, None, reasons),))


def _most_input(job: Job) -> tuple[int | None, tuple[str, ...]]:
    most, passes = job.tokens.high, job.hosted.passes
    if passes == 1 and most is not None and not job.unseen:
        return most, ()
    model = job.tariff.model
    if most is None or model.context_window is None:
        remedy = "give the exact count as `input_tokens`" if passes == 1 else "send no hosted tools"
        return None, (
            f"{model.id} has no `context_window` in its table to limit the input: add it, or {remedy}",
        )
    reasons = []
    if job.unseen:
        reasons.append(
            f"Input that the body does not show fills the context window: {', '.join(job.unseen)}."
        )
    if passes > 1:
        reasons.append(
            f"Hosted tools call the model {passes - 1:,} more time(s), each with a full context window."
        )
    return most + (passes - 1) * model.context_window, tuple(reasons)


def _most_output(job: Job) -> tuple[int | None, tuple[str, ...]]:
    model = job.tariff.model
    limit, most = job.output_limit, model.max_output_tokens or model.context_window
    reasons: tuple[str, ...] = _AT_REQUEST_LIMIT
    if limit is None or (most and limit > most):
        if most is None:
            return None, (f"nothing limits the output: set `{ENDPOINTS[job.endpoint].output_limits[0]}`",)
        limit = most
        reasons = (
            f"The output reaches the model's {'limit' if model.max_output_tokens else 'context window'}.",
        )
    if job.choices > 1:
        limit *= job.choices
        reasons += (f"So does each of the {job.choices:,} choices.",)
    if job.hosted.passes > 1 and job.endpoint == "messages":
        limit *= job.hosted.passes
        reasons += ("It does so in each call, as `max_tokens` limits only one.",)
    return limit, reasons


def _add_likely_input(
    job: Job, card: RateCard, tokens: int, quantities: dict[str, int], notes: list[str]
) -> None:
    inputs, rates, cached = job.conditions.inputs, card.rates, 0
    if job.cached_hint and "cache_read" in inputs and "cache_read" in rates:
        cached = quantities["cache_read"] = min(job.cached_hint, tokens)
    else:
        notes.append("Nothing is read from the cache.")
    write = inputs[-1]
    if tokens >= SHORTEST_CACHED and "write" in write and rates.get(write, 0) > rates.get("input", 0):
        quantities[write] = tokens - cached
        notes.append("Input that is not yet in the cache is written to it.")
    else:
        quantities["input"] = tokens - cached


def _likely_output(job: Job, notes: list[str]) -> int:
    output = job.output_hint
    if output is None:
        output = USUAL_OUTPUT * job.choices
    most = _most_output(job)[0]
    if most is not None and output >= most:
        output = most
        notes += ["The output reaches its limit."] if most else []
    elif job.output_hint is None:
        notes.append("The length of the output is a guess; pass `output_tokens` if you know better.")
    return output
