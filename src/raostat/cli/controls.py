"""``--controls`` with labels: which rows are cases and controls, and the unit of each."""

from typing import Any

from raostat.cli.inputs import file_options, read_inputs
from raostat.cli.output import Flags, say
from raostat.io.frame import UnknownColumn
from raostat.io.labels import read_metadata
from raostat.runtime.errors import InputError


def read_with_units(flags: Flags, *roles: str) -> tuple[Any, tuple[Any, ...] | None]:
    """The inputs, and for each role and then the reference the units of its rows."""
    name, metadata = flags["units"], flags.get("metadata")
    if not name:
        if metadata and not any(flags[f"{role}_where"] for role in roles):
            raise InputError(
                "With --controls, --metadata goes with --units, --samples-where or "
                "--controls-where."
            )
        return _filtered(flags, roles), None
    every = (*roles, "reference")
    if not (metadata or flags["value"]):
        inputs = read_inputs(flags | {f"{role}_labels": [name] for role in every}, *roles)
        tables = [inputs.given.get(role) for role in every]
        return inputs, tuple(getattr(table, "labels", {}).get(name) for table in tables)
    # Measurements without a metadata file are their own.
    drop = flags["drop"] if metadata else ",".join(filter(None, [flags["drop"], name]))
    inputs = _filtered(flags | {"drop": drop}, roles)
    units: list[Any] = []
    for role in every:
        if role not in inputs.given:
            units.append(None)
            continue
        options: Any = {"encoding": flags["encoding"]}
        if not metadata:
            options = file_options(flags) | {"where": [*flags["where"], *flags[f"{role}_where"]]}
        rows = inputs.given[role].rows
        _, found = read_metadata(metadata or flags[role], rows, [name], flags["rows"], **options)
        units.append(found[name])
    return inputs, tuple(units)


def _filtered(flags: Flags, roles: tuple[str, ...]) -> Any:
    """The inputs. Where the tables lack the roles' filtered columns, the metadata have them."""
    try:
        return read_inputs(flags, *roles)
    except UnknownColumn:
        if not (metadata := flags.get("metadata")):
            raise
    inputs = read_inputs(flags | {f"{role}_where": () for role in roles}, *roles)
    for role in roles:
        if where := flags[f"{role}_where"]:
            data, options = inputs.given[role], {"encoding": flags["encoding"], "where": where}
            kept, _ = read_metadata(metadata, data.rows, [], flags["rows"], **options)
            inputs.given[role] = data.take(kept)
            say(f"In {metadata}, {' and '.join(where)} picks {len(kept):,} rows as the {role}.")
    return inputs
