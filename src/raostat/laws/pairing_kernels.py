"""Loops over the pairings of alleles."""

import math

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

CACHE_SLOTS = 2**14  # samples, since a screen of few people repeats the same counts
TIE_RATIO = 1 + 1e-9  # probabilities that are equal differ by less than this factor, after rounding
LAST_TERM = 1e-17  # of a sum


@kernel()
def pair_up(pool: Array, columns: Array, uniforms: Array, batch: Array) -> None:
    """For each row: the last unpaired allele takes one of the others at random, until done."""
    for row in range(len(batch)):
        left = pool.copy()
        for pair in range(uniforms.shape[1]):
            last = len(left) - 1 - 2 * pair
            pick = int(uniforms[row, pair] * last)
            batch[row, columns[left[last], left[pick]]] += 1
            left[pick] = left[last - 1]


@kernel()
def log_probabilities(batch: Array, alleles: Array) -> Array:
    """Of genotype counts that hold these alleles."""
    found, constant = np.empty(len(batch)), _log_constant(alleles)
    for row in range(len(batch)):
        found[row] = constant + _log_weight(batch[row], len(alleles))
    return found


@kernel()
def two_allele_tails(batch: Array, logs: Array, tails: Array) -> None:
    """Each row's log probability given its own alleles, and the sum of those no greater."""
    seen, alleles = np.full(CACHE_SLOTS, -1), np.empty(2, np.int64)
    for row in range(len(batch)):
        first, mixed, second = batch[row, 0], batch[row, 1], batch[row, 2]
        slot = (first * 7919 + mixed * 131 + second) & (CACHE_SLOTS - 1)
        old = seen[slot]
        if old >= 0 and (batch[old, 0], batch[old, 1], batch[old, 2]) == (first, mixed, second):
            logs[row], tails[row] = logs[old], tails[old]
            continue
        alleles[0], alleles[1], seen[slot] = 2 * first + mixed, 2 * second + mixed, row
        logs[row] = min(_log_constant(alleles) + _log_weight(batch[row], 2), 0.0)
        tails[row] = _tail(float(first), float(mixed), float(second))


@kernel()
def _tail(first: float, mixed: float, second: float) -> float:
    """Wigginton, Cutler and Abecasis's (2005) recurrence, but outwards from the sample.

    The law has one peak, so each walk can stop once it is down to terms that change nothing.
    """
    tail = total = 1.0
    for step in (-1.0, 1.0):
        term, one, both, other = 1.0, first, mixed, second
        while term > LAST_TERM * tail:
            if step > 0:
                term *= 4 * one * other / ((both + 1) * (both + 2))
            else:
                term *= both * (both - 1) / (4 * (one + 1) * (other + 1))
            one, both, other = one - step, both + 2 * step, other - step
            total += term
            tail += term if term <= TIE_RATIO else 0.0
            if total == np.inf:
                return 0.0
    return tail / total


@kernel()
def _log_constant(alleles: Array) -> float:
    found, copies = 0.0, 0
    for own in alleles:
        found, copies = found + math.lgamma(own + 1.0), copies + own
    return found + math.lgamma(copies / 2 + 1) - math.lgamma(copies + 1.0)


@kernel()
def _log_weight(genotypes: Array, alleles: int) -> float:
    found, mixed, column = 0.0, 0, 0
    for own in range(alleles):
        for other in range(own, alleles):
            count, column = genotypes[column], column + 1
            mixed += count * (other > own)
            if count > 1:
                found -= math.lgamma(count + 1.0)
    return found + mixed * math.log(2)
