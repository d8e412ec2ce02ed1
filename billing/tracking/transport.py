"""An HTTP client for the SDKs' `http_client` option, which tells the recorder what it sends through another.

The SDKs call `send` once for each attempt, from inside their own retry loops, whichever helper the caller
used. It is built on the library of the client that it wraps, httpx2 or httpx, so neither is imported here.
"""

import asyncio
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

from billing.errors import BillingError, InputError
from billing.reading.files import parse_json
from billing.sources.streams import Stream
from billing.tracking.endpoints import FREE, UNPRICED, endpoint_of_post, model_in_path, stored_response
from billing.tracking.in_flight import InFlightCap, ModelCaps
from billing.tracking.recorder import Call, Recorder
from billing.tracking.relay import Relay

# With these, something in between gave up waiting, and the model may have run all the same.
_GAVE_UP_STATUSES = (408, 502, 504, 524)
# The errors with which the request cannot have arrived.
_UNSENT = (
    "ConnectError", "ConnectTimeout", "PoolTimeout",
    "ProxyError", "UnsupportedProtocol", "LocalProtocolError",
)  # fmt: skip
_ENCODING_HEADERS = (b"content-encoding", b"content-length")
SdkError = type[Exception]


def tracked_http_client(inner: Any, recorder: Recorder, caps: ModelCaps | None, sdk_error: SdkError) -> Any:
    """A client of the same kind as `inner`. Its refusals are also instances of `sdk_error`."""
    for kind in type(inner).__mro__:
        if (library := kind.__module__.partition(".")[0]) in ("httpx2", "httpx"):
            http = sys.modules[library]
            is_sync = isinstance(inner, http.Client)
            client = _joined(_SyncClient, http.Client) if is_sync else _joined(_AsyncClient, http.AsyncClient)
            return client(inner, recorder, caps, http, sdk_error)
    raise InputError("this client does not send through httpx, so it cannot be tracked")


@cache
def _joined(*bases: type) -> Any:
    return type(bases[0].__name__, bases, {})


def _as_sdk_error(kind: type[BillingError], sdk_error: SdkError) -> Any:
    """The SDKs retry any error but their own, and then report it as a failure to connect."""
    members = {"__module__": kind.__module__, "__reduce__": lambda error: (kind, error.args)}
    return type(kind.__name__, (kind, sdk_error), members)


