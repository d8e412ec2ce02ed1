"""`prices refresh` against made-up sources on a server on the loopback address."""

import json
import threading
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import billing
from billing.upkeep.disagreements import KNOWN_FILE, disagreements, reviewed_book
from billing.upkeep.importers.sources import GENAI_PRICES

OPTIONS = ("genai-prices", "litellm", "gateway-models", "gateway-prices")


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def genai(provider="acme", model="m", **prices):
    return [{"id": provider, "models": [{"id": model, "match": {"equals": model}, "prices": prices}]}]


def litellm(provider="acme", model="m", **entry):
    return {model: {"litellm_provider": provider, **entry}}


SERVED = {
    "genai-prices": genai(input_mtok=1),
    "litellm": litellm(input_cost_per_token=1e-6, input_cost_per_token_batches=5e-7),
    "gateway-models": {"data": [{"id": "acme/small"}]},
    "gateway-prices": {
        "north/small": {"modelOwner": "acme", "modelName": "small", "inputCostPerToken": 2e-6}
    },
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "tables"


@pytest.fixture
def refresh(tmp_path, folder, cli, monkeypatch):
    """Runs the command with some of the replies changed. None stands for a source that is down."""
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def run(changed=(), *more):
            for name, reply in (SERVED | dict(changed)).items():
                (tmp_path / name).unlink(missing_ok=True)
                if reply:
                    (tmp_path / name).write_text(json.dumps(reply))
            places = [f"--{name}=http://127.0.0.1:{server.server_port}/{name}" for name in OPTIONS]
            return cli("prices", "refresh", "-o", folder, *places, *more)

        yield run
        server.shutdown()


def total(folder, model="m", provider="acme", **request):
    return billing.Catalog.load(folder).price(model, provider=provider, input_tokens=10**6, **request).total


def test_all_three_sources_come_into_one_folder(refresh, folder):
    assert refresh().status == 0
    assert total(folder, tier="batch") == Decimal("0.5")
    assert total(folder, "acme/small", "opengateway") == 2


def test_a_bundled_imported_model_keeps_its_past(refresh, folder):
    request = {"model": "amazon.nova-pro-v1:0", "provider": "aws"}
    run = refresh({"genai-prices": genai("aws", request["model"], input_mtok=7)})

    assert "input per 1M" in run.out
    assert [total(folder, **request, at=at) for at in ("2026-12-01", None)] == [Decimal("0.8"), 7]


@pytest.mark.parametrize("down", OPTIONS)
def test_a_source_that_is_down_is_named_and_nothing_is_lost(refresh, folder, down):
    refresh()
    run = refresh({down: None})

    assert (run.status, f"/{down}: cannot be read" in run.out) == (1, True)
    assert total(folder, tier="batch") == Decimal("0.5")
    assert total(folder, "acme/small", "opengateway") == 2


def test_a_known_model_is_updated_while_a_source_is_down_and_a_new_one_waits(refresh, folder):
    refresh({"litellm": litellm(input_cost_per_token=1e-6)})
    refresh({"litellm": None, "genai-prices": genai(input_mtok=4) + genai("other", input_mtok=1)})

    assert total(folder) == 4
    assert "other" not in billing.Catalog.load(folder).providers


def test_with_every_source_down_nothing_is_written(refresh, folder):
    run = refresh(dict.fromkeys(OPTIONS))

    assert (run.status, "no source could be read" in run.err, folder.exists()) == (2, True, False)


def test_a_new_disagreement_is_reported_until_its_version_is_added(refresh, folder):
    request = {"model": "gpt-4.1", "provider": "openai"}
    fee = {"search_context_cost_per_query": {"low": 0.025}}  # a disagreement of the release
    changed = {"litellm": litellm("openai", "gpt-4.1", input_cost_per_token=3e-6, **fee)}
    run = refresh(changed, "--json")

    found = [
        (each["model"], each["subject"], each["theirs"]) for each in json.loads(run.out)["disagreements"]
    ]
    assert (run.status, found) == (1, [("gpt-4.1", "input", "3")])
    assert total(folder, **request) == 2
    [proposal] = folder.glob("proposed.*")
    proposal.rename(proposal.with_suffix(""))
    assert total(folder, **request, web_searches=1) == Decimal("3.01")
    assert total(folder, **request, at="2026-12-01") == 2
    assert refresh(changed).status == 0


def test_the_installed_source_has_no_disagreement_that_the_release_does_not_know():
    found = disagreements("genai-prices", GENAI_PRICES.installed(), reviewed_book(billing.Catalog.load()))

    assert set(map(str, found)) <= set(KNOWN_FILE.read_text().splitlines()), "run `make prices`"
