"""Every pricing rule, once. Each takes the rates so far and gives the next steps of the trail."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from billing.errors import NotOfferedError, did_you_mean, quoted
from billing.meters import GROUPS, METERS
from billing.money import ONE, ZERO, exact, plain
from billing.pricing.card import STANDARD, Choice, RateCard, Step
from billing.pricing.terms import Terms
from billing.reading.times import day_or_iso
from billing.tables.records import Band, ByMeter, Region, Term, Tier

T = TypeVar("T")
_NO_BAND = Band(0, {}, {})
_AS_LISTED = Tier({}, {}, {})


@exact
def rate_card(terms: Terms, choice: Choice) -> RateCard:
    """Apply the rules in turn to the list rates. Raises `NotOfferedError` for what has no price."""
    steps = [Step("list", "List price", terms.with_derived(terms.rates))]
    if (region := terms.regions.get(choice.region or "")) and region.rates:
        changed = terms.changed_by(_in_region(steps[0].rates, region, terms))
        terms = replace(terms.outdated_for(changed), regions=terms.regions)
    tier = _tier_offered(terms, choice)
    for rule in (
        _own_rates,
        _region_rates,
        _long_context,
        _service_tier,
        _window,
        _region,
        _schedule,
        _percentages,
    ):
        steps += rule(steps[-1].rates, terms, choice)
    return RateCard(
        provider=terms.model.provider,
        model=terms.model.id,
        currency=terms.version.currency,
        tier=choice.tier,
        band=choice.band,
        percent_off=choice.percent_off,
        region=choice.region,
        window=choice.window,
        project=choice.project,
        prepaid=tier.prepaid,
        version=terms.version,
        rates=_known(steps[-1].rates),
        steps=tuple(step._replace(rates=_known(step.rates)) for step in steps),
        outdated=frozenset(steps[-1].rates.keys() - _known(steps[-1].rates).keys()),
        kept=terms.kept.difference(*(term.rates for term in terms.contract_for(choice.tier, choice.project))),
        schedule=terms.schedule,
        assumptions=tuple(_assumptions(terms, choice, tier)),
    )


def _own_rates(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """A contract's rates take the place of the list's. Those for one tier take the place of that tier's."""
    contract = terms.contract_for(choice.tier, choice.project)
    previews_priced = any(
        "web_search_preview" in each for each in (rates, *(term.rates for term in contract))
    )
    for term in contract:
        own = term.rates
        if "web_search" in own and not previews_priced:
            own = {**own, "web_search_preview": own["web_search"]}
        if term.tiers and choice.tier != STANDARD:
            own = _fees(own)
        if own:
            rates = {**rates, **terms.with_derived(own)}
            yield Step("contract", f"{_title(term)}: own rates for {', '.join(own)}", rates)


