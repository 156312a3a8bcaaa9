"""Where alternatives lie: the simplex, submodels and parametric families."""
