"""The rules in force for one model at one instant, with no time logic left in them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from operator import attrgetter
from typing import Self, TypeVar

from billing.meters import METERS
from billing.money import EXACT
from billing.tables.records import Band, ByMeter, Model, Region, Term, Tier, Version
from billing.tables.schedule import Schedule

Priced = TypeVar("Priced", Band, Tier, Region)
# In place of a rate that was set for another list price. Whatever is worked out from it is outdated too.
OUTDATED = Decimal("NaN")
_RULES = attrgetter("bands", "tiers", "regions", "windows", "schedule")


@dataclass(frozen=True, eq=False)
class Terms:
    model: Model
    version: Version
    rates: ByMeter
    times_input: ByMeter
    bands: Mapping[int, Band]
    tiers: Mapping[str, Tier]  # besides the standard one
    regions: Mapping[str, Region]
    windows: Mapping[str, ByMeter]
    schedule: Schedule | None
    contract: tuple[Term, ...]  # where two set the same thing, the later wins
    assumptions: tuple[str, ...]
    kept: frozenset[str] = frozenset()  # token meters whose rate is an older one, beside rates that changed

    def with_derived(self, rates: ByMeter) -> ByMeter:
        """Wherever `input` is given a rate, the meters priced as multiples of it follow."""
        if "input" not in rates:
            return rates
        derived = {meter: EXACT.multiply(rates["input"], times) for meter, times in self.times_input.items()}
        return {**derived, **rates}

    def changed_by(self, rates: ByMeter) -> set[str]:
        """The meters on which these differ from the list rates."""
        listed = self.with_derived(self.rates)
        return {meter for meter in METERS if rates.get(meter) != listed.get(meter)}

    def outdated_for(self, meters: set[str]) -> Self:
        """When a list rate changes, factors still hold, but a rate of a band, tier or region may not."""

        def outdated(priced: Priced) -> Priced:
            return priced._replace(
                rates={**priced.rates, **dict.fromkeys(meters & set(priced.rates), OUTDATED)}
            )

        def in_bands(bands: Mapping[int, Band]) -> dict[int, Band]:
            return {above: outdated(band) for above, band in bands.items()}

        return replace(
            self,
            bands=in_bands(self.bands),
            tiers={
                name: outdated(tier)._replace(bands=in_bands(tier.bands)) for name, tier in self.tiers.items()
            },
            regions={name: outdated(region) for name, region in self.regions.items()},
        )

    def band_for(self, input_tokens: int, tier: str) -> int | None:
        """The highest threshold that this total input is strictly above."""
        thresholds = [*self.bands, *(self.tiers[tier].bands if tier in self.tiers else ())]
        return max((above for above in thresholds if input_tokens > above), default=None)

    def contract_for(self, tier: str, project: str | None) -> list[Term]:
        return [term for term in self._of_project(project) if not term.tiers or tier in term.tiers]

    def default_tier(self, project: str | None) -> str | None:
        """The project's default, if this model offers it."""
        defaults = [term.default_tier for term in self._of_project(project) if term.default_tier]
        return defaults[-1] if defaults and defaults[-1] in self.tiers else None

    def _of_project(self, project: str | None) -> list[Term]:
        return [term for term in self.contract if not term.projects or project in term.projects]


def terms_at(model: Model, version: Version, contract: Iterable[Term], at: int) -> Terms:
    """Lay the version's layers on top of each other. A later one wins by meter, threshold or name."""
    layers = [layer for layer in version.layers if layer.start <= at < layer.end]
    rates: dict[str, Decimal] = {}
    times_input: dict[str, Decimal] = {}
    for layer in layers:
        rates = {meter: rate for meter, rate in rates.items() if meter not in layer.times_input}
        times_input = {meter: factor for meter, factor in times_input.items() if meter not in layer.rates}
        rates.update(layer.rates)
        times_input.update(layer.times_input)
    terms = Terms(
        model=model,
        version=version,
        rates=rates,
        times_input=times_input,
        bands={above: band for layer in layers for above, band in layer.bands.items()},
        tiers={name: tier for layer in layers for name, tier in layer.tiers.items()},
        regions={name: region for layer in layers for name, region in layer.regions.items()},
        windows={name: factors for layer in layers for name, factors in layer.windows.items()},
        schedule=next((layer.schedule for layer in reversed(layers) if layer.schedule), None),
        contract=tuple(term for term in contract if term.start <= at < term.end),
        assumptions=tuple(layer.assumes for layer in layers if layer.assumes),
    )
    if not version.beneath:
        return terms
    dropped = {name for layer in layers for name in layer.dropped}
    started = [each for each in version.beneath if each.start <= at]
    in_force = [each for each in started if at < each.end]
    beneath = (in_force or started or version.beneath[:1])[-1]
    # A version for another time or currency still has the model's rules, but not its rates.
    keeps_rates = bool(in_force) and beneath.currency == version.currency
    return _on_top_of(terms_at(model, beneath, (), at), terms, dropped, keeps_rates)


def _on_top_of(old: Terms, new: Terms, dropped: set[str], keeps_rates: bool) -> Terms:
    """`new`, with all that `old` has and `new` neither mentions nor drops."""
    gone = {*dropped, *new.rates, *new.times_input}
    rates = {meter: rate for meter, rate in old.rates.items() if keeps_rates and meter not in gone}
    times_input = {meter: times for meter, times in old.times_input.items() if meter not in gone}
    new = replace(new, rates={**rates, **new.rates}, times_input={**times_input, **new.times_input})
    changed = old.changed_by(new.with_derived(new.rates)) if keeps_rates else set(METERS)
    old = old.outdated_for(changed)
    if new.bands or "bands" in dropped:
        old = replace(
            old, bands={}, tiers={name: tier._replace(bands={}) for name, tier in old.tiers.items()}
        )
    older = rates if any(METERS[meter].is_tokens for meter in changed) else old.kept & set(rates)
    merged = replace(
        new,
        bands=new.bands or old.bands,
        tiers=new.tiers if "tiers" in dropped else {**old.tiers, **new.tiers},
        regions=new.regions if "regions" in dropped else {**old.regions, **new.regions},
        windows=new.windows if "completion_windows" in dropped else {**old.windows, **new.windows},
        schedule=new.schedule if "schedule" in dropped else new.schedule or old.schedule,
        kept=frozenset(meter for meter in older if METERS[meter].is_tokens),
    )
    keeps_any = rates or times_input or _RULES(merged) != _RULES(new)
    if keeps_any and (source := old.version.imported):
        note = (
            f"What {new.version.table} does not mention is imported from {source} and has not been reviewed."
        )
        return replace(merged, assumptions=(*new.assumptions, note))
    return merged
