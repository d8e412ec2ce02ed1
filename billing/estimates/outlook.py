"""The rate cards that could apply to a request that has not been sent yet."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from billing.errors import InputError, NotOfferedError, UnpricedError
from billing.meters import GROUPS
from billing.money import ZERO
from billing.pricing.card import STANDARD, RateCard
from billing.pricing.cost import is_downgrade
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, NEVER, day_or_iso, iso

LONGEST_HORIZON = 31 * DAY
FAST = "fast"
# Changes of price are looked up for this long at a time, and remembered.
_STRETCH = 64 * DAY
# A model with no rate for one of these does not report it apart from its other input.
_OPTIONAL_METERS = ("cache_read", "cache_write", "image_input", "image_cache_read", "audio_cache_read")


class Conditions(NamedTuple):
    """All that decides which cards and meters a request can meet, besides its time and its size."""

    tier: str | None  # None: the project's default
    default_tier: str | None  # None: as a contract says, else unknown
    region: str | None
    window: str | None
    project: str | None
    inputs: tuple[str, ...]  # the meters that its input may be billed on
    outputs: tuple[str, ...]  # those that it certainly needs a rate for
    fees: tuple[str, ...]


class Offer(NamedTuple):
    """A card with its cheapest, or its dearest, meter for each of input, output and tool calls."""

    card: RateCard
    since: int
    meters: tuple[str, str, str]
    rates: tuple[Decimal, ...]  # of those meters, and of the request itself
    reasons: tuple[str, ...]


class Prospect(NamedTuple):
    """What can apply to a total input from `least` to `most` tokens, between which no band starts."""

    least: int
    most: int
    likely: RateCard | None
    cheapest: list[Offer]
    dearest: list[Offer]
    unpriced: tuple[str, ...]  # why there is no ceiling
    refusal: str | None  # why the tier, region or window asked for is not to be had


def prospects(tariff: Tariff, conditions: Conditions, at: int, within: int) -> tuple[Prospect, ...]:
    """One for each band, for a request that starts from `at` to `within` seconds later."""
    starts = _period_starts(tariff, at // _STRETCH)
    periods = starts[bisect_right(starts, at) - 1 : bisect_right(starts, at + within)]
    try:
        return _prospects(tariff, conditions, periods)
    except UnpricedError:
        tariff.terms(at)  # the same error, with the caller's time in it
        raise
    except TypeError:
        raise InputError("a default tier, a region or a project must be a name") from None


@lru_cache(maxsize=1024)
def _period_starts(tariff: Tariff, stretch: int) -> tuple[int, ...]:
    start, end = stretch * _STRETCH, (stretch + 1) * _STRETCH + LONGEST_HORIZON
    stale = (version.checked + DAY for version in tariff.model.versions)
    return tuple(sorted({start, *tariff.edges(start, end), *(at for at in stale if start < at < end)}))


@lru_cache(maxsize=8192)
def _prospects(tariff: Tariff, conditions: Conditions, periods: tuple[int, ...]) -> tuple[Prospect, ...]:
    tariff.terms(periods[0])
    sizes = zip((0, *(above + 1 for above in tariff.thresholds)), (*tariff.thresholds, NEVER), strict=True)
    return tuple(_prospect(tariff, conditions, periods, least, most) for least, most in sizes)


def _prospect(tariff: Tariff, asked: Conditions, periods: Sequence[int], least: int, most: int) -> Prospect:
    cheapest: list[Offer] = []
    dearest: list[Offer] = []
    unpriced: list[str] = []
    likely = refusal = None
    for at in periods:
        if not tariff.version(at):
            unpriced.append(f"{tariff.model.id} has no known price from {iso(at)}: shorten `within`")
            continue
        first = at == periods[0]
        for number, (tier, why) in enumerate(_tiers(tariff, asked, at)):
            try:
                card = tariff.card(at, least, tier, asked.region, asked.window, asked.project)
            except NotOfferedError as error:
                if first and not refusal and (tier == STANDARD or (asked.tier and not number)):
                    refusal = str(error)
                continue
            if first and not likely:
                likely = card
            reasons = why if first else (*why, f"It is sent after the price change at {iso(at)}.")
            cheapest.append(_offer(card, at, asked, reasons, dearest=False))
            dearest.append(_ceiling_offer(tariff, card, at, least, asked, reasons))
            unpriced += _missing_rates(card, asked)
    if not likely:
        unpriced.append(refusal or f"{tariff.model.id} has no price on the project's default tier")
    return Prospect(
        least,
        most,
        likely,
        _best(cheapest, min),
        _best(dearest, max),
        tuple(dict.fromkeys(unpriced)),
        refusal,
    )


def _tiers(tariff: Tariff, asked: Conditions, at: int) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The tiers that may serve it, the likeliest first, each with its reason unless it was asked for."""
    terms = tariff.terms(at)
    tier = tariff.tier_name(asked.tier) or (STANDARD if tariff.window_name(asked.window) else None)
    if tier:
        yield tier, ()
    elif tier := tariff.tier_name(asked.default_tier) or terms.default_tier(asked.project):
        if tier not in (STANDARD, FAST):
            tariff.card(at, 0, tier)  # a mistyped default must not pass for standard
        yield tier, (f"It is served on the project's default tier, {tier}.",)
    else:
        yield STANDARD, ()
        if not any(term.default_tier for term in terms.contract_for(STANDARD, asked.project)):
            yield FAST, ("The request names no tier, and the project's default may be fast.",)
        return
    for slower in (FAST, STANDARD):
        if is_downgrade(tier, slower):
            yield slower, (f"It is downgraded from {tier} to {slower}.",)
    if tier in terms.tiers and terms.tiers[tier].prepaid:
        yield STANDARD, ("It overflows the prepaid capacity onto the standard tier.",)


