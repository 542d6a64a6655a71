"""Collectives over several chips, alone or joined to a matmul."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from cubevec.errors import InputError
from cubevec.hardware.links import Ranks
from cubevec.number_formats.catalog import FORMATS, Dtype
from cubevec.ops.case import Case, case_for
from cubevec.ops.matmul.case import MatmulCase
from cubevec.reading.limits import MAX_MESSAGE_BYTES
from cubevec.reading.schema import whole_number

_Group = Annotated[Ranks, Field(ge=2)]


@case_for("all_reduce", "all_gather", "reduce_scatter", "all_to_all")
class CollectiveCase(Case):
    """One collective. Every rank does the same, so one stands for all."""

    ranks: _Group
    bytes: Annotated[int, Field(gt=0, le=MAX_MESSAGE_BYTES), BeforeValidator(whole_number)]
    """One rank's buffer for all_reduce and all_to_all; the gathered size for the other two."""
    ranks_per_node: Ranks | None = None
    """How many of the ranks share a node. Default: as many as fit."""
    a_dtype: Dtype = FORMATS["bf16"]
    """What a reduction adds."""

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{self.op} of {self.bytes:,} bytes over {self.ranks} ranks"


@case_for("matmul_all_reduce", "matmul_reduce_scatter", "all_gather_matmul")
class DistributedMatmulCase(MatmulCase):
    """One rank's m x n x k product, with the collective that sums its result or gathers its A."""

    ranks: _Group
    ranks_per_node: Ranks | None = None
    """How many of the ranks share a node. Default: as many as fit."""

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{super().title()}, on each of {self.ranks} ranks"

    def band(self, rows: int) -> MatmulCase:
        """The product of so many of its rows."""
        return self.model_copy(update={"op": "matmul", "m": rows})

    def collective(self, rows: int) -> CollectiveCase:
        """The communication for so many of its rows."""
        gathers = self.op == "all_gather_matmul"
        dtype, cols = self.out_dtype, self.n // (2 if "swiglu" in self.epilogue else 1)
        if gathers:
            dtype, cols = FORMATS["bf16"] if self.quantize_a else self.a_dtype, self.k
        size_bytes = dtype.for_activations().stored_bytes(rows, cols)
        if size_bytes > MAX_MESSAGE_BYTES:
            raise InputError(
                f"m: {rows:,} rows are a message of {size_bytes:,} bytes, above the limit of "
                f"{MAX_MESSAGE_BYTES:,}; lower the sizes"
            )
        return CollectiveCase(
            op="all_gather" if gathers else self.op.removeprefix("matmul_"),
            ranks=self.ranks,
            ranks_per_node=self.ranks_per_node,
            bytes=size_bytes,
            a_dtype=self.out_dtype,
        )
