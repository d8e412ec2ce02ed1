"""Rows as a pandas frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from billing.extras import needs_extra

if TYPE_CHECKING:
    import pandas as pd


def data_frame(rows: list[Any], columns: Sequence[str], instead: str) -> "pd.DataFrame":
    """pandas is optional. `instead` names what holds the same rows without it."""
    with needs_extra("frames", f"a frame (unlike {instead})"):
        import pandas as pd

    return pd.DataFrame(rows, columns=list(columns))
