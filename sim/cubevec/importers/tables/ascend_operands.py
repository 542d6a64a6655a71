"""A profiled Ascend kernel: its type, and the shapes and types of its operands."""

import re
from typing import NamedTuple

from cubevec.importers.tables.matmuls import dtype_name
from cubevec.importers.tables.table import RowError, Settings

_SHAPE = re.compile(r"[1-9]\d{0,11}(\s*,\s*[1-9]\d{0,11}){0,8}")
_DTYPES = {"float8_e4m3": "fp8_e4m3", "float4_e2m1": "fp4_e2m1", "uint8": "int8"}
_FLOATS = ("fp32", "fp16", "bf16")


class ProfiledTensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    fractal: bool


class Operands(NamedTuple):
    """A kernel's inputs or outputs, as the profile lists them."""

    side: str
    shapes: str
    data_types: str
    formats: str

    def dtypes(self) -> list[str]:
        return [dtype.removeprefix("dt_") for dtype in _parts(self.data_types)]

    def tensor(self, index: int) -> ProfiledTensor:
        """A scalar has a type and an empty shape. A profile without shapes has neither."""
        stated, dtype, layout = (
            "".join(parts[index : index + 1])
            for parts in (_parts(self.shapes), self.dtypes(), _parts(self.formats))
        )
        if not _SHAPE.fullmatch(stated := stated or ("1" if dtype else "")):
            raise RowError(
                f"{self.side} {index + 1} has no usable shape; profile at level 1, which records shapes"
            )
        shape = tuple(map(int, stated.split(",")))
        if "nz" in layout and len(shape) >= 4:
            *batch, col_blocks, row_blocks, rows, cols = shape
            shape = (*batch, row_blocks * rows, col_blocks * cols)
        return ProfiledTensor(shape, _DTYPES.get(dtype, dtype), "nz" in layout)


class ProfiledKernel(NamedTuple):
    """All that the calls of one case have in common."""

    op_type: str
    on_cpu: bool
    allows_hf32: bool
    inputs: Operands
    outputs: Operands


class KernelCase(NamedTuple):
    """As the fields of a Row."""

    settings: Settings
    notes: tuple[str, ...] = ()
    failure: str | None = None
    other_op: str | None = None


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in cell.replace('"', "").lower().split(";")]


def float_type(*tensors: ProfiledTensor) -> str:
    dtypes = {dtype_name(tensor.dtype) for tensor in tensors}
    if len(dtypes) > 1 or not dtypes.issubset(_FLOATS):
        raise RowError(f"it is simulated on floats of one type, not on {' and '.join(sorted(dtypes))}")
    return dtypes.pop()
