"""Timing things side by side, and printing the result as Markdown."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
# An installed package has its bytecode, so the processes that are timed may write theirs.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Process(NamedTuple):
    seconds: float
    mebibytes: float  # peak resident memory


def scaled(size: int) -> int:
    return max(1, int(size * SCALE))


def side_by_side(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each job's best time in seconds. The jobs take turns, so that a slow spell falls on all of them."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


# A child's peak memory starts at its parent's size, so a small process is put in between to measure it.
# Worker processes count too: the peak is also sampled as the sum over the command and its children.
_MEASURE = """
import glob, resource, subprocess, sys, threading, time
def resident(pid):
    try:
        children = "".join(open(path).read() for path in glob.glob(f"/proc/{pid}/task/*/children"))
        return int(open(f"/proc/{pid}/statm").read().split()[1]) * 4 + sum(map(resident, children.split()))
    except OSError:
        return 0
def sample():
    while True:
        time.sleep(0.2)
        peaks.append(resident(command.pid))
start, peaks = time.perf_counter(), []
command = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
threading.Thread(target=sample, daemon=True).start()
status, seconds = command.wait(), time.perf_counter() - start
print(seconds, max([*peaks, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]) / 1024, status)
"""


def process(
    command: Sequence[object], env: Mapping[str, str] | None = None, ok: Sequence[int] = (0,)
) -> Process:
    """The wall time and peak memory of one whole process."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, mebibytes, status = done.stdout.split()
    if int(status) not in ok:
        raise RuntimeError(f"{command} exited with {status}: {done.stderr}")
    return Process(float(seconds), float(mebibytes))


def processes(
    commands: Mapping[str, Sequence[object]], rounds: int = 3, ok: Sequence[int] = (0,)
) -> dict[str, Process]:
    """Each command's best run, taking turns."""
    runs = [{name: process(command, ok=ok) for name, command in commands.items()} for _ in range(rounds)]
    return {name: min(run[name] for run in runs) for name in commands}


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(
        f"### {title}\n",
        *("| " + " | ".join(map(str, line)) + " |" for line in lines),
        "",
        sep="\n",
        flush=True,
    )
