"""The ops that every part of a layer is made of, as the settings of cases."""

from typing import Any, NamedTuple

from cubevec.errors import InputError
from cubevec.graph.model.description import Linear
from cubevec.importers.models.job import ModelJob
from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.matmul.case import MatmulCase
from cubevec.ops.matmul.operand_types import operand_types

_FOR_COLLECTIVES = ("algorithm", "protocol", "link_cores")
_FOR_QUANTISED = ("pipeline", "upcast", "dequant_", "transpose_weights", "workspace_slots", "panel_k")


class Op(NamedTuple):
    """One kernel call of a step."""

    name: str
    settings: dict[str, Any]
    """Its case, without the chip."""


class Busiest(NamedTuple):
    """The ops of each rank that may be the slowest. The others wait for it."""

    ranks: list[list[Op]]


Work = list[Op | Busiest]


class OpWriter:
    """Makes the ops of one rank, and keeps notes on what it had to assume."""

    def __init__(self, job: ModelJob) -> None:
        self.job, self.step, self.model = job, job.step, job.shard
        self.tokens, self.hidden, self.dtype = job.step.tokens, job.model.hidden, job.model.dtype
        self.notes: list[str] = []

    def vector(self, name: str, op: str, rows: int, cols: int, **keys: Any) -> Op:
        """A token-wise op. It finds its input where the op before left it: in L2, as far as that fits."""
        return Op(name, {"op": op, "m": rows, "n": cols, "a_dtype": self.dtype, "l2": "warm", **keys})

    def produce(self, name: str, op: str, rows: int, reader: Linear, **keys: Any) -> list[Op]:
        """A token-wise op whose result is the input of `reader`, in the type that this multiplies."""
        if self.step.fuse:
            return [self.vector(name, op, rows, reader.k, out_dtype=self.input_type(reader), **keys)]
        return [self.vector(name, op, rows, reader.k, **keys), *self.quantise(reader, rows)]

    def quantise(self, reader: Linear, rows: int) -> list[Op]:
        """The op that quantises a linear's input, if it needs one."""
        wanted = self.input_type(reader)
        if wanted == self.dtype:
            return []
        return [self.vector(f"{label(reader)}.quantize", "quantize", rows, reader.k, out_dtype=wanted)]

    def matmul(self, linear: Linear, rows: int | tuple[int, ...], *epilogue: str) -> Op:
        """A linear on so many rows, or on so many for each of its weights."""
        sizes = {"op": "matmul", "m": rows}
        if isinstance(rows, tuple):
            sizes = {"op": "grouped_matmul", "group_counts": rows}
        types = {"a_dtype": self.input_type(linear), "w_dtype": linear.w_dtype, "out_dtype": self.dtype}
        settings: dict[str, Any] = {
            **sizes,
            "n": linear.n,
            "k": linear.k,
            **types,
            "w_layout": self.step.w_layout,
        }
        if steps := ["bias"] * linear.bias + list(epilogue):
            settings["epilogue"] = steps
        return Op(label(linear), settings | self._matmul_schedule(linear))

    def summed_matmul(self, linear: Linear) -> list[Op]:
        """A linear whose inputs are split over the tensor-parallel ranks, and the sum of their results."""
        product, step = self.matmul(linear, self.tokens), self.step
        if step.tp == 1 or step.chunks == 1:
            return [product, *self.all_reduce(f"{product.name}.all_reduce")]
        joined = {"op": "matmul_all_reduce", "ranks": step.tp, "chunks": step.chunks}
        return [Op(f"{product.name}+all_reduce", product.settings | joined | self._collective_schedule())]

    def all_reduce(self, name: str) -> list[Op]:
        """The sum of the hidden states over the tensor-parallel ranks."""
        size = self.dtype.stored_bytes(self.tokens, self.hidden)
        ops = self.collective(name, "all_reduce", self.step.tp, size)
        return [Op(op.name, op.settings | self._collective_schedule()) for op in ops]

    def collective(self, name: str, op: str, ranks: int, size_bytes: int) -> list[Op]:
        """A collective over neighbouring chips, unless there is only one."""
        settings = {"op": op, "ranks": ranks, "bytes": size_bytes, "a_dtype": self.dtype, "l2": "warm"}
        return [Op(name, settings)] * (ranks > 1)

    def input_type(self, linear: Linear) -> NumberFormat:
        """The checkpoint's activation type where the cube multiplies it, and otherwise the model's own."""
        wanted = linear.a_dtype
        if wanted == self.dtype or self._multiplies(linear):
            return wanted
        self.notes.append(
            f"the cube does not multiply {wanted.name} activations by {linear.w_dtype.name} weights "
            f"here, so activations stay {self.dtype.name} and the weights are converted on every call"
        )
        return self.dtype

    def _multiplies(self, linear: Linear) -> bool:
        schedule = self.job.schedule
        types = {"a_dtype": linear.a_dtype, "w_dtype": linear.w_dtype}
        case = MatmulCase.model_validate({"op": "matmul", "m": 1, "n": linear.n, "k": linear.k, **types})
        try:
            left, _ = operand_types(case.model_copy(update={"schedule": schedule}), self.job.chip, schedule)
        except InputError:
            return False
        return left.multiplied.bits <= max(8, linear.a_dtype.bits)

    def _matmul_schedule(self, linear: Linear) -> dict[str, Any]:
        idle = _FOR_COLLECTIVES + _FOR_QUANTISED * (linear.w_dtype == self.dtype)
        return {key: value for key, value in self.job.schedule.stated().items() if not key.startswith(idle)}

    def _collective_schedule(self) -> dict[str, Any]:
        return self.job.schedule.only(*_FOR_COLLECTIVES).stated()


def label(linear: Linear) -> str:
    """A linear's name in results, as overrides write it."""
    in_experts = linear.group in ("experts", "shared_experts")
    return f"{linear.group}.{linear.name}" if in_experts else linear.name
