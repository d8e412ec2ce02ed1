"""The input tokens of an image, from its size and the model's rule in images.toml."""

import base64
import struct
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Size = tuple[int, int]

ASSUMED_SIZE = (1024, 1024)
_TOKENS_WITHOUT_A_RULE = 1_200
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# A JPEG's size follows its metadata, which a camera can make hundreds of kilobytes long.
_JPEG_HEADER_CHARACTERS = 1_000_000


class InputImage(NamedTuple):
    data: str  # base64, or empty for an image sent by URL or file id
    detail: str


def image_tokens(image: InputImage, model: str) -> tuple[int, int | None]:
    """The likely and the greatest number of tokens. The greatest is None for a model with no known rule."""
    rule = _rule(model)
    if rule is None:
        return _TOKENS_WITHOUT_A_RULE, None
    most = rule["most"].get(image.detail, rule["most"]["auto"])
    size = image_size(image.data)
    likely = min(most, _patches(size or ASSUMED_SIZE, rule))
    return _tokens(likely, rule), _tokens(likely if size else most, rule)


@cache
def _rule(model: str) -> dict[str, Any] | None:
    rules = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["rule"]
    return next((rule for rule in rules if any(fnmatchcase(model, name) for name in rule["models"])), None)


def _patches(size: Size, rule: dict[str, Any]) -> int:
    long, short = max(size), min(size)
    most_long, most_short = rule.get("fit", (long, short))
    if long > most_long:
        long, short = most_long, -(-short * most_long // long)
    if short > most_short:
        long, short = -(-long * most_short // short), most_short
    patch: int = rule["patch"]
    return -(-long // patch) * -(-short // patch)


def _tokens(patches: int, rule: dict[str, Any]) -> int:
    return int(rule.get("base", 0) + -(-patches * rule["per_hundred"] // 100))


def image_size(data: str) -> Size | None:
    """The width and height of a base64 PNG, GIF, WebP or JPEG image, or None if its header does not say."""
    try:
        header = base64.b64decode(data[: _JPEG_HEADER_CHARACTERS if data.startswith("/9j/") else 40])
        size = _size_in(header)
    except (ValueError, struct.error):
        return None
    return size if size and min(size) > 0 else None


def _size_in(header: bytes) -> Size | None:
    if header.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", header, 16)
    if header.startswith(b"GIF8"):
        return struct.unpack_from("<HH", header, 6)
    if header[8:12] == b"WEBP":
        return _webp_size(header)
    return _jpeg_size(header) if header.startswith(b"\xff\xd8") else None


def _webp_size(header: bytes) -> Size:
    if header[12:16] == b"VP8X":
        (width, height) = (int.from_bytes(side, "little") for side in struct.unpack_from("3s3s", header, 24))
        return width + 1, height + 1
    if header[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", header, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", header, 26)
    return width & 0x3FFF, height & 0x3FFF


def _jpeg_size(header: bytes) -> Size | None:
    place = 2
    while True:
        lead, marker, length, _, height, width = struct.unpack_from(">BBHBHH", header, place)
        if lead != 0xFF or marker == 0xFF:
            return None
        if marker in _JPEG_FRAME_MARKERS:
            return width, height
        place += 2 + length
