"""The slow paths that a product has fallen on, and the way off each."""

from cubevec.arithmetic import round_up
from cubevec.ops.matmul.alignment import WIDEST_ACCESS_BYTES
from cubevec.ops.matmul.case import ProductCase
from cubevec.ops.matmul.schedule import LoopChoice
from cubevec.tile.keys import OneCoreKeys


def advice_on(case: ProductCase, loop: LoopChoice) -> dict[str, str]:
    """A sentence for each, by its name."""
    keys, advice = loop.keys, {}
    if not isinstance(keys, OneCoreKeys):
        return {}
    if keys.load_bytes or keys.store_bytes:
        advice["unaligned rows"] = _padding(case)
    if keys.spilled_bytes:
        advice["spilled registers"] = (
            f"The result of a {loop.tiles.tile_m}x{loop.tiles.tile_n} tile does not fit the registers of "
            f"{keys.warps} warps, so every step spills part of it to memory. Use more warps or a smaller tile."
        )
    return advice


def _padding(case: ProductCase) -> str:
    types = {"a": case.a_dtype, "w": case.w_dtype, "out": case.out_dtype}
    padded: dict[str, tuple[int, int]] = {}
    for name, (key, size) in case.row_lengths.items():
        bits = types[name].bits
        enough = round_up(size, 8 * WIDEST_ACCESS_BYTES // (bits & -bits))
        if 1 < size < enough:
            padded[key] = max(padded.get(key, (0, 0)), (size, enough))
    changes = " and ".join(f"{key} from {size:,} to {enough:,}" for key, (size, enough) in padded.items())
    return (
        f"Rows do not start on multiples of {WIDEST_ACCESS_BYTES} bytes, so each thread moves only a few bytes "
        f"at a time. Pad {changes}."
    )
