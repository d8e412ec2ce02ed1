"""One request at a time, against the peers, and from a cold start."""

import random
import sys
from datetime import UTC, datetime, timedelta

import billing
from benchmarks.harness import duration, print_table, processes, scaled, side_by_side
from billing.tables.imported import imported_tables

# Models that every peer knows.
MODELS = ["gpt-5.4", "gpt-5.2", "gpt-5.5", "gpt-5", "gpt-5-mini", "gpt-4.1", "gpt-4o", "gpt-4o-mini"]
START = datetime(2026, 8, 1, tzinfo=UTC)


def requests(count):
    draw = random.Random(2027)
    for _ in range(count):
        total = int(10 ** draw.uniform(2, 5.1))
        at = START + timedelta(seconds=draw.randrange(150 * 86_400))
        yield draw.choice(MODELS), total, draw.choice([0, total // 2]), draw.randrange(1, 4000), at


def chat_body(model, total, cached, output, at):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": model,
        "created": int(at.timestamp()),
        "service_tier": "default",
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi"}}],
        "usage": {
            "prompt_tokens": total,
            "completion_tokens": output,
            "total_tokens": total + output,
            "prompt_tokens_details": {"cached_tokens": cached, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
        },
    }


def responses_body(model, total, cached, output, at):
    return {
        "id": "resp_1",
        "object": "response",
        "model": model,
        "created_at": int(at.timestamp()),
        "service_tier": "default",
        "output": [{"type": "reasoning"}, {"type": "message"}],
        "tools": [],
        "usage": {
            "input_tokens": total,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def messages_body(model, total, cached, output, at):
    return {
        "id": "msg_1",
        "type": "message",
        "model": ["claude-sonnet-4-6", "claude-opus-4-7", "claude-haiku-4-5"][total % 3],
        "usage": {
            "input_tokens": total - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0},
            "output_tokens": output,
            "service_tier": "standard",
            "inference_geo": "global",
        },
    }


def price_calls(rows):
    import genai_prices
    import litellm
    import metergraph_core
    import openai_cost_calculator

    openai_cost_calculator.set_offline_mode(True)
    price, snapshot = billing.price, metergraph_core.load_catalog(region="global").snapshot
    return {
        "llm-billing": lambda: [
            price(m, input_tokens=i, cache_read_tokens=c, output_tokens=o, at=t).total
            for m, i, c, o, t in rows
        ],
        "metergraph-core": lambda: [
            snapshot.cost(
                provider="openai", model=m, at=t, input_tokens=i, cache_read_tokens=c, output_tokens=o
            ).cost_usd
            for m, i, c, o, t in rows
        ],
        "openai-cost-calculator": lambda: [
            openai_cost_calculator.calculate_cost(
                "openai", m, input_tokens=i - c, cached_input_tokens=c, output_tokens=o, at=t
            ).total
            for m, i, c, o, t in rows
        ],
        "litellm": lambda: [
            sum(litellm.cost_per_token(m, prompt_tokens=i, completion_tokens=o, cache_read_input_tokens=c))
            for m, i, c, o, _ in rows
        ],
        "genai-prices": lambda: [
            genai_prices.calc_price(
                genai_prices.Usage(input_tokens=i, cache_read_tokens=c, output_tokens=o),
                m,
                provider_id="openai",
                genai_request_timestamp=t,
            ).total_price
            for m, i, c, o, t in rows
        ],
    }


def compare_price(rows):
    calls = price_calls(rows)
    for name, call in calls.items():
        assert all(call()), f"{name} left a request unpriced"
    times = side_by_side(calls, rounds=9)
    print_table(
        "`price(...).total`",
        ["Library", "Time a call", "Ratio"],
        [
            [name, duration(time / len(rows)), f"{time / times['llm-billing']:.1f}×"]
            for name, time in times.items()
        ],
    )


def kinds_of_call():
    """For each kind of call, ours and the peer's nearest. Keywords are written out, as a program has them.

    The peer has no argument for a requested tier, audio, searches or a region, so it does less there. It
    takes only a datetime, so its caller has to make one.
    """
    import metergraph_core

    price, cost = billing.price, metergraph_core.load_catalog(region="global").snapshot.cost
    claude, gemini, deepseek = "claude-sonnet-4-6", "gemini-2.5-flash", "deepseek-v4-pro"
    text, long = "2026-10-15T12:00:00Z", 272_000

    def peer(provider="openai", model=None, more=0):
        return lambda m, i, o, t: cost(
            provider=provider, model=model or m, input_tokens=i + more, output_tokens=o, at=t
        )

    return {
        "`at` as a datetime": (lambda m, i, o, t: price(m, input_tokens=i, output_tokens=o, at=t), peer()),
        "`at` as a string": (
            lambda m, i, o, t: price(m, input_tokens=i, output_tokens=o, at=text),
            lambda m, i, o, t: cost(
                provider="openai", model=m, input_tokens=i, output_tokens=o, at=datetime.fromisoformat(text)
            ),
        ),
        "`at` left out": (
            lambda m, i, o, t: price(m, input_tokens=i, output_tokens=o),
            lambda m, i, o, t: cost(
                provider="openai", model=m, input_tokens=i, output_tokens=o, at=datetime.now(UTC)
            ),
        ),
        "`requested_tier`": (
            lambda m, i, o, t: price(
                m, input_tokens=i, output_tokens=o, tier="default", requested_tier="fast", at=t
            ),
            peer(),
        ),
        "Cache reads and searches": (
            lambda m, i, o, t: price(
                m, input_tokens=i, cache_read_tokens=50, output_tokens=o, web_searches=2, at=t
            ),
            lambda m, i, o, t: cost(
                provider="openai", model=m, input_tokens=i, cache_read_tokens=50, output_tokens=o, at=t
            ),
        ),
        "A one-hour write": (
            lambda m, i, o, t: price(
                claude, input_tokens=i, cache_write_tokens=50, cache_write_1h_tokens=50, output_tokens=o, at=t
            ),
            lambda m, i, o, t: cost(
                provider="anthropic",
                model=claude,
                input_tokens=i - 50,
                cache_write_1h_tokens=50,
                output_tokens=o,
                at=t,
            ),
        ),
        "Audio": (
            lambda m, i, o, t: price(gemini, input_tokens=i, audio_input_tokens=50, output_tokens=o, at=t),
            peer("google", gemini),
        ),
        "A region": (
            lambda m, i, o, t: price(claude, input_tokens=i, output_tokens=o, region="us", at=t),
            peer("anthropic", claude),
        ),
        "A band": (
            lambda m, i, o, t: price("gpt-5.4", input_tokens=i + long, output_tokens=o, at=t),
            peer(model="gpt-5.4", more=long),
        ),
        "A scheduled price": (
            lambda m, i, o, t: price(deepseek, input_tokens=i, output_tokens=o, at=t),
            peer("deepseek", deepseek),
        ),
        "Another spelling": (
            lambda m, i, o, t: price(
                "OpenAI/GPT-5_4", input_tokens=i, output_tokens=o, provider="Open AI", at=t
            ),
            peer(model="gpt-5.4"),
        ),
        "A cloud's name, with a region": (
            lambda m, i, o, t: price("azure/eu/gpt-4o-2024-11-20", input_tokens=i, output_tokens=o, at=t),
            peer(model="gpt-4o"),
        ),
    }


def compare_kind(rows, label, ours, theirs):
    calls = {
        "ours": lambda: [ours(m, i, o, t).total for m, i, _, o, t in rows],
        "theirs": lambda: [theirs(m, i, o, t).cost_usd for m, i, _, o, t in rows],
    }
    assert all(all(call()) for call in calls.values()), f"{label}: a request was left unpriced"
    return timed_row(label, calls, len(rows))


def timed_row(label, calls, count):
    times = side_by_side(calls, rounds=9)
    ratio = f"{times['theirs'] / times['ours']:.1f}×"
    return [label, *(duration(time / count) for time in times.values()), ratio]


def compare_response(rows, label, build, provider, flavor):
    import genai_prices

    bodies = [(build(*row), row[-1]) for row in rows]
    price_response, own_time = billing.price_response, provider == "openai"
    calls = {
        "ours": lambda: [price_response(body, at=None if own_time else at).total for body, at in bodies],
        "theirs": lambda: [
            genai_prices.extract_usage(body, provider_id=provider, api_flavor=flavor)
            .calc_price(genai_request_timestamp=at)
            .total_price
            for body, at in bodies
        ],
    }
    assert calls["ours"]() == calls["theirs"]()
    return timed_row(label, calls, len(rows))


def first_prices():
    """The names that take longest to find: each is at the end of the largest table, or needs every rule."""
    largest = max(imported_tables(), key=lambda table: len(table.text))
    last, alias = (
        next(
            name
            for name, model in reversed(largest.ids.items())
            if (name != model) == is_alias and prices(name, largest)
        )
        for is_alias in (False, True)
    )
    return {
        "`import billing` and a first price": "gpt-5.4",
        "The same for a maker's imported model": "mistral-large-latest",
        "For the largest table's last model": f"{largest.provider}/{last}",
        "For an alias there, in capitals": f"{largest.provider}/{alias}".upper(),
        "For a Bedrock ARN": "arn:aws:bedrock:us-east-1:0:inference-profile/us.anthropic.claude-sonnet-4-6",
    }


def prices(model, table):
    try:
        return billing.price(model, input_tokens=1000, output_tokens=100, provider=table.provider).total
    except billing.UnpricedError:
        return None


def compare_cold_start():
    ours = "import billing; billing.price({!r}, input_tokens=1000, output_tokens=100).total"
    theirs = (
        "import genai_prices as g; g.calc_price(g.Usage(input_tokens=1000, output_tokens=100), 'gpt-5.4')"
    )
    command = [sys.executable, "-m", "billing"]
    runs = processes(
        {
            "genai-prices: import and a first price": [sys.executable, "-c", theirs],
            **{label: [sys.executable, "-c", ours.format(model)] for label, model in first_prices().items()},
            "`billing quote`": [*command, "quote", "gpt-5.4", "--input-tokens", 1000],
            "`billing --help`": [*command, "--help"],
            "Python alone": [sys.executable, "-c", "pass"],
        },
        rounds=9,
    )
    peer = next(iter(runs.values()))
    print_table(
        "From a cold start",
        ["Process", "Time", "Sooner by", "Memory", "Share of the peer's"],
        [
            [name, duration(s), f"{peer.seconds / s:.1f}×", f"{mib:.0f} MiB", f"{mib / peer.mebibytes:.0%}"]
            for name, (s, mib) in runs.items()
        ],
    )


def run():
    rows = list(requests(scaled(3000)))
    compare_price(rows)
    print_table(
        "Each kind of `price` call",
        ["Call", "llm-billing", "metergraph-core", "Ratio"],
        [compare_kind(rows, label, *calls) for label, calls in kinds_of_call().items()],
    )
    print_table(
        "`price_response`",
        ["Body", "llm-billing", "genai-prices", "Ratio"],
        [
            compare_response(rows, "Chat Completions", chat_body, "openai", "chat"),
            compare_response(rows, "Responses", responses_body, "openai", "responses"),
            compare_response(rows, "Messages", messages_body, "anthropic", "default"),
        ],
    )
    compare_cold_start()
