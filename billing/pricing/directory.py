"""Which tables hold a model, and what they say of it when laid on top of each other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from billing.errors import InputError, UnknownModelError, did_you_mean, quoted
from billing.pricing.tariff import Tariff
from billing.tables.building import build_facts, listed
from billing.tables.loading import Document
from billing.tables.names import model_key, provider_name, without_provider
from billing.tables.records import Contract, Model
from billing.tables.yaml_text import Place

MAX_NAMES = 16_384
_Found = tuple[str, str]  # a provider, and the id of a model there
_NO_TABLES: tuple[list[Document], ...] = ([], [], [], [])


class Directory:
    """Bundled tables come first, then the user's own. Imported ones count only where those are silent."""

    def __init__(self, documents: Sequence[Document], frozen_at: int | None) -> None:
        self.frozen_at = frozen_at
        tables = [document for document in documents if not document.is_contract]
        self.tables = sorted(tables, key=lambda table: table.level)
        self.providers = sorted({table.provider for table in tables})
        self.contracts = tuple(self._contract(document) for document in documents if document.is_contract)
        # The tables that answer for each provider, by level. With none named, a model is its maker's.
        self._levels: dict[str | None, tuple[list[Document], ...]] = {
            provider: ([], [], [], []) for provider in (None, *self.providers)
        }
        for table in tables:
            for provider in (table.provider,) if table.needs_provider else (table.provider, None):
                self._levels[provider][table.level].append(table)
        self._by_name: dict[tuple[str, str | None], Tariff] = {}
        self._by_id: dict[tuple[str, str], Tariff] = {}

    def provider_name(self, name: str) -> str:
        if not isinstance(name, str):
            raise InputError(f"a provider is a name, not {quoted(name)}")
        return provider_name(name, self.providers)

    @cached_property
    def hosts(self) -> dict[str, str]:
        return {
            host.lower(): table.provider
            for table in _weakest_first(self.tables)
            for host in listed(table.header.get("hosts"))
        }

    def tariff(self, model: str, provider: str | None = None) -> Tariff:
        if not isinstance(model, str) or not isinstance(provider, str | None):
            raise InputError(f"a model and a provider are names, not {quoted(model)} and {quoted(provider)}")
        if tariff := self._by_name.get((model, provider)):
            return tariff
        wanted = self.provider_name(provider) if provider else None
        if not (found := self._resolve(model, wanted)):
            raise UnknownModelError(self._unknown(model, wanted))
        if len(self._by_name) >= MAX_NAMES:
            self._by_name.clear()
        return self._by_name.setdefault((model, provider), self._tariff_of(*found))

    def tariffs(self, provider: str | None = None) -> Iterator[Tariff]:
        provider = provider and self.provider_name(provider)
        found = {
            self._find(model_id, table.provider)
            for table in self.tables
            if provider in (None, table.provider)
            for model_id in set(table.ids.values())
        }
        return (self._tariff_of(*key) for key in sorted(key for key in found if key))

    def contract_faults(self, document: Document) -> Iterator[tuple[Place, str]]:
        """A term that names nothing in the tables would silently never apply."""
        for index, term in enumerate(self._contract(document).terms):
            if term.provider not in self.providers:
                yield ("terms", index, "provider"), self._unknown_provider(term.provider)
                continue
            for model in term.models:
                if not self._find(model, term.provider):
                    yield ("terms", index, "models"), self._unknown(model, term.provider)
            for key, names in (("tiers", term.tiers), ("default_tier", listed(term.default_tier))):
                for name in names:
                    if name.lower() not in self._tiers(term.provider):
                        known = ", ".join(sorted(set(self._tiers(term.provider))))
                        cause = f"{term.provider} has no tier {quoted(name)}; it has {known}"
                        yield ("terms", index, key), cause

    def _contract(self, document: Document) -> Contract:
        contract = document.contract()
        terms = (term._replace(provider=self.provider_name(term.provider)) for term in contract.terms)
        return contract._replace(terms=tuple(terms))

    def _tiers(self, provider: str) -> Iterator[str]:
        """One at a time, so that a search for one of them opens few models."""
        yield from ("standard", "default", *self._names(provider, "tier_names"))
        for tariff in self.tariffs(provider):
            yield from tariff.tiers

    def _resolve(self, name: str, provider: str | None) -> _Found | None:
        """The name as it is written, and then without its provider's prefix."""
        bare = without_provider(name, provider, self.providers) if provider else name
        # No spelling in a bundled imported table comes before any spelling in another table.
        for levels in (slice(3), slice(3, 4)):
            for spelling in dict.fromkeys([name, bare]):
                found = self._find(spelling, provider, levels)
                if found := found or self._find_respelled(spelling, provider, levels):
                    return found
        return None

    def _find_respelled(self, name: str, provider: str | None, levels: slice) -> _Found | None:
        """The model with this id or alias in another spelling, or else with this display name."""
        key = model_key(name)
        *reviewed, imported = self._levels.get(provider, _NO_TABLES)[levels]
        for tables in ([*chain(*reviewed)], imported):
            matches = [self._find(each, provider) for table in tables for each in table.names_like(key)] or [
                self._find(each, table.provider) for table in tables for each in table.ids_displayed_as(key)
            ]
            found = sorted({match for match in matches if match})
            if len(found) > 1:
                models = " or ".join(f"{model_id} at {seller}" for seller, model_id in found)
                raise UnknownModelError(f"{quoted(name)} could be {models}; give the exact id and provider")
            if found:
                return found[0]
        return None

    def _find(self, name: str, provider: str | None, levels: slice = slice(4)) -> _Found | None:
        """The provider and the id of the model that has exactly this name or alias."""
        for level in self._levels.get(provider, _NO_TABLES)[levels]:
            found = {table.provider: model_id for table in level if (model_id := table.model_id(name))}
            if len(found) > 1:
                raise UnknownModelError(f"{quoted(name)} is sold by {' and '.join(found)}; name the provider")
            for seller, model_id in found.items():
                # A table may list under an id of its own what a table before it has as an alias.
                return (seller, model_id) if model_id == name else self._find(model_id, seller)
        return None

    def _tariff_of(self, provider: str, model_id: str) -> Tariff:
        if tariff := self._by_id.get((provider, model_id)):
            return tariff
        model = self._model(provider, model_id)
        terms = (term for contract in self.contracts for term in contract.terms if term.provider == provider)
        tariff = Tariff(
            model,
            terms,
            self._names(provider, "tier_names"),
            self._names(provider, "region_names"),
            self.frozen_at,
        )
        return self._by_id.setdefault((provider, model_id), tariff)

    def _model(self, provider: str, model_id: str) -> Model:
        model = Model(model_id, provider, ())
        bundled, own, imported, bundled_imported = self._levels[provider]
        unreviewed = [*bundled_imported, *imported]
        for table in bundled:
            model = _layered(model, table)
        for table in own:
            below, model = model, _layered(model, table)
            if added := model.versions[len(below.versions) :]:
                beneath = _or_imported(below, unreviewed).versions
                added = tuple(replace(version, beneath=beneath) for version in added)
                model = model._replace(versions=below.versions + added)
        return _or_imported(model, unreviewed)

    def _names(self, provider: str, key: str) -> dict[str, str]:
        return {
            str(name).lower(): str(meaning).lower()
            for table in _weakest_first(chain(*self._levels[provider]))
            if isinstance(table.header.get(key), dict)
            for name, meaning in table.header[key].items()
        }

    def _unknown(self, name: str, provider: str | None) -> str:
        if provider and provider not in self.providers:
            return self._unknown_provider(provider)
        subject = f"unknown model {quoted(name)}" + (f" at {provider}" if provider else "")
        if sellers := sorted({table.provider for table in self.tables if table.model_id(name)}):
            return f"{subject}; name its provider, which may be {' or '.join(sellers)}"
        near = (
            table for table in self.tables if (table.provider == provider if provider else table.level < 2)
        )
        hint = did_you_mean(name, (known for table in near for known in table.ids))
        return f"{subject}.{hint} {_MORE_PRICES}"

    def _unknown_provider(self, provider: str) -> str:
        return f"unknown provider {quoted(provider)}.{did_you_mean(provider, self.providers)} {_MORE_PRICES}"


_MORE_PRICES = (
    "For more models, run `billing prices import genai-prices -o DIR` or write a table, "
    "and load it with --tables, BILLING_TABLES or Catalog.load"
)


def _weakest_first(tables: Iterable[Document]) -> list[Document]:
    return sorted(tables, key=lambda table: (3, 2, 0, 1).index(table.level))


def _or_imported(model: Model, imported: Sequence[Document]) -> Model:
    """Two imported sources may disagree, so one of them is taken whole, for a model with no other price."""
    for table in () if model.versions else reversed(imported):
        if (priced := _layered(model, table)).versions:
            return priced._replace(imported=table.imported)
    return model


def _layered(model: Model, table: Document) -> Model:
    if table.provider != model.provider:
        return model
    for name in (model.id, *model.aliases):
        listed_as = table.model_id(name)
        if listed_as and listed_as in (model.id, *model.aliases):
            data = table.model(listed_as)
            return model._replace(
                versions=(*model.versions, *table.versions(listed_as)),
                aliases=tuple(dict.fromkeys((*model.aliases, *listed(data.get("aliases"))))),
                **build_facts(data),
            )
    return model
