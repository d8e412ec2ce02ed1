"""One JSON document from a URL or a saved file: all of it, or an error."""

import re
import ssl
import time
from typing import Any

from billing.errors import InputError
from billing.reading.files import MEBIBYTE, PathLike, parse_json, read_text

MAX_SIZE = 32 * MEBIBYTE
_HEADERS = {"Accept": "application/json", "User-Agent": "llm-billing"}
_URL = re.compile(r"(https?://)(?:[^/?]*@)?([^?]*)", re.IGNORECASE)


def source_name(source: PathLike) -> str:
    """For messages. A URL loses its query and its password, either of which may be a key."""
    return url[1] + url[2] if (url := _URL.match(str(source))) else str(source)


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= 3600:
        raise InputError(f"the time-out must be above 0 and at most 3,600 seconds, not {timeout:g}")


def read_json(source: PathLike, timeout: float) -> Any:
    text = _download(str(source), timeout) if _URL.match(str(source)) else read_text(source, MAX_SIZE)
    return parse_json(text, source_name(source))


def _download(url: str, timeout: float) -> bytes:
    import httpx

    name, body = source_name(url), bytearray()
    # httpx's time-out restarts with every byte, so a slow drip needs a deadline of its own.
    deadline = time.monotonic() + timeout
    try:
        trusted = ssl.create_default_context()  # the system's certificates, which include an employer's
        with httpx.stream(
            "GET", url, headers=_HEADERS, timeout=timeout, follow_redirects=True, verify=trusted
        ) as reply:
            for chunk in reply.raise_for_status().iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > MAX_SIZE:
                    raise InputError(f"{name}: is larger than the limit of {MAX_SIZE // MEBIBYTE} MiB")
        return bytes(body)
    except httpx.HTTPStatusError as error:
        cause = f"the server answered with status {error.response.status_code}"
    except (httpx.TimeoutException, TimeoutError):
        cause = f"no whole reply came within {timeout:g} s"
    except (httpx.NetworkError, ImportError) as error:  # a SOCKS proxy needs one more package
        cause = str(error)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):  # the text of these may quote the URL
        cause = "the address is not valid, or the reply was cut off or is not HTTP"
    raise InputError(f"{name}: cannot be read: {cause}; try again, or give a saved copy")
