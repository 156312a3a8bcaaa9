"""What the tables of other programs declare about their own layout."""

import re
from typing import NamedTuple

import numpy as np

from raostat.io.frame import Frame


class Format(NamedTuple):
    """Patterns for the first column names, joined by tabs, and for the first column's cells.

    The group ``key`` is the column that names the lines. The other matched columns are no data.
    """

    title: str
    header: str
    cells: str = ""
    transposed: bool = True


_ANY = r"(?P<key>[^\t]*)"
FORMATS = (
    Format("featureCounts", r"(?P<key>Geneid)\tChr\tStart\tEnd\tStrand\tLength"),
    Format("a feature table", r"(?P<key>#?(OTU|ASV|feature)[ _.-]?ID)"),
    Format("HUMAnN", r"(?P<key>(# )?(Gene Family|Pathway))(?=\t[^\t]*_Abundance)"),
    Format("MetaPhlAn", r"(?P<key>#?clade_name)(\t(NCBI_tax_id|clade_taxid))?"),
    Format("a table of lineages", _ANY + r"(\tNCBI_tax_id)?", r"[kd]__|UN(KNOWN|CLASSIFIED)\Z"),
    Format("a mutation matrix", r"(?P<key>Mutation ?Types?)"),
    Format("a mutation matrix", _ANY, r"\w+\[[ACGT]>[ACGT]\]|[ACGT]{2}>[ACGT]{2}|\d:(Del|Ins):"),
    Format("mothur", r"label\t(?P<key>Group)\tnum(Otus|ASVs)", transposed=False),
)


def declared(frame: Frame) -> tuple[Format, int, list[int]] | None:
    """The format of a table, its key column, and the columns that are not data."""
    columns = list(frame.names)
    header = "\t".join(frame.names[column] for column in columns[:8]) + "\t"
    cells = frame.grid.texts(frame.body[:20], columns[0])
    for known in FORMATS:
        match = re.match(known.header + r"\t", header, re.IGNORECASE)
        if match and all(re.match(known.cells, cell) for cell in cells):
            key = columns[header.count("\t", 0, match.start("key"))]
            return known, key, columns[: match[0].count("\t")]
    return None


def keep_finest_rank(frame: Frame, key: int) -> None:
    """Of lineages such as ``k__Bacteria|p__Firmicutes``, keep those that no other continues."""
    lineages = frame.texts(key)
    if not any("|" in lineage for lineage in lineages):
        return
    listed = set(lineages)
    # Strains, and HUMAnN's shares of each species in a function, need not add up to their parent.
    parts = {
        own
        for own in lineages
        if (parent := own.rpartition("|")[0]) in listed and ("|t__" in own or "__" not in parent)
    }
    parents = {lineage.rpartition("|")[0] for lineage in listed - parts}
    others = np.array([lineage in parents or lineage in parts for lineage in lineages])
    frame.set_aside(others, "the other ranks, which count the same things again")
