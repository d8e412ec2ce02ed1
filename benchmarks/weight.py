"""The size of a plain install, in a new environment, and whether its commands run there."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import print_table

ROOT = Path(__file__).parent.parent
INSTALLERS = ("pip", "setuptools", "pkg_resources", "_distutils_hack")
USAGE, INVOICE = (str(ROOT / "examples/month" / name) for name in ("usage.jsonl", "invoice.csv"))
COMMANDS = [
    ["quote", "gpt-5.6-sol", "--input-tokens", "1000"],
    ["estimate", str(ROOT / "examples/request.json")],
    ["price", USAGE, "-o", "rows.parquet"],
    ["reconcile", "--usage", USAGE, "--invoice", INVOICE, "-o", "findings.xlsx"],
    ["statement", USAGE, "--period", "2026-11"],
    *(["spend", USAGE, "-o", f"spend.{ending}"] for ending in ("html", "xlsx", "parquet")),
]


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-I", "-m", "pip", "install", "--quiet", ROOT], check=True)
        site = next(folder.glob("lib/*/site-packages"))
        sizes = _mebibytes(site, lambda status: status.st_size)
        on_disk = _mebibytes(site, lambda status: status.st_blocks * 512)
        failures = [failure for command in COMMANDS if (failure := _failure(folder, command))]
    packages = [name for name, _ in sizes.most_common() if name not in INSTALLERS]
    groups = {name: [name] for name in packages[:8]}
    groups |= {"**All packages**": packages, "With pip and setuptools": list(sizes)}
    rows = [
        (label, *(f"{sum(measure[name] for name in names):.1f}" for measure in (sizes, on_disk)))
        for label, names in groups.items()
    ]
    print_table("A plain install, with its bytecode", ["Package", "Files, MiB", "On disk, MiB"], rows)
    if failures:
        sys.exit("\n".join(failures))


def _mebibytes(site: Path, measure: Callable[[os.stat_result], int]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for path in site.rglob("*"):
        package = path.relative_to(site).parts[0].split("-")[0].split(".")[0]
        sizes[package] += measure(path.stat()) / 2**20
    return sizes


def _failure(folder: Path, command: list[str]) -> str:
    program = [folder / "bin/python", "-I", "-m", "billing", *command]
    done = subprocess.run(program, cwd=folder, capture_output=True, text=True)
    # The example's invoice differs from its usage, so reconcile exits with 1, as a crash does.
    expected = 1 if command[0] == "reconcile" else 0
    is_sound = done.returncode == expected and "Traceback" not in done.stderr
    return "" if is_sound else f"billing {command[0]} failed: {done.stderr}"
