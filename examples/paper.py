"""Recompute Trosset and Priebe's Table 1 and Examples 1 to 4, and draw their figures.

Usage: python examples/paper.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import multinomial

import raostat as rs

HW, SPHERE = rs.hardy_weinberg(), rs.spherical()
GENOTYPES = HW.probabilities([0.3])
TAUS = np.linspace(0.005, 0.995, 199)
CURVE = HW.probabilities(TAUS[:, None])
NULL, COUNTS = np.array([0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16]), [3, 5, 4, 6, 9, 2, 1]
COLORS = {25: "#56B4E9", 100: "#0072B2", 400: "#CC79A7"}


def information_power(within, n, alpha=0.05, method=None):
    options = {"within": within, "statistic": "information", "method": method or rs.Exact()}
    return rs.power(CURVE, GENOTYPES, n=n, alpha=alpha, randomized=True, **options)


def axes(title, xlabel, ylabel):
    ax = Figure(layout="constrained").subplots()
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    return ax


def table_1():
    print("Table 1\n  counts  probability  unrestricted  estimate  restricted")
    for counts in ([a, b, 3 - a - b] for a in range(3, -1, -1) for b in range(3 - a, -1, -1)):
        free, restricted = (
            rs.one_sample_test(counts, GENOTYPES, within=within, statistic="information").statistic
            for within in (None, HW)
        )
        tau, chance = (
            rs.estimate(counts, within=HW).parameters[0],
            multinomial.pmf(counts, 3, GENOTYPES),
        )
        print(*counts, sep=",", end="")
        print(f"{chance:16.6f}{free:14.6f}{tau:10.6f}{restricted:12.6f}")


def describe(title, *powers):
    print(f"\n{title}")
    for name, found in zip(("unrestricted", "restricted"), powers, strict=True):
        certain, boundary = found.region.outcomes()
        print(
            f"  {name}: rejects {len(certain)} outcomes (size {found.region.size_certain:.6f}), "
            f"and {boundary.tolist()} with probability {found.region.gamma:.6f}"
        )


def example_1():
    free, restricted = (information_power(within, 3, 0.1) for within in (None, HW))
    describe("Example 1", free, restricted)
    curves = {"unrestricted": free.power, "restricted": restricted.power}
    ax = rs.plots.power_curves(TAUS, curves, xlabel="τ", alpha=0.1, ax=axes("", "", ""))
    ax.set_title("Figure 2: exact information tests, n = 3", loc="left")
    return ax


def example_2():
    free, restricted = (information_power(within, 20) for within in (None, HW))
    approximate = information_power(HW, 20, method=rs.Asymptotic())
    describe("Example 2", free, restricted)
    print(f"  restricted, by chi-squared: size {approximate.size:.6f}")
    ax = axes("Figure 3: restricted less unrestricted, n = 20", "τ", "Difference in power")
    ax.plot(TAUS, restricted.power - free.power, color="#0072B2", label="exact")
    ax.plot(TAUS, approximate.power - free.power, "--", color="#D55E00", label="by chi-squared")
    ax.axhline(0, color="grey", linewidth=1)
    ax.legend()
    return ax


def example_3():
    ax = axes("Figure 4: approximate less unrestricted, n = 30", "τ", "Difference in power")
    free, peaks = information_power(None, 30).power, []
    for seed in range(10):
        rows = np.vstack([GENOTYPES, HW.sample(9, rng=seed)])
        learnt = rs.learn_manifold(rows, dim=1, graph=rs.Nearest(5), placement=rs.Projection(2))
        gain = information_power(learnt, 30).power - free
        ax.plot(TAUS, gain, color="#0072B2", linewidth=1)
        peaks.append(gain.max())
    ax.axhline(0, color="grey", linewidth=1)
    print(f"\nExample 3\n  greatest gains in power: {np.round(peaks, 2)}")
    return ax


def recipe(rows, seed):
    table = np.vstack([NULL, SPHERE.sample(rows, rng=seed)])
    return rs.learn_manifold(table, dim=2, graph=rs.Nearest(10), placement=rs.Centroid(3))


def example_4():
    def pvalue(within, statistic, method=None):
        method = method or rs.MonteCarlo(10_000)
        return rs.one_sample_test(
            COUNTS, NULL, within=within, statistic=statistic, method=method, rng=0
        ).pvalue

    print("\nExample 4")
    for name, within, statistic in (
        ("likelihood ratio", None, "likelihood-ratio"),
        ("Pearson", None, "pearson"),
        ("restricted likelihood ratio", SPHERE, "likelihood-ratio"),
    ):
        limit, exact = (pvalue(within, statistic, m) for m in (rs.Asymptotic(), rs.Exact()))
        print(f"  {name}: p = {limit:.6f} by chi-squared, {exact:.6f} exactly")
    found = [pvalue(recipe(100, seed), "information") for seed in range(200)]
    low, middle, high = np.quantile(found, [0.05, 0.5, 0.95])
    print(
        f"  approximate, over 200 tables: median p = {middle:.4f}, 90% in {low:.3f} to {high:.3f}"
    )
    ax = rs.plots.manifold_map(recipe(100, 1), null=NULL, samples=COUNTS, ax=axes("", "", ""))
    ax.set_title("Figure 5: the learnt submanifold", loc="left")
    return ax


def section_7():
    times, centre = np.arange(1, 100) * np.pi / 200, np.array([np.pi / 4, np.arctan(np.sqrt(2))])
    arcs = SPHERE.probabilities(np.where(np.eye(2)[:, None], times[:, None], centre).reshape(-1, 2))
    plots = [
        axes(f"Figure {6 + arc}: power along arc {arc}, n = 30", "t", "Power") for arc in (1, 2)
    ]

    def draw(powers, **style):
        for ax, curve in zip(plots, powers.reshape(2, -1), strict=True):
            ax.plot(times, curve, **style)

    options = {"n": 30, "statistic": "information", "method": rs.MonteCarlo(1000)}
    for rows, color in COLORS.items():
        for seed in range(5):
            found = rs.power(arcs, NULL, within=recipe(rows, seed), rng=seed, **options)
            draw(found.power, color=color, linewidth=0.8, label=None if seed else f"m = {rows}")
    # The paper reports that this test has no power. It has.
    free = rs.power(arcs, NULL, n=30, statistic="likelihood-ratio", randomized=True).power
    draw(free, color="black", linewidth=2, label="unrestricted likelihood ratio")
    print(
        f"\nSection 7\n  unrestricted likelihood ratio at t = pi/10 on arc 1: power {free[19]:.6f}"
    )
    for ax in plots:
        ax.figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return plots


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
    folder.mkdir(parents=True, exist_ok=True)
    table_1()
    plots = example_1(), example_2(), example_3(), example_4(), *section_7()
    for number, ax in zip((2, 3, 4, 5, 7, 8), plots, strict=True):
        ax.figure.savefig(folder / f"figure-{number}.png", dpi=130)
    print(f"\nThe figures are in {folder}.")
