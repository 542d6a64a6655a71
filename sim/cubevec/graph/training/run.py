"""A training run: its batch, how it is laid out over chips, and the rules that a layout must keep."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from cubevec.arithmetic import ceil_div
from cubevec.graph.model.description import Layer, Model
from cubevec.graph.model.shards import tensor_parallel_sizes
from cubevec.graph.model.step import Exchange, ModelStep
from cubevec.hardware.chip import Chip
from cubevec.hardware.links import Ranks
from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.attention.case import Length
from cubevec.ops.matmul.routing import Routing
from cubevec.reading.limits import MAX_RANKS, MAX_STEP_TOKENS, MAX_TRAINING_CHIPS
from cubevec.reading.schema import NonNegative, Size, Spec, Word, whole_number

LAYOUT_KEYS = ("tp", "pp", "vp", "cp", "ep", "micro_batch", "zero", "recompute")


class TrainingRun(Spec):
    """One optimiser step on `chips` chips. Neighbours share `tp`, then `cp`, then the batch, and last `pp`."""

    chips: Annotated[Size, Field(le=MAX_TRAINING_CHIPS)] = 8
    seq_len: Annotated[Length, Field(ge=16)] = 4096
    global_batch: Size
    """Sequences in one step, over all chips."""
    micro_batch: Size = 1
    """Sequences in one forward pass."""
    tp: Ranks = 1
    """Chips that split every weight."""
    pp: Ranks = 1
    """Stages of the pipeline, which split the layers."""
    vp: Ranks = 1
    """A chip's virtual stages. With more than one, the schedule is interleaved."""
    cp: Ranks = 1
    """Chips that split each sequence."""
    ep: Ranks = 1
    """Chips that split the experts."""
    zero: Annotated[int, Field(ge=0, le=3), BeforeValidator(whole_number)] = 1
    """What the copies of a weight share out: 1 the optimiser's state, 2 also the gradients, 3 also the weights."""
    recompute: Annotated[Literal["none", "selective", "full"], Word] = "none"
    """What the backward pass computes again, so that it need not be kept."""
    precision: Annotated[Literal["bf16", "fp8"], Word] = "bf16"
    """What the layers' linears multiply."""
    gradient_dtype: Dtype = FORMATS["bf16"]
    """How gradients are sent. A narrower format compresses them."""
    sequence_parallel: bool = True
    """Between the linears, the `tp` chips split the tokens."""
    fused_attention: bool = True
    """The scores stay on the chip, as in FlashAttention."""
    overlap: bool = True
    """Gradients and weights are sent while the passes run."""
    tp_overlap: bool = True
    """Each tensor-parallel collective runs in bands beside its matmul."""
    expert_exchange: Annotated[Exchange, Word] = "normal"
    routing: Annotated[Routing, Word] = "balanced"
    skew: Annotated[NonNegative, Field(le=10)] = 1.0
    power: Annotated[Literal["burst", "sustained"], Word] = "sustained"

    @property
    def dp(self) -> int:
        """The groups of chips that split the batch."""
        return self.chips // (self.tp * self.cp * self.pp)

    @property
    def micro_batches(self) -> int:
        """Those that each pipeline takes in a step."""
        return self.global_batch // (self.dp * self.micro_batch)

    @property
    def copies(self) -> int:
        """The chips that hold the same part of a weight."""
        return self.dp * self.cp

    @property
    def expert_copies(self) -> int:
        """The same for an expert."""
        return self.copies * self.tp // max(self.tp, self.ep)

    def forward_step(self) -> ModelStep:
        """One micro-batch, on the chips that share their experts."""
        groups = max(1, self.ep // self.tp)
        return ModelStep.model_validate(
            {"batch": self.micro_batch * groups, "q_len": self.seq_len // self.cp, "dp": groups}
            | {key: getattr(self, key) for key in ("tp", "ep", "expert_exchange", "routing", "skew")}
        )


def layers_of_stages(model: Model, stages: int) -> list[tuple[Layer, ...]] | None:
    """Equal shares. If need be, the embedding counts as a layer and the loss as one or two, as in Megatron-LM."""
    for before, after in ((0, 0), (1, 1), (1, 2)):
        slots: list[Layer | None] = [*[None] * before, *model.layers, *[None] * after]
        if len(slots) % stages == 0:
            size = len(slots) // stages
            return [tuple(filter(None, slots[at : at + size])) for at in range(0, len(slots), size)]
    return None


def neighbours(ranks: int, stride: int, chip: Chip) -> int:
    """How many of a group's ranks share a node, where they lie `stride` chips apart."""
    room = ceil_div(chip.links.ranks_per_node, stride) if chip.links else ranks
    return max(size for size in range(1, min(ranks, room) + 1) if ranks % size == 0)


def faults(run: TrainingRun, model: Model) -> Iterator[str]:
    """The ways in which the layout does not divide."""
    if run.chips % (group := run.tp * run.cp * run.pp):
        yield f"tp x cp x pp is {group}, which does not divide the {run.chips} chips"
        return
    if run.tp not in tensor_parallel_sizes(model):
        yield f"tp {run.tp} does not split the attention heads of {model.name} evenly"
    if run.seq_len % (run.cp * (2 if run.cp > 1 else 1)) or run.seq_len // run.cp < 2:
        yield f"cp {run.cp} does not split the {run.seq_len:,} tokens of a sequence into two equal parts each"
    if run.vp > 1 and run.pp == 1:
        yield f"vp {run.vp} needs a pipeline, and pp is 1"
    if not layers_of_stages(model, run.pp * run.vp):
        yield f"pp x vp is {run.pp * run.vp}, which does not divide the {len(model.layers)} layers"
    if run.global_batch % (at_once := run.dp * run.micro_batch):
        yield f"dp {run.dp} x micro_batch is {at_once}, which does not divide global_batch {run.global_batch}"
    elif run.vp > 1 and run.micro_batches % run.pp:
        yield f"an interleaved pipeline needs a multiple of pp {run.pp} micro-batches, not {run.micro_batches}"
    if (run.ep > 1 and model.experts % run.ep) or run.ep > max(1, model.experts):
        yield f"ep {run.ep} does not divide the {model.experts} experts of {model.name}"
    elif (run.copies * run.tp) % run.ep or max(run.ep, run.tp) % min(run.ep, run.tp):
        yield f"ep {run.ep} must divide a stage's {run.copies * run.tp} chips, and be a divisor or a multiple of tp"
    if run.micro_batch * run.seq_len // run.cp > MAX_STEP_TOKENS:
        yield f"a micro-batch may have at most {MAX_STEP_TOKENS:,} tokens on a chip"
    if run.copies > MAX_RANKS:
        yield f"{run.copies:,} chips hold the same weights, and a collective may have at most {MAX_RANKS:,}"
