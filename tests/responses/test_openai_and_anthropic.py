from decimal import Decimal

import anthropic.types
import openai.types
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseCompletedEvent

import billing

AT = "2026-10-15T12:00:00Z"
CREATED = 1792065600  # the same instant; gpt-5.6-sol then costs 4 / 0.40 / 5 / 20
CHAT_USAGE = {"prompt_tokens": 10_000, "completion_tokens": 1000, "total_tokens": 11_000}
SEARCH = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}
START = {
    "type": "message_start",
    "message": {
        "type": "message",
        "model": "claude-sonnet-4-6",
        "usage": {"input_tokens": 50, "cache_read_input_tokens": 20_000, "output_tokens": 1},
    },
}


def chat(**fields):
    return {
        "object": "chat.completion",
        "model": "gpt-5.6-sol",
        "created": CREATED,
        "usage": CHAT_USAGE,
        **fields,
    }


def response(**fields):
    usage = {"input_tokens": 10_000, "output_tokens": 1000}
    return {"object": "response", "model": "gpt-5.6-sol", "created_at": CREATED, "usage": usage, **fields}


def message(model="claude-sonnet-4-6", **usage):
    return {"type": "message", "model": model, "usage": {"input_tokens": 1000, "output_tokens": 100, **usage}}


def chunk(**fields):
    return {
        "object": "chat.completion.chunk",
        "model": "gpt-5.6-sol",
        "created": CREATED,
        "usage": None,
        **fields,
    }


def iteration(kind, **fields):
    return {"type": kind, "input_tokens": 1000, "output_tokens": 100, **fields}


@pytest.mark.parametrize(
    ("body", "total"),
    [
        (chat(), "0.06"),
        (chat(service_tier="priority"), "0.12"),
        (chat(usage={**CHAT_USAGE, "completion_tokens_details": {"reasoning_tokens": 700}}), "0.06"),
        (chat(usage={**CHAT_USAGE, "prompt_tokens_details": {"cached_tokens": 5000, "cache_write_tokens": 5000}}), "0.047"),
        ({"model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000, "total_tokens": 1000}}, "0.00002"),
        (response(tools=[{"type": "web_search"}], output=[]), "0.06"),
        (response(service_tier="priority", output=[SEARCH, {**SEARCH, "action": None}]), "0.14"),
        (response(output=[{**SEARCH, "action": {"type": "open_page"}}, {**SEARCH, "status": "failed"}]), "0.06"),
        (response(output=[SEARCH], tool_usage={"web_search": {"num_requests": 3}}), "0.09"),
        (response(output=[SEARCH], tool_usage={"web_search": {"num_requests": 0}}), "0.06"),
        (response(output=[{"type": "file_search_call", "status": "completed"}]), "0.0625"),
        (response(model="gpt-4.1", output=[SEARCH], tools=[{"type": "web_search_preview"}]), "0.053"),
        (response(model="gpt-4.1", output=[], tools=[{"type": "web_search_preview"}]), "0.028"),
        (response(usage={"input_tokens": 1000, "output_tokens": 0, "input_tokens_details": {
            "cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_30m_tokens": 600, "ttl_12h_tokens": 400}}}), "0.007"),
        (message(cache_read_input_tokens=10_000, inference_geo="not_available"), "0.0075"),
        (message(cache_creation_input_tokens=3000, cache_creation={"ephemeral_1h_input_tokens": 1000}), "0.018"),
        (message(inference_geo="us", server_tool_use={"web_search_requests": 1, "web_fetch_requests": 5}), "0.01495"),
        (message("claude-opus-4-8", speed="fast", service_tier="standard"), "0.015"),
        (message(iterations=[iteration("message"), iteration("compaction")]), "0.009"),
        (message(iterations=[iteration("advisor_message", model="claude-opus-4-8")]), "0.012"),
        ({"custom_id": "a", "error": None, "response": {"status_code": 200, "body": chat(service_tier="default")}}, "0.03"),
        ({"custom_id": "a", "result": {"type": "succeeded", "message": message()}}, "0.00225"),
        ({"custom_id": "a", "response": {"status_code": 429, "body": {"error": {}}}}, "0"),
        ({"custom_id": "a", "response": {"status_code": Decimal("200.0"), "body": chat()}}, "0.03"),
        ({"custom_id": "a", "result": {"type": "expired"}}, "0"),
        ({"error": {"type": "rate_limit_error", "code": "concurrency_limit_exceeded"}}, "0"),
        ({"type": "error", "error": {"type": "overloaded_error"}}, "0"),
        ([chunk(service_tier="priority"), chunk(usage=CHAT_USAGE)], "0.12"),
        ([{"type": "response.created", "response": response(usage=None, service_tier="auto")},
          {"type": "response.incomplete", "response": response(service_tier="flex")}], "0.03"),
        ([START, {"type": "message_delta", "usage": {"output_tokens": 120}},
          {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 300}}], "0.01065"),
    ],
)  # fmt: skip
def test_each_format_is_read(body, total):
    assert billing.price_response(body, at=AT).total == Decimal(total)


