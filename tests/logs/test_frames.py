import decimal
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import billing
from billing.logs.frame_columns import added_columns
from billing.logs.log import load as load_rows
from billing.sources.options import ReadingOptions
from tests.logs.rows import COST, GATEWAY_MODEL, SECONDS, TIME, response, row

MAKERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "table": pa.Table.from_pylist,
    "batch": pa.RecordBatch.from_pylist,
}
MIXED = [
    row(id="a", status=200),
    row(id="b", model="x", status=200),
    row(id="a", status=200),
    row(id="c", status=429),
]


def column(frame, name):
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)[name].to_pylist()


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("rows", [MIXED, MIXED[:1]], ids=["mixed", "plain"])
def test_the_same_kind_comes_back(kind, rows):
    frame = MAKERS[kind](rows)
    with decimal.localcontext(prec=1):
        priced = billing.price_frame(frame)
    assert type(priced) is type(frame)
    assert column(priced, "cost") == [COST, None, 0, 0][: len(rows)]
    assert column(priced, "outcome") == ["priced", "unpriced", "duplicate", "rejected"][: len(rows)]
    assert [reason and reason[:13] for reason in column(priced, "unpriced")] == [
        None,
        "unknown model",
        None,
        None,
    ][: len(rows)]


@pytest.mark.parametrize("rows", [MIXED, [row()] * 4])
def test_the_index_is_kept_and_the_frame_untouched(rows):
    frame = pd.DataFrame(rows, index=["z", "y", "z", "w"])
    before = frame.copy()
    priced = billing.price_frame(frame)
    pd.testing.assert_frame_equal(priced[list(frame.columns)], before)
    pd.testing.assert_frame_equal(frame, before)
    assert type(priced["cost"].sum()) is Decimal


def test_times_in_the_index():
    frame = pd.DataFrame([row()]).drop(columns="timestamp").set_index(pd.DatetimeIndex([TIME]))
    assert billing.price_frame(frame)["cost"].tolist() == [COST]


def test_columns_as_pandas_leaves_them():
    frame = pd.DataFrame(
        [row(cache_read_tokens=600, service_tier="default"), row(input_tokens="1,000"), row()]
    )
    frame["model"] = frame["model"].astype("category")
    frame["timestamp"] = [
        datetime.fromtimestamp(SECONDS, UTC),
        datetime.fromisoformat("2026-12-01 08:00"),
        SECONDS,
    ]
    frame[7] = [object(), {1}, None]
    frame["region"] = float("nan")
    assert billing.price_frame(frame, timezone="Asia/Seoul")["cost"].tolist() == [
        Decimal("0.00384"),
        COST,
        COST,
    ]


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pd.json_normalize, pl.DataFrame, lambda rows: pd.DataFrame({"response": rows})]
)
def test_frames_of_responses(make):
    rows = [
        response(service_tier="priority", output=[{"type": "web_search_call"}]),
        response(service_tier="flex", output=[]),
    ]
    assert column(billing.price_frame(make(rows))[["cost"]], "cost") == [Decimal("0.022"), Decimal("0.003")]


def test_details():
    rows = [
        row(model=GATEWAY_MODEL, timestamp="2026-11-09T14:00:00+09:00", input_tokens=300_000),
        row(model="x"),
    ]
    first, second = billing.price_frame(pa.Table.from_pylist(rows), details=True).to_pylist()
    expected = {
        "priced_tier": "standard",
        "band": 256_000,
        "discount": 50,
        "price_version": "2026-11-05T00:00:00Z",
    }
    assert {name: first[name] for name in expected} == expected
    assert (first["input_cost"], first["output_cost"], first["cost"]) == tuple(
        map(Decimal, ("0.09", "0.00006", "0.09006"))
    )
    assert second["input_cost"] is None


@pytest.mark.parametrize("kind", ["pandas", "polars", "table"])
def test_a_stated_cost_is_kept_and_pricing_again_replaces_ours(kind):
    once = billing.price_frame(MAKERS[kind]([row(cost=1.5)]), details=True)
    twice = billing.price_frame(once)
    assert pa.table(twice).column_names == [
        *row(),
        "original_cost",
        "cost",
        "currency",
        "unpriced",
        "outcome",
    ]
    assert (column(twice, "original_cost"), column(twice, "cost")) == ([1.5], [COST])


def test_a_small_frame_is_read_by_the_same_rules_as_a_large_one():
    for fields in (
        {"tier": "flex"},
        {"Cached Tokens": 5},
        {"status": "incomplete"},
        {"region": "n/a"},
        {"speed": "fast"},
    ):
        table = pa.Table.from_pylist([row(**fields)])
        assert billing.price_frame(table)["cost"] == billing.price_frame(table, details=True)["cost"]


def test_an_empty_frame():
    assert billing.price_frame(pd.DataFrame([row()]).iloc[:0])["cost"].tolist() == []


@pytest.mark.parametrize(
    ("frame", "message"),
    [([row()], "not list"), (pd.DataFrame({"a": [1]}), "needs a model"), (pd.DataFrame(), "needs a model")],
)
def test_what_is_not_a_log(frame, message):
    with pytest.raises(billing.InputError, match=message):
        billing.price_frame(frame)


def test_a_large_frame_keeps_its_order():
    counts = list(range(200_000))
    table = pa.table(
        {
            "model": ["gpt-5.6"] * len(counts),
            "input_tokens": counts,
            "output_tokens": [0] * len(counts),
            "status": ["ok"] * len(counts),
        }
    )
    costs = billing.price_frame(pa.Table.from_batches(table.to_batches(5_000)), at=TIME)["cost"]
    assert costs.to_pylist() == [count * Decimal("0.000004") for count in counts]


def test_a_rate_with_many_decimals_is_not_rounded(load):
    catalog = load(
        "format: 1\ncontract: c\nterms: [{provider: openai, from: 2026-01-01, percent_off: 33.33333333333333}]"
    )
    table = pa.Table.from_pylist([row(input_tokens=1, output_tokens=0)])
    assert catalog.price_frame(table)["cost"].to_pylist() == [
        catalog.price("gpt-5.6-sol", input_tokens=1, at=TIME).total
    ]
    with pytest.raises(billing.InputError, match="decimals"):
        added_columns(catalog, load_rows(table, ReadingOptions()), None, False, places=18)
