"""A JSON Lines usage log that any number of threads and processes can append to."""

import json
import os
from collections.abc import Mapping
from typing import Any

from billing.errors import InputError
from billing.reading.files import PathLike

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
as_line = json.JSONEncoder(separators=(",", ":"), default=str, check_circular=False).encode


class UsageLog:
    """Each row is one write to a file opened for appending, so rows never interleave.

    The file is opened anew for each row: it can be rotated at any time, and nothing waits in a buffer.
    """

    def __init__(self, path: PathLike) -> None:
        try:
            self.path = os.path.abspath(os.path.expanduser(path))
            with open(self.path, "ab", buffering=0) as file:
                empty = not file.seekable() or file.tell() == 0
            start, end = (b"{", b"\n") if empty else _first_and_last_byte(self.path)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(
                f"cannot append to the usage log {path}: {error}; name a file in a folder you can write to"
            ) from None
        if start not in b"{\r\n\xef":
            raise InputError(f"{self.path} is not a JSON Lines usage log; give the log a file of its own")
        # After a line that a crash or a full disk cut short, the next row must start on a line of its own.
        self._torn = end != b"\n"

    def append(self, row: Mapping[str, Any]) -> None:
        line = f"{as_line(row)}\n".encode()
        if self._torn:
            line = b"\n" + line
        file = os.open(self.path, _APPEND, 0o666)
        try:
            self._torn = os.write(file, line) != len(line)
        finally:
            os.close(file)
        if self._torn:
            raise OSError("only part of the row was written; the disk may be full")


def _first_and_last_byte(path: str) -> tuple[bytes, bytes]:
    with open(path, "rb") as file:
        first = file.read(1)
        file.seek(-1, os.SEEK_END)
        return first, file.read(1)
