"""Pricing a Spark DataFrame, with the batch function that prices any other frame."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from billing.catalog import Catalog, default_catalog
from billing.errors import InputError
from billing.logs.batch import batch_schema, price_batch
from billing.logs.frames import make_room
from billing.reading.sql_cells import DateOrder
from billing.reading.times import When

try:
    from pyspark.sql import DataFrame, Window
    from pyspark.sql import functions as sql
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
    from pyspark.sql.types import StringType, StructField, StructType
except ImportError as error:
    raise ImportError("billing.spark needs PySpark: install llm-billing with its `spark` extra") from error

# Spark needs the type before it sees a row, and holds 38 digits: this leaves 14 for a sum's whole part.
PLACES = 24
# Each call has a fixed cost, which Spark's own batches of 10,000 rows would pay too often.
ROWS_A_CALL = 250_000
BYTES_A_CALL = 64 * 2**20

_KEY, _FULLNESS, _SPREAD, _REPEAT = (
    "__billing_key",
    "__billing_fullness",
    "__billing_spread",
    "__billing_repeat",
)


def price(
    df: DataFrame,
    catalog: Catalog | None = None,
    *,
    details: bool = False,
    deduplicate: bool = True,
    at: When = None,
    timezone: str | None = None,
    columns: Mapping[str, str] | None = None,
    provider: str | None = None,
    date_order: DateOrder | None = None,
) -> DataFrame:
    """`df` with the columns that `price_frame` adds: `cost`, `currency`, `unpriced` and `outcome`.

    >>> billing.spark.price(spark.read.parquet("usage")).groupBy("currency", "outcome").sum("cost")

    Finding duplicates takes a shuffle, which `deduplicate=False` saves.
    """
    if not isinstance(df, DataFrame):
        raise InputError(
            f"billing.spark.price takes a Spark DataFrame, not a {type(df).__name__}; see price_frame"
        )
    if deduplicate and df.isStreaming:
        raise InputError(
            "duplicates cannot be found in a stream; drop them first, and give deduplicate=False"
        )
    pricing = partial(
        price_batch,
        default_catalog() if catalog is None else catalog,
        at=at,
        timezone=timezone,
        columns=columns,
        provider=provider,
        date_order=date_order,
        details=details,
        deduplicate=False,
        places=PLACES,
        ranks=deduplicate,
    )
    # A missing column is then a BillingError here and now, not a failed task later.
    pricing(to_arrow_schema(df.schema, timezone="UTC").empty_table())
    added = batch_schema(details, PLACES)
    df, names = _with_room(df, added.names)
    own = [
        StructField(name, field.dataType, metadata=field.metadata)
        for name, field in zip(names, df.schema, strict=True)
    ]
    ranks = [StructField(name, StringType()) for name in (_KEY, _FULLNESS) if deduplicate]
    schema = StructType([*own, *from_arrow_schema(added), *ranks])
    # mapInArrow cannot take a column with a dot in its name, as OpenTelemetry's have.
    numbered = df.toDF(*(f"c{index}" for index in range(len(names))))
    priced = numbered.mapInArrow(partial(_price_partition, pricing, df.columns, schema.names), schema)
    return _without_duplicates(priced, added.names) if deduplicate else priced


def _with_room(df: DataFrame, added: list[str]) -> tuple[DataFrame, list[str]]:
    """The frame without an earlier pricing's columns, and names for the rest. Spark ignores letter case."""
    dropped, renamed = make_room([name.lower() for name in df.columns], added)
    df = df.drop(*dropped) if dropped else df
    return df, [renamed.get(name.lower(), name) for name in df.columns]


def _price_partition(
    pricing: Callable[[pa.Table], pa.Table],
    given: list[str],
    names: list[str],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    for table in _gathered(batches):
        added = pricing(table.rename_columns(given))
        yield from pa.Table.from_arrays([*table.columns, *added.columns], names).to_batches()


def _gathered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= ROWS_A_CALL or size >= BYTES_A_CALL:
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held)


def _without_duplicates(priced: DataFrame, added: list[str]) -> DataFrame:
    """Of the rows of one request the fullest keeps its cost, and the others cost nothing."""
    key = sql.col(_KEY)
    # Rows with no id would otherwise all be sent to one executor.
    spread = priced.withColumn(_SPREAD, sql.when(key.isNull(), sql.spark_partition_id()))
    rank = sql.row_number().over(Window.partitionBy(key, _SPREAD).orderBy(sql.desc(_FULLNESS)))
    marked = spread.withColumn(_REPEAT, key.isNotNull() & (rank > 1))
    amounts = [name for name in added if name == "cost" or name.endswith("_cost")]
    changes = {}
    for name, value in {"outcome": "duplicate", "unpriced": None, **dict.fromkeys(amounts, 0)}.items():
        instead = sql.lit(value).cast(priced.schema[name].dataType)
        changes[name] = sql.when(sql.col(_REPEAT), instead).otherwise(sql.col(name))
    return marked.withColumns(changes).drop(_KEY, _FULLNESS, _SPREAD, _REPEAT)
