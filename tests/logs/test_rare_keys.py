"""A line costs the same wherever it is in a long log, however rare its keys are."""

from decimal import Decimal

import pytest

import billing
from tests.logs.rows import COST, TIME, response, row

USUAL = 2_000
CACHED = Decimal("0.00384")
RARE_TOOL = [{"type": "code_interpreter_call"}]


@pytest.fixture
def hide(write):
    """Price a log whose last line is the odd one."""
    return lambda usual, odd, **options: billing.price_log(write([usual] * USUAL + [odd]), **options)


@pytest.mark.parametrize(
    ("usual", "odd", "cost"),
    [
        (row(), row(cachedTokens=600), CACHED),
        (row(), row(**{"Cache Read Tokens": 600}), CACHED),
        (row(), row(**{"cached\xa0tokens\r": 600}), CACHED),
        (row(**{"metadata\ud800": {"a": 1}}), row(cachedTokens=600), CACHED),
        (row(cached_tokens=0), row(CACHED_TOKENS=600), CACHED),
        (row(cachedTokens=0), row(**{"cached-tokens": 600}), CACHED),
        (row(cachedTokens=None), row(cachedTokens=600), CACHED),
        (row(), row(promptTokensDetails={"cachedTokens": 600}), CACHED),
        (row(prompt_tokens_details={"a": 1}), row(prompt_tokens_details={"cachedTokens": 600}), CACHED),
        (row(), row(**{"gen_ai.usage.cache_read.input_tokens": 600}), CACHED),
        (row(metadata="a"), row(metadata={"usage_object": {"service_tier": "priority"}}), 2 * COST),
        (row(), row(serviceTier="priority"), 2 * COST),
        ({"response": response()}, {"response": response(), "Tier": "priority"}, 2 * COST),
    ],
)
def test_any_spelling_counts(hide, usual, odd, cost):
    assert hide(usual, odd).total == USUAL * COST + cost


def test_a_tag_in_another_spelling(hide):
    log = hide(row(tags={"a": "b"}), row(tags={"costCentre": "x"}), tags=["cost_centre"])
    assert {group.key: group.requests for group in log.groups("cost_centre")} == {("x",): 1, (None,): USUAL}


@pytest.mark.parametrize("count", [True, False, "many", [100]])
def test_a_response_whose_count_is_no_number_is_unpriced(hide, count):
    odd = response(usage={"input_tokens": 1_000, "output_tokens": count})
    with pytest.raises(billing.InputError):
        billing.price_response(odd)
    log = hide(response(), odd)
    assert (log.totals, [problem.line for problem in log.problems()]) == ({"USD": USUAL * COST}, [USUAL + 1])


@pytest.mark.parametrize("count", [True, False])
def test_a_row_whose_count_is_true_or_false_is_unpriced(hide, count):
    log = hide(row(), row(output_tokens=count))
    assert log.totals == {"USD": USUAL * COST}
    assert "output_tokens" in log.problems()[0].reason


@pytest.mark.parametrize("output", [[], RARE_TOOL])
@pytest.mark.parametrize("stray", [{"cached_tokens": 600}, {"web_searches": 2}, {"input_tokens": "many"}])
def test_a_count_among_the_keys_of_a_response_is_neither_used_nor_ignored(hide, stray, output):
    body, [key] = response(output=output, **stray), stray
    with pytest.raises(billing.BillingError, match=key):
        billing.price_response(body)
    for log in (hide(row(), body), hide(response(), body)):
        assert (log.totals, key in log.problems()[0].reason) == ({"USD": USUAL * COST}, True)
    assert hide(response(), body, columns={key: ""}).total == (USUAL + 1) * COST


def test_a_tag_is_found_wherever_it_first_appears(hide):
    for usual in (row(), response()):
        assert [group.key for group in hide(usual, {**usual, "Team": "x"}).groups("team")] == [
            ("x",),
            (None,),
        ]


@pytest.mark.parametrize("output", [[], RARE_TOOL])
def test_a_mapped_count_or_a_wrapper_supplies_what_the_response_lacks(write, output):
    mapped = write([response(output=output, cached_tokens=600)])
    assert billing.price_log(mapped, columns={"cache_read_tokens": "cached_tokens"}).total == CACHED
    wrapped = write([{"timestamp": TIME, "cached_tokens": 600, "response": response(output=output)}])
    assert billing.price_log(wrapped).total == CACHED
