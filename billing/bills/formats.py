"""Every format of bill. To add one, write its file and list it here."""

from collections.abc import Collection

from billing.bills import anthropic, openai, opengateway, plain
from billing.bills.rows import BillFormat

FORMATS = (anthropic.FORMAT, openai.FORMAT, opengateway.FORMAT)


def format_of_sheet(names: Collection[str]) -> BillFormat:
    own = (each for each in FORMATS if any(mark in names for mark in (*each.marks, *each.usage_marks)))
    return next(own, plain.FORMAT)


def format_of_bucket(keys: Collection[str]) -> BillFormat | None:
    return next((each for each in FORMATS if each.bucket_times and each.bucket_times[0] in keys), None)
