"""The schedule keys as users write them: flat, and all optional.

An op turns them into a typed schedule of its own keys and its backend's, and reports that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from cubevec.reading.schema import Size, Spec, Word

Pipeline = Literal["native", "serial", "overlapped", "fused", "slabs", "planes"]
Slots = Annotated[Size, Field(le=64)]


def _words(value: Any) -> Any:
    """A list, or its items in one string, as a table's cell holds them."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[tuple[Annotated[str, Word], ...], BeforeValidator(_words)]


class Schedule(Spec):
    """Every key is optional. A result's schedule has each key that its kernel used."""

    style: Annotated[str, Word] | None = None
    """Who wrote the kernel: `cann`, `catlass`, `chitu`, `cublas`, `triton`, ... Default: the chip's library."""
    pipeline: Annotated[Pipeline, Word] | None = None
    """How quantised weights reach the cube."""

    tile_m: Size | None = None
    """The rows of a tile in L1 or shared memory. In attention, the queries' rows."""
    tile_n: Size | None = None
    """Its columns. In attention, the keys."""
    tile_k: Size | None = None
    """Its depth."""
    stages: Slots | None = None
    """Buffers of the L1 or shared-memory tile."""
    l0_m: Size | None = None
    """With `l0_n` and `l0_k`, the part of that tile which the cube takes at once on Ascend."""
    l0_n: Size | None = None
    """The columns of that part."""
    l0_k: Size | None = None
    """Its depth."""
    l0_stages: Slots | None = None
    """Buffers of the L0 tile."""
    accumulators: Slots | None = None
    """Buffers of the result tile. In attention, the tiles of scores in flight."""

    order: Annotated[str, Word] | None = None
    """The order of blocks: `row` (along n), `column` (down m), `banded` (Triton's GROUP_M), `swizzle_m` and
    `swizzle_n` (CATLASS's directions 0 and 1), or `diagonal` (Chitu's windows)."""
    band: Size | None = None
    """The tiles across a band of that order."""
    split_k: Size | None = None
    """The parts that K, or attention's keys, are cut into. Once a tile is stated, it defaults to 1."""
    stream_k: bool | None = None
    """Share out the last, incomplete wave of blocks evenly along K."""
    cores: Size | None = None
    """How many are used."""
    warps: Slots | None = None
    """Of a block on a GPU."""
    blocks_per_core: Slots | None = None
    """The blocks that a GPU's core holds at once."""
    cluster_m: Slots | None = None
    """With `cluster_n`, the cores of a GPU that receive one load together."""
    cluster_n: Slots | None = None
    """Those that lie side by side along n."""
    persistent: bool | None = None
    """Blocks are dealt beforehand, and each core loops over its own."""
    swap_operands: bool | None = None
    """The weights take the cube's m side, which wastes less of it on few tokens."""
    preload: bool | None = None
    """Load the next block's first tiles during this block's last."""
    shuffle_k: bool | None = None
    """Start each core at another K."""
    unit_flag: bool | None = None
    """Store a result while the cube starts the next block in the same buffer."""

    dequant_rows: Size | None = None
    """With `dequant_cols`, the block of the stored weight that one vector core converts."""
    dequant_cols: Size | None = None
    """The columns of that block."""
    dequant_transfer_rows: Size | None = None
    """With `dequant_transfer_cols`, what one transfer moves of that block."""
    dequant_transfer_cols: Size | None = None
    """The columns that one transfer moves."""
    dequant_stages: Slots | None = None
    """Buffers for those transfers, and for any token-wise op."""
    dequant_order: Annotated[Literal["row", "column"], Word] | None = None
    """The order in which those blocks are dealt."""
    dequant_experts: Annotated[Literal["active", "all"], Word] | None = None
    """Which experts are converted. `all` needs `pipeline: serial`."""
    dequant_chain: Words | None = None
    """The vector instructions that dequantise, by their names in the chip file. They must lead from the stored format
    to the cube's, and apply its scale and zero point."""
    transpose_weights: Annotated[Literal["never", "at_load", "every_call"], Word] | None = None
    """Turn the stored weight between `nk` and `kn` before it is dequantised."""
    workspace_slots: Slots | None = None
    """With `overlapped`, the panels in flight."""
    panel_k: Size | None = None
    """The depth of the panel that one workspace slot holds."""

    cast_on: Annotated[Literal["store", "vector"], Word] | None = None
    """Where the result is converted. Default: `store`, on its way out, where the chip can."""
    upcast: Annotated[Literal["bf16", "fp16", "fp8_e4m3", "auto"], Word] | None = None
    """The type that an emulated format is widened to. `auto` is FP8 where `weights_file` proves it exact."""
    fuse_epilogue: bool | None = None
    """Run the epilogue's steps on each tile as it is finished, and not as a kernel each."""
    l2_bypass: Words | None = None
    """The tensors that skip L2, such as `[w]`. A result's `tensor_bytes` names them all."""

    algorithm: Annotated[str, Word] | None = None
    """Of a collective: ring, tree, recursive_doubling, halving_doubling, direct, in_switch or hierarchical."""
    protocol: Annotated[str, Word] | None = None
    """How a collective's steps signal their data: one of the chip's `links.protocols`."""
    chunks: Slots | None = None
    """The row bands of a distributed matmul, each sent while the next is multiplied. Default: the best of 1, 2, 4."""
    link_cores: Size | None = None
    """The cores that drive the links."""

    def with_defaults(self, **defaults: Any) -> Self:
        """This schedule, with `defaults` for the keys that it leaves out."""
        return self.model_copy(
            update={key: value for key, value in defaults.items() if getattr(self, key) is None}
        )

    def only(self, *keys: str) -> Self:
        """This schedule without any other key."""
        return self.model_copy(update={key: None for key in type(self).model_fields if key not in keys})

    def stated(self) -> dict[str, Any]:
        """The keys that have a value, as a case file would hold them."""
        return self.model_dump(mode="json", exclude_none=True)


def flattened(*typed: Any) -> Schedule:
    """The keys that a kernel used, from the dataclasses of its op's and its backend's schedules."""
    return Schedule.model_construct(**dict(key for part in typed for key in _keys_of(part)))


def _keys_of(typed: Any) -> Iterator[tuple[str, Any]]:
    for name, value in vars(typed).items():
        if is_dataclass(value):
            yield from _keys_of(value)
        elif name in Schedule.model_fields and value is not None:
            yield name, value


def heeded_keys(stated: Schedule, used: Mapping[str, Any]) -> set[str]:
    """The stated keys that a kernel used. A pipeline is not, where there is nothing to convert."""
    keys = stated.stated().keys() & used.keys()
    return keys - {"pipeline"} if used.get("pipeline") == "native" != stated.pipeline else keys
