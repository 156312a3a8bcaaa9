"""Dating changes beside ruptures' fastest search, and the cost of watching a stream."""

from functools import partial

import numpy as np

import raostat as rs
from benchmarks.harness import Comparison, compare, timed


def series(rows, width, changes, rng):
    """Overdispersed counts, and the first row of each new regime."""
    positions = (
        (np.arange(1, changes + 1) + rng.uniform(-0.3, 0.3, changes)) * rows // (changes + 1)
    )
    means = rng.normal(0, 0.25, (changes + 1, width)) + rng.normal(size=width)
    logs = means[positions.searchsorted(np.arange(rows), "right")]
    weights = np.exp(logs + rng.normal(0, 0.3, logs.shape))
    return rng.multinomial(200, weights / weights.sum(axis=1, keepdims=True)), positions


def by_ruptures(counts):
    """Its compiled exact search, on root shares, with a penalty that suits these series."""
    import ruptures

    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    noise = (np.diff(roots, axis=0) ** 2).sum(axis=1).mean() / 2
    return ruptures.KernelCPD("linear").fit(roots).predict(pen=8 * noise)[:-1]


def agree(ours, theirs):
    return len(ours.positions) == len(theirs) and np.allclose(ours.positions, theirs, atol=15)


def comparisons():
    rng = np.random.default_rng(0)
    for width, changes in ((10, 5), (10, 30), (100, 5)):
        counts = series(10_000, width, changes, rng)[0]
        work = f"{changes} changes in 10,000 rows by {width}"
        ours = partial(rs.change_points, counts, rng=0)
        try:
            yield compare(work, "ruptures KernelCPD", ours, partial(by_ruptures, counts), agree)
        except ImportError:
            yield Comparison(
                work, "ruptures", timed(ours)[0], None, remark="skipped: not installed"
            )
    counts = series(10_100, 30, 0, rng)[0]
    shares = counts.sum(axis=0) / counts.sum()
    for name, baseline in (("null", shares), ("controls", counts[:100])):
        seconds, monitor = timed(partial(rs.Monitor, **{name: baseline}, rng=0))
        yield Comparison(f"A monitor from its {name}, 30 categories", "", seconds, None)
        seconds = timed(partial(monitor.update, counts[100:]))[0]
        yield Comparison("10,000 batches through it", "", seconds, None)
