"""Logs of every kind of record, with odd rows and odd times among them. All of it is made up."""

import json

import pyarrow as pa
from hypothesis import strategies as st

from tests.logs.rows import SECONDS, TIME

TIMES = [
    *(TIME, TIME, SECONDS + 30, SECONDS * 1000, "2026-10-15T21:30:00+09:00", "2026-10-15T14:59:59.9Z"),
    *("2026-11-30 23:30", "15 Oct 2026 3:04 PM", "46310.5", "10/11/2026", "25/10/2026 08:00"),
    *(None, "n/a", "soon", "1999-01-01", "2026-02-30"),
]
ODDITIES = [
    *([{}] * 6),
    *({"status": 429}, {"status": "incomplete"}, {"status": 500}, {"service_tier": "priority"}),
    *({"speed": "fast"}, {"provider": "OpenAI"}, {"region": "eu"}, {"requested_tier": "fast"}),
    *({"cached_tokens": 400}, {"cache_read_input_tokens": 400}, {"cache_read_tokens": 999_999}),
    *({"kv_cache_hits": 400}, {"kv_cache_hits": 0}, {"billing_tier": "flex"}, {"billing_tier": "gold"}),
    *({"total_tokens": 400_000}, {"reasoning_tokens": 5_000}, {"thoughts_token_count": 5}),
    *({"web_searches": 2}, {"web_searches": "two"}, {"output_tokens": None}, {"input_tokens": "1,000"}),
    *({"input_tokens": 1_000.0}, {"input_tokens": -1}, {"output_tokens": True}, {"model": "unheard-of"}),
    *({"tags": {"team": "inner"}}, {"extra": [{"model": "gpt-5.5", "input_tokens": 7}]}, {"format": 2}),
]


@st.composite
def records(draw):
    model, sent, output = (
        draw(st.sampled_from(each))
        for each in (["gpt-5.6-sol", "gpt-5.6", "claude-opus-4-8"], [1_000, 1_000, 300_000], [0, 100, 900])
    )
    chat = {"model": model, "usage": {"prompt_tokens": sent, "completion_tokens": output}}
    usage = {"input_tokens": sent - 300, "cache_read_input_tokens": 300, "output_tokens": output}
    message = {"type": "message", "model": model, "usage": usage}
    searched = {"model": model, "usage": {"input_tokens": sent, "output_tokens": output}}
    searched["output"] = [{"type": "web_search_call"}]
    bodies = [
        *[{"model": model, "input_tokens": sent, "output_tokens": output}] * 4,
        {"model_name": model, "prompt_tokens": sent, "completion_tokens": output},
        *(chat, message, searched, {"response": chat}, {"response": json.dumps(message)}),
        {"response": [{"type": "message_start", "message": message}]},
        {"response": [{"type": "response.completed", "response": searched}]},
        {"custom_id": "1", "response": {"status_code": 200, "body": chat}},
        {"error": {"type": "rate_limit_error"}},
    ]
    return {
        "timestamp": draw(st.sampled_from(TIMES)),
        "id": draw(st.sampled_from([None, "a", "a", 7])),
        "team": draw(st.sampled_from([None, "ads", "café"])),
        **draw(st.sampled_from(bodies)),
        **draw(st.sampled_from(ODDITIES)),
    }


logs = st.lists(records(), min_size=8, max_size=30)


def as_cells(rows):
    """With objects as JSON text, and the same keys in every row."""
    names = dict.fromkeys(["model", "input_tokens", *(name for row in rows for name in row)])
    return [
        {name: json.dumps(cell) if isinstance(cell := row.get(name), dict | list) else cell for name in names}
        for row in rows
    ]


def as_table(rows):
    """A column whose values are of one type has that type, and any other is text."""
    cells, columns = as_cells(rows), {}
    for name in cells[0]:
        values = [row[name] for row in cells]
        is_typed = len({type(value) for value in values if value is not None}) == 1
        columns[name] = (
            values
            if is_typed
            else pa.array([None if each is None else str(each) for each in values], pa.string())
        )
    return pa.table(columns)
