"""`prices sync` against made-up feeds, read from files and from a server on the loopback address."""

import json
import socket
import threading
import time
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import billing
from billing.reading.times import iso, to_instant

FLASH = "deepseek/deepseek-v4.1-flash-ultrafast"
NOW = to_instant("2027-01-04T02:00:00Z")  # Monday 11:00 in Seoul, when FLASH is 30% off until 13:00
HOUR = 3600


class Gateway:
    """Saved feeds, a folder to sync them into, and a clock."""

    def __init__(self, root):
        self.root, self.folder, self.now = root, root / "tables", NOW
        self.table = self.folder / "opengateway-synced.yaml"

    def sync(self, *entries, models=None, generated=None, **options):
        sources = {"prices": feed(*entries, generated=generated or self.now) if entries else None}
        sources["models"] = models and {"object": "list", "data": models}
        for name, body in sources.items():
            if body:
                options[name] = self.root / f"{name}.json"
                options[name].write_text(json.dumps(body))
        return billing.Catalog.load().sync_prices(self.folder, **options)

    def catalog(self):
        return billing.Catalog.load(*([self.folder] if self.folder.exists() else []))

    def rate(self, model, at, meter="input", total=0):
        card = self.catalog().tariff(model, "opengateway").card(at, total)
        return card.rates[meter] * 10**6 if meter in card.rates else None


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    gateway = Gateway(tmp_path)
    monkeypatch.setattr(time, "time", lambda: gateway.now + 0.999)
    monkeypatch.setenv("no_proxy", "*")
    return gateway


def feed(*entries, generated=NOW):
    routes = {f"{entry['provider']}/{entry['modelName']}": entry for entry in entries}
    return {"generatedAt": iso(generated), "currency": "USD", "unit": "USD_PER_TOKEN", "entries": routes}


def rates(input, output, read=None, share=1):
    """Per token and through doubles, as the gateway works them out."""
    return {
        "inputCostPerToken": input * 1e-6 * share,
        "outputCostPerToken": output * 1e-6 * share,
        "cacheReadInputTokenCost": read and read * 1e-6 * share,
    }


def entry(model="acme/small", listed=(2, 8, 0.2), route="north", **rest):
    owner, name = model.split("/")
    return {
        "provider": route,
        "modelOwner": owner,
        "modelName": name,
        **(rates(*listed) if listed else {}),
        **rest,
    }


def slot(price, start=None, end=None):
    times = {"at": start, "until": end}
    return {"effectivePrice": price, **{key: iso(at) for key, at in times.items() if at}}


def flash(*slots, listed=(0.3, 1.2, 0.006)):
    timeline = [slot(rates(0.3, 1.2, 0.006, share), start, end) for share, start, end in slots]
    return entry(FLASH, listed, pricing={"current": {}, "timeline": timeline})


def test_a_new_model_is_priced_from_the_time_of_the_feed(gateway):
    result = gateway.sync(entry(), generated=NOW - HOUR)
    assert [change[1:5] for change in result.changes] == [
        ("acme/small", "price", None, "input 2, cache_read 0.2, output 8")
    ]
    assert gateway.rate("acme/small", NOW - HOUR) == 2
    with pytest.raises(billing.UnpricedError, match="first price"):
        gateway.rate("acme/small", NOW - HOUR - 1)


def test_a_gateway_id_is_not_taken_for_the_makers_own_api(gateway):
    gateway.sync(entry("openai/gpt-5.2"), entry("openai/hosted"), flash())
    assert gateway.catalog().price("openai/gpt-5.2", input_tokens=1).card.provider == "openai"
    with pytest.raises(billing.UnknownModelError, match="name its provider, which may be opengateway"):
        gateway.catalog().price("openai/hosted", input_tokens=1)
    assert gateway.catalog().price(FLASH, input_tokens=100_000, at=iso(NOW + 1)).total == Decimal("0.021")


def test_a_new_price_starts_after_the_sync_even_if_the_feed_is_older(gateway):
    gateway.sync(entry())
    gateway.now += 10 * HOUR
    result = gateway.sync(entry(listed=(3, 8, 0.2)), generated=NOW + HOUR)
    assert [change[2:] for change in result.changes] == [("input per 1M", "2", "3", gateway.now + 1, None)]
    assert [gateway.rate("acme/small", gateway.now + after) for after in (0, 1)] == [2, 3]


