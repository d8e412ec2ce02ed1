"""The cost of each row of an Arrow table. Data frames and Spark both come through here."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache

import pyarrow as pa

from billing.errors import InputError
from billing.logs.duplicates import REQUEST_ID
from billing.logs.priced import PricedLog
from billing.logs.resolution import USUAL_PLACES
from billing.logs.store import Store
from billing.meters import METERS
from billing.pricing.book import PriceBook
from billing.reading.queries import aliased, failing_as

# By added column, its name in the view `requests`.
_USUAL = {"currency": "currency", "unpriced": "reason", "outcome": "outcome"}
_DETAILS = {
    **{f"priced_{name}": name for name in ("provider", "model", "tier")},
    "band": "band",
    "discount": "discount",
    "price_version": "version",
}
_TYPES = {"band": pa.int64(), "discount": pa.decimal128(18, 6)}


@cache
def batch_schema(
    details: bool = False, places: int = USUAL_PLACES, meters: Sequence[str] = tuple(METERS)
) -> pa.Schema:
    """The columns that `added_columns` gives, with costs to `places` decimals."""
    money = pa.decimal128(38, places)
    fields = {"cost": money, **dict.fromkeys(_USUAL, pa.string())}
    if details:
        fields.update({name: _TYPES.get(name, pa.string()) for name in _DETAILS})
        fields.update({f"{meter}_cost": money for meter in meters})
    return pa.schema(fields)


def added_columns(
    book: PriceBook, store: Store, at: int | None, details: bool, places: int | None = None
) -> pa.Table:
    """The columns to add to the frame that the store holds, in the order of its rows.

    With `places`, the schema does not depend on the rows.
    """
    with closing(store), failing_as("the frame cannot be priced"):
        return _added(PricedLog(store, book, at, "UTC", store.db), store, details, places)


def request_ids(store: Store) -> pa.ChunkedArray:
    """The id of each row of the frame that the store holds."""
    with closing(store), failing_as("the frame cannot be read"):
        query = f"SELECT {REQUEST_ID} FROM logged WHERE part = 0 ORDER BY record"
        return store.db.sql(query).to_arrow_table().column(0).cast(pa.string())


def _added(log: PricedLog, store: Store, details: bool, places: int | None) -> pa.Table:
    if places is not None and log.places > places:
        raise InputError(f"a cost needs {log.places} decimals, and the column of costs has {places}")
    meters = log.meters if places is None else tuple(METERS)
    schema = batch_schema(details, places or log.places, meters)
    named = {name: sql for name, sql in {**_USUAL, **_DETAILS}.items() if name in schema.names}
    amounts = {
        name: name if name.removesuffix("_cost") in ("cost", *log.meters) else "cost - cost"
        for name in schema.names
        if name not in named
    }
    grouping = ""
    if "part" in store.columns:
        named = {name: f"any_value({sql}) FILTER (part = 0)" for name, sql in named.items()}
        amounts, grouping = {name: f"sum({sql})" for name, sql in amounts.items()}, "GROUP BY record"
    query = f"SELECT {aliased({**named, **amounts})} FROM requests {grouping} ORDER BY record"
    added: pa.Table = log.db.sql(query).to_arrow_table()
    return added.select(schema.names).cast(schema)
