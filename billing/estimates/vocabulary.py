"""Token counts by tiktoken, whose vocabularies are read from its cache and never from the network.

Left to itself, tiktoken downloads a missing or damaged vocabulary with no timeout, which would put a stalled
connection in front of the caller's request. So it is asked only for one that its cache holds intact.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from billing.estimates.tokens import Range

# The SHA-256 hash that tiktoken expects of each.
VOCABULARIES = {
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
}
# tiktoken's regular expression overflows its stack on a very long run of one kind of character. A cut before
# the space between two words changes no token; any other cut moves the count by no more than the slack.
_LONGEST_PIECE = 100_000
_PIECE = re.compile(rf".{{1,{_LONGEST_PIECE}}}(?:\Z|(?<=\S)(?= \S))|.{{1,{_LONGEST_PIECE}}}", re.DOTALL)
_SLACK_PER_CUT = 4


@cache
def tiktoken_counter(name: str | None) -> Callable[[str], Range] | None:
    """A function that counts with that vocabulary, or None if it is not on this machine."""
    try:
        if name not in VOCABULARIES or not (path := cache_path(name)):
            return None
        if hashlib.sha256(path.read_bytes()).hexdigest() != VOCABULARIES[name]:
            return None
        import tiktoken
    except (OSError, ImportError):
        return None
    encode = tiktoken.get_encoding(name).encode_ordinary

    def count(text: str) -> Range:
        if len(text) <= _LONGEST_PIECE:
            tokens = len(encode(text))
            return tokens, tokens, tokens
        counts = [len(encode(piece)) for piece in _PIECE.findall(text)]
        tokens, slack = sum(counts), _SLACK_PER_CUT * len(counts)
        return tokens - slack, tokens, tokens + slack

    return count


def cache_path(name: str) -> Path | None:
    """Where tiktoken keeps that vocabulary, or None if its cache is turned off."""
    import tempfile

    usual = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR", usual))
    address = f"https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
    return Path(folder, hashlib.sha1(address.encode(), usedforsecurity=False).hexdigest()) if folder else None


def how_to_get(name: str) -> str:
    command = f"import tiktoken; tiktoken.get_encoding('{name}')"
    return f'install the `tokens` extra and download the vocabulary once: python -c "{command}"'
