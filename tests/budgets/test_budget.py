import decimal
import json
import pickle
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import billing
from billing import Budget, BudgetExceeded, InputError
from billing.budgets import ledger


@pytest.fixture
def path(tmp_path):
    return tmp_path / "budget.db"


def figures(budget, at=None):
    standing = budget.standing(at)
    return f"{standing.spent:f}", f"{standing.held:f}", f"{standing.remaining:f}"


def sql(path, *statements):
    with closing(sqlite3.connect(path)) as db, db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def test_held_and_spent_are_shown_apart(path):
    budget = Budget(path, limit="100.00")
    first, second = budget.reserve("30"), budget.reserve(Decimal("0.5"))
    assert figures(budget) == ("0", "30.5", "69.5")
    first.settle("12.25")
    assert (budget.spent, budget.held, budget.remaining) == (
        Decimal("12.25"),
        Decimal("0.5"),
        Decimal("87.25"),
    )
    second.release()
    assert figures(budget) == ("12.25", "0", "87.75")


def test_the_limit_can_be_reached_but_not_passed(path):
    budget = Budget(path, limit=1)
    budget.reserve("0.7").settle("0.6")
    with pytest.raises(BudgetExceeded, match=r"\$0.40 of \$1.00 is left \(\$0.60 spent, \$0.00 held\)"):
        budget.reserve("0.400000000000000000000000000000000000001")
    budget.reserve("0.4")
    assert figures(budget) == ("0.6", "0.4", "0")


def test_sums_are_exact_whatever_the_callers_context(path):
    with decimal.localcontext(prec=2):
        budget = Budget(path, limit="1000000.01")
        for _ in range(3):
            budget.reserve("0.123456").settle("0.000000001")
        budget.reserve("0.123456")
        assert figures(budget) == ("0.000000003", "0.123456", "999999.886543997")


def test_settling_twice_counts_once_and_release_does_not_undo_it(path):
    budget = Budget(path, limit=10)
    hold = budget.reserve(5)
    hold.settle(2)
    hold.settle(2)
    pickle.loads(pickle.dumps(hold)).settle(3)
    hold.release()
    hold.expire(floor=9)
    assert figures(budget) == ("2", "0", "8")


def test_a_settlement_after_a_release_is_not_lost(path):
    budget = Budget(path, limit=10)
    hold = budget.reserve(5)
    hold.release()
    hold.release()
    hold.settle(2)
    assert figures(budget) == ("2", "0", "8")


def test_a_cost_above_its_hold_is_recorded_in_full(path):
    budget = Budget(path, limit=10)
    budget.reserve(5).settle(12)
    assert budget.remaining == -2
    with pytest.raises(BudgetExceeded):
        budget.reserve("0.01")


def test_a_cost_settles_and_must_be_in_the_budgets_currency(path):
    cost = billing.price("gpt-5.6-sol", input_tokens=10_000, output_tokens=1_000, at="2026-10-15")
    budget = Budget(path, limit=1)
    budget.reserve(cost + cost).settle(cost)
    assert budget.spent == Decimal("0.06")
    with pytest.raises(InputError, match="is in USD and budget 'won' is in KRW"):
        Budget(path, limit=1000, name="won", currency="krw").reserve(cost)


def test_an_estimate_reserves_its_ceiling_and_one_without_needs_an_amount(path):
    budget, request = Budget(path, limit=10), {"model": "gpt-5.6-sol", "input": "Hi", "max_output_tokens": 99}
    bounded = billing.estimate(request)
    assert budget.reserve(bounded, fallback=5).amount == bounded.high.total > bounded.expected.total
    unbounded = billing.estimate({**request, "tools": [{"type": "web_search"}]})
    with pytest.raises(billing.UnpricedError, match="max_tool_calls"):
        budget.reserve(unbounded)
    assert budget.held == bounded.high.total
    assert budget.reserve(unbounded, fallback=5).amount == 5


def test_an_expired_hold_is_spent_until_corrected(path):
    budget = Budget(path, limit=10, expires_after=timedelta(0))
    hold = budget.reserve(8, note="nightly")
    assert figures(budget) == ("8", "0", "2")
    assert budget.standing().expired == 8
    assert [(entry.id, entry.state, entry.note) for entry in budget.holds()] == [
        (hold.id, "expired", "nightly")
    ]
    with pytest.raises(BudgetExceeded, match=r"\$8.00 of what is spent is expired holds"):
        budget.reserve(3)
    budget.correct(hold.id, "0.25")
    assert figures(budget) == ("0.25", "0", "9.75")
    assert budget.holds() == []


