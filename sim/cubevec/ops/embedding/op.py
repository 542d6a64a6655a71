"""Each token's row of a table."""

import numpy as np

from cubevec.arithmetic import GOLDEN_SHARE
from cubevec.ops.references import Arrays
from cubevec.ops.row_wise import TokenwiseCase, row_wise_op
from cubevec.program.blocks import check_block_count
from cubevec.program.format import Integers
from cubevec.reading.schema import Size
from cubevec.tile.language import TileKernel
from cubevec.tile.rows import row_blocks


class EmbeddingCase(TokenwiseCase):
    """`m` rows, gathered from a table."""

    vocab: Size
    """The table's rows. The tokens are spread evenly over them."""

    def rows(self) -> Integers:
        """The row of each token."""
        return (np.arange(self.m) * GOLDEN_SHARE % 1 * self.vocab).astype(np.int64)


def reference(case: EmbeddingCase, inputs: Arrays) -> Arrays:
    """The plain formula."""
    return {"out": inputs["w"][:, case.rows()]}


@row_wise_op("embedding", EmbeddingCase, reference)
def embedding(t: TileKernel, case: EmbeddingCase) -> None:
    """out = w[tokens]."""
    check_block_count(case.m)  # each row is a copy of its own
    table = t.tensor("w", case.vocab, case.n, case.a_dtype)
    out = t.tensor("out", case.m, case.n, case.result_dtype)
    for block in row_blocks(t, (case.m, case.n), out, [table]):
        rows = t.gather(case.rows(), block.rows)
        for cols in block.output_strips():
            block.store(cols, t.load(table, rows, cols))
