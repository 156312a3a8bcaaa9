"""``raostat classify``."""

from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.files import file_options
from raostat.cli.flags import Flags
from raostat.cli.output import emit_columns, note
from raostat.data.labels import as_labels, positions
from raostat.runtime.errors import InputError, listed


def run(flags: Flags) -> None:
    """Train on one file, and show the class of each row of the other."""
    known, new = _read(flags, "training"), _read(flags, "new")
    label = _column(known, flags["label"])
    if label is None:
        raise InputError(
            f"--label names {flags['label']!r}, but the columns are {listed(known, 20)}."
        )
    if missing := int(known[label].isna().sum()):
        note(f"Set aside {missing:,} training rows that have no label.")
        known = known[known[label].notna()]
    features = known.drop(columns=label)
    matched = {name: _column(new, name) for name in features}
    if absent := [name for name, own in matched.items() if own is None]:
        raise InputError(
            f"{flags['new']} has no column {listed(absent)}. See --columns and --drop."
        )
    tuning = {n: flags[n] for n in ("pooling", "shrinkage", "counts") if flags[n] is not None}
    tuning["priors"] = "balanced" if flags["balanced"] else None
    classifier = rs.ScoreDistanceClassifier(flags["rule"], **tuning)
    classifier.fit(features, _text(known[label]))
    note(*classifier.notes_)
    rows = new[list(matched.values())].set_axis(list(matched), axis=1)
    chances, typicality = classifier.predict_proba(rows), classifier.typicality(rows)
    classes = classifier.classes_[chances.argmax(axis=1)]
    if (truth := _column(new, label)) is not None and new[truth].count():
        right = (classes == _text(new[truth]))[new[truth].notna()]
        note(f"{right.sum():,} of {len(right):,} agree with the labels in {flags['new']}.")
    numbered = type(new.index).__name__ == "RangeIndex"
    columns = {
        "row": list(map(str, new.index + 1 if numbered else new.index)),
        "class": classes.tolist(),
        "probability": chances.max(axis=1).tolist(),
        "typicality": typicality.tolist(),
        "fits_no_class": (typicality <= flags["alpha"]).tolist(),
    }
    emit_columns(flags, columns, classes=classifier.classes_)


def _read(flags: Flags, role: str) -> Any:
    given = file_options(flags, role)
    if role == "training" and flags["columns"]:
        given["columns"] = [flags["columns"], flags["label"]]
    if role == "new" and flags["new"] != flags["training"]:
        given["drop"] = None  # only the training columns are taken from it
    frame, notes = rs.read_records(flags[role], rows=flags["rows"], **given)
    note(*notes)
    return frame


def _column(frame: Any, name: str) -> str | None:
    found = positions((name,), tuple(frame.columns))[0]
    return frame.columns[found] if found >= 0 else None


def _text(column: Any) -> Any:
    return np.array(as_labels(column.tolist()))
