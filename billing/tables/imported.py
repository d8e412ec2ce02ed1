"""The imported tables that ship with the package. They hold thousands of models, so each is parsed alone."""

import os
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

from billing.reading.files import read_text
from billing.tables.building import Data, listed
from billing.tables.loading import BUNDLED, Document
from billing.tables.yaml_text import YamlText

FOLDER = "imported"
_MAKER = ".maker.yaml"
# In the layout that `billing.upkeep.writing` gives a table: a model's id, its aliases and its display name.
_ID = re.compile(r"\n  (\S.*):(?=\n)")
_ALIASES = re.compile(r"\n    aliases: (\[.*(?:\n      .*)*)")
_NAME = re.compile(r"\n    name: (.*(?:\n      .*)*)")


class ImportedTable(Document):
    """Its name says whose it is, so the file is read only when that provider's models are needed."""

    bundled = deferred = True
    is_contract = False
    level = 3

    def __init__(self, name: str, text: str | None = None) -> None:
        self.name = name
        self._models: dict[str, Data] = {}
        if text is not None:
            self.text = text

    def __reduce__(self) -> tuple[Any, ...]:
        return ImportedTable, (self.name, self.text)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        return read_text(BUNDLED / self.name)

    @cached_property
    def header(self) -> Data:  # type: ignore[override]
        """All that comes before the models, the shared rules too."""
        header: Data = YamlText(self.text[: self._models_start], self.name).data
        return header

    @cached_property
    def provider(self) -> str:
        return self.name.rpartition("/")[2].removesuffix(_MAKER).removesuffix(".yaml")

    @property
    def needs_provider(self) -> bool:
        return not self.name.endswith(_MAKER)

    @cached_property
    def ids(self) -> Mapping[str, str]:
        aliases = {
            alias: model_id
            for model_id, written in self._lines(_ALIASES).items()
            for alias in (listed(self._parsed(written)) if _is_quoted(written) else _items(written))
        }
        return {**{model_id: model_id for model_id in self._spans}, **aliases}

    @cached_property
    def display_names(self) -> Mapping[str, str]:
        return {
            model_id: self._parsed(written) if _is_quoted(written) else written
            for model_id, written in self._lines(_NAME).items()
        }

    def model(self, model_id: str) -> Data:
        if model_id not in self._models:
            self._models[model_id] = self._parsed(self.text[slice(*self._spans[model_id])])
        return self._models[model_id]

    @property
    def _settings(self) -> Data:
        return self.header

    @cached_property
    def _models_start(self) -> int:
        return self.text.index("\nmodels:\n")

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        """Where the text under each model's id starts and ends."""
        found = list(_ID.finditer(self.text, self._models_start))
        ends = [*(match.start() for match in found[1:]), len(self.text)]
        return {
            self._parsed(match[1]) if _is_quoted(match[1]) else match[1]: (match.end(), end)
            for match, end in zip(found, ends, strict=True)
        }

    def _lines(self, key: re.Pattern[str]) -> dict[str, str]:
        found = ((model_id, key.search(self.text, *span)) for model_id, span in self._spans.items())
        return {model_id: match[1] for model_id, match in found if match}

    def _parsed(self, text: str) -> Any:
        return YamlText(text, self.name).data


def _is_quoted(written: str) -> bool:
    return "'" in written or '"' in written


def _items(written: str) -> list[str]:
    return [" ".join(item.split()) for item in written[1:-1].split(",")]


@cache
def imported_tables() -> tuple[Document, ...]:
    """Every catalog shares them, and so what has been read of them."""
    names = os.listdir(BUNDLED / FOLDER) if (BUNDLED / FOLDER).is_dir() else []
    return tuple(ImportedTable(f"{FOLDER}/{name}") for name in sorted(names) if name.endswith(".yaml"))
