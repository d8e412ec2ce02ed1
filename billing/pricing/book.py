"""A set of tables and contracts, and the calls that price one request with it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from billing.errors import IncompleteError, TableError
from billing.meters import MAX_COUNT, Quantity, split, total_input
from billing.money import EXACT
from billing.pricing.card import RateCard
from billing.pricing.cost import Charge, Cost
from billing.pricing.directory import Directory
from billing.pricing.tariff import Tariff
from billing.pricing.usage import Usage
from billing.reading.files import PathLike
from billing.reading.times import DAY, EPOCH, When, to_instant
from billing.tables.loading import Document, open_documents
from billing.tables.records import digest_of

# Cards are remembered by stretches of about 48 days, for at most this many stretches and kinds of request.
STRETCH_BITS = 22
MAX_STRETCHES = 16_384
_Stretch = tuple[list[int], tuple[int, ...], list[RateCard | None]]
_multiply = EXACT.multiply
_new = object.__new__


class PriceBook:
    """Immutable and safe to share between threads: a race only works a cached value out twice."""

    def __init__(self, documents: Sequence[Document], frozen_at: int | None = None) -> None:
        self.documents = tuple(documents)
        self._directory = Directory(self.documents, frozen_at)
        self._stretches: dict[tuple[Any, ...], _Stretch] = {}
        self.contracts = self._directory.contracts
        problems = [
            problem
            for document in self.documents
            if document.is_contract
            for problem in document.yaml.report(self._directory.contract_faults(document))
        ]
        if problems:
            raise TableError(problems)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.documents, self._directory.frozen_at)

    def price(
        self,
        model: str,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        web_searches: int = 0,
        tier: str | None = None,
        at: When = None,
        provider: str | None = None,
        region: str | None = None,
        window: str | None = None,
        project: str | None = None,
        requested_tier: str | None = None,
        **counts: Quantity,
    ) -> Cost:
        """The cost of one request, served on `tier`, that started at `at` (now by default).

        `input_tokens` is the total input, with cache reads and writes. Other meters are named by their
        column, such as `cache_write_1h_tokens`.

        >>> print(billing.price("gpt-5.6-sol", input_tokens=300_000, tier="fast", at="2026-10-15"))
        $4.80
        """
        if type(at) is datetime and at.tzinfo is not None:
            since = at - EPOCH
            instant = since.days * DAY + since.seconds
        else:
            instant = to_instant(at)
        # The usual request is multiplied here, in integers, with no further call. This is worth a factor of
        # five. Any other request, and any with a fault, goes on to `cost`.
        try:
            fresh = input_tokens - cache_read_tokens - cache_write_tokens
            # Negative if any count is, too large if any is, and not an int unless all are.
            bits = (
                input_tokens | fresh | cache_read_tokens | cache_write_tokens | output_tokens | web_searches
            )
            if type(bits) is int and 0 <= bits <= MAX_COUNT and not counts and requested_tier is None:
                key = model, provider, tier, region, window, project, instant >> STRETCH_BITS
                try:
                    edges, thresholds, cards = self._stretches[key]
                except KeyError:
                    edges, thresholds, cards = self._remember(key)
                index = bisect_right(edges, instant) if edges else 0
                if thresholds and input_tokens > thresholds[0]:
                    index += (len(edges) + 1) * bisect_left(thresholds, input_tokens)
                card = cards[index]
                if card is None:
                    tariff = self.tariff(model, provider)
                    card = tariff.card(instant, input_tokens, tier, region, window, project)
                    cards[index] = card
                per_fresh, per_read, per_write, per_output, per_search, per_request, unit = card.whole
                units = per_request + fresh * per_fresh + output_tokens * per_output
                if cache_read_tokens:
                    units += cache_read_tokens * per_read
                if cache_write_tokens or web_searches:
                    units += cache_write_tokens * per_write + web_searches * per_search
                if units >= 0:
                    cost = _new(Cost)
                    cost.total = _multiply(units, unit)
                    cost._working = (
                        card, instant, (),
                        fresh, cache_read_tokens, cache_write_tokens, output_tokens, web_searches,
                    )  # fmt: skip
                    return cost
        except (TypeError, ValueError, ArithmeticError):
            pass
        counts.update(
            input_tokens=input_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
            output_tokens=output_tokens,
            web_searches=web_searches,
        )
        return self.cost(
            Usage(model, counts, provider, None, instant, tier, requested_tier, region, window, project)
        )

    def cost(self, usage: Usage) -> Cost:
        """The cost of a request and of all that was billed with it. With no time, it is priced as of now."""
        if usage.rejected:
            return Cost()
        at = to_instant(None) if usage.at is None else usage.at
        charges = [self._charge(usage, at)]
        for extra in usage.extra:
            inherited = extra._replace(provider=extra.provider or usage.provider, project=usage.project)
            charges.append(self._charge(inherited, at))
        cost = Cost(charges)
        if usage.incomplete:
            raise IncompleteError(f"{usage.incomplete}, so the cost is unknown; it is at least {cost}", cost)
        return cost

    def plus(self, *paths: PathLike) -> Self:
        """These tables and contracts with more on top."""
        return type(self)(
            [*self.documents, *open_documents(paths, loaded=self.documents)], self._directory.frozen_at
        )

    def as_of(self, at: When) -> Self:
        """The prices and terms of one instant, for every request. Schedules still follow the clock."""
        return type(self)(self.documents, to_instant(at))

    def without_contracts(self) -> Self:
        return type(self)(
            [document for document in self.documents if not document.is_contract], self._directory.frozen_at
        )

    def tariff(self, model: str, provider: str | None = None) -> Tariff:
        """The model of this id, alias or display name. With no provider, that is its maker's own API.

        >>> billing.Catalog.load().tariff("gemini/Gemini-2.5-Pro", "gemini").model.id
        'gemini-2.5-pro'
        """
        return self._directory.tariff(model, provider)

    def tariffs(self, provider: str | None = None) -> list[Tariff]:
        """Every model, by provider and id. This opens every table."""
        return self._directory.tariffs(provider)

    @property
    def providers(self) -> list[str]:
        return list(self._directory.providers)

    def provider_name(self, name: str) -> str:
        """Our id for a provider: `gemini` and `gcp.gemini` are `google`, unless a table declares them."""
        return self._directory.provider_name(name)

    def provider_of_host(self, host: str) -> str | None:
        """The provider that lists this host, or the host that it is a regional one of."""
        hosts = self._directory.hosts()
        return hosts.get(host.lower()) or hosts.get(host.lower().partition(".")[2])

    def region_of_host(self, host: str) -> str | None:
        """`eu` for `eu.api.openai.com`. The response does not say that it was served in a region."""
        hosts = self._directory.hosts()
        region, _, rest = host.lower().partition(".")
        return region if rest in hosts and host.lower() not in hosts else None

    @property
    def fingerprint(self) -> str:
        """One SHA-256 hash of every table and contract, wherever their files lie."""
        return digest_of("".join(document.digest for document in self.documents))

    def _charge(self, usage: Usage, at: int) -> Charge:
        model, counts, provider, _, _, tier, requested, region, window, project, stated, notes, _, _, _ = (
            usage
        )
        quantities = split(counts)
        tariff = self.tariff(model, provider)
        if requested is not None:
            requested = tariff.tier_name(requested)
            served, tier = tariff.tier_name(tier), tariff.billed_tier(tier, requested)
            if tier != served:
                notes += (f"The tier served was not reported, so the one asked for, {tier}, is used.",)
        card = tariff.card(at, total_input(quantities), tier, region, window, project)
        return Charge(card, card.for_one_request(quantities), at, requested, notes, stated)

    def _remember(self, key: tuple[Any, ...]) -> _Stretch:
        """A place for the card of each band and each span of time in a stretch, filled when first used."""
        tariff = self.tariff(key[0], key[1])
        edges = tariff.edges(key[-1] << STRETCH_BITS, key[-1] + 1 << STRETCH_BITS)
        if len(self._stretches) >= MAX_STRETCHES:
            self._stretches.clear()
        cards: list[RateCard | None] = [None] * ((len(edges) + 1) * (len(tariff.thresholds) + 1))
        return self._stretches.setdefault(key, (edges, tariff.thresholds, cards))
