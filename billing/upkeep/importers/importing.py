"""A source's listings written out as price tables, with a list of all that was left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from billing.errors import InputError, quoted
from billing.pricing.book import PriceBook
from billing.reading.files import PathLike, parse_json, read_text
from billing.render.report import Column, Report, Table
from billing.render.result import Result
from billing.tables.loading import Document, read_document
from billing.upkeep.differences import PriceChanges
from billing.upkeep.importers.history import ImportHistory, Name
from billing.upkeep.importers.listing import Omission
from billing.upkeep.importers.sources import SOURCES, SourcePrices
from billing.upkeep.writing import table_document, write_documents, write_lines

_COMMENT = """Converted by `billing prices import`, and not reviewed. Put your own prices in another file.
Prices: {}"""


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
    importer, folder = SOURCES[source], Path(folder).expanduser()
    if file is None:
        prices = importer.installed()
    else:
        prices = importer.read(
            parse_json(read_text(file), str(file)), f"{source} ({Path(file).name})", str(file)
        )
    outranked = (each.file_prefix for each in SOURCES.values() if each.file_prefix < importer.file_prefix)
    history = ImportHistory(earlier_tables(folder, [importer.file_prefix]), earlier_tables(folder, outranked))
    history.add(prices.listings)
    return write_import(prices, history, folder / importer.file_prefix, _COMMENT.format(importer.credit))


def earlier_tables(folder: Path, prefixes: Iterable[str]) -> list[Document]:
    tables = [
        read_document(path) for prefix in sorted(prefixes) for path in sorted(folder.glob(f"{prefix}.*.yaml"))
    ]
    for table in tables:
        if not table.imported:
            raise InputError(f"{table.name}: is named like an imported table but is not one; rename it")
    return tables


def write_import(prices: SourcePrices, history: ImportHistory, stem: Path, comment: str) -> PriceImport:
    """Write the history's tables as `STEM.PROVIDER.yaml`, and what was left out beside them."""
    tables = [
        table_document(f"{stem}.{name}.yaml", table, comment)
        for name, table in history.tables(prices.label).items()
    ]
    omissions = sorted({*prices.omissions, *history.omissions})
    is_first, unchanged = not history.before.documents, {table.text for table in history.before.documents}
    changed = [table for table in tables if table.text not in unchanged]
    write_documents(changed, in_force_at=0 if is_first else history.now + 1)
    write_lines(left_out := Path(f"{stem}.left-out.txt"), omissions)
    named = {(listing.provider, name) for listing in prices.listings for name in listing.names}
    return PriceImport(
        source=prices.label,
        models=len(prices.priced),
        providers=len({listing.provider for listing in prices.priced}),
        tables=tuple(Path(table.name) for table in tables),
        omissions=tuple(omissions),
        left_out_file=left_out,
        is_first=is_first,
        changes=history.changes(PriceBook([*history.beneath, *tables])),
        added=sorted(name for name in history.models if not history.earlier(*name)),
        gone=sorted(history.models.keys() - named),
    )
