"""Lines of JSON, read into the columns of a log. This is what worker processes run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from billing.errors import InputError
from billing.meters import BY_COLUMN
from billing.pricing.usage import Usage
from billing.reading.arrays import Array, number_array, text_array
from billing.reading.json_files import Block
from billing.reading.json_text import parse_line
from billing.sources.options import ReadingOptions
from billing.sources.reader import RecordReader, unfolded
from billing.sources.rows import Seen
from billing.sources.streams import is_stream

# How a request was served, and how it ended. Many rows share each description.
DESCRIBED = (
    *("model", "provider", "host", "tier", "requested_tier", "region", "window"),
    *("status", "incomplete", "rejected", "notes"),
)
Description = tuple[Any, ...]
description_of = attrgetter(*DESCRIBED)

# An array has no nulls, so this stands for a time or a count that the row lacks.
NO_NUMBER = -(2**62)
MOST_TAGS = 2_000


class Job(NamedTuple):
    """Blocks, each with the number of its file. With `is_table`, a line is its place and a table's row."""

    blocks: Sequence[tuple[int, Block]]
    options: ReadingOptions
    is_table: bool = False


class Batch(NamedTuple):
    """`row` counts the records from 0, and `line` starts again in each block."""

    arrays: dict[str, Array]
    descriptions: list[Description]
    lines: list[tuple[int, int]]  # of each block, its file and how many lines it has
    pages: list[tuple[int, int, bool]]  # of each page of a listing, its file, its line and its `has_more`
    seen: Seen


def read_job(job: Job) -> Batch:
    reader = RecordReader(job.options)
    usages: list[Usage] = []
    files: list[int] = []
    numbers: list[int] = []
    lengths, pages = [], []
    for file, block in job.blocks:
        lines = block.lines()
        lengths.append((file, len(lines)))
        for number, line in enumerate(lines, 1):
            try:
                record = parse_line(line)
                if job.is_table:
                    number, record = record[0], unfolded(record[1])
            except InputError as error:
                if line.strip():
                    usages.append(Usage("", {}, problem=error))
                    numbers.append(number)
                continue
            if type(record) is dict and ((usage := reader.read(record)).counts or "data" not in record):
                usages.append(usage)
                numbers.append(number)
                continue
            items = [record] if job.is_table else _records_in(record)
            usages += (reader.read(item) if type(item) in (dict, list) else _NO_RECORD for item in items)
            is_alone = block.is_whole_file and sum(1 for each in lines if each.strip()) == 1
            numbers += range(1, len(items) + 1) if is_alone and len(items) > 1 else repeat(number, len(items))
            if type(record) is dict and type(record.get("has_more")) is bool:
                pages.append((file, number, record["has_more"]))
        files += repeat(file, len(usages) - len(files))
    return Batch(*_columns(usages, files, numbers), lengths, pages, reader.rows.seen)


def _records_in(value: Any) -> Sequence[Any]:
    """An API that lists logs puts the rows under `data`."""
    if type(value) is dict and type(value.get("data")) is list and "usage" not in value:
        is_page = all(type(item) is dict and "embedding" not in item for item in value["data"])
        return value["data"] if is_page else [value]
    if type(value) is list and all(type(item) in (dict, list) for item in value) and not is_stream(value):
        return value
    return [value]


def _columns(
    usages: list[Usage], files: list[int], lines: list[int]
) -> tuple[dict[str, Array], list[Description]]:
    """A row for each billed part of each record. A column that would be empty is left out."""
    arrays = {"row": number_array(range(len(usages)))}
    if any(map(attrgetter("extra"), usages)):
        places = [(row, part) for row, usage in enumerate(usages) for part in range(len(usage.extra) + 1)]
        arrays = {
            name: number_array(each)
            for name, each in zip(("row", "part"), zip(*places, strict=True), strict=True)
        }
        usages = list(chain.from_iterable(map(_parts, usages)))
        files, lines = [files[row] for row, _ in places], [lines[row] for row, _ in places]
    arrays.update(file=number_array(files), line=number_array(lines))
    arrays["time"] = number_array([NO_NUMBER if usage.at is None else usage.at for usage in usages])
    counts = [usage.counts for usage in usages]
    for column in set().union(*counts):
        if BY_COLUMN[column].fractional:
            arrays[column] = text_array([str(each.get(column, "")) for each in counts])
        else:
            arrays[column] = number_array(map(dict.get, counts, repeat(column), repeat(NO_NUMBER)))
    for field in ("id", "project"):
        if any(texts := list(map(attrgetter(field), usages))):
            arrays[field] = text_array([text or "" for text in texts])
    if any(map(attrgetter("problem"), usages)):
        arrays["problem"] = text_array([str(usage.problem or "") for usage in usages])
    if any(map(attrgetter("unread_cost"), usages)) or {*map(attrgetter("stated_cost"), usages)} - {None}:
        stated = (
            usage.unread_cost if usage.stated_cost is None else str(usage.stated_cost) for usage in usages
        )
        arrays["stated_cost"] = text_array([text or "" for text in stated])
    if any(map(attrgetter("tags"), usages)):
        tags = [usage.tags or {} for usage in usages]
        names = dict.fromkeys(chain.from_iterable(tags))
        check_tag_count(len(names))
        arrays.update({f"tag:{name}": text_array([each.get(name, "") for each in tags]) for name in names})
    known: defaultdict[Description, int] = defaultdict(count().__next__)
    arrays["description"] = number_array(map(known.__getitem__, map(description_of, usages)))
    return arrays, list(known)


def check_tag_count(tags: int) -> None:
    if tags > MOST_TAGS:
        raise InputError(f"the log has over {MOST_TAGS:,} different tags; are its keys ids, and not names?")


def _parts(usage: Usage) -> Iterator[Usage]:
    yield usage
    shared = {
        name: getattr(usage, name)
        for name in ("id", "at", "project", "tags", "status", "incomplete", "rejected")
    }
    for part in usage.extra:
        host = None if part.provider else usage.host
        yield part.replace(provider=part.provider or usage.provider, host=host, **shared)


_NO_RECORD = Usage(
    "", {}, problem=InputError("the line is neither a JSON object nor a list of stream events")
)
