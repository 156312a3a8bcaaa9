"""Writing that never leaves a partial file."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from raostat.runtime.errors import OutputError

STANDARD_OUTPUT = "-"


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether this is ``-``, a pipe, a device or an open descriptor, which cannot be replaced."""
    descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return path == STANDARD_OUTPUT or descriptor or special


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces ``path`` once the block has finished. A stream is written to."""
    try:
        if path == STANDARD_OUTPUT:
            yield from _standard_output()
        elif is_stream(path):
            # Not truncated, as a descriptor may be a file that the shell is appending to.
            with open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
                yield file
        else:
            yield from _replacement(Path(os.path.realpath(path)))
    except OSError as error:
        name = "standard output" if path == STANDARD_OUTPUT else path
        raise OutputError(f"Cannot write {name}: {error.strerror or error}.") from error


def _standard_output() -> Iterator[BinaryIO]:
    if sys.stdout is None:
        raise OSError("it is closed")
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()


def _replacement(target: Path) -> Iterator[BinaryIO]:
    draft, old = target.parent / f".{uuid.uuid4().hex}.part", target.exists()
    if old and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    try:
        # Private until it is whole, since the file that it replaces may be.
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        if old:
            for owners in (-1, target.stat().st_gid), (target.stat().st_uid, -1):
                with suppress(OSError, AttributeError):  # not ours to give, or Windows
                    os.chown(draft, *owners)
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()
