"""Minimum Hellinger distance beside maximum likelihood, as a normal sample is contaminated."""

import numpy as np

import raostat as rs

rng = np.random.default_rng(0)
clean = rng.normal(10, 2, 200)
print("The truth is mean 10, sd 2.\noutliers      likelihood       Hellinger")
for outliers in (0, 2, 10, 40):
    sample = np.append(clean[outliers:], rng.normal(40, 5, outliers))
    fits = (
        rs.estimate(sample, within=rs.families.Normal(), method=m)
        for m in ("likelihood", "hellinger")
    )
    print(
        f"{outliers / 200:8.0%}",
        *("{mean:8.2f} {sd:6.2f}".format(**fit.parameters) for fit in fits),
    )
