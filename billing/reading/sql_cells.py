"""SQL that reads cells of text as instants, counts and amounts, however people write them.

Each function takes a VARCHAR expression and returns SQL. The usual spelling is tested first, so that
clean data pays for one comparison and one cast.
"""

from typing import Literal, NamedTuple

from billing.reading.database import Database, literal

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]

FORMULA_STARTS = "=+-@\t\r"

_ABSENT = "('', 'nan', 'nat', 'null', 'none', 'n/a', 'na', '<na>', '\\n', '-', '--', '–', '—')"
_SAMPLE_ROWS = 10_000

_ISO = r"20\d\d-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_ISO_WITH_OFFSET = r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+](0\d|1[0-4])(:[0-5]\d)?)"
_UNIX_SECONDS = r"[1-3]\d{9}"
_SERIAL = r"\d{5}([.,]\d+)?"
_SHORTENED = r"1[.,]\d{1,8}[eE]\+?(0?9|12)"
_WRITTEN_TIME = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?"
    r"(\d{8}|[A-Z0-9]+[-/., ]+[A-Z0-9]+?[-/., ]+\d+)\.?"
    r"(?:(?:T|,? |,? AT )(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)? ?(AM|PM)?"
    r" ?(Z|UTC|GMT)?(?:([-+]\d\d?):?([0-5]\d)?(?: UTC)?)?)?$"
)
_TIME_PARTS = "['day', 'hour', 'minute', 'second', 'half', 'utc', 'ahead', 'ahead_minutes']"
_PLAIN_DAYS = "['%Y %m %d', '%Y%m%d', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y', '%Y %b %d']"
_YEAR_LAST = r"\s*{}[-/. ]+{}[-/. ]+(\d\d|\d{{4}})\b.*"
_UP_TO_12, _ABOVE_12 = "(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_EITHER_ORDER = _YEAR_LAST.format(_UP_TO_12, _UP_TO_12)
_LAST_SECOND = 4_102_444_799  # of 2099

_PLAIN_COUNT = r"\d{1,18}(\.00?)?"
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₩₹]|[A-Z]{3}|usd|eur|gbp"
_CURRENCY_SIGNS = {"US$": "USD", "€": "EUR", "£": "GBP", "₩": "KRW", "₹": "INR"}
_EXPONENT = r"([eE](-\d{1,4}|\+?0?\d\d?))?"
_EITHER_MARK = r"\D*[1-9]\d{0,2}[.,]\d{3}\D*"


class Reading(NamedTuple):
    """Two SQL expressions. Both are NULL for an absent cell; an unreadable one has only a `problem`."""

    value: str
    problem: str


def instant(cell: str, timezone: str = "UTC", order: DateOrder | None = None) -> Reading:
    """Unix seconds: `instant("'3 Nov 2026 10:00'").value` gives 1793700000.

    A time with no offset is in `timezone`. With no `order`, 03/04/2026 is a problem and 13/04/2026 is not.
    """
    value = f"""CASE
        WHEN {cell} IS NULL THEN NULL
        WHEN {cell} LIKE '20__-__-__T__:__:__Z' OR {_matches(cell, _ISO_WITH_OFFSET)}
            THEN {_seconds(f"try_cast({cell} AS TIMESTAMPTZ)")}
        WHEN {_matches(cell, _UNIX_SECONDS)} THEN try_cast({cell} AS BIGINT)
        WHEN {_matches(cell, _ISO)} THEN {_local(f"try_cast({cell} AS TIMESTAMP)", timezone)}
        ELSE {_let("moment", _unusual_instant(cell, timezone, order), _in_this_century("moment"))} END"""
    reason = "'is not a date or time from 2000 to 2099; write it like 2026-11-03T10:00:00Z'"
    if order:
        first = "day" if order == "dmy" else "month"
        otherwise = f"'is not a date with the {first} first; write it like 2026-11-03, or see --date-order'"
    else:
        otherwise = (
            "'can be read day first or month first; give --date-order dmy or mdy, or write 2026-11-03'"
        )
    year_last = _EITHER_ORDER if order is None else _YEAR_LAST.format(r"\d\d?", r"\d\d?")
    shortened = "'has lost digits to scientific notation; export the times again, in full'"
    return _reading(
        cell,
        value,
        f"CASE WHEN {_matches(cell, year_last)} THEN {otherwise} "
        f"WHEN {_matches(cell, _SHORTENED)} THEN {shortened} ELSE {reason} END",
    )


