"""Price the same random requests here and in the peers, and give the reason for every difference.

It fails if one has none.
"""

import sys
from collections import Counter
from random import Random

from benchmarks.agreement_reasons import AGREE, KNOWN, UNEXPLAINED, reason
from benchmarks.agreement_requests import GENAI_PRICES, LITELLM, random_request
from benchmarks.harness import print_table, scaled
from billing.pricing.book import PriceBook
from billing.reading.times import iso
from billing.tables.imported import imported_tables
from billing.tables.loading import bundled_documents
from billing.upkeep.importers.merging import merged
from billing.upkeep.importers.sources import SOURCES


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


def compare_imported(tables, omissions, peer, each):
    """The imported tables alone, because the reviewed ones would win over them."""
    left_out = {(o.provider, o.model) for o in omissions if "pattern" not in o.reason}
    return compare(PriceBook(tables), peer, each, left_out=left_out)


def report(title, results):
    models = len({request.tariff for _, request in results})
    counts = Counter(text for text, _ in results)
    rows = [
        (text, f"{n:,}") for text, n in sorted(counts.items(), key=lambda row: (row[0] != AGREE, -row[1]))
    ]
    print_table(f"{title}: {len(results):,} requests to {models:,} models", ["Outcome", "Requests"], rows)
    return [request for text, request in results if text == UNEXPLAINED]


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise SystemExit("a peer tried to use the network")


def run() -> None:
    sys.addaudithook(refuse_network)
    unexplained = []
    installed = {name: source.installed() for name, source in SOURCES.items()}
    omissions = {*merged(*installed.values()).omissions, *installed["litellm"].omissions}
    for peer, each in ((GENAI_PRICES, 10), (LITELLM, 5)):
        label = installed[peer.name].label
        results = compare_imported(imported_tables(), omissions, peer, scaled(each))
        unexplained += report(f"Imported tables against {label}", results)
        results = compare(PriceBook(bundled_documents()), peer, scaled(100), KNOWN)
        unexplained += report(f"Reviewed tables against {label}", results)
    for request in unexplained[:40]:
        print(
            request.provider, request.name, iso(request.at), request.tier, request.region, request.quantities
        )
    if unexplained:
        sys.exit(f"{len(unexplained)} differences have no explanation")
