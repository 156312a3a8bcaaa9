"""From flags to the library's inputs."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.nulls import benford, mixtures, null_name
from raostat.cli.options import FAMILIES
from raostat.cli.output import Flags, say
from raostat.cli.records import ADVICE, is_mixed, read_batches
from raostat.data.tables import Table
from raostat.io.options import FileOptions, Options
from raostat.runtime.errors import InputError, listed
from raostat.spaces.categories import Categories
from raostat.spaces.genotypes import count_alleles

NUMBER = r"[-+]?(?:\d+/\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)"
ENTRY = re.compile(rf"\s*(?:([^=]+?)\s*=\s*)?({NUMBER})\s*%?\s*")
MAY_BE_TYPED = ("null", "alternatives", "region", "second")


@dataclass(frozen=True)
class Inputs:
    """What was given for each role, the model, and the notes from reading."""

    given: dict[str, Any]
    model: Any
    notes: tuple[str, ...]


def at_most_one(flags: Flags, *names: str) -> str | None:
    """Which of some rival flags was given."""
    given = [name for name in names if flags.get(name) is not None and flags[name] is not False]
    if len(given) > 1:
        raise InputError(f"Give only one of --{' and --'.join(given)}.".replace("_", "-"))
    return given[0] if given else None


def file_options(flags: Flags, known: type = FileOptions) -> dict[str, Any]:
    """The reading flags that were given."""
    return {
        name: flags[name] for name in known.__annotations__ if flags.get(name) not in (None, ())
    }


def read_inputs(flags: Flags, *roles: str) -> Inputs:
    """The roles' files, read together with the reference, and the model that the flags name."""
    at_most_one(flags, "reference", "manifold", "model")
    if flags.get("levels") and flags.get("model") != "ordered":
        at_most_one(flags, "levels", "reference", "manifold", "model", "value")
    name = null_name(flags) if "null" in roles else None
    if ("mixture" in (flags.get("model"), name)) != bool(flags.get("profiles")):
        raise InputError("--profiles goes with --model mixture or --null mixture, which need it.")
    saved = rs.load_manifold(flags["manifold"]) if flags.get("manifold") else None
    named = {role: flags[role] for role in (*roles, "reference", "profiles") if flags.get(role)}
    family = flags.get("model") in FAMILIES or name in FAMILIES
    space = saved.space if saved else flags.get("space")  # which a file has fixed
    measured = bool(flags["value"] or family or (space and space.ordered))
    if name:
        del named["null"]
    if flags.get("resolution") and not measured:
        raise InputError("--resolution is for measurements: give --value too.")
    typed = {
        role: found
        for role in MAY_BE_TYPED
        if role in named and (found := _typed(named[role], role, flags, measured)) is not None
    }
    paths = {role: path for role, path in named.items() if role not in typed}
    each: Any = {role: {"where": flags.get(f"{role}_where")} for role in paths}
    for role in paths:
        each[role]["labels"] = flags.get(f"{role}_labels")
    given: dict[str, Any]
    if flags.get("records") or (space and space.records):
        at_most_one(
            flags | {"records": True}, "records", "value", "category", "count", "model", "null"
        )
        given = {
            role: read_batches(path, role, flags["rows"], _filtered(flags, each[role]["where"]))
            for role, path in paths.items()
        }
    elif measured:
        given = {
            role: _measurements(path, flags, each[role]["where"]) for role, path in paths.items()
        }
    else:
        own = [table.columns for table in typed.values() if isinstance(table, Table)]
        like = getattr(space, "labels", None) if space else next(filter(None, own), None)
        options = file_options(flags, Options)
        try:
            given = rs.read_tables(paths, each=each, like=like, **options) if paths else {}
        except InputError as error:
            if any(is_mixed(path, file_options(flags)) for path in paths.values()):
                raise InputError(f"{error} {ADVICE}") from None
            raise
    listings: set[str] = set()
    for role, data in given.items():
        if isinstance(data, Table) and data.columns:  # shared categories are listed once
            if (listing := f": {listed(data.columns)}") in listings:
                first = data.notes[0].replace(listing, f", as the {role}")
                given[role] = replace(data, notes=(first, *data.notes[1:]))
            listings.add(listing)
    notes = tuple(dict.fromkeys(note for data in given.values() for note in data.notes))
    say(*notes)
    given |= typed
    if given.get("null") == "uniform":
        other = (
            saved.reference if saved else next((d for d in given.values() if d != "uniform"), None)
        )
        if other is None:
            raise InputError("--null uniform needs another input to say what the categories are.")
        other = given.get("reference", other)
        given["null"] = Table(np.full((1, other.width), 1 / other.width), None, other.columns, True)
    if name == "mixture":
        at_most_one(flags, "null", "reference", "manifold", "model")
        given["null"], larger = mixtures(given["profiles"], flags)
        return Inputs(given, larger, notes)
    if name == "benford":
        samples, given["null"] = benford(given.get("samples"))
        given |= {"samples": samples} if samples else {}
    model = saved or _model(flags, given)
    if name and name != "benford":
        models: Any = {"hardy-weinberg": rs.hardy_weinberg, "spherical": rs.spherical}
        given["null"] = models[name]() if name in models else family_named(name)
    return Inputs(given, model, notes)


