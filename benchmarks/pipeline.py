"""The paper's recipe from SciPy and scikit-learn, as the peer of the speed benchmark.

As a script it tests one sample: ``python pipeline.py SAMPLE.csv NULL.csv REFERENCE.csv``.
"""

import sys

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import eigsh
from sklearn.manifold import smacof
from sklearn.neighbors import NearestNeighbors, kneighbors_graph


class Pipeline:
    """Ten neighbors, raw stress from an ARPACK classical start, and the centroid of three."""

    def __init__(self, rows, dim=2):
        self.roots = 2 * np.sqrt(rows / rows.sum(axis=1, keepdims=True))
        graph = kneighbors_graph(self.roots, 10, mode="distance")
        self.paths = dijkstra(graph.maximum(graph.T), directed=True)
        inner = self.paths**2 / -2
        inner -= inner.mean(axis=0)
        inner -= inner.mean(axis=1, keepdims=True)
        values, vectors = eigsh(inner, dim, which="LA", v0=np.sin(np.arange(len(rows))))
        start = vectors * np.sqrt(values)
        self.embedding = smacof(self.paths, n_components=dim, init=start, n_init=1)[0]
        self.index = None

    def statistic(self, counts):
        """The distance on the map from the first row, which is the null."""
        self.index = self.index or NearestNeighbors(n_neighbors=3).fit(self.roots)
        roots = 2 * np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        found = self.index.kneighbors(roots, return_distance=False)
        return np.linalg.norm(self.embedding[found].mean(axis=1) - self.embedding[0], axis=1)

    def pvalues(self, samples, null, draws=9999):
        """With one simulation for each total."""
        rng, totals = np.random.default_rng(0), samples.sum(axis=1)
        observed, found = self.statistic(samples), np.empty(len(samples))
        for total in np.unique(totals):
            simulated = np.sort(self.statistic(rng.multinomial(total, null, draws)))
            hits = draws - np.searchsorted(simulated, observed[totals == total] - 1e-12)
            found[totals == total] = (1 + hits) / (1 + draws)
        return found


if __name__ == "__main__":
    sample, null, reference = (
        np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 8), ndmin=2)
        for path in sys.argv[1:]
    )
    print(Pipeline(np.vstack([null, reference])).pvalues(sample.astype(int), null[0])[0])
