"""Series of batches, and a monitor of each kind with a stream that changes at batch 30."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter
from scipy.special import softmax

import raostat as rs

NULL = np.array([0.3, 0.25, 0.2, 0.15, 0.1])
MOVED = np.repeat([0.0, 1.0], [30, 20])


def varying(seed, count, memory=0.0, shift=0.0, size=400):
    """Counts whose log shares vary about the null's, with this autocorrelation."""
    rng = np.random.default_rng(seed)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(count + 20, 5)), 0)
    return rng.multinomial(size, softmax(np.log(NULL) + 0.3 * noise[20:] + shift, axis=1))


def measured(seed, means, size=25):
    return np.random.default_rng(seed).normal(means[:, None], 1, (len(means), size)).round(1)


def frames(seed, moved):
    rng, moved = np.random.default_rng(seed), moved.repeat(40)
    columns = {"delay": rng.normal(moved), "weight": rng.gamma(2, size=len(moved))}
    columns |= {"carrier": rng.choice(["AA", "UA", "VX"], len(moved))}
    return pd.DataFrame(columns | {"day": np.arange(len(moved)) // 40})


@cache
def case(name):
    """The monitor's arguments, and a function from a slice to those batches."""
    rng, kind = np.random.default_rng(1), name.split("-")[0]
    if kind == "records":
        past, new = rs.Records(frames(1, np.zeros(40)), by="day"), frames(2, MOVED)
        within = rs.learn_manifold(past) if name.endswith("manifold") else None
        return {"controls": past, "within": within}, lambda rows: rs.Records(
            new[new.day.isin(range(50)[rows])], by="day"
        )
    if kind == "measured":
        controls, new = rs.Measurements(measured(1, np.zeros(40))), measured(2, MOVED)
        options = {
            "measured-null": {"null": stats.norm()},
            "measured-family": {"null": {"mean": 0, "sd": 1}, "within": rs.families.Normal()},
            "measured-controls": {"controls": controls},
            "measured-controls-family": {"controls": controls, "within": rs.families.Normal()},
        }[name]
        return options, lambda rows: rs.Measurements(new[rows])
    line = rs.Submodel(lambda t: softmax(np.log(NULL) + t[0] * np.arange(5)), [(-1, 1)])
    within = {"manifold": rs.learn_manifold(line.sample(40, rng=0)), "submodel": line}
    options = {"within": (within | {"ordered": rs.ordered()}).get(name.split("-")[-1])}
    shift = 0.6 * MOVED[:, None] * np.arange(5)
    if kind == "controls":
        return options | {"controls": varying(1, 60)}, varying(2, 50, shift=shift).__getitem__
    shares = softmax(np.log(NULL) + shift, axis=1)
    return options | {"null": NULL}, rng.multinomial(rng.integers(16, 64, 50), shares).__getitem__


CASES = [
    *(f"{own}{model}" for own in ("null", "controls") for model in ("", "-manifold", "-submodel")),
    "null-ordered",
    *(f"measured-{own}" for own in ("null", "family", "controls", "controls-family")),
    "records",
    "records-manifold",
]
