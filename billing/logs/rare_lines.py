"""Lines that SQL could not read, put through the Python reader and written again in a form that it can."""

import json
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from billing.errors import BillingError, InputError
from billing.logs.dialects import COUNTS, LITELLM_PROVIDER, NAMES
from billing.logs.fields import maps_tokens, plain_name
from billing.logs.flat import flat_row
from billing.logs.responses import BARE, shape_of
from billing.logs.store import Options
from billing.money import EXACT
from billing.sources.reader import is_batch_line, read_usage

# The keys that a rewritten line gains.
USAGE, PROBLEM, IS_BARE = "_usage", "_problem", "_is_bare"
MOST_PARTS = 1_000
_SEVERAL = "the line is a list of requests, not of one stream's events; give each its own line"

Line = dict[str, Any]

_decode = json.JSONDecoder(parse_float=EXACT.create_decimal).decode
_TOKEN_NAMES = {plain_name(name) for field in COUNTS if field.endswith("put_tokens") for name in NAMES[field]}
_COUNT_ROOTS = {plain_name(name.partition("/")[0]) for field in COUNTS for name in NAMES[field]} - {
    "metadata",
    "attributes",
}
# The objects beside a response in which a field or a tag may be.
_KEPT_OBJECTS = {"tags", "metadata", "attributes", "span_attributes"}


def parse_line(text: bytes) -> Any:
    """No part of the line is quoted in an error, as it may be a prompt."""
    try:
        return _decode(text.decode("utf-8-sig"))
    except json.JSONDecodeError:
        raise InputError("the line is not valid JSON; was it cut short?") from None
    except UnicodeError:
        raise InputError("the line is not UTF-8 text") from None
    except (RecursionError, ValueError, ArithmeticError):
        raise InputError(
            "the line's JSON is nested too deeply or has a number with too many digits"
        ) from None


def is_request(item: Line) -> bool:
    """Whether it is plainly a whole row or response, which an event of a stream is not."""
    is_response = item.get("object") in ("chat.completion", "response", "list") and "usage" in item
    return is_response or item.get("type") == "message" or any(map(_counts_tokens, item))


class Rewriter:
    def __init__(self, options: Options) -> None:
        self.notes: dict[str, None] = {}
        self.made_parts = False
        self._flat = maps_tokens(options)
        self._roots = {
            plain_name(key) for name in options.columns.values() for key in (name, name.split(".")[0])
        }

    def parts(self, text: bytes) -> list[Line]:
        """A line for the request, and one for each further part that was billed with it."""
        parts = self._parts(text)
        self.made_parts |= len(parts) > 1
        return parts

    def _parts(self, text: bytes) -> list[Line]:
        try:
            line = parse_line(text)
        except InputError as error:
            return [{PROBLEM: str(error)}]
        if type(line) is list:
            if sum(type(item) is dict and is_request(item) for item in line) > 1:
                return [{PROBLEM: _SEVERAL}]
            line = {"response": line}
        elif type(line) is not dict:
            return [{PROBLEM: "the line is neither a JSON object nor a list of stream events"}]
        is_bare = is_batch_line(line) or line.get("response") is None
        has_tokens = any(value is not None and _counts_tokens(key) for key, value in line.items())
        holds_response = not is_bare or is_batch_line(line) or line.get("error") or shape_of(line)
        if self._flat or not holds_response or (has_tokens and line.get(LITELLM_PROVIDER)):
            return self._flat_parts(line)
        parts = self._response_parts(line, is_bare)
        return self._flat_parts(line) if has_tokens and PROBLEM in parts[0] else parts

    def _flat_parts(self, line: Line) -> list[Line]:
        extra = line.pop("extra") if type(line.get("extra")) is list else []
        kept = self._envelope(line, _COUNT_ROOTS)
        if len(extra) > MOST_PARTS or not all(type(part) is dict for part in extra):
            return [{**kept, PROBLEM: f"extra must be a list of at most {MOST_PARTS:,} objects"}]
        shared = _without_counts(kept)
        # The caller's own names for the counts would make each part take those of the request.
        if extra and self._flat:
            return [{**kept, PROBLEM: "a row with extra parts must use the usual names for its counts"}]
        return [kept, *({**shared, "input_tokens": 0, "output_tokens": 0, **part} for part in extra)]

    def _response_parts(self, line: Line, is_bare: bool) -> list[Line]:
        kept = {**self._envelope(line, ()), IS_BARE: is_bare or None}
        response, request = line if is_bare else line["response"], line.get("request")
        request = request if type(request) is dict else {}
        try:
            if type(response) is str:
                response = parse_line(response.encode(errors="replace"))
            usage = read_usage(response, {"model": line.get("model"), **request})
            main = flat_row(usage)
        except BillingError as error:
            # With its id, an unfinished response is a duplicate of the finished one.
            named = {"id": response.get("id")} if type(response) is dict else {}
            return [{**kept, USAGE: named, PROBLEM: str(error)}]
        self.notes.update(dict.fromkeys(usage.notes))
        if usage.provider and (shape_of(line) or (None,))[0] == BARE:
            kept.pop("provider", None)
        extra = main.pop("extra", [])
        shared = {name: main[name] for name in ("timestamp", "id", "provider", "status") if name in main}
        return [
            {**kept, USAGE: main},
            *({**_without_counts(kept), USAGE: {**shared, **part}} for part in extra),
        ]

    def _envelope(self, line: Line, also: Collection[str]) -> Line:
        """The line without its conversation."""
        kept = {
            key: value
            for key, value in line.items()
            if type(value) not in (dict, list, str)
            or (type(value) is str and len(value) <= 1_000)
            or (name := plain_name(key)) in _KEPT_OBJECTS
            or name in also
            or name in self._roots
        }
        for holder in ("request", "response"):
            if holder not in kept and type(inner := line.get(holder)) is dict and "metadata" in inner:
                kept[holder] = {"metadata": inner["metadata"]}
        kept.pop(USAGE, None)
        kept.pop(IS_BARE, None)
        return kept


@lru_cache(4096)
def _counts_tokens(key: str) -> bool:
    return plain_name(key) in _TOKEN_NAMES


def _without_counts(line: Line) -> Line:
    return {key: value for key, value in line.items() if plain_name(key) not in _COUNT_ROOTS}
