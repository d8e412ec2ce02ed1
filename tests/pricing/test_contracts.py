import pytest

import billing

REQUEST = {
    "input_tokens": 100,
    "output_tokens": 10,
    "web_searches": 1,
    "at": "2026-05-01",
}  # 200 + 100 + 10,000
FROM = "from: 2026-01-01"


@pytest.mark.parametrize(
    ("terms", "request_", "millionths"),
    [
        ([f"{FROM}, percent_off: 10"], {}, 9270),
        ([f"{FROM}, percent_off: 10%, applies_to: tokens"], {}, 10_270),
        ([f"{FROM}, percent_off: 50, applies_to: [output, fees]"], {}, 5250),
        ([f"{FROM}, percent_on: 3"], {}, 10_609),
        ([f"{FROM}, percent_off: 50", f"{FROM}, percent_on: 10"], {}, 5665),
        ([f"{FROM}, percent_off: 50, name: a", f"{FROM}, percent_off: 50, name: b"], {}, 2575),
        ([f"{FROM}, percent_off: 50, models: [absolute]"], {}, 10_300),
        ([f"{FROM}, percent_off: 50, models: factors-2026-01-01"], {}, 5150),
        ([f"{FROM}, percent_off: 50, tiers: [priority]"], {}, 10_300),
        ([f"{FROM}, percent_off: 50, tiers: [priority]"], {"tier": "fast"}, 5300),
        ([f"{FROM}, percent_off: 50, projects: [lab]"], {"project": "web"}, 10_300),
        ([f"{FROM}, percent_off: 50, projects: [lab]"], {"project": "lab"}, 5150),
        ([f"{FROM}, until: 2026-05-01, percent_off: 50"], {}, 10_300),
        (["from: 2026-05-01, percent_off: 50"], {}, 5150),
        (["from: 2026-05-01T00:00:01Z, percent_off: 50"], {}, 10_300),
        ([f"{FROM}, per_million: {{input: 1}}"], {}, 10_200),
        ([f"{FROM}, per_million: {{input: 1}}"], {"cache_write_tokens": 100}, 10_225),
        ([f"{FROM}, per_million: {{input: 1}}"], {"input_tokens": 2000, "tier": "fast"}, 18_200),
        ([f"{FROM}, per_million: {{input: 1}}, tiers: default"], {}, 10_200),
        ([f"{FROM}, per_million: {{input: 1}}, tiers: default"], {"tier": "fast"}, 10_600),
        ([f"{FROM}, per_million: {{input: 3}}, per_unit: {{web_search: 0}}, tiers: fast"], {"tier": "fast"}, 500),
        ([f"{FROM}, per_million: {{input: 3, output: 4}}, tiers: reserved"], {"tier": "reserved"}, 10_340),
        ([f"{FROM}, per_million: {{input: 3, output: 4}}, tiers: scale"], {"tier": "scale"}, 10_340),
        (["from: 2026-02-01, per_million: {input: 1}", f"{FROM}, per_million: {{input: 9}}"], {}, 10_200),
        ([f"{FROM}, per_million: {{input: 1}}, models: factors", "from: 2026-02-01, per_million: {input: 9}"], {}, 10_200),
        ([f"{FROM}, default_tier: priority"], {}, 10_600),
        ([f"{FROM}, default_tier: fast"], {"tier": "auto"}, 10_600),
        ([f"{FROM}, default_tier: fast"], {"tier": "default"}, 10_300),
        ([f"{FROM}, default_tier: fast"], {"requested_tier": "default"}, 10_300),
        ([f"{FROM}, default_tier: fast"], {"window": "2h"}, 10_150),
        ([f"{FROM}, default_tier: flex"], {}, 10_300),
        ([f"{FROM}, default_tier: default, projects: lab", f"{FROM}, default_tier: fast"], {"project": "lab"}, 10_300),
    ],
)  # fmt: skip
def test_terms_lie_on_top_of_the_table(with_terms, terms, request_, millionths):
    assert with_terms(*terms).price("factors", **{**REQUEST, **request_}).total * 10**6 == millionths


