"""How a departure is told, which depends on the kind of sample."""

from raostat.hypotheses.base import Hypothesis
from raostat.models.base import Model
from raostat.procedures.results.columns import ColumnsExplanation
from raostat.procedures.results.explain import Explanation


def explanation_of(model: Model, hypothesis: Hypothesis) -> Explanation:
    """That of the model's sample space. Nothing is worked out until it is read."""
    return (ColumnsExplanation if model.space.records else Explanation)(model, hypothesis)
