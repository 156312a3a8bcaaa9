"""``--records``: files of individuals, with the batch of each in the columns that --rows names."""

from contextlib import suppress
from typing import Any

import raostat as rs
from raostat.cli.output import Flags
from raostat.data.labels import positions
from raostat.io.options import as_list
from raostat.runtime.errors import InputError, listed

ADVICE = "If each line is an individual with mixed columns, add --records."


def read_batches(path: str, role: str, rows: Any, options: Flags) -> rs.Records:
    """A baseline is one sample, and so is a tested file that names one batch or none."""
    frame, notes = rs.read_records(path, rows="none", **options)
    names = [own for name in as_list(rows) for own in name.split(",") if own != "none"]
    found = positions(tuple(names), tuple(frame.columns))
    if (found < 0).any() and (role in ("controls", "reference") or (found >= 0).any()):
        raise InputError(
            f"--rows names {listed(names)}, but the columns of {path} are "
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
        records.notes += (f"With no column {listed(names)}, {path} is one batch.",)
    return records


def is_mixed(path: str, options: Flags) -> bool:
    """Whether a file that could not be read as counts has both numbers and repeated labels."""
    with suppress(InputError):
        frame = rs.read_records(path, rows="none", **options).data
        labels = frame.select_dtypes(exclude="number")
        return 0 < labels.shape[1] < frame.shape[1] and bool(labels.nunique().min() < len(frame))
    return False
