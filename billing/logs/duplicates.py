"""The same provider and response id twice is one request. The fullest record is kept, in any order."""

from billing.logs.dialects import ABSENT_WORDS
from billing.logs.store import REJECTED, Store, tag_column
from billing.reading.database import Database, literal
from billing.reading.queries import listed, trimmed

_DETAILS = (
    "model",
    "service_tier",
    "requested_tier",
    "region",
    "completion_window",
    "project",
    "stated_cost",
)
_ID = trimmed("id")

# A rejected attempt is not the request that was served on a later try.
REQUEST_KEY = (
    f"IF(lower({_ID}) IN {listed(ABSENT_WORDS)} OR standing = {REJECTED}, NULL, seller || ' ' || {_ID})"
)


def fullness(store: Store) -> str:
    """SQL for bytes that sort a request's records from the poorest to the fullest.

    Sound beats unreadable and complete beats cut short. Then come the larger counts, having a time, having
    more fields and the earlier time. What is left is settled by content, never by position.
    """
    counts = store.counts
    used = " + ".join(["0", *(f"coalesce({column}, 0)::HUGEINT" for column in counts)])
    if "part" in store.columns:
        used = f"sum({used}) OVER (PARTITION BY record)::HUGEINT"
    details = {name: f"nullif({name}, '')" for name in _DETAILS if name in store.columns}
    details.update({name: f"nullif({name}, 0)" for name in counts})
    details.update({f"tag:{tag}": tag_column(tag) for tag in store.tags})
    filled = " + ".join(f"({sql} IS NOT NULL)::INTEGER" for sql in details.values())
    # A field that is absent must count for nothing, as another batch of the same log may have no such column.
    hashes = (f"IF({sql} IS NULL, 0::UBIGINT, hash({literal(name)}, {sql}))" for name, sql in details.items())
    content = f"({' + '.join(f'{each}::HUGEINT' for each in hashes)})"
    order = (
        *("problem IS NULL", "standing IS NULL", f"({used})::HUGEINT", "time IS NOT NULL"),
        *("nullif(service_tier, '') IS NOT NULL", filled, "-time", content),
    )
    return "create_sort_key(" + ", ".join(f"{each}, 'ASC NULLS FIRST'" for each in order) + ")"


def find_duplicates(db: Database, store: Store, rows: str) -> bool:
    """Make the table `duplicates`, of the records to leave out, and say whether there are any.

    `rows` has the stored columns and the `seller`. Comparing hashes first spares most ids any other work.
    """
    if "id" not in store.columns:
        return False
    db.execute(
        f"CREATE TEMP TABLE repeated AS SELECT hash({_ID}) AS hashed FROM logged "
        "WHERE part = 0 AND id <> '' GROUP BY ALL HAVING count(*) > 1"
    )
    if not db.execute("FROM repeated LIMIT 1").fetchall():
        return False
    ranked = (
        f"SELECT record, part, {REQUEST_KEY} AS request, {fullness(store)} AS fullness "
        f"FROM {rows} SEMI JOIN repeated ON hash({_ID}) = hashed"
    )
    db.execute(
        f"CREATE TABLE duplicates AS SELECT record FROM ({ranked}) WHERE part = 0 AND request IS NOT NULL "
        "QUALIFY row_number() OVER (PARTITION BY request ORDER BY fullness DESC, record) > 1"
    )
    return bool(db.execute("FROM duplicates LIMIT 1").fetchall())
