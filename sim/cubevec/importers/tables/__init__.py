"""Tables of cases: our own, and those that profilers and other simulators write."""

from cubevec.importers.tables.read import read_table
from cubevec.importers.tables.table import Row, Table

__all__ = ["Row", "Table", "read_table"]
