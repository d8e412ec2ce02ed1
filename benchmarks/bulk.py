"""Pricing logs and frames, against DuckDB's bare read of the same fields and a genai-prices loop."""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pandas as pd
import polars as pl
import pyarrow as pa

import billing
from benchmarks.harness import duration, print_table, process, processes, scaled, side_by_side
from billing.reading.database import open_database

START = int(datetime(2026, 11, 6, tzinfo=UTC).timestamp())
DAY = 86_400
GATEWAY = "deepseek/deepseek-v4.1-flash-ultrafast"
OPENAI = ["gpt-5.6-sol", "gpt-5.6-luna", "gpt-5.4", "gpt-5-mini", "gpt-4o"]
ANTHROPIC = ["claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-7"]
PEER_ROWS = 5_000

# Every field of the generated responses that bears on their cost.
RESPONSE_FIELDS = {
    **dict.fromkeys(("id", "model", "object", "type", "service_tier", "status", "stop_reason"), "VARCHAR"),
    **dict.fromkeys(("created", "created_at"), "BIGINT"),
    "output": "STRUCT(type VARCHAR, status VARCHAR, action STRUCT(type VARCHAR))[]",
    "usage": "STRUCT(prompt_tokens BIGINT, completion_tokens BIGINT, total_tokens BIGINT, "
    "prompt_tokens_details STRUCT(cached_tokens BIGINT, audio_tokens BIGINT), "
    "input_tokens BIGINT, output_tokens BIGINT, input_tokens_details STRUCT(cached_tokens BIGINT), "
    "cache_read_input_tokens BIGINT, cache_creation_input_tokens BIGINT, service_tier VARCHAR, "
    "cache_creation STRUCT(ephemeral_1h_input_tokens BIGINT))",
}
LOCAL_TIME = "strftime(timestamp, '%m/%d/%Y %I:%M:%S %p')"
BARE_READ = "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"


def response(chance: random.Random) -> dict[str, object]:
    total, output = int(chance.lognormvariate(8, 1.2)) % 190_000 + 1, chance.randrange(2_000)
    cached, at = chance.randrange(total) * (chance.random() < 0.5), START + chance.randrange(30 * DAY)
    text = "word " * chance.randrange(20, 60)
    form = chance.choice(["chat", "responses", "messages"])
    if form == "messages":
        usage = {
            "input_tokens": total - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
            "output_tokens": output,
            "service_tier": "standard",
        }
        body = {
            "id": "THE_ID",
            "type": "message",
            "model": chance.choice(ANTHROPIC),
            "stop_reason": "end_turn",
        }
        return {**body, "content": [{"type": "text", "text": text}], "usage": usage}
    tier = chance.choice(["default"] * 4 + ["priority"])
    body = {"id": "THE_ID", "model": chance.choice(OPENAI), "service_tier": tier}
    if form == "chat":
        usage = {"prompt_tokens": total, "completion_tokens": output, "total_tokens": total + output}
        usage["prompt_tokens_details"] = {"cached_tokens": cached, "audio_tokens": 0}
        choices = [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]
        return {"object": "chat.completion", "created": at, **body, "choices": choices, "usage": usage}
    usage = {
        "input_tokens": total,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output,
    }
    items = [{"type": "message", "status": "completed", "content": [{"type": "output_text", "text": text}]}]
    if chance.random() < 0.1:
        items.append({"type": "web_search_call", "status": "completed", "action": {"type": "search"}})
    return {
        "object": "response",
        "created_at": at,
        "status": "completed",
        **body,
        "output": items,
        "usage": usage,
    }


def with_prompt(body: dict[str, object], chance: random.Random) -> dict[str, object]:
    messages = [{"role": "user", "content": "Some words.\n" * chance.randrange(20, 120)} for _ in range(6)]
    return {"timestamp": START, "request": {"model": body["model"], "messages": messages}, "response": body}


