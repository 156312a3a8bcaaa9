"""Models and nulls that the flags give by name."""

import os
import re
from dataclasses import replace
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.flags import Flags, at_most_one
from raostat.cli.options import FAMILIES, SUBMODELS
from raostat.cli.output import note
from raostat.data.labels import are_numbers, positions
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.runtime.errors import InputError, listed
from raostat.spaces.genotypes import count_alleles

LAWS = ("uniform", "benford")  # as nulls; the other names are of models, with unknown parameters
NULLS = {*LAWS, *SUBMODELS, *FAMILIES} - {"ordered"}
RECIPE_RULES = {
    "neighbors": "Nearest",
    "radius": "Radius",
    "centroid": "Centroid",
    "projection": "Projection",
}


def null_name(flags: Flags) -> str | None:
    """What ``--null`` names, unless it is values or a file."""
    text = flags["null"] or ""
    name = text.lower() if text.lower() in NULLS and not os.path.exists(text) else None
    if name not in (None, *LAWS) and not flags.get("samples"):
        raise InputError(
            f"Only raostat test takes a model as the null: state one member of {name}."
        )
    if name != "mixture" and (flags.get("mix") or flags.get("added")):
        raise InputError("--mix and --added go with --null mixture.")
    return name


def with_named_null(name: str, flags: Flags, given: Flags, saved: Any) -> tuple[Flags, Any]:
    """The inputs with the null that has this name, and the model of the alternatives."""
    if name == "mixture":
        at_most_one(flags, "null", "reference", "manifold", "model")
        profiles = given["profiles"]
        added, mixed = (_rows(profiles, flags, flag) for flag in ("added", "mix"))
        own = np.setdiff1d(mixed if len(mixed) else np.arange(len(profiles)), added)
        larger = rs.mixture(profiles.take(np.union1d(own, added))) if len(added) else None
        return given | {"null": rs.mixture(profiles.take(own))}, larger
    if name == "benford":
        given["samples"], given["null"] = _benford(given.get("samples"))
    elif name == "uniform":
        other = (
            saved.reference if saved else given.get("reference", next(iter(given.values()), None))
        )
        if other is None:
            raise InputError("--null uniform needs another input to say what the categories are.")
        given["null"] = Table(np.full((1, other.width), 1 / other.width), None, other.columns, True)
    model = saved or model_named(flags, given)
    if name in SUBMODELS:
        given["null"] = getattr(rs, name.replace("-", "_"))()
    elif name in FAMILIES:
        given["null"] = family_named(name)
    return given, model


def family_named(name: str) -> Any:
    """The family that ``--model`` names."""
    titles = {title.lower(): title for title in rs.families.__all__}
    return getattr(rs.families, titles[name.replace("-", "")])()


def model_named(flags: Flags, given: Flags) -> Any:
    """The manifold of ``--reference``, or what ``--model`` names, or None."""
    if "reference" in given:
        return _learnt(given["reference"], flags)
    for flag in ("dim", *RECIPE_RULES, "weights"):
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
    if name == "hardy-weinberg":
        return rs.hardy_weinberg(max(count_alleles(first, "the input"), 2))
    if not flags.get("null"):
        return rs.spherical()
    shares = np.asarray(replace(first, single=True)) / first.sizes[0]
    note("The last three categories are free, and the others stay as in the null.")
    return rs.spherical(shares[:-3], 3, categories=first.columns)


def _learnt(reference: Any, flags: Flags) -> Any:
    names = at_most_one(flags, "neighbors", "radius"), at_most_one(flags, "centroid", "projection")
    graph, placement = (
        getattr(rs, RECIPE_RULES[name])(flags[name]) if name else None for name in names
    )
    weights = flags["weights"] or "equal"
    return rs.learn_manifold(
        reference,
        dim=flags["dim"],
        graph=graph,
        placement=placement,
        weights=rs.read_table(weights, blank="zero") if os.path.exists(weights) else weights,
    )


def _benford(samples: Any) -> tuple[Any, Table]:
    """Counts of leading digits, from amounts if need be, and ``log10(1 + 1 / d)`` over them."""
    if isinstance(samples, Measurements):
        samples = _first_digits(samples)
    labels = samples and samples.columns
    numbered = not samples or (labels and are_numbers(labels) and "0" not in labels[:1])
    two = samples and (min(map(float, labels)) >= 10 if numbered else samples.width == 90)
    digits = np.arange(10, 100) if two else np.arange(1, 10)
    names: Any = tuple(map(str, digits))
    if not numbered and samples.width == len(digits):  # such as d1 to d9, in any order
        names = labels and tuple(sorted(labels, key=lambda own: int(re.sub(r"\D", "", own) or 0)))
    return samples, Table(np.log10(1 + 1 / digits)[None], None, names, single=True)


def _rows(profiles: Table, flags: Flags, flag: str) -> Any:
    names = tuple(name.strip() for name in (flags.get(flag) or "").split(",") if name.strip())
    known = profiles.rows or ()
    found = positions(names, known) if names and known else np.full(len(names), -1)
    if (found < 0).any():
        absent = listed(np.array(names)[found < 0])
        raise InputError(f"--{flag} names {absent}, but the profiles are {listed(known)}.")
    return found


def _first_digits(amounts: Measurements) -> Table:
    counts = []
    for sample in amounts.samples:
        sizes = np.abs(sample[sample != 0])
        # Rounded, since 0.3 is stored as 0.2999...
        leading = (sizes / 10 ** np.floor(np.log10(sizes))).round(9).astype(int)
        counts.append(np.bincount(np.where(leading % 10, leading, 1), minlength=10)[1:])
    notes = (*amounts.notes, "The first digits of the values were counted, without signs or zeros.")
    return Table(np.array(counts), amounts.rows, tuple("123456789"), amounts.single, notes)
