"""A list of problems, one MxNxK on each line."""

import re

from cubevec.importers.tables.grid import clean, lines_of
from cubevec.importers.tables.matmuls import matmul
from cubevec.importers.tables.table import Row

_SIZE = r"([1-9]\d{0,2}(?:[,_']\d{3}){1,5}|\d{1,18})"
_SHAPE = re.compile(r"\s*[xX*\u00d7]\s*".join([_SIZE] * 3))


def read_shapes(text: str) -> tuple[Row, ...]:
    """The rows from the first shape on. A file that holds no shape has none."""
    rows: list[Row] = []
    for line, written in enumerate(lines_of(text), start=1):
        stated = clean(written.partition("#")[0]).strip('",; \t')
        if shape := _SHAPE.fullmatch(stated):
            m, n, k = (int(re.sub(r"\D", "", size)) for size in shape.groups())
            rows.append(Row(line, stated, matmul(m, n, k)))
        elif stated and (rows or re.match(r"-?[\d.,]+\s*[xX]", stated)):
            rows.append(Row(line, stated, failure=f"'{stated:.40}' is not MxNxK, such as 16x4096x1024"))
    return tuple(rows) if any(row.settings for row in rows) else ()
