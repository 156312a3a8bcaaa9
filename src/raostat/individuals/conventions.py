"""Input as scikit-learn's estimators take it, with raostat's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from raostat.data.columns import as_array, is_frame
from raostat.individuals.individuals import Individuals, read_individuals
from raostat.runtime.errors import InputError


@contextmanager
def input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints as InputError."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


class TableEstimator(BaseEstimator):
    """An estimator of tables with mixed columns and missing values."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, fitting: bool = False) -> Individuals:
        if not fitting:
            check_is_fitted(self)
        with input_errors():
            if isinstance(X, np.ma.MaskedArray | list | tuple):
                X = as_array(X, "X")  # scikit-learn would drop the mask
            plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iuf"
            if not (plain or is_frame(X)):
                X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            validate_data(self, X, reset=fitting, skip_check_array=True)
        return read_individuals(X, "X")
