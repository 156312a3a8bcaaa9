"""The options of the readers, which the command mirrors as flags."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from raostat.runtime.errors import InputError, listed

Names = str | Sequence[str]


class FileOptions(TypedDict, total=False):
    """What every reader takes. `raostat.read_table` describes them. None means the default."""

    encoding: str | None
    separator: str | None
    sheet: str | None
    header: int | str | None
    decimal: Literal[".", ","] | None
    columns: Names | None
    drop: Names | None
    where: Names | None
    totals: Literal["keep", "drop"] | None


class Options(FileOptions, total=False):
    """What the readers of count tables take."""

    rows: Names | None
    category: str | None
    count: str | None
    blank: Literal["zero", "skip"] | None
    transpose: bool | None
    labels: Names | None


_CHOICES = {"decimal": (".", ","), "totals": ("keep", "drop"), "blank": ("zero", "skip")}


def check(options: FileOptions, known: type) -> None:
    """Refuse an unknown option or choice."""
    for option, value in options.items():
        if option not in known.__annotations__:
            raise InputError(f"There is no option {option!r}: {listed(known.__annotations__, 20)}.")
        if option in _CHOICES and value not in (None, *_CHOICES[option]):
            first, second = _CHOICES[option]
            raise InputError(f"The `{option}` option is {first!r} or {second!r}, not {value!r}.")


def as_list(names: Names | None) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
