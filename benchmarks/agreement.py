"""Price the same random requests here and in the peers, and give the reason for every difference.

It fails if one has none. Then it times a price with and without all the imported tables loaded.
"""

import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from random import Random

import billing
from benchmarks.agreement_reasons import AGREE, KNOWN, UNEXPLAINED, reason
from benchmarks.agreement_requests import GENAI_PRICES, LITELLM, random_request
from benchmarks.harness import duration, print_table, process, scaled, side_by_side
from billing.pricing.book import PriceBook
from billing.reading.times import iso
from billing.tables.loading import open_documents
from billing.upkeep.importers.importing import import_prices

FIRST_PRICE = "import billing; billing.price('gpt-5.6-sol', input_tokens=1000).total"
FIRST_IMPORTED_PRICE = "import billing; billing.price('openai/gpt-5', provider='openrouter', input_tokens=1)"


def compare(book, peer, each, known=(), left_out=()):
    """The reason for each of `each` requests to every model, with the request."""
    random = Random(7)
    requests = (
        random_request(random, tariff, peer.meters, *peer.period)
        for tariff in book.tariffs()
        for _ in range(each)
    )
    reasons = ((reason(book, peer, request, known, left_out), request) for request in requests)
    return [(text, request) for text, request in reasons if text]


def compare_imported(imported, peer, each):
    """The imported tables alone, because the bundled ones would win over them."""
    left_out = {(o.provider, o.model) for o in imported.omissions if "pattern" not in o.reason}
    return compare(PriceBook(open_documents(imported.tables)), peer, each, left_out=left_out)


def report(title, results):
    models = len({request.tariff for _, request in results})
    counts = Counter(text for text, _ in results)
    rows = [
        (text, f"{n:,}") for text, n in sorted(counts.items(), key=lambda row: (row[0] != AGREE, -row[1]))
    ]
    print_table(f"{title}: {len(results):,} requests to {models:,} models", ["Outcome", "Requests"], rows)
    return [request for text, request in results if text == UNEXPLAINED]


def time_prices(folder, models):
    at = datetime(2026, 11, 9, tzinfo=UTC)

    def calls(catalog):
        return lambda: [catalog.price("gpt-5.6-sol", input_tokens=n, at=at).total for n in range(2000)]

    catalogs = {"without": billing.Catalog.load(), "with": billing.Catalog.load(folder)}
    single = side_by_side({name: calls(catalog) for name, catalog in catalogs.items()}, rounds=101)
    runs = [
        [process([sys.executable, "-c", FIRST_PRICE], {"BILLING_TABLES": t}).seconds for t in ("", folder)]
        for _ in range(15)
    ]
    first = [min(times) for times in zip(*runs, strict=True)]
    rows = [("One `price` call", *(time / 2000 for time in single.values())), ("A first price", *first)]
    imported = process([sys.executable, "-c", FIRST_IMPORTED_PRICE], {"BILLING_TABLES": folder}).seconds
    cells = [(name, duration(alone), duration(both), f"{both / alone:.2f}×") for name, alone, both in rows]
    print_table(
        f"With {models:,} imported models loaded",
        ["", "Bundled tables", "With imported", "Ratio"],
        [*cells, ("A first price from the largest imported table", "", duration(imported), "")],
    )


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise SystemExit("a peer tried to use the network")


def run() -> None:
    sys.addaudithook(refuse_network)
    unexplained = []
    with tempfile.TemporaryDirectory() as folder:
        models = 0
        for peer, each in ((GENAI_PRICES, 20), (LITELLM, 5)):
            imported = import_prices(peer.name, folder)
            models += imported.models
            results = compare_imported(imported, peer, scaled(each))
            unexplained += report(f"Imported tables against {imported.source}", results)
            results = compare(billing.Catalog.load(), peer, scaled(100), KNOWN)
            unexplained += report(f"Bundled tables against {imported.source}", results)
        time_prices(folder, models)
    for request in unexplained[:40]:
        print(request.provider, request.name, iso(request.at), request.tier, request.quantities)
    if unexplained:
        sys.exit(f"{len(unexplained)} differences have no explanation")
