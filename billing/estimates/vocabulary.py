"""tiktoken's vocabularies, read from its cache and never from the network.

Left to itself, tiktoken downloads a missing or damaged vocabulary with no timeout, which would put a stalled
connection in front of the caller's request. So it is asked only for one that its cache holds intact.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

# The SHA-256 hash that tiktoken expects of each.
VOCABULARIES = {
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
}


def load_encoder(name: str) -> Callable[[str], list[int]] | None:
    try:
        if name not in VOCABULARIES or not (path := cache_path(name)):
            return None
        if hashlib.sha256(path.read_bytes()).hexdigest() != VOCABULARIES[name]:
            return None
        import tiktoken
    except (OSError, ImportError):
        return None
    return tiktoken.get_encoding(name).encode_ordinary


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
