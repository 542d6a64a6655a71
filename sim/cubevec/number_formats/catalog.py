"""The one table of number formats. It drives bytes, conversion chains and the numerics."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema, field_validator, model_validator

from cubevec.arithmetic import ceil_div
from cubevec.errors import suggestion
from cubevec.reading.schema import Count, Spec, Word, canonical

ELEMENT_BITS: Mapping[str, int] = {
    "fp32": 32,
    "tf32": 32,
    "fp16": 16,
    "bf16": 16,
    "fp8_e4m3": 8,
    "fp8_e5m2": 8,
    "fp8_e4m3_fnuz": 8,
    "fp8_e5m2_fnuz": 8,
    "fp6_e2m3": 6,
    "fp6_e3m2": 6,
    "fp4_e2m1": 4,
    "int32": 32,
    "int8": 8,
    "int4": 4,
    "ue8m0": 8,
}

_SCALE_TYPES = [name for name, bits in ELEMENT_BITS.items() if bits >= 8 and not name.startswith("int")]

_ALIASES = {
    "bfloat16": "bf16",
    "float16": "fp16",
    "half": "fp16",
    "f16": "fp16",
    "float32": "fp32",
    "float": "fp32",
    "f32": "fp32",
    "hf32": "tf32",
    "fp8": "fp8_e4m3",
    "e4m3": "fp8_e4m3",
    "e5m2": "fp8_e5m2",
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "float8_e4m3fnuz": "fp8_e4m3_fnuz",
    "float8_e5m2fnuz": "fp8_e5m2_fnuz",
    "fp6": "fp6_e2m3",
    "fp4": "fp4_e2m1",
    "e2m1": "fp4_e2m1",
    "e8m0": "ue8m0",
    "s8": "int8",
    "s4": "int4",
    "s32": "int32",
    "mxfp8_e4m3": "mxfp8",
    "mxfp6_e2m3": "mxfp6",
    "mxfp4_e2m1": "mxfp4",
}


def _known_name(value: object, known: Mapping[str, object]) -> str:
    name = canonical(value).removeprefix("torch.").removeprefix("dt_")
    name = _ALIASES.get(name, name)
    if name not in known:
        raise ValueError(f"'{value}' is not a known number format; {suggestion(name, known)}")
    return name


class NumberFormat(Spec):
    """An element type and, optionally, a scale and a zero point for each block of elements."""

    element: str
    scale: str | None = None
    """The type of each block's scale. Without one, the elements are the values."""
    block_rows: Count = 1
    """Rows (along n) of a weight that share a scale; 0 is all of them."""
    block_cols: Count = 0
    """Elements along k that share a scale; 0 is the whole row."""
    zero_point: bool = False
    """Each block also has a zero point, as wide as an element."""
    tensor_scale: bool = False
    """One more FP32 scale multiplies the whole tensor."""
    scale_rule: Annotated[Literal["floor", "round_up"], Word] = "floor"
    """How a UE8M0 scale is chosen: the OCP rule, or the one that never clips."""

    @field_validator("element", "scale")
    @classmethod
    def _known_element(cls, value: str | None) -> str | None:
        return None if value is None else _known_name(value, ELEMENT_BITS)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.element == "ue8m0":
            raise ValueError("ue8m0 has no sign and no zero, so it can be a scale but not an element")
        if self.scale not in (None, *_SCALE_TYPES):
            raise ValueError(f"{self.scale} cannot be a scale; choose from {', '.join(_SCALE_TYPES)}")
        if self.scale is None and (self.zero_point or self.block_cols or self.block_rows != 1):
            raise ValueError("blocks and zero points need a scale; add one, such as 'scale: fp16'")
        if self.zero_point and self.element not in ("int8", "int4"):
            raise ValueError(f"a zero point needs an int8 or int4 element, not {self.element}")
        if self.scale_rule != "floor" and self.scale != "ue8m0":
            raise ValueError("scale_rule chooses a power of two; add 'scale: ue8m0' or leave it out")
        return self

    @property
    def bits(self) -> int:
        """Bits of one element, without its share of the scales."""
        return ELEMENT_BITS[self.element]

    @property
    def sparse(self) -> bool:
        """Whether it is a SparseFormat."""
        return False

    @property
    def is_quantized(self) -> bool:
        """Whether values need a scale to fit it."""
        return self.scale is not None or self.bits <= 8

    @property
    def block_bits(self) -> int:
        """Bits of one block's scale and zero point."""
        return (ELEMENT_BITS[self.scale] if self.scale else 0) + self.zero_point * self.bits

    @property
    def name(self) -> str:
        """Its name in the table, or a short description."""
        if self in _NAMES:
            return _NAMES[self]
        if self.scale_rule != "floor":
            return f"{self.model_copy(update={'scale_rule': 'floor'}).name}+{self.scale_rule}"
        blocks = f"/{self.block_rows}x{self.block_cols}/{self.scale}" if self.scale else ""
        extras = [key for key in ("zero_point", "tensor_scale") if getattr(self, key)]
        return "+".join([self.element + blocks, *extras])

    @property
    def bits_per_weight(self) -> float:
        """Bits of an element with its share of the scales, in a matrix so large that edges do not count."""
        block_size = self.block_rows * self.block_cols
        return self.bits + (self.block_bits / block_size if block_size else 0.0)

    def block_shape(self, rows: int, cols: int) -> tuple[int, int]:
        """The rows and columns that share a scale in a rows x cols matrix."""
        return self.block_rows or rows, self.block_cols or cols

    def scale_shape(self, rows: int, cols: int) -> tuple[int, int]:
        """The shape of a rows x cols matrix's scales; a ragged last block has its own."""
        block_rows, block_cols = self.block_shape(rows, cols)
        return ceil_div(rows, block_rows), ceil_div(cols, block_cols)

    def stored_bytes(self, rows: int, cols: int) -> int:
        """Bytes of a rows x cols matrix with its scales."""
        scale_rows, scale_cols = self.scale_shape(rows, cols)
        scale_bytes = ceil_div(scale_rows * scale_cols * self.block_bits, 8) + 4 * self.tensor_scale
        return rows * ceil_div(cols * self.bits, 8) + scale_bytes

    def for_activations(self) -> "NumberFormat":
        """Tokens never share a block's scale: 128x128 for weights is 1x128 for activations."""
        return self.model_copy(update={"block_rows": 1}) if self.block_rows > 1 else self


