"""Cases against controls, beside a random forest that is ranked among them in the same way."""

import numpy as np

import raostat as rs
from benchmarks.harness import compare
from raostat.runtime.arrays import normalised

FOLDS = 5


def forest(samples, controls, cases):
    from sklearn.ensemble import RandomForestClassifier

    folds, hits = np.arange(len(controls)) % FOLDS, 0
    for fold in range(FOLDS):
        train, held = np.vstack([controls[folds != fold], cases]), controls[folds == fold]
        labels = np.arange(len(train)) >= len(train) - len(cases)
        model = RandomForestClassifier(random_state=0).fit(normalised(train), labels)
        scores = model.predict_proba(normalised(np.vstack([held, samples])))[:, 1]
        hits += (scores[: len(held), None] >= scores[len(held) :]).sum(axis=0)
    return (1 + hits) / (1 + len(controls))


def study(width, rng):
    """Sparse rows with totals that vary tenfold, as in a study of the microbiome."""
    base, shift = rng.normal(0, 2.5, width), rng.normal(0, 30 / np.sqrt(width), width)

    def rows(count, mean):
        shares = normalised(np.exp(rng.normal(mean, 2, (count, width))))
        return rng.multinomial(rng.lognormal(9, 0.6, count).astype(int), shares)

    samples, controls, cases = rows(100, base + shift), rows(120, base), rows(100, base + shift)
    return compare(
        f"100 samples against 120 controls and 100 cases, by {width:,}",
        "scikit-learn's random forest",
        lambda: rs.control_test(samples, controls, within=rs.learn_manifold(cases)).pvalue,
        lambda: forest(samples, controls, cases),
        lambda ours, theirs: np.mean(ours <= 0.05) >= np.mean(theirs <= 0.05) - 0.1,
    )


def comparisons():
    rng = np.random.default_rng(8)
    for width in (100, 2000):
        yield study(width, rng)
