"""The arguments that statements and analyses share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from billing.catalog import Catalog
from billing.cli.log_options import DateOrderOption, LogAt, Map, Provider, Timezone, open_log
from billing.cli.options import Json, Tables, print_json
from billing.cli.output import Output, save
from billing.errors import InputError, quoted

if TYPE_CHECKING:
    from billing.analyses.analysis import Analysis
    from billing.logs.priced import PricedLog
    from billing.statements.result import Statements

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Usage logs, as `billing price` reads them.")
]
PERIOD = typer.Option(
    "--period",
    metavar="PERIOD",
    help="2026-11, 2026-Q4, 2026, 2026-11-09, or a range such as 2026-10..2027-09.",
)
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="KEY=VALUE", help="Only this team, model or other key. Repeatable."),
]


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """How to read the usage, and how to show the result."""

    files: Files
    where: Where = None
    timezone: Timezone = None
    mapping: Map = None
    at: LogAt = None
    date_order: DateOrderOption = None
    provider: Provider = None
    output: Output = None
    tables: Tables = None
    as_json: Json = False

    @property
    def wanted(self) -> dict[str, list[str]]:
        """`--where team=a --where team=b` is `{"team": ["a", "b"]}`."""
        wanted: dict[str, list[str]] = {}
        for text in self.where or ():
            name, sign, value = text.partition("=")
            if not sign or not name.strip():
                raise InputError(f"--where takes KEY=VALUE, such as team=search, not {quoted(text)}")
            wanted.setdefault(name.strip(), []).append(value.strip())
        return wanted

    def read(self, catalog: Catalog, period: str | None, by: str | None) -> "PricedLog":
        """A period that will not do is refused before the slow work."""
        from billing.analyses.groups import names
        from billing.reading.periods import to_period

        if period is not None:
            to_period(period)
        return open_log(
            catalog,
            self.files,
            at=self.at,
            timezone=self.timezone,
            mapping=self.mapping,
            provider=self.provider,
            date_order=self.date_order,
            tags=[*names(by), *self.wanted],
        )

    def show(self, result: "Analysis | Statements") -> None:
        save(result, self.output, self.files)
        if self.as_json:
            print_json(result.to_dict())
        else:
            print(result)


def with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `ReportOptions`, after the function's own options, in place of its first."""
    _, *own = inspect.signature(function).parameters.values()
    shared = inspect.signature(ReportOptions).parameters

    @wraps(function)
    def command(**options: Any) -> None:
        given = {name: options.pop(name) for name in shared}
        function(ReportOptions(**given), **options)

    parameters = [*(each.replace(kind=each.KEYWORD_ONLY) for each in own), *shared.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
