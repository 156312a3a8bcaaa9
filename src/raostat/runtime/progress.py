"""One line of progress on standard error, for long work that a person is watching.

A call opens the line with `progress`, and each loop within it takes the line in turn by `tracked`.
The clock is the call's, so a long search that is made of short jobs shows progress too.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
QUIET_SECONDS = 1  # no usual call takes longer, so those show nothing and import nothing


class Line:
    """What a call shows. It may change its ``label`` as it goes."""

    def __init__(self, label: str) -> None:
        self.label, self.start = label, time.monotonic()
        self.bar: Any = None
        self.taken = False

    def follow(self, items: Iterable[Item], total: int) -> Iterator[Item]:
        """The outermost loop has the bar, and loops within it keep its clock going."""
        outermost, self.taken = not self.taken, True
        if outermost:
            self.done, self.total = 0, total
            self.close()
        try:
            for item in items:
                yield item
                self.done += outermost
                self._show()
        finally:
            self.taken = not outermost

    def close(self) -> None:
        """Leave nothing on the screen."""
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def _show(self) -> None:
        if self.bar is not None:
            self.bar.update(self.done - self.bar.n)
        elif time.monotonic() - self.start > QUIET_SECONDS:
            from tqdm import tqdm

            # Blocks mean nothing to users, so only the share and the times are shown.
            shape = "{l_bar}{bar}| {elapsed}<{remaining}"
            options = {"initial": self.done, "miniters": 0, "leave": False, "bar_format": shape}
            self.bar = tqdm(desc=self.label, total=self.total, **options)


_open_line: ContextVar[Line | None] = ContextVar("open_line", default=None)


@contextmanager
def progress(label: str) -> Iterator[Line]:
    """The line of a call, unless it is part of another. It also decorates a function."""
    if line := _open_line.get():
        yield line
        return
    with closing(Line(label)) as line:
        token = _open_line.set(line)
        try:
            yield line
        finally:
            _open_line.reset(token)


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    """The same items, of which there are at most ``total``, shown as they are used."""
    if total < 2 or not _is_watched():
        yield from items
    elif line := _open_line.get():
        yield from line.follow(items, total)
    else:
        with closing(Line("Working")) as line:
            yield from line.follow(items, total)


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
