"""Reading a manifold file of any format so far."""

import os
from typing import Any

import numpy as np

from raostat.data.labels import Numbered
from raostat.data.tables import Table, as_table
from raostat.learning.batches import BatchManifold
from raostat.learning.denoise import denoise
from raostat.learning.denoised import Denoised
from raostat.learning.graph import Nearest, Radius
from raostat.learning.manifold import Manifold
from raostat.learning.mapping import Map
from raostat.learning.measured import MeasuredManifold
from raostat.learning.placement import Centroid, Projection
from raostat.learning.recipe import Recipe
from raostat.learning.saving import DENOISED_ARRAYS, KIND, MAP_ARRAYS, SPARSE_ARRAYS, VERSION
from raostat.runtime.archives import load_archive, require
from raostat.runtime.arrays import Array
from raostat.spaces.records.space import RecordSpace
from raostat.spaces.saved import restored_space

MAP_RULES = {rule.__name__: rule for rule in (Nearest, Radius, Centroid, Projection)}


def load_manifold(path: str | os.PathLike[str]) -> Manifold:
    """Read a file written by `Manifold.save`. Nothing in it is unpickled or run.

    Examples:
        >>> import pathlib, tempfile, raostat as rs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "family.npz")
        ...     rs.learn_manifold(rs.spherical().sample(100, rng=0)).save(path)
        ...     rs.load_manifold(path).dim
        2
    """
    return load_archive(path, KIND, VERSION, _restored)


def _restored(header: dict[str, Any], arrays: dict[str, Array]) -> Manifold:
    table = _table(header, arrays)
    dim, graph, placement, weights = header["recipe"]
    recipe = Recipe(dim, _rule(graph), _rule(placement), weights, arrays.get("pairs"))
    require(recipe.pairs is None or recipe.pairs.shape == (len(table),) * 2)
    records = header.get("records") and {"kind": "records", "variables": header["records"]}
    space = restored_space(
        records or header["cells"] or [table.width, table.columns, header["numbered"]],
        lambda scoring: RecordSpace(scoring.keeping(scoring.common), arrays["whitening"]),
    )
    manifold: Manifold
    if records:  # each row is a batch's size, and then its coordinates
        width = table.width - 1
        require(space.whitening.shape == (len(space.scoring.scores), width))
        require(table.values[:, 0].min() >= 1)
        manifold = BatchManifold(table, space, recipe)
    else:
        require((width := table.width) == space.width)
        kind = MeasuredManifold if header["cells"] else Manifold
        manifold = kind(as_table(table, "the manifold"), space, recipe)
    if header["version"] == 1:  # which did not keep this
        noisy = arrays["variances"].any() and not header["cells"]
        header["dropped"] = denoise(manifold.reference).dropped if noisy else 0
    manifold.denoised = _denoised(header, arrays, len(table), width)
    manifold.map = _map(header, arrays, manifold.mapped_rows)
    return manifold


def _table(header: dict[str, Any], arrays: dict[str, Array]) -> Table:
    values = arrays.get("values")
    if values is None:
        from scipy.sparse import csr_array

        values = csr_array(tuple(arrays[name] for name in SPARSE_ARRAYS), tuple(header["shape"]))
        values.check_format()
    count, width = values.shape
    rows, columns = (header[key] and tuple(map(str, header[key])) for key in ("rows", "columns"))
    require((len(rows or range(count)), len(columns or range(width))) == (count, width))
    if header.setdefault("numbered", columns == tuple(map(str, range(width)))):
        columns = Numbered(columns)
    return Table(values, rows, columns, notes=tuple(header["notes"]))


def _denoised(header: dict[str, Any], arrays: dict[str, Array], count: int, width: int) -> Denoised:
    coordinates, basis, variances, noise = (arrays[name].astype(float) for name in DENOISED_ARRAYS)
    rank = len(basis)
    require((coordinates.shape, basis.shape) == ((count, rank), (rank, width)))
    require((variances.shape, noise.shape[1:]) == ((count,), (rank,)))
    errors = float(header["error"]), float(header["dropped"])
    return Denoised(coordinates, basis, variances, noise, *errors)


def _map(header: dict[str, Any], arrays: dict[str, Array], rows: Any) -> Map:
    embedding, vertices, copies, paths = (arrays[name] for name in MAP_ARRAYS)
    require((len(embedding), embedding.ndim) == (rows.shape[0], 2))
    require(copies.shape == (len(vertices),) and copies.min() >= 1)
    require((paths.shape, paths.dtype) == ((len(paths),) * 2, np.float32))
    graph, placement = map(_rule, header["rules"])
    require(isinstance(graph, Nearest | Radius) and isinstance(placement, Centroid | Projection))
    n_edges, raw_stress, stress = map(float, header["fit"])
    fit = int(n_edges), raw_stress, stress, tuple(header["map_notes"])
    return Map(embedding, vertices, copies, rows[vertices], paths, graph, placement, *fit)


def _rule(named: list[Any] | None) -> Any:
    return named and MAP_RULES[named[0]](named[1])
