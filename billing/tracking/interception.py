"""An HTTP client for the SDKs' `http_client` option, which accounts for what it sends through another.

The SDKs call `send` once for each attempt, from inside their own retry loops, whichever helper the caller
used. It is built on the library of the client that it wraps, httpx2 or httpx, so neither is imported here.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

from billing.errors import BillingError, InputError
from billing.tracking.calls import Call, Tracking
from billing.tracking.events import Events
from billing.tracking.relay import AsyncRelay, Relay, SyncRelay
from billing.tracking.routes import FREE, UNPRICED, endpoint_of_post, stored_response

# The errors with which the request cannot have arrived.
_UNSENT = (
    "ConnectError",
    "ConnectTimeout",
    "PoolTimeout",
    "ProxyError",
    "UnsupportedProtocol",
    "LocalProtocolError",
)
_ENCODING_HEADERS = (b"content-encoding", b"content-length")

current_tags: ContextVar[Mapping[str, str] | None] = ContextVar("billing_tags", default=None)


def intercepting(inner: Any, tracking: Tracking, sdk_error: type[Exception]) -> Any:
    """A client of the same kind as `inner`. Its refusals are also instances of `sdk_error`."""
    for kind in type(inner).__mro__:
        if (library := kind.__module__.partition(".")[0]) in ("httpx2", "httpx"):
            http = sys.modules[library]
            mixin, base = (
                (_Sync, http.Client) if isinstance(inner, http.Client) else (_Async, http.AsyncClient)
            )
            return _joined(mixin, base)(inner, tracking, http, sdk_error)
    raise InputError("this client does not send through httpx, so it cannot be tracked")


@cache
def _joined(*bases: type) -> Any:
    return type(bases[0].__name__, bases, {})


def _passing(kind: type[BillingError], sdk_error: type[Exception]) -> Any:
    """The SDKs retry any error but their own, and then report it as a failure to connect."""
    members = {"__module__": kind.__module__, "__reduce__": lambda error: (kind, error.args)}
    return type(kind.__name__, (kind, sdk_error), members)


class Interceptor:
    """What the synchronous and the asynchronous client have in common."""

    def __init__(self, inner: Any, tracking: Tracking, http: ModuleType, sdk_error: type[Exception]) -> None:
        options: Any = {"transport": _NoWayRound(sdk_error), "timeout": inner.timeout, "trust_env": False}
        super().__init__(**options)
        self.inner, self.tracking = inner, tracking
        self._http, self._sdk_error = http, sdk_error
        is_sync = isinstance(inner, http.Client)
        self._relay = _joined(
            *(SyncRelay, http.SyncByteStream) if is_sync else (AsyncRelay, http.AsyncByteStream)
        )
        self._unsent = (BillingError, *(getattr(http, name) for name in _UNSENT))
        self._sellers: dict[str, tuple[str | None, str | None]] = {}

    @property
    def is_closed(self) -> bool:
        return bool(self.inner.is_closed)

    def build_request(self, *args: Any, **options: Any) -> Any:
        return self.inner.build_request(*args, **options)

    def _call(self, request: Any) -> Call | None:
        """The call to account for, or None if the request costs nothing."""
        tracking, path, host = self.tracking, request.url.path, request.url.host
        endpoint = endpoint_of_post(path) if request.method == "POST" else FREE
        if endpoint == FREE or self.is_closed:
            first = tracking.awaited.get(stored_response(path) or "")
            return first and first.again()
        if host not in self._sellers:
            self._sellers[host] = tracking.book.provider_of_host(host), tracking.book.region_of_host(host)
        provider, region = self._sellers[host]
        return Call(
            tracking,
            endpoint,
            self._body(request),
            tracking.provider or provider,
            tracking.region or region,
            tracking.project or request.headers.get("openai-project"),
            {**tracking.tags, **(current_tags.get() or {})},
        )

    def _body(self, request: Any) -> dict[str, Any]:
        try:
            body = from_json(request.content)
        except (ValueError, self._http.RequestNotRead):  # an upload, for one
            return {}
        return body if isinstance(body, dict) else {}

    def _prepared(self, call: Call, request: Any) -> tuple[Any, bool]:
        """Reserve. Give the request to send, and whether it now asks for usage that the caller did not."""
        try:
            call.reserve()
            asked = call.body.get("stream_options") or {}
            silent = (
                call.endpoint == "chat_completions" and call.body.get("stream") and isinstance(asked, dict)
            )
            # The body of a signed request cannot be changed.
            if not silent or asked.get("include_usage") or "x-amz-date" in request.headers:
                return request, False
            body = to_json({**call.body, "stream_options": {**asked, "include_usage": True}})
            headers = request.headers.copy()
            headers["content-length"] = str(len(body))
            return self._http.Request(
                request.method, request.url, headers=headers, content=body, extensions=request.extensions
            ), True
        except BaseException as error:
            call.unsent()
            if isinstance(error, BillingError):
                raise _passing(type(error), self._sdk_error)(*error.args) from None
            raise

    @contextmanager
    def _patience(self, call: Call, request: Any) -> Iterator[float | None]:
        """A request waits for a place in flight as long as it would for a connection, and fails alike."""
        try:
            yield request.extensions.get("timeout", {}).get("pool")
        except TimeoutError:
            message = f"max_in_flight: no place came free for {call.model}"
            raise self._http.PoolTimeout(message, request=request) from None

    def _failed(self, call: Call, error: BaseException) -> None:
        if isinstance(error, self._unsent):
            call.unsent()
        else:
            call.lost(type(error).__name__)

    def _answered(self, call: Call, response: Any, hide_usage: bool) -> tuple[Any, bool]:
        """The response for the SDK, and whether it is one JSON body that must now be read and priced."""
        kind = response.headers.get("content-type", "")
        if not response.is_success:
            call.refused(response.status_code)
        elif call.endpoint == UNPRICED:
            call.lost(f"{response.request.url.path} is not an endpoint that can be priced")
        elif "event-stream" in kind or (call.body.get("stream") and "json" not in kind):
            return self._relayed(response, self._relay(response, call, Events(hide_usage))), False
        else:
            return response, True
        return response, False

    def _relayed(self, response: Any, relay: Relay) -> Any:
        """The relay gives decoded bytes, so the headers must no longer say that they are compressed."""
        return self._http.Response(
            response.status_code,
            headers=[pair for pair in response.headers.raw if pair[0].lower() not in _ENCODING_HEADERS],
            stream=relay,
            request=response.request,
            extensions=response.extensions,
            history=response.history,
        )


class _Sync(Interceptor):
    def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        call, response = self._call(request), None
        if call is None:
            return self.inner.send(request, stream=stream, **options)
        if gate := call.find_gate():
            with self._patience(call, request) as seconds:
                gate.enter(seconds)
            call.gate = gate
        request, hide_usage = self._prepared(call, request)
        try:
            response = self.inner.send(request, stream=True, **options)
            response, whole = self._answered(call, response, hide_usage)
            if whole:
                call.served(response.read())
            elif not stream:
                response.read()
        except BaseException as error:
            self._failed(call, error)
            if response is not None:
                response.close()
            raise
        return response

    def close(self) -> None:
        self.inner.close()


class _Async(Interceptor):
    async def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        call, response = self._call(request), None
        if call is None:
            return await self.inner.send(request, stream=stream, **options)
        if gate := call.find_gate():
            with self._patience(call, request) as seconds:
                await gate.enter_async(seconds)
            call.gate = gate
        request, hide_usage = self._prepared(call, request)
        try:
            response = await self.inner.send(request, stream=True, **options)
            response, whole = self._answered(call, response, hide_usage)
            if whole:
                call.served(await response.aread())
            elif not stream:
                await response.aread()
        except BaseException as error:
            self._failed(call, error)
            if response is not None:
                await response.aclose()
            raise
        return response

    async def aclose(self) -> None:
        await self.inner.aclose()


class _NoWayRound:
    """The transport of an intercepting client, reached only by code that goes round its `send`."""

    def __init__(self, sdk_error: type[Exception]) -> None:
        self._error = _passing(InputError, sdk_error)

    def handle_request(self, request: Any) -> NoReturn:
        raise self._error(
            "not sent: this client goes round its http_client, as X.509 workload identity does, so it cannot "
            "be tracked; use Budget.reserve and price_response around its calls"
        )

    handle_async_request = handle_request
