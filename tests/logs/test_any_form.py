"""The same records give the same totals, counts and groups, in whatever form and order they come."""

import csv
import gzip
import json
from collections import Counter

import pandas as pd
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

import billing
from billing.money import add_up
from tests.logs.odd_records import as_cells, as_table, logs

KEYS = "model,tier,band,day,team"


def summary(sources, **options):
    with billing.price_log(sources, tags=["team"], timezone="Asia/Seoul", **options) as log:
        by = KEYS if "team" in log.tags else KEYS.removesuffix(",team")
        groups = [((*group.key, None)[:5], *group[1:]) for group in log.groups(by)]
        return log.totals, log.floors, log.counts, groups


def save(records, path, form):
    if form == "parquet":
        pq.write_table(as_table(records), path)
        return path
    with (gzip.open if form.endswith("gz") else open)(path, "wt", newline="") as file:
        if form.startswith("csv"):
            rows = as_cells(records)
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        elif form == "json":
            json.dump(records, file, indent=1)
        else:
            file.writelines(json.dumps(record) + "\n" for record in records)
    return path


FORMS = ["jsonl", "jsonl.gz", "json", "csv", "csv.gz", "parquet"]


@settings(max_examples=settings.default.max_examples // 4)
@given(records=logs, data=st.data())
def test_form_order_and_splitting_change_nothing(tmp_path_factory, records, data):
    folder = tmp_path_factory.mktemp("forms")
    expected = summary(save(records, folder / "all.jsonl", "jsonl"))
    shuffled = data.draw(st.permutations(records))
    for form in FORMS[1:]:
        assert summary(save(shuffled, folder / f"all.{form}", form)) == expected, form
    assert summary(pd.DataFrame(shuffled, dtype=object)) == expected
    assert summary(as_table(shuffled)) == expected
    cuts = sorted({0, len(records), *data.draw(st.lists(st.integers(0, len(records)), max_size=4))})
    forms = [data.draw(st.sampled_from(FORMS)) for _ in cuts[1:]]
    files = [
        save(shuffled[start:end], folder / f"{start}.{form}", form)
        for start, end, form in zip(cuts, cuts[1:], forms, strict=False)
    ]
    assert summary(files) == expected


@settings(max_examples=settings.default.max_examples // 2)
@given(records=logs)
def test_a_log_costs_what_its_records_do_one_by_one(tmp_path_factory, records):
    # A single call has no other rows to be a duplicate of or to show the order of a date, and no time is now.
    records = [{**each, "id": None} for each in records if "/" not in str(each.get("timestamp"))]
    records = [each for each in records if each.get("timestamp") not in (None, "n/a")]
    costs, floors, outcomes = [], [], Counter()
    for record in records:
        try:
            costs.append(cost := billing.price_response(record))
            outcomes["priced" if cost.card else "rejected"] += 1
        except billing.BillingError as error:
            floors += [error.floor] if isinstance(error, billing.IncompleteError) else []
            outcomes["unpriced"] += 1
    with billing.price_log(save(records, tmp_path_factory.mktemp("log") / "a.jsonl", "jsonl")) as log:
        assert log.totals.get("USD", 0) == add_up(cost.total for cost in costs)
        assert log.floors.get("USD", 0) == add_up(floor.total for floor in floors)
        assert log.counts == (len(records), outcomes["priced"], outcomes["unpriced"], 0, outcomes["rejected"])


def test_workers_give_what_one_process_does(tmp_path, monkeypatch):
    records = [
        {
            "timestamp": 1_792_065_600 + n,
            "model": "gpt-5.6" if n % 977 else "x",
            "id": n // 2,
            "text": "a" * 200,
        }
        | {"input_tokens": 500, "output_tokens": n % 90, "tags": {"team": f"t{n % 7}"}}
        for n in range(45_000)
    ]
    paths = [save(records, tmp_path / f"a.{form}", form) for form in ("jsonl", "jsonl.gz", "parquet")]
    monkeypatch.setattr("billing.logs.log.usable_cores", lambda: 1)
    expected = summary(paths[0])
    monkeypatch.setattr("billing.logs.log.usable_cores", lambda: 2)
    for path in paths:
        assert summary(path) == expected
        assert [problem.line for problem in billing.price_log(path).problems()] == list(range(1, 45_001, 977))
