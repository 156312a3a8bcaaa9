"""What ``statistic=`` names."""

from typing import Any

from raostat.models.base import Model
from raostat.runtime.errors import InputError, listed
from raostat.statistics import classical
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.base import Statistic

NAMED = {
    statistic.name: statistic
    for statistic in (
        AveragedLikelihood(),
        classical.Information(),
        classical.Hellinger(),
        classical.Wald(),
        classical.LikelihoodRatio(),
        classical.HellingerDeviance(),
        classical.CressieRead(1),
        classical.Probability(),
        classical.Score(),
    )
}


def choose_statistic(statistic: Any, model: Model) -> Statistic:
    """The statistic itself, the one of that name, or for "auto" the model's default."""
    if model.space.records and not isinstance(statistic, AveragedLikelihood):
        if statistic not in ("auto", AveragedLikelihood.name):
            raise InputError("Records have one statistic, the averaged likelihood: leave it out.")
        return AveragedLikelihood()
    if isinstance(statistic, Statistic):
        return statistic
    if statistic == "score-ratio":  # which needs the families, and so SciPy
        from raostat.statistics.fit.score_ratio import ScoreRatio

        return ScoreRatio()
    if not isinstance(statistic, str) or statistic not in ("auto", *NAMED):
        raise InputError(
            f"There is no statistic {statistic!r}. Choose from {listed(['auto', *NAMED], 20)}, "
            "'score-ratio' or CressieRead(power)."
        )
    return NAMED[model.default_statistic if statistic == "auto" else statistic]
