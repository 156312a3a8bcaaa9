"""``raostat power``."""

from dataclasses import asdict
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.flags import Flags, at_most_one
from raostat.cli.groups import read_study
from raostat.cli.inputs import read_inputs, read_with_units
from raostat.cli.output import emit_columns, note, say
from raostat.cli.running import settings, workers
from raostat.runtime.errors import InputError

Answer = tuple[list[dict[str, Any]], str | None]  # rows, and a sentence to print in their place
USUAL_POWER = 0.8


def run(flags: Flags) -> None:
    """Do the one job that the flags ask for."""
    job, chosen = _job(flags), settings(flags)
    if job == "groups":
        pilot = {"samples": flags["alternatives"], "samples_where": flags["alternatives_where"]}
        inputs, keywords = read_study(flags | pilot)
        inputs.given["keywords"] = keywords
    elif at_most_one(flags, "null", "controls") == "controls":
        inputs, units = read_with_units(flags, "controls")
        inputs.given["units"] = units and units[::-1]
    else:
        inputs = read_inputs(flags, "alternatives", "null", "versus", "region")
    work = {
        "groups": _from_pilot,
        "region": _confidence,
        "check_reference": _gain,
        "alternatives": _power,
        None: _critical,
    }
    with workers(flags):
        rows, sentence = work[job](inputs.given, flags, {"within": inputs.model, **chosen})
    say(f"Seed: {chosen['rng']}")
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    emit_columns(flags, columns, sentence, alpha=flags["alpha"], seed=chosen["rng"])


def _job(flags: Flags) -> str | None:
    job = at_most_one(flags, "alternatives", "check_reference", "region")
    at_most_one(flags, "n", "target", "region")
    if flags["groups"]:
        at_most_one(flags, "groups", "null", "versus", "region", "check_reference")
        if not job:
            raise InputError("--groups needs a file of pilot data.")
        return "groups"
    if at_most_one(flags, "null", "versus") == "versus":
        if job != "alternatives":
            raise InputError("--versus needs the alternatives that the first sample comes from.")
    elif job in (None, "alternatives") and not (flags["null"] and (job or flags["n"])):
        raise InputError("Give --null, with alternatives or --n or both. See raostat power --help.")
    if flags["controls"] and job != "check_reference":
        raise InputError("--controls goes with --check-reference.")
    return job


def _power(given: Flags, flags: Flags, test: Flags) -> Answer:
    pair, two = (given["alternatives"], given.get("null")), "versus" in given
    test |= {"alpha": flags["alpha"], "randomized": flags["randomized"]}
    test["versus"] = given.get("versus")
    if not flags["n"]:
        found = rs.sample_size(*pair, power=flags["target"] or USUAL_POWER, **test)
        which = f"Two samples of {found.n:,} each give" if two else f"A sample of {found.n:,} gives"
        sentence = f"{which} power {found.power:.3f} at level {flags['alpha']:g}."
        return [{"n": found.n, "power": found.power}], sentence
    rows = []
    for size in flags["n"]:
        result = rs.power(*pair, n=size, **test)
        values = np.column_stack([result.power, result.standard_error]).tolist()
        names = getattr(pair[0], "rows", None) or map(str, range(len(values)))
        for name, (own, error) in zip(names, values, strict=True):
            row = {"alternative": name, "n": size, "power": own, "standard_error": error}
            rows.append(row if two else row | {"size": result.size})
    return rows, None


def _from_pilot(given: Flags, flags: Flags, test: Flags) -> Answer:
    pilot, alpha = rs.group_test(given["samples"], **given["keywords"], **test), flags["alpha"]
    plans = [rs.group_power(pilot, n=size, alpha=alpha) for size in flags["n"]]
    plans = plans or [
        rs.group_sample_size(pilot, power=flags["target"] or USUAL_POWER, alpha=alpha)
    ]
    note(*pilot.notes, "n counts the units in all groups. The ranges have 80% confidence.")
    rows = [(plan.n, plan.power, *plan.power_interval, *plan.n_interval) for plan in plans]
    names = "n", "power", "power_low", "power_high", "n_low", "n_high"
    return [dict(zip(names, row, strict=True)) for row in rows], None


def _critical(given: Flags, flags: Flags, test: Flags) -> Answer:
    test |= {"alpha": flags["alpha"], "randomized": flags["randomized"]}
    regions = {size: rs.critical_region(given["null"], n=size, **test) for size in flags["n"]}
    names = "critical_value", "gamma", "size", "n_resamples"
    return [{"n": n} | {name: getattr(regions[n], name) for name in names} for n in regions], None


def _gain(given: Flags, flags: Flags, test: Flags) -> Answer:
    if not (flags["reference"] or flags["manifold"]):
        raise InputError("--check-reference needs --reference or --manifold.")
    against = {name: given.get(name) for name in ("null", "controls", "units")}
    against |= {name: test[name] for name in ("statistic", "rng")}
    found = [
        rs.reference_gain(test["within"], n=size, alpha=flags["alpha"], **against)
        for size in flags["n"] or [None]
    ]
    return [asdict(gain) | {"gains": gain.gains} for gain in found], "\n".join(map(repr, found))


def _confidence(given: Flags, flags: Flags, test: Flags) -> Answer:
    region = rs.confidence_region(given["region"], level=1 - flags["alpha"], **test)
    low, high = region.bounds
    note(f"These bounds hold jointly, with {region.level * 100:g}% confidence.")
    if isinstance(low, dict):
        return [{"parameter": name, "low": low[name], "high": high[name]} for name in low], None
    labels = region.labels or map(str, range(len(low)))
    rows = zip(labels, low.tolist(), high.tolist(), strict=True)
    return [dict(zip(("category", "low", "high"), row, strict=True)) for row in rows], None
