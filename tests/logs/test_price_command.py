import csv
import errno
import io
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import billing
from billing.cli.progress import progress_bar
from billing.reading.database import connect
from tests.logs.rows import COST, OWN_TABLE, response, row


def test_a_table_by_model(cli, write):
    status, out, _ = cli("price", write([row(), response(), row(status=429)]))
    lines = [line.split() for line in out.splitlines()]
    assert status == 0
    assert ["gpt-5.6-sol", "2", "2,000", "200", "$0.012"] in lines
    assert ["Total", "2", "2,000", "200", "$0.012"] in lines
    assert "3 rows = 2 priced + 0 unpriced + 0 duplicates + 1 rejected" in out


def test_a_partial_total_says_so(cli, write):
    path = write([row(team="[red]\x1b[2J"), "{", row(status="incomplete")])
    status, out, _ = cli("price", path, "--by", "team", "--by", "meter")
    assert status == 1
    assert "Partial total" in out and "Total" not in out
    assert f"{path}, line 2: the line is not valid JSON" in out and "at least $0.006 more" in out
    assert "[red]" in out and "\x1b" not in out


def test_a_long_table(cli, write):
    lines = cli("price", write([row(user=f"u{n:03}") for n in range(300)]), "--by", "user").out.splitlines()
    assert (lines[1].split(), lines[301].split()) == (
        ["u000", "1", "1,000", "100", "$0.006"],
        ["Total", "300", "300,000", "30,000", "$1.80"],
    )


def test_json(cli, write):
    path = write(
        [{**row(timestamp=None, input_tokens=None, id="a", team="x"), "sent": 1_000}] * 2 + [row(model="x")]
    )
    status, out, _ = cli(
        "price", path, "--json", "--by", "model,team", "--at", "2026-10-15", "--map", "input_tokens=sent"
    )
    result = json.loads(out)
    assert status == 1
    assert [
        result[name] for name in ("total", "currency", "requests", "duplicates", "unpriced", "complete")
    ] == ["0.006", "USD", 1, 1, 1, False]
    figures = {"currency": "USD", "requests": 1, "input_tokens": 1_000, "output_tokens": 100, "cost": "0.006"}
    assert result["groups"] == [{"model": "gpt-5.6-sol", "team": "x", **figures}]
    assert result["problems"][0]["line"] == 3


def test_a_table_for_each_currency(cli, write, tmp_path):
    (tmp_path / "own.yaml").write_text(OWN_TABLE)
    out = cli("price", write([row(), row(model="euro")]), "--tables", tmp_path / "own.yaml").out
    assert [line.split(maxsplit=4)[4].strip() for line in out.splitlines() if line.startswith("Total")] == [
        "EUR 0.0012",
        "$0.006",
    ]


def test_rows_as_csv_and_parquet(cli, write, tmp_path):
    path = write([row(id="a", team="=1+1", cache_read_tokens=0), "", row(id="a"), row(model="x")])
    assert (
        cli("price", path, "-o", tmp_path / "rows.csv", "--by", "team").status
        == cli("price", path, "-o", tmp_path / "rows.parquet", "--by", "team").status
        == 1
    )
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [(each["line"], each["outcome"], each["cost"], each["team"]) for each in rows] == [
        ("1", "priced", "0.006", "'=1+1"),
        ("3", "duplicate", "0", ""),
        ("4", "unpriced", "", ""),
    ]
    table = pq.read_table(tmp_path / "rows.parquet")
    assert (table["cost"].to_pylist(), table["team"][0].as_py()) == ([COST, 0, None], "=1+1")