class TrackedHttpClient:
    """What the synchronous and the asynchronous client have in common."""

    def __init__(
        self, inner: Any, recorder: Recorder, caps: ModelCaps | None, http: ModuleType, sdk_error: SdkError
    ) -> None:
        options: Any = {"transport": _NoTransport(sdk_error), "timeout": inner.timeout, "trust_env": False}
        super().__init__(**options)
        self.inner, self.recorder, self.caps = inner, recorder, caps
        self._http, self._sdk_error = http, sdk_error
        self._unsent = (BillingError, *(getattr(http, name) for name in _UNSENT))
        self._provider_of = cache(recorder.book.provider_of_host)
        self._region_of = cache(recorder.book.region_of_host)

    @property
    def is_closed(self) -> bool:
        return bool(self.inner.is_closed)

    def build_request(self, *args: Any, **options: Any) -> Any:
        return self.inner.build_request(*args, **options)

    def _call(self, request: Any) -> Call | None:
        """The call to account for, or None if the request costs nothing."""
        path, host = request.url.path, request.url.host
        endpoint = endpoint_of_post(path) if request.method == "POST" else FREE
        if endpoint == FREE or self.is_closed:
            first = self.recorder.running.get(response_id := stored_response(path))
            return first and first.resumed(response_id)
        try:
            body = from_json(request.content)
        except (ValueError, self._http.RequestNotRead):  # an upload, for one
            body = None
        body, project = body if isinstance(body, dict) else {}, request.headers.get("openai-project")
        if "model" not in body and (model := model_in_path(path)):
            body["model"] = model
        return Call(self.recorder, body, endpoint, self._provider_of(host), self._region_of(host), project)

    def _cap(self, call: Call) -> InFlightCap | None:
        if self.caps is None or call.resumed_id or not call.model:
            return None
        return self.caps.cap_for(self.recorder.book, call.model, call.provider)

    @contextmanager
    def _queue(self, cap: InFlightCap, call: Call, request: Any) -> Iterator[tuple[Future[None], float]]:
        """A request waits for a place in flight as long as it would for a connection, and fails alike."""
        try:
            with cap.queue() as turn:
                yield turn, request.extensions.get("timeout", {}).get("pool")
        except TimeoutError:
            message = f"max_in_flight: no place came free for {call.model}"
            raise self._http.PoolTimeout(message, request=request) from None
        call.on_end = cap.leave

    def _prepared(self, call: Call, request: Any) -> Any:
        """Reserve, and give the request to send: a new one, if a stream must be asked for its usage."""
        try:
            call.reserve()
            asked = call.request.get("stream_options") or {}
            is_chat_stream = call.endpoint == "chat_completions" and call.request.get("stream")
            lacks_usage = is_chat_stream and isinstance(asked, dict) and not asked.get("include_usage")
            # The body of a signed request cannot be changed.
            if not lacks_usage or "x-amz-date" in request.headers:
                return request
            body = to_json({**call.request, "stream_options": {**asked, "include_usage": True}})
            headers = request.headers.copy()
            headers["content-length"] = str(len(body))
            return self._http.Request(
                request.method, request.url, headers=headers, content=body, extensions=request.extensions
            )
        except BaseException as error:
            call.unsent()
            if isinstance(error, BillingError):
                raise _as_sdk_error(type(error), self._sdk_error)(*error.args) from None
            raise

    def _failed(self, call: Call, error: BaseException) -> None:
        if isinstance(error, self._unsent):
            call.unsent()
        else:
            call.lost(type(error).__name__)

    def _answered(self, call: Call, response: Any, hide_usage: bool) -> tuple[Any, bool]:
        """The response for the SDK, and whether it is one JSON body that must now be read and priced."""
        kind = response.headers.get("content-type", "")
        if call.on_end:  # the cap learns of overloads from the status
            call.on_end = partial(call.on_end, response.status_code)
        if response.status_code in _GAVE_UP_STATUSES:
            call.lost(f"HTTP {response.status_code}")
        elif not response.is_success:
            call.rejected(response.status_code)
        elif call.endpoint == UNPRICED:
            call.lost(f"{response.request.url.path} is not an endpoint that can be priced")
        elif "event-stream" in kind or (call.request.get("stream") and "json" not in kind):
            return self._relayed(call, response, hide_usage), False
        else:
            return response, True
        return response, False

    def _relayed(self, call: Call, response: Any, hide_usage: bool) -> Any:
        """The relay gives decoded bytes, so the headers must no longer say that they are compressed."""
        relay = _joined(Relay, self._http.SyncByteStream, self._http.AsyncByteStream)
        return self._http.Response(
            response.status_code,
            headers=[pair for pair in response.headers.raw if pair[0].lower() not in _ENCODING_HEADERS],
            stream=relay(response, hide_usage, partial(_stream_ended, call)),
            request=response.request,
            extensions=response.extensions,
            history=response.history,
        )


class _SyncClient(TrackedHttpClient):
    def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        call, response = self._call(request), None
        if call is None:
            return self.inner.send(request, stream=stream, **options)
        if cap := self._cap(call):
            with self._queue(cap, call, request) as (turn, seconds):
                turn.result(seconds)
        sent = self._prepared(call, request)
        try:
            response = self.inner.send(sent, stream=True, **options)
            response, whole = self._answered(call, response, hide_usage=sent is not request)
            if whole:
                _body_arrived(call, response.read())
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


class _AsyncClient(TrackedHttpClient):
    async def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        call, response = self._call(request), None
        if call is None:
            return await self.inner.send(request, stream=stream, **options)
        if cap := self._cap(call):
            with self._queue(cap, call, request) as (turn, seconds):
                if not turn.done():
                    async with asyncio.timeout(seconds):
                        await asyncio.wrap_future(turn)
        sent = self._prepared(call, request)
        try:
            response = await self.inner.send(sent, stream=True, **options)
            response, whole = self._answered(call, response, hide_usage=sent is not request)
            if whole:
                _body_arrived(call, await response.aread())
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


class _NoTransport:
    """The transport of a tracked client, reached only by code that goes round its `send`."""

    def __init__(self, sdk_error: SdkError) -> None:
        self._error = _as_sdk_error(InputError, sdk_error)

    def handle_request(self, request: Any) -> NoReturn:
        raise self._error(
            "not sent: this client goes round its http_client, as X.509 workload identity does, so it cannot "
            "be tracked; use Budget.reserve and price_response around its calls"
        )

    handle_async_request = handle_request


def _body_arrived(call: Call, data: bytes) -> None:
    try:
        body = parse_json(data, "the response")
    except InputError:
        body = None
    body = body if isinstance(body, dict) else {}
    _served(call, body, body.get("id"), unfinished=body.get("status") in ("queued", "in_progress"))


def _stream_ended(call: Call, stream: Stream) -> None:
    _served(call, stream, stream.body.get("id"), unfinished=not stream.complete)


def _served(call: Call, response: object, response_id: object, unfinished: bool) -> None:
    running = unfinished and bool(call.resumed_id or call.request.get("background"))
    call.served(response, response_id if isinstance(response_id, str) else None, running)
