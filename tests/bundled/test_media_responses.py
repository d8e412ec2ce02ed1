"""Bodies as the SDKs give them, priced by the bundled tables. The counts are made up."""

from decimal import Decimal

import pytest
from openai.types import ImagesResponse, Video
from openai.types.audio import Transcription
from openai.types.chat import ChatCompletion

import billing

AT = "2026-09-15"


def images(**details):
    split = {"text_tokens": 50, "image_tokens": 1_000}
    usage = {
        "input_tokens": 1_050,
        "output_tokens": 4_000,
        "total_tokens": 5_050,
        "input_tokens_details": split,
    }
    return ImagesResponse(created=1_789_430_400, data=[], usage={**usage, **details})


def heard(**details):
    usage = {"type": "tokens", "input_tokens": 1_010, "output_tokens": 100, "total_tokens": 1_110}
    return Transcription(text="Hello", usage={**usage, **details})


def video(size, status="completed"):
    fields = {"id": "video_1", "object": "video", "created_at": 1_789_430_400, "progress": 100}
    return Video(**fields, model="sora-2-pro", seconds="8", size=size, status=status)


def chat(model):
    usage = {"prompt_tokens": 1_000, "completion_tokens": 100, "total_tokens": 1_100}
    return ChatCompletion(
        id="c1", object="chat.completion", created=1_789_430_400, choices=[], model=model, usage=usage
    )


def gemini(model, sent, made):
    usage = {
        "prompt_token_count": 1_000,
        "prompt_tokens_details": [{"modality": sent, "token_count": 1_000}],
        "candidates_token_count": 100,
        "candidates_tokens_details": [{"modality": made, "token_count": 100}],
        "total_token_count": 1_100,
    }
    return {"model_version": model, "usage_metadata": usage}


@pytest.mark.parametrize(
    ("response", "model", "expected"),
    [
        (images(), "gpt-image-1", "0.17025"),
        (images(output_tokens_details={"image_tokens": 3_900, "text_tokens": 100}), "gpt-image-1.5", "0.13405"),
        (heard(input_token_details={"audio_tokens": 1_000, "text_tokens": 10}), "gpt-4o-transcribe", "0.007025"),
        (Transcription(text="Hello", usage={"type": "duration", "seconds": 90}), "whisper-1", "0.009"),
        (video("1280x720"), None, "2.4"),
        (video("1024x1792"), None, "4"),
        (chat("gpt-4o-search-preview-2025-03-11"), None, "0.0285"),
        (chat("gpt-3.5-turbo-0125"), None, "0.00065"),
        (gemini("gemini-2.5-flash-preview-tts", "TEXT", "AUDIO"), None, "0.0015"),
        (gemini("gemini-3.5-transcribe", "AUDIO", "TEXT"), None, "0.0032"),
        (gemini("gemini-omni-1.1-flash", "IMAGE", "VIDEO"), None, "0.00325"),
    ],
)  # fmt: skip
def test_a_response_is_priced(response, model, expected):
    assert billing.price_response(response, model and {"model": model}, at=AT).total == Decimal(expected)


@pytest.mark.parametrize(
    ("response", "model", "cause"),
    [
        (video("1280x720", "queued"), "sora-2-pro", "no completed video"),
        ({**video("1280x720").to_dict(), "size": "640x360"}, "sora-2-pro", "priced by video_720p_seconds"),
        (heard(), "gpt-4o-transcribe", "how many of its input tokens are audio"),
    ],
)
def test_a_response_that_leaves_the_rate_open_is_not_priced(response, model, cause):
    with pytest.raises(billing.UnpricedError, match=cause):
        billing.price_response(response, {"model": model}, at=AT)


def test_a_batch_of_images_is_half_price_with_its_rounded_cache_rate():
    counts = {"input_tokens": 10**6, "cache_read_tokens": 10**6, "output_tokens": 10**6}
    assert billing.price("gpt-image-1", tier="batch", at=AT, **counts).total == Decimal("20.63")
