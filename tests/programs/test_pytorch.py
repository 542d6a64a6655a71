"""Are PyTorch programs and their traces read whole, and priced from their shapes?"""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import cubevec as api
from command_line import cubevec

CODE, H100 = Path(__file__).with_name("user_code.py"), "h100-sxm"
TRACE = Path(__file__).with_name("dlrm-batch512-train0.json.gz")


def run(function, chip=H100, **keys):
    return api.run(f"{CODE}:{function}", chip=chip, **keys)


def test_inference_has_its_flops_ops_and_memory():
    result = run("mlp", tokens=4096, width=1024)
    assert result.flops == 2 * 4096 * 1024**2
    assert {(op.name, op.origin) for op in result.ops} == {("mm", "Sequential.*"), ("gelu", "Sequential.*")}
    assert result.peak_bytes == 2 * (1024**2 + 3 * 4096 * 1024)
    assert result.time_us == pytest.approx(sum(op.total_us for op in result.ops))


def test_training_has_both_gradients_and_the_optimisers_state():
    result = run("mlp", tokens=256, width=4096, layers=2, train=1)
    assert result.flops == 5 * 2 * 256 * 4096**2  # the input needs no gradient
    assert "_fused_adamw_" in {op.name for op in result.ops}
    assert result.peak_bytes == pytest.approx(4 * 2 * 2 * 4096**2, rel=0.03)


def test_a_model_far_larger_than_this_machine_is_traced():
    result = run("mlp", tokens=16, width=32768, layers=66)
    assert result.hbm_read_bytes == pytest.approx(66 * 2 * 32768**2, rel=0.02)
    assert "does not fit" in result.warnings[0]


@pytest.mark.parametrize("chip", [H100, "ascend-910b2"])
def test_a_convolutional_step_has_no_unknown_op(chip):
    result = run("small_cnn", chip)
    assert result.unmodelled == ()
    assert {"convolution", "window", "reduce", "norm_backward", "pointwise"} <= {op.op for op in result.ops}
    assert result.host_us > result.time_us
    assert "host would set the pace" in cubevec("run", f"{CODE}:small_cnn", "--chip", chip).out


def test_ascend_runs_its_own_librarys_gelu():
    (gelu,) = (op for op in run("mlp", "ascend-910b2").ops if op.name == "gelu")
    assert (gelu.op, gelu.schedule["style"]) == ("gelu", "cann")


def test_a_triton_kernel_inside_is_itself_and_an_unknown_op_widens_the_range():
    known, unknown = run("with_a_kernel"), run("with_a_kernel", unknown=1)
    assert [kernel.name for kernel in known.kernels] == ["_double"]
    assert (known.unmodelled, unknown.unmodelled) == ((), ("lgamma",))
    assert unknown.validation.startswith("Not validated") and unknown.time_us > known.time_us
    widths = [each.time_range_us[1] / each.time_range_us[0] for each in (known, unknown)]
    assert widths[0] < widths[1]


def trace_data():
    return json.loads(gzip.decompress(TRACE.read_bytes()))


def test_a_trace_is_predicted_from_shapes_and_never_from_durations(tmp_path):
    result, data = api.run(TRACE, chip=H100), trace_data()
    assert result.time_us == pytest.approx(result.measured_us, rel=0.15)
    for event in data["traceEvents"]:
        if event.get("cat") == "kernel":
            event["dur"] *= 10
    (tmp_path / "slow.json").write_text(json.dumps(data))
    slow = api.run(tmp_path / "slow.json", chip=H100)
    assert slow.time_us == result.time_us and slow.measured_us > 9 * result.measured_us


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trace_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "trace.json").write_text(json.dumps(trace_data(), indent=1), encoding=encoding)
    assert api.run(tmp_path / "trace.json", chip=H100).time_us == api.run(TRACE, chip=H100).time_us


def test_a_trace_needs_no_pytorch():
    script = "import sys, cubevec; sys.modules['torch'] = None; print(cubevec.run(sys.argv[1], chip='b200').launches)"
    finished = subprocess.run(
        [sys.executable, "-c", script, TRACE], capture_output=True, text=True, check=True
    )
    assert int(finished.stdout) > 10


