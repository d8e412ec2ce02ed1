"""Every row is priced, unpriced, a duplicate or rejected."""

from decimal import Decimal
from itertools import permutations

import pytest

import billing
from tests.logs.rows import COST, GATEWAY_MODEL, OWN_TABLE, SECONDS, TIME, response, row

BAD_ROWS = [
    (row(model="gpt-5.6-soll"), "Did you mean gpt-5.6-sol"),
    (row(model=None), "names no model"),
    (row(timestamp=None), "--at"),
    (row(timestamp="03/04/2026"), "--date-order"),
    (row(timestamp="2026-01-01"), "first price starts"),
    (row(input_tokens=-5), "input_tokens '-5"),
    (row(input_tokens=1.5), "input_tokens '1.5'"),
    (row(input_tokens=10**16), "above the limit"),
    (row(input_tokens=10**30), "above the limit"),
    (row(input_tokens=None), "no input_tokens"),
    (row(output_tokens=None), "no output_tokens"),
    (row(cache_read_tokens=1_001), "cache_read_tokens is more than input_tokens"),
    (row(service_tier="turbo"), "no price for the tier 'turbo'"),
    (row(model=GATEWAY_MODEL, timestamp="2026-11-09", web_searches=1), "no web_search rate"),
    (row(status=500, input_tokens=None, output_tokens=None), "no input_tokens"),
    (row(status="incomplete"), "cut short"),
    (row(format=2), "newer log format"),
]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_each_bad_row_is_reported_and_the_rest_is_priced(write, suffix):
    path = write([row(), *(bad for bad, _ in BAD_ROWS), row()], f"usage.{suffix}")
    log = billing.price_log(path)
    assert (log.totals, log.counts) == ({"USD": 2 * COST}, (len(BAD_ROWS) + 2, 2, len(BAD_ROWS), 0, 0))
    first = 2 if suffix == "jsonl" else 3
    for line, (problem, (_, reason)) in enumerate(zip(log.problems(), BAD_ROWS, strict=True), first):
        assert (problem.file, problem.line) == (str(path), line)
        assert reason in problem.reason
    assert log.floors == {"USD": COST}
    with pytest.raises(billing.UnpricedError, match="no total"):
        _ = log.total


def test_lines_that_are_not_requests(write):
    lines = [
        "",
        row(),
        "  ",
        '{"prompt": "a secret',
        "",
        "",
        "17",
        "[" * 5_000,
        {"hello": 1},
        response(usage=None),
        row(),
    ]
    log = billing.price_log(write(lines))
    assert [problem.line for problem in log.problems()] == [4, 7, 8, 9, 10]
    assert log.totals == {"USD": 2 * COST}
    assert "secret" not in str(log.to_dict())


def test_a_list_of_responses_is_not_taken_for_one_stream(write):
    chat = {
        "object": "chat.completion",
        "model": "gpt-5.6",
        "usage": {"prompt_tokens": 1, "completion_tokens": 1},
    }
    assert billing.price_log(write([row(), [chat, chat]]), at=TIME).counts == (3, 3, 0, 0, 0)
    with pytest.raises(billing.InputError, match="several requests"):
        billing.price_response([chat, chat])


@pytest.mark.parametrize("count", ["abc", 1.5, -1, [1], 1e30])
@pytest.mark.parametrize("ending", [[], ["{"]], ids=["whole", "cut"])
def test_a_bad_count_deep_in_a_response(write, count, ending):
    usage = {"input_tokens": 1_000, "output_tokens": 100}
    lines = [
        response(usage={**usage, "input_tokens_details": {"cached_tokens": each}}) for each in (0.0, count)
    ]
    log = billing.price_log(write([*lines, *ending]))
    assert (log.totals, log.problems()[0].line) == ({"USD": COST}, 2)
    assert "cache_read_tokens" in log.problems()[0].reason


def test_lines_that_only_python_can_parse(tmp_path):
    line = b'{"timestamp": "2026-10-15", "model": "gpt-5.6-sol", "input_tokens": 1000, "output_tokens": 100, "team": "%s"}\n'
    path = tmp_path / "usage.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + line % b"a" + line % b"half \\ud83d" + line % b"\xff")
    log = billing.price_log(path)
    assert (log.totals, log.problems()) == ({"USD": 2 * COST}, [(str(path), 3, "the line is not UTF-8 text")])


def test_rejections_cost_nothing_whatever_else_they_say(write):
    lines = [
        row(status=429),
        {"status": "529", "model": "unheard-of"},
        {"status": 400},
        row(status=503, input_tokens=0, output_tokens=0),
        {"error": {"type": "rate_limit_error", "code": "concurrency_limit_exceeded"}},
        {"timestamp": TIME, "response": {"type": "error", "error": {"type": "overloaded_error"}}},
        {"custom_id": "1", "response": {"status_code": 429, "body": {}}},
    ]
    log = billing.price_log(write([*lines, row(status=500)]))
    assert (log.total, log.counts) == (COST, (8, 1, 0, 0, 7))
    assert [piece.cost for piece in log.slices(outcome="rejected")] == [COST]


def test_the_fullest_record_is_kept_in_any_order(write):
    records = [
        row(id="a", output_tokens=500, status="incomplete"),
        row(id="a", output_tokens=1),
        row(id=" a", team="x"),
    ]
    for order in permutations(records):
        log = billing.price_log(write(order))
        assert (log.counts, [(group.key, group.cost) for group in log.groups("team")]) == (
            (3, 1, 0, 2, 0),
            [(("x",), COST)],
        )


