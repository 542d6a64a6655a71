"""Rows of a table that indices name: summed in bags, or added to."""

import numpy as np

from cubevec.ops.embedding.op import EmbeddingCase
from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import row_wise_op
from cubevec.program.blocks import check_block_count
from cubevec.program.format import Integers
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks


class BagCase(EmbeddingCase):
    """`m` sums, each of `bag` rows of a table."""

    bag: Size
    """The rows in each sum."""

    def bags(self) -> Integers:
        """[member, sum] -> row."""
        return self.model_copy(update={"m": self.m * self.bag}).rows().reshape(self.bag, self.m)

    def title(self) -> str:
        """The operation and its sizes, in a few words."""
        return f"{super().title()}, {self.bag} rows each"


def _bag_reference(case: BagCase, inputs: Arrays) -> Arrays:
    return {"out": inputs["w"][:, case.bags()].sum(axis=1)}


@row_wise_op("embedding_bag", BagCase, _bag_reference)
def embedding_bag(t: TileKernel, case: BagCase) -> None:
    """out[i] = the sum of w[j] over bag i."""
    check_block_count(case.m * case.bag)  # each row is a copy of its own
    table = t.tensor("w", case.vocab, case.n, case.a_dtype)
    out = t.tensor("out", case.m, case.n, case.result_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [table], fp32_copies=2):
        rows = t.gather(case.bags().ravel(), block.rows)
        for cols in block.output_strips():
            total = t.total(block.rows, cols)
            for member in t.loop(case.bag):
                total += t.load(table, rows.stepping(member, case.m), cols)
            block.store(cols, total)


def _scatter_reference(case: EmbeddingCase, inputs: Arrays) -> Arrays:
    out = np.zeros((1, case.vocab, case.n), np.float32)
    np.add.at(out[0], case.rows(), inputs["a"][0])
    return {"out": out}


@row_wise_op("scatter", EmbeddingCase, _scatter_reference)
def scatter(t: TileKernel, case: EmbeddingCase) -> None:
    """out[tokens] += a."""
    check_block_count(case.m)
    a, out = (
        t.tensor("a", case.m, case.n, case.a_dtype),
        t.tensor("out", case.vocab, case.n, case.result_dtype),
    )
    for block in row_blocks(t, (case.m, case.n), out, [a]):
        rows = t.gather(case.rows(), block.rows)
        for cols in block.strips():
            t.store(out, rows, cols, t.load(a, block.rows, cols), add=True)
