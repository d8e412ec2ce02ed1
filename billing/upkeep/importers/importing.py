"""A source's listings written out as price tables, with a list of all that was left out."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from billing.errors import InputError, quoted
from billing.meters import MAX_COUNT
from billing.pricing.book import PriceBook
from billing.reading.files import PathLike, parse_json, read_text, replacing
from billing.reading.times import to_instant
from billing.render.report import Column, Report, Table
from billing.render.result import Result
from billing.tables.loading import Document, read_document
from billing.upkeep.differences import PriceChanges
from billing.upkeep.importers import genai_prices, litellm
from billing.upkeep.importers.history import ImportHistory, Name
from billing.upkeep.importers.listing import MALFORMED, Listing, Omission
from billing.upkeep.writing import table_document, write_documents

_COMMENT = """Converted by `billing prices import`, and not reviewed. Put your own prices in another file.
Prices: {}"""


class _Importer(NamedTuple):
    installed: Callable[[], object]
    listings: Callable[[object, str], Iterable[Listing | Omission]]
    credit: str
    # Of two imported tables the later by name wins, and genai-prices has the past prices that litellm lacks.
    file_prefix: str


SOURCES = {
    "genai-prices": _Importer(
        genai_prices.installed_data,
        genai_prices.listings,
        "Pydantic Services Inc. and contributors, MIT licence, https://github.com/pydantic/genai-prices",
        "2-genai-prices",
    ),
    "litellm": _Importer(
        litellm.installed_data,
        litellm.listings,
        "Berri AI and contributors, MIT licence, https://github.com/BerriAI/litellm",
        "1-litellm",
    ),
}


@dataclass(frozen=True)
class PriceImport(Result):
    """What an import wrote. `left_out_file` holds `omissions`, one a line.

    After an earlier import, `changes` covers the models that it had, `added` names the others, and `gone`
    those that the source no longer lists, which keep their prices.
    """

    source: str
    models: int
    providers: int
    tables: tuple[Path, ...]
    omissions: tuple[Omission, ...]
    left_out_file: Path
    is_first: bool
    changes: PriceChanges
    added: list[Name]
    gone: list[Name]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "models": self.models,
            "providers": self.providers,
            "tables": [str(path) for path in self.tables],
            "changes": [change.to_dict() for change in self.changes],
            "added": [{"provider": provider, "model": model} for provider, model in self.added],
            "gone": [{"provider": provider, "model": model} for provider, model in self.gone],
            "left_out": [omission._asdict() for omission in self.omissions],
        }

    def to_report(self) -> Report:
        tables = [
            Table("", [Column(heading), Column("Models", "count")], self.reasons(whole))
            for whole, heading in ((True, "Not imported, because"), (False, "Imported, with this left out"))
        ]
        notes = [f"All that was left out is listed in {self.left_out_file}."]
        if not self.is_first:
            changes, columns = self.changes.to_report(), [Column("Provider"), Column("Model")]
            tables += [
                Table(f"New: {len(self.added):,}", columns, self.added),
                Table(f"No longer listed, and kept as they were: {len(self.gone):,}", columns, self.gone),
                *(replace(table, title=changes.title) for table in changes.tables),
            ]
            notes = [*changes.notes, *notes]
        models = f"{self.models:,} model{'s' * (self.models > 1)}"
        providers = f"{self.providers:,} provider{'s' * (self.providers > 1)}"
        title = f"Imported {models} of {providers} from {self.source}."
        return Report(title, "", "", tables=tables, notes=notes)

    def reasons(self, whole: bool) -> list[tuple[str, int]]:
        """Why whole models, or parts of imported ones, were left out, and how many, most first."""
        models = {(o.reason, o.provider, o.model) for o in self.omissions if o.whole == whole}
        return Counter(reason for reason, _, _ in sorted(models)).most_common()


def import_prices(source: str, folder: PathLike, file: PathLike | None = None) -> PriceImport:
    """Convert the installed package's prices, or its JSON `file`, into tables in `folder`.

    Tables of an earlier import are added to: a price that has changed with no date starts now.

    >>> import_prices("genai-prices", "imported").source
    'genai-prices 0.4.2'
    """
    if source not in SOURCES:
        raise InputError(f"unknown source {quoted(source)}; use {' or '.join(SOURCES)}")
    label, data = _read(source, file)
    listings, omissions = _one_listing_each(SOURCES[source].listings(data, str(file or label)))
    priced = [listing for listing in listings if listing.priced]
    if not priced:
        example = f": {omissions[0]}" if omissions else ""
        raise InputError(f"{file or label} has no model that can be imported{example}")
    stem = Path(folder).expanduser() / SOURCES[source].file_prefix
    own = _old_tables(stem)
    outranked = (each.file_prefix for each in SOURCES.values() if each.file_prefix < stem.name)
    beneath = [table for prefix in outranked for table in _old_tables(stem.with_name(prefix))]
    history = ImportHistory(own, beneath, to_instant(None))
    for listing in listings:
        history.add(listing, f"{label}, citing {listing.cites}" if _is_name(listing.cites or "") else label)
    tables = [
        table_document(f"{stem}.{name}.yaml", table, _COMMENT.format(SOURCES[source].credit))
        for name, table in history.tables(label).items()
    ]
    omissions = sorted({*omissions, *history.omissions})
    is_first, unchanged = not history.before.documents, {table.text for table in own}
    changed = [table for table in tables if table.text not in unchanged]
    write_documents(changed, in_force_at=0 if is_first else history.now + 1)
    with replacing(left_out := Path(f"{stem}.left-out.txt")) as draft:
        draft.write_text("".join(f"{omission}\n" for omission in omissions), encoding="utf-8")
    named = {(listing.provider, name) for listing in listings for name in (listing.id, *listing.aliases)}
    return PriceImport(
        source=label,
        models=len(priced),
        providers=len({listing.provider for listing in priced}),
        tables=tuple(Path(table.name) for table in tables),
        omissions=tuple(omissions),
        left_out_file=left_out,
        is_first=is_first,
        changes=history.changes(PriceBook([*beneath, *tables])),
        added=sorted(name for name in history.models if not history.earlier(*name)),
        gone=sorted(history.models.keys() - named),
    )


def _read(source: str, file: PathLike | None) -> tuple[str, object]:
    if file is not None:
        return f"{source} ({Path(file).name})", parse_json(read_text(file), str(file))
    try:
        return f"{source} {version(source)}", SOURCES[source].installed()
    except PackageNotFoundError:
        raise InputError(
            f"{source} is not installed; run `pip install {source}`, or give its JSON file with --file"
        ) from None


def _one_listing_each(found: Iterable[Listing | Omission]) -> tuple[list[Listing], list[Omission]]:
    """One listing for each model, each name given to one model only, and what is left out."""
    kept: dict[tuple[str, str], Listing] = {}
    omissions = []
    for listing in found:
        if isinstance(listing, Omission):
            omissions.append(listing)
        elif not (re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", listing.provider) and _is_name(listing.id)):
            omissions.append(Omission(listing.provider, listing.id, True, MALFORMED, "name"))
        elif first := kept.get((listing.provider, listing.id)):
            first.aliases += listing.aliases
            if first.priced and listing.periods != first.periods:
                omissions.append(Omission(first.provider, first.id, False, "a second entry that differs"))
        else:
            omissions += listing.omissions()
            kept[listing.provider, listing.id] = listing
    taken = set(kept)
    for listing in kept.values():
        names = dict.fromkeys((listing.provider, alias) for alias in listing.aliases if _is_name(alias))
        listing.aliases = [name[1] for name in names if name not in taken]
        taken.update(names)
        listing.facts = {key: fact for key, fact in listing.facts.items() if _is_fact(fact)}
    return list(kept.values()), sorted(set(omissions))


def _is_name(text: str) -> bool:
    return 0 < len(text) <= 200 and text.isprintable() and text == text.strip() != "<<"


def _is_fact(value: object) -> bool:
    """A display name or a size that makes no sense is no reason to lose the model's prices."""
    return _is_name(value) if isinstance(value, str) else isinstance(value, int) and 0 < value <= MAX_COUNT


def _old_tables(stem: Path) -> list[Document]:
    tables = [read_document(path) for path in sorted(stem.parent.glob(f"{stem.name}.*.yaml"))]
    for table in tables:
        if not table.imported:
            raise InputError(f"{table.name}: is named like an imported table but is not one; rename it")
    return tables
