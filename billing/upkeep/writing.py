"""Writing a price table as YAML that people can read and that the loader accepts."""

import re
import time
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from billing.errors import InputError
from billing.money import plain
from billing.reading.files import MEBIBYTE, PathLike, replacing
from billing.tables.building import Data
from billing.tables.loading import BUNDLED, MAX_FILE_SIZE, Document


class _Dumper(yaml.CSafeDumper):
    """Leaves numbers and dates unquoted, as the loader reads them as text."""

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012


_Dumper.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(?i)(true|false)$"), None)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("(?i)(null|~|)$"), None)


def stated(**keys: Any) -> dict[str, Any]:
    """The keys that have something to say: `stated(name=None, aliases=[], status="active")` has one."""
    return {key: value for key, value in keys.items() if value}


def as_loaded(value: Any) -> Any:
    """Data as the loader would give it back, with every number as text."""
    if isinstance(value, Mapping):
        return {key: as_loaded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_loaded(item) for item in value]
    return plain(Decimal(value)) if type(value) in (int, Decimal) else value


def table_document(path: PathLike, table: Data, comment: str = "") -> Document:
    """The validated table as it would be read from `path`. Nothing is written."""
    # With no flow style given, each innermost mapping or list is on one line.
    body = yaml.dump(
        as_loaded(table),
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=None,
        width=200,
        allow_unicode=True,
    )
    text = "".join(f"# {line}\n" for line in comment.splitlines()) + body
    if len(text) > MAX_FILE_SIZE:
        raise InputError(f"{path}: would be larger than the limit of {MAX_FILE_SIZE // MEBIBYTE} MiB")
    return Document(text, str(path)).validated()


def own_folder(folder: PathLike) -> Path:
    path = Path(folder).expanduser()
    if path.resolve().is_relative_to(BUNDLED.resolve()):
        raise InputError(f"{folder}: holds the bundled tables; write to a folder of your own")
    return path


def write_documents(documents: Iterable[Document], in_force_at: int = 0) -> None:
    """Returns no sooner than `in_force_at`, so that what the caller prices next gets the new versions."""
    for document in documents:
        write_lines(Path(document.name), [document.text.removesuffix("\n")])
    time.sleep(max(in_force_at - time.time(), 0))


def write_lines(path: Path, lines: Iterable[object]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be used as a folder: {error.strerror}") from None
    with replacing(path) as draft:
        draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
