"""How a departure is told, which depends on the kind of sample."""

from raostat.hypotheses.base import Hypothesis
from raostat.models.base import CountModel, Model
from raostat.procedures.results.departures import OfCells, OfCounts, OfObservations
from raostat.procedures.results.explain import Explanation


def explanation_of(model: Model, hypothesis: Hypothesis) -> Explanation:
    """That of the model's sample space. Nothing is worked out until it is read."""
    if model.space.records:  # whose modules load numba, which a small test does without
        from raostat.hypotheses.rows.like_controls import LikeControls
        from raostat.procedures.results.columns import ColumnsAmongControls, ColumnsExplanation

        ranked = isinstance(hypothesis, LikeControls)
        return (ColumnsAmongControls if ranked else ColumnsExplanation)(model, hypothesis)
    if not isinstance(model, CountModel):
        return OfObservations(model, hypothesis)
    return (OfCells if model.space.binned else OfCounts)(model, hypothesis)
