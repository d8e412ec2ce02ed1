"""What logs really hold beside their counts, in every form that they are saved in."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import billing
from tests.logs.rows import COST, MODEL, SECONDS, TIME, response, row

CACHED = Decimal("0.00384")
SEARCHED = response(service_tier="flex", output=[{"type": "web_search_call"}])


def chat(model=MODEL, **usage):
    counts = {"prompt_tokens": 1_000, "completion_tokens": 100, **usage}
    return {"object": "chat.completion", "model": model, "created": SECONDS, "usage": counts}


def forms(write, records):
    cells = [
        {key: json.dumps(v) if isinstance(v, dict | list) else v for key, v in each.items()}
        for each in records
    ]
    saved = pd.json_normalize(records).to_csv(index=False).splitlines()
    return [write(records), write(cells, "text.csv"), write(saved, "pandas.csv"), pd.DataFrame(records)]


@pytest.mark.parametrize(
    ("record", "cost"),
    [
        (row(cache_read_tokens=0, cached_tokens=600), CACHED),
        (SEARCHED, Decimal("0.013")),
        (row(custom_llm_provider="openai", response=SEARCHED), Decimal("0.013")),
        (
            row(custom_llm_provider="openai", metadata={"cost_breakdown": {"data_residency": "eu"}}),
            Decimal("0.0066"),
        ),
        (row(response={"service_tier": "flex"}), COST / 2),
        (row(status=200, error={"type": "rate_limit_error"}), COST),
        (chat("claude-opus-4-6", inference_geo="us"), Decimal("0.00825")),
        (chat(input_tokens=1_000, output_tokens=100, server_tool_use={"tool_search_requests": 1}), COST),
        (
            chat(prompt_tokens_details={"cached_tokens": 600, "cached_tokens_details": {"text_tokens": 600}}),
            CACHED,
        ),
        ({**chat(), "time": 1.53}, COST),
    ],
)
def test_a_record_costs_the_same_in_every_form(write, record, cost):
    assert billing.price_response(record).total == cost
    assert [billing.price_log(source).total for source in forms(write, [record])] == [cost] * 4


def test_an_object_of_any_name_is_looked_into(write):
    records = [row(turn={"cached_tokens": 600}), row(turn={"number": 2}), row(status={"code": 429})]
    for source in (
        write(records),
        pa.Table.from_pylist([{"turn": None, "status": None, **each} for each in records]),
    ):
        assert billing.price_log(source).counts == (3, 1, 1, 0, 1)


def test_ids_that_are_objects_are_told_apart(write):
    records = [row(id={"$oid": each}) for each in "aba"]
    assert [billing.price_log(source).counts.duplicates for source in forms(write, records)[:2]] == [1, 1]
    assert billing.price_log(pa.Table.from_pylist(records)).counts.duplicates == 1


def test_a_row_with_an_unknown_key_is_not_taken_for_part_of_another(write):
    records = [row(id="a", input_tokens=200_000, is_batch=True), row(id="a", input_tokens=10)]
    assert billing.price_log(write(records)).counts == (2, 1, 1, 0, 0)


def test_a_mapped_name_hides_no_usual_one(write):
    records = [row(kv_cached=600), row(cache_read_tokens=600), row(my_tier="flex"), row(service_tier="flex")]
    columns = {"cache_read_tokens": "kv_cached", "service_tier": "my_tier"}
    for source in forms(write, records):
        assert billing.price_log(source, columns=columns).total == 2 * CACHED + COST
    with pytest.raises(billing.InputError, match="Did you mean cache_read_tokens"):
        billing.price_log(write(records), columns={"cache_read": "kv_cached"})


@pytest.mark.parametrize(
    ("more", "last"),
    [
        ({"hasMore": True}, {"hasMore": False}),
        ({"next_page": "abc"}, {"next_page": None}),
        ({"meta": {"page": 1, "totalPages": 2}}, {"meta": {"page": 2, "totalPages": 2}}),
    ],
)
def test_other_ways_to_say_that_more_pages_follow(write, more, last):
    pages = [{"data": [row()], **each} for each in (more, last)]
    assert [billing.price_log(write(pages[:count])).complete for count in (1, 2)] == [False, True]


def test_a_column_is_written_only_if_asked_for_whatever_its_name(write, tmp_path):
    billing.price_log(write([row(tags_note="PRIVATE", route="/PRIVATE")])).write(tmp_path / "rows.csv")
    assert "PRIVATE" not in (tmp_path / "rows.csv").read_text()


def test_numpy_values():
    record = row(
        input_tokens=np.int64(1_000), output_tokens=np.float64(100), image_embedding=np.array([1, 2])
    )
    assert billing.price_response(record).total == COST


def test_groups_from_several_threads():
    log = billing.price_log(pa.Table.from_pylist([row(team=f"t{n % 9}") for n in range(20_000)]), at=TIME)
    with ThreadPoolExecutor(6) as threads:
        totals = threads.map(
            lambda by: sum(group.cost for group in log.groups(by)), ["team", "day", "model"] * 8
        )
    assert set(totals) == {20_000 * COST}
