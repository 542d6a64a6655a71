"""Do the general ops do the work that their sizes imply?"""

import pytest

import cubevec

CHIPS = ["h100-sxm", "ascend-910b2"]
CONVOLUTION = {
    "op": "convolution",
    "batch": 8,
    "channels": 128,
    "out_channels": 256,
    "size": [28, 28],
    "kernel": 3,
}
LINEAR = {"op": "linear_attention", "heads": 32, "key_heads": 16, "head_dim": 128}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("gradient", [None, "input", "weight"])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_and_its_gradients_have_the_same_flops(chip, gradient, groups):
    result = cubevec.run(chip=chip, **CONVOLUTION, padding=1, groups=groups, gradient=gradient)
    assert result.flops == 2 * 8 * 28 * 28 * 256 * 9 * 128 // groups


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("case", "read_bytes"),
    [
        ({"op": "pointwise", "shape": [4096, 4096], "inputs": [{}, {"strides": [0, 1]}]}, 2**25),
        ({"op": "reduce", "outer": 4096, "length": 4096}, 2**25),
        ({"op": "reduce", "length": 4096, "inner": 4096}, 2**25),
        ({"op": "window", "input_size": 2**24, "output_size": 2**22, "taps": 4}, 2**25),
        ({"op": "softmax_backward", "m": 4096, "n": 4096}, 2**26),
        (LINEAR | {"batch": 16}, 16 * 32 * 128 * 128 * 4),
    ],
)
def test_each_input_is_read_once(chip, case, read_bytes):
    assert cubevec.run(chip=chip, **case).hbm_read_bytes == pytest.approx(read_bytes, rel=0.03)


@pytest.mark.parametrize("chip", CHIPS)
def test_linear_attention_grows_in_proportion_to_its_tokens(chip):
    short, long = (cubevec.run(chip=chip, **LINEAR, q_len=q_len, delta_rule=True) for q_len in (2048, 8192))
    assert long.flops == 4 * short.flops > 4 * cubevec.run(chip=chip, **LINEAR, q_len=2048).flops
    assert 3 < long.time_us / short.time_us < 5


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "case",
    [
        {"op": "softmax_backward", "m": 40, "n": 300},
        {"op": "norm_backward", "m": 40, "n": 300},
        {"op": "embedding_bag", "m": 20, "n": 64, "vocab": 500, "bag": 3},
        {"op": "scatter", "m": 20, "n": 64, "vocab": 500},
    ],
)
def test_their_numbers_are_right(chip, case):
    assert cubevec.check(chip=chip, **case).passed


@pytest.mark.parametrize(("chip", "launches"), [("ascend-910b2", 4), ("ascend-950pr", 1)])
def test_the_library_converts_a_convolutions_tensors_before_the_950(chip, launches):
    assert len(cubevec.run(CONVOLUTION, chip=chip).stages) == launches


def test_a_shape_may_be_written_with_an_x():
    case = CONVOLUTION | {"chip": "ascend-910b2"}
    assert cubevec.run(case, size="56x28").title == cubevec.run(case, size=[56, 28]).title
    assert cubevec.run(chip="ascend-910b2", op="pointwise", shape="64 x 32").case["shape"] == [64, 32]
    with pytest.raises(cubevec.InputError, match="without commas"):
        cubevec.run(case, size="224,224")
    with pytest.raises(cubevec.InputError, match=r"^size.0: must be a whole number, not 'wide'$"):
        cubevec.run(case, size="wide")
