"""Meters that are not tokens, and regions with rates of their own. The figures are made up."""

import json
from decimal import Decimal

import pytest

import billing

AT = "2026-10-15"
TABLE = """
format: 1
provider: acme
models:
  painter:
    prices:
      - &version {from: 2026-01-01, checked: 2027-01-01, source: made up,
         per_unit: {image: 0.04, video_720p_second: 0.1, storage_gb_day: 0.1}, per_thousand: {web_search: 10},
         tiers: {batch: {multiply: 0.5}, flex: {per_unit: {image: 0.03}}, fast: {multiply: {tokens: 2}},
                 slow: {multiply: {all: 0.1}}, scale: {prepaid: true}},
         regions: {eu: {multiply: 1.1}}}
  writer:
    prices:
      - <<: *version
        per_million: {input: 1, cache_read: 0.1, output: 4}
        times_input: {cache_write: 2}
        bands: [{above: 2_000_000, multiply: {input: 2}, per_million: {output: 6}}]
        tiers: {batch: {multiply: 0.5}, fast: {per_million: {input: 3, output: 9}}}
        regions:
          west: {per_million: {input: 1.8, output: 4}}
          east: {multiply: 2, per_million: {output: 5}}
"""
MILLION = 10**6


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"images": 10}, "0.4"),
        ({"images": 10, "tier": "batch"}, "0.2"),
        ({"images": 10, "tier": "flex"}, "0.3"),
        ({"images": 10, "region": "eu"}, "0.44"),
        ({"video_720p_seconds": "2.5", "tier": "batch"}, "0.125"),
        ({"web_searches": 1, "storage_gb_days": "0.5", "tier": "batch", "region": "eu"}, "0.06"),
        ({"web_searches": 1, "tier": "slow"}, "0.001"),
    ],
)
def test_media_take_a_tier_and_fees_only_when_named(load, request_, expected):
    assert load(TABLE).price("painter", at=AT, **request_).total == Decimal(expected)


@pytest.mark.parametrize("tier", ["flex", "fast", "scale"])
def test_a_tier_that_says_nothing_of_a_medium_has_no_price_for_it(load, tier):
    with pytest.raises(billing.UnpricedError, match=rf"(?s)on the {tier} tier.*per_unit: {{video_720p"):
        load(TABLE).price("painter", video_720p_seconds=1, tier=tier, at=AT)


def test_a_contract_gives_a_tier_its_rate_for_an_image(load):
    term = "{provider: acme, tiers: batch, from: 2026-01-01, per_unit: {image: 0.01}}"
    catalog = load(TABLE, f"{{format: 1, contract: c, terms: [{term}]}}")
    assert catalog.price("painter", images=1, tier="batch", at=AT).total == Decimal("0.01")


def test_a_video_of_no_stated_size_is_not_given_one(load):
    with pytest.raises(billing.UnpricedError, match="priced by images, video_720p_seconds"):
        load(TABLE).price("painter", video_seconds=8, at=AT)


def test_a_log_prices_media_as_a_call_does(load, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(
        "timestamp,model,service_tier,images,video_720p_seconds,storage_gb_days\n"
        f"{AT},painter,batch,10,2.5,\n{AT},painter,,,,0.25\n"
    )
    assert load(TABLE).price_log(log).total == Decimal("0.35")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("quote painter --count images=3 --explain", "3 image $0.04 $0.12"),
        ("prices show painter", "Images: $0.04 per image; batch $0.02; flex $0.03"),
        ("prices show painter", "Storage: $0.10 per GB-day"),
        ("prices show writer", "Region west: input $1.80 per 1M, output $4.00 per 1M"),
        ("prices list painter", "$0.10 per second"),
        ("prices list painter --json", json.dumps({"image": "0.04"})[1:-1]),
    ],
)
def test_each_rate_is_shown_in_its_own_unit(cli, tmp_path, command, expected):
    (tmp_path / "acme.yaml").write_text(TABLE)
    _, out, _ = cli(*command.split(), "--at", AT, "--tables", tmp_path)
    assert expected in " ".join(out.split())


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"region": "west"}, "5.8"),
        ({"region": "west", "tier": "batch"}, "2.9"),
        ({"region": "west", "cache_write_tokens": MILLION}, "7.6"),
        ({"region": "west", "input_tokens": 3 * MILLION}, "16.8"),
        ({"region": "west", "web_searches": 1}, "5.81"),
        ({"region": "east"}, "7"),
    ],
)
def test_a_region_may_have_rates_of_its_own(load, request_, expected):
    counts = {"input_tokens": MILLION, "output_tokens": MILLION, **request_}
    assert load(TABLE).price("writer", at=AT, **counts).total == Decimal(expected)


@pytest.mark.parametrize(
    "request_",
    [
        {"region": "west", "cache_read_tokens": 1},
        {"region": "west", "tier": "fast"},
        {"region": "east", "input_tokens": 3 * MILLION},
    ],
)
def test_a_rate_set_for_elsewhere_is_not_used_in_such_a_region(load, request_):
    with pytest.raises(billing.UnpricedError, match=f"in region {request_['region']}"):
        load(TABLE).price("writer", at=AT, **{"input_tokens": 10, "output_tokens": 10, **request_})