def count(cell: str, mark: DecimalMark | None = None) -> Reading:
    """A whole number, never rounded: `count("'83,685.0'").value` gives 83685, and 1.5 is a problem."""
    bare = f"regexp_replace({_tidy(cell)}, '(?i) ?tokens?$', '')"
    # Nobody writes a count to three decimal places with a comma, so 12,000 needs no evidence.
    number = _let("bare", bare, _number("bare", mark, when_both="IF(contains(bare, ','), point, NULL)"))
    unrounded = "length(digits) <= 21 AND (exact > 0 OR digits SIMILAR TO '[0.]+([eE].*)?')"
    if_whole = f"IF({unrounded} AND exact = floor(exact), exact::BIGINT, NULL)"
    whole = _let("exact", "try_cast(digits AS DECIMAL(38, 20))", if_whole)
    unusual = _let("digits", rf"regexp_replace({number}, '\.0*$', '')", whole)
    value = f"""CASE
        WHEN {cell} IS NULL THEN NULL
        WHEN {_matches(cell, _PLAIN_COUNT)} THEN try_cast({cell} AS BIGINT)
        ELSE {unusual} END"""
    return _reading(cell, value, _why_no_number(cell, mark, "a whole number of zero or more"))


def amount(cell: str, mark: DecimalMark | None = None) -> Reading:
    """Text for `Decimal`, with the digits written: `amount("'($1,234.50)'").value` gives '-1234.50'."""
    around = rf"(?:[-+() ]|{_CURRENCY})*"
    parts = (
        f"regexp_extract({_tidy(cell)}, "
        + literal(rf"^({around})([\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?)({around})$")
        + ", ['before', 'figure', 'after'])"
    )
    signs = "regexp_replace(parts.before || 'n' || parts.after, '[^-+()n]', '', 'g')"
    sign = f"CASE WHEN {signs} IN ('n', '+n') THEN '' WHEN {signs} IN ('-n', 'n-', '(n)') THEN '-' END"
    unusual = _let("parts", parts, f"{sign} || {_number('parts.figure', mark)}")
    plain = r"-?\d+(\.\d+)?" if mark == "." else r"-?\d+"
    value = f"CASE WHEN {cell} IS NULL OR {_matches(cell, plain)} THEN {cell} ELSE {unusual} END"
    return _reading(cell, value, _why_no_number(cell, mark, "an amount"))


def currency(cell: str) -> str:
    """The currency written beside an amount: `currency("'12 €'")` gives 'EUR'. $ and ¥ stay as they are."""
    written = f"nullif(upper(regexp_extract({cell}, {literal(_CURRENCY)})), '')"
    codes = " ".join(f"WHEN '{sign}' THEN '{code}'" for sign, code in _CURRENCY_SIGNS.items())
    return f"IF({_absent(cell)}, NULL, CASE {written} {codes} ELSE {written} END)"


def date_order(db: Database, source: str, *cells: str) -> DateOrder | None:
    """The order that the dates in these columns prove: "dmy" if one is 31/01/2026 and none is 01/31/2026."""
    day_first, month_first = _evidence(
        db,
        source,
        cells,
        usual=_YEAR_LAST.format(_ABOVE_12, _UP_TO_12),
        other=_YEAR_LAST.format(_UP_TO_12, _ABOVE_12),
        doubtful=_EITHER_ORDER,
    )
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def decimal_mark(db: Database, source: str, *cells: str) -> DecimalMark | None:
    """The mark that the numbers in these columns prove: "," if one is 12,5 and none is 12.5."""
    point, comma = _evidence(
        db, source, cells, usual=_proof_of(".", ","), other=_proof_of(",", "."), doubtful=_EITHER_MARK
    )
    return None if point == comma else "." if point else ","


