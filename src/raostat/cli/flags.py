"""The flags that were given, by their names with underscores."""

from typing import Any

from raostat.runtime.errors import InputError

Flags = dict[str, Any]


def is_given(flags: Flags, name: str) -> bool:
    """Whether the subcommand has this flag, and the user gave it. 0 is a value like any other."""
    return flags.get(name) not in (None, ()) and flags[name] is not False


def at_most_one(flags: Flags, *names: str) -> str | None:
    """Which of some rival flags was given."""
    given = [name for name in names if is_given(flags, name)]
    if len(given) > 1:
        raise InputError(f"Give only one of --{' and --'.join(given)}.".replace("_", "-"))
    return given[0] if given else None
