"""Each analysis of a million requests, against the time that pricing them takes."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb

import billing
from benchmarks.harness import duration, print_table, processes, scaled, side_by_side
from billing.analyses.demo import write_demo

QUARTER = "2026-Q4"
CUSTOMERS = 5_000
ANALYSES = {
    "statement": ("statement", {}),
    "spend by team": ("spend", {"by": "team"}),
    "breakdown": ("breakdown", {}),
    "downgrades": ("downgrades", {}),
    "variance": ("variance", {"period": "2026-12"}),
    "what-if, a date": ("what_if", {"prices_of": "2026-12-01"}),
    "what-if, a model with a schedule": ("what_if", {"model": "z-ai/glm-5.3-flash-ultrafast"}),
    "what-if, the cheapest time": ("what_if", {"cheapest_time": True}),
    "run rate": ("run_rate", {"as_of": "2026-12-17"}),
    "burn-down": ("burn_down", {"amount": "2000000", "period": "2026-10..2027-09", "spent_with": "openai"}),
}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        usage, contract = write_demo(folder, scaled(1_000_000))
        # Parquet is the quickest to price, which makes it the hardest to stay within twice of.
        parquet = Path(folder, "usage.parquet")
        duckdb.read_csv(str(usage)).write_parquet(str(parquet))
        catalog = billing.Catalog.load(contract)
        log = catalog.price_log(parquet)
        calls = {"price": lambda: catalog.price_log(parquet).groups(["model"])}
        start = [sys.executable, "-m", "billing"]
        commands = {"price": [*start, "price", parquet, "--tables", contract, "--by", "model"]}
        for label, (name, own) in ANALYSES.items():
            options = {"period": QUARTER, **own}
            calls[label] = partial(getattr(catalog, name), log, **options)
            commands[label] = [
                *start,
                name.replace("_", "-"),
                parquet,
                "--tables",
                contract,
                *_flags(options),
            ]
        inside, whole = side_by_side(calls, rounds=3), processes(commands, rounds=2)
        many = _many_customers(catalog, Path(folder), parquet)
    print_table(
        f"Analyses of {log.counts.rows:,} generated requests in Parquet",
        ("Job", "Whole command", "Against pricing", "Call on a priced log", "Against pricing"),
        [
            (
                label,
                duration(whole[label].seconds),
                f"{whole[label].seconds / whole['price'].seconds:.2f}×",
                duration(inside[label]),
                f"{inside[label] / inside['price']:.2f}×",
            )
            for label in calls
        ],
    )
    print_table(f"Statements for {CUSTOMERS:,} customers of 30,000 requests", ("Step", "Time"), many)


def _many_customers(catalog: billing.Catalog, folder: Path, parquet: Path) -> list[tuple[str, str]]:
    """Here the work follows the statements' lines, not the requests."""
    usage = folder / "many.parquet"
    spread = f"* REPLACE ('c' || row_number() OVER () % {CUSTOMERS} AS customer)"
    duckdb.read_parquet(str(parquet)).limit(30_000).select(spread).write_parquet(str(usage))
    log = catalog.price_log(usage)
    close = partial(catalog.statement, log, QUARTER)
    statements = close()
    calls = {f"Close {sum(len(each.lines) for each in statements):,} lines": close}
    for ending in ("csv", "html", "xlsx"):
        calls[f"Write {ending}"] = partial(statements.export, folder / f"statements.{ending}")
    return [(label, duration(seconds)) for label, seconds in side_by_side(calls, rounds=1).items()]


def _flags(options: dict[str, object]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}" for name, value in options.items()
    ]
