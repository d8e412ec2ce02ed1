"""`billing.__all__` is worked out as the package loads, and a type checker reads the source instead."""

import json
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import billing
from billing.render.frames import json_ready
from billing.render.report import Point


def test_a_type_checker_sees_every_public_name():
    source = Path(billing.__file__).read_text()
    imported = re.findall(r"import (\w+) as \1$", source, re.MULTILINE)
    bound = re.findall(r"(\w+) = default_catalog\(\)\.\1$", source, re.MULTILINE)
    assert sorted({*imported, *bound} - {"spark"}) == billing.__all__
    assert all(callable(getattr(billing, name)) for name in billing.__all__)


def test_nested_records_become_json():
    points = (Point(date(2026, 11, 3), Decimal("4.20E-7")),)
    assert json.loads(json.dumps(json_ready({"points": points, "unit": None}))) == {
        "points": [{"x": "2026-11-03", "y": "0.00000042", "series": ""}],
        "unit": None,
    }
