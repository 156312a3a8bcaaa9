"""Counts of genotypes, whose labels say which two alleles each holds."""

import re
from dataclasses import replace
from itertools import combinations_with_replacement, permutations
from math import isqrt
from typing import Any

import numpy as np

from raostat.data.tables import Table, as_counts, as_table
from raostat.runtime.arrays import dense
from raostat.runtime.errors import InputError, listed
from raostat.spaces.base import Null
from raostat.spaces.categories import Categories

Pair = tuple[str, ...]
NO_CALLS = {".", "?"}
# These can be real alleles too, but then a heterozygote would show them.
PLACEHOLDERS = {"-", "N", "0"}


class Genotypes(Categories):
    """Puts labelled inputs in the order 11, 12, ..., 22, 23, ..., which unlabelled ones have."""

    def samples(self, data: Any, name: str, empty_rows: bool = False) -> Table:
        table = self._ordered({name: as_counts(data, name, empty_rows)})[0]
        return super().samples(table, name, empty_rows)

    def against(self, observed: Any, null: Any) -> tuple[Table, Null]:
        sample, weights = as_counts(observed, "the sample"), as_table(null, "the null")
        return super().against(*self._ordered({"the sample": sample, "the null": weights}))

    def together(self, first: Any, second: Any, names: tuple[str, str]) -> tuple[Table, Table]:
        given = zip(names, (first, second), strict=True)
        one, other = self._ordered({name: as_counts(data, name) for name, data in given})
        return super().together(one, other, names)

    def distributions(self, **given: Any) -> list[Table]:
        tables = self._ordered({name: as_table(data, name) for name, data in given.items()})
        return super().distributions(**dict(zip(given, tables, strict=True)))

    def _ordered(self, tables: dict[str, Table]) -> list[Table]:
        tables = {name: _called(own, name) for name, own in tables.items()}
        read = {name: pairs for name, own in tables.items() if (pairs := _pairs(own, name))}
        if not read:
            note = "Genotypes are taken to be in the order 11, 12, ..., 22, 23, ..."
            return [own.noting(note) if own.columns else own for own in tables.values()]
        alleles = _alleles(list(read.values()), beside_unlabelled=len(read) < max(len(tables), 2))
        wanted = isqrt(2 * (self.width or 0))
        if len(alleles) != wanted:
            raise InputError(
                f"The genotypes name {len(alleles)} allele(s), {listed(alleles)}, but the model "
                f"has {wanted}. "
                + (
                    f"Use hardy_weinberg({len(alleles)})."
                    if len(alleles) > wanted
                    else "List the genotypes that were not seen too, with counts of 0."
                )
            )
        order = list(combinations_with_replacement(alleles, 2))
        places = {frozenset(pair): place for place, pair in enumerate(order)}
        labels = [("/" * (len(a + b) > 2)).join((a, b)) for a, b in order]
        for name, pairs in read.items():
            for pair, label in zip(pairs, tables[name].columns or (), strict=True):
                labels[places[frozenset(pair)]] = label

        def arranged(name: str, table: Table) -> Table:
            if name not in read:
                note = f"In {name}, genotypes are taken to be in the order {listed(labels)}."
                return table.noting(note)
            values = np.zeros((len(table), len(order)), table.values.dtype)
            # Aa and aA are one genotype, so their counts add.
            np.add.at(
                values.T, [places[frozenset(own)] for own in read[name]], dense(table.values).T
            )
            return replace(table, values=values, columns=tuple(labels))

        return [arranged(name, table) for name, table in tables.items()]


def count_alleles(table: Table, name: str) -> int:
    """Those that the labels name, or without labels as many as give that number of genotypes."""
    if pairs := _pairs(table := _called(table, name), name):
        return len({allele for pair in pairs for allele in pair})
    alleles = isqrt(2 * table.width)
    if alleles * (alleles + 1) != 2 * table.width:
        raise InputError(f"Genotypes number 3, 6, 10 and so on, but {name} has {table.width}.")
    return alleles


def _called(table: Table, name: str) -> Table:
    """Without genotypes that mark a failed call, such as ./. or NN."""
    pairs = _pairs(table, name) or []
    alleles = {allele for pair in pairs for allele in pair}
    lone = alleles - {allele for pair in pairs if pair[0] != pair[1] for allele in pair}
    marks = lone & PLACEHOLDERS - ({"0"} if "1" in alleles else set())  # as in a VCF file
    marks = NO_CALLS | (marks if len(alleles - marks) > 1 else set())
    kept, labels = np.array([marks.isdisjoint(pair) for pair in pairs]), np.array(table.columns)
    if kept.all():
        return table
    table = replace(
        table, values=dense(table.values)[:, kept], columns=tuple(labels[kept].tolist())
    )
    return table.noting(f"Left out of {name} as failed calls: {listed(labels[~kept].tolist())}.")


def _pairs(table: Table, name: str) -> list[Pair] | None:
    """The alleles in each label, unless the labels are not genotypes."""
    labels = [label.strip() for label in table.columns or ()]
    if labels == list(map(str, range(len(labels)))):
        return None
    if len(labels) == 3:  # het beside two homozygotes, M, N and MN, or copies of one allele
        for mixed, a, b in permutations(labels):
            if (
                (mixed, a, b) == ("1", "0", "2")
                or mixed == a + b
                or _is_het(mixed) > _is_het(a + b)
            ):
                return [(a, b) if own == mixed else (own, own) for own in labels]
    pairs = [tuple(re.split(r"\s*[/|:]\s*", own)) if len(own) > 2 else tuple(own) for own in labels]
    strays = [own for own, pair in zip(labels, pairs, strict=True) if len(pair) != 2]
    if strays and any(len(pair) == 2 and pair[0] == pair[1] for pair in pairs):
        raise InputError(f"In {name}, {listed(strays)} is not a genotype such as Aa or 11/12.")
    return None if strays else pairs


def _alleles(inputs: list[list[Pair]], beside_unlabelled: bool) -> list[str]:
    """Sorted, with A before a and 9 before 10, unless one input already lists them in order."""
    first = list(dict.fromkeys(allele for pairs in inputs for pair in pairs for allele in pair))
    in_order = list(map(frozenset, combinations_with_replacement(first, 2)))
    if beside_unlabelled and list(map(frozenset, inputs[0])) == in_order:
        return first
    return sorted(first, key=lambda own: (float(own) if _is_number(own) else np.inf, own))


def _is_het(label: str) -> bool:
    return "het" in label.lower()


def _is_number(allele: str) -> bool:
    return allele.replace(".", "", 1).isdecimal()
