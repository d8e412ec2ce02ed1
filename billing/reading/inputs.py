"""Finding the files of a log, and telling from its first bytes what each one is."""

import codecs
import glob
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, FileIO
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from billing.errors import InputError, quoted
from billing.reading.files import PathLike

Kind = Literal["json", "parquet", "sheet", "empty"]

STANDARD_INPUT = "-"
# A rotated log has a number or a date after its suffix.
_LOG_NAME = re.compile(
    r"\.(jsonl?|ndjson|csv|tsv|parquet|pq|xls[xmb]?|ods)([.-][\d._-]+)?(\.gz)?$", re.IGNORECASE
)
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_OTHER_PACKING = {b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2", b"\xfd7zX": "xz"}


class Source(NamedTuple):
    """`label` is the name in messages, where `path` may be that of a temporary copy."""

    label: str
    path: Path
    kind: Kind
    gzipped: bool = False


def find_files(names: PathLike | Iterable[PathLike], passed_over: list[Path] | None = None) -> list[Path]:
    """The files that these paths, patterns and folders mean, each once: `find_files("logs/*.jsonl")`.

    The files of a folder that are not named like logs are added to `passed_over`.
    """
    given = [names] if isinstance(names, str | os.PathLike) or not isinstance(names, Iterable) else names
    found: dict[str, Path] = {}
    for name in given:
        if not isinstance(name, str | os.PathLike) or "\0" in str(name) or not str(name):
            raise InputError(f"a log is a path, a list of paths or a data frame, not {quoted(name)}")
        for path in _matches(str(name)):
            for file in _within(path, passed_over) if os.path.isdir(path) else [path]:
                found.setdefault(os.path.realpath(file), file)
    if not found:
        raise InputError("no log was named; give a file, a folder or a pattern such as 'logs/*.jsonl'")
    return list(found.values())


def examine(path: Path, spare: Callable[[], Path]) -> Source:
    """What the file holds. A pipe, which can be read only once, is first copied to a spare path."""
    label = str(path).encode(errors="replace").decode()
    try:
        if label == STANDARD_INPUT:
            label, path = "standard input", _copied(sys.stdin.buffer, spare())
        elif not path.is_file() or label != str(path):
            with path.open("rb") as pipe:
                path = _copied(pipe, spare())
        with path.open("rb") as stream:
            source = Source(label, path, "empty", gzipped=stream.read(2) == b"\x1f\x8b")
    except OSError as error:
        raise InputError(f"{label}: cannot be read: {error.strerror}") from None
    with opened(source) as stream:
        return source._replace(kind=_kind(stream.read(2**16), label))


@contextmanager
def opened(source: Source) -> "Iterator[gzip.GzipFile | BufferedReader[FileIO]]":
    """The bytes of a file, unpacked and past any byte-order mark."""
    try:
        with (
            gzip.open(source.path) if source.gzipped else BufferedReader(FileIO(source.path), 2**20) as stream
        ):
            if stream.peek(3).startswith(codecs.BOM_UTF8):
                stream.read(3)
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{source.label}: the gzip data is cut short or damaged; fetch it again") from None


def _matches(name: str) -> list[Path]:
    expanded = os.path.expanduser(name)
    if name == STANDARD_INPUT or os.path.lexists(expanded):
        return [Path(expanded)]
    if paths := sorted(glob.glob(expanded, recursive=True)):
        return [Path(path) for path in paths]
    raise InputError(f"{name}: {'no file matches this pattern' if '*' in name else 'no such file or folder'}")


def _within(folder: Path, passed_over: list[Path] | None) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        # These are hidden, or Spark's markers, or the lock of a workbook that is open.
        folders[:] = (name for name in folders if not name.startswith((".", "_")))
        files += (Path(parent, name) for name in names if not name.startswith((".", "_SUCCESS", "~$")))
    logs = sorted(file for file in files if _LOG_NAME.search(file.name))
    if not logs:
        raise InputError(f"{folder}: holds no .jsonl, .json, .csv, .tsv, .parquet or .xlsx file")
    if passed_over is not None:
        passed_over += sorted(set(files).difference(logs))
    return logs


def _copied(stream: BinaryIO, path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 2**20)
    return path


def _kind(start: bytes, label: str) -> Kind:
    if start.startswith(b"PAR1"):
        return "parquet"
    if start[:4] in _OTHER_PACKING:
        raise InputError(f"{label}: is packed with {_OTHER_PACKING[start[:4]]}; unpack it, or use gzip")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{label}: is UTF-16 text; save it as UTF-8")
    if not start.strip() and len(start) < 2**16:
        return "empty"
    # A log that was cut at its head, or that starts with a banner, has its first object on a later line.
    has_objects = re.match(rb'\s*(\{|\[\s*[{\[\]])|(.*\n){1,3}\[?\{"', start)
    return "json" if has_objects or _JSON_NAME.search(label) else "sheet"
