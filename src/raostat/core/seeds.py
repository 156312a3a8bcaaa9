"""One reported seed, from which every block of work derives its own stream."""

import secrets

import numpy as np

from raostat.core.limits import whole_number

Seed = int | np.random.Generator | np.random.SeedSequence | None


def resolve_seed(rng: Seed) -> int:
    """The integer that repeats a run when passed back as ``rng``."""
    if rng is None:
        return secrets.randbits(32)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**53))
    return whole_number(rng, "The seed", least=0, most=2**128)


def stream(seed: int, *key: int) -> np.random.Generator:
    """The generator of the block named ``key``, the same on whichever worker runs it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
