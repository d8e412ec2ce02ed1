"""One JSON document from a URL or a saved file: all of it, or an error."""

import time
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from billing.errors import InputError
from billing.reading.files import MEBIBYTE, PathLike, parse_json, read_text

MAX_SIZE = 32 * MEBIBYTE
_HEADERS = {"Accept": "application/json", "User-Agent": "llm-billing"}


def _is_url(source: PathLike) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


def source_name(source: PathLike) -> str:
    """For messages. A URL loses its query and its password, either of which may be a key."""
    if not _is_url(source):
        return str(source)
    scheme, _, rest = str(source).partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def read_json(source: PathLike, timeout: float) -> Any:
    name = source_name(source)
    if not _is_url(source):
        return parse_json(read_text(source, MAX_SIZE), name)
    try:
        return parse_json(_download(str(source), timeout), name)
    except HTTPError as error:
        error.close()
        cause = f"the server answered with status {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        cause = _cause(error.reason if isinstance(error, URLError) else error, timeout)
    raise InputError(f"{name}: cannot be read: {cause}; try again, or give a saved copy")


def _download(url: str, timeout: float) -> bytes:
    # The socket's time-out restarts with every byte, so a slow drip needs a deadline of its own.
    deadline = time.monotonic() + timeout
    body = bytearray()
    reply: HTTPResponse
    with urlopen(Request(url, headers=_HEADERS), timeout=timeout) as reply:
        while chunk := reply.read1(MEBIBYTE):
            body += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(body) > MAX_SIZE:
                raise InputError(
                    f"{source_name(url)}: is larger than the limit of {MAX_SIZE // MEBIBYTE} MiB"
                )
        if reply.length:
            raise ConnectionError(0, "the reply was cut off")
    return bytes(body)


def _cause(error: object, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"no whole reply came within {timeout:g} s"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    # The text of these errors may quote the URL.
    return "the address is not valid, or the reply was cut off or is not HTTP"
