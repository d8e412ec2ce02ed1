"""What tracking adds to an SDK call on loopback, and how many reservations a budget takes."""

import asyncio
import json
import multiprocessing
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anthropic
import openai

import billing
from benchmarks.harness import duration, print_table, scaled, side_by_side
from billing.estimates.vocabulary import tiktoken_counter
from tests.vocabulary import seed_tiktoken_cache

GPT, CLAUDE = "gpt-5.6-sol", "claude-sonnet-4-6"
QUESTION = "Summarise this report in three sentences, and list the dates that it mentions."
DELTAS = 100


def answers() -> dict[tuple[bytes, bool], bytes]:
    """Made-up HTTP responses, by the end of the path and by whether they stream."""
    text, tokens = "word " * DELTAS, {"input_tokens": 25, "output_tokens": DELTAS}
    chat_usage = {"prompt_tokens": 25, "completion_tokens": DELTAS}
    head = {"id": "id", "model": GPT, "service_tier": "default"}
    content = [{"type": "text", "text": text}]
    message = {"id": "id", "type": "message", "model": CLAUDE, "content": content, "usage": tokens}
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    whole = {
        b"completions": {**head, "choices": [choice], "usage": chat_usage},
        b"responses": {**head, "output": output, "usage": tokens},
        b"messages": message,
    }
    delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}
    streams: dict[bytes, Any] = {
        b"completions": [{**head, "choices": [{"index": 0, "delta": {"content": "word "}}]}] * DELTAS
        + [{**head, "choices": [], "usage": chat_usage}],
        b"messages": [{"type": "message_start", "message": {**message, "content": []}}]
        + [delta] * DELTAS
        + [{"type": "message_delta", "delta": {}, "usage": tokens}, {"type": "message_stop"}],
    }

    def http(kind: str, body: str) -> bytes:
        return (
            f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        )

    def frame(event: dict[str, Any]) -> str:
        return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"

    return {(end, False): http("application/json", json.dumps(body)) for end, body in whole.items()} | {
        (end, True): http("text/event-stream", "".join(map(frame, events))) for end, events in streams.items()
    }


def serve(listener: socket.socket) -> None:
    """Answers from memory: any time that the server took would make tracking's share look smaller."""
    ready = answers()

    def converse(connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as incoming:
            while first := incoming.readline():
                headers = dict(line.lower().split(b":", 1) for line in iter(incoming.readline, b"\r\n"))
                body = incoming.read(int(headers[b"content-length"]))
                connection.sendall(ready[first.split()[1].rpartition(b"/")[2], b'"stream"' in body])

    while True:
        threading.Thread(target=converse, args=(listener.accept()[0],), daemon=True).start()


@contextmanager
def loopback() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()


def cases(url: str) -> Iterator[tuple[str, Any, Callable[[Any], object], int]]:
    """A name, a client, one call with it, and the calls in a round."""
    gpt, claude = (
        openai.OpenAI(base_url=url, api_key="none"),
        anthropic.Anthropic(base_url=url, api_key="none"),
    )
    prose = "\n".join(page.read_text(encoding="utf-8") for page in sorted(Path("docs").glob("*.md")))
    short = [{"role": "user", "content": QUESTION}]
    turns = [{"role": "user", "content": prose[start : start + 500]} for start in range(0, 10_000, 500)]
    long = [{"role": "user", "content": (prose * 20)[:100_000]}]
    loop = asyncio.new_event_loop()

    def chat(client: Any, messages: Any = short, **more: Any) -> Any:
        return client.chat.completions.create(model=GPT, messages=messages, max_completion_tokens=500, **more)

    def message(client: Any, messages: Any = short, **more: Any) -> Any:
        return client.messages.create(model=CLAUDE, messages=messages, max_tokens=500, **more)

    yield "openai, chat", gpt, chat, 100
    yield "openai, responses", gpt, lambda c: c.responses.create(model=GPT, input=QUESTION), 100
    async_gpt = openai.AsyncOpenAI(base_url=url, api_key="none")
    yield "openai, async chat", async_gpt, lambda c: loop.run_until_complete(chat(c)), 100
    yield f"openai, stream of {DELTAS} events", gpt, lambda c: list(chat(c, stream=True)), 10
    yield "openai, 20 messages of 500 characters", gpt, lambda c: chat(c, turns), 25
    yield "openai, prompt of 100,000 characters", gpt, lambda c: chat(c, long), 10
    yield "anthropic, messages", claude, message, 100
    yield f"anthropic, stream of {DELTAS} events", claude, lambda c: list(message(c, stream=True)), 10
    yield "anthropic, prompt of 100,000 characters", claude, lambda c: message(c, long), 10
    seed_tiktoken_cache()
    tiktoken_counter.cache_clear()
    yield "openai, chat, with tiktoken", gpt, chat, 100
    yield "openai, prompt of 100,000 characters, with tiktoken", gpt, lambda c: chat(c, long), 10


def overheads(url: str, folder: Path) -> Iterator[list[str]]:
    log, budget = folder / "usage.jsonl", billing.Budget(folder / "budget.db", limit=10**9, per="month")
    for name, client, call, count in cases(url):
        clients = {
            "bare": client,
            "log": billing.track(client, log=log),
            "budget": billing.track(client, budget=budget, log=log),
        }
        jobs = {
            key: lambda each=each, call=call, count=count: [call(each) for _ in range(count)]
            for key, each in clients.items()
        }
        bare, *tracked = (seconds / count for seconds in side_by_side(jobs, max(3, scaled(15))).values())
        added = [f"{duration(seconds)} ({seconds / bare - 1:+.0%})" for seconds in tracked]
        yield [name, duration(bare), *added]
    if budget.holds() or "status" in log.read_text():
        raise RuntimeError("some calls were not priced, so their times would mislead")


def spend(path: Path, count: int) -> None:
    budget = billing.Budget(path)
    for _ in range(count):
        budget.reserve("0.03").settle("0.01")


def throughput(folder: Path) -> Iterator[list[object]]:
    path, total = folder / "contended.db", 8 * scaled(2_500)
    billing.Budget(path, limit=10**9).close()
    for processes in (1, 8):
        with multiprocessing.Pool(processes) as pool:
            pool.starmap(spend, [(path, 1)] * processes)
            start = time.perf_counter()
            pool.starmap(spend, [(path, total // processes)] * processes)
            yield [processes, f"{total / (time.perf_counter() - start):,.0f}"]


def run() -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    os.environ["TIKTOKEN_CACHE_DIR"] = ""  # count by bytes until a case asks for tiktoken, on any machine
    with tempfile.TemporaryDirectory() as folder, loopback() as url:
        header = ["Call", "SDK alone", "With a log", "With a log and a budget"]
        print_table("A tracked call on loopback", header, overheads(url, Path(folder)))
        print_table(
            "One budget file", ["Processes", "Reserved and settled a second"], throughput(Path(folder))
        )
