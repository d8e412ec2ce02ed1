"""One small month for each thing that a cause tries. Each fails if that thing is switched off."""

import json

import pytest

# Per million, m-1 costs 10 for input, 1 for cache reads and 30 for output. A search costs $0.01.
TABLE = """format: 1
provider: acme
rules:
  usual:
    times_input: {cache_read: 0.1, cache_write: 1.25, cache_write_1h: 2}
    per_thousand: {web_search: 10}
    bands: [{above: 200_000, multiply: {input: 3}}]
    tiers: {fast: {multiply: 1.7}, flex: {multiply: 0.4}, batch: {multiply: 0.4}, free: {multiply: 0}}
    regions: {eu: {multiply: 1.13}}
    completion_windows: {slow: {multiply: 0.62}}
  nights:
    schedule:
      timezone: UTC
      windows:
        - {days: mon-sun, from: "00:00", to: "04:00", percent_off: 45}
        - {days: mon-sun, from: "04:00", to: "08:00", percent_off: 20}
every_model: [usual]
models:
  m-1: {prices: [{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 10, output: 30}}]}
  m-2: {prices: [{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 7, output: 11}}]}
  m-3:
    rules: [nights]
    prices: [{from: 2026-01-01, checked: 2026-01-01, source: made up, per_million: {input: 10, output: 30}}]
"""
COUNTS = {
    "i": "input_tokens",
    "o": "output_tokens",
    "r": "cache_read_tokens",
    "w": "cache_write_tokens",
    "wh": "cache_write_1h_tokens",
    "s": "web_searches",
}


def use(day=10, time="12:00", model="m-1", **fields):
    """A request on a day of November: `use(i=1000, r=400)` has 1,000 input tokens, 400 of them cached."""
    named = {COUNTS.get(name, name): value for name, value in fields.items()}
    when = f"2026-11-{day}T{time}:00Z"
    return {"timestamp": when, "model": model, "input_tokens": 0, "output_tokens": 0, **named}


@pytest.fixture
def explain(write, load, causes):
    """Each finding but rounding as `amount summary [alternatives]`. Lines start with their day, or are on the 10th."""

    def run(usage, header, *lines, contract=None):
        rows = (json.dumps({"id": f"r{number}", **row}) for number, row in enumerate(usage))
        if "id" not in header.split(","):
            header = f"date,{header}"
            lines = [
                f"2026-11-{line.replace(': ', ',') if line[2:4] == ': ' else f'10,{line}'}" for line in lines
            ]
        terms = f"format: 1\ncontract: c\nterms: [{{provider: acme, from: 2026-01-01, {contract}}}]"
        causes(write(*rows, suffix=".jsonl"), write(header, *lines), load(TABLE, *[terms] * bool(contract)))
        run.result = causes.result
        return [
            f"{each.amount.normalize():f} {each.summary}"
            + f" {list(each.alternatives)}" * bool(each.alternatives)
            for each in run.result.findings
            if each.cause != "rounding"
        ]

    return run


DOWNGRADED = {"tier": "standard", "requested_tier": "fast"}
LONG = use(i=312_345, r=100_001, o=1_001)  # 6.37032 + 0.100001 + 0.03003
NIGHT = [
    use(time="01:00", model="m-3", o=10_001),
    use(time="05:00", model="m-3", o=20_003),
    use(model="m-3", o=701),
]