def _region_rates(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """A region's own rates take the place of the list's, so the factors of bands and tiers apply to them."""
    if (region := terms.regions.get(choice.region or "")) and region.rates:
        text = f"Region {choice.region}: {_change(rates, {}, region.rates)}"
        yield Step("region", text, _in_region(rates, region, terms))


def _in_region(rates: ByMeter, region: Region, terms: Terms) -> ByMeter:
    return {**(rates if region.factors else _fees(rates)), **terms.with_derived(region.rates)}


def _long_context(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """Above the threshold the whole request is repriced, on the meters that the band names and no others."""
    band = _band_reached(terms.bands, choice)
    if band is not _NO_BAND:
        own = terms.with_derived(band.rates)
        change = _change(rates, band.factors, own)
        text = f"Long context, total input above {band.above:,} tokens: {change}"
        yield Step("band", text, {**_scaled(rates, band.factors), **own})


def _service_tier(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """A tier multiplies the rates or has its own. A fee that it does not name stays as it is."""
    if choice.tier == STANDARD:
        return
    tier = _tier_offered(terms, choice)
    # Media that a tier does not name have no price in it.
    rates = {
        meter: rate for meter, rate in rates.items() if meter in tier.factors or meter not in GROUPS["media"]
    }
    fees = _fees(rates)
    if tier.prepaid:
        text = f"{choice.tier.title()} tier: tokens draw on prepaid capacity"
        yield Step("tier", text, {**dict.fromkeys(rates, ZERO), **fees})
        return
    band = _band_reached(terms.bands, choice)
    own = _scaled(terms.with_derived(tier.rates), band.factors)
    priced = {**(_scaled(rates, tier.factors) if tier.factors else fees), **own}
    # When the tier and the band both have a rate of their own, neither says what the two come to together.
    for meter in own.keys() & terms.with_derived(band.rates).keys():
        del priced[meter]
    in_band = terms.with_derived(_band_reached(tier.bands, choice).rates)
    change = _change(rates, tier.factors, {**own, **in_band})
    yield Step("tier", f"{choice.tier.title()} tier: {change}", {**priced, **in_band})


def _window(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """A background request that may wait costs less, on the standard tier only."""
    if choice.window:
        factors = _offered("completion window", choice.window, terms.windows, terms)
        if choice.tier != STANDARD:
            raise NotOfferedError(f"{_subject(terms)} has completion windows on the standard tier only")
        text = f"Completion window of {choice.window}: {_change(rates, factors)}"
        yield Step("window", text, _scaled(rates, factors))


def _region(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    if choice.region:
        region = _offered("region", choice.region, terms.regions, terms)
        own = terms.with_derived(region.rates)
        if factors := {meter: factor for meter, factor in region.factors.items() if meter not in own}:
            yield Step(
                "region", f"Region {choice.region}: {_change(rates, factors)}", _scaled(rates, factors)
            )


def _schedule(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """The time of day takes a percentage off tokens, or off the meters that the schedule names."""
    if choice.percent_off:
        meters = terms.schedule.meters if terms.schedule else GROUPS["tokens"]
        factors = dict.fromkeys(meters, ONE - choice.percent_off / 100)
        text = f"Scheduled discount of {plain(choice.percent_off)}%: {_change(rates, factors)}"
        yield Step("schedule", text, _scaled(rates, factors))


def _percentages(rates: ByMeter, terms: Terms, choice: Choice) -> Iterator[Step]:
    """A contract's discounts and fees come last, and multiply."""
    for term in terms.contract_for(choice.tier, choice.project):
        if term.percent:
            factors = dict.fromkeys(term.meters, ONE + term.percent / 100)
            rates = _scaled(rates, factors)
            percent = f"{plain(abs(term.percent))}% {'off' if term.percent < 0 else 'on top'}"
            yield Step("contract", f"{_title(term)}, {percent}: {_change(rates, factors)}", rates)


def _tier_offered(terms: Terms, choice: Choice) -> Tier:
    if choice.tier == STANDARD:
        return _AS_LISTED
    tier = terms.tiers.get(choice.tier, _AS_LISTED)
    own = {
        meter: rate
        for term in terms.contract_for(choice.tier, choice.project)
        for meter, rate in term.rates.items()
        if term.tiers and (METERS[meter].kind != "fee" or meter in {*tier.rates, *tier.factors})
    }
    if own:
        tier = tier._replace(rates={**tier.rates, **own}, prepaid=False, unpriced=None)
    else:
        tier = _offered("tier", choice.tier, {STANDARD: _AS_LISTED, **terms.tiers}, terms)
    subject = f"the {choice.tier} tier of {_subject(terms)}"
    if tier.unpriced:
        raise NotOfferedError(
            f"{subject} has no known price: {tier.unpriced.rstrip('.')}. "
            f"Give your rates in a contract term with `tiers: [{choice.tier}]`"
        )
    if choice.region in tier.not_in:
        raise NotOfferedError(f"{subject} is not offered in region {choice.region}; use another tier")
    if choice.band and not tier.long_context:
        raise NotOfferedError(
            f"{subject} has no price above {choice.band:,} input tokens; send less or use another tier"
        )
    return tier


def _offered(what: str, name: str, offered: Mapping[str, T], terms: Terms) -> T:
    if name not in offered:
        others = f"it has {', '.join(offered) or 'none'}."
        if what == "region":  # the price of another region, or of none, may be too low
            others += " Add this one in a table of your own"
        else:
            others += did_you_mean(name, offered) if offered else f" Leave the {what} out."
        raise NotOfferedError(
            f"{_subject(terms)} has no price for the {what} {quoted(name)} at that time; {others}"
        )
    return offered[name]


def _assumptions(terms: Terms, choice: Choice, tier: Tier) -> Iterator[str]:
    yield from terms.assumptions
    if terms.model.imported:
        yield f"The price is imported from {terms.model.imported} and has not been reviewed."
    if tier.assumes:
        yield tier.assumes
    if tier.prepaid:
        yield f"The {choice.tier} tier is paid for in advance. The price of that capacity is not included."
    if choice.by_default:
        yield f"No tier was given, so the project's default, {choice.tier}, is used."
    contracted = {
        meter
        for term in terms.contract_for(choice.tier, choice.project)
        if not term.tiers
        for meter in term.rates
    }
    published = {*_band_reached(terms.bands, choice).rates, *terms.tiers.get(choice.tier, _AS_LISTED).rates}
    region = terms.regions.get(choice.region or "")
    if meters := sorted(contracted.intersection(region.rates if region else ())):
        yield f"This region has its own rates for {', '.join(meters)}, used in place of the contract's."
    if meters := sorted(contracted & published):
        yield f"This band or tier has its own rates for {', '.join(meters)}, used in place of the contract's."


def _band_reached(bands: Mapping[int, Band], choice: Choice) -> Band:
    reached = [above for above in bands if above <= (choice.band or 0)]
    return bands[max(reached)] if reached else _NO_BAND


def _scaled(rates: ByMeter, factors: ByMeter) -> dict[str, Decimal]:
    return {meter: rate * factors.get(meter, ONE) for meter, rate in rates.items()}


def _fees(rates: ByMeter) -> dict[str, Decimal]:
    return {meter: rate for meter, rate in rates.items() if METERS[meter].kind == "fee"}


def _known(rates: ByMeter) -> dict[str, Decimal]:
    return {meter: rate for meter, rate in rates.items() if not rate.is_nan()}


def _change(rates: ByMeter, factors: ByMeter, own: Collection[str] = ()) -> str:
    """What a rule does to the meters that have a rate, in the table's own words: `inputs ×2, output ×1.5`."""
    left = {meter: factors[meter] for meter in rates if factors.get(meter, ONE) != ONE and meter not in own}
    parts = []
    for name in ("tokens", "inputs", "outputs", "media", "fees"):
        meters = [meter for meter in GROUPS[name] if meter in rates]
        if len(meters) > 1 and all(meter in left and left[meter] == left[meters[0]] for meter in meters):
            parts.append(f"{name} ×{plain(left[meters[0]])}")
            left = {meter: factor for meter, factor in left.items() if meter not in meters}
    parts += [f"{meter} ×{plain(left[meter])}" for meter in METERS if meter in left]
    if own:
        parts.append(f"own rates for {', '.join(meter for meter in METERS if meter in own)}")
    return ", ".join(parts) or "no change"


def _title(term: Term) -> str:
    name = f", {term.name}" if term.name else ""
    return f"Contract {term.contract}{name} (from {day_or_iso(term.start)})"


def _subject(terms: Terms) -> str:
    return f"{terms.model.id} at {terms.model.provider}"
