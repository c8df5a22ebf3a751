"""The lots in the ledger. Any thread or process may call these while the console writes."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ..linefile.line import Line
from .export import csv_text
from .report import report_html
from .store import opened


class Lot(NamedTuple):
    name: str  # "" for the items that belong to no lot
    first_unix_ns: int
    last_unix_ns: int
    items: int


def lots(line: Line) -> list[Lot]:
    """Newest first."""
    with opened(line) as database:
        rows = database.execute(
            "SELECT lot, min(first_unix_ns), max(last_unix_ns), sum(items) FROM spans GROUP BY lot ORDER BY 3 DESC"
        )
        return [Lot(*row) for row in rows]


def lot_report_html(line: Line, name: str) -> str:
    """A whole page, with inline styles and no script. Raises InputError if there is no such lot."""
    return report_html(line, name)


def lot_csv(line: Line, name: str) -> Iterator[str]:
    """A row an item. Raises InputError at once if there is no such lot."""
    text = csv_text(line, name)
    return chain([next(text)], text)
