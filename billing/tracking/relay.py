"""A response's server-sent events, handed on to the SDK and accounted for however the stream ends."""

import re
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Self

from billing.errors import InputError
from billing.reading.files import parse_json
from billing.sources.streams import Stream

_END_OF_EVENT = re.compile(rb"\n\r?\n|\r\r")
_USAGE = re.compile(rb'"usage"(?!: ?null)')
_DATA = re.compile(rb"(?:^|(?<=[\r\n]))data:([^\r\n]*)")


class Relay:
    """The body of a response, for a synchronous or an asynchronous client."""

    _chunks: AsyncIterator[bytes] | None = None
    _finished = _drained = False

    def __init__(self, response: Any, hide_usage: bool, on_end: Callable[[Stream], None]) -> None:
        self._response, self._hide_usage = response, hide_usage
        self._stream, self._buffer = Stream(), bytearray()
        # Runs once: when called, else when a forgotten stream is collected, else as the program exits.
        self._end = weakref.finalize(self, on_end, self._stream)

    @property
    def elapsed(self) -> Any:
        return getattr(self._response.stream, "elapsed", None)

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from map(self._whole_events, self._response.iter_bytes())
            yield self._rest()
        finally:
            self._end()

    def __aiter__(self) -> Self:
        """Not a generator: after `[DONE]`, the openai SDK iterates a second time to drain the connection."""
        return self

    async def __anext__(self) -> bytes:
        if self._drained:
            raise StopAsyncIteration
        self._chunks = self._chunks or self._response.aiter_bytes()
        try:
            chunk = await anext(self._chunks, None)
        except BaseException:
            self._end()
            raise
        return self._rest() if chunk is None else self._whole_events(chunk)

    def close(self) -> None:
        self._end()
        self._response.close()

    async def aclose(self) -> None:
        self._end()
        await self._response.aclose()

    def _whole_events(self, chunk: bytes) -> bytes:
        """Take the next bytes, and return the events that they complete."""
        searched = max(0, len(self._buffer) - 2)
        self._buffer += chunk
        start, passed = 0, []
        for end in [match.end() for match in _END_OF_EVENT.finditer(self._buffer, searched)]:
            passed.append(self._read(bytes(self._buffer[start:end])))
            start = end
        del self._buffer[:start]
        if self._finished:  # the caller may never ask for more
            self._end()
        return b"".join(passed)

    def _rest(self) -> bytes:
        """What is left when the body ends without a blank line."""
        rest, self._drained = self._read(bytes(self._buffer)), True
        self._end()
        return rest

    def _read(self, event: bytes) -> bytes:
        """The event, unless it is hidden."""
        # Nearly every event is a delta with no usage. It adds nothing to the bill, so it is not parsed.
        if b'delta"' in event and self._stream.body.get("id") and not _USAGE.search(event):
            return event
        data = b"\n".join(_DATA.findall(event)).strip()
        self._finished |= data == b"[DONE]"
        try:
            body = parse_json(data, "an event")
            if not isinstance(body, dict):
                return event
            self._stream.add(body)
        except InputError:
            return event
        self._finished |= body.get("type") == "message_stop" or (self._stream.complete and "response" in body)
        is_usage_chunk = body.get("usage") and not body.get("choices") and not body.get("error")
        return b"" if self._hide_usage and is_usage_chunk else event