def as_stream(body: dict[str, object]) -> list[dict[str, object]]:
    """With twenty deltas."""
    if "choices" in body:
        chunk = {key: body[key] for key in ("id", "model", "created")} | {"object": "chat.completion.chunk"}
        delta = {**chunk, "choices": [{"index": 0, "delta": {"content": "word"}, "finish_reason": None}]}
        return [*[delta] * 20, {**chunk, "choices": [], "usage": body["usage"]}]
    if "content" in body:
        delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word"}}
        end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}}
        return [{"type": "message_start", "message": body}, *[delta] * 20, end]
    delta = {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "word"}
    return [*[delta] * 20, {"type": "response.completed", "response": body}]


def in_any_shape(body: dict[str, object], chance: random.Random) -> object:
    row = {
        "id": "THE_ID",
        "timestamp": START,
        "model": body["model"],
        "input_tokens": 900,
        "output_tokens": 9,
    }
    batch_line = {"custom_id": "a", "result": {"type": "succeeded", "message": body}}
    wrapped = {"timestamp": START, "response": body, "tags": {"team": "search"}}
    return chance.choice([body, row, wrapped, batch_line if "content" in body else body, as_stream(body)])


def write_responses(path: Path, rows: int, bodies: list[object]) -> None:
    texts = [json.dumps(body).split("THE_ID") for body in bodies]
    with path.open("w") as file:
        file.writelines(f"resp_{n * 2654435761:032x}".join(texts[n % len(texts)]) + "\n" for n in range(rows))


def write_flat(path: Path, rows: int, models: list[str], days: int = 30) -> None:
    open_database().execute(
        f"""COPY (SELECT 'resp_' || hex(hash(n)) || hex(hash(n, 0)) AS id,
            to_timestamp({START} + n * {days * DAY} // {rows}) AS timestamp,
            {models}[(hash(n, 1) % {len(models)})::INTEGER + 1] AS model,
            (hash(n, 2) % IF(n % 50 = 0, 400000, 20000))::BIGINT AS input_tokens,
            (hash(n, 3) % 2 * (hash(n, 4) % (input_tokens + 1)))::BIGINT AS cache_read_tokens,
            (hash(n, 5) % 2000)::BIGINT AS output_tokens,
            IF(model LIKE 'gpt-5.6%' AND n % 5 = 0, 'priority', 'default') AS service_tier
        FROM range({rows}) AS numbers(n)) TO '{path}'"""
    )


def price(path: Path, *options: object) -> list[object]:
    return [sys.executable, "-m", "billing", "price", path, "--at", "2026-11-20", *options]


def bare_read(source: str) -> list[object]:
    """The greatest of each column makes DuckDB decode it; a count can be had without."""
    query = f"SELECT count(DISTINCT id), max(hash(COLUMNS(* EXCLUDE id))) FROM {source}"
    return [sys.executable, "-c", BARE_READ, query]


def peer_seconds(bodies: list[dict[str, object]]) -> dict[str, float]:
    """For one row: a line parsed, read and priced, and ready-made counts priced."""
    lines = [json.dumps(body) for body in bodies[:PEER_ROWS]]
    flavours = {
        "chat.completion": ("openai", "chat"),
        "response": ("openai", "responses"),
        None: ("anthropic", "default"),
    }
    at = datetime.fromtimestamp(START, UTC)

    def responses() -> None:
        for line in lines:
            provider, flavour = flavours[(body := json.loads(line)).get("object")]
            genai_prices.extract_usage(body, provider_id=provider, api_flavor=flavour).calc_price(
                genai_request_timestamp=at
            )

    def counts() -> None:
        for n in range(len(lines)):
            usage = genai_prices.Usage(input_tokens=1_000 + n, cache_read_tokens=n, output_tokens=100)
            genai_prices.calc_price(
                usage, OPENAI[n % len(OPENAI)], provider_id="openai", genai_request_timestamp=at
            )

    return {
        name: seconds / len(lines)
        for name, seconds in side_by_side({"responses": responses, "counts": counts}, 2).items()
    }


