"""2:4 pruning and its metadata."""

import numpy as np
import pytest

from cubevec.number_formats.catalog import FORMATS
from cubevec.number_formats.quantize import quantize
from cubevec.number_formats.sparsity import expand, prune, sparse_unit


def test_by_hand():
    pruned = prune([[1, -5, 2, 3, 7, 7, 7, 7, 4]])
    assert pruned.kept.tolist() == [[-5, 3, 7, 7, 4, 0]]
    assert pruned.metadata.tolist() == [[0b0100_1101, 0b0100]]
    assert expand(pruned.kept, pruned.metadata, 9).tolist() == [[0, -5, 0, 3, 7, 7, 0, 0, 4]]


def test_fp4_is_pruned_in_pairs():
    pruned = prune([[5, 0, 3, 3, 1, 1, -4, 4]], sparse_unit(FORMATS["mxfp4"]))
    assert expand(pruned.kept, pruned.metadata, 8, 2).tolist() == [[0, 0, 3, 3, 0, 0, -4, 4]]


def test_a_nan_is_kept():
    assert np.isnan(prune([[1, 2, 3, np.nan]]).kept).any()


@pytest.mark.parametrize("name", ["mxfp8", "mxfp4", "nvfp4"])
def test_scale_blocks_of_kept_values_span_twice_the_columns(name):
    number_format = FORMATS[name]
    unit = sparse_unit(number_format)
    pruned = prune(np.random.default_rng(0).standard_normal((5, 203), np.float32), unit)
    dense = expand(pruned.kept, pruned.metadata, 203, unit)
    doubled = number_format.model_copy(update={"block_cols": 2 * number_format.block_cols})
    np.testing.assert_array_equal(
        expand(quantize(pruned.kept, number_format).dequantize(), pruned.metadata, 203, unit),
        quantize(dense, doubled).dequantize(),
    )