@pytest.mark.parametrize(
    ("usage", "billed", "finding"),
    [
        ([use(o=10_001), use(o=20_003, tier="flex")], "0.900120", "0.360054 Billed as standard, though served as flex"),
        ([use(o=10_001), use(o=20_003, tier="flex")], "1.530204", "0.990138 All billed as fast, whichever tier served it"),
        ([LONG], "2.253471", "-4.24688 The long-context band was not applied to requests above its threshold"),
        ([use(i=12_345, o=1_001)], "0.400380", "0.2469 The long-context band was applied to requests below its threshold"),
        ([LONG], "6.700353", "0.200002 The long-context surcharge on input was extended to cache reads"),
        ([LONG], "6.760413", "0.260062 The long-context surcharge on input was extended to cache reads and output"),
        (NIGHT, "0.736920", "0.0708015 A discount of 20% was given in place of the scheduled one"),
        (NIGHT, "0.516096", "-0.1500225 A discount of 45% was given in the hours when 20% was due"),
        ([use(i=12_345, r=7_001, o=1_001)], "0.153480", "0.063009 Cache reads billed as fresh input"),
        ([use(i=12_345, r=7_001, o=1_001)], "0.042375", "-0.048096 Fresh input billed as cache reads"),
        ([use(i=12_345, w=7_002, o=1_001)], "0.153480", "-0.017505 Cache writes billed as fresh input"),
        ([use(i=12_345, w=7_002, wh=7_002)], "0.140955", "-0.052515 Cache writes, 1 hour billed as cache writes"),
        ([use(i=12_345, w=7_002, o=1_001)], "0.223500", "0.052515 Cache writes billed as cache writes, 1 hour"),
        ([use(i=12_345, region="eu")], "0.123450", "-0.0160485 Billed without the regional uplift"),
        ([use(i=12_345, completion_window="slow")], "0.123450", "0.046911 Billed without the completion window's discount"),
        ([use(i=12_345), use(i=7_001, o=303, status=429)], "0.202550", "0.0791 Rejected requests (429 or 529) were billed"),
        ([use(i=12_345), use(i=7_001, o=303), use(o=911)], "0.308980", "0.0791 A request was billed twice"),
        ([use(i=12_345, o=1_001, s=3)], "0.203480", "0.02 The difference is the price of a whole number of searches ['unexplained']"),
    ],
)  # fmt: skip
def test_a_fault_is_found_in_a_models_total(explain, usage, billed, finding):
    assert explain(usage, "model,amount", f"{usage[0]['model']},{billed}") == [finding]


def test_a_models_total_at_another_models_price(explain):
    usage = [use(i=12_345, o=1_001), use(model="m-2", i=1_000)]
    assert explain(usage, "model,amount", "m-1,0.097426", "m-2,0.007000") == [
        "-0.056054 Billed at the price of another model, m-2"
    ]


def test_a_days_total_that_lacks_one_model(explain):
    usage = [use(i=12_345), use(model="m-2", i=7_001), use(model="m-2", o=303)]
    assert explain(usage, "amount", "0.123450") == ["-0.05234 Logged but not billed"]


def test_a_contracts_own_rate_left_out(explain):
    assert explain([use(i=12_345)], "amount", "0.123450", contract="per_million: {input: 8.13}") == [
        "0.02308515 Billed at list price, not under the contract"
    ]


def test_a_free_tier_explains_no_missing_usage(explain):
    usage = [use(i=12_345), use(i=7_001, tier="fast"), use(o=303, tier="fast")]
    assert explain(usage, "model,amount", "m-1,0.123450") == [
        "-0.13447 Billed less than any known cause accounts for"
    ]


def test_another_window_and_a_tier_that_costs_the_same(explain):
    head = "model,meter,completion_window,quantity,amount"
    assert explain([use(i=10_000)], head, "m-1,input,slow,10000,0.062") == [
        "-0.038 Billed for the window slow, but logged for none"
    ]
    assert (
        explain(
            [use(i=10_000, tier="flex")], "model,tier,meter,quantity,amount", "m-1,batch,input,10000,0.04"
        )
        == []
    )


def test_a_tier_that_we_have_no_price_for(explain):
    assert explain([use(i=10_000)], "model,tier,meter,quantity,amount", "m-1,turbo,input,10000,0.413791") == [
        "0.313791 Billed as turbo, though served as standard"
    ]


def test_cache_tier_and_band_all_wrong_on_one_line(explain):
    lines = ["m-1,fast,long,input,10000,0.51", "m-1,standard,short,cache read,5000,0.005"]
    explain([use(i=15_000, r=15_000)], "model,tier,band,meter,quantity,amount", *lines)
    assert set(explain.result.by_cause) == {"cache", "tier", "long_context"}