def test_records_that_are_as_full_are_told_apart_by_content(write):
    records = [row(id="a", service_tier="flex"), row(id="a", service_tier="priority")]
    assert billing.price_log(write(records)).total == billing.price_log(write(records[::-1])).total


def test_duplicates_across_files_and_formats(write):
    files = [
        write([row(id="a", provider="OpenAI"), row(id="b")], "one.csv"),
        write([response(id="a")], "two.jsonl"),
    ]
    assert billing.price_log(files).counts == (3, 2, 0, 1, 0)


def test_what_is_not_a_duplicate(write):
    lines = [row(id=each) for each in (None, "", "n/a") for _ in range(2)]
    lines += [row(id="a"), row(id="a", model="claude-sonnet-4-6"), row(id="a", status=429)]
    assert billing.price_log(write(lines)).counts == (9, 8, 0, 0, 1)


HOUR_LATER, DAY_LATER = "2026-10-15T13:00:00Z", "2026-10-16T12:00:00Z"


@pytest.mark.parametrize(
    ("other", "duplicates"),
    [
        ({"timestamp": "2026-10-15T12:59:59Z", "output_tokens": 1}, 1),
        ({"timestamp": None}, 1),
        ({"model": "gpt-5.6"}, 1),
        ({"timestamp": HOUR_LATER}, 0),
        ({"model": "gpt-5.6-luna"}, 0),
        ({"input_tokens": 999}, 0),
        ({"status": "incomplete", "input_tokens": 999, "timestamp": DAY_LATER}, 1),
        ({"status": "incomplete", "input_tokens": None}, 1),
        ({"status": "incomplete", "input_tokens": 1_001}, 0),
        ({"status": "incomplete", "timestamp": "2026-10-17"}, 0),
        ({"output_tokens": "many"}, 1),
    ],
)
def test_rows_with_one_id_are_duplicates_only_if_they_can_be_one_request(write, other, duplicates):
    for rows in permutations([row(id="a"), row(id="a", **other)]):
        log = billing.price_log(write(rows))
        assert log.counts.duplicates == duplicates
        assert log.totals == {"USD": COST} or not duplicates


def test_an_id_that_never_changes_does_not_swallow_a_day_of_requests(write):
    rows = [row(id="test", timestamp=SECONDS + 1_800 * n) for n in range(48)]
    assert billing.price_log(write(rows)).counts.priced == 24


@pytest.mark.parametrize(("last", "unpriced"), [(True, 1), (False, 0)])
def test_pages_that_all_say_more_follow_make_the_total_partial(write, last, unpriced):
    pages = [{"data": [row(), row()], "has_more": more} for more in (True, last)]
    for files in (write(pages), [write([page], f"{n}.json") for n, page in enumerate(pages)][::-1]):
        log = billing.price_log(files)
        assert (log.totals, log.counts.unpriced, log.complete) == ({"USD": 4 * COST}, unpriced, not unpriced)
        assert all("has_more" in problem.reason for problem in log.problems())


def test_currencies_are_never_added(load, write):
    log = load(OWN_TABLE).price_log(write([row(), row(model="euro")]))
    assert log.totals == {"EUR": Decimal("0.0012"), "USD": COST}
    assert [group.currency for group in log.groups("month")] == ["EUR", "USD"]
    assert log.to_dict()["total"] is None
    with pytest.raises(billing.InputError, match="cannot be added"):
        _ = log.total


def test_reasons_gather_rows_by_cause_and_period(write):
    searches = [
        row(model=GATEWAY_MODEL, timestamp=f"2026-11-{day}T0{day % 10}:00Z", web_searches=1)
        for day in (12, 10, 15)
    ]
    log = billing.price_log(
        write([*searches, row(input_tokens="a"), row(input_tokens="b"), row(timestamp=None)])
    )
    assert [(each.rows, each.line) for each in log.reasons()] == [(3, 1), (2, 4), (1, 6)]
    assert "from: 2026-11-10" in log.reasons()[0].reason
    assert [(each.rows, each.line) for each in log.reasons("2026-11-11", "2026-11-13")] == [(1, 1), (1, 6)]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_nan_is_absent_and_a_whole_float_is_a_count(write, suffix):
    line = row(input_tokens=1_000.0, cache_read_tokens=float("nan"), service_tier=float("nan"))
    assert billing.price_log(write([line], f"usage.{suffix}")).total == COST


def test_at_is_only_for_rows_with_no_time(write):
    log = billing.price_log(write([row(), row(timestamp=None)]), at="2026-12-02")
    assert log.total == COST + Decimal("0.008")


def test_times_with_no_offset_are_in_the_named_zone(write):
    path = write([row(timestamp="2026-12-01 08:00")], "usage.csv")
    assert billing.price_log(path).total == Decimal("0.008")
    assert billing.price_log(path, timezone="asia/seoul").total == COST


def test_date_order_is_proved_or_given(write):
    doubtful = row(timestamp="10/12/2026")
    assert billing.price_log(write([doubtful], "a.csv"), date_order="mdy").total == COST
    assert billing.price_log(write([doubtful, row(timestamp="13/12/2026")], "b.csv")).total == Decimal(
        "0.016"
    )