def test_a_slow_owner_can_still_settle_but_cannot_undo_a_later_correction(path):
    budget = Budget(path, limit=10, expires_after=0)
    hold = budget.reserve(8)
    budget.correct(hold.id, 0)
    hold.settle(3)
    assert budget.spent == 3
    budget.correct(hold.id, 1)
    hold.settle(3)
    assert budget.spent == 1


def test_a_with_block_that_neither_settles_nor_releases_counts_as_spent(path):
    budget = Budget(path, limit=10)
    with budget.reserve(4) as hold:
        hold.settle(1)
    with pytest.raises(TimeoutError), budget.reserve(4):
        raise TimeoutError
    assert figures(budget) == ("5", "0", "5")


def test_named_budgets_share_a_file_and_nothing_else(path):
    search, chat = Budget(path, limit=1, name="search"), Budget(path, limit=2, name="'; DROP TABLE holds; --")
    hold = search.reserve(1)
    assert (search.remaining, chat.remaining) == (0, 2)
    with pytest.raises(InputError, match="has no hold 1"):
        chat.correct(hold.id, 0)


@pytest.mark.parametrize(
    ("per", "timezone", "first", "last", "next_first"),
    [
        ("day", "asia/seoul", "2026-11-08T15:00:00Z", "2026-11-09T14:59:59Z", "2026-11-09T15:00:00Z"),
        ("day", "America/New_York", "2026-11-01T04:00:00Z", "2026-11-02T04:59:59Z", "2026-11-02T05:00:00Z"),
        ("month", "Asia/Seoul", "2026-11-30T15:00:00Z", "2026-12-31T14:59:59Z", "2026-12-31T15:00:00Z"),
        ("month", None, "2026-11-01T00:00:00Z", "2026-11-30T23:59:59Z", "2026-12-01T00:00:00Z"),
    ],
)
def test_a_period_runs_from_local_midnight_and_keeps_its_holds(path, per, timezone, first, last, next_first):
    budget = Budget(path, limit=10, per=per, timezone=timezone)
    hold = budget.reserve(10, at=first)
    with pytest.raises(BudgetExceeded, match="is left for 2026-1"):
        budget.reserve(1, at=last)
    budget.reserve(10, at=next_first)
    hold.settle(4)
    assert (figures(budget, last), figures(budget, next_first)) == (("4", "0", "6"), ("0", "10", "0"))


def test_settings_come_from_the_file_and_a_new_limit_reaches_every_user(path):
    first = Budget(path, limit=10, per="month", timezone="Asia/Seoul")
    first.reserve(4)
    second = Budget(path)
    assert (second.limit, second.per, second.timezone, second.held) == (10, "month", "Asia/Seoul", 4)
    Budget(path, limit=5)
    with pytest.raises(BudgetExceeded):
        first.reserve(2)
    with pytest.raises(InputError, match="has per='month', not 'day'"):
        Budget(path, limit=99, per="day")
    assert first.limit == 5


@pytest.mark.parametrize("amount", ["-1", "NaN", "Infinity", "1e999", "$5", "", None, True, [1], object()])
def test_an_unusable_amount_changes_nothing(path, amount):
    budget = Budget(path, limit=10)
    hold = budget.reserve(1)
    for call in (budget.reserve, hold.settle, lambda value: budget.correct(hold.id, value)):
        with pytest.raises(InputError):
            call(amount)
    assert figures(budget) == ("0", "1", "9")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": "week"}, "per must be"),
        ({"timezone": "Seoul"}, "unknown time zone"),
        ({"limit": -1}, "cannot be negative"),
        ({"limit": None}, "there is no budget file"),
        ({"name": "a\nb"}, "one line of text"),
        ({"expires_after": "1h"}, "expires_after must be"),
        ({"path": ":memory:"}, "needs the path of a file"),
    ],
)
def test_unusable_settings_make_no_file(path, options, message):
    with pytest.raises(InputError, match=message):
        Budget(**{"path": path, "limit": 1, **options})
    assert not path.exists()


def test_other_files_are_refused_and_left_as_they_were(tmp_path):
    text, database = tmp_path / "usage.jsonl", tmp_path / "app.db"
    text.write_text('{"model": "x"}\n' * 100)
    sql(database, "CREATE TABLE users (name)")
    for file, message in ((text, "not a database"), (database, "is not a budget file")):
        before = file.read_bytes()
        with pytest.raises(InputError, match=message):
            Budget(file, limit=1)
        assert file.read_bytes() == before
    for unusable in (tmp_path, tmp_path / "missing" / "budget.db"):
        with pytest.raises(InputError, match="cannot use the budget file"):
            Budget(unusable, limit=1)


def test_a_path_is_not_read_as_a_uri(tmp_path):
    path = tmp_path / "100% 예산?mode=memory#1.db"
    with Budget(path, limit=3) as budget:
        budget.reserve(1)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    assert Budget(path).remaining == 2


