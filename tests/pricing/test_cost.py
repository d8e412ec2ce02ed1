import decimal
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import billing
from billing.money import add_up, minor_places, plain, rounded, shown, to_decimal

AT = "2026-05-01"
LONG_AND_FAST = {"input_tokens": 2000, "cache_read_tokens": 500, "web_searches": 2, "tier": "fast", "at": AT}


def test_explain_shows_the_working(acme):
    cost = acme.price("factors", **LONG_AND_FAST)
    assert cost.explain().replace(cost.card.version.digest[:12], "HASH") == (
        "factors at acme, fast tier, 2026-05-01T00:00:00Z\n"
        "  Price version of 2026-01-01, guaranteed until 2026-07-01, checked 2026-06-01\n"
        "  Source: made up\n"
        "  Table: table0.yaml, sha256 HASH\n"
        "  Rule 1. Long context, total input above 1,000 tokens: input ×2, cache_write ×2\n"
        "  Rule 2. Fast tier: tokens ×2\n"
        "\n"
        "  Meter         Quantity  Per  List rate  After 1  After 2   Amount\n"
        "  Fresh input      1,500  1M       $2.00    $4.00    $8.00   $0.012\n"
        "  Cache reads        500  1M       $0.20    $0.20    $0.40  $0.0002\n"
        "  Web searches         2  1K      $10.00   $10.00   $10.00    $0.02\n"
        "\n"
        "Total: $0.0322\n"
        "Assumed: A search may run the model several times. The band goes by the input of all runs."
    )


def test_a_cost_gives_a_report_of_its_lines_and_rules(acme):
    cost = acme.price("factors", **{**LONG_AND_FAST, "requested_tier": "ultrafast"})
    report = cost.to_report()
    assert report.summary[0].value == cost.total == sum(row[-1] for row in report.tables[0].rows)
    assert report.tables[0].rows[0] == ("factors", "Fresh input", 1500, 8, "1M", Decimal("0.012"))
    assert report.warnings == ["Downgraded: ultrafast was asked for, and fast was served and billed."]
    assert "Fast tier: tokens ×2" in report.notes


@pytest.mark.parametrize("column", ["input_tokens", "output_tokens", "web_searches", "file_searches"])
@pytest.mark.parametrize("count", [True, False, -1, 1.5, "", [], 10**15 + 1])
def test_every_count_is_checked_alike(acme, column, count):
    with pytest.raises(billing.InputError, match=column):
        acme.price("factors", at=AT, **{column: count})


def test_a_count_in_another_type_chooses_the_same_band(acme):
    costs = [acme.price("factors", count, at=AT) for count in (2000, 2000.0, "2000", Decimal(2000))]
    assert {cost.total for cost in costs} == {Decimal("0.008")}


def test_a_remembered_card_is_not_used_after_the_last_valid_time(acme):
    assert acme.price("factors", 1, at="2199-12-31T23:59:59Z").total
    with pytest.raises(billing.InputError, match="between the years"):
        acme.price("factors", 1, at="2200-01-01")


def test_json_has_plain_decimal_strings(acme):
    data = json.loads(acme.price("factors", input_tokens=1, cache_read_tokens=1, at=AT).to_json())
    assert (data["total"], data["currency"], data["downgraded"]) == ("0.0000002", "USD", False)
    line = {
        "model": "factors",
        "meter": "cache_read",
        "quantity": 1,
        "rate": "0.0000002",
        "amount": "0.0000002",
    }
    assert data["lines"] == [line]
    assert data["prices"][0]["source"] == "made up"


def test_costs_add_up_each_at_its_own_band(acme):
    short, long = (acme.price("factors", input_tokens=count, at=AT) for count in (600, 2000))
    total = sum([short, long, short])
    assert total.total == Decimal("0.0104")
    assert [(line.quantity, line.rate * 10**6) for line in total.lines] == [(1200, 2), (2000, 4)]
    assert "2 charges" in total.explain()


def test_a_long_sum_needs_no_recursion(acme):
    total = sum(acme.price("factors", input_tokens=1, at=AT) for _ in range(20_000))
    assert pickle.loads(pickle.dumps(total)).lines[0].quantity == 20_000


