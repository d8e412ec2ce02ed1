"""The least, the expected and the greatest cost of a request, and the time at which it is cheapest."""

from decimal import Decimal

from billing.errors import NotOfferedError, UnpricedError
from billing.estimates.profile import RequestProfile
from billing.estimates.request_body import ENDPOINTS
from billing.pricing.card import RateCard
from billing.pricing.cost import Cost
from billing.reading.times import NEVER

USUAL_OUTPUT = 500
# One search added 8,000 to 20,000 input tokens in recorded responses, and most often under 10,000.
USUAL_SEARCH_CONTENT = 8_000
# Providers do not cache a shorter prompt.
SHORTEST_CACHED = 1_024


def floor(request: RequestProfile) -> Cost:
    least, _, most, _ = request.tokens
    best = None
    for band in request.bands:
        if band.most < least or (most is not None and band.least > most and request.hosted.passes == 1):
            continue
        for option in band.cheapest:
            quantities = {option.input_meter: max(least, band.least)}
            reasons = (*option.reasons, "The model writes nothing.")
            cost = _cost(option.card, quantities, max(option.since, request.at), reasons)
            if best is None or cost.total < best.total:
                best = cost
    if best is None:
        raise NotOfferedError(request.bands[-1].unpriced[0])
    return best


def expected_cost(request: RequestProfile) -> Cost:
    tokens, notes, quantities = request.tokens.expected, [], {}
    if request.hosted.fees:
        if request.bands[0].expected and request.hosted.fees[0] in request.bands[0].expected.rates:
            tokens = min(tokens + USUAL_SEARCH_CONTENT, _most_input(request)[0] or NEVER)
            quantities[request.hosted.fees[0]] = 1
            notes.append(f"One search is made, which adds {USUAL_SEARCH_CONTENT:,} input tokens.")
        else:
            notes.append("No search is made. The price of one is not known.")
    band = request.band_of(tokens)
    if band.expected is None:
        raise NotOfferedError(band.refusal or band.unpriced[0])
    _add_expected_input(request, band.expected, tokens, quantities, notes)
    quantities["output"] = _expected_output(request, notes)
    if request.unseen:
        notes.append(f"Input that the body does not show is left out: {', '.join(request.unseen)}.")
    return _cost(band.expected, quantities, request.at, tuple(notes))


def ceiling(request: RequestProfile) -> tuple[Cost | None, tuple[str, ...]]:
    """The greatest cost, or None and the reasons why there is none."""
    most, why_input = _most_input(request)
    output, why_output = _most_output(request)
    unbounded = request.hosted.unbounded
    if most is None or output is None:
        return None, unbounded + (why_input if most is None else ()) + (why_output if output is None else ())
    best = None
    for band in request.bands:
        if band.least > most or band.most < request.tokens.low:
            continue
        unbounded += band.unpriced
        for option in () if unbounded else band.dearest:
            quantities = {option.input_meter: min(most, band.most), option.output_meter: output}
            if request.hosted.calls:
                quantities[option.fee_meter] = request.hosted.calls
            reasons = option.reasons + why_input + why_output
            cost = _cost(option.card, quantities, max(option.since, request.at), reasons)
            if best is None or cost.total > best.total:
                best = cost
    return (None, tuple(dict.fromkeys(unbounded))) if unbounded else (best, ())


def cheapest_start(request: RequestProfile, deadline: int) -> int:
    """The first of the times before the deadline at which the expected cost is lowest."""
    starts = (request.at, *request.tariff.edges(request.at, deadline))
    totals = {at: total for at in starts if (total := expected_total_at(request, at)) is not None}
    return min(totals, key=totals.__getitem__, default=request.at)


def expected_total_at(request: RequestProfile, at: int) -> Decimal | None:
    """None if the request has no price at that time."""
    try:
        return expected_cost(request.changed(at=at, within=0)).total
    except UnpricedError:
        return None


def _cost(card: RateCard, quantities: dict[str, int], at: int, reasons: tuple[str, ...]) -> Cost:
    billed = card.for_one_request(quantities)
    return Cost(card.total_of(billed, at), card, billed, at, None, reasons)


def _most_input(request: RequestProfile) -> tuple[int | None, tuple[str, ...]]:
    most, passes = request.tokens.high, request.hosted.passes
    if passes == 1 and most is not None and not request.unseen:
        return most, ()
    model = request.model
    if most is None or model.context_window is None:
        remedy = "give the exact count as `input_tokens`" if passes == 1 else "send no hosted tools"
        return None, (
            f"{model.id} has no `context_window` in its table to limit the input: add it, or {remedy}",
        )
    reasons = []
    if request.unseen:
        reasons.append(
            f"Input that the body does not show fills the context window: {', '.join(request.unseen)}."
        )
    if passes > 1:
        reasons.append(
            f"Hosted tools call the model {passes - 1:,} more time(s), each with a full context window."
        )
    return most + (passes - 1) * model.context_window, tuple(reasons)


def _most_output(request: RequestProfile) -> tuple[int | None, tuple[str, ...]]:
    model = request.model
    limit, most = request.output_limit, model.max_output_tokens or model.context_window
    reasons: tuple[str, ...] = ("The output reaches the request's limit.",)
    if limit is None or (most and limit > most):
        if most is None:
            return None, (f"nothing limits the output: set `{ENDPOINTS[request.endpoint].output_limits[0]}`",)
        limit = most
        reached = "limit" if model.max_output_tokens else "context window"
        reasons = (f"The output reaches the model's {reached}.",)
    if request.choices > 1:
        limit *= request.choices
        reasons += (f"So does each of the {request.choices:,} choices.",)
    if request.hosted.passes > 1 and request.endpoint == "messages":
        limit *= request.hosted.passes
        reasons += ("It does so in each call, as `max_tokens` limits only one.",)
    return limit, reasons


def _add_expected_input(
    request: RequestProfile, card: RateCard, tokens: int, quantities: dict[str, int], notes: list[str]
) -> None:
    inputs, rates, cached = request.conditions.inputs, card.rates, 0
    if request.cached_hint and "cache_read" in inputs and "cache_read" in rates:
        cached = quantities["cache_read"] = min(request.cached_hint, tokens)
    else:
        notes.append("Nothing is read from the cache.")
    write = inputs[-1]
    if tokens >= SHORTEST_CACHED and "write" in write and rates.get(write, 0) > rates.get("input", 0):
        quantities[write] = tokens - cached
        notes.append("Input that is not yet in the cache is written to it.")
    else:
        quantities["input"] = tokens - cached


def _expected_output(request: RequestProfile, notes: list[str]) -> int:
    output = request.output_hint
    if output is None:
        output = USUAL_OUTPUT * request.choices
    most = _most_output(request)[0]
    if most is not None and output >= most:
        output = most
        if most:
            notes.append("The output reaches its limit.")
    elif request.output_hint is None:
        notes.append("The length of the output is a guess; pass `output_tokens` if you know better.")
    return output
