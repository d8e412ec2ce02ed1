"""`billing estimate` and `billing cheapest`: what a request will cost, and when to send it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import Annotated, Any

import typer

from billing.cli.options import At, Json, Tables, load_catalog, print_json
from billing.errors import InputError, quoted
from billing.reading.files import MEBIBYTE, parse_json, read_text
from billing.render.text import report_text

app = typer.Typer()
LARGEST_REQUEST = 256 * MEBIBYTE
_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}

InputTokens = Annotated[int | None, typer.Option(metavar="N", help="An exact count of the whole input.")]
OutputTokens = Annotated[int | None, typer.Option(metavar="N", help="The output that you expect.")]
CachedTokens = Annotated[
    int | None, typer.Option(metavar="N", help="The input that you expect to be cached.")
]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="The default is the model's maker.")]
Region = Annotated[str | None, typer.Option(metavar="NAME", help="Such as us, eu or fedramp.")]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="A project named in a contract.")]
DefaultTier = Annotated[
    str | None, typer.Option(metavar="NAME", help="The project's default tier, if known.")
]
Clock = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="The default is the schedule's.")
]


@app.command()
def estimate(
    request: Annotated[
        str, typer.Argument(metavar="REQUEST.json", help="The body, or - for standard input.")
    ],
    input_tokens: InputTokens = None,
    output_tokens: OutputTokens = None,
    cached_tokens: CachedTokens = None,
    within: Annotated[str, typer.Option(metavar="SPAN", help="How much later it may be sent.")] = "10m",
    default_tier: DefaultTier = None,
    provider: Provider = None,
    region: Region = None,
    project: Project = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="chat_completions, responses, messages or embeddings.")
    ] = None,
    at: At = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Bound the cost of a request before it is sent."""
    catalog, body, horizon = load_catalog(tables), _read_body(request), _span(within)
    if horizon is None:
        raise InputError(f"--within takes a span such as 90s, 10m, 12h or 2d, not {quoted(within)}")
    with _naming(request):
        result = catalog.estimate(
            body, input_tokens, provider, at, output_tokens=output_tokens, cached_tokens=cached_tokens,
            within=horizon, default_tier=default_tier, region=region, project=project, endpoint=endpoint,
        )  # fmt: skip
    print_result(result, as_json)


@app.command()
def cheapest(
    what: Annotated[str, typer.Argument(metavar="MODEL|REQUEST.json", help="A model, or a request's body.")],
    before: Annotated[
        str, typer.Option(metavar="DEADLINE", help="A time with an offset, or a span such as 12h or 2d.")
    ] = "24h",
    input_tokens: InputTokens = None,
    output_tokens: OutputTokens = None,
    cached_tokens: CachedTokens = None,
    default_tier: DefaultTier = None,
    provider: Provider = None,
    region: Region = None,
    project: Project = None,
    timezone: Clock = None,
    at: At = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest time to send before a deadline."""
    catalog, deadline = load_catalog(tables), _span(before)
    is_file = what == "-" or what.lower().endswith(".json") or os.path.exists(what)
    request = _read_body(what) if is_file else what
    with _naming(what) if is_file else nullcontext():
        best = catalog.cheapest_time(
            request, before if deadline is None else deadline, input_tokens, provider, at,
            output_tokens=output_tokens, cached_tokens=cached_tokens,
            default_tier=default_tier, region=region, project=project, timezone=timezone,
        )  # fmt: skip
    print_result(best, as_json)


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(report_text(result.to_report()))


def _read_body(path: str) -> Any:
    if path != "-":
        return parse_json(read_text(path, LARGEST_REQUEST), path)
    data = sys.stdin.buffer.read(LARGEST_REQUEST + 1)
    if len(data) > LARGEST_REQUEST:
        raise InputError(f"standard input is larger than the limit of {LARGEST_REQUEST // MEBIBYTE} MiB")
    return parse_json(data, "standard input")


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Put the file's name in front of what is wrong with its request."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def _span(text: str) -> timedelta | None:
    """`90s`, `10m`, `12h` or `2d`; None for anything else."""
    match = re.fullmatch(r"([0-9]{1,7}) ?([smhd])|0", text.strip().lower())
    return match and timedelta(seconds=int(match[1]) * _SECONDS_IN[match[2]] if match[1] else 0)
