"""Sample spaces in saved files. Each writes its own `header`, and this reads any of them."""

from collections.abc import Callable
from typing import Any

from raostat.data.labels import Numbered
from raostat.spaces.categories import Categories
from raostat.spaces.cells.grid import Cells
from raostat.spaces.records.scoring import Scoring


def restored_space(header: Any, of_records: Callable[[Scoring], Any]) -> Any:
    """The space that wrote a header. A damaged one raises ValueError, LookupError or TypeError.

    Of records a header holds only the variables, which manifolds and monitors each score in
    their own way: ``of_records`` makes the space from all their scores.
    """
    match header:
        case [width, labels, numbered]:
            return Categories(width, labels and (Numbered if numbered else tuple)(labels))
        case {"kind": "records", "variables": variables}:
            return of_records(Scoring.from_header(variables))
    return Cells.from_header(header)