def spreadsheet_safe(cell: str) -> str:
    """Text that no spreadsheet runs as a formula: `spreadsheet_safe("'=1+1'")` gives `'=1+1`."""
    starts = ", ".join(map(literal, FORMULA_STARTS))
    return f"IF(left(ltrim({cell}), 1) IN ({starts}), '''' || {cell}, {cell})"


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def _let(name: str, value: str, body: str) -> str:
    """`body` with `name` bound. DuckDB shares no subexpression inside a CASE, and SQL has no other way."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _tidy(cell: str) -> str:
    spaced = rf"trim(regexp_replace({cell}, '[\s\p{{Zs}}]+', ' ', 'g'))"
    return f"replace(replace({spaced}, '−', '-'), '\u2019', '''')"


def _absent(cell: str) -> str:
    return f"lower(trim({cell})) IN {_ABSENT}"


def _reading(cell: str, value: str, reason: str) -> Reading:
    shown = f"'''' || IF(length({cell}) > 40, left({cell}, 37) || '...', {cell}) || ''' '"
    problem = f"""CASE WHEN {cell} IS NULL OR {_absent(cell)} THEN NULL
        WHEN ({value}) IS NULL THEN {shown} || {reason} END"""
    return Reading(f"({value})", f"({problem})")


def _evidence(
    db: Database, source: str, cells: tuple[str, ...], *, usual: str, other: str, doubtful: str
) -> tuple[bool, bool]:
    """Whether any cell matches `usual`, and whether any matches `other`.

    The whole source is read only if its first rows leave a doubt.
    """
    if not cells:
        return False, False
    tests = ", ".join(f"bool_or({_matches('cell', pattern)})" for pattern in (usual, other, doubtful))
    for limit in (f"LIMIT {_SAMPLE_ROWS}", ""):
        rows = f"SELECT [{', '.join(cells)}] AS cells FROM {source} {limit}"
        [(first, second, doubt)] = db.execute(
            f"SELECT {tests} FROM (SELECT unnest(cells) AS cell FROM ({rows}))"
        ).fetchall()
        if not (second or doubt):
            break
    return bool(first), bool(second)


def _seconds(timestamp: str) -> str:
    return f"epoch_us({timestamp}) // 1000000"


def _local(timestamp: str, timezone: str) -> str:
    return _seconds(timestamp if timezone == "UTC" else f"timezone({literal(timezone)}, {timestamp})")


def _in_this_century(seconds: str) -> str:
    return f"IF({seconds} BETWEEN 946684800 AND {_LAST_SECOND}, {seconds}, NULL)"


def _unusual_instant(cell: str, timezone: str, order: DateOrder | None) -> str:
    serial = "TIMESTAMP '1899-12-30' + to_seconds(round(replace(text, ',', '.')::DOUBLE * 86400)::BIGINT)"
    # Seconds, milliseconds, microseconds and nanoseconds all begin with the same ten digits.
    unix = r"\d{10}(\d{3}){0,3}([.,]\d*)?|\d\.\d{9,}E\+?(0?9|12|15|18)"
    parts = f"regexp_extract(text, {literal(_WRITTEN_TIME)}, {_TIME_PARTS})"
    return _let(
        "text",
        f"upper({_tidy(cell)})",
        f"""CASE
        WHEN {_matches("text", unix)} THEN left(replace(text, '.', ''), 10)::BIGINT
        WHEN {_matches("text", _SERIAL)} THEN {_local(serial, timezone)}
        ELSE {_let("parts", parts, _written_instant(timezone, order))} END""",
    )


def _written_instant(timezone: str, order: DateOrder | None) -> str:
    def number(part: str) -> str:
        return f"coalesce(try_cast(parts.{part} AS INTEGER), 0)"

    hour, minute, second = number("hour"), number("minute"), number("second")
    clock = f"""CASE WHEN {minute} > 59 OR {second} > 59 THEN NULL
        WHEN parts.half = '' AND {hour} < 24 THEN {hour}
        WHEN {hour} BETWEEN 1 AND 12 THEN {hour} % 12 + IF(parts.half = 'PM', 12, 0)
        END * 3600 + {minute} * 60 + {second}"""
    spaced = "regexp_replace(parts.day, '[-/., ]+', ' ', 'g')"
    words = rf"regexp_replace({spaced}, '(\d)(ST|ND|RD|TH)|(SEP)T\b', '\1\3')"
    with_century = rf"regexp_replace({words}, '^((\d\d?|[A-Z]+) \w+) (\d\d)$', '\1 20\3')"
    ahead = f"{number('ahead')} * 3600 + IF(parts.ahead LIKE '-%', -60, 60) * {number('ahead_minutes')}"
    return _let(
        "wall",
        f"{_let('words', with_century, _day(order))} + to_seconds({clock})",
        f"""CASE WHEN parts.utc = '' AND parts.ahead = '' THEN {_local("wall", timezone)}
        WHEN abs({number("ahead")}) <= 14 THEN {_seconds("wall")} - ({ahead}) END""",
    )


def _day(order: DateOrder | None) -> str:
    day_first, month_first = "try_strptime(words, '%d %m %Y')", "try_strptime(words, '%m %d %Y')"
    either = f"IF({day_first} <> {month_first}, NULL, coalesce({day_first}, {month_first}))"
    year_last = {"dmy": day_first, "mdy": month_first, None: either}[order]
    all_digits = _matches("words", r"\d\d? \d\d? \d{4}")
    return f"IF({all_digits}, {year_last}, try_strptime(words, {_PLAIN_DAYS}))"


def _number(text: str, mark: DecimalMark | None, when_both: str = "NULL") -> str:
    """Unsigned `text` with a decimal point and no grouping; `when_both` if it has two readings."""
    point, comma = _number_with(text, ".", ","), _number_with(text, ",", ".")
    if mark:
        return point if mark == "." else comma
    return _let(
        "point", point, _let("comma", comma, f"IF(point <> comma, {when_both}, coalesce(point, comma))")
    )


def _number_with(text: str, mark: str, grouping: str) -> str:
    gap = f"[{grouping}' ]"
    # Groups of two are India's: 1,23,456.
    shape = rf"((\d+|[1-9]\d{{0,2}}({gap}\d{{2,3}})*{gap}\d{{3}})([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    digits = f"replace(regexp_replace({text}, {literal(gap)}, '', 'g'), ',', '.')"
    return f"IF({_matches(text, shape)}, {digits}, NULL)"


def _proof_of(mark: str, grouping: str) -> str:
    """Numbers in which `mark` can only be the decimal mark, or `grouping` only a separator of thousands."""
    not_three_places = rf"\d*[{mark}](\d\d?|\d{{4,}})"
    no_first_group = rf"(0?|\d{{4,}})[{mark}]\d+"
    grouped = rf"\d{{1,3}}(([{grouping}'\p{{Zs}}]\d{{3}})+[{mark}]\d+|([{grouping}]\d{{3}}){{2,}})"
    return rf"[^\d.,]*({not_three_places}|{no_first_group}|{grouped})([eE][-+]?\d+)?[^\d.,]*"


def _why_no_number(cell: str, mark: DecimalMark | None, wanted: str) -> str:
    if mark is None:
        doubt = "'may have decimals or a thousands separator; save the file without thousands separators'"
        return f"IF({_matches(cell, _EITHER_MARK)}, {doubt}, 'is not {wanted}')"
    other = "," if mark == "." else "."
    mixed = f"""'has another decimal mark than the "{mark}" expected in this file; use one throughout'"""
    return f"IF({_matches(cell, _proof_of(other, mark))}, {mixed}, 'is not {wanted}')"
