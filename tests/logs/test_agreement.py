"""A log costs what its requests cost one by one, to the last digit."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import billing
from billing.money import add_up
from billing.reading.times import iso, to_instant
from tests.logs.rows import GATEWAY_MODEL

TABLE = """
format: 1
provider: acme
currency: USD
models:
  odd:
    prices:
      - from: 2026-10-01T03:07:11Z
        checked: 2026-12-31
        source: made up
        per_million: {input: 1.37, cache_read: 0.113, output: 7.7}
        per_thousand: {request: 0.3}
        bands: [{above: 100_000, multiply: {input: 1.5}}, {above: 256_000, multiply: {tokens: 3}}]
        tiers: {fast: {multiply: 1.75, long_context: false}}
        schedule:
          timezone: America/New_York
          applies_to: tokens
          windows: [{days: mon-sun, from: "22:30", to: "01:45", percent_off: 33.3}]
"""
CONTRACT = """
format: 1
contract: made up
terms:
  - {provider: opengateway, from: 2026-11-10, per_thousand: {web_search: 8}}
  - {provider: openai, from: 2026-11-20T10:00:01Z, projects: [a], percent_off: 12.5}
  - {provider: openai, from: 2026-01-01, projects: [b], default_tier: fast}
"""
MODELS = ["odd", GATEWAY_MODEL, "gpt-5.6-sol", "gpt-5.6", "claude-sonnet-4-6", "gpt-6-luna", "unheard-of"]
START, END = to_instant("2026-09-25"), to_instant("2026-12-05")


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    (folder / "table.yaml").write_text(TABLE)
    (folder / "contract.yaml").write_text(CONTRACT)
    return billing.Catalog.load(folder)


@st.composite
def requests(draw, catalog):
    model = draw(st.sampled_from(MODELS))
    edges = [] if model == "unheard-of" else catalog.tariff(model).edges(START, END)
    near = st.integers(-1, 1)
    at = draw(st.sampled_from(edges or [START]) | st.integers(START, END)) + draw(near)
    total = draw(st.sampled_from([100_000, 256_000, 272_000]) | st.integers(1, 400_000)) + draw(near)
    read = draw(st.sampled_from([0, total]) | st.integers(0, total))
    return {
        "at": iso(at),
        "model": model,
        "input_tokens": total,
        "cache_read_tokens": read,
        "cache_write_tokens": draw(st.just(0) | st.integers(0, total - read)),
        "output_tokens": draw(st.integers(0, 9_000)),
        "web_searches": draw(st.sampled_from([0, 0, 0, 2])),
        "tier": draw(st.sampled_from([None, None, "default", "priority", "flex"])),
        "requested_tier": draw(st.sampled_from([None, None, None, "fast"])),
        "region": draw(st.sampled_from([None, None, None, "us"])),
        "project": draw(st.sampled_from([None, "a", "b", "c"])),
    }


def singly(price, *args, **kwargs):
    try:
        return price(*args, **kwargs).total
    except billing.BillingError:
        return None


def flat(request):
    return {
        {"at": "timestamp", "tier": "service_tier"}.get(name, name): value for name, value in request.items()
    }


def wrapped(request, form):
    total, read, written = (request[f"{name}_tokens"] for name in ("input", "cache_read", "cache_write"))
    details, searches = {"cached_tokens": read, "cache_write_tokens": written}, request["web_searches"]
    output = request["output_tokens"]
    body = {"model": request["model"], "service_tier": request["tier"]}
    if form == "chat":
        body["usage"] = {
            "prompt_tokens": total,
            "prompt_tokens_details": details,
            "completion_tokens": output,
        }
    elif form == "messages":
        body["usage"] = {
            "input_tokens": total - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": output,
            "server_tool_use": {"web_search_requests": searches},
        }
    else:
        body["usage"] = {"input_tokens": total, "input_tokens_details": details, "output_tokens": output}
        body["output"] = [{"type": "web_search_call"}] * searches + [{"type": "message"}]
    line = {"timestamp": request["at"], "project": request["project"], "region": request["region"]}
    line["request"] = {"service_tier": request["requested_tier"]}
    if form == "batch":
        return {**line, "custom_id": "1", "response": {"status_code": 200, "body": body}}
    return {
        **line,
        "response": [{"type": "response.completed", "response": body}] if form == "stream" else body,
    }


def costs_of(log):
    return [cost for (cost,) in log.db.execute("SELECT cost FROM requests ORDER BY record").fetchall()]


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_flat_rows(catalog, data):
    batch = data.draw(st.lists(requests(catalog), min_size=20, max_size=40))
    expected = [singly(catalog.price, **request) for request in batch]
    frame = pa.Table.from_pylist([flat(request) for request in batch])
    with catalog.price_log(frame) as log:
        assert costs_of(log) == expected
        assert log.counts.unpriced == expected.count(None)
        total = add_up(cost for cost in expected if cost is not None)
        assert log.totals.get("USD", 0) == total
        assert add_up(group.cost for group in log.groups("hour,meter,tier", "Asia/Kathmandu")) == total
    sound = frame.filter([cost is not None for cost in expected])
    assert catalog.price_frame(sound)["cost"].to_pylist() == [cost for cost in expected if cost is not None]


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_responses_of_mixed_formats(catalog, tmp_path_factory, data):
    forms = st.sampled_from(["chat", "messages", "responses", "batch", "stream"])
    lines = data.draw(st.lists(st.builds(wrapped, requests(catalog), forms), min_size=20, max_size=40))
    path = tmp_path_factory.mktemp("logs") / "usage.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    expected = [
        singly(
            catalog.price_response,
            line if "custom_id" in line else line["response"],
            line["request"],
            at=line["timestamp"],
            region=line["region"],
            project=line["project"],
        )
        for line in lines
    ]
    with catalog.price_log(path) as log:
        assert costs_of(log) == expected


def test_every_edge_of_two_months(catalog):
    times = [edge + step for edge in catalog.tariff("odd").edges(START, END) for step in (-1, 0)]
    rows = {"timestamp": times, "model": ["odd"] * len(times)}
    frame = pa.table({**rows, "input_tokens": [1_000] * len(times), "output_tokens": [7] * len(times)})
    expected = [singly(catalog.price, "odd", input_tokens=1_000, output_tokens=7, at=iso(at)) for at in times]
    assert len(set(expected)) == 3
    assert costs_of(catalog.price_log(frame)) == expected


def test_a_price_change_in_a_gap_between_requests():
    days = ["2026-07-15", "2026-10-15", "2027-03-01"]
    frame = pa.table(
        {"timestamp": days, "model": ["gpt-5.6"] * 3, "input_tokens": [1_000] * 3, "output_tokens": [0] * 3}
    )
    assert costs_of(billing.price_log(frame)) == [Decimal("0.005"), Decimal("0.004"), Decimal("0.005")]