@pytest.mark.parametrize("name", ["usage.jsonl", "usage.csv"])
def test_rows_are_written_with_no_text_that_was_not_asked_for(cli, write, tmp_path, name):
    private = dict.fromkeys(["prompt_preview", "passwd", "note", "status"], "PRIVATE text")
    path = write([row(**private, team="a", tags=json.dumps({"app": "b", "api_key": "PRIVATE"}))], name)
    cli("price", path, "-o", tmp_path / "command.csv", "--by", "team")
    billing.price_log(path, tags=["team"]).write(tmp_path / "call.csv")
    for written in ("command.csv", "call.csv"):
        [found] = csv.DictReader((text := (tmp_path / written).read_text()).splitlines())
        assert (found["team"], found["app"], "PRIVATE" in text) == ("a", "b", False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("layout", ["lines", "array", "csv"])
def test_nothing_is_left_in_the_temporary_folder_after_a_kill(tmp_path, layout):
    rows = [row(user_said=f"PRIVATE {n} {'x' * 150}", response="PRIVATE " * 40) for n in range(40_000)]
    text = {
        "lines": "\n".join(map(json.dumps, rows)),
        "array": json.dumps(rows),
        "csv": "\n".join(",".join(map(str, cells)) for cells in [rows[0], *(each.values() for each in rows)]),
    }[layout]
    script = """if True:
        import billing, time
        log = billing.price_log("-")
        log.db.execute("SET memory_limit = '4MB'")
        print(log.counts.priced, flush=True)
        time.sleep(60)"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        process.stdin.write(text)
        process.stdin.close()
        assert process.stdout.readline() == "40000\n"
        assert any(b"PRIVATE" in path.read_bytes() for path in tmp_path.glob("*/*")), "nothing was spilled"
        process.terminate()
    for _ in range(200):
        time.sleep(0.05 * any(tmp_path.iterdir()))
    assert list(tmp_path.iterdir()) == []


def test_written_rows_price_the_same_again(request, tmp_path, write):
    examples = request.config.rootpath / "examples"
    catalog = billing.Catalog.load(examples / "contract.yaml")
    advised = row(id="z", extra=[{"model": "gpt-5.5", "input_tokens": 7}])
    others = [
        advised,
        advised,
        row(status="incomplete"),
        row(cache_read_tokens="x"),
        {"error": {"code": "overloaded"}},
    ]
    log = catalog.price_log([examples / "usage.jsonl", write(others)])
    for name in ("rows.csv", "rows.parquet"):
        log.write(tmp_path / name)
        again = catalog.price_log(tmp_path / name)
        assert (again.totals, again.floors, again.counts.rejected) == (log.totals, log.floors, 2)
    assert log.totals["USD"] > Decimal(4)


def test_unusable_input(cli, write, tmp_path):
    path = write([row()], "usage.csv")
    for args, message in [
        ([write([""])], "no rows"),
        ([path, "--by", "modle"], "Did you mean model"),
        ([path, "--map", "model"], "OURS=YOURS"),
        ([path, "--timezone", "Seoul"], "unknown time zone"),
        ([path, "-o", tmp_path / "rows.txt"], ".parquet"),
        ([path, "-o", path], "one of the files being read"),
    ]:
        status, _, err = cli("price", *args)
        assert (status, message in err) == (2, True), err


def test_the_command_reports_its_steps_to_one_bar(cli, write, monkeypatch):
    bars = []

    @contextmanager
    def recording(stream):
        bars.append(steps := [])
        yield lambda step, db: steps.append(step)

    monkeypatch.setattr("billing.cli.progress.progress_bar", recording)
    cli("price", path := write([row()]), "--by", "day")
    assert bars == [[f"Reading {path}", "Finding prices", "Finding duplicates", "Pricing", "Grouping"]]


def test_progress_shows_only_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("billing.cli.progress.QUIET_SECONDS", 0)
    with progress_bar(io.StringIO()) as watcher:
        assert watcher is None
    with connect() as db, progress_bar(terminal := Terminal()) as watcher:
        watcher("Reading [a].jsonl", db)
        for _ in range(200):
            time.sleep(0.05 * ("[a].jsonl" not in terminal.getvalue()))
    assert "Reading [a].jsonl" in terminal.getvalue()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_write_that_runs_out_of_room_gives_only_the_cause(write, tmp_path, name):
    log = write([row(id=f"r{number}") for number in range(2_000)])
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); import billing.__main__"
    )
    command = [sys.executable, "-B", "-c", limited, "price", log, "-o", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == f"error: {tmp_path / name}: cannot be written: {os.strerror(errno.EFBIG)}\n"
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [log])
