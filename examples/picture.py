"""Draw the README's picture: python examples/picture.py docs/picture.png"""

import sys

from matplotlib.figure import Figure

import raostat as rs

null, sample = [0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16], [3, 5, 4, 6, 9, 2, 1]
manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
figure = Figure((10, 4), layout="constrained")
left, right = figure.subplots(1, 2)
region = rs.confidence_region(sample, within=manifold, rng=0)
rs.plots.manifold_map(manifold, null=null, samples=sample, region=region, ax=left)

sizes, member = range(5, 81, 5), rs.spherical().probabilities([0.3, 0.95])
options = {"method": rs.MonteCarlo(50_000), "randomized": True, "rng": 0}
curves = {
    name: [rs.power(member, null, n=n, within=within, **options).power for n in sizes]
    for name, within in (("raostat", manifold), ("Pearson's chi-squared", None))
}
rs.plots.power_curves(sizes, curves, ax=right)
figure.savefig(sys.argv[1], dpi=100)
