"""Does a sample come from some member of a model?"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from raostat.calibration.genotypes import exact_two_alleles
from raostat.calibration.methods import Exact
from raostat.calibration.plans import Plan
from raostat.calibration.sequential import Automatic, choose_method
from raostat.hypotheses.fit.composite import Composite
from raostat.hypotheses.fit.counts import CompositeCounts, Equilibrium, Mixed
from raostat.hypotheses.fit.shaped import goodness_of_fit
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.models.families.family import Family
from raostat.models.families.irregular import family_of
from raostat.models.nesting import Nesting
from raostat.models.submodels.builtin import HardyWeinberg
from raostat.models.submodels.mixtures import Mixture
from raostat.models.submodels.submodel import Submodel
from raostat.procedures.results.explain import Explanation
from raostat.procedures.results.fitted import FitResult, Ranges
from raostat.procedures.run import run_test
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.fit.refitted import Deviance, Improbability, misfit
from raostat.statistics.fit.shape import InformationMatrix, Shape

# A bound stands in for a simulated p-value below these levels, by the number of samples times the
# parameters of the larger model. Each sample has its own draws, and each draw is fitted twice.
DECISIVE = {0: 0.001, 250: 0.01, 12_000: 1.0}
BOUNDED = (
    "So many fits would take minutes to simulate, so the p-values are conservative bounds. "
    "Sequential(), or --method sequential, simulates them."
)


def fit_test(observed: Any, null: Any, within: Any, statistic: Any, method: Any, rng: Seed) -> Any:
    """`one_sample_test`, where the null is a model or a dict that restricts a family."""
    if within is None and hasattr(null, "freeze"):
        null = family_of(null)
    elif not isinstance(null, Mapping):
        null = _as_model(null)
    if isinstance(null, Submodel):
        return _of_counts(observed, null, within, statistic, method, rng)
    if within is not None:
        if not isinstance(whole := choose_model(within), Family):
            raise InputError(
                "With a family as the null, within= is a larger family that contains it. Leave it "
                "out to ask whether the family fits at all."
            )
        hypothesis = Composite.of_family(observed, null, whole)
        return run_test(FitResult, hypothesis, whole, statistic, method, rng)
    hypothesis = goodness_of_fit(observed, null)
    own, explain = (InformationMatrix(), Explanation) if null.takes_vectors else (Shape(), Ranges)
    if statistic not in ("auto", own.name):
        raise InputError(
            f"Against any distribution, the fit of a family has one statistic, {own.name!r}. "
            "The others compare two families: pass the larger as within=."
        )
    whole = hypothesis.nesting.whole
    explanation = explain(whole, hypothesis)
    return run_test(FitResult, hypothesis, whole, own, method, rng, explanation=explanation)


def _as_model(null: Any) -> Family | Submodel:
    if isinstance(null, type):
        raise InputError(f"The null is a model, not a class: write {null.__name__}().")
    if isinstance(model := choose_model(null), Family | Submodel):
        return model
    raise InputError(
        "A learnt manifold cannot be the null: it is only an estimate, so a large sample would "
        "always depart from it. To ask whether a sample is like the rows that it was learnt from, "
        "use control_test(sample, reference)."
    )


def _of_counts(
    observed: Any, null: Submodel, within: Any, statistic: Any, method: Any, rng: Seed
) -> Any:
    if isinstance(null, HardyWeinberg) and within is None:
        null, observed = null.suited_to(observed)
    nesting = Nesting.of_counts(null, within)
    samples, whole = nesting.whole.space.samples(observed, "the sample"), nesting.whole
    if within is not None and not within.space.labels:  # only the null may know the categories
        samples = null.space.samples(observed, "the sample")
    # The score ratio is the paper's test, which does not condition on the alleles.
    conditional = isinstance(null, HardyWeinberg) and statistic != "score-ratio"
    kind = Equilibrium if conditional else Mixed if isinstance(null, Mixture) else CompositeCounts
    hypothesis = kind(samples, nesting)
    automatic = isinstance(choose_method(method), Automatic)
    if conditional and within is None and statistic in ("auto", "probability"):
        statistic = Improbability()
        if null.dim == 1 and (automatic or isinstance(method, Exact)):
            tails = exact_two_alleles(hypothesis.samples.batch(slice(None)))
            return FitResult.of(Plan(hypothesis, whole, statistic), tails, resolve_seed(rng))
    elif statistic in ("probability", "averaged-likelihood"):
        raise InputError(f"The {statistic} statistic needs a stated null: try 'likelihood-ratio'.")
    elif statistic == "auto":
        work = len(samples) * within.dim if isinstance(within, Mixture) else 0
        statistic = Deviance(automatic * DECISIVE[max(own for own in DECISIVE if own <= work)])
    if within is not None:
        hypothesis.notes = _misfit_notes(hypothesis, whole, isinstance(statistic, Deviance))
        hypothesis.notes += (BOUNDED,) * (statistic == Deviance(1.0))
    return run_test(FitResult, hypothesis, whole, statistic, method, rng)


def _misfit_notes(hypothesis: Composite, whole: Model, allowed_for: bool) -> tuple[str, ...]:
    count = np.count_nonzero(hypothesis.each(lambda batch, rows: misfit(whole, batch)[1]))
    which = "The sample" if hypothesis.samples.single else f"{count:,} of the samples"
    consequence = (
        "Only a gain in fit beyond the remaining misfit was counted as evidence."
        if allowed_for
        else "A small p-value may show only that, unless the statistic is left as 'auto'."
    )
    advice = "To compare with real samples that are known to follow the null, use control_test."
    found = (
        f"{which} did not fit the larger model to within counting noise either, which takes less "
        "than being far off it."
    )
    return (f"{found} {consequence} {advice}",) * bool(count)