def test_a_file_of_format_1_opens_and_a_later_format_is_refused(path):
    sql(
        path,
        "PRAGMA application_id = 1280068930",
        "PRAGMA user_version = 1",
        "CREATE TABLE budgets (name PRIMARY KEY, cap, currency, per, timezone)",
        "CREATE TABLE periods (budget, period, used, PRIMARY KEY (budget, period))",
        "CREATE TABLE holds (id INTEGER PRIMARY KEY, budget, period, state, reserved, amount, at, expires, "
        "pid, note)",
        "INSERT INTO budgets VALUES ('default', '10', 'USD', 'total', 'UTC')",
        "INSERT INTO periods VALUES ('default', 'total', '3.5')",
        "INSERT INTO holds VALUES (1, 'default', 'total', 'open', '3.5', '3.5', 1798000000, 0, 1, '')",
    )
    budget = Budget(path)
    budget.reserve(1)
    budget.correct(1, 2)
    assert figures(budget) == ("2", "1", "7")
    sql(path, "PRAGMA user_version = 2")
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        Budget(path)


def test_a_damaged_or_deleted_file_refuses_rather_than_starts_afresh(path):
    budget = Budget(path, limit=10)
    sql(path, "UPDATE budgets SET cap = 'ten'")
    with pytest.raises(InputError, match="not a number"):
        budget.reserve(1)
    budget.close()
    path.unlink()
    with pytest.raises(InputError, match="cannot use the budget file"):
        budget.reserve(1)


def test_a_file_locked_for_too_long_is_a_clear_refusal(path, monkeypatch):
    monkeypatch.setattr(ledger, "LOCK_WAIT_SECONDS", 0.05)
    budget = Budget(path, limit=10)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert budget.remaining == 10
        with pytest.raises(InputError, match="kept it locked"):
            budget.reserve(1)
    assert budget.reserve(1).amount == 1


def test_the_write_ahead_log_does_not_grow_without_end(path, monkeypatch):
    monkeypatch.setattr(ledger, "WRITES_PER_CHECKPOINT", 50)
    budget = Budget(path, limit=10)
    for _ in range(500):
        budget.reserve(1).release()
    assert path.with_name("budget.db-wal").stat().st_size < 300_000


AMOUNTS = st.decimals(0, 6, places=7)
STEPS = st.tuples(
    st.sampled_from(["reserve", "settle", "release", "expire", "correct"]), AMOUNTS, st.integers(0, 9)
)


@settings(max_examples=40)
@given(st.lists(STEPS, max_size=30))
def test_the_running_total_always_equals_the_holds(tmp_path_factory, steps):
    budget, holds = Budget(tmp_path_factory.mktemp("steps") / "budget.db", limit=10), []
    for action, amount, which in steps:
        if action == "reserve" and amount > budget.remaining:
            with pytest.raises(BudgetExceeded):
                budget.reserve(amount)
        elif action == "reserve":
            holds.append(budget.reserve(amount))
        elif holds and action == "correct":
            budget.correct(holds[which % len(holds)].id, amount)
        elif holds:
            getattr(holds[which % len(holds)], action)(*[amount] if action == "settle" else [])
    entries = budget.holds(closed=True)
    assert budget.held == sum(entry.amount for entry in entries if entry.state == "held")
    assert budget.spent == sum(entry.amount for entry in entries if entry.state != "held")


def test_the_command_shows_and_corrects(path, cli):
    budget = Budget(path, limit=10, name="[red]search", per="month")
    budget.reserve(1).settle("0.5")
    budget.reserve(2)
    lost = budget.reserve(4, note="nightly")
    lost.expire("timed out")
    assert cli("budget", "show", path).out.split()[-5:] == ["$10.00", "$4.50", "$4.00", "$2.00", "$3.50"]
    assert json.loads(cli("budget", "show", path, "--at", "2020-01-01", "--json").out)[0]["remaining"] == "10"
    assert "[red]search" in cli("budget", "holds", path).out
    listed = json.loads(cli("budget", "holds", path, "--json").out)
    assert [(hold["state"], hold["amount"], hold["note"]) for hold in listed] == [
        ("held", "2", ""),
        ("expired", "4", "nightly timed out"),
    ]
    assert cli("budget", "correct", path, lost.id, "0.1").out.endswith("now counts $0.10, not $4.00.\n")
    assert len(json.loads(cli("budget", "holds", path, "--all", "--json").out)) == 3
    assert budget.spent == Decimal("0.6")


def test_the_command_refuses_what_is_not_there(path, cli):
    assert cli("budget", "show", path).status == 2
    assert not path.exists()
    Budget(path, limit=1).reserve(1)
    assert cli("budget", "correct", path, 10**30, 0).status == 2
    assert cli("budget", "correct", path, 1, "lots").status == 2
