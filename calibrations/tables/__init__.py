"""Tables of spectra: reading them as people save them, and writing results."""

from .read import read_table
from .table import Table
from .write import write_csv

__all__ = ["Table", "read_table", "write_csv"]