def files(folder: Path) -> None:
    chance = random.Random(3)
    bodies = [response(chance) for _ in range(20_000)]
    peer, models = peer_seconds(bodies), [*OPENAI, *ANTHROPIC, GATEWAY]
    million, table, growth = scaled(1_000_000), [], []
    body = ", ".join(f"{name} {kind}" for name, kind in RESPONSE_FIELDS.items())
    wrapper = {"timestamp": "BIGINT", "response": f"STRUCT({body})"}
    counts = dict.fromkeys(("input_tokens", "output_tokens"), "BIGINT")
    event = f"STRUCT({body}, response STRUCT({body}), message STRUCT({body}))[]"
    lines = "read_json('{}', format = 'newline_delimited', "

    def logged(shapes: list[object]) -> Callable[[Path, int], None]:
        return lambda path, rows: write_responses(path, rows, shapes)

    def flat(path: Path, rows: int) -> None:
        write_flat(path, rows, models)

    # What each log is, its file, its rows, how to write it, and DuckDB's read of it as SQL with an `id`.
    kinds = [
        (
            "responses, JSON Lines",
            "raw.jsonl",
            million,
            logged(bodies),
            f"{lines}columns = {RESPONSE_FIELDS})",
        ),
        ("flat rows, Parquet", "flat.parquet", 10 * million, flat, "'{}'"),
        ("flat rows, CSV", "flat.csv", million, flat, "'{}'"),
        ("flat rows, JSON Lines", "flat.json", million, flat, "'{}'"),
        (
            "responses with 6 kB of prompt",
            "prompts.jsonl",
            million // 5,
            logged([with_prompt(each, chance) for each in bodies[:2_000]]),
            f"(SELECT response.id, * FROM {lines}columns = {wrapper}))",
        ),
        (
            "streams of about 21 events",
            "streams.jsonl",
            million // 5,
            logged([as_stream(each) for each in bodies[:2_000]]),
            f"(SELECT coalesce(json[1].id, json[1].message.id, json[-1].response.id) AS id, json "
            f"FROM {lines}records = false, columns = {{json: '{event}'}}))",
        ),
        (
            "lines of five shapes",
            "mixed.jsonl",
            million // 2,
            logged([in_any_shape(each, chance) for each in bodies]),
            f"(SELECT coalesce(response.id, id) AS id, * EXCLUDE id FROM {lines}ignore_errors = true, "
            f"columns = {RESPONSE_FIELDS | wrapper | counts}))",
        ),
    ]
    for number, (label, name, rows, write, source) in enumerate(kinds):
        write(path := folder / name, rows)
        runs = processes({"ours": price(path), "bare": bare_read(source.replace("{}", str(path)))})
        ours, bare = runs["ours"], runs["bare"]
        loop = (
            f"{rows * peer['counts' if number else 'responses'] / ours.seconds:,.0f}×" if number < 4 else ""
        )
        figures = [duration(ours.seconds), duration(bare.seconds), f"{ours.seconds / bare.seconds:.2f}×"]
        table.append([f"{rows:,} {label}", *figures, loop, f"{ours.mebibytes:,.0f} MiB"])
        if number < 2:
            write(path, 10 * rows)
            large = process(price(path))
            figures = [duration(large.seconds), f"{large.seconds / ours.seconds:.1f}×"]
            growth.append([f"{10 * rows:,} {label}", *figures, f"{large.mebibytes:,.0f} MiB"])
        path.unlink()
    header = ["Log", "billing price", "Bare read", "Ratio", "Faster than genai-prices", "Peak memory"]
    print_table(f"Logs, whole process (the genai-prices loop is timed on {PEER_ROWS:,} rows)", header, table)
    print_table("Ten times the rows", ["Log", "billing price", "Growth", "Peak memory"], growth)


