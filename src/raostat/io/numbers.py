"""Numbers as people write them.

Cells are grouped by shape (``1.250,5`` has the shape ``9.999,9``). A regular expression reads each
shape once, and NumPy converts all the cells that have it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.parallel import map_threads

BLANK, TEXT, MISSING, NUMBER = 0, 1, 2, 4
POINT, COMMA = 8, 16  # the decimal mark that a number's spelling implies
EITHER = 32  # its one mark, POINT or COMMA, may instead separate thousands
PERCENT, EXPONENT = 64, 128

_SPAN_BYTES = 2**17  # a word for each byte of a span then fits in the cache
_LONGEST = 40
_EXACT_DIGITS = 15
_MISSING_MARKS = b"na n/a n.a. #n/a <na> nan - -- . ? \xe2\x80\x93 \xe2\x80\x94".split()
_ANY_SPACE = rb"(?: |\xc2\xa0|\xe2\x80[\xaf\x89])"
_SPELLING = re.compile(
    rb"(?P<sign>[-+]|\xe2\x88\x92)?(?=[.,]?9)"
    rb"(?:9*|9{1,3}(?P<group>[.,']|\xe2\x80\x99|%b)(?:999(?P=group)|99,)*999)"
    rb"(?:(?P<mark>[.,])(?P<fraction>9*))?(?P<exponent>[eE][-+]?9{1,3})?%b?(?P<percent>%%)?"
    % (_ANY_SPACE, _ANY_SPACE)
)
_SHAPES = np.full(256, ord("x"), np.uint8)
for _byte in b".,'+-eE% \xc2\xa0\xe2\x80\xaf\x89\x99\x88\x92":
    _SHAPES[_byte] = _byte
_SHAPES[ord("0") : ord("9") + 1] = ord("9")
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)


class _Spelling(NamedTuple):
    kind: int
    digits: list[int]  # positions of the digits before any exponent
    decimals: int
    exponent: list[int]  # positions of the exponent, with its letter
    scale: int  # the divisor for a sign and a percent sign


def parse(data: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The kind and the number of every cell. ``starts`` never fall, from row to row."""
    shape, starts, lengths = starts.shape, starts.ravel(), lengths.ravel()
    kinds, values = np.empty(len(starts), np.uint8), np.empty(len(starts))

    def fill(span: slice) -> None:
        cells = slice(*starts.searchsorted(np.array([span.start, span.stop], starts.dtype)))
        chars = np.append(data[span.start : span.stop + 8], np.zeros(8, np.uint8))
        words = sliding_window_view(chars, 8).view("<u8")[:, 0].take(starts[cells] - span.start)
        kinds[cells], values[cells] = _plain(words, lengths[cells])

    map_threads(fill, row_blocks(len(data), 1, _SPAN_BYTES))
    others = np.flatnonzero(kinds == TEXT)
    for block in row_blocks(len(others), 2):
        sizes = lengths[others[block]]
        for size in range(sizes.min(), min(sizes.max(), _LONGEST) + 1):
            if len(cells := others[block][sizes == size]):
                windows = sliding_window_view(data, size).view(f"S{size}")[:, 0]
                chars = windows[starts[cells]].view(np.uint8).reshape(-1, size)
                for which, kind, numbers in _read(np.ascontiguousarray(chars.T)):
                    kinds[cells[which]], values[cells[which]] = kind, numbers
    return kinds.reshape(shape), values.reshape(shape)


def _plain(words: Array, lengths: Array) -> tuple[Array, Array]:
    """Most cells are up to eight digits, which one 64-bit word holds, checks and converts."""
    every_byte = 0x0101010101010101
    words ^= ord("0") * every_byte
    words <<= (64 - 8 * lengths).astype(np.uint8)
    digits = ((words + 0x76 * every_byte | words) & 0x80 * every_byte == 0) & (lengths <= 8)
    for width, mask in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        words *= 1 + (10**width << 8 * width)
        words >>= 8 * width
        words &= mask
    kinds = (TEXT + (NUMBER - TEXT) * digits.view(np.uint8)) * (lengths > 0)
    return kinds, words.astype(np.int32) * digits


def _read(chars: Array) -> Iterator[tuple[Array, int, Array | int]]:
    """Groups among cells of one length, given as columns of bytes."""
    if markers := [marker for marker in _MISSING_MARKS if len(marker) == len(chars)]:
        # A database writes NULL, but "null" names the row of a null hypothesis.
        missing = np.isin(_joined(_LOWER.take(chars)), markers) | (_joined(chars) == b"NULL")
        yield np.flatnonzero(missing), MISSING, 0
    shapes = _SHAPES.take(chars)
    possible = np.flatnonzero((shapes != ord("x")).all(axis=0))
    names = _joined(shapes.take(possible, axis=1))
    order = np.argsort(names, kind="stable")
    names = names[order]
    edges = np.flatnonzero(names[1:] != names[:-1]) + 1
    parts = np.split(possible[order], edges) if len(names) else []
    groups = [(bytes(names[at]), part) for at, part in zip([0, *edges], parts, strict=False)]
    for shape, which in groups:
        if spelling := _spelling(shape):
            group = chars.take(which, axis=1)
            numbers, kind = _convert(group, spelling), spelling.kind
            if kind & EITHER:  # no group of thousands starts with 0, so 0.250 is a fraction
                sure = group[spelling.digits[0]] == ord("0")
                yield which[sure], kind & ~EITHER, numbers[sure] / 1000
                which, numbers = which[~sure], numbers[~sure]
            yield which, kind, numbers


@lru_cache(maxsize=1024)
def _spelling(shape: bytes) -> _Spelling | None:
    match = _SPELLING.fullmatch(shape)
    if not match or (match["mark"] and match["mark"] == match["group"]):
        return None
    exponent = list(range(*match.span("exponent")))
    digits = [at for at, char in enumerate(shape) if char == ord("9") and at not in exponent]
    decimals = len(match["fraction"] or b"")
    kind = NUMBER | {b".": POINT, b",": COMMA}.get(match["mark"], 0)
    kind |= {b".": COMMA, b",": POINT}.get(match["group"], 0)
    kind |= EXPONENT * bool(exponent)
    if match["percent"]:
        kind |= PERCENT
    elif decimals == 3 and 3 < len(digits) < 7 and not (match["group"] or exponent):
        kind, decimals = kind | EITHER, 0
    sign = 1 if match["sign"] in (None, b"+") else -1
    return _Spelling(kind, digits, decimals, exponent, sign * (100 if match["percent"] else 1))


def _convert(chars: Array, spelling: _Spelling) -> Array:
    _, digits, decimals, exponent, scale = spelling
    if exponent or len(digits) > _EXACT_DIGITS:
        point = len(digits) - decimals
        literal = np.insert(chars[digits + exponent], point, ord("."), axis=0)
        with np.errstate(over="ignore"):
            return _joined(literal).astype(float) / scale
    numbers = (chars[digits[0]] - ord("0")).astype(float)
    for at in digits[1:]:
        numbers *= 10
        numbers += chars[at] - ord("0")
    return numbers / (scale * 10.0**decimals) if decimals or scale != 1 else numbers


def _joined(chars: Array) -> Array:
    return np.ascontiguousarray(chars.T).view(f"S{len(chars)}")[:, 0]
