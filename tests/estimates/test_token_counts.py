import base64
import json
import os
import struct
import subprocess
import sys

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

import billing
from billing.estimates.vocabulary import cache_path

AT = "2026-12-15"
COUNTED, UNCOUNTED = "gpt-5.6-sol", "claude-opus-5-5"


def count(model, content, **more):
    body = {"model": model, "messages": [{"role": "user", "content": content}], **more}
    return billing.estimate(body, at=AT).input_tokens


def real(text, vocabulary="o200k_base"):
    assert cache_path(vocabulary).exists(), "tiktoken would download it"
    return len(tiktoken.get_encoding(vocabulary).encode_ordinary(text))


TEXTS = st.text() | st.lists(
    st.sampled_from(
        [" ", "\n", "a", " the", "//", "7", "한국어", "价格", "\ud800", "<|endoftext|>", "🙂", "ﷺ"]
    ),
    max_size=300,
).map("".join)


@given(TEXTS)
def test_text_is_within_the_bounds_with_and_without_a_tokenizer(text):
    assert count(COUNTED, text).expected == real(text) + 7
    for model, vocabulary in ((COUNTED, "o200k_base"), (UNCOUNTED, "o200k_base"), (UNCOUNTED, "cl100k_base")):
        low, expected, high, _ = count(model, text)
        assert (
            low
            <= min(expected, real(text, vocabulary) + 3)
            <= max(expected, real(text, vocabulary) + 7)
            <= high
        )


def test_the_ceiling_allows_for_a_tokenizer_that_normalises():
    assert count(UNCOUNTED, "\ufdfa" * 1_000).high > 33_000


def test_the_likely_count_of_a_long_text_covers_all_of_it():
    english, korean = "Where is my order? " * 5_000, "주문은 어디에 있나요? " * 3_000
    apart = (
        5_000 * count(UNCOUNTED, english[:1_900]).expected / 100
        + 30 * count(UNCOUNTED, korean[:1_300]).expected
    )
    assert count(UNCOUNTED, english + korean).expected == pytest.approx(apart, rel=0.08)


def test_a_long_text_is_cut_where_no_token_changes():
    text = "It was  the best of times,\n    it was 1859. " * 9_000
    assert count(COUNTED, text).expected == real(text) + 7


def test_a_run_of_spaces_that_tiktoken_cannot_take_whole():
    assert count(COUNTED, " " * 1_200_000).expected == pytest.approx(1_200_000 / 128, rel=0.01)


def test_tools_and_their_calls_are_counted():
    words = "find the order " * 1_000
    schema = {"type": "function", "function": {"name": "find", "description": words}}
    call = {"role": "assistant", "tool_calls": [{"function": {"arguments": words}}]}
    result = {"role": "tool", "tool_call_id": "1", "content": words}
    counted = count(COUNTED, "", messages=[call, result], tools=[schema], response_format=schema)
    assert counted.low < 12_000 < counted.expected < 12_100 < counted.high < 18_000


def test_the_ceiling_allows_for_each_use_of_a_shared_definition():
    uses = {f"field{n}": {"$ref": "#/$defs/Address"} for n in range(20)}
    address = {"description": "word " * 1_000, "items": {"$ref": "#/$defs/Address"}}
    tool = {
        "type": "function",
        "function": {"parameters": {"properties": uses, "$defs": {"Address": address}}},
    }
    assert count(COUNTED, "", tools=[tool]).high > 20_000


@pytest.mark.parametrize(
    ("content", "tokens"),
    [("Hello", 1), (["Hello", "Hello"], 2), ([9906, 11, 1917], 3), ([[1] * 8_000] * 3, 24_000)],
)
def test_embeddings(content, tokens):
    estimate = billing.estimate({"model": "text-embedding-3-small", "input": content}, at=AT)
    assert estimate.expected == billing.price("text-embedding-3-small", input_tokens=tokens, at=AT)
    assert estimate.low.total <= estimate.expected.total <= estimate.high.total


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def jpeg(width, height):
    # The first frame header is that of a thumbnail, inside the metadata.
    metadata = b"\xff\xc0\0\x11\x08\0\x10\0\x10".ljust(60_000, b"\0")
    frame = b"\xff\xc2\0\x11\x08" + struct.pack(">HH", height, width)
    return b"\xff\xd8\xff\xe1" + struct.pack(">H", len(metadata) + 2) + metadata + frame