def awkward_csv(folder: Path) -> None:
    rows = scaled(1_000_000)
    write_flat(clean := folder / "clean.csv", rows, OPENAI)
    header, *lines = clean.read_text().splitlines(keepends=True)
    (broken := folder / "broken.csv").write_text(
        "".join([header, *lines[: rows // 2], 'a,"b\n', *lines[rows // 2 :]])
    )
    (parts := folder / "parts").mkdir()
    for number in range(500):
        (parts / f"{number}.csv").write_text("".join([header, *lines[number::500]]))
    rewritten = {
        "quoted.csv": ("*", ", FORCE_QUOTE *"),
        "dates.csv": (f"* REPLACE ({LOCAL_TIME} AS timestamp)", ""),
    }
    for name, (columns, options) in rewritten.items():
        open_database().execute(
            f"COPY (SELECT {columns} FROM '{clean}') TO '{folder / name}' (HEADER{options})"
        )
    commands = {
        "Clean": price(clean),
        "One line with a quote that is never closed": price(broken),
        "Split into 500 files": price(parts),
        "Every cell in quotes": price(folder / "quoted.csv"),
        "Times as 11/13/2026 03:04:05 PM": price(folder / "dates.csv"),
    }
    runs = processes(commands, ok=(0, 1))
    table = [
        [name, duration(run.seconds), f"{run.seconds / runs['Clean'].seconds:.2f}×"]
        for name, run in runs.items()
    ]
    print_table(
        f"{rows:,} rows of CSV, whole process", ["File", "billing price", "Against the clean file"], table
    )


def hard_cases(folder: Path) -> None:
    rows, version = scaled(1_000_000), {"checked": "2026-11-01", "source": "made up"}
    many = {
        f"model-{n}": {
            "prices": [
                {
                    "from": f"2026-{n % 10 + 1:02}-01",
                    **version,
                    "per_million": {"input": n % 9 + 1, "cache_read": 0.1, "output": 10},
                }
            ]
        }
        for n in range(2_000)
    }
    windows = [
        {"days": "mon-sun", "from": f"{hour:02}:00", "to": f"{hour + 1:02}:00", "percent_off": hour + 1}
        for hour in range(24)
    ]
    hourly = {
        "prices": [
            {
                **many["model-0"]["prices"][0],
                "schedule": {"timezone": "America/New_York", "applies_to": "tokens", "windows": windows},
            }
        ]
    }
    cases = {
        "One model": ({"model-0": many["model-0"]}, 30),
        "2,000 models": (many, 30),
        "A year of hourly windows": ({"hourly": hourly}, 365),
    }
    commands = {}
    for number, (name, (models, days)) in enumerate(cases.items()):
        (table := folder / f"{number}.yaml").write_text(
            json.dumps({"format": 1, "provider": "acme", "currency": "USD", "models": models}, indent=1)
        )
        write_flat(path := folder / f"{number}.parquet", rows, list(models), days)
        commands[name] = price(path, "--tables", table, "--json", "--by", "model")
    runs = processes(commands, rounds=2)
    table_rows = [
        [name, duration(run.seconds), f"{run.seconds / runs['One model'].seconds:.1f}×"]
        for name, run in runs.items()
    ]
    print_table(
        f"{rows:,} Parquet rows under hard tables",
        ["Tables", "billing price", "Against one model"],
        table_rows,
    )


def frames(folder: Path) -> None:
    table = []
    for rows in (100, scaled(1_000_000)):
        write_flat(path := folder / "frame.parquet", rows, [*OPENAI[:2], GATEWAY])
        arrow = pl.read_parquet(path).to_arrow()
        calls = (
            arrow.slice(0, 100)
            .drop_columns("id")
            .rename_columns({"timestamp": "at", "service_tier": "tier"})
            .to_pylist()
        )
        given: dict[str, object] = {
            "pandas": pd.read_parquet(path),
            "Polars": pl.read_parquet(path),
            "Arrow": pa.table(arrow),
        }
        jobs = {name: lambda frame=frame: billing.price_frame(frame) for name, frame in given.items()}
        jobs["singly"] = lambda calls=calls: [billing.price(**call).total for call in calls]
        best = side_by_side(jobs, rounds=200 if rows == 100 else 2)
        singly = best.pop("singly") * rows / 100
        table += [
            [f"{rows:,} rows, {name}", duration(seconds), f"{seconds / singly:.2f}×"]
            for name, seconds in best.items()
        ]
    print_table(
        "Frames, in a running process", ["Frame", "price_frame", "Against a call for each row"], table
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (files, awkward_csv, hard_cases, frames):
            part(Path(folder))
