"""A log's cells, whatever they are called and however they are typed, read as the fields of a request."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

from billing.errors import InputError
from billing.logs import dialects
from billing.logs.dialects import COUNTS, NAMES
from billing.logs.store import INCOMPLETE, REJECTED, TYPES, Options, tag_column
from billing.meters import BY_COLUMN, MAX_COUNT
from billing.reading import sql_cells as text_cells
from billing.reading.database import literal
from billing.reading.headings import plain_name as column_name
from billing.reading.queries import NULL, Steps, any_of, cases, first_of, is_given, listed, trimmed
from billing.reading.sql_cells import DateOrder, DecimalMark, Reading
from billing.sources.formats import REJECTED_MARKS, REJECTED_STATUSES

FRACTION_PLACES = 9
FRACTION = f"DECIMAL(18, {FRACTION_PLACES})"

# A wrapper says when a request started and what it asked for. For all else the response knows best.
_WRAPPER_FIRST = ("requested_tier", "completion_window", "project")
_TEXTS = [name for name in NAMES if name not in COUNTS and name != "timestamp"]
_WHOLE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT")
CENTURY = range(946_684_800, 4_102_444_800)
_CENTURY = f"BETWEEN {CENTURY[0]} AND {CENTURY[-1]}"

plain_name = lru_cache(4096)(column_name)
KNOWN_NAMES = {plain_name(name) for names in NAMES.values() for name in names} | dialects.NOT_TAGS


class Cell(NamedTuple):
    sql: str
    label: str
    type: str = "VARCHAR"

    @property
    def text(self) -> str:
        return self.sql if self.type == "VARCHAR" else f"({self.sql})::VARCHAR"


class Cells(Protocol):
    def find(self, name: str) -> Cell | None:
        """The cell of this name, in any spelling."""

    def others(self) -> Mapping[str, str]:
        """For each cell that could be a tag, the tag's name and the cell's."""

    def date_order(self, cell: str) -> DateOrder | None: ...

    def decimal_mark(self, cells: Collection[str]) -> DecimalMark | None: ...


class Fields:
    """SQL for the stored columns. `body` has the same fields as read from a raw response, if there is one."""

    def __init__(self, cells: Cells, options: Options, steps: Steps) -> None:
        self.cells, self.options, self.steps = cells, options, steps
        self.notes: list[str] = []
        self.reads_text = False  # whether a time or a count must be parsed, which is too slow to repeat
        self._faults: list[str] = []
        counts = {column: cell for column in COUNTS if (cell := self._one_cell(column))}
        stated = [cell.sql for cell in self._all_cells("stated_cost") if cell.type == "VARCHAR"]
        self._mark = cells.decimal_mark([*stated, *(c.sql for c in counts.values() if c.type == "VARCHAR")])
        self.counts = self._inclusive({column: self.count(column, cell) for column, cell in counts.items()})
        self._count_faults, self._faults = dict(zip(counts, self._faults, strict=True)), []
        self.has_counts = any_of(is_given(cell.sql) for cell in counts.values())
        self.texts = {name: self._text(name) for name in _TEXTS}
        self._apply_dialects()
        self.tags = {tag: sql for tag, sql in self._tags() if sql != NULL}
        self.mapped = [ours for ours, theirs in options.columns.items() if theirs and cells.find(theirs)]

    def columns(
        self, body: Mapping[str, str] = {}, is_raw: str = "false", problem: str = NULL, is_bare: str = "false"
    ) -> dict[str, str]:
        def unless_stray(column: str, sql: str) -> str:
            """Counts among a bare response's own keys are not its usage, unless the caller maps them."""
            return sql if column in mapped else cases([(is_bare, NULL)], sql)

        columns, mapped = {"time": self._time(body.get("timestamp", NULL))}, self.options.columns
        for name, own in self.texts.items():
            options = (own, body.get(name, NULL))
            columns[name] = first_of(*(options if name in _WRAPPER_FIRST else reversed(options)))
        # A reseller's response has a `provider` of its own, which is the route that it took.
        named = cases([(body.get("resold", "false"), NULL)], self.texts["provider"])
        columns["provider"] = first_of(named, literal(self.options.provider), body.get("provider", NULL))
        for column in BY_COLUMN:
            options = (unless_stray(column, self.counts.get(column, NULL)), body.get(column, NULL))
            columns[column] = self.steps.let(first_of(*(options if column in mapped else reversed(options))))
        columns["status"] = self.texts["status"]
        columns["standing"] = self._standing(columns, body.get("status", NULL), is_raw)
        of_counts = (unless_stray(column, fault) for column, fault in self._count_faults.items())
        columns["problem"] = first_of(problem, self._newer_format(), *of_counts, *self._faults)
        columns.update({tag_column(tag): sql for tag, sql in self.tags.items()})
        types = {**{column: _count_type(column) for column in BY_COLUMN}, **TYPES}
        return {
            name: f"({sql})::{types.get(name, 'VARCHAR')}" for name, sql in columns.items() if sql != NULL
        }

    def says(self, words: Iterable[str]) -> str:
        """Whether the row's own status is one of these."""
        return cases([(is_given(self._status), f"{self._status} IN {listed(words)}")], "false")

    @property
    def outranks_response(self) -> str:
        """Whether the row's own counts are to be used even if it holds a response, which says more."""
        return "true" if maps_tokens(self.options) else is_given(self._named(dialects.LITELLM_PROVIDER))

    @property
    def is_rejected(self) -> str:
        codes = (mark.partition("=")[2].lower() for mark in REJECTED_MARKS)
        return self.says([*map(str, REJECTED_STATUSES), *dialects.REJECTED_WORDS, *codes])

    @property
    def _status(self) -> str:
        """NULL for the usual words for success, which spares most rows every other test."""
        status = self.texts["status"]
        if status == NULL:
            return NULL
        # A status may come as 429.0 from a spreadsheet, or as "429 Too Many Requests".
        word = f"lower({trimmed(status)})"
        code = f"IF({word} < '6' AND {word}[4] IN ('.', ' '), {word}[:3], {word})"
        return self.steps.let(f"IF({status} NOT IN {listed(dialects.SERVED_WORDS)}, {code}, NULL)")

    def _all_cells(self, field: str) -> list[Cell]:
        mapped = self.options.columns
        taken = {plain_name(theirs) for theirs in mapped.values()}
        names = (
            [mapped[field]] if field in mapped else [n for n in NAMES[field] if plain_name(n) not in taken]
        )
        return list({cell.sql: cell for name in names if name and (cell := self.cells.find(name))}.values())

    def _one_cell(self, field: str) -> Cell | None:
        found = self._all_cells(field)
        kinds = {cell.type for cell in found}
        # Times of two types could only be joined as text, which is slow.
        if len(found) < 2 or (field == "timestamp" and len(kinds) > 1):
            return found[0] if found else None
        first = first_of(*(cell.text if len(kinds) > 1 else cell.sql for cell in found))
        label = " or ".join(cell.label for cell in found[:2])
        return Cell(self.steps.let(first), label, "VARCHAR" if len(kinds) > 1 else found[0].type)

    def _text(self, field: str) -> str:
        found = [cell.text for cell in self._all_cells(field)]
        text = first_of(*(f"nullif({cell}, '')" for cell in found[:-1]), *found[-1:])
        if field == "stated_cost" and text != NULL:
            written = self.steps.let(text)
            amount = text_cells.amount(written, self._mark or ".")
            # What is no amount stays as it was written, so that it cannot pass for no charge.
            return f"coalesce({amount.value}, IF(({amount.problem}) IS NULL, NULL, {written}))"
        return text

    def _named(self, name: str) -> str:
        cell = self.cells.find(name)
        return cell.text if cell else NULL

    def _read(self, cell: Cell, reading: Reading) -> str:
        value = self.steps.let(reading.value)
        unreadable = f"{value} IS NULL AND {cell.sql} IS NOT NULL"
        self._faults.append(cases([(unreadable, f"{literal(cell.label + ' ')} || {reading.problem}")]))
        return value

    def count(self, column: str, cell: Cell) -> str:
        if _count_type(column) == FRACTION:
            return self._read(cell, _fraction(text_cells.amount(cell.text, self._mark or ".")))
        written = text_cells.count(cell.text, self._mark if cell.type == "VARCHAR" else ".")
        if cell.type in (*_WHOLE, "DOUBLE", "FLOAT"):
            whole = "" if cell.type in _WHOLE else f" AND {cell.sql} = trunc({cell.sql})"
            value = f"IF({cell.sql} BETWEEN 0 AND {MAX_COUNT}{whole}, {cell.sql}::BIGINT, NULL)"
        else:
            self.reads_text = True
            number = self.steps.let(written.value)
            value = f"IF({number} <= {MAX_COUNT}, {number}, NULL)"
        # NaN, which means absent, sorts above every number.
        is_huge = f"try_cast({cell.text} AS DOUBLE) BETWEEN {MAX_COUNT} AND 1e308"
        is_large = f"{written.value} IS NOT NULL OR {is_huge}"
        why = f"IF({is_large}, 'is above the limit of {MAX_COUNT:,}', {written.problem})"
        if cell.type in _WHOLE:
            why = f"'is ' || {cell.text} || '; a count runs from 0 to {MAX_COUNT:,}'"
        return self._read(cell, Reading(value, why))

    def _inclusive(self, counts: dict[str, str]) -> dict[str, str]:
        """With `input_tokens` as the total input, where the log gives the uncached input instead."""
        total, uncached = counts.get("input_tokens", NULL), counts.pop("uncached_input_tokens", NULL)
        cached = "".join(
            f" + coalesce({counts[column]}, 0)"
            for column in ("cache_read_tokens", "cache_write_tokens")
            if column in counts
        )
        anthropic = is_given(first_of(*map(self._named, dialects.ANTHROPIC_CACHE)))
        if (
            "input_tokens" not in self.options.columns
            and anthropic != "false"
            and self.cells.find("input_tokens")
        ):
            total = f"IF({anthropic} AND {is_given(self._named('input_tokens'))}, {total}{cached}, {total})"
        if uncached != NULL:
            total = first_of(uncached + cached, total)
        return {**counts, "input_tokens": total}

    def _time(self, in_body: str) -> str:
        cell = self._one_cell("timestamp")
        day, clock = self.cells.find("date"), self.cells.find("time")
        if day and clock and self._all_cells("timestamp")[:2] == [clock, day]:
            whole = (
                f"IF({clock.text} SIMILAR TO '\\d\\d?:.*', {day.text} || ' ' || {clock.text}, {clock.text})"
            )
            cell = Cell(self.steps.let(whole), f"{day.label} and {clock.label}")
        if in_body != NULL:
            either = first_of(cell.text if cell else NULL, in_body)
            cell = Cell(
                self.steps.let(f"nullif({self.steps.let(either)}, '0')"), cell.label if cell else "the time"
            )
        if cell is None:
            return NULL
        zone = self.options.timezone
        if cell.type == "DATE" or cell.type.startswith("TIMESTAMP"):
            moment = cell.sql if "ZONE" in cell.type else f"{cell.sql}::TIMESTAMP"
            if zone != "UTC" and "ZONE" not in cell.type:
                moment = f"timezone({literal(zone)}, {moment})"
            seconds = self.steps.let(f"epoch_us({moment}) // 1000000")
            outside = f"{cell.text} || ' is not a time from 2000 to 2099'"
            return self._read(cell, Reading(f"IF({seconds} {_CENTURY}, {seconds}, NULL)", outside))
        order = self.options.date_order or (
            self.cells.date_order(cell.sql) if cell.type == "VARCHAR" else None
        )
        reading = text_cells.instant(cell.text, zone, order)
        self.reads_text = self.reads_text or cell.type not in _WHOLE
        if cell.type in _WHOLE:
            reading = reading._replace(
                value=f"IF({cell.sql} {_CENTURY}, {cell.sql}::BIGINT, {reading.value})"
            )
        return self._read(cell, reading)

    def _apply_dialects(self) -> None:
        texts, mapped = self.texts, self.options.columns
        self._route, self._from_cache = NULL, "false"
        if (speed := self._named(dialects.ANTHROPIC_SPEED)) != NULL and "service_tier" not in mapped:
            texts["service_tier"] = f"IF(lower({speed}) = 'fast', 'fast', {texts['service_tier']})"
        models = first_of(*map(self._named, dialects.GATEWAY_MODELS))
        if models != NULL and (job := self._named(dialects.GATEWAY_ID)) != NULL:
            gateway = self.steps.let(is_given(models))
            if "id" not in mapped:
                texts["id"] = first_of(f"IF({gateway}, {job}, NULL)", texts["id"])
            if "provider" not in mapped:
                self._route = cases([(gateway, texts["provider"])])
                texts["provider"] = f"IF({gateway}, {literal(dialects.GATEWAY)}, {texts['provider']})"
        if (provider := self._named(dialects.LITELLM_PROVIDER)) != NULL and texts["model"] != NULL:
            model = self.steps.let(texts["model"])
            prefixed = f"starts_with({model}, {provider} || '/')"
            texts["model"] = f"IF({prefixed}, {model}[length({provider}) + 2:], {model})"
            if (hit := self._named(dialects.LITELLM_CACHE_HIT)) != NULL:
                self._from_cache = f"(lower({hit}) = 'true' AND {provider} IS NOT NULL)"

    def _standing(self, columns: Mapping[str, str], in_body: str, is_raw: str) -> str:
        """A failed request that used nothing cost nothing. If its usage is missing, only a 4xx says so."""
        branches: list[tuple[str, int | str]] = [(self.is_rejected, REJECTED), (self._from_cache, REJECTED)]
        if in_body != NULL:
            branches += [(f"{in_body} = 'rejected'", REJECTED), (f"{in_body} = 'incomplete'", INCOMPLETE)]
        if (status := self._status) != NULL:
            used = f"greatest({', '.join(columns[column] for column in BY_COLUMN)})"
            failed = f"({status} BETWEEN '400' AND '599' OR {self.says(dialects.FAILED_WORDS)})"
            refused = f"{status} BETWEEN '400' AND '498' AND {status} <> '408'"
            branches += [
                (f"{status} IS NULL", NULL),
                (f"{failed} AND coalesce({used} = 0, {refused})", REJECTED),
                # A Responses body says "incomplete" when it has hit its output limit, and is billed as usual.
                (f"{self.says(dialects.INCOMPLETE_WORDS)} AND NOT {is_raw}", INCOMPLETE),
            ]
        return cases((condition, str(standing)) for condition, standing in branches)

    def _newer_format(self) -> str:
        if (version := self._named("format")) == NULL:
            return NULL
        newer = f"try_cast({version} AS INTEGER) > {dialects.FORMAT}"
        return cases([(newer, "'the row is in a newer log format; upgrade llm-billing'")])

    def _tags(self) -> Iterator[tuple[str, str]]:
        mapped = {plain_name(theirs) for theirs in self.options.columns.values()}
        for tag, name in self.cells.others().items():
            if plain_name(name) in KNOWN_NAMES or plain_name(name) in mapped:
                continue
            if dialects.LOOKS_PRICED.search(plain_name(name)) and not name.startswith("tags"):
                self.notes.append(
                    f"The column {tag} is not used for pricing. If it should be, name it in --map."
                )
            if self.options.all_tags and not (
                dialects.SECRET.search(tag) or dialects.CONVERSATION.search(tag)
            ):
                yield tag, self._tag(tag)
        yield "route", self._route
        for tag in self.options.tags:
            if not dialects.SECRET.search(tag):
                yield tag, self._tag(tag)
        for ours, theirs in self.options.columns.items():
            if ours not in NAMES:
                yield ours, self._named(theirs)

    def _tag(self, tag: str) -> str:
        text = first_of(*(self._named(place + tag) for place in dialects.TAG_PLACES))
        return text if text == NULL else f"nullif(nfc_normalize({trimmed(text)}), '')"


def maps_tokens(options: Options) -> bool:
    return any(options.columns.get(name) for name in ("input_tokens", "uncached_input_tokens"))


def refuse_totals(cells: Cells, label: str) -> None:
    if cells.find(dialects.TOTALS_MARK):
        raise InputError(
            f"{label}: its rows are totals of many requests ({dialects.TOTALS_MARK}), so the band "
            "of each is unknown; give it to `billing reconcile --usage`, which prices it as a range"
        )


def _count_type(column: str) -> str:
    return FRACTION if column in BY_COLUMN and BY_COLUMN[column].fractional else "BIGINT"


def _fraction(amount: Reading) -> Reading:
    exact = f"try_cast({amount.value} AS DECIMAL(38, 28))"
    fits = f"{exact} >= 0 AND {exact} = round({exact}, {FRACTION_PLACES})"
    value = f"IF({fits}, try_cast({exact} AS {FRACTION}), NULL)"
    limit = f"'must be from 0 to under a billion, with at most {FRACTION_PLACES} decimals'"
    return Reading(value, f"IF({amount.value} IS NULL, {amount.problem}, {limit})")
