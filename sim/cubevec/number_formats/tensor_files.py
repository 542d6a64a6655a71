"""Tensors in .npy and .safetensors files. Only the piece that is asked for is read, and no code is run."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from cubevec.arithmetic import Floats, ceil_div
from cubevec.errors import InputError, suggestion
from cubevec.number_formats.blocks import Pair, blocks_touched
from cubevec.number_formats.catalog import FORMATS, NumberFormat
from cubevec.number_formats.elements import as_floats, decode, element_info
from cubevec.number_formats.packing import unpack_codes
from cubevec.number_formats.pieces import LazyTensor
from cubevec.number_formats.quantize import apply_scales

_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_NAMES_LISTED = 12
_SAFETENSORS_ELEMENTS = {
    "F32": "fp32",
    "F16": "fp16",
    "BF16": "bf16",
    "F8_E4M3": "fp8_e4m3",
    "F8_E5M2": "fp8_e5m2",
    "F8_E4M3FNUZ": "fp8_e4m3_fnuz",
    "F8_E5M2FNUZ": "fp8_e5m2_fnuz",
    "F8_E8M0": "ue8m0",
}
_SAFETENSORS_PLAIN = {"F64": "<f8", "I8": "i1", "U8": "u1", "I16": "<i2", "I32": "<i4", "I64": "<i8"}


@dataclass(frozen=True)
class _Stored:
    """Where an array lies in a file."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    element: str | None = None
    """Set where `dtype` holds codes."""
    order: Literal["C", "F"] = "C"

    @property
    def type_name(self) -> str:
        return self.element or self.dtype.name

    def checked(self, source: str) -> "_Stored":
        if min(self.shape, default=1) <= 0:
            raise InputError(f"{source}: holds no values (its shape is {self.shape})")
        end = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if (size := self.path.stat().st_size) < end:
            raise InputError(f"{source}: the file is cut short at {size:,} of {end:,} bytes; copy it again")
        return replace(self, shape=self.shape or (1,))

    def raw(self, rows: range, cols: range) -> NDArray[Any]:
        # Mapped anew each time, so that pages already read do not pile up in this process.
        array = np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)
        if self.order == "F" and array.ndim > 2:
            return np.array(array[..., cols.start : cols.stop][np.unravel_index(rows, self.shape[:-1])])
        matrix = array.reshape(-1, self.shape[-1])
        return np.array(matrix[rows.start : rows.stop, cols.start : cols.stop], order="C")

    def read(self, rows: range, cols: range) -> Floats:
        raw = self.raw(rows, cols)
        return decode(raw, self.element) if self.element else as_floats(raw)


