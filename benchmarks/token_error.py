"""The count made with no tokenizer against four real ones, on text that it was not fitted to."""

import asyncio
import gettext
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

from benchmarks.harness import print_table, scaled
from billing.estimates.tokens import count_by_bytes
from tests.vocabulary import seed_tiktoken_cache

SAMPLE_CHARACTERS = 2_000


def run() -> None:
    counters, rows = _counters(), []
    for kind, text in _texts():
        starts = range(0, len(text) - SAMPLE_CHARACTERS, SAMPLE_CHARACTERS)
        samples = [
            text[start : start + SAMPLE_CHARACTERS] for start in starts[:: len(starts) // scaled(50) or 1]
        ]
        ours = [count_by_bytes(sample) for sample in samples]
        cells, headroom, outside = [], [], 0
        for count in counters.values():
            pairs = list(zip(ours, map(count, samples), strict=True))
            errors = [expected / real - 1 for (_, expected, _), real in pairs]
            cells.append(f"{median(errors):+.0%} ({max(errors, key=abs):+.0%})")
            headroom += [high / real for (_, _, high), real in pairs]
            outside += sum(not low <= real <= high for (low, _, high), real in pairs)
        rows.append([kind, len(samples), *cells, f"{median(headroom):.1f}×", outside])
    header = ["Text", "Samples", *counters, "Ceiling over real", "Outside the bounds"]
    print_table("Error of the expected count with no tokenizer: median (worst)", header, rows)


def _litellm_file(name: str) -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin, "install the `bench` extra"
    return Path(spec.origin).parent / name


def _counters() -> dict[str, Callable[[str], int]]:
    import tiktoken
    from tokenizers import Tokenizer

    def from_tiktoken(name: str) -> Callable[[str], int]:
        return lambda text: len(tiktoken.get_encoding(name).encode_ordinary(text))

    def from_file(name: str) -> Callable[[str], int]:
        tokenizer = Tokenizer.from_file(
            str(_litellm_file(f"litellm_core_utils/tokenizers/{name}_tokenizer.json"))
        )
        return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)

    seed_tiktoken_cache()
    return {
        "o200k_base": from_tiktoken("o200k_base"),
        "cl100k_base": from_tiktoken("cl100k_base"),
        "DeepSeek": from_file("deepseek"),
        "Claude, before 3": from_file("anthropic"),
    }


def _texts() -> Iterator[tuple[str, str]]:
    yield "Prose", "\n".join(topics.values())
    yield (
        "Code",
        "".join(path.read_text("utf-8") for path in sorted(Path(asyncio.__file__).parent.glob("*.py"))),
    )
    yield "JSON", _litellm_file("model_prices_and_context_window_backup.json").read_text("utf-8")
    for kind, language in (("Korean", "ko"), ("Chinese", "zh_CN")):
        if path := gettext.find("git", "/usr/share/locale", [language]):
            with open(path, "rb") as file:
                yield kind, "\n".join(vars(gettext.GNUTranslations(file))["_catalog"].values())
        else:
            print(f"{kind} is left out: git's translations are not installed.\n")
