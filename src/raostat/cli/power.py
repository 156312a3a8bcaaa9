"""``raostat power``."""

from dataclasses import asdict
from typing import Any

import click
from click import option

import raostat as rs
from raostat.cli import options
from raostat.cli.output import Flags, check_targets, emit_columns, say
from raostat.runtime.errors import InputError

Columns = dict[str, Any]


@click.command(short_help="Power, sample size, critical and confidence regions.")
@click.argument("alternatives", required=False)
@option("--null", metavar="FILE|VALUES", help="As in `raostat test`.")
@option("--versus", metavar="FILE|VALUES", help="Plan two samples of --n, the second from this.")
@option("--n", "-n", type=int, multiple=True, help="A sample size; repeat it for a curve.")
@option("--target", type=options.PROBABILITY, metavar="POWER", help="Without --n. [default: 0.8]")
@option("--randomized", is_flag=True, help="Randomise on the boundary, to size exactly alpha.")
@option("--check-reference", is_flag=True, help="How much power does the reference add?")
@option("--controls", metavar="FILE", help="With --check-reference: in the test against these.")
@option("--region", metavar="FILE|COUNTS", help="This sample's confidence region, at 1 - alpha.")
@options.groups
@options.models
@options.output
@options.inference
@options.tables
@options.filters("alternatives", "null", "versus", "region", "controls", "reference", "metadata")
@options.recipe
def power(**flags: Any) -> None:
    """Plan a study against ALTERNATIVES: a file with one in each row, or values.

    \b
    Power:              raostat power 0.25,0.5,0.25 --null 0.09,0.42,0.49 --n 20 --n 40
    Sample size:        raostat power 1:2:1 --null 0.09,0.42,0.49 --model hardy-weinberg
    Two samples:        raostat power 0.025,0.975 --versus 0.02,0.98
    From a pilot:       raostat power pilot.csv --groups diet --target 0.9
    Critical region:    raostat power --null 9:3:3:1 --n 30 --randomized
    Does a table help?  raostat power --check-reference --reference past.csv --n 30
    Confidence region:  raostat power --region sample.csv --reference past.csv
    """
    from raostat.cli.controls import read_with_units
    from raostat.cli.inputs import at_most_one, read_inputs
    from raostat.cli.running import settings, workers

    check_targets(flags)
    job = at_most_one(flags, "alternatives", "check_reference", "region")
    at_most_one(flags | {"n": flags["n"] or None}, "n", "target", "region")
    if flags["groups"]:
        from raostat.cli.groups import plan_from_pilot

        return plan_from_pilot(flags)
    if at_most_one(flags, "null", "versus") == "versus":
        if job != "alternatives":
            raise InputError("--versus needs the alternatives that the first sample comes from.")
    elif job in (None, "alternatives") and not (flags["null"] and (job or flags["n"])):
        raise InputError("Give --null, with alternatives or --n or both. See raostat power --help.")
    if flags["controls"] and job != "check_reference":
        raise InputError("--controls goes with --check-reference.")
    chosen = settings(flags)
    if at_most_one(flags, "null", "controls") == "controls":
        inputs, units = read_with_units(flags, "controls")
        inputs.given["units"] = units and units[::-1]
    else:
        # Unlike a test's --versus, this one is a distribution, and may be typed.
        second = {"second": flags["versus"], "second_where": flags["versus_where"]}
        inputs = read_inputs(flags | second, "alternatives", "null", "second", "region")
    work = {
        "region": _confidence,
        "check_reference": _gain,
        "alternatives": _power,
        None: _critical,
    }
    with workers(flags):
        columns, sentence = work[job](inputs.given, flags, {"within": inputs.model, **chosen})
    say(f"Seed: {chosen['rng']}")
    emit_columns(
        flags, columns, sentence, alpha=flags["alpha"], seed=chosen["rng"], notes=inputs.notes
    )


def _by_column(rows: list[dict[str, Any]]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _power(given: Flags, flags: Flags, test: Flags) -> tuple[Columns, str | None]:
    import numpy as np

    pair, two = (given["alternatives"], given.get("null")), "second" in given
    test |= {name: flags[name] for name in ("alpha", "randomized")} | {
        "versus": given.get("second")
    }
    if not flags["n"]:
        found = rs.sample_size(*pair, power=flags["target"] or 0.8, **test)
        which = f"Two samples of {found.n:,} each give" if two else f"A sample of {found.n:,} gives"
        sentence = f"{which} power {found.power:.3f} at level {flags['alpha']:g}."
        return {"n": [found.n], "power": [found.power]}, sentence
    rows = []
    for size in flags["n"]:
        result = rs.power(*pair, n=size, **test)
        values = np.column_stack([result.power, result.standard_error]).tolist()
        names = getattr(pair[0], "rows", None) or map(str, range(len(values)))
        rows += [
            {
                "alternative": name,
                "n": size,
                "power": own,
                "standard_error": error,
                **({} if two else {"size": result.size}),
            }
            for name, (own, error) in zip(names, values, strict=True)
        ]
    return _by_column(rows), None


def _critical(given: Flags, flags: Flags, test: Flags) -> tuple[Columns, str | None]:
    test |= {"alpha": flags["alpha"], "randomized": flags["randomized"]}
    regions = [rs.critical_region(given["null"], n=size, **test) for size in flags["n"]]
    names = "critical_value", "gamma", "size", "n_resamples"
    return {
        "n": flags["n"],
        **{name: [getattr(own, name) for own in regions] for name in names},
    }, None


def _gain(given: Flags, flags: Flags, test: Flags) -> tuple[Columns, str | None]:
    if not isinstance(test["within"], rs.Manifold):
        raise InputError("--check-reference needs --reference or --manifold.")
    against = {name: given.get(name) for name in ("null", "controls", "units")}
    against |= {name: test[name] for name in ("statistic", "rng")}
    found = [
        rs.reference_gain(test["within"], n=size, alpha=flags["alpha"], **against)
        for size in flags["n"] or [None]
    ]
    rows = [asdict(gain) | {"gains": gain.gains} for gain in found]
    return _by_column(rows), "\n".join(map(repr, found))


def _confidence(given: Flags, flags: Flags, test: Flags) -> tuple[Columns, str | None]:
    region = rs.confidence_region(given["region"], level=1 - flags["alpha"], **test)
    low, high = region.bounds
    say(f"These bounds hold jointly, with {region.level * 100:g}% confidence.")
    if isinstance(low, dict):
        return {
            "parameter": list(low),
            "low": list(low.values()),
            "high": list(high.values()),
        }, None
    labels = region.labels or list(map(str, range(len(low))))
    return {"category": labels, "low": low.tolist(), "high": high.tolist()}, None
