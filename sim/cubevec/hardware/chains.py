"""The vector instructions that turn one number format into another, from what a chip converts natively."""

from cubevec.errors import InputError
from cubevec.hardware.core import VectorUnit
from cubevec.number_formats.catalog import ELEMENT_BITS, NumberFormat

Chain = tuple[str, ...]

_STAND_INS = {"fma": ("mul_fp32", "add_fp32"), "rsqrt": ("div_fp32",), "log": ("exp_fp32",)}


def conversion_chain(vector: VectorUnit, source: str, target: str) -> Chain:
    """The cheapest way between two element types. One without conversions reaches FP16 by bit tricks."""
    source, target = (element.replace("tf32", "fp32") for element in (source, target))
    native = _native_chain(vector, source, target)
    if native is not None:
        return native
    widened, narrowed = _native_chain(vector, source, "fp16"), _native_chain(vector, "fp16", target)
    by_tricks = [element for element, chain in ((source, widened), (target, narrowed)) if chain is None]
    if not vector.soft_widen or any(ELEMENT_BITS[element] > 8 for element in by_tricks):
        raise InputError(
            f"the chip's vector unit cannot convert {source} to {target}; "
            f"add '{source}_to_{target}' to its elements_per_cycle"
        )
    return sum((vector.soft_widen if chain is None else chain for chain in (widened, narrowed)), ())


def dequant_chain(vector: VectorUnit, source: NumberFormat, target: str) -> Chain:
    """Widen, subtract the zero point, multiply by the scale, and convert to `target`."""
    plain = conversion_chain(vector, source.element, target)
    # Bit tricks leave the exponent offset; a scale absorbs that, and otherwise a multiplication does.
    if source.scale is None and _native_chain(vector, source.element, target) is not None:
        return plain
    working = "fp16" if _narrow(target) else target
    if source.scale == "fp32" or f"mul_{working}" not in vector.elements_per_cycle:
        working = "fp32"
    return _scaling_chain(vector, source, working, target)


def dequant_chains(vector: VectorUnit, source: NumberFormat, target: str) -> list[Chain]:
    """The default, then those that scale in another type which has at least the precision of `target`."""
    chains = [dequant_chain(vector, source, target)]
    if source.scale or _native_chain(vector, source.element, target) is None:
        working_types = [target] if target == "fp32" else dict.fromkeys((target, "fp16", "fp32"))
        for working in working_types:
            # Powers of two pass the range of FP16.
            if f"mul_{working}" in vector.elements_per_cycle and (working, source.scale) != ("fp16", "ue8m0"):
                chains.append(_scaling_chain(vector, source, working, target))
    return list(dict.fromkeys(chains))


def _scaling_chain(vector: VectorUnit, source: NumberFormat, working: str, target: str) -> Chain:
    return (
        *conversion_chain(vector, source.element, working),
        *([f"add_{working}"] if source.zero_point else []),
        f"mul_{working}",
        *conversion_chain(vector, working, target),
    )


def largest_chain(target: NumberFormat) -> Chain:
    """From FP32 values to what a block's scale follows from: the largest magnitude, or both extremes."""
    return ("max_fp32", "max_fp32") if target.zero_point else ("max_fp32",)


def quantize_chain(vector: VectorUnit, target: NumberFormat) -> Chain:
    """Multiply FP32 values by the scale's inverse, add the zero point, and narrow."""
    scaling = ("mul_fp32", "add_fp32") if target.zero_point else ("mul_fp32",)
    return (*scaling, *conversion_chain(vector, "fp32", target.element))


def narrowing_chain(vector: VectorUnit, source: NumberFormat, target: NumberFormat) -> Chain:
    """From a value to how it is stored, its scales chosen on the way."""
    if target.scale is None:
        return conversion_chain(vector, source.element, target.element)
    widening = conversion_chain(vector, source.element, "fp32")
    return widening + largest_chain(target) + quantize_chain(vector, target)


def arithmetic_chain(vector: VectorUnit, operation: str) -> Chain:
    """An FP32 operation such as `add`: the chip's instruction for it, or else what stands in for that."""
    name = f"{operation}_fp32"
    return (name,) if name in vector.elements_per_cycle else _STAND_INS.get(operation, (name,))


def _native_chain(vector: VectorUnit, source: str, target: str, seen: Chain = ()) -> Chain | None:
    if source == target:
        return ()
    chains = []
    for name in vector.elements_per_cycle:
        start, _, reached = name.partition("_to_")
        keeps_the_value = reached in (target, "fp32") or (reached == "fp16" and _narrow(source, target))
        if start == source and keeps_the_value and reached not in seen:
            rest = _native_chain(vector, reached, target, (*seen, source))
            if rest is not None:
                chains.append((name, *rest))
    return min(
        chains, key=lambda chain: sum(1 / vector.elements_per_cycle[name] for name in chain), default=None
    )


def _narrow(*elements: str) -> bool:
    return any(ELEMENT_BITS[element] <= 8 for element in elements)
