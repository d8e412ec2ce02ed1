"""Libraries that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from billing.errors import InputError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Guard an optional import: `with needs_extra("frames", "Pricing a frame"): import pyarrow`."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name or 'a library'}, which is not installed; "
            f"in a clone of llm-billing, run: pip install '.[{extra}]'"
        ) from error