WEBP = b"RIFF\0\0\0\0WEBP"
IMAGES_OF_640_BY_320 = [
    png(640, 320),
    jpeg(640, 320),
    b"GIF89a" + struct.pack("<HH", 640, 320),
    WEBP + b"VP8 " + bytes(10) + struct.pack("<HH", 640, 320),
    WEBP + b"VP8L" + bytes(5) + struct.pack("<I", 639 | 319 << 14),
    WEBP + b"VP8X" + bytes(8) + (639).to_bytes(3, "little") + (319).to_bytes(3, "little"),
]


def image_tokens(model, image, detail="auto"):
    """The expected tokens of one image, and how far the ceiling is above that of no image."""
    data = base64.b64encode(image + bytes(30)).decode()
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", "detail": detail}}
    if model.startswith("claude"):
        part = {"type": "image", "source": {"type": "base64", "data": data}}
    with_it, without = count(model, [part]), count(model, [])
    return with_it.expected - without.expected, with_it.high - without.high


@pytest.mark.parametrize("image", IMAGES_OF_640_BY_320, ids=range(6))
def test_the_size_of_an_image_is_read_from_its_header(image):
    assert image_tokens(COUNTED, image) == (240, 248)


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("gpt-5.6-sol", (4_000, 3_000), "auto", 14_100),
        ("gpt-5.6-sol", (2_048, 2_048), "high", 3_000),
        ("gpt-4o", (1_024, 1_024), "high", 765),
        ("gpt-4o", (2_048, 4_096), "auto", 1_105),
        ("gpt-4o", (2_048, 4_096), "low", 85),
        ("claude-opus-5-5", (2_356, 1_530), None, 4_675),
        ("claude-sonnet-4-6", (1_000, 1_000), None, 1_296),
    ],
)
def test_the_providers_published_image_examples(model, size, detail, tokens):
    assert image_tokens(model, png(*size), detail)[0] == tokens


def test_an_image_of_unknown_size_may_be_the_largest():
    assert image_tokens(COUNTED, b"not an image") == (1_229, 36_008)
    assert image_tokens("gpt-6.2-sol", png(64, 64))[1] > 1_000_000


@given(st.sampled_from(IMAGES_OF_640_BY_320), st.integers(0, 30), st.binary(max_size=30))
def test_a_damaged_image_stays_within_the_models_limit(image, keep, noise):
    assert image_tokens(COUNTED, image[:keep] + noise)[1] <= 36_008


NO_NETWORK = """
import json, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("the network was used")
sys.addaudithook(refuse)
import billing
estimate = billing.estimate({"model": "gpt-5.6-sol", "input": "Hello"})
print(json.dumps([estimate.input_tokens.method, *estimate.notes]))
"""


@pytest.mark.parametrize("cache", ["empty", "damaged", "off", "filled"])
def test_the_network_is_never_used(cache, tmp_path):
    if cache == "damaged":
        (tmp_path / cache_path("o200k_base").name).write_text("cut short")
    folder = {"off": "", "filled": cache_path("o200k_base").parent}.get(cache, tmp_path)
    environment = os.environ | {"TIKTOKEN_CACHE_DIR": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", NO_NETWORK], env=environment, capture_output=True, check=True
    )
    method, *notes = json.loads(done.stdout)
    assert method == ("o200k_base" if cache == "filled" else "bytes")
    assert ("download the vocabulary once" in " ".join(notes)) == (cache != "filled")
