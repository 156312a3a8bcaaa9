"""One reported seed, from which every block of work derives its own stream."""

import secrets
from numbers import Integral

import numpy as np

from raostat.runtime.errors import InputError

Seed = int | np.random.Generator | np.random.SeedSequence | None


def resolve_seed(rng: Seed) -> int:
    """The integer that repeats a run when passed back as ``rng``."""
    if rng is None:
        return secrets.randbits(32)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**53))
    if not isinstance(rng, Integral) or rng < 0:
        raise InputError(f"The seed must be a whole number from 0, or a Generator, not {rng!r}.")
    return int(rng)


def stream(seed: int, *key: int) -> np.random.Generator:
    """The generator of the block named ``key``, the same on whichever worker runs it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
