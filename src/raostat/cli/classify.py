"""``raostat classify``."""

from typing import Any

import click
from click import option

import raostat as rs
from raostat.cli import options
from raostat.cli.output import Flags, check_targets, emit_columns, say
from raostat.runtime.errors import InputError, listed


@click.command(short_help="Train on one file of individuals, and label another.")
@click.argument("training")
@click.argument("new")
@option("--label", required=True, metavar="COLUMN", help="The column that holds the classes.")
@option(
    "--rule",
    type=click.Choice(["posterior", "expected", "mean"]),
    default="posterior",
    help="The last two are the paper's. [default: posterior]",
)
@option("--pooling", type=float, help="From 0, a covariance per class, to 1. [default: chosen]")
@option("--shrinkage", type=float, help="From 0 to 1, independent columns. [default: chosen]")
@option("--balanced", is_flag=True, help="Equal priors, not the classes' shares of TRAINING.")
@option(
    "--counts/--no-counts",
    default=None,
    help="Whether rows are counts of one whole, so that shares decide. [default: chosen]",
)
@option(
    "--alpha", type=options.PROBABILITY, default=0.01, metavar="LEVEL", help="For fits_no_class."
)
@options.output
@options.files
@options.filters("training", "new")
def classify(**flags: Any) -> None:
    """Learn the classes of TRAINING, and give each row of NEW its class.

    Rows are individuals. Columns may be numbers or text, with missing values; or counts, such as
    of the words in each text.

    \b
    Examples:
      raostat classify known.csv unknown.csv --label species
      raostat classify all.csv all.csv --label species \\
          --training-where 'year<2009' --new-where year=2009 --drop year
    """
    check_targets(flags)
    known, new = _read(flags, "training"), _read(flags, "new")
    label = _column(known, flags["label"])
    if label is None:
        raise InputError(
            f"--label names {flags['label']!r}, but the columns are {listed(known, 20)}."
        )
    if missing := int(known[label].isna().sum()):
        say(f"Set aside {missing:,} training rows that have no label.")
        known = known[known[label].notna()]
    features = known.drop(columns=label)
    matched = {name: _column(new, name) for name in features}
    if absent := [name for name, own in matched.items() if own is None]:
        raise InputError(
            f"{flags['new']} has no column {listed(absent)}. See --columns and --drop."
        )
    tuning = {n: flags[n] for n in ("pooling", "shrinkage", "counts") if flags[n] is not None}
    tuning["priors"] = "balanced" if flags["balanced"] else None
    classifier = rs.ScoreDistanceClassifier(flags["rule"], **tuning).fit(
        features, _text(known[label])
    )
    say(*classifier.notes_)
    rows = new[list(matched.values())].set_axis(list(matched), axis=1)
    chances, typicality = classifier.predict_proba(rows), classifier.typicality(rows)
    classes = classifier.classes_[chances.argmax(axis=1)]
    if (truth := _column(new, label)) is not None and (
        given := new[truth].notna().to_numpy()
    ).any():
        right = (classes == _text(new[truth]))[given]
        say(f"{right.sum():,} of {given.sum():,} agree with the labels in {flags['new']}.")
    numbered = type(new.index).__name__ == "RangeIndex"
    columns = {
        "row": list(map(str, new.index + 1 if numbered else new.index)),
        "class": classes.tolist(),
        "probability": chances.max(axis=1).tolist(),
        "typicality": typicality.tolist(),
        "fits_no_class": (typicality <= flags["alpha"]).tolist(),
    }
    emit_columns(flags, columns, classes=classifier.classes_, notes=classifier.notes_)


def _read(flags: Flags, role: str) -> Any:
    from raostat.cli.inputs import file_options

    given: Any = file_options(flags) | {"where": [*flags["where"], *flags[f"{role}_where"]]}
    if role == "training" and flags["columns"]:
        given["columns"] = [flags["columns"], flags["label"]]
    if role == "new" and flags["new"] != flags["training"]:
        given.pop("drop", None)  # only the training columns are taken from it
    frame, notes = rs.read_records(flags[role], rows=flags["rows"], **given)
    say(*notes)
    return frame


def _column(frame: Any, name: str) -> str | None:
    from raostat.data.labels import positions

    found = positions((name,), tuple(frame.columns))[0]
    return frame.columns[found] if found >= 0 else None


def _text(column: Any) -> Any:
    import numpy as np

    from raostat.data.labels import as_labels

    return np.array(as_labels(column.tolist()))