def test_a_bad_trace_is_refused_with_the_cause(tmp_path, monkeypatch):
    def refusal(name, contents):
        (tmp_path / name).write_bytes(contents)
        return cubevec("run", tmp_path / name, "--chip", H100).err

    data = trace_data()
    assert "cut short" in refusal("cut.json", json.dumps(data).encode()[:50_000])
    assert "cut short" in refusal("cut.json.gz", TRACE.read_bytes()[:9000])
    for event in data["traceEvents"]:
        event.get("args", {}).pop("Input Dims", None)
    assert "record_shapes=True" in refusal("bare.json", json.dumps(data).encode())
    monkeypatch.setattr("cubevec.importers.pytorch.trace.MAX_TRACE_BYTES", 100_000)
    assert "limit" in refusal("huge.json.gz", TRACE.read_bytes())


@pytest.mark.parametrize("reentrant", [0, 1])
def test_a_checkpoint_runs_its_forward_pass_twice(reentrant):
    assert run("recomputed", reentrant=reentrant).flops == 4 * 2 * 1024 * 512**2


def test_a_recurrent_layer_has_its_products_and_says_how_it_was_timed():
    result = run("recurrent")
    assert (result.flops, result.unmodelled) == (10 * 2 * 32 * 512 * 4 * 256, ())
    assert "step by step" in result.assumptions[0]


def test_a_wide_window_is_priced_but_gets_a_warning_and_no_range():
    narrow, wide = run("wide_window", taps=31), run("wide_window", taps=33)
    assert narrow.time_range_us and not narrow.warnings
    assert (wide.unmodelled, wide.time_range_us, wide.validation[:13]) == ((), None, "Not validated")
    assert "over 32 taps" in wide.warnings[0]
    assert wide.time_us > 2 * narrow.time_us


def test_inference_mode_launches_what_no_grad_does():
    plain, inferring = (run("turned_linear", inference_mode=mode) for mode in (0, 1))
    assert [(op.op, op.total_us) for op in inferring.ops] == [(op.op, op.total_us) for op in plain.ops]


@pytest.mark.parametrize("chip", ["tpu-v6e", "trainium2"])
def test_programs_and_triton_kernels_run_on_a_scratchpad(chip):
    step = run("small_cnn", chip)
    assert (step.unmodelled, step.flops) == ((), run("small_cnn").flops)
    copy = run("double", chip)
    assert copy.hbm_read_bytes == copy.hbm_write_bytes == run("double").hbm_read_bytes
    assert run("packed_product", chip).flops == 2 * 128**3


@pytest.mark.parametrize(("side", "channels", "measured_us"), [(14, 512, 81), (7, 1088, 307), (28, 192, 28)])
def test_a_plain_convolution_is_slow_where_its_planes_are_unaligned(side, channels, measured_us):
    """As in an H100's profile of RegNet, with the channels first."""
    case = {"op": "convolution", "batch": 128, "channels": channels, "out_channels": channels, "kernel": 1}
    result = api.run(case, chip=H100, size=[side, side], layout="channels_first", style="pytorch")
    assert result.time_us == pytest.approx(measured_us, rel=0.2)


def test_repeating_pixels_is_faster_than_blending_them():
    nearest_us, blended_us = (run("upsampled", mode=each).time_us for each in ("nearest", "bilinear"))
    assert nearest_us == pytest.approx(322, rel=0.15)  # as an H100 measures
    assert blended_us > 2 * nearest_us


@pytest.mark.parametrize("activation", ["silu", "mish"])
def test_a_gradient_with_a_kernel_of_its_own_is_not_taken_apart(activation):
    names = {op.name for op in run("activation_gradient", function_name=activation).ops}
    assert f"{activation}_backward" in names and "sigmoid" not in names


def test_the_peak_has_the_copies_that_a_convolution_turns():
    values = 256 * 256 * 31 + 2 * 8 * 256 * (2000 + 1970)
    assert run("wide_window", taps=31).peak_bytes == pytest.approx(4 * values, rel=0.001)


def test_a_convolution_of_an_empty_batch_launches_nothing():
    assert [op.name for op in run("empty_batch").ops] == ["add"]