def _ceiling_offer(
    tariff: Tariff, card: RateCard, at: int, least: int, asked: Conditions, reasons: tuple[str, ...]
) -> Offer:
    if card.percent_off > 0 and at >= card.version.checked + DAY:
        choice = tariff.choice(at, least, card.tier, asked.region, asked.window, asked.project)
        card = rate_card(tariff.terms(at), choice._replace(percent_off=ZERO))
        checked = day_or_iso(card.version.checked)
        reasons += (f"The scheduled discount is not counted on, as it was last checked on {checked}.",)
    return _offer(card, at, asked, reasons, dearest=True)


def _offer(card: RateCard, at: int, asked: Conditions, reasons: tuple[str, ...], dearest: bool) -> Offer:
    rates, pick = card.rates, max if dearest else min
    # A model that has a rate for images or speech may answer with them unasked.
    outputs = GROUPS["outputs"]
    taken, given, fee = (
        pick((meter for meter in meters if meter in rates), key=rates.__getitem__, default=usual)
        for meters, usual in ((asked.inputs, "input"), (outputs, "output"), (asked.fees, "web_search"))
    )
    if "cache" in taken:
        verb = "written to" if "write" in taken else "read from"
        reasons += (f"All of the input is {verb} the cache.",)
    each = tuple(rates.get(meter, ZERO) for meter in (taken, given, fee, "request"))
    return Offer(card, at, (taken, given, fee), each, reasons)


def _missing_rates(card: RateCard, asked: Conditions) -> Iterator[str]:
    for meter in (*asked.inputs, *asked.outputs, *asked.fees):
        if meter not in card.rates and meter not in _OPTIONAL_METERS:
            yield f"{card.model} at {card.provider} has no known {meter} rate: add one in a contract file"


def _best(offers: list[Offer], pick: Callable[[Decimal, Decimal], Decimal]) -> list[Offer]:
    """Drop each offer that another equals or beats on every rate. Nearly always, one is left."""

    def covers(one: Offer, other: Offer) -> bool:
        return tuple(map(pick, one.rates, other.rates)) == one.rates

    kept: list[Offer] = []
    for offer in offers:
        if not any(covers(earlier, offer) for earlier in kept):
            kept = [*(earlier for earlier in kept if not covers(offer, earlier)), offer]
    return kept
