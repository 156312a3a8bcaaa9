"""What a manifold file holds: all that was learnt, so that later releases give the same answers."""

from dataclasses import astuple
from typing import Any

import numpy as np

from raostat.data.labels import Numbered
from raostat.data.tables import Table
from raostat.learning.denoised import Denoised
from raostat.learning.mapping import Map
from raostat.learning.recipe import Recipe
from raostat.runtime.archives import Path, save_archive

KIND, VERSION = "manifold", 2
DENOISED_ARRAYS = ("coordinates", "basis", "variances", "blur")
MAP_ARRAYS = ("embedding", "vertices", "copies", "pivot_paths")
SPARSE_ARRAYS = ("data", "indices", "indptr")


def save_manifold(
    path: Path, table: Table, space: Any, recipe: Recipe, denoised: Denoised, drawn: Map
) -> None:
    """Write the present format."""
    header = {
        "shape": table.values.shape,
        "rows": table.rows,
        "columns": table.columns,
        "notes": table.notes,
        "cells": None,
        "records": None,
        "recipe": [recipe.dim, _named(recipe.graph), _named(recipe.placement), recipe.weights],
        "error": denoised.error,
        "dropped": denoised.dropped,
        "numbered": isinstance(table.columns, Numbered),
        "rules": [_named(drawn.graph), _named(drawn.placement)],
        "fit": [drawn.n_edges, drawn.raw_stress, drawn.stress],
        "map_notes": drawn.notes,
    }
    learnt = denoised.coordinates, denoised.basis, denoised.variances, denoised.noise
    arrays = dict(zip(DENOISED_ARRAYS, learnt, strict=True))
    arrays |= {name: getattr(drawn, name) for name in MAP_ARRAYS}
    if recipe.pairs is not None:
        arrays["pairs"] = recipe.pairs
    # The format has a key for each kind of space but categories, which are the table's columns.
    match space.header():
        case {"kind": "cells"} as cells:
            header["cells"] = cells
        case {"variables": variables}:
            header["records"], arrays["whitening"] = variables, space.whitening
    if isinstance(table.values, np.ndarray):
        arrays["values"] = table.values
    else:
        arrays |= {name: getattr(table.values, name) for name in SPARSE_ARRAYS}
    save_archive(path, KIND, VERSION, header, arrays)


def _named(rule: Any) -> list[Any] | None:
    return rule and [type(rule).__name__, *astuple(rule)]
