"""Pictures of manifolds, results and plans. Each takes ``ax=`` and returns the axes."""

from raostat.display.columns import column
from raostat.display.groups import group_drivers, group_map
from raostat.display.maps import manifold_map, stress_by_dimension
from raostat.display.outcomes import drivers, null_distribution, power_curves, screen
from raostat.display.timelines import changes, evidence

__all__ = [
    "changes",
    "column",
    "drivers",
    "evidence",
    "group_drivers",
    "group_map",
    "manifold_map",
    "null_distribution",
    "power_curves",
    "screen",
    "stress_by_dimension",
]
