"""`billing cheapest`: when to send, under a price schedule."""

import os
from contextlib import nullcontext
from typing import Annotated

import typer

from billing.cli import estimate as shared
from billing.cli.options import At, Json, Tables, load_catalog, print_json
from billing.render.text import report_text

app = typer.Typer()


@app.command()
def cheapest(
    what: Annotated[str, typer.Argument(metavar="MODEL|REQUEST.json", help="A model, or a request's body.")],
    before: Annotated[
        str, typer.Option(metavar="DEADLINE", help="A time with an offset, or a span such as 12h or 2d.")
    ] = "24h",
    input_tokens: shared.InputTokens = None,
    output_tokens: shared.OutputTokens = None,
    cached_tokens: shared.CachedTokens = None,
    default_tier: shared.DefaultTier = None,
    provider: shared.Provider = None,
    region: shared.Region = None,
    project: shared.Project = None,
    timezone: shared.Clock = None,
    at: At = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest time to send before a deadline."""
    catalog, deadline = load_catalog(tables), shared.span(before)
    is_file = what == "-" or what.lower().endswith(".json") or os.path.exists(what)
    request = shared.read_body(what) if is_file else what
    with shared.naming(what) if is_file else nullcontext():
        best = catalog.cheapest_time(
            request, before if deadline is None else deadline, input_tokens, provider, at,
            output_tokens=output_tokens, cached_tokens=cached_tokens,
            default_tier=default_tier, region=region, project=project, timezone=timezone,
        )  # fmt: skip
    if as_json:
        print_json(best.to_dict())
    else:
        print(report_text(best.to_report()))