def test_currencies_are_never_added(load):
    catalog = load(
        "{format: 1, provider: p, currency: eur, models: {m: {prices: "
        "[{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 1}}]}}}"
    )
    euros = catalog.price("m", input_tokens=10**6)
    assert str(euros + billing.Cost()) == str(billing.Cost() + euros) == "EUR 1.00"
    with pytest.raises(billing.InputError, match="EUR and USD"):
        euros + catalog.price("gpt-5.6-sol", input_tokens=1)


def test_the_callers_decimal_context_changes_nothing(with_terms):
    def working():
        catalog = with_terms("from: 2026-01-01, percent_off: 12.345")
        cost = catalog.price("factors", input_tokens=123_457, region="eu", at=AT)
        cost += catalog.price("by-request", audio_seconds="12.3456", at=AT)
        return cost.total, cost.to_dict(), cost.explain(), cost._repr_html_()

    expected = working()
    with decimal.localcontext(decimal.Context(prec=1, Emax=1, Emin=-1, traps=list(decimal.Context().traps))):
        assert working() == expected


def test_html_keeps_text_as_text(load):
    catalog = load(
        "{format: 1, provider: p, models: {<u>: {prices: "
        "[{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 1}}]}}}"
    )
    html = catalog.price("<u>", input_tokens=1)._repr_html_()
    assert "&lt;u&gt;" in html
    assert "<u>" not in html


def test_threads_agree_while_the_caches_are_emptied(acme, monkeypatch):
    monkeypatch.setattr("billing.pricing.book.MAX_INDEXES", 2)
    monkeypatch.setattr("billing.pricing.tariff.MAX_CARDS", 2)

    def total(number):
        tier = ("fast", None)[number % 2]
        return acme.price("factors", input_tokens=number, tier=tier, at=f"2026-{number % 9 + 1:02}-01").total

    with ThreadPoolExecutor(8) as pool:
        totals = list(pool.map(total, range(1, 2001)))
    assert totals == [
        Decimal(2 * n * (2 if n > 1000 else 1) * (1 if n % 2 else 2)) / 10**6 for n in range(1, 2001)
    ]


@pytest.mark.parametrize(
    "code",
    [
        "billing.price('gpt-5.6-sol', input_tokens=1); assert not {'typer', 'rich'} & set(sys.modules)",
        "from billing.cli import build_app; build_app()",
    ],
)
def test_starting_loads_nothing_heavy(code):
    heavy = {"duckdb", "pyarrow", "pandas", "pydantic", "tiktoken", "openai", "anthropic", "ssl"}
    script = f"import sys, billing; {code}; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("amount", "places", "expected"),
    [("0.005", 2, "0.01"), ("0.0049", 2, "0.00"), ("-0.005", 2, "-0.01"), ("2.5", 0, "3"), ("1", 3, "1.000")],
)
def test_rounding_is_half_away_from_zero(amount, places, expected):
    assert str(rounded(Decimal(amount), places)) == expected


def test_amounts_are_written_in_full():
    assert [plain(Decimal(text)) for text in ("1.20E-7", "1E+3", "-0.00")] == ["0.00000012", "1000", "0"]
    assert [shown(Decimal(text)) for text in ("1234.5", "-0.0384", "0")] == ["$1,234.50", "-$0.0384", "$0.00"]
    assert [minor_places(code) for code in ("USD", "jpy", "KWD")] == [2, 0, 3]


def test_numbers_keep_their_digits_up_to_the_limits():
    texts = ["0.00", "-0", "0E-6176", "0E+5", "1_000.50", "9" * 24, "1E-60", 0.1]
    assert [str(to_decimal(text)) for text in texts] == [
        "0.00",
        "0",
        "0",
        "0",
        "1000.50",
        "9" * 24,
        "1E-60",
        "0.1",
    ]
    for text in ("1E+24", "1E-61", "inf", "1,5", None):
        with pytest.raises(billing.InputError):
            to_decimal(text)
    assert add_up([Decimal("1E+23"), Decimal("1E-60")]) == Decimal(f"1{'0' * 23}.{'0' * 59}1")
    assert add_up([]) == 0


def test_caches_are_bounded(acme, monkeypatch):
    monkeypatch.setattr("billing.pricing.book.MAX_INDEXES", 2)
    monkeypatch.setattr("billing.pricing.tariff.MAX_CARDS", 2)
    first = acme.price("factors", at=AT).card
    assert acme.price("factors", at=AT).card is first
    for tier in ("fast", "scale"):
        acme.price("factors", tier=tier, at=AT)
    assert acme.price("factors", at=AT).card is not first
