"""The CUTLASS profiler's CSV: one row for each kernel and problem."""

from cubevec.importers.tables.cutlass_schedule import read_schedule
from cubevec.importers.tables.matmuls import dtype_name, matmul
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row, RowError

_DTYPES = {"e2m3": "fp6_e2m3", "e3m2": "fp6_e3m2", "u8": "s8", "u4": "s4"}
_TYPED_AT_RUN_TIME = ("f8", "f6", "f4")
_COLUMN_MAJOR = ("column", "col", "n")


def is_header(keys: list[str]) -> bool:
    return {"provider", "runtime"} <= set(keys) and ("operation" in keys or "cta_m" in keys)


def _tensor(record: Record, column: str) -> tuple[str, str]:
    """The element type and the layout of a tensor such as `f16:column`."""
    element, _, layout = record.text(column).lower().partition(":")
    if element in _TYPED_AT_RUN_TIME:
        stated = record.text(f"runtime_input_datatype_{column}").lower()
        if not stated.startswith("e"):
            raise RowError(f"{column.upper()} is {element}; name its type in runtime_input_datatype_{column}")
        element = stated
    element = element.replace("fe", "e")
    return dtype_name(_DTYPES.get(element, element)), layout


def read_row(record: Record) -> Row:
    name, kind = record.text("operation"), record.text("operationkind").lower() or "gemm"
    if "complex" in record.text("gemm_kind").lower():
        kind = record.text("gemm_kind")
    if kind != "gemm":
        return record.row(name=name, other_op=kind, failure=f"{kind} is not a plain GEMM")
    batch, m, n = record.size("batch_count", 1), record.size("m"), record.size("n")
    settings = matmul(batch * m, n, record.size("k"), groups=batch)
    (a_dtype, a_layout), (w_dtype, b_layout) = _tensor(record, "a"), _tensor(record, "b")
    op_class = record.text("op_class").lower()
    if a_dtype == w_dtype == "fp32" and op_class == "tensorop":
        a_dtype = w_dtype = "tf32"
    out_dtype, out_layout = _tensor(record, record.first("d", "c"))
    # B is k x n, so in column-major order each output's weights lie together.
    settings |= {"a_dtype": a_dtype, "w_dtype": w_dtype, "out_dtype": out_dtype}
    settings["w_layout"] = "nk" if b_layout.startswith(_COLUMN_MAJOR) else "kn"
    if record.text("provider").lower() not in ("cublas", "cudnn"):  # those choose their own tiles
        settings |= read_schedule(record, m, n, out_layout in _COLUMN_MAJOR)
    notes = {
        "A is column-major, and is simulated as row-major": a_layout.startswith(_COLUMN_MAJOR),
        "beta is not 0, and the read of C is not simulated": record.value("beta") not in ("", 0),
        "this kernel uses no tensor cores, and is simulated on them": op_class == "simt",
        "the profiler found its result incorrect": record.text("disposition").lower() == "incorrect",
    }
    return record.row(
        settings=settings,
        name=name,
        time_us=record.measure("runtime", scale=1e3) or None,
        notes=tuple(note for note, applies in notes.items() if applies),
    )