def test_unequal_tokens_on_two_models_are_no_mix_up(explain):
    found = explain([use(i=10_001), use(i=2_000)], "model,meter,quantity,amount", "m-2,input,5000,0.035")
    assert found == ["-0.12001 Logged but not billed", "0.035 Billed but not logged"]


@pytest.mark.parametrize(
    ("tokens", "billed", "is_mix_up"),
    [(123_450, "0.864150", True), (123_450, "0.500000", False), (20_000, "0.14", False)],
)
def test_amounts_show_another_model_only_in_a_precise_ratio(explain, tokens, billed, is_mix_up):
    explain([use(i=tokens)], "model,meter,amount", f"m-2,input,{billed}")
    assert list(explain.result.by_cause) == ["rate" if is_mix_up else "quantity"]


@pytest.mark.parametrize("counted", [True, False])
def test_the_downgraded_requests_are_named(explain, counted):
    usage = [use(i=5_000), use(i=3_001, **DOWNGRADED), use(i=4_000, **DOWNGRADED, project="p")]
    lines = [f"m-1,standard,input,{'5000' * counted},0.050000", f"m-1,fast,input,{'7001' * counted},0.119017"]
    explain(usage, "model,tier,meter,quantity,amount", *lines)
    assert explain.result.findings[0].request_ids == ("r1", "r2")


def test_some_of_the_downgraded_tokens_billed_as_fast(explain):
    lines = ["m-1,standard,input,10000,0.100", "m-1,fast,input,2000,0.034"]
    assert explain(
        [use(i=9_000), use(i=3_000, **DOWNGRADED)], "model,tier,meter,quantity,amount", *lines
    ) == ["0.014 Billed as fast, though downgraded to standard"]


def test_the_one_group_of_requests_that_is_missing_is_named(explain):
    usage = [use(i=9_000), use(i=3_000, project="p"), use(i=1_000, project="p")]
    explain(usage, "model,meter,quantity,amount", "m-1,input,9000,0.09")
    assert explain.result.findings[0].request_ids == ("r1", "r2")


def test_a_line_that_would_round_to_nothing_may_be_left_out(explain):
    assert explain([use(i=10_000, o=10)], "model,meter,quantity,amount", "m-1,input,10000,0.10") == []


def test_a_model_that_could_not_be_priced_is_not_called_unlogged(explain):
    assert explain([use(i=1_000), use(model="m-9", i=5)], "model,amount", "m-1,0.01", "m-9,0.50") == [
        "0.5 Billed for a model whose logged usage could not be priced"
    ]


def test_a_guess_names_what_else_it_could_be(explain):
    assert explain([use(i=12_345)], "model,amount", "m-1,0.135795") == [
        "0.012345 Billed 10% above our rates ['quantity']"
    ]
    assert explain([use(i=62_345, o=1_001)], "amount", "1.11") == [
        "0.457436 Billed as fast, though served as standard ['unexplained']"
    ]


def test_an_exact_percentage_is_believed_on_one_coarse_line(explain):
    assert explain([use(i=28_000, o=84_000)], "model,amount", "m-1,2.38") == [
        "-0.42 Billed 15% below our rates ['quantity', 'unexplained']"
    ]


def test_a_likely_discount_competes_with_a_named_cause_and_a_large_percentage_does_not(explain):
    assert explain([use(time="05:00", model="m-3", i=12_345)], "amount", "0.123450") == [
        "0.02469 The scheduled discount is missing ['rate']"
    ]
    assert explain([use(i=12_345, o=1_001)], "amount", "0.260916") == [
        "0.107436 Billed as fast, though served as standard"
    ]


def test_a_discount_on_searches_may_be_fewer_searches(explain):
    assert explain([use(time="05:00", model="m-3", s=10)], "meter,amount", "web search,0.0800") == [
        "-0.02 The scheduled discount was given on searches too ['web_search']"
    ]


def test_searches_that_one_request_made_unlogged(explain):
    assert explain([use(i=12_347, o=1_001)], "id,amount", "r0,0.183500") == [
        "0.03 The difference is the price of a whole number of searches ['unexplained']"
    ]


