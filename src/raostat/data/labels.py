"""Labels as text, and matching those of several inputs."""

import datetime
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

Labels = tuple[str, ...]

MISSING_LABEL = "<NA>"
_NUMERAL = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*\Z")
_NOISY = re.compile(r"-?\d+\.\d{0,6}(0{6}|9{6})\d+\Z")  # as arithmetic leaves 0.1 + 0.2
_TRUTHS = {"false": "0", "true": "1"}


class Numbered(tuple[str, ...]):
    """The 0, 1, 2... that pandas gives to what has no labels. They may name nothing."""


class Unsorted(tuple[str, ...]):
    """Labels as they were first met, so that their order is not that of a scale."""


class Tallied(Unsorted):
    """Labels in the order in which counting left them, which means nothing."""


def as_labels(items: Iterable[object]) -> Labels:
    """Labels as text. Alike are 3, 3.0 and "3"; a date and its midnight; None, NaN and NA."""
    return tuple(item if type(item) is str else _label(item) for item in items)


def _label(item: Any) -> str:
    if isinstance(item, int | np.integer):
        return str(item)
    if isinstance(item, tuple):
        return " ".join(as_labels(item)).strip()
    if isinstance(item, np.datetime64):
        item = item.astype("M8[us]").item()
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return MISSING_LABEL
    if isinstance(item, float | np.floating):
        return MISSING_LABEL if item != item else str(int(item) if item.is_integer() else item)
    if isinstance(item, datetime.datetime):
        return str(item).removesuffix(" 00:00:00")
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def label_key(label: str) -> str:
    """A label without the case and spacing that people vary."""
    return " ".join(label.split()).casefold()


def is_numeral(label: str) -> bool:
    """Whether a label spells a number."""
    return bool(_NUMERAL.match(label))


def are_numbers(labels: Labels) -> bool:
    """Whether every label is a number, a truth value or missing."""
    return all(is_numeral(_loose(label)) or label == MISSING_LABEL for label in labels)


def positions(labels: Labels, among: Labels) -> Array:
    """Each label's index in ``among``, or -1. True is 1, and False is 0.

    Case is ignored only where that is unambiguous: genotypes AA, Aa and aa stay apart.
    """
    exact = {label.strip(): index for index, label in enumerate(among)}
    found = np.array([exact.get(label.strip(), -1) for label in labels], dtype=np.intp)
    if found.min(initial=0) < 0:
        keys, theirs = list(map(_loose, labels)), list(map(_loose, among))
        loose = {key: index for index, key in enumerate(theirs)}
        uses = Counter(keys) | Counter(theirs)
        # With no other label to go by, AA against aa is two genotypes.
        if len(uses) > 1 or not (keys[0].isalpha() and _may_be_alleles(keys[0])):
            for at in np.flatnonzero(found < 0).tolist():
                found[at] = loose.get(keys[at], -1) if uses[keys[at]] == 1 else -1
    return found


def shared(labels: Iterable[str], others: Sequence[str]) -> int:
    """How many of the labels are among the others."""
    return int((positions(tuple(labels), tuple(others)) >= 0).sum()) if others else 0


def union(first: Labels, second: Labels) -> Labels:
    """The first labels, then those of the second that match none of them."""
    new = [label for label, at in zip(second, positions(second, first), strict=True) if at < 0]
    return (*first, *new) if new else first


def comparable(first: Labels | None, second: Labels | None) -> bool:
    """Whether two inputs are matched by label, not by position."""
    if first is None or second is None:
        return False
    if not (isinstance(first, Numbered) or isinstance(second, Numbered)):
        return True
    return are_numbers(first + second) or bool((positions(first, second) >= 0).any())


def factorised(texts: Sequence[str]) -> tuple[Array, list[str]]:
    """Each text's index among the distinct ones, and those, in order of appearance."""
    index = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(index.__getitem__, texts), np.intp, len(texts)), list(index)


def respelt(labels: Sequence[str]) -> list[str]:
    """Distinct labels, with the first spelling for all that differ only as typing does.

    Red, RED and red are one label. Case still tells genotypes apart: AA, Aa and aa; AB and Ab.
    """
    groups = defaultdict(list)
    for label in labels:
        groups[label_key(unicodedata.normalize("NFKC", label)).removesuffix(".")].append(label)
    spelling = {}
    for key, group in groups.items():
        if len(group) > 1 and not _may_be_alleles(key):
            usual = all(s in (s.lower(), s.upper(), s.title(), s.capitalize()) for s in group)
            spelling.update(dict.fromkeys(group if usual else (), group[0]))
    return [spelling.get(label, label) for label in labels]


def refuse_unique(data: Any, name: str, remedy: str) -> None:
    """Refuse what may be ``numpy.unique(x, return_counts=True)``, which nothing marks as such."""
    if type(data) is not tuple or [getattr(part, "ndim", 0) for part in data] != [1, 1]:
        return
    values, counts = map(np.asarray, data)
    counted = counts.dtype == np.intp and len(values) == len(counts) > 0 and counts.min() > 0
    if counted and values.dtype.kind in "iufbU" and (values[1:] > values[:-1]).all():
        raise InputError(
            f"The pair of arrays given as {name} may be values and their counts, as numpy.unique "
            f"returns them. If so, pass {remedy}. If they are two samples, put them in a list."
        )


def _loose(label: str) -> str:
    key = label_key(unicodedata.normalize("NFC", label))
    if len(key) > 15 and _NOISY.match(key):
        key = str(round(float(key), 6))
    return _TRUTHS.get(key, key).removesuffix(".0")


def _may_be_alleles(key: str) -> bool:
    return not re.search(r"[^\W\d_]{3}", key) or bool(re.fullmatch(r"((\w)\2\W?)+", key))
