"""The settings of matmuls, as every foreign table is turned into them."""

from cubevec.importers.tables.table import RowError, Settings
from cubevec.number_formats.catalog import find_format
from cubevec.reading.limits import MAX_EXPERTS


def matmul(m: int, n: int, k: int, groups: int = 1) -> Settings:
    """`m` rows in all, spread as evenly as they go over `groups` weights."""
    if groups == 1:
        return {"op": "matmul", "m": m, "n": n, "k": k}
    if groups > MAX_EXPERTS:
        raise RowError(f"{groups:,} groups are more than the limit of {MAX_EXPERTS:,}")
    counts = ((group + 1) * m // groups - group * m // groups for group in range(groups))
    return {"op": "grouped_matmul", "m": m, "n": n, "k": k, "group_counts": " ".join(map(str, counts))}


def dtype_name(stated: str) -> str:
    """Our name for another tool's element type."""
    try:
        return str(find_format(stated).name)
    except ValueError:
        raise RowError(f"cubevec has no number format for '{stated:.40}'") from None