def test_sdk_objects_price_as_their_json():
    searched = response(output=[SEARCH], service_tier="priority", created_at=float(CREATED))
    embedding = {"model": "text-embedding-3-small", "usage": {"prompt_tokens": 1000, "total_tokens": 1000}}
    for kind, body in [
        (ChatCompletion, chat()),
        (Response, searched),
        (openai.types.CreateEmbeddingResponse, embedding),
        (anthropic.types.Message, message(iterations=[iteration("compaction")])),
    ]:
        assert billing.price_response(kind.construct(**body)) == billing.price_response(body)
    event = ResponseCompletedEvent.construct(type="response.completed", response=searched)
    assert billing.price_response([event]).total == Decimal("0.13")
    assert billing.price_response(
        iter([ChatCompletionChunk.construct(**chunk(usage=CHAT_USAGE))])
    ).total == Decimal("0.06")


def test_the_time_is_the_argument_then_the_responses_own_then_now():
    assert billing.price_response(chat(), at="2026-12-15").total == Decimal("0.08")
    assert billing.price_response(chat()).assumptions == ()
    assert billing.price_response(chat(created=CREATED * 1000)) == billing.price_response(chat())
    for request in (None, {"service_tier": "auto"}):
        assert "priced as of now" in billing.price_response(message(), request).assumptions[0]


def test_the_request_shows_a_downgrade_a_window_and_a_region():
    downgraded = billing.price_response(response(service_tier="default"), {"service_tier": "fast"})
    assert (downgraded.total, downgraded.downgraded) == (Decimal("0.06"), True)
    assert billing.price_response(response(), {"service_tier": "fast"}).total == Decimal("0.12")
    assert billing.price_response(message(), {"service_tier": "standard_only"}).total == Decimal("0.0045")
    waiting = {"background_options": {"completion_window": "8h"}}
    assert billing.price_response(response(model="gpt-6.2-sol"), waiting, at="2026-12-01").total == Decimal(
        "0.018"
    )
    assert billing.price_response(message(), {"inference_geo": "us"}).total == Decimal("0.00495")
    assert billing.price_response(chat(), region="eu").total == Decimal("0.066")
    assert billing.price_response(chat(model=None), {"model": "gpt-5.6-sol"}).total == Decimal("0.06")


@pytest.mark.parametrize(
    ("events", "floor"),
    [
        ([START], "0.006165"),
        ([chunk()], "0"),
        ([{"type": "response.created", "response": response(usage=None)}], "0"),
    ],
)
def test_a_stream_cut_short_has_only_a_floor(events, floor):
    with pytest.raises(billing.IncompleteError) as failure:
        billing.price_response(events, at=AT)
    assert failure.value.floor.total == Decimal(floor)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (response(usage=None), billing.UnpricedError),
        (chat(usage={"prompt_tokens": 5}), billing.UnpricedError),
        (response(output=[{"type": "image_generation_call"}]), billing.UnpricedError),
        ({"custom_id": "a", "response": {"status_code": 500, "body": {}}}, billing.UnpricedError),
        ({"error": {"type": "server_error"}}, billing.UnpricedError),
        ([], billing.UnpricedError),
        (None, billing.UnpricedError),
        ("{}", billing.InputError),
        (chat(model=None), billing.InputError),
        (chat(created=CREATED * 10), billing.InputError),
        (message(input_tokens=-5, cache_read_input_tokens=10), billing.InputError),
        (message(output_tokens=True), billing.InputError),
    ],
)
def test_no_silent_number(body, error):
    with pytest.raises(error):
        billing.price_response(body)