def test_far_more_searches_than_were_logged_are_not_assumed(explain):
    explain([use(i=12_347, o=1_001, s=7)], "amount", "0.593500")
    assert list(explain.result.by_cause) == ["unexplained"]


def test_whole_tokens_are_read_from_a_precise_amount_but_not_from_whole_cents(explain):
    usage, head = [use(model="m-2", i=123_457)], "model,meter,amount"
    assert explain(usage, head, "m-2,input,0.96041400") == ["0.096215 Billed but not logged ['rate']"]
    assert explain(usage, head, "m-2,input,0.93419900") == [
        "0.07 Billed more than any known cause accounts for"
    ]


DAYS = [use(day, o=100_000) for day in (10, 11, 12)]


def test_usage_that_moved_over_three_days(explain):
    lines = ["10: m-1,output,70000,2.10", "11: m-1,output,110000,3.30", "12: m-1,output,120000,3.60"]
    assert explain(DAYS, "model,meter,quantity,amount", *lines) == [
        "0 Usage moved between neighbouring buckets"
    ]
    assert explain(DAYS, "amount", "10: 2.13", "11: 3.87", "12: 3.00") == [
        "0 Usage moved between neighbouring buckets"
    ]


def test_opposite_gaps_of_about_a_cent_are_not_a_move(explain):
    explain(DAYS, "amount", "10: 2.99", "11: 3.02", "12: 3.00")
    assert "period_boundary" not in explain.result.by_cause


SIZES = dict(zip(range(10, 18), [11, 95, 23, 70, 8, 64, 31, 87], strict=True))


def test_days_in_another_time_zone_under_another_fault(explain):
    usage = [use(day, "15:00", o=size * 1000) for day, size in SIZES.items()]
    lines = [f"{day + 1}: {size * 0.03 + 9.17 * (day == 13):.2f}" for day, size in SIZES.items()]
    assert "0.33 The invoice's days start 9 hours earlier than ours" in explain(usage, "amount", *lines)


def test_a_time_zone_that_fits_only_roughly_is_not_claimed(explain):
    usage = [use(day, "15:00", o=size * 1000) for day, size in SIZES.items()]
    lines = [f"{day + 1}: {size * 0.03 + 0.41:.2f}" for day, size in SIZES.items()]
    assert not [text for text in explain(usage, "amount", *lines) if "hours" in text]


def test_one_models_requests_billed_a_day_late(explain):
    usage = [*DAYS, use(time="23:50", o=1_001), use(time="23:55", model="m-2", o=1_000)]
    lines = ["10: m-1,3.000000", "10: m-2,0.011000", "11: m-1,3.030030", "12: m-1,3.000000"]
    assert explain(usage, "model,amount", *lines) == [
        "0 Usage was billed in the bucket after the one it was logged in"
    ]
    assert explain.result.findings[0].request_ids == ("r3",)


def test_a_request_is_not_named_by_luck(explain):
    for usage, billed in [
        ([use(o=100_000), use(o=7_000)], "3.42"),  # many a request costs $0.21, to the cent
        ([use(o=500_000), use(o=70_100), use(o=71_300, project="p")], "21.35"),  # two cost about $2.11
        ([use(o=100_000), use(time="23:59", o=600)], "3.00"),  # two cents might be any request near midnight
    ]:
        explain(usage, "amount", billed)
        assert [each.request_ids for each in explain.result.findings if each.cause != "rounding"] == [()]


def test_a_declared_fee_is_taken_of_lines_that_are_already_rounded(explain):
    usage = [use(day, i=10_490) for day in range(10, 30)]
    lines = [f"{day}: m-1,0.10," for day in range(10, 30)]
    assert (
        explain(
            usage, "model,amount,description", *lines, "29: ,0.40,Platform fee", contract="percent_on: 20"
        )
        == []
    )


def test_a_fee_that_is_a_round_percentage_by_luck_suggests_no_term(explain):
    explain([use(i=10_000)], "model,amount,description", "m-1,0.10,", ",0.03,Platform fee")
    assert explain.result.suggested_contract == ""
