"""One spelling for the name of a column or a key."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(16_384)
def plain_name(heading: str) -> str:
    """`Input Tokens `, `inputTokens` and `input.tokens` are all `input_tokens`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", heading[:200]))
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")