def test_a_default_tier_is_an_assumption(with_terms):
    catalog = with_terms(f"{FROM}, default_tier: fast")
    assert "the project's default, fast" in catalog.price("factors", **REQUEST).assumptions[0]
    assert catalog.price("factors", tier="fast", **REQUEST).assumptions == ()


def test_a_published_tier_rate_is_kept_over_a_standard_contract_rate_and_says_so(with_terms):
    cost = with_terms(f"{FROM}, per_million: {{input: 1}}").price("absolute", tier="fast", **REQUEST)
    assert cost.total * 10**6 == 10_650
    assert "own rates for input" in cost.assumptions[0]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([f"{FROM}, percent_off: 5, models: [factor]"], r":4: terms\[0\].models: .*Did you mean factors"),
        ([f"{FROM}, percent_off: 5, tiers: [fsat]"], "acme has no tier 'fsat'"),
        ([f"{FROM}, default_tier: fsat"], "acme has no tier 'fsat'"),
        (
            [f"{FROM}, percent_off: 5", "from: 2026-06-01, percent_off: 9"],
            r":5: terms\[1\]: it overlaps terms\[0\]",
        ),
        ([f"{FROM}, percent_off: 5, percent_on: 5"], "write two terms"),
        ([f"{FROM}, percent_off: 101"], "not a percentage from 0 to 100"),
        ([f"{FROM}, applies_to: tokens"], "needs `percent_off`"),
        ([FROM], "a term needs"),
        (["percent_off: 5"], "from: is required"),
    ],
)
def test_a_term_that_would_not_do_what_was_meant_is_refused(with_terms, terms, message):
    with pytest.raises(billing.TableError, match=message):
        with_terms(*terms)


def test_a_contract_for_a_misspelt_provider_is_refused(load):
    with pytest.raises(billing.TableError, match="Did you mean openai"):
        load("{format: 1, contract: c, terms: [{provider: opnai, from: 2026-01-01, percent_off: 5}]}")


def test_a_book_without_its_contracts_or_frozen_at_a_date(with_terms):
    catalog = with_terms("from: 2026-06-01, percent_off: 50")
    later = {**REQUEST, "at": "2026-07-01"}
    assert catalog.as_of("2026-06-01").price("factors", **REQUEST) == catalog.price("factors", **later)
    assert catalog.without_contracts().price("factors", **later) == catalog.price("factors", **REQUEST)
    assert catalog.price("factors", **later) != catalog.price("factors", **REQUEST)


def test_the_trail_names_each_term_where_it_applies(with_terms):
    catalog = with_terms(
        f"{FROM}, per_million: {{input: 3}}, tiers: fast",
        f"{FROM}, percent_off: 0.5, applies_to: inputs",
        f"{FROM}, percent_on: 0.5, applies_to: output, name: fee",
    )
    assert [step.text for step in catalog.price("factors", tier="fast", **REQUEST).card.steps] == [
        "List price",
        "Fast tier: cache_read ×2, output ×2, own rates for input, cache_write",
        "Contract deal (from 2026-01-01), 0.5% off: inputs ×0.995",
        "Contract deal, fee (from 2026-01-01), 0.5% on top: output ×1.005",
    ]


def test_a_search_rate_covers_the_preview_tool_where_that_has_no_rate(load):
    terms = (
        f"{{provider: {name}, from: 2026-01-01, per_thousand: {{web_search: 8}}}}"
        for name in ("opengateway", "openai")
    )
    catalog = load(f"{{format: 1, contract: c, terms: [{', '.join(terms)}]}}")
    searches = {"web_searches": 1_000, "preview_web_searches": 1_000, "at": "2026-11-09"}
    assert catalog.price("z-ai/glm-5.3-flash-ultrafast", **searches).total == 8
    assert catalog.price("gpt-4.1", **searches).total == 25
