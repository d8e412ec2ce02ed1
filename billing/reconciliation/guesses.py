"""Round percentages and unit prices that would account for a billed amount."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, lru_cache, reduce

from billing.meters import GROUPS, METERS
from billing.money import ONE, ZERO, add_up, plain, rounded
from billing.reconciliation.hypotheses import Hypothesis
from billing.reconciliation.pairs import Explanation, Pair, Part, value_of
from billing.reconciliation.prices import ROUGH, InferredTerm, UnitPrice, quoted_rate, with_term

COMMON_GUESSES = 8
LUCK = Decimal("0.05")
LARGEST_PERCENT = 1000
DEAREST_UNIT = 10**6
_PERCENT_STEPS = tuple(map(Decimal, ("5", "1", "0.5", "0.1", "0.01")))

Guess = tuple[InferredTerm, str | None]  # a term, and the only model that it applies to
Rounded = tuple[Decimal, Decimal]  # a round figure, and the chance that one so round fits by luck


def guessed_fits(pairs: Sequence[Pair], currency: str) -> Iterator[tuple[Pair, Hypothesis]]:
    """Round figures fit many amounts by luck, so a guess counts only if all its fits are unlikely."""
    hypothesis = cache(lambda guess: hypothesis_of(guess[0], guess[1], currency))
    own = {pair: dict(_guesses(pair)) for pair in pairs}
    counts = Counter(guess for chances in own.values() for guess in chances)
    common = [guess for guess, count in counts.most_common(COMMON_GUESSES) if count > 1]
    # A model's largest pair pins a percentage down best, so its guesses are tried on the smaller ones.
    largest = {pair.item.model: pair for pair in sorted(pairs, key=lambda pair: pair.billed)}
    leads = {model: [*own[pair], *_nearby_percents(pair)] for model, pair in largest.items()}
    fitted: dict[Guess, list[Pair]] = defaultdict(list)
    for pair in pairs:
        for guess in dict.fromkeys([*own[pair], *common, *leads[pair.item.model]]):
            if hypothesis(guess).fits(pair):
                fitted[guess].append(pair)
    tried = Counter(pair.item.model for pair in pairs)
    for guess, where in fitted.items():
        chances = (
            _chance(pair, hypothesis(guess), own[pair].get(guess), tried[pair.item.model], len(where))
            for pair in where
        )
        if reduce(ROUGH.multiply, chances, ONE) <= LUCK:
            yield from ((pair, hypothesis(guess)) for pair in where)


def _chance(pair: Pair, guess: Hypothesis, chance: Decimal | None, tried: int, fitted: int) -> Decimal:
    """How likely this guess is to fit this pair by luck, given that it fits `fitted` of those `tried`."""
    if chance is None:
        chance = ROUGH.divide(4 * pair.tolerance, abs(pair.residual))
    # A fit that needs no rounding tells more. So does a quantity that agrees, which leaves only the price.
    changes_all = all(guess(part.price) is not part.price for part in pair.parts)
    if changes_all and guess.change_in(pair) == pair.residual:
        chance /= 10
    if pair.billed_quantity is not None:
        chance /= 10
    # Even a residual of a cent has a sign, which tells if nearly all the open pairs share it.
    return min(ONE, min(chance, ONE / 2) * max(ROUGH.divide(tried, fitted), ONE))


def round_percent(change: Decimal, base: Decimal, tolerance: Decimal) -> Rounded | None:
    """The roundest percentage of `base` that is within `tolerance` of `change`."""
    if base <= 0:
        return None
    found = _roundest(ROUGH.divide(100 * change, base), ROUGH.divide(100 * tolerance, base), _PERCENT_STEPS)
    return found if found and found[0] and -100 < found[0] <= LARGEST_PERCENT else None


def _roundest(figure: Decimal, tolerance: Decimal, steps: Iterable[Decimal]) -> Rounded | None:
    for step in steps:
        nearest = rounded(figure / step, 0) * step
        if abs(nearest - figure) <= tolerance:
            return nearest, 2 * tolerance / step
    return None


def _guesses(pair: Pair) -> Iterator[tuple[Guess, Decimal]]:
    """A percentage on all of the pair, on its tokens or on one model's share; and one meter's own price."""
    parts = [part for part in pair.parts if part.price.rate]
    models = sorted({part.price.model for part in parts})
    meters = sorted({part.price.meter for part in parts})
    tokens = [meter for meter in meters if METERS[meter].is_tokens]
    groups = ["all", "tokens"] if tokens and tokens != meters else ["all"]
    whose = [None, *models] if tokens and len(models) > 1 else [None]
    for model in whose:
        for group in groups:
            own = (part for part in parts if model in (None, part.price.model))
            base = value_of(part for part in own if part.price.meter in GROUPS[group])
            if found := round_percent(pair.residual, base, pair.tolerance):
                yield (InferredTerm(found[0], GROUPS[group]), model), found[1] * len(whose) * len(groups)
    model = models[0] if tokens else None
    for meter in meters if len(whose) == 1 else ():
        if found := _round_rate(pair, meter, parts):
            yield (InferredTerm(None, (meter,), found[0].normalize()), model), found[1] * len(meters)


def _nearby_percents(pair: Pair) -> list[Guess]:
    """The half percents nearest to what the pair implies, if it is too coarse to single one out."""
    if not 0 < (base := value_of(pair.parts)) < pair.tolerance * 1000:
        return []
    halves = rounded(ROUGH.divide(200 * pair.residual, base), 0)
    return [
        (InferredTerm(each / 2), None) for each in (halves, halves - 1, halves + 1) if 0 < abs(each) < 200
    ]


def _round_rate(pair: Pair, meter: str, parts: Sequence[Part]) -> Rounded | None:
    """Cost is linear in one rate, so two trial rates give the one that was billed."""

    def cost_at(rate: Decimal) -> Decimal:
        return add_up(part.quantity * _rate_if(part.price, meter, rate) for part in parts)

    free = cost_at(ZERO)
    slope = cost_at(ONE) - free
    rate = ROUGH.divide(value_of(parts) + pair.residual - free, slope) if slope > 0 else ZERO
    if not 0 < rate < DEAREST_UNIT:
        return None
    steps = [ONE.scaleb(rate.adjusted() - digits) for digits in range(4)]
    return _roundest(rate, ROUGH.divide(pair.tolerance, slope), steps)


@lru_cache(maxsize=2**14)
def _rate_if(price: UnitPrice, meter: str, rate: Decimal) -> Decimal:
    """What the price comes to if `meter` has this base rate."""
    return (price.under(with_term(price.terms, InferredTerm(None, (meter,), rate))) or price).rate


def hypothesis_of(term: InferredTerm, model: str | None = None, currency: str = "USD") -> Hypothesis:
    if term.percent is not None:
        summary = f"Billed {plain(abs(term.percent))}% {'above' if term.percent > 0 else 'below'} our rates"
    else:
        rate = quoted_rate(term.rate or ZERO, term.meters[0], currency)
        summary = f"{METERS[term.meters[0]].label} billed at a base price of {rate}"
    why = Explanation("rate", summary, term=term, spans_models=term.percent is not None)
    return Hypothesis(why, lambda price: price.under(with_term(price.terms, term)), model)
