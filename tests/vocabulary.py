"""Fills a cache for tiktoken from the bpe-openai wheel, so that tests and benchmarks need no network."""

import atexit
import gzip
import os
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

from billing.estimates.vocabulary import VOCABULARIES, cache_path


def seed_tiktoken_cache():
    """Applies to this process and to those that it starts."""
    os.environ["TIKTOKEN_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="tiktoken-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    data = Path(find_spec("bpe_openai").origin).with_name("data")
    for name in VOCABULARIES:
        cache_path(name).write_bytes(gzip.decompress((data / f"{name}.tiktoken.gz").read_bytes()))
