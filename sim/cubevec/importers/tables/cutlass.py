"""The CUTLASS profiler's CSV: one row for each kernel and problem."""

import re
from math import prod

from cubevec.importers.tables.matmuls import dtype_name, matmul
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, Settings

_DTYPES = {"fe4m3": "e4m3", "fe5m2": "e5m2", "fe2m1": "e2m1", "u8": "s8", "u4": "s4"}
_SCHEDULE_COLUMNS = {
    "tile_m": "cta_m",
    "tile_n": "cta_n",
    "tile_k": "cta_k",
    "stages": "stages",
    "split_k": "split_k_slices",
    "cluster_m": "cluster_m",
    "cluster_n": "cluster_n",
}
_ORDERS = {"along_m": "column", "along_n": "row"}
_CLUSTER_IN_NAME = re.compile(r"_\d+x\d+x\d+_([1-9]\d?)x([1-9]\d?)x1_")


def is_header(keys: list[str]) -> bool:
    return {"provider", "runtime"} <= set(keys) and ("operation" in keys or "cta_m" in keys)


def _tensor(record: Record, column: str) -> tuple[str, bool]:
    """The element type of a tensor such as `f16:column`, and whether it is column-major."""
    element, _, layout = record.text(column).lower().partition(":")
    return dtype_name(_DTYPES.get(element, element)), layout.startswith(("col", "n"))


def _schedule(record: Record) -> Settings:
    stated = {key: record.size(column, 0, least=0) for key, column in _SCHEDULE_COLUMNS.items()}
    stated["warps"] = prod(record.size(f"warps_{axis}", 0, least=0) for axis in "mnk")
    kernel = record.text("operation").lower()
    if cluster := _CLUSTER_IN_NAME.search(kernel):  # the cluster columns can wrongly read 1
        stated["cluster_m"], stated["cluster_n"] = map(int, cluster.groups())
    schedule: Settings = {key: value for key, value in stated.items() if value}
    if order := _ORDERS.get(record.text("raster_order").lower()):
        schedule["order"] = order
    if "stream_k" in kernel or "streamk" in kernel:
        schedule["stream_k"] = "true"
    return schedule


def read_row(record: Record) -> Row:
    name, kind = record.text("operation"), record.text("operationkind").lower() or "gemm"
    if kind != "gemm":
        return record.row(name=name, other_op=kind, failure=f"{kind} is not a plain GEMM")
    batch = record.size("batch_count", 1)
    settings = matmul(batch * record.size("m"), record.size("n"), record.size("k"), groups=batch)
    (a_dtype, a_by_column), (w_dtype, b_by_column) = _tensor(record, "a"), _tensor(record, "b")
    op_class = record.text("op_class").lower()
    if a_dtype == w_dtype == "fp32" and op_class == "tensorop":
        a_dtype = w_dtype = "tf32"
    out_dtype, _ = _tensor(record, record.first("d", "c"))
    # B is k x n, so in column-major order each output's weights lie together.
    settings |= {"a_dtype": a_dtype, "w_dtype": w_dtype, "out_dtype": out_dtype}
    settings["w_layout"] = "nk" if b_by_column else "kn"
    if record.text("provider").lower() not in ("cublas", "cudnn"):  # those choose their own tiles
        settings |= _schedule(record)
    notes = {
        "A is column-major, and is simulated as row-major": a_by_column,
        "this kernel uses no tensor cores, and is simulated on them": op_class == "simt",
        "the profiler found its result incorrect": record.text("disposition").lower() == "incorrect",
    }
    return record.row(
        settings=settings,
        name=name,
        time_us=record.measure("runtime", scale=1e3) or None,
        notes=tuple(note for note, applies in notes.items() if applies),
    )
