"""Results to standard output or a file, and notes to standard error."""

import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from raostat import __version__
from raostat.cli.flags import Flags
from raostat.display.tables import Columns, as_aligned, as_csv, as_json, records
from raostat.runtime.errors import InputError
from raostat.runtime.files import STANDARD_OUTPUT, atomic_write, is_stream
from raostat.runtime.lines import printable

SHOWN_ROWS = 20  # of a printed table: about a screenful
Text = str | Iterable[bytes]  # whole, or in encoded pieces if it is too long to hold
INPUTS = ["samples", "null", "versus", "controls", "reference", "manifold", "profiles", "weights"]
INPUTS += ["alternatives", "region", "table", "training", "new", "metadata", "distance", "state"]


def say(text: str) -> None:
    """A line for the person, which a pipeline does not see."""
    with suppress(OSError):  # a lost note must not cost the result
        click.echo(printable(text), err=True)


def noted() -> list[str]:
    """This run's notes so far, which JSON and the report repeat."""
    return click.get_current_context().meta.setdefault("raostat.notes", [])


def note(*notes: str) -> None:
    """Say what was read, assumed or set aside, each thing once."""
    for text in notes:
        if text not in noted():
            noted().append(text)
            say(text)


def check_targets(flags: Flags) -> None:
    """Refuse, before any work, an output that could not be written or would replace an input."""
    taken = [flags[name] for name in INPUTS if flags.get(name)]
    if flags.get("report") == (flags.get("output") or STANDARD_OUTPUT) == STANDARD_OUTPUT:
        raise InputError("--report - needs standard output to itself: add --output FILE.")
    for name in ("output", "report"):
        if (path := flags.get(name)) and not is_stream(path):
            if os.path.realpath(path) in map(os.path.realpath, taken):
                raise InputError(f"--{name} would overwrite {path}, which this run also uses.")
            if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
                raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
            taken.append(path)


def emit(flags: Flags, **forms: Callable[[], Text]) -> None:
    """The one of ``table``, ``csv`` and ``json`` that was asked for."""
    suffix = Path(flags["output"] or "").suffix.lower()[1:]
    text = forms[flags["format"] or (suffix if suffix in forms else "table")]()
    _write(flags["output"] or STANDARD_OUTPUT, text)


def emit_columns(flags: Flags, columns: Columns, table: str | None = None, **about: Any) -> None:
    """One row for each result. JSON also carries ``about``; ``table`` replaces the aligned text."""
    about |= {"notes": noted(), "version": __version__}
    emit(
        flags,
        table=lambda: table or as_aligned(columns),
        csv=lambda: as_csv([list(columns), *zip(*columns.values(), strict=True)]),
        json=lambda: as_json({"results": records(columns), **about}),
    )


def write_report(flags: Flags, page: Any) -> None:
    """A `raostat.display.report.Page`, with the notes and the command that repeats the run."""
    _write(flags["report"], page.html(noted(), _as_typed(flags)))
    say(f"Wrote {flags['report']}.")


def _as_typed(flags: Flags) -> str:
    command = click.get_current_context().command
    words = ["raostat", command.name or "", flags["samples"]]
    for flag in command.params[1:]:
        value = flags[flag.name or ""]
        if value is True or (value is False and flag.secondary_opts):
            words.append((flag.opts if value else flag.secondary_opts)[0])
        elif value is not None and value is not False and value != flag.default:
            for own in value if isinstance(value, tuple) else [value]:
                words += [flag.opts[0], str(own)]
    return shlex.join(words)


def _write(path: str, text: Text) -> None:
    with atomic_write(path) as file:
        file.writelines([f"{text}\n".encode(errors="replace")] if isinstance(text, str) else text)
