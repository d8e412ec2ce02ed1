"""The projects whose prices can be imported, and one listing for each of their models."""

import re
from collections.abc import Callable, Iterable
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from billing.errors import InputError
from billing.meters import MAX_COUNT
from billing.upkeep.importers import genai_prices, litellm
from billing.upkeep.importers.listing import MALFORMED, Listing, Omission
from billing.upkeep.importers.providers import makes
from billing.upkeep.importers.regions import with_regions


class SourcePrices(NamedTuple):
    """What one source says, or several together. `label` names the source with its release or its file."""

    label: str
    listings: list[Listing]
    omissions: list[Omission]

    @property
    def priced(self) -> list[Listing]:
        return [listing for listing in self.listings if listing.priced]


class PriceSource(NamedTuple):
    name: str
    url: str  # where the package itself fetches newer prices
    credit: str
    # Of two imported tables the later by name wins, and genai-prices has the past prices that litellm lacks.
    file_prefix: str
    installed_data: Callable[[], object]
    listings: Callable[[object, str], Iterable[Listing | Omission]]

    def installed(self) -> SourcePrices:
        try:
            label = f"{self.name} {version(self.name)}"
        except PackageNotFoundError:
            raise InputError(
                f"{self.name} is not installed; run `pip install {self.name}`, "
                "or give its JSON file with --file"
            ) from None
        return self.read(self.installed_data(), label, where=label)

    def read(self, data: object, label: str, where: str) -> SourcePrices:
        listings, omissions = _one_listing_each(self.listings(data, where))
        listings = with_regions(listings)
        for listing in listings:
            listing.source = f"{label}, citing {listing.source}" if _is_name(listing.source) else label
            omissions += listing.omissions()
        prices = SourcePrices(label, listings, sorted(set(omissions)))
        if not prices.priced:
            example = f": {prices.omissions[0]}" if omissions else ""
            raise InputError(f"{where} has no model that can be imported{example}")
        return prices


GENAI_PRICES = PriceSource(
    "genai-prices",
    "https://genai-prices.pydantic.dev/v1/prices",
    "Pydantic Services Inc. and contributors, MIT licence, https://github.com/pydantic/genai-prices",
    "2-genai-prices",
    genai_prices.installed_data,
    genai_prices.listings,
)
LITELLM = PriceSource(
    "litellm",
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json",
    "Berri AI and contributors, MIT licence, https://github.com/BerriAI/litellm",
    "1-litellm",
    litellm.installed_data,
    litellm.listings,
)
SOURCES = {source.name: source for source in (GENAI_PRICES, LITELLM)}


def _one_listing_each(found: Iterable[Listing | Omission]) -> tuple[list[Listing], list[Omission]]:
    """One listing for each model, each name given to one model only, and what is left out."""
    kept: dict[tuple[str, str], Listing] = {}
    omissions = []
    for listing in found:
        if isinstance(listing, Omission):
            omissions.append(listing)
        elif not (re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", listing.provider) and _is_name(listing.id)):
            omissions.append(Omission(listing.provider, listing.id, True, MALFORMED, "name"))
        elif listing.provider == "openai" and not makes("openai", listing.id):
            omissions.append(Omission(listing.provider, listing.id, True, "only other providers serve it"))
        elif first := kept.get((listing.provider, listing.id)):
            first.aliases += listing.aliases
            if first.priced and listing.periods != first.periods:
                omissions.append(Omission(first.provider, first.id, False, "a second entry that differs"))
        else:
            kept[listing.provider, listing.id] = listing
    taken = set(kept)
    for listing in kept.values():
        names = dict.fromkeys((listing.provider, alias) for alias in listing.aliases if _is_name(alias))
        listing.aliases = [name[1] for name in names if name not in taken]
        taken.update(names)
        listing.facts = {key: fact for key, fact in listing.facts.items() if _is_fact(fact)}
    return list(kept.values()), omissions


def _is_name(text: str) -> bool:
    return 0 < len(text) <= 200 and text.isprintable() and text == text.strip() != "<<"


def _is_fact(value: object) -> bool:
    """A display name or a size that makes no sense is no reason to lose the model's prices."""
    return _is_name(value) if isinstance(value, str) else isinstance(value, int) and 0 < value <= MAX_COUNT
