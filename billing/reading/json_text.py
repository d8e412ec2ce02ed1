"""JSON text as values, with each fractional number a `Decimal`."""

import json
from ast import literal_eval
from contextlib import suppress
from typing import Any

import msgspec

from billing.errors import InputError
from billing.money import EXACT

_decode = msgspec.json.Decoder(float_hook=EXACT.create_decimal).decode


def parse_line(text: bytes | str) -> Any:
    """No part of the text is quoted in an error, as it may be a prompt."""
    try:
        try:
            return _decode(text)
        except ValueError:
            # Python writes NaN and half surrogate pairs, which are not JSON, and Windows a byte order mark.
            decoded = text if isinstance(text, str) else text.decode("utf-8-sig")
            return json.loads(decoded, parse_float=EXACT.create_decimal)
    except json.JSONDecodeError:
        raise InputError("the line is not valid JSON; was it cut short?") from None
    except UnicodeError:
        raise InputError("the line is not UTF-8 text") from None
    except (RecursionError, ValueError, ArithmeticError):
        raise InputError(
            "the line's JSON is nested too deeply or has a number with too many digits"
        ) from None


def unwrapped(value: Any) -> Any:
    """What the value holds, if it is an object or a list written as text; else the value itself."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        with suppress(InputError, ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            # pandas writes an object into a CSV file as Python would print it.
            return literal_eval(value) if value.startswith(("{'", "[{'")) else parse_line(value)
    return value
