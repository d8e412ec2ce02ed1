"""Bringing a folder of the user's up to date with both sources and OpenGateway's feed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from billing.errors import InputError
from billing.pricing.book import PriceBook
from billing.reading.files import PathLike, read_text
from billing.render.report import Column, Report, Table
from billing.render.result import Result
from billing.upkeep.differences import PriceChanges
from billing.upkeep.disagreements import (
    KNOWN_FILE,
    Disagreement,
    disagreements,
    proposed_models,
    reviewed_book,
)
from billing.upkeep.download import check_timeout, read_json, source_name
from billing.upkeep.importers.history import ImportHistory, Name
from billing.upkeep.importers.importing import earlier_tables, write_import
from billing.upkeep.importers.merging import merged
from billing.upkeep.importers.sources import GENAI_PRICES, LITELLM, SOURCES, SourcePrices
from billing.upkeep.sync import MODELS_URL, PRICES_URL, sync_prices
from billing.upkeep.writing import own_folder, table_document, write_documents

# After the prefixes of `prices import`, so that these tables win over its.
_PREFIX = "3-refreshed"
_COMMENT = "\n".join(
    [
        "Written by `billing prices refresh`, and not reviewed. Put your own prices in another file.",
        *(f"Prices: {source.credit}" for source in SOURCES.values()),
    ]
)
_PROPOSAL = "Check these against the provider's price page. To use them, take `.txt` off this file's name."


@dataclass(frozen=True)
class PriceRefresh(Result):
    """`failures` has the error of each source that could not be read, and `proposals` the files to review."""

    failures: dict[str, str]
    changes: PriceChanges
    added: list[Name]
    disagreements: list[Disagreement]
    proposals: list[Path]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "failures": self.failures,
            "changes": [change.to_dict() for change in self.changes],
            "added": [{"provider": provider, "model": model} for provider, model in self.added],
            "disagreements": [each.to_dict() for each in self.disagreements],
            "proposals": [str(path) for path in self.proposals],
            "notes": self.notes,
        }

    def to_report(self) -> Report:
        changes = self.changes.to_report()
        headings = ("Provider", "Model", "What", "Reviewed", "Source", "Says", "From")
        rows = [
            (
                each.provider,
                each.name,
                each.subject,
                each.ours,
                each.source,
                each.theirs,
                each.to_dict()["from"],
            )
            for each in self.disagreements
        ]
        tables = [
            Table(f"New: {len(self.added):,}", [Column("Provider"), Column("Model")], self.added),
            *(replace(table, title=changes.title) for table in changes.tables),
            Table("Reviewed prices that a source now disputes", [Column(name) for name in headings], rows),
        ]
        notes = [
            *changes.notes,
            *self.notes,
            *(f"Versions to add are in {path}. {_PROPOSAL}" for path in self.proposals),
            *(
                f"The prices from {source} stay as they were: {cause}"
                for source, cause in self.failures.items()
            ),
        ]
        return Report("Price refresh", "", "", tables=tables, notes=notes)


def refresh_prices(
    book: PriceBook, folder: PathLike, places: Mapping[str, PathLike | None], timeout: float = 30
) -> PriceRefresh:
    """Write to `folder` what has changed since the bundled tables were made.

    `places` may give a URL or a saved file for `genai-prices`, `litellm`, `models` and `prices`; the last two
    are OpenGateway's. It is an error only if none of the three sources can be read.
    """
    check_timeout(timeout)
    folder = own_folder(folder)
    book = book.plus(folder) if folder.is_dir() else book
    fresh: dict[str, SourcePrices] = {}
    failures = {}
    for name, source in SOURCES.items():
        place = places.get(name) or source.url
        try:
            fresh[name] = source.read(read_json(place, timeout), name, source_name(place))
        except InputError as error:
            failures[name] = str(error)
    changes, added, notes = PriceChanges(), [], []
    if fresh:
        generated = [table for table in book.documents if table.bundled and table.imported]
        imported = earlier_tables(folder, (source.file_prefix for source in SOURCES.values()))
        history = ImportHistory(earlier_tables(folder, [_PREFIX]), [*generated, *imported], only_changes=True)
        prices = merged(fresh.get(GENAI_PRICES.name), fresh.get(LITELLM.name))
        history.add(prices.listings, unread=failures)
        written = write_import(prices, history, folder / _PREFIX, _COMMENT)
        # A reviewed model's imported price is never used, so a change to it is no news.
        reviewed = {
            (each.model.provider, each.model.id) for each in reviewed_book(book, own_too=True).tariffs()
        }
        changes += [change for change in written.changes if change[:2] not in reviewed]
        added = [name for name in written.added if name not in reviewed]
        notes.append(f"What was left out is listed in {written.left_out_file}.")
    try:
        models, feed = places.get("models") or MODELS_URL, places.get("prices") or PRICES_URL
        synced = sync_prices(book, folder, models=models, prices=feed, timeout=timeout)
        changes += synced.changes
        notes += synced.notes
    except InputError as error:
        failures["OpenGateway"] = str(error)
        if not fresh:
            raise InputError("\n".join(["no source could be read:", *failures.values()])) from None
    known = set(read_text(KNOWN_FILE).splitlines())
    disputed, proposals = [], []
    for name, prices in fresh.items():
        found = _new_disagreements(name, prices, book, known)
        disputed += found
        proposals += _write_proposals(folder, name, prices, found, known)
    return PriceRefresh(failures, changes, added, disputed, proposals, notes)


def _new_disagreements(
    source: str, prices: SourcePrices, book: PriceBook, known: set[str]
) -> list[Disagreement]:
    """Not those that a table of the user's has settled, nor those that only such a table has."""
    with_bundled = {str(each) for each in disagreements(source, prices, reviewed_book(book))} - known
    found = disagreements(source, prices, reviewed_book(book, own_too=True))
    return [each for each in found if str(each) in with_bundled]


def _write_proposals(
    folder: Path, source: str, prices: SourcePrices, found: list[Disagreement], known: set[str]
) -> list[Path]:
    """Their names end in `.txt`, so that no unreviewed price is loaded over a reviewed one."""
    tables = []
    for provider in sorted({each.provider for each in found}):
        listings = [listing for listing in prices.priced if listing.provider == provider]
        if models := proposed_models([each for each in found if each.provider == provider], listings, known):
            first = min(each.to_dict()["from"][:10] for each in found if each.provider == provider)
            table = {"format": 1, "provider": provider, "models": models}
            tables.append(
                table_document(folder / f"proposed.{first}.{provider}.{source}.yaml.txt", table, _PROPOSAL)
            )
    write_documents(tables)
    paths = [Path(table.name) for table in tables]
    for settled in set(folder.glob(f"proposed.*.{source}.yaml.txt")).difference(paths):
        settled.unlink()
    return paths
