"""Tables of cases: our own, and those that profilers and other simulators write."""

from cubevec.spec.tables.read import read_table
from cubevec.spec.tables.table import Row, Table

__all__ = ["Row", "Table", "read_table"]
