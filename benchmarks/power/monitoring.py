"""False alarms of a monitor with controls, and changes found beside ruptures."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import softmax

import raostat as rs

# Categories, batch size, spread of the log shares, their autocorrelation, and shared factors.
SERIES = {
    "Multinomial": (10, 100, 0, 0, 0),
    "Overdispersed": (10, 200, 0.4, 0, 0),
    "Two categories": (2, 100, 0.3, 0, 0),
    "Two factors in 30 categories": (30, 500, 0.4, 0, 2),
    "Autocorrelation 0.5": (10, 2000, 0.3, 0.5, 0),
    "The same, two categories": (2, 2000, 0.3, 0.5, 0),
}


def series(name, count, rng, shift=0):
    width, size, spread, memory, factors = SERIES[name]
    noise = rng.normal(size=(count + 50, factors or width))
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[50:]
    if factors:
        noise = noise @ rng.normal(size=(factors, width)) / np.sqrt(factors)
    return rng.multinomial(size, softmax(rng.normal(size=width) + spread * noise + shift, axis=1))


def false_alarms(streams=40):
    """Over the nominal rate, in 500 batches after each set of 100 controls."""
    for name in SERIES:
        row, rng = {"Series": name}, np.random.default_rng(1)
        for length in (100, 1000):
            alarms = 0
            for _ in range(streams):
                counts = series(name, 600, rng)
                monitor = rs.Monitor(controls=counts[:100], run_length=length, rng=rng)
                alarms += monitor.update(counts[100:]).alarm.sum()
            row[f"Run length {length}"] = alarms * length / (500 * streams)
        yield row


def f1(found, true):
    hits = sum(np.abs(np.subtract(found, own)).min(initial=99) <= 5 for own in true)
    return 2 * hits / (len(found) + len(true))


def changes(repeats=50):
    """Of 300 rows: how often none shows one; and F1 within 5 rows, for four changes."""
    import ruptures

    for name, (width, _, spread, *_) in SERIES.items():
        rng, ours, theirs = np.random.default_rng(1), [], []
        quiet = [rs.change_points(series(name, 300, rng), rng=rng) for _ in range(4 * repeats)]
        for _ in range(repeats):
            true = np.arange(60, 300, 60) + rng.integers(-18, 19, 4)
            steps = rng.normal(0, (0.6 + spread) / np.sqrt(width), (5, width))
            counts = series(name, 300, rng, steps[true.searchsorted(np.arange(300), "right")])
            ours.append(f1(rs.change_points(counts, rng=rng).positions, true))
            roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
            noise = (np.diff(roots, axis=0) ** 2).sum(axis=1).mean() / 2
            search = ruptures.KernelCPD("linear").fit(roots)
            penalties = noise * np.geomspace(1.2, 60, 24)
            theirs.append([f1(search.predict(pen=own)[:-1], true) for own in penalties])
        yield {
            "Series": name,
            "False": np.mean([len(own.positions) > 0 for own in quiet]),
            "raostat": np.mean(ours),
            "ruptures": np.mean(theirs, axis=0).max(),
        }
