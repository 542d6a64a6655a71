"""Following the types through a stated chain of vector instructions, by what their names say."""

from cubevec.hardware.chains import Chain
from cubevec.number_formats.catalog import ELEMENT_BITS, NumberFormat

_MULTIPLICATIONS, _ADDITIONS = ("mul_", "fma_"), ("add_", "sub_", "fma_")
_BIT_TRICKS = ("shift", "and", "or", "xor", "permute")
_SAME_EXPONENT = (("fp8_e5m2", "fp16"), ("bf16", "fp32"))
_WIDTHS = {**ELEMENT_BITS, "int16": 16}


def chain_fault(chain: Chain, source: NumberFormat, target: str) -> str | None:
    """Why a chain does not lead from `source` to `target`, if it does not."""
    held: str | None = source.element  # None: bits, which the next instruction may read as its own type
    for name in chain:
        first, _, last = name.partition("_to_")
        operation, _, operand = name.partition("_")
        reads = first if last else operand
        if reads in _WIDTHS:
            as_code = held is not None and reads.startswith("int") and _WIDTHS[held] <= _WIDTHS[reads] <= 8
            if held not in (None, reads) and not (last and as_code):
                return f"{name} reads {reads}, but is given {held}"
            held = last if last in _WIDTHS else None if last else reads
        elif operation in _BIT_TRICKS or not operand.isdigit():
            held = None  # also after an instruction whose name has no type
    if held != target.replace("tf32", "fp32") and held is not None:
        return f"it ends in {held}, not {target}"
    if source.scale and not any(name.startswith(_MULTIPLICATIONS) for name in chain):
        return "nothing in it multiplies by the scale"
    if source.zero_point and not any(name.startswith(_ADDITIONS) for name in chain):
        return "nothing in it subtracts the zero point"
    only_bits = all(name.startswith((*_BIT_TRICKS, "transpose")) for name in chain)
    if only_bits and held is None and (source.element, target) not in _SAME_EXPONENT:
        return f"moving the bits of {source.element} does not make a value of {target}"
    return None
