"""The cost of each row of an Arrow table. Data frames and Spark both come through here."""

from collections.abc import Mapping, Sequence
from functools import cache

import pyarrow as pa

from billing.errors import InputError
from billing.logs.duplicates import REQUEST_KEY, fullness
from billing.logs.log import load, reading_options
from billing.logs.priced import PricedLog
from billing.logs.resolution import USUAL_PLACES
from billing.logs.small_frames import price_singly
from billing.logs.store import Store
from billing.meters import METERS
from billing.pricing.book import PriceBook
from billing.reading.queries import aliased, failing_as
from billing.reading.sql_cells import DateOrder
from billing.reading.times import When, to_instant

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
    details: bool = False,
    places: int = USUAL_PLACES,
    ranks: bool = False,
    meters: Sequence[str] = tuple(METERS),
) -> pa.Schema:
    """The columns that `price_batch` gives, with costs to `places` decimals."""
    money = pa.decimal128(38, places)
    fields = {"cost": money, **dict.fromkeys(_USUAL, pa.string())}
    if details:
        fields.update({name: _TYPES.get(name, pa.string()) for name in _DETAILS})
        fields.update({f"{meter}_cost": money for meter in meters})
    if ranks:
        fields.update(request_key=pa.string(), fullness=pa.string())
    return pa.schema(fields)


def price_batch(
    book: PriceBook,
    table: pa.Table | pa.RecordBatch,
    *,
    at: When = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    provider: str | None = None,
    date_order: DateOrder | None = None,
    details: bool = False,
    deduplicate: bool = True,
    places: int | None = None,
    ranks: bool = False,
) -> pa.Table:
    """Only the added columns, in the order of the rows: `price_batch(catalog, table)["cost"]`.

    With `places`, the schema does not depend on the rows. `ranks` is for a caller that removes duplicates
    itself: of the rows with one `request_key`, the one with the greatest `fullness` is the request.
    """
    instant = None if at is None else to_instant(at)
    is_usual = not (timezone or columns or provider or date_order or details or ranks or places)
    if is_usual and (singly := price_singly(book, table, instant, deduplicate)):
        return pa.table(singly, batch_schema())
    options = reading_options(timezone, columns, provider, date_order)._replace(all_tags=ranks)
    store = Store(deduplicate=deduplicate)
    try:
        load(store, table, options)
        with failing_as("the frame cannot be priced"):
            return _added(
                PricedLog(store, book, instant, options.timezone, store.db), store, details, places, ranks
            )
    finally:
        store.close()


def _added(log: PricedLog, store: Store, details: bool, places: int | None, ranks: bool) -> pa.Table:
    if places is not None and log.places > places:
        raise InputError(f"a cost needs {log.places} decimals, and the column of costs has {places}")
    meters = log.meters if places is None else tuple(METERS)
    schema = batch_schema(details, places or log.places, False, meters)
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
    added = added.select(schema.names).cast(schema)
    if not ranks:
        return added
    rows = "(SELECT * REPLACE (own_time AS time) FROM sorted)"
    ranked = (
        f"SELECT record, part, {REQUEST_KEY} AS request_key, hex({fullness(store)}) AS fullness FROM {rows}"
    )
    query = f"SELECT request_key, fullness FROM ({ranked}) WHERE part = 0 ORDER BY record"
    found: pa.Table = log.db.sql(query).to_arrow_table()
    return pa.table(
        [*added.columns, *found.columns], batch_schema(details, places or log.places, True, meters)
    )
