"""Token counts of text by its bytes, for a model whose vocabulary is not known."""

import unicodedata

Range = tuple[int, int, int]  # the least, the likely and the greatest number of tokens

_LONGEST_TOKEN_BYTES = 1_024
# Hundredths of a token for each kind of byte (see `_kind`) and for some neighbouring pairs, fitted to four
# tokenizers on prose, code, JSON, figures and five languages.
_WEIGHTS = {b"a": 9, b"0": 45, b".": 62, b"\n": 135, b"2": 44, b"3": 93, b" a": 80, b".a": 60, b"a0": 300}
# The likely count of a long text is taken from evenly spaced slices of it.
_SLICES, _SLICE_BYTES = 32, 128


def _kind(byte: int) -> str:
    """A letter, digit, line end, space or sign; the first (2, 3) or a later (-) byte of a wider character."""
    if byte >= 0x80:
        return "-" if byte < 0xC0 else "2" if byte < 0xE0 else "3"
    character = chr(byte)
    if character.isalnum():
        return "a" if character.isalpha() else "0"
    return "\n" if character == "\n" else " " if character.isspace() else "."


_KINDS = "".join(map(_kind, range(256))).encode()
_ASCII = bytes(range(0x80))


def count_by_bytes(text: str) -> Range:
    """Bounds that need no vocabulary: a byte-level tokenizer never gives more tokens than bytes.

    >>> count_by_bytes("What is the capital of France?")
    (2, 7, 30)
    """
    data = _utf8(text)
    kinds, size = data.translate(_KINDS), len(data)
    most = most_by_bytes(text)[-1]
    # Every known tokenizer starts a token at each word; halving leaves room for one that joins pairs.
    least = max(kinds.count(b" a") // 2, size // _LONGEST_TOKEN_BYTES)
    if size > _SLICES * _SLICE_BYTES:
        kinds = b"".join(kinds[at : at + _SLICE_BYTES] for at in range(0, size, size // _SLICES))
    weighed = sum(weight * kinds.count(kind) for kind, weight in _WEIGHTS.items())
    likely = -(-weighed * size // (100 * len(kinds) or 1))
    return least, min(max(likely, least), most), most


def most_by_bytes(text: str) -> Range:
    """The ceiling alone, which takes no pass over ASCII text."""
    most = len(text) if text.isascii() else len(data := _utf8(text)) + _growth(data)
    return 0, most, most


def _growth(data: bytes) -> int:
    """The bytes that a text can gain under NFKC, which some tokenizers apply first."""
    wide = data.translate(None, _ASCII).decode("utf-8", "surrogatepass")
    gains = ((each, len(_utf8(unicodedata.normalize("NFKC", each))) - len(_utf8(each))) for each in set(wide))
    return sum(gain * wide.count(each) for each, gain in gains if gain > 0)


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
