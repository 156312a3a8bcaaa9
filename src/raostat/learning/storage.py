"""What a manifold file holds."""

import os
from dataclasses import astuple
from typing import Any, NamedTuple, cast

import numpy as np

from raostat.data.labels import Numbered
from raostat.data.tables import Table, as_table
from raostat.learning.denoise import denoise
from raostat.learning.denoised import Denoised
from raostat.learning.graph import Nearest, Radius
from raostat.learning.mapping import Map, mapped_rows
from raostat.learning.placement import Centroid, Projection
from raostat.learning.recipe import Recipe
from raostat.runtime.archives import load_archive, require, save_archive
from raostat.runtime.arrays import Array
from raostat.spaces.base import SampleSpace
from raostat.spaces.records.space import RecordSpace
from raostat.spaces.saved import restored_space

KIND, VERSION = "manifold", 2
RULES = {rule.__name__: rule for rule in (Nearest, Radius, Centroid, Projection)}
# By their names in the file.
DENOISED_ARRAYS = {
    "coordinates": "coordinates",
    "basis": "basis",
    "variances": "variances",
    "blur": "noise",
}
MAP_ARRAYS = ("embedding", "vertices", "copies", "pivot_paths")
SPARSE_ARRAYS = ("data", "indices", "indptr")


class Parts(NamedTuple):
    """Everything that was learnt, so that a later release gives the same answers."""

    reference: Table
    space: SampleSpace
    recipe: Recipe
    denoised: Denoised
    map: Map


def save_parts(parts: Parts, path: str | os.PathLike[str]) -> None:
    """Write the present format."""
    table, space, recipe, denoised, drawn = parts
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
    arrays = {name: getattr(denoised, own) for name, own in DENOISED_ARRAYS.items()}
    arrays |= {name: getattr(drawn, name) for name in MAP_ARRAYS}
    if recipe.pairs is not None:
        arrays["pairs"] = recipe.pairs
    # The format has a key for each kind of space but categories, which are the table's columns.
    match space.header():
        case {"kind": "cells"} as cells:
            header["cells"] = cells
        case {"variables": variables}:
            header["records"], arrays["whitening"] = variables, cast(RecordSpace, space).whitening
    if isinstance(table.values, np.ndarray):
        arrays["values"] = table.values
    else:
        arrays |= {name: getattr(table.values, name) for name in SPARSE_ARRAYS}
    save_archive(path, KIND, VERSION, header, arrays)


def load_parts(path: str | os.PathLike[str]) -> Parts:
    """Read a file of any format so far."""
    return load_archive(path, KIND, VERSION, _restored)


def _restored(header: dict[str, Any], arrays: dict[str, Array]) -> Parts:
    values = arrays.get("values")
    if values is None:
        from scipy.sparse import csr_array

        values = csr_array(tuple(arrays[name] for name in SPARSE_ARRAYS), tuple(header["shape"]))
        values.check_format()
    rows, columns = (header[key] and tuple(map(str, header[key])) for key in ("rows", "columns"))
    numbered = header.get("numbered", columns and columns == tuple(map(str, range(len(columns)))))
    records = header.get("records") and {"kind": "records", "variables": header["records"]}
    space = restored_space(
        records or header["cells"] or [values.shape[1], columns, numbered],
        lambda scoring: RecordSpace(scoring.keeping(scoring.common), arrays["whitening"]),
    )
    columns = Numbered(columns) if columns and numbered else columns
    table = Table(values, rows, columns, notes=tuple(header["notes"]))
    if records:  # each row is a batch's size, and then its coordinates
        require(space.whitening.shape == (len(space.scoring.owners), table.width - 1))
        require(values[:, 0].min() >= 1)
    else:
        table = as_table(table, "the manifold")
        require(space.width == table.width)
    dim, graph, placement, weights = header["recipe"]
    recipe = Recipe(dim, _rule(graph), _rule(placement), weights, arrays.get("pairs"))
    require(recipe.pairs is None or recipe.pairs.shape == (len(table),) * 2)
    coordinates, basis, variances, noise = (arrays[name].astype(float) for name in DENOISED_ARRAYS)
    embedding, vertices, copies, paths = (arrays[name] for name in MAP_ARRAYS)
    count, width, rank = len(table), table.width - bool(records), len(basis)
    require(
        (coordinates.shape, basis.shape, variances.shape, noise.shape[1:])
        == ((count, rank), (rank, width), (count,), (rank,))
        and (len(rows or range(count)), len(columns or range(width))) == (count, width)
        and (len(embedding), embedding.ndim, copies.shape) == (count, 2, (len(vertices),))
        and (paths.shape, paths.dtype) == ((len(paths),) * 2, np.float32)
        and copies.min() >= 1
    )
    if header["version"] == 1:  # which did not keep this
        header["dropped"] = 0 if header["cells"] or not variances.any() else denoise(table).dropped
    errors = float(header["error"]), float(header["dropped"])
    denoised = Denoised(coordinates, basis, variances, noise, *errors)
    graph, placement = map(_rule, header["rules"])
    require(isinstance(graph, Nearest | Radius) and isinstance(placement, Centroid | Projection))
    n_edges, raw_stress, stress = map(float, header["fit"])
    drawn = Map(
        embedding,
        vertices,
        copies,
        mapped_rows(table, Recipe() if records else recipe, lambda: denoised)[vertices],
        paths,
        graph,
        placement,
        int(n_edges),
        raw_stress,
        stress,
        tuple(header["map_notes"]),
    )
    return Parts(table, space, recipe, denoised, drawn)


def _named(rule: Any) -> list[Any] | None:
    return rule and [type(rule).__name__, *astuple(rule)]


def _rule(named: list[Any] | None) -> Any:
    return named and RULES[named[0]](named[1])
