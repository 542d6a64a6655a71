"""What must agree for the error of one run to speak for another's."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from cubevec.hardware.style import load_style
from cubevec.ops.case import Case
from cubevec.ops.matmul.alignment import WIDEST_ACCESS_BYTES
from cubevec.program.listing import Listing

_FORMAT_KEYS = ("a_dtype", "w_dtype", "kv_dtype")
_OWN_FORMAT_KEYS: dict[str, tuple[str, ...]] = {"dequant": ("w_dtype",), "cast": ()}
_EXTRAS = {"epilogue": "an epilogue", "w_sparsity": "sparse weights", "window": "a window"}
_HALVES = ("bf16", "fp16")
_SIZE_KEYS = ("m", "n", "k", "q_len", "kv_len", "head_dim", "bytes")
_CLASS_OF_BOUND = {
    "launch": "fixed costs",
    "sync": "fixed costs",
    "cube": "arithmetic",
    "vector": "arithmetic",
}
_CLASS_OF_BOUND |= {"hbm": "hbm", "repeated_misses": "hbm", "latency": "latency", "link": "link"}


class Likeness(NamedTuple):
    """The mechanisms that a run depends on, and its size."""

    kind: str
    bound: str
    time_us: float
    sizes: Mapping[str, int] = {}

    @classmethod
    def of(
        cls, case: Case, schedule: Mapping[str, Any], slow_paths: Iterable[str], bound: str, time_us: float
    ) -> Self:
        """That of a kernel's run."""
        return cls(kernel_kind(case, schedule, slow_paths), bound, time_us, sizes_of(case))

    @property
    def regimes(self) -> tuple[str, str]:
        """Its class of bound with its decade of time, and then without."""
        bound = _CLASS_OF_BOUND.get(self.bound, "copies")
        return f"{bound} from {10.0 ** math.floor(math.log10(self.time_us)):g} us", bound


def sizes_of(case: Case) -> dict[str, int]:
    """Those that change which mechanisms matter when they get small."""
    return {key: size for key in _SIZE_KEYS if isinstance(size := getattr(case, key, None), int)}


def kernel_kind(case: Case, schedule: Mapping[str, Any], slow_paths: Iterable[str] = ()) -> str:
    """What must agree for one kernel's error to speak for another's: op, pipeline, formats and style."""
    keys = _OWN_FORMAT_KEYS.get(case.op, _FORMAT_KEYS)
    formats = [dtype.name for key in keys if (dtype := getattr(case, key, None))]
    if formats and formats[0] in _HALVES and schedule.get("style"):
        # A library that always takes a scale for each channel has one kernel for all these names.
        names = load_style(schedule["style"]).plain_weights
        plain = {name + scales: name for name in names for scales in ("_channel", "_channel_zp")}
        formats = [plain.get(name, name) for name in formats]
    words = [schedule.get("pipeline"), _joined(formats), case.op]
    extras = [said for key, said in _EXTRAS.items() if getattr(case, key, None)]
    if (out := getattr(case, "out_dtype", None)) and out.scale:
        extras.append(f"{out.name} output")
    if getattr(case, "top_k", None) and case.op == "mla_decode":
        extras.append("sparse keys")
    if case.power == "sustained":
        extras.append("sustained power")
    if schedule.get("upcast") not in (None, "bf16", "fp16"):
        extras.append(f"upcast {schedule['upcast']}")
    if getattr(case, "alignment_bytes", WIDEST_ACCESS_BYTES) < WIDEST_ACCESS_BYTES:
        extras.append("unaligned rows")
    if case.op == "matmul" and getattr(case, "batch", 1) > 1:
        extras.append("a batch")
    if getattr(case, "a_layout", None) == "km":
        extras.append("a transposed A")
    extras += [name for name in slow_paths if name not in extras]
    if schedule.get("style"):
        extras.append(f"{schedule['style']} style")
    kind = " ".join(filter(None, words))
    return f"{kind} ({', '.join(extras)})" if extras else kind


def triton_kind(listing: Listing) -> str:
    """The same for a user's Triton kernel."""
    kind = (
        "a Triton kernel with products"
        if any(line.work["cube"] for line in listing.lines)
        else "a Triton kernel"
    )
    if listing.guesses_counts:
        return f"{kind} whose loops depend on unknown data"
    return f"{kind} that spills" if listing.facts.get("spilled_bytes") else kind


def model_kind(products: Iterable[tuple[str, str]], cache: str, ranks: int = 1) -> str:
    """The same for a model, from the formats of its linears' inputs and weights, and of its cache."""
    names = sorted({_joined(pair) for pair in products})
    quantised = [name for name in names if name != _joined(_HALVES)]  # a head or a router is often left wide
    kind = f"{' and '.join(quantised or names)} decoder layer"
    if cache not in _HALVES:
        kind += f" with a cache in {cache}"
    return f"{kind} on several ranks" if ranks > 1 else kind


def _joined(formats: Iterable[str]) -> str:
    """The two 16-bit types take the same time."""
    return " x ".join(dict.fromkeys("bf16/fp16" if name in _HALVES else name for name in formats))
