"""`track`: an openai or anthropic client that keeps to a budget and logs what it uses."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from billing.budgets.budget import Amount, Budget, to_amount
from billing.errors import InputError, UnknownModelError, did_you_mean, quoted
from billing.pricing.book import PriceBook
from billing.reading.files import PathLike
from billing.tracking.in_flight import ModelCaps
from billing.tracking.recorder import Recorder
from billing.tracking.tags import checked_tags
from billing.tracking.transport import TrackedHttpClient, tracked_http_client
from billing.tracking.usage_log import UsageLog

Client = TypeVar("Client")

_SDK_ERRORS = {"openai": "OpenAIError", "anthropic": "AnthropicError"}
# WebSockets do not pass through the HTTP client. Nothing connects to this, and the error shows it.
_NO_WEBSOCKETS = "refused://a-budget-cannot-track-websockets"


def track(
    book: PriceBook,
    client: Client,
    budget: Budget | Sequence[Budget] | None = None,
    log: PathLike | None = None,
    *,
    tags: Mapping[str, object] | None = None,
    fallback: Amount | None = None,
    max_in_flight: int | Mapping[str, int] | None = None,
    provider: str | None = None,
    region: str | None = None,
    project: str | None = None,
    default_tier: str | None = None,
) -> Client:
    """A copy of `client` that reserves each request's ceiling, then settles and logs what was served.

        client = billing.track(openai.OpenAI(), budget=budget, log="usage.jsonl", tags={"team": "search"})
        client.responses.create(model="gpt-5.6-sol", input="Hello", max_output_tokens=200)

    With a budget, a request with no known ceiling is refused, unless `fallback` is the amount to hold for it.
    Tracking a tracked client keeps the options that are not given again, and counts each request once.
    """
    sdk, sdk_error = _sdk_of(client)
    sdk_client: Any = client
    # The SDKs take an HTTP client publicly but have no public way to give theirs, with its proxies and TLS.
    inner = sdk_client._client
    before, caps = Recorder(book), None
    if isinstance(inner, TrackedHttpClient):
        inner, before, caps = inner.inner, inner.recorder, inner.caps
    if max_in_flight is not None:
        caps = ModelCaps(max_in_flight)
    given: dict[str, Any] = {
        "budgets": None if budget is None else _budgets(budget),
        "tags": {**before.tags, **checked_tags(tags or {})},
        "fallback": None if fallback is None else to_amount(fallback, "fallback"),
        "provider": None if provider is None else _provider(book, provider),
        "region": _name(region, "region"),
        "project": _name(project, "project"),
        "default_tier": _name(default_tier, "default_tier"),
        "log": None if log is None else UsageLog(log),
    }
    recorder = replace(before, book=book, **{key: value for key, value in given.items() if value is not None})
    options = {"http_client": tracked_http_client(inner, recorder, caps, sdk_error)}
    if recorder.budgets and sdk == "openai":
        options["websocket_base_url"] = _NO_WEBSOCKETS
    tracked: Client = sdk_client.with_options(**options)
    return tracked


def _sdk_of(client: object) -> tuple[str, type[Exception]]:
    for kind in type(client).__mro__:
        sdk = kind.__module__.partition(".")[0]
        if sdk in _SDK_ERRORS and hasattr(client, "with_options") and hasattr(client, "max_retries"):
            return sdk, getattr(sys.modules[sdk], _SDK_ERRORS[sdk])
    given = f"the class {client.__name__}" if isinstance(client, type) else f"a {type(client).__name__}"
    raise InputError(
        f"track takes a client of the openai or anthropic package, such as openai.OpenAI(), not {given}"
    )


def _budgets(given: Budget | Sequence[Budget]) -> tuple[Budget, ...]:
    budgets: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(budget, Budget) for budget in budgets):
        raise InputError(
            "budget must be a billing.Budget or a list of them, such as Budget('budget.db', limit=5)"
        )
    return tuple({(budget.location, budget.name): budget for budget in budgets}.values())


def _provider(book: PriceBook, given: str) -> str | None:
    provider = book.provider_name(given)
    if provider and provider not in book.providers:
        hint = did_you_mean(given, book.providers)
        raise UnknownModelError(f"unknown provider {quoted(given)}.{hint} Load its table with Catalog.load")
    return provider or None


def _name(value: str | None, what: str) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{what} must be a name, not {quoted(value)}")
    return value
