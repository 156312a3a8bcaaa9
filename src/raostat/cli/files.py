"""Each role's file as counts, measurements or records, with the labels of its rows."""

from collections.abc import Mapping
from typing import Any

import raostat as rs
from raostat.cli.flags import Flags
from raostat.cli.output import note
from raostat.data.labels import Labels, positions
from raostat.io.frame import CellError
from raostat.io.labels import read_metadata
from raostat.io.options import FileOptions, Options, as_list
from raostat.runtime.errors import InputError, listed

Named = Mapping[str, list[str]]  # for some roles, the flags' values that name columns of labels


def file_options(flags: Flags, role: str, known: type = FileOptions) -> Any:
    """The reading flags, for one role's file."""
    where = [*flags["where"], *flags.get(f"{role}_where", ())]
    return {name: flags.get(name) for name in known.__annotations__} | {"where": where}


def read_counts(flags: Flags, roles: list[str], labels: Named, like: Labels | None) -> Flags:
    """The roles' tables, read together."""
    each = {role: file_options(flags, role, Options) for role in roles}
    for role, names in labels.items():
        each[role]["labels"] = names
    try:
        return rs.read_tables({role: flags[role] for role in roles}, each=each, like=like)
    except CellError as error:
        advice = "If each line is an individual with mixed columns, add --records."
        raise InputError(f"{error} {advice}") from None


def read_values(flags: Flags, role: str) -> rs.Measurements:
    """The measurements of ``--value``."""
    steps, options = flags["resolution"], file_options(flags, role)
    options["resolution"] = steps[0] if len(steps) == 1 else steps or None
    return rs.read_measurements(flags[role], value=flags["value"], rows=flags["rows"], **options)


def read_batches(flags: Flags, role: str) -> rs.Records:
    """Records, by ``--rows``. A baseline is one sample, and so is a file with one batch or none."""
    frame, notes = rs.read_records(flags[role], rows="none", **file_options(flags, role))
    names = [own for name in as_list(flags["rows"]) for own in name.split(",") if own != "none"]
    found = positions(tuple(names), tuple(frame.columns))
    if (found < 0).any() and (role in ("controls", "reference") or (found >= 0).any()):
        raise InputError(
            f"--rows names {listed(names)}, but the columns of {flags[role]} are "
            f"{listed(frame.columns, 20)}."
        )
    keys = frame.columns[found[found >= 0]].tolist()
    if role == "versus" or not keys:
        records = rs.Records(frame.drop(columns=keys))
    else:
        records = rs.Records(frame, by=keys)
        records.single = len(records) == 1
    records.notes = notes
    if names and role == "samples" and not keys:
        records.notes += (f"With no column {listed(names)}, {flags[role]} is one batch.",)
    return records


def look_up(flags: Flags, role: str, samples: Any, names: list[str], where: Any) -> tuple[Any, Any]:
    """The samples that pass filters on ``--metadata``, and their labels there.

    With no such file, the labels are in the samples' own.
    """
    source = flags.get("metadata") or flags[role]
    if source == flags[role] == "-":
        raise InputError("Standard input cannot hold these labels too: give --metadata FILE.")
    options = file_options(flags, role)
    if flags.get("metadata"):
        options = {"encoding": flags["encoding"], "where": [*flags["metadata_where"], *where]}
    kept, labels = read_metadata(source, samples.rows, names, flags["rows"], **options)
    if len(kept) < len(samples):
        note(f"The filters on {source} keep {len(kept):,} of {len(samples):,} rows as the {role}.")
        samples = samples.take(kept)
    return samples, labels
