"""The one place that asks what kind of sample a row is."""

from typing import Any

import numpy as np

from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.spaces.views.base import Depth, Views
from raostat.spaces.views.counts import CountViews
from raostat.spaces.views.measured import MeasuredViews
from raostat.spaces.views.records import RecordViews


def views_of(samples: Any, depth: Depth = np.min) -> Views:
    """Of a table with no empty row, of `Measurements`, or of a `RecordSpace`'s batches."""
    if isinstance(samples, Table):
        return CountViews.of(samples, depth)
    return (MeasuredViews if isinstance(samples, Measurements) else RecordViews)(samples, depth)