def test_the_same_feed_again_changes_nothing(gateway):
    entries = entry(), flash((0.7, None, NOW + 2 * HOUR), (0.1, None, NOW + 4 * HOUR))
    gateway.sync(*entries)
    text = gateway.table.read_text()
    gateway.now += HOUR
    result = gateway.sync(*entries)
    assert (result.changes, result.written, gateway.table.read_text()) == ([], False, text)


def test_a_feed_older_than_the_tables_does_not_undo_them(gateway):
    result = gateway.sync(flash(listed=(9, 9, 0.9)), generated=to_instant("2026-10-23"))
    assert "older than the price checked on 2026-11-12" in result.notes[0]
    assert gateway.rate(FLASH, NOW + 1) == Decimal("0.21")


@pytest.mark.parametrize("listed", [(0.3, 1.2, 0.006), None])
def test_slots_are_laid_over_the_week_and_discounted_once(gateway, listed):
    result = gateway.sync(flash((0.7, None, NOW + 2 * HOUR), (0.1, None, NOW + 3 * HOUR), listed=listed))
    assert [change[2:] for change in result.changes] == [
        ("% off", "50", "90", NOW + 2 * HOUR, NOW + 3 * HOUR)
    ]
    assert [str(gateway.rate(FLASH, NOW + hours * HOUR).normalize()) for hours in (1, 2, 3)] == [
        "0.21",
        "0.03",
        "0.15",
    ]
    assert gateway.rate(FLASH, NOW + 2 * HOUR, total=256_001) == Decimal("0.06")
    assert gateway.rate(FLASH, NOW + 2 * HOUR, "cache_write", total=256_001) == Decimal("0.06")
    assert gateway.rate(FLASH, NOW + 2 * HOUR, "output", total=256_001) == Decimal("0.12")
    later = gateway.catalog().price(FLASH, input_tokens=1, at=iso(NOW + 3 * HOUR))
    assert any("the feed departed from it" in assumption for assumption in later.assumptions)


def test_a_glimpse_of_the_weekly_schedule_does_not_become_a_standing_discount(gateway):
    gateway.sync(entry(FLASH, (0.3, 1.2, 0.006), pricing={"current": slot(rates(0.3, 1.2, 0.006, 0.7))}))
    assert [gateway.rate(FLASH, NOW + hours * HOUR) for hours in (1, 2)] == [Decimal("0.21"), Decimal("0.15")]


def test_a_standing_discount(gateway):
    gateway.sync(entry(pricing={"current": slot(rates(2, 8, 0.2, 0.9))}))
    cost = gateway.catalog().price("acme/small", provider="opengateway", input_tokens=10**6, at="2028-01-01")
    assert cost.total == Decimal("1.8")
    assert "discount of 10%" in cost.explain()


def test_rates_that_are_no_one_percentage_off_are_kept_whole_and_never_taken_for_the_list(gateway):
    quoted = entry(FLASH, None, pricing={"timeline": [slot(rates(0.1, 1, 0.006), end=NOW + 5 * HOUR)]})
    for _ in range(2):
        gateway.sync(quoted)
        gateway.now += HOUR
    assert [gateway.rate(FLASH, NOW + 3 * HOUR, meter) for meter in ("input", "output")] == [
        Decimal("0.1"),
        1,
    ]
    assert gateway.rate(FLASH, NOW + 3 * HOUR, total=256_001) == Decimal("0.2")
    with pytest.raises(billing.UnpricedError):
        gateway.catalog().price(FLASH, input_tokens=1, at=iso(NOW + 5 * HOUR))


def test_past_its_last_slot_a_model_with_no_known_week_has_no_price(gateway):
    half, full = rates(2, 8, 0.2, 0.5), rates(2, 8, 0.2)
    gateway.sync(
        entry(pricing={"current": slot(half, end=NOW + HOUR), "next": slot(full, NOW + HOUR, NOW + 2 * HOUR)})
    )
    assert [gateway.rate("acme/small", NOW + hours * HOUR) for hours in (0, 1)] == [1, 2]
    with pytest.raises(billing.UnpricedError, match="last price ended"):
        gateway.rate("acme/small", NOW + 2 * HOUR)


@pytest.mark.parametrize("missing", [None, 0])
def test_a_cache_rate_that_is_null_or_zero_is_unknown(gateway, missing):
    gateway.sync(entry(cacheReadInputTokenCost=missing, cacheCreationInputTokenCost=missing))
    assert [gateway.rate("acme/small", NOW, meter) for meter in ("cache_read", "cache_write")] == [None, None]


