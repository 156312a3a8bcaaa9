"""Saved files: an uncompressed ``.npz`` of plain arrays, one of which is a JSON header."""

import json
import os
import zipfile
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.files import atomic_write

Restored = TypeVar("Restored")
Path = str | os.PathLike[str]
COMMANDS = {"manifold": "learn", "monitor": "monitor"}


def save_archive(
    path: Path, kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """All of the file, or nothing."""
    text = json.dumps({"format": f"raostat {kind}", "version": version, **header})
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_archive(
    path: Path,
    kind: str,
    version: int,
    restore: Callable[[dict[str, Any], dict[str, Array]], Restored],
) -> Restored:
    """``restore(header, arrays)``, for a file of any format up to ``version``."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(_member(archive, "header").tobytes())
            require(header["format"] == f"raostat {kind}" and isinstance(header["version"], int))
            if header["version"] in range(1, version + 1):
                names = [name.removesuffix(".npy") for name in archive.namelist()]
                return restore(header, {name: _member(archive, name) for name in names})
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        TypeError,
        MemoryError,
        RuntimeError,
        EOFError,
    ):
        raise InputError(
            f"{path} is not a raostat {kind} file, or it is damaged. "
            f"{kind.title()}.save and `raostat {COMMANDS[kind]}` write them."
        ) from None
    raise InputError(
        f"{path} is in {kind} format {header['version']}, and this raostat reads up to "
        f"{version}. Upgrade raostat to open it."
    )


def require(condition: object) -> None:
    """While a file is restored: call it damaged unless this holds."""
    if not condition:
        raise ValueError


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    # Uncompressed members cannot take more memory than the file takes disk.
    require(archive.getinfo(f"{name}.npy").compress_type == zipfile.ZIP_STORED)
    # Read whole, so that its checksum is tested before any of it is believed.
    array = np.lib.format.read_array(BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
    require(array.dtype.kind in "iuf" and np.isfinite(array).all())
    return array
