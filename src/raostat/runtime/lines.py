"""Labelled lines, as objects show themselves in a terminal and in a notebook."""

import re
from collections.abc import Iterable, Mapping
from html import escape
from numbers import Real
from typing import Any


def printable(text: str) -> str:
    """Without the control characters by which a label could move a terminal's cursor."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)


def as_text(lines: Iterable[tuple[str, str]]) -> str:
    """One line for each pair of a label and its text."""
    return "\n".join(f"{label + ':':<14}{printable(text)}" for label, text in lines)


def as_html(lines: Iterable[tuple[str, str]]) -> str:
    """The same as a table."""
    row = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'
    return f"<table>{''.join(row.format(escape(a), escape(b)) for a, b in lines)}</table>"


def shown(point: Mapping[Any, Any]) -> str:
    """Parameters for a message."""

    def one(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"({shown(value)})"
        return (
            f"{value:.4g}" if isinstance(value, Real) or getattr(value, "ndim", 1) == 0 else "[...]"
        )

    return ", ".join(f"{name}={one(value)}" for name, value in point.items())