def test_a_null_is_not_free_and_a_zero_is(gateway):
    result = gateway.sync(
        entry("acme/free", (0, 0)), entry("acme/half", outputCostPerToken=None), entry("acme/none", None)
    )
    assert [gateway.rate(model, NOW, "output") for model in ("acme/free", "acme/half")] == [0, None]
    assert result.notes == ["acme/none: the feed has no token price for it from now on, so none is added"]


def test_bands_are_read_and_other_axes_are_reported(gateway):
    axes = {
        "AxisKey(threshold=128000, tier=null)": {
            "input": 5e-6,
            "cacheRead": None,
            "output": 2e-5,
            "isEmpty": False,
        },
        "AxisKey(threshold=null, tier=PRIORITY)": {"input": 9e-6},
    }
    result = gateway.sync(entry(axisPrices=axes))
    long = [gateway.rate("acme/small", NOW, meter, 128_001) for meter in ("input", "cache_read", "output")]
    assert long == [5, Decimal("0.2"), 20]
    assert "tier=PRIORITY" in result.notes[0]


def test_routes_are_one_model_while_they_agree_and_apart_once_they_differ(gateway):
    gateway.sync(entry(), entry(route="south"))
    gateway.now += HOUR
    result = gateway.sync(entry(), entry(route="south", listed=(3, 9)))
    assert "acme/small@north, acme/small@south" in result.notes[0]
    assert gateway.rate("acme/small", NOW + HOUR) == 2
    assert [gateway.rate(f"acme/small@{route}", NOW + 2 * HOUR) for route in ("north", "south")] == [2, 3]
    with pytest.raises(billing.UnpricedError):
        gateway.rate("acme/small", NOW + 2 * HOUR)


def test_a_bundled_price_does_not_show_through_for_routes_that_differ(gateway):
    model = "z-ai/glm-5.2-ultrafast"
    gateway.sync(entry(model), entry(model, (3, 9), "south"))
    with pytest.raises(billing.UnpricedError):
        gateway.catalog().price(model, input_tokens=1, at=iso(NOW + 1))


def test_the_model_list_brings_statuses_and_leaves_prices_alone(gateway):
    result = gateway.sync(models=[{"id": FLASH, "status": "retired", "context_window": 500_000}])
    assert [change[2:5] for change in result.changes] == [
        ("status", "active", "retired"),
        ("context_window", "1000000", "500000"),
    ]
    assert gateway.rate(FLASH, NOW + 1) == Decimal("0.21")


@pytest.mark.parametrize(
    "stated", [{"list": {"prompt": "0.0000006", "completion": 2.4e-6}}, {"discount_percent": "70"}]
)
def test_the_model_lists_rates_are_already_discounted(gateway, stated):
    pricing = {"prompt": "0.00000018", "completion": 7.2e-7, "until": iso(NOW + HOUR), **stated}
    gateway.sync(models=[{"id": FLASH, "pricing": pricing}])
    assert gateway.rate(FLASH, NOW + 1) == Decimal("0.18")
    assert gateway.rate(FLASH, NOW + 1, total=256_001) == Decimal("0.36")
    assert gateway.rate(FLASH, NOW + HOUR) == Decimal("0.42")


def test_a_search_price_in_a_table_of_ones_own_survives(gateway, load):
    catalog = load(
        "format: 1\nprovider: opengateway\nmodels:\n  acme/small:\n    prices:\n"
        "      - {from: 2026-12-01, checked: 2026-12-01, source: made up, per_million: {input: 1},"
        " per_thousand: {web_search: 8}}"
    )
    (gateway.root / "feed.json").write_text(json.dumps(feed(entry())))
    catalog.sync_prices(gateway.folder, prices=gateway.root / "feed.json")
    cost = catalog.plus(gateway.folder).price(
        "acme/small", input_tokens=10**6, web_searches=1, at=iso(NOW + 1)
    )
    assert cost.total == Decimal("2.008")


def test_tiers_regions_and_windows_beneath_go_on_and_a_band_that_the_feed_lacks_does_not(gateway, load):
    catalog = load("""format: 1
provider: opengateway
models:
  acme/small:
    prices:
      - from: 2026-12-01
        checked: 2026-12-01
        source: made up
        per_million: {input: 1, cache_write: 5}
        bands: [{above: 1000, multiply: 2}]
        tiers: {flex: {multiply: 0.5}}
        regions: {eu: {multiply: 1.1}}
        completion_windows: {24h: {multiply: 0.25}}
""")
    (gateway.root / "feed.json").write_text(json.dumps(feed(entry(axisPrices={}))))
    catalog.sync_prices(gateway.folder, prices=gateway.root / "feed.json")

    def price(**request):
        synced = catalog.plus(gateway.folder)
        return synced.price("acme/small", input_tokens=10**6, at=iso(NOW + 1), **request).total

    totals = [price(), price(tier="flex"), price(region="eu"), price(window="24h")]
    assert totals == [2, 1, Decimal("2.2"), Decimal("0.5")]
    with pytest.raises(billing.UnpricedError):
        price(cache_write_tokens=1)


