"""Server-sent events, read for their usage on the way to the caller."""

import re
from typing import Any

from billing.errors import InputError
from billing.reading.files import parse_json
from billing.sources.streams import Stream

_END_OF_EVENT = re.compile(rb"\n\r?\n|\r\r")
_USAGE = re.compile(rb'"usage"(?!: ?null)')
_DATA = re.compile(rb"(?:^|(?<=[\r\n]))data:([^\r\n]*)")


class Events:
    """Folds a response's bytes into `stream`. `finished` turns true at the event that closes it."""

    def __init__(self, hide_usage: bool = False) -> None:
        self.stream = Stream()
        self.finished = False
        self._hide_usage = hide_usage
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """Take the next bytes, and return the whole events among them that the caller should get."""
        searched = max(0, len(self._buffer) - 2)
        self._buffer += chunk
        start, passed = 0, []
        for end in [match.end() for match in _END_OF_EVENT.finditer(self._buffer, searched)]:
            passed.append(self._take(bytes(self._buffer[start:end])))
            start = end
        del self._buffer[:start]
        return b"".join(passed)

    def flush(self) -> bytes:
        """What is left when the body ends without a blank line."""
        rest, self._buffer = bytes(self._buffer), bytearray()
        return self._take(rest)

    def _take(self, event: bytes) -> bytes:
        # Nearly every event is a delta with no usage. It adds nothing to the bill, so it is not parsed.
        if b'delta"' in event and self.stream.body.get("id") and not _USAGE.search(event):
            return event
        data = b"\n".join(_DATA.findall(event)).strip()
        self.finished |= data == b"[DONE]"
        try:
            body = parse_json(data, "an event")
            if not isinstance(body, dict):
                return event
            self.stream.add(body)
        except InputError:
            return event
        self.finished |= body.get("type") == "message_stop" or (self.stream.complete and "response" in body)
        return b"" if self._hide_usage and _is_usage_chunk(body) else event


def _is_usage_chunk(body: dict[str, Any]) -> bool:
    return bool(body.get("usage")) and not body.get("choices") and not body.get("error")
