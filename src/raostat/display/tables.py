"""Columns of results as aligned text, CSV and JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from raostat.runtime.lines import printable

Columns = Mapping[str, Sequence[Any]]
FORMULA = re.compile(r"""(^|;)([\s"]*[-=+@])""")


def cell_text(value: Any) -> str:
    """One value, for reading."""
    if isinstance(value, float):
        if 0 < value <= 1e-300:  # where p-values stop
            return "<1e-300"
        return "" if math.isnan(value) else f"{value:{'.0f' if 1e3 < value < 1e9 else '.4g'}}"
    return "" if value is None else printable(str(value))


def as_aligned(columns: Columns) -> str:
    """Text to the left of its column and numbers to the right."""
    padded = []
    for name, values in columns.items():
        texts = list(map(cell_text, (name, *values)))
        side = str.ljust if isinstance(values[0], str | None) else str.rjust
        padded.append(map(side, texts, repeat(max(map(len, texts)))))
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    """With an apostrophe before text that a spreadsheet would run as a formula."""

    def safe(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        # A spreadsheet that splits at semicolons would start a cell inside the text.
        return FORMULA.sub(r"\1'\2", printable(value))

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(safe, row) for row in rows)
    return text.getvalue().removesuffix("\n")


def as_json(content: Any) -> str:
    """Strict JSON, in which an infinite or undefined number is null."""
    return json.dumps(_finite(content), allow_nan=False, ensure_ascii=True)


def records(columns: Columns) -> list[dict[str, Any]]:
    """One dict for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _finite(content: Any) -> Any:
    if isinstance(content, float):
        return content if math.isfinite(content) else None
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_finite(value) for value in content]
    return _finite(content.tolist()) if hasattr(content, "tolist") else content