@pytest.mark.parametrize("odd", [{"inputCostPerToken": 2}, {"pricing": "soon"}, {"outputCostPerToken": -1}])
def test_an_odd_entry_is_reported_and_its_model_skipped(gateway, odd):
    result = gateway.sync(
        entry(),
        entry("acme/odd"),
        entry("acme/odd", route="south", **odd),
        models=[{"id": "acme/small", "status": "deprecated"}, {"id": "acme/new", "status": "soon"}, 7],
    )
    assert {change.model for change in result.changes} == {"acme/small"}
    assert [note.split(": ")[2] for note in result.notes] == ["'acme/new'", "data[2]", "'south/odd'"]


def test_a_price_map_needs_no_wrapper(gateway):
    (gateway.root / "feed.json").write_text(json.dumps(feed(entry())["entries"]))
    billing.sync_prices(gateway.folder, prices=gateway.root / "feed.json")
    assert gateway.rate("acme/small", NOW) == 2


def test_a_dry_run_shows_the_difference_and_writes_nothing(gateway):
    result = gateway.sync(entry(), dry_run=True)
    assert (len(result.changes), result.written, gateway.folder.exists()) == (1, False, False)


@st.composite
def timelines(draw):
    """List rates, and slots as (first hour, last hour, input rate) around the time of the sync."""
    listed = draw(st.sampled_from([None, (0.3, 1.2, 0.006), (0.6, 1.2, 0.006)]))
    hours = sorted(draw(st.sets(st.integers(-2, 9), max_size=5)))
    spans = [span for span in pairwise(hours) if draw(st.integers(0, 4))]
    return listed, [(*span, draw(st.sampled_from([0, 0.1, 0.5, 0.7, 1, 3]))) for span in spans]


def hourly_rates(gateway, model, hours):
    tariffs = [each for each in gateway.catalog().tariffs("opengateway") if each.model.id == model]
    instants = [NOW + hour * HOUR + second for hour in hours for second in (0, 1, HOUR - 1)]
    return {
        (at, total): tariffs[0].card(at, total).rates if tariffs and tariffs[0].version(at) else None
        for at in instants
        for total in (0, 300_000)
    }