def learnt(reference: Any, flags: Flags) -> Any:
    """The manifold of a reference, by the recipe that the flags give."""
    rules: dict[Any, Any] = {
        "neighbors": rs.Nearest,
        "radius": rs.Radius,
        "centroid": rs.Centroid,
        "projection": rs.Projection,
    }
    names = at_most_one(flags, "neighbors", "radius"), at_most_one(flags, "centroid", "projection")
    graph, placement = (rules[name](flags[name]) if name else None for name in names)
    weights = flags["weights"] or "equal"
    return rs.learn_manifold(
        reference,
        dim=flags["dim"],
        graph=graph,
        placement=placement,
        weights=rs.read_table(weights, blank="zero") if os.path.exists(weights) else weights,
    )


def family_named(name: str) -> Any:
    """The family that ``--model`` names."""
    titles = {title.lower(): title for title in rs.families.__all__}
    return getattr(rs.families, titles[name.replace("-", "")])()


def _model(flags: Flags, given: dict[str, Any]) -> Any:
    if "reference" in given:
        return learnt(given["reference"], flags)
    for flag in ("dim", "neighbors", "radius", "centroid", "projection", "weights"):
        if flags.get(flag) is not None:
            raise InputError(f"--{flag} shapes the learning of a --reference, and there is none.")
    name = flags.get("model")
    if (levels := flags.get("levels")) or name == "ordered":
        return rs.ordered([level.strip() for level in levels.split(",")] if levels else None)
    if name is None or name in FAMILIES:
        return name and family_named(name)
    if name == "mixture":
        return rs.mixture(given["profiles"])
    if not given:
        raise InputError("--model needs an input to say what the categories are.")
    first = given.get("null", next(iter(given.values())))
    if name == "spherical":
        return _spherical(first, flags)
    return rs.hardy_weinberg(max(count_alleles(first, "the input"), 2))


def _spherical(null: Table, flags: Flags) -> Any:
    if not flags.get("null"):
        return rs.spherical()
    shares = np.asarray(replace(null, single=True)) / null.sizes[0]
    say("The last three categories are free, and the others stay as in the null.")
    return rs.spherical(shares[:-3], 3, categories=null.columns)


def _filtered(flags: Flags, where: tuple[str, ...] | None) -> Any:
    return file_options(flags) | {"where": [*flags["where"], *(where or ())]}


def _measurements(path: str, flags: Flags, where: tuple[str, ...] | None) -> Any:
    options = _filtered(flags, where)
    if steps := flags.get("resolution"):
        options["resolution"] = steps[0] if len(steps) == 1 else steps
    return rs.read_measurements(path, value=flags["value"], rows=flags["rows"], **options)


def _typed(text: str, role: str, flags: Flags, measured: bool) -> Any:
    """Values written on the command line, or None for the name of a file."""
    if measured and role != "region":
        return _distribution(text, role, by_parameters=flags.get("model") in FAMILIES)
    if text == "-" or os.path.exists(text):
        return None
    if text == "uniform" and role == "null":
        return text
    entries = _entries(text, ":" if ":" in text else ",")
    if entries is None or len(entries) < 2:
        raise InputError(
            f"{text!r} is neither a file nor values such as 0.2,0.8 or 3:1 or red=0.2,blue=0.8."
            + " Nulls with names include benford, hardy-weinberg and lognormal." * (role == "null")
            + " A distribution of measurements needs --value COLUMN." * text.endswith(")")
        )
    labels, numbers = zip(*entries, strict=True)
    values = np.array(numbers)
    if measured:
        return values
    if any(labels) and not all(labels):
        raise InputError(f"In {text!r}, label every value or none.")
    table = Table(values[None], None, labels if all(labels) else None, single=True)
    if ":" not in text or role == "region" or values.sum() <= 0:
        return table
    if role == "null" and not values.all():
        # Percentages stay as typed, so that a rounded zero can be told from an exact one.
        with suppress(InputError):
            Categories().check_null(table, 1)
            return table
    return replace(table, values=table.values / values.sum())


def _entries(text: str, separator: str) -> list[tuple[Any, float]] | None:
    matches = [ENTRY.fullmatch(part) for part in text.split(separator)]
    try:
        return [(match[1], float(Fraction(match[2]))) for match in matches]  # type: ignore[index]
    except (TypeError, ZeroDivisionError, OverflowError):
        return None


def _distribution(text: str, role: str, by_parameters: bool) -> Any:
    if by_parameters:
        entries = _entries(text, ",")
        if not entries or not all(label for label, _ in entries):
            raise InputError(f"With a family, the {role} is parameters, such as mean=0,sd=1.")
        return dict(entries)
    import scipy.stats

    call = re.fullmatch(r"\s*([a-z]\w*)\s*(?:\((.*)\))?\s*", text)
    source = getattr(scipy.stats, call[1], None) if call else None
    entries = _entries(call[2], ",") if call and call[2] else []
    if entries is None or not isinstance(
        source, scipy.stats.rv_continuous | scipy.stats.rv_discrete
    ):
        raise InputError(
            f"For measurements, the {role} is a SciPy distribution, such as 'norm(10, 2)' or "
            f"'gamma(2, scale=3)', not {text!r}. To compare with a file, use --versus."
        )
    if call and call[2] is None and source.name != "uniform" and role == "null":
        return source  # with no brackets it is the whole family, as in the library
    others = ["loc", "scale"] if isinstance(source, scipy.stats.rv_continuous) else ["loc"]
    usage = ", ".join([*filter(None, [source.shapes]), *(f"{own}=..." for own in others)])
    try:
        law = source(*(v for label, v in entries if not label), **{k: v for k, v in entries if k})
    except TypeError:
        raise InputError(
            f"The {role} {text!r} needs a number for each parameter: '{source.name}({usage})'."
        ) from None
    if np.isnan(law.support()).any():
        raise InputError(f"In the {role} {text!r}, a parameter is out of range: see {usage}.")
    return law
