"""Syncing a made-up feed the size of OpenGateway's, and using the table that results."""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import duration, print_table, processes, scaled
from billing.reading.times import iso

HOUR = 3600


def feed(routes: int) -> dict[str, object]:
    """Every route has a band, and one in twenty a week of slots."""
    now = int(time.time())

    def rates(number: int, share: float = 1) -> dict[str, object]:
        rate = (number + 1) * 1e-8 * share
        band = {"AxisKey(threshold=256000, tier=null)": {"input": 2 * rate, "output": 4 * rate}}
        return {"inputCostPerToken": rate, "outputCostPerToken": 4 * rate, "axisPrices": band}

    def pricing(number: int) -> dict[str, object]:
        timeline = [
            {
                "until": iso(now + 5 * HOUR * (slot + 1)),
                "effectivePrice": rates(number, (0.3, 0.5, 0.7)[slot % 3]),
            }
            for slot in range(0 if number % 20 else 34)
        ]
        return {"current": {"effectivePrice": rates(number, 0.9)}, "timeline": timeline}

    entries = {
        f"north/model-{number}": {
            "modelOwner": "acme",
            "modelName": f"model-{number}",
            "pricing": pricing(number),
            **rates(number),
        }
        for number in range(routes)
    }
    return {"generatedAt": iso(now), "entries": entries}


def run() -> None:
    routes = scaled(500)
    with tempfile.TemporaryDirectory() as folder:
        saved, tables = Path(folder, "feed.json"), Path(folder, "tables")
        saved.write_text(json.dumps(feed(routes), indent=1))
        billing = [sys.executable, "-m", "billing"]
        quote = [*billing, "quote", "gpt-5.6-sol", "--input-tokens", 1000]
        commands = {
            f"sync {routes:,} routes ({saved.stat().st_size / 1e6:.1f} MB)": [
                *billing, "prices", "sync", "--prices", saved, "-o", tables,
            ],
            "list": [*billing, "prices", "list", "--tables", tables],
            "check": [*billing, "prices", "check", tables],
            "diff, bundled against synced": [*billing, "prices", "diff", "bundled", tables],
            "diff, two dates": [*billing, "prices", "diff", "2026-11-01", "2026-12-01"],
            "quote": quote,
            "quote, with the synced table": [*quote, "--tables", tables],
        }  # fmt: skip
        rows = [
            (name, duration(each.seconds), f"{each.mebibytes:.0f} MiB")
            for name, each in processes(commands, ok=(0, 1)).items()
        ]
    print_table("Price upkeep, whole commands", ("Command", "Time", "Peak memory"), rows)
