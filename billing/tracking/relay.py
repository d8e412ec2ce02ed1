"""The body of a streamed response, handed on to the SDK and accounted for however it ends."""

import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Self

from billing.sources.streams import Stream
from billing.tracking.events import Events


class Relay:
    def __init__(self, response: Any, events: Events, on_end: Callable[[Stream], None]) -> None:
        self._response, self._events = response, events
        # Runs once: when called, else when a forgotten stream is collected, else as the program exits.
        self._end = weakref.finalize(self, on_end, events.stream)

    @property
    def elapsed(self) -> Any:
        return getattr(self._response.stream, "elapsed", None)

    def _passed(self, chunk: bytes | None) -> bytes:
        """The call ends before its last event is handed on, as the caller may never ask for more."""
        passed = self._events.flush() if chunk is None else self._events.feed(chunk)
        if chunk is None or self._events.finished:
            self._end()
        return passed


class SyncRelay(Relay):
    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from map(self._passed, self._response.iter_bytes())
            yield self._passed(None)
        finally:
            self._end()

    def close(self) -> None:
        self._end()
        self._response.close()


class AsyncRelay(Relay):
    """Not a generator: after `[DONE]`, the openai SDK iterates a second time to drain the connection."""

    _chunks: AsyncIterator[bytes] | None = None
    _flushed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if self._flushed:
            raise StopAsyncIteration
        self._chunks = self._chunks or self._response.aiter_bytes()
        try:
            chunk = await anext(self._chunks, None)
        except BaseException:
            self._end()
            raise
        self._flushed = chunk is None
        return self._passed(chunk)

    async def aclose(self) -> None:
        self._end()
        await self._response.aclose()
