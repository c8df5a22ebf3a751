"""The lots in the ledger. Any thread or process may call these while the console writes."""

from collections.abc import Iterator
from typing import NamedTuple

from sortline.calibrations.errors import InputError

from ..linefile.line import Line


class Lot(NamedTuple):
    name: str  # "" for the items that belong to no lot
    first_unix_ns: int
    last_unix_ns: int
    items: int


def lots(line: Line) -> list[Lot]:
    """Newest first."""
    return []


def lot_report_html(line: Line, name: str) -> str:
    """A whole page, with inline styles and no script. Raises InputError if there is no such lot."""
    raise InputError(f"there is no lot {name!r}")


def lot_csv(line: Line, name: str) -> Iterator[str]:
    """A row an item. Raises InputError at once if there is no such lot."""
    raise InputError(f"there is no lot {name!r}")