def open_tensor(path: Path, name: str | None = None) -> LazyTensor:
    """The tensor in a file; `name` picks one of several. Quantised weights are read with their scales."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a file; name one .npy or .safetensors file")
        with path.open("rb") as file:
            start = file.read(9)
            file.seek(0)
            if start.startswith(npy_format.MAGIC_PREFIX):
                if name is not None:
                    raise InputError(f"{path}: a .npy file holds one unnamed tensor; leave out '{name}'")
                stored = _npy_array(path, file).checked(str(path))
                return LazyTensor(path.name, stored.shape, stored.type_name, stored.read)
            if start[8:] == b"{":
                return _Safetensors(path, file).tensor(name)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, SyntaxError, TokenError):
        raise InputError(f"{path}: its header is damaged; save or copy the file again") from None
    if start.startswith(b"version h"):
        raise InputError(f"{path}: only a Git LFS pointer; fetch the data with 'git lfs pull'")
    raise InputError(f"{path}: not a .npy or .safetensors file; save the tensor with numpy.save")


def _npy_array(path: Path, file: BinaryIO) -> _Stored:
    is_first_version = npy_format.read_magic(file) == (1, 0)
    read_header = npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    stored = _Stored(path, file.tell(), shape, dtype, order="F" if is_fortran else "C")
    if dtype == np.dtype("V2"):  # how numpy.save writes bfloat16
        return replace(stored, dtype=np.dtype("<u2"), element="bf16")
    if dtype.kind not in "fiu":
        raise InputError(f"{path}: holds {dtype}, not real numbers; save it as float32, or as .safetensors")
    return stored


class _Safetensors:
    """A file's header. The safetensors package cannot give NumPy its FP8 tensors."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        header_bytes = int.from_bytes(file.read(8), "little")
        if header_bytes > _MAX_HEADER_BYTES:
            raise ValueError("header too long")
        self.path = path
        self.data_offset = 8 + header_bytes
        self.entries: dict[str, Mapping[str, Any]] = json.loads(file.read(header_bytes))
        self.entries.pop("__metadata__", None)

    def tensor(self, name: str | None) -> LazyTensor:
        name = self._only_weight() if name is None else name
        if name not in self.entries:
            many = len(self.entries) > _NAMES_LISTED
            hint = suggestion(name, self.entries)
            hint = self._listing() if many and hint.startswith("choose") else hint
            raise InputError(f"{self.path}: no tensor is named '{name}'; {hint}")
        stored, scales_name = self._array(name), self._scales_name(name)
        if scales_name and stored.type_name == "uint8" and self.entries[scales_name]["dtype"] == "U8":
            return self._mxfp4(name, stored, self._array(scales_name))
        has_zero_points = f"{name}_zero_point" in self.entries
        if has_zero_points or name.endswith(("qweight", "_packed")) or (scales_name and _is_bytes(stored)):
            raise InputError(f"{self.path}: '{name}' is packed or has zero points; use the 16-bit weights")
        if scales_name is None:
            return LazyTensor(name, stored.shape, stored.type_name, stored.read)
        return self._scaled(name, stored, self._array(scales_name))

    def _weights(self) -> list[str]:
        scales = {self._scales_name(name) for name in self.entries}
        return [name for name in self.entries if name not in scales]

    def _only_weight(self) -> str:
        weights = self._weights()
        matrices = [name for name in weights if len(self.entries[name]["shape"]) > 1] or weights
        if not matrices:
            raise InputError(f"{self.path}: holds no tensors")
        if len(matrices) > 1:
            raise InputError(f"{self.path}: holds several tensors; {self._listing()}")
        return matrices[0]

    def _listing(self) -> str:
        names = sorted(self._weights(), key=lambda name: -math.prod(self.entries[name]["shape"]))
        lines = [f"  {name}  {self.entries[name]['shape']}" for name in names[:_NAMES_LISTED]]
        rest = [f"  and {len(names) - _NAMES_LISTED:,} more"] if len(names) > _NAMES_LISTED else []
        return "\n".join(["name one with --tensor:", *lines, *rest])

    def _scales_name(self, name: str) -> str | None:
        if self.entries[name]["dtype"] in ("F64", "F32", "F16", "BF16"):
            return None
        candidates = f"{name}_scale_inv", f"{name}_scale", f"{name.removesuffix('blocks')}scales"
        return next((candidate for candidate in candidates if candidate in self.entries), None)

    def _array(self, name: str) -> _Stored:
        entry, source = self.entries[name], f"{self.path}: {name}"
        element = _SAFETENSORS_ELEMENTS.get(entry["dtype"])
        if element is None and entry["dtype"] not in _SAFETENSORS_PLAIN:
            raise InputError(f"{source}: cannot read {entry['dtype']} values; save it as F32 or BF16")
        dtype = element_info(element).code_dtype if element else np.dtype(_SAFETENSORS_PLAIN[entry["dtype"]])
        (start, end), shape = entry["data_offsets"], tuple(entry["shape"])
        whole = all(type(number) is int and number >= 0 for number in (start, *shape))
        if not whole or end - start != math.prod(shape) * dtype.itemsize:
            raise ValueError("offsets and shape disagree")
        stored = _Stored(self.path, self.data_offset + start, shape, dtype.newbyteorder("<"), element)
        return stored.checked(source)

    def _scaled(self, name: str, stored: _Stored, scales: _Stored) -> LazyTensor:
        if _is_bytes(scales):
            scales = replace(scales, element="ue8m0")
        if scales.shape == stored.shape[: len(scales.shape)] and len(scales.shape) < len(stored.shape):
            scales = replace(scales, shape=(*scales.shape, 1))  # one for each channel or expert
        block_cols = _block_length(stored.shape[-1], scales.shape[-1])
        block_rows = _block_rows(stored.shape[:-1], scales.shape[:-1])
        if not block_rows or not block_cols:
            raise InputError(f"{self.path}: {name}: scales of shape {scales.shape} do not fit {stored.shape}")
        blocks = NumberFormat(element="fp32", scale="fp32", block_rows=block_rows, block_cols=block_cols)

        def read(rows: range, cols: range) -> Floats:
            return _times_scales(blocks, stored.read(rows, cols), scales, (rows.start, cols.start))

        return LazyTensor(name, stored.shape, f"{stored.type_name} with scales", read)

    def _mxfp4(self, name: str, stored: _Stored, scales: _Stored) -> LazyTensor:
        """Two codes a byte and a UE8M0 byte for 32 of them; the bytes may be shaped [..., blocks, 16]."""
        shape = (*scales.shape[:-1], scales.shape[-1] * 32)
        if math.prod(shape) != 2 * math.prod(stored.shape):
            raise InputError(f"{self.path}: {name}: scales of shape {scales.shape} do not fit MXFP4 blocks")
        packed, exponents = (
            replace(stored, shape=(*shape[:-1], shape[-1] // 2)),
            replace(scales, element="ue8m0"),
        )

        def read(rows: range, cols: range) -> Floats:
            skipped = cols.start % 2
            row_bytes = packed.raw(rows, range(cols.start // 2, ceil_div(cols.stop, 2)))
            elements = decode(unpack_codes(row_bytes, 4, skipped + len(cols))[:, skipped:], "fp4_e2m1")
            return _times_scales(FORMATS["mxfp4"], elements, exponents, (rows.start, cols.start))

        return LazyTensor(name, shape, "mxfp4", read)


def _is_bytes(stored: _Stored) -> bool:
    return stored.type_name == "uint8"


def _block_length(length: int, blocks: int) -> int | None:
    """A file does not state its block size. Only the usual ones are taken to leave a ragged last block."""
    usual = next((block for block in (128, 32) if ceil_div(length, block) == blocks), None)
    return usual or (length // blocks if length % blocks == 0 else None)


def _block_rows(rows: tuple[int, ...], scale_rows: tuple[int, ...]) -> int | None:
    """Stacked matrices (experts) are read as one, so their blocks must not be ragged along the rows."""
    total, blocks = math.prod(rows), math.prod(scale_rows)
    if len(rows) < 2:
        return _block_length(total, blocks)
    if len(scale_rows) == len(rows) and scale_rows[-1] > 1:
        block = _block_length(rows[-1], scale_rows[-1])
        return block if block and block * blocks == total else None
    return total // blocks if total % blocks == 0 else None


def _times_scales(blocks: NumberFormat, elements: Floats, scales: _Stored, corner: Pair) -> Floats:
    along = list(zip(corner, elements.shape, (blocks.block_rows, blocks.block_cols), strict=True))
    touched = [blocks_touched(block, length, start) for start, length, block in along]
    offset = corner[0] % blocks.block_rows, corner[1] % blocks.block_cols
    return apply_scales(blocks, elements, scales.read(*touched), offset=offset)