class SparseFormat(NumberFormat):
    """A weight pruned to 2:4. Its sizes count every position along k, kept or not."""

    @staticmethod
    def of(dense: NumberFormat) -> "SparseFormat":
        """Scales belong to the kept values, so a block spans twice as much of k."""
        return SparseFormat(**dense.model_dump() | {"block_cols": 2 * dense.block_cols})

    @property
    def sparse(self) -> bool:
        """Whether it is a SparseFormat."""
        return True

    @property
    def bits(self) -> int:
        """Stored bits for each position, without the metadata."""
        return ELEMENT_BITS[self.element] // 2

    @property
    def name(self) -> str:
        """The dense format's name, marked."""
        return f"{NumberFormat(**self.model_dump() | {'block_cols': self.block_cols // 2}).name} 2:4"

    @property
    def bits_per_weight(self) -> float:
        """Bits for each position, with its share of the scales and the metadata."""
        return super().bits_per_weight + self.metadata.block_bits / self.metadata.block_cols

    @property
    def metadata(self) -> NumberFormat:
        """Metadata travels as scales do: a byte for each 8 positions, or 16 where they are kept in pairs."""
        span = 16 if ELEMENT_BITS[self.element] == 4 else 8
        return NumberFormat(element=self.element, scale="ue8m0", block_cols=span)


_NARROWER = {
    "int8": ("int4",),
    "fp8_e4m3": ("int4", "fp4_e2m1", "fp6_e2m3", "fp6_e3m2"),
    "fp8_e5m2": ("int4", "fp4_e2m1", "fp6_e3m2"),
}


def holds_exactly(container: str, element: str) -> bool:
    """Whether an element type is another, or an 8-bit type that has all of the other's values."""
    return container == element or element in _NARROWER.get(container, ())


def _mx(element: str) -> NumberFormat:
    return NumberFormat(element=element, scale="ue8m0", block_cols=32)


FORMATS: Mapping[str, NumberFormat] = {
    **{element: NumberFormat(element=element) for element in ELEMENT_BITS if element != "ue8m0"},
    "fp8_block": NumberFormat(element="fp8_e4m3", scale="fp32", block_rows=128, block_cols=128),
    "fp8_block_ue8m0": NumberFormat(
        element="fp8_e4m3", scale="ue8m0", block_rows=128, block_cols=128, scale_rule="round_up"
    ),
    "int8_channel": NumberFormat(element="int8", scale="fp32"),
    "int4_channel": NumberFormat(element="int4", scale="fp32"),
    "int8_channel_zp": NumberFormat(element="int8", scale="fp16", zero_point=True),
    "int4_channel_zp": NumberFormat(element="int4", scale="fp16", zero_point=True),
    "int4_g128": NumberFormat(element="int4", scale="fp16", block_cols=128, zero_point=True),
    "int4_g32": NumberFormat(element="int4", scale="fp16", block_cols=32),
    "mxfp8": _mx("fp8_e4m3"),
    "mxfp8_e5m2": _mx("fp8_e5m2"),
    "mxfp6": _mx("fp6_e2m3"),
    "mxfp6_e3m2": _mx("fp6_e3m2"),
    "mxfp4": _mx("fp4_e2m1"),
    "mxint8": _mx("int8"),
    "mxint4": _mx("int4"),
    "nvfp4": NumberFormat(element="fp4_e2m1", scale="fp8_e4m3", block_cols=16, tensor_scale=True),
}
FP32, BF16 = FORMATS["fp32"], FORMATS["bf16"]
_NAMES = {number_format: name for name, number_format in FORMATS.items()}


def find_format(value: Any) -> Any:
    """The format that a name stands for. A mapping spells one out, and is left for the schema."""
    return value if isinstance(value, Mapping | NumberFormat) else FORMATS[_known_name(value, FORMATS)]


def _as_written(number_format: NumberFormat) -> str | dict[str, Any]:
    return _NAMES.get(number_format) or number_format.model_dump(exclude_defaults=True)


Dtype = Annotated[
    NumberFormat,
    BeforeValidator(find_format),
    PlainSerializer(_as_written),
    WithJsonSchema({"anyOf": [{"enum": list(FORMATS)}, {"type": "object", "required": ["element"]}]}),
]
"""A field that holds a number format, written as a name or spelled out."""