@settings(max_examples=40)
@given(
    st.sampled_from([FLASH, "acme/small"]), st.lists(st.tuples(st.integers(0, 4), timelines()), max_size=4)
)
def test_syncs_charge_what_the_feed_quotes_and_never_change_the_past(tmp_path_factory, model, syncs):
    gateway = Gateway(tmp_path_factory.mktemp("sync"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: gateway.now + 0.999)
        for wait, (listed, slots) in syncs:
            gateway.now += wait * HOUR
            now = gateway.now
            before = hourly_rates(gateway, model, range(-1, 20))
            timeline = [
                slot(rates(0.3, 1.2, 0.006, share), now + a * HOUR, now + b * HOUR) for a, b, share in slots
            ]
            gateway.sync(entry(model, listed, pricing={"timeline": timeline}))
            after = hourly_rates(gateway, model, range(-1, 20))
            assert all(after[key] == was for key, was in before.items() if key[0] <= now and was)
            for _, end, share in slots:
                if end > 0:
                    assert gateway.rate(model, now + end * HOUR - 1) == Decimal("0.3") * Decimal(str(share))


def test_a_schedule_on_some_meters_does_not_spread_to_the_others(gateway):
    own = gateway.root / "own.yaml"
    own.write_text("""format: 1
provider: opengateway
models:
  acme/small:
    prices:
      - from: 2026-01-01
        checked: 2026-01-01
        source: made up
        per_million: {input: 2, output: 8}
        schedule: {timezone: UTC, applies_to: output, windows: [{percent_off: 50}]}
""")
    saved = gateway.root / "prices.json"
    timeline = [slot(rates(4, 8, share=0.5), NOW, NOW + HOUR)]
    saved.write_text(json.dumps(feed(entry(listed=(4, 8), pricing={"timeline": timeline}))))
    billing.Catalog.load(own).sync_prices(gateway.folder, prices=saved)
    quoted, later = NOW + 1, NOW + HOUR
    found = [gateway.rate("acme/small", at, meter) for at in (quoted, later) for meter in ("input", "output")]
    assert found == [2, 4, 4, 4]


class Replies(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(feed(entry(listed=(3, 8)))).encode()
        length, path = len(body), self.path.partition("?")[0]
        if path == "/models":
            body = json.dumps({"data": [{"id": "acme/small", "status": "deprecated"}]}).encode()
        elif path in ("/page", "/busy"):
            body = b"<html>Please try later</html>"
        elif path == "/refusal":
            body = b'{"error": {"message": "no"}}'
        elif path == "/silent":
            self.server.stopping.wait(5)
            return
        elif path == "/huge":
            body = b" " * (32 * 2**20 + 1)
        elif path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/refusal")
            return self.end_headers()
        self.send_response(503 if path == "/busy" else 200)
        if path == "/cut":
            self.send_header("Content-Length", str(length + 1))
        self.end_headers()
        if path == "/drip":
            with suppress(ConnectionError):
                while not self.server.stopping.wait(0.02):
                    self.wfile.write(b" ")
        else:
            self.wfile.write(body[: length // 2] if path == "/half" else body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Replies) as server:
        server.stopping = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.stopping.set()
        server.shutdown()


def test_the_command_syncs_by_url_into_the_folder_in_use(gateway, server, cli, monkeypatch):
    gateway.sync(entry())
    monkeypatch.setenv("BILLING_TABLES", str(gateway.folder))
    run = cli("prices", "sync", "--models", f"{server}/models", "--prices", f"{server}/prices")
    assert run.status == 0
    assert "deprecated" in run.out and "input per 1M" in run.out and f"Wrote {gateway.table}" in run.out
    assert gateway.rate("acme/small", NOW + 1) == 3
    again = json.loads(cli("prices", "sync", "--prices", f"{server}/prices", "--json").out)
    assert (again["changes"], again["written"]) == ([], False)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("busy", "status 503"),
        ("page", "not valid JSON"),
        ("half", "not valid JSON"),
        ("cut", "cut off"),
        ("refusal", "entries: Field required"),
        ("moved", "entries: Field required"),
        ("huge", "larger than the limit of 32 MiB"),
        ("silent", "no whole reply came within 0.3 s"),
        ("drip", "no whole reply came within 0.3 s"),
    ],
)
def test_after_a_bad_reply_the_old_table_stands(gateway, server, cli, path, cause):
    gateway.sync(entry())
    text = gateway.table.read_text()
    sources = "--models", f"{server}/models", "--prices", f"{server}/{path}?key=SECRET"
    run = cli("prices", "sync", "-o", gateway.folder, *sources, "--timeout", 0.3 if "0.3" in cause else 30)
    assert (run.status, cause in run.err, "SECRET" in run.err) == (2, True, False)
    assert (gateway.table.read_text(), list(gateway.folder.iterdir())) == (text, [gateway.table])


def test_a_password_in_the_address_is_kept_out_of_messages(gateway, server):
    with pytest.raises(billing.InputError) as failure:
        billing.sync_prices(gateway.folder, prices=f"{server}/busy".replace("//", "//me:SECRET@"))
    assert str(failure.value).startswith(
        f"{server}/busy: cannot be read: the server answered with status 503"
    )


def test_a_server_that_is_down(gateway):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(billing.InputError, match="refused"):
            billing.sync_prices(gateway.folder, prices=f"http://127.0.0.1:{closed.getsockname()[1]}/")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (entry(inputCostPerToken=-1e-6), "inputCostPerToken: a rate cannot be negative"),
        (entry(inputCostPerToken="cheap"), "must be a number"),
        (entry(inputCostPerToken=2), "no likely price for one token"),
        (entry(pricing={"timeline": [{"until": "soon"}]}), "not an ISO 8601 time"),
        (flash((1, NOW, NOW + 2 * HOUR), (1, NOW + HOUR, NOW + 3 * HOUR)), "overlap"),
        (flash((1, NOW, None), (1, None, NOW + HOUR), (1, NOW + HOUR, NOW + 2 * HOUR)), "out of order"),
    ],
)
def test_after_a_bad_figure_the_old_table_stands(gateway, bad, cause):
    gateway.sync(entry())
    text = gateway.table.read_text()
    with pytest.raises(billing.InputError, match=cause):
        gateway.sync(bad)
    assert gateway.table.read_text() == text


def test_the_command_needs_a_folder(gateway, server, cli):
    run = cli("prices", "sync", "--prices", f"{server}/prices")
    assert (run.status, "-o DIR" in run.err) == (2, True)
