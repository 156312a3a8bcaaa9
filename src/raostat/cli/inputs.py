"""From flags to the library's inputs."""

import os
from typing import Any, NamedTuple

import raostat as rs
from raostat.cli.files import Named, look_up, read_batches, read_counts, read_values
from raostat.cli.flags import Flags, at_most_one
from raostat.cli.named import model_named, null_name, with_named_null
from raostat.cli.options import FAMILIES
from raostat.cli.output import note
from raostat.cli.typed import typed_distribution, typed_values
from raostat.io.frame import UnknownColumn
from raostat.runtime.errors import InputError


class Inputs(NamedTuple):
    """What was given for each role, the labels of its rows by what named them, and the model."""

    given: dict[str, Any]
    labels: dict[str, Any]
    model: Any

    def labels_of(self, role: str, name: str | None) -> Any:
        """The columns that a flag's value names, or None if it or the role was not given."""
        return self.labels.get(role, {}).get(name)


def read_inputs(
    flags: Flags, *roles: str, labels: Named | None = None, space: Any = None
) -> Inputs:
    """The roles' files or typed values, read with the reference, and the model that is named.

    Args:
        flags: Each role is the name of one.
        roles: Such as "samples" and "null".
        labels: What describes some roles' rows, in their own files or in ``--metadata``.
        space: The sample space, if a saved monitor has fixed it.
    """
    at_most_one(flags, "reference", "manifold", "model")
    if flags.get("levels") and flags["model"] != "ordered":
        at_most_one(flags, "levels", "reference", "manifold", "model", "value")
    name = null_name(flags) if "null" in roles else None
    if ("mixture" in (flags.get("model"), name)) != bool(flags.get("profiles")):
        raise InputError("--profiles goes with --model mixture or --null mixture, which need it.")
    saved = rs.load_manifold(flags["manifold"]) if flags.get("manifold") else None
    space = saved.space if saved else space
    family = flags.get("model") in FAMILIES or name in FAMILIES
    measured = bool(flags["value"] or family or (space and space.binned))
    name = None if measured and name == "uniform" else name  # which is then SciPy's
    if flags["resolution"] and not measured:
        raise InputError("--resolution is for measurements: give --value too.")
    read: Any = read_values if measured else None
    if flags["records"] or (space and space.records):
        rivals = "value", "category", "count", "model", "null"
        at_most_one(flags | {"records": True}, "records", *rivals)
        read = read_batches

    files = [role for role in (*roles, "reference", "profiles") if flags.get(role)]
    typed = _typed(flags, [role for role in files if not (name and role == "null")], measured)
    files = [role for role in files if role not in typed and not (name and role == "null")]
    like = next((own.columns for own in typed.values() if not measured and own.columns), None)
    like = getattr(space, "labels", None) if space else like
    named = {role: names for role, names in (labels or {}).items() if role in files}
    given, found = _read_files(flags, files, read, named, like)
    given |= typed
    if name:
        given, model = with_named_null(name, flags, given, saved)
        return Inputs(given, found, model)
    return Inputs(given, found, saved or model_named(flags, given))


def read_with_units(flags: Flags, *roles: str) -> tuple[Inputs, tuple[Any, ...] | None]:
    """The inputs of a control test, and the ``--units`` of each role and then of the reference."""
    name, every = flags["units"], (*roles, "reference")
    if flags["metadata"] and not (name or any(flags[f"{role}_where"] for role in roles)):
        raise InputError(
            "With --controls, --metadata goes with --units, --samples-where or --controls-where."
        )
    inputs = read_inputs(flags, *roles, labels={role: [name] for role in every if name})
    return inputs, name and tuple(inputs.labels_of(role, name) for role in every)


def _typed(flags: Flags, roles: list[str], measured: bool) -> dict[str, Any]:
    """The roles whose values were written on the command line."""
    # A plan's --versus is a distribution, where a test's is a sample.
    allowed = {"null", "alternatives", "region", "versus" if "alternatives" in roles else ""}
    found = {}
    for role in filter(allowed.__contains__, roles):
        if measured and role != "region":
            found[role] = typed_distribution(flags[role], role, flags["model"] in FAMILIES)
        elif flags[role] != "-" and not os.path.exists(flags[role]):
            found[role] = typed_values(flags[role], role, measured)
    return found


def _read_files(
    flags: Flags, roles: list[str], read: Any, labels: Named, like: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each role's data and labels. ``read`` reads one role's file, or is None for counts."""
    own = {} if flags.get("metadata") else labels  # those among the data's columns

    def load(flags: Flags) -> dict[str, Any]:
        if read is None:
            return read_counts(flags, roles, own, like)
        dropped = [*filter(None, [flags["drop"]]), *next(iter(own.values()), [])]
        return {role: read(flags | {"drop": dropped}, role) for role in roles}

    try:
        given, filters = load(flags), {}
    except UnknownColumn:
        if not flags.get("metadata"):
            raise
        # Where the files lack the roles' filtered columns, the metadata may have them.
        filters = {role: flags.get(f"{role}_where") for role in ("samples", "controls")}
        given = load(flags | {f"{role}_where": () for role in filters})
    note(*(text for data in given.values() for text in data.notes))
    found = {}
    for role, data in given.items():
        if role in own and read is None:
            found[role] = data.labels
        elif role in labels or filters.get(role):
            names, where = labels.get(role, []), filters.get(role) or ()
            given[role], found[role] = look_up(flags, role, data, names, where)
    return given, found
