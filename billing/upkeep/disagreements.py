"""Where a source's price is not that of a reviewed table, and the version that would follow the source."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from billing.errors import UnpricedError
from billing.meters import RATE_KEYS
from billing.money import EXACT, plain
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, Choice
from billing.pricing.rules import rate_card
from billing.pricing.tariff import Tariff
from billing.reading.times import NEVER, day_or_iso, iso, to_instant
from billing.tables.building import Data
from billing.tables.loading import BUNDLED
from billing.upkeep.importers.listing import Listing, rate_name, stated_rates, thresholds
from billing.upkeep.importers.sources import SourcePrices
from billing.upkeep.versions import exact_tariff
from billing.upkeep.writing import stated

# Those of the release. The reviewed tables were written in the knowledge of them.
KNOWN_FILE = BUNDLED / "imported" / "disagreements.txt"


class Disagreement(NamedTuple):
    """One rate of one model, from `start` up to `end`. `name` is what the source calls the model."""

    source: str
    provider: str
    model: str
    name: str
    subject: str
    ours: str
    theirs: str
    start: int
    end: int

    def __str__(self) -> str:
        """Only what the source says, so that it is the same line on any day."""
        return f"{self.source} {self.provider} {self.name}: {self.subject} {self.theirs}"

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        start, end = fields.pop("start"), fields.pop("end")
        return {**fields, "from": day_or_iso(start), "until": None if end == NEVER else day_or_iso(end)}


def reviewed_book(book: PriceBook, own_too: bool = False) -> PriceBook:
    tables = (each for each in book.documents if not each.is_contract and not each.imported)
    return PriceBook([table for table in tables if own_too or table.bundled])


def disagreements(source: str, prices: SourcePrices, book: PriceBook) -> list[Disagreement]:
    """From now on, for the rates that both have. A change that the source dates starts on its date."""
    now, providers = to_instant(None), book.providers
    found = []
    for listing in prices.priced:
        if listing.provider in providers and (tariff := exact_tariff(book, listing.id, listing.provider)):
            later = sorted({edge for edge in (*listing.periods, *tariff.changes) if edge > now})
            for at, end in pairwise([now, *later, NEVER]):
                if (version := tariff.version(at)) and (pricing := listing.pricing_at(at)):
                    dated = max(start for start in listing.periods if start <= at)
                    start = dated if at == now and dated > version.start else at
                    found += [
                        Disagreement(source, listing.provider, tariff.model.id, listing.id, *each, start, end)
                        for each in _differences(tariff, at, pricing)
                    ]
    return found


def proposed_models(
    found: list[Disagreement], listings: list[Listing], known: Collection[str]
) -> dict[str, Data]:
    """The `models` of a table that follows one source on one provider's disagreements.

    An alias that alone has a new price has probably moved to another model, so it gets no version.
    """
    models: dict[str, Any] = {}
    for model in dict.fromkeys(each.model for each in found):
        named = [listing for listing in listings if model in listing.names]
        own = [each for each in found if each.model == model and (not named or each.name == named[0].id)]
        for start, each in {each.start: each for each in own if each.name == own[0].name}.items():
            listing = next(listing for listing in listings if listing.id == each.name)
            pricing = listing.pricing_at(start) or {}
            # The reviewed regions and schedule go on, as do rates that the source is known to have wrong.
            version = {
                key: {
                    meter: rate
                    for meter, rate in pricing.get(key, {}).items()
                    if str(each._replace(subject=meter, theirs=plain(rate))) not in known
                }
                for key in RATE_KEYS
            }
            stamp = {"checked": iso(to_instant(None))[:10], "source": listing.source}
            has_no_band = any(other.subject == "bands" and other.start == start for other in own)
            models.setdefault(model, {"prices": []})["prices"].append(
                {"from": day_or_iso(start)}
                | stated(until=each.to_dict()["until"], **stamp, **version)
                | stated(bands=pricing.get("bands"), tiers=pricing.get("tiers"), drop=has_no_band and "bands")
            )
    return models


def _differences(tariff: Tariff, at: int, pricing: Data) -> Iterator[tuple[str, str, str]]:
    terms = tariff.terms(at)
    if terms.bands and not thresholds(pricing):
        yield "bands", ", ".join(f"above {above:,}" for above in terms.bands), "none"
    for place, rate in stated_rates(pricing).items():
        *scope, key, meter = place
        within = dict(zip(scope[::2], scope[1::2], strict=False))
        if key in RATE_KEYS and "regions" not in within:
            with suppress(UnpricedError):
                ours = rate_card(terms, Choice(within.get("tiers", STANDARD), within.get("bands"))).rates
                if meter in ours and (quoted := EXACT.scaleb(ours[meter], RATE_KEYS[key])) != rate:
                    yield rate_name(place), plain(quoted), plain(rate)
