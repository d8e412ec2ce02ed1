"""Writing a price table as YAML that people can read and that the loader accepts."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from billing.errors import InputError
from billing.money import plain
from billing.reading.files import MEBIBYTE, PathLike, replacing
from billing.tables.loading import MAX_FILE_SIZE, Document

_LINE_WIDTH = 200
_NOT_TEXT = {"", "~", "null", "true", "false"}


def table_document(path: PathLike, table: Mapping[str, Any], comment: str = "") -> Document:
    """The validated table as it would be read from `path`. Nothing is written."""
    text = table_text(table, comment)
    if len(text) > MAX_FILE_SIZE:
        raise InputError(f"{path}: would be larger than the limit of {MAX_FILE_SIZE // MEBIBYTE} MiB")
    document = Document(text, str(path))
    _ = document.data
    return document


def write_document(document: Document) -> None:
    path = Path(document.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be used as a folder: {error.strerror}") from None
    with replacing(path) as draft:
        draft.write_text(document.text, encoding="utf-8")


def table_text(table: Mapping[str, Any], comment: str = "") -> str:
    """YAML in the order of the mapping's keys, with each innermost mapping or list on one line.

    >>> table_text({"per_million": {"input": Decimal("3E-1")}})
    'per_million: {input: 0.3}\\n'
    """
    root = _node(table)
    root.flow_style = False
    body: str = yaml.serialize(root, Dumper=_Dumper, width=_LINE_WIDTH, allow_unicode=True)
    return "".join(f"# {line}".rstrip() + "\n" for line in comment.splitlines()) + body


class _Dumper(yaml.CSafeDumper):
    """Writes no tags: the loader reads every number and date as text."""

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012


def _node(value: object) -> yaml.CollectionNode:
    if isinstance(value, Mapping):
        pairs = [(_child(key), _child(item)) for key, item in value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=_flat([item for _, item in pairs]))
    if isinstance(value, list | tuple):
        items = [_child(item) for item in value]
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=_flat(items))
    raise TypeError(f"a table cannot hold a {type(value).__name__}")


def _flat(nodes: list[yaml.Node]) -> bool:
    return all(isinstance(node, yaml.ScalarNode) for node in nodes)


def _child(value: object) -> yaml.Node:
    if isinstance(value, str):
        return _scalar(value, quote=value.lower() in _NOT_TEXT)
    if value is None or isinstance(value, int):
        return _scalar("null" if value is None else str(value).lower())
    if isinstance(value, Decimal):
        return _scalar(plain(value))
    return _node(value)


def _scalar(text: str, quote: bool = False) -> yaml.ScalarNode:
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style="'" if quote else None)
