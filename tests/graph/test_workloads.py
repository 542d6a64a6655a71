"""A model's step is a workload like any other: does every command take its file?"""

import json

import pytest
import yaml

import cubevec
from command_line import cubevec as command

TINY = {
    "name": "tiny",
    "layers": 2,
    "hidden": 256,
    "vocab": 512,
    "attention": {"heads": 4, "kv_heads": 2, "head_dim": 64},
    "mlp_width": 512,
}
HERE = {"workers": 1, "store": False}
NEW_KEYS = ("name", "case", "schedule", "trust", "peak_bytes", "unmodelled", "energy_uj", "mean_power_w")


@pytest.fixture
def step(tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    (tmp_path / "step.yaml").write_text(
        "format_version: 1\nchip: h100-sxm\nmodel: tiny.yaml\nbatch: 4\nkv_len: 64\n"
    )
    return tmp_path / "step.yaml"


def test_run_gives_what_model_does_with_energy_and_memory(step):
    result = cubevec.run(step)
    assert result == cubevec.model(
        step.with_name("tiny.yaml"), chip="h100-sxm", format_version=1, batch=4, kv_len=64, name="step"
    )
    assert result == cubevec.run(result.case | result.schedule)
    alone = [(cubevec.run(op.case), op.count) for op in result.ops]
    assert result.energy_uj == pytest.approx(sum(run.energy_uj * count for run, count in alone))
    assert result.mean_power_w == pytest.approx(result.energy_uj / result.time_us, abs=1e-3)
    # The hidden state, and the input and result of swiglu.
    assert result.workspace_bytes == 4 * (256 + 1024 + 512) * 2
    assert result.peak_bytes == result.weight_bytes + result.kv_cache_bytes + result.workspace_bytes
    assert "energy_uj" not in cubevec.run(step, **{"chip.energy": None}).to_dict()


def test_a_long_prompt_pushes_the_hidden_state_out_of_l2(step):
    def found_by_add(size_mib):
        result = cubevec.run(step, q_len=64, **{"chip.l2.size_mib": size_mib})
        return {tuple(op.case["in_l2"]) for op in result.ops if op.op == "add"}

    assert (found_by_add(16), found_by_add(0.5)) == ({("a", "residual")}, {("a",)})


def test_a_stored_step_opens_and_compares(step, tmp_path):
    printed = command("run", step, "--out", tmp_path / "out", "--json").json()
    assert cubevec.load_result(tmp_path / "out") == cubevec.run(step)
    compared = cubevec.compare(tmp_path / "out", vary={"batch": [4, 64]}, out=tmp_path / "both")
    assert [run.time_us for run in compared.runs] == [printed["time_us"], cubevec.run(step, batch=64).time_us]
    assert compared.differences[0].changed == {"batch": (4, 64)}
    assert str(cubevec.load_result(tmp_path / "both")) == str(compared)
    assert "cube.CUBE busy" in str(cubevec.compare(step, {"chip": "ascend-910b1", "m": 16, "n": 64, "k": 64}))


def test_a_step_that_the_first_release_stored_opens_too(step, tmp_path):
    stored = {key: value for key, value in cubevec.run(step).to_dict().items() if key not in NEW_KEYS}
    (old := tmp_path / "old.json").write_text(json.dumps(stored))
    assert "gate_up" in str(cubevec.load_result(old))
    assert cubevec.compare(old, step).differences[0].speedup == 1
    with pytest.raises(cubevec.InputError, match="does not hold its settings"):
        cubevec.compare(old, vary={"batch": [1, 2]})


def test_explain_gives_changes_that_run_repeats(step):
    result = cubevec.explain(step, **HERE)
    assert result.hardware[0].change == "sync.launch_ns x0.5"
    for change in (*result.hardware[:2], result.schedules[0], result.schedules[-1]):
        assert cubevec.run(step, **change.settings).time_us == change.time_us


def test_tune_gives_the_time_before_and_after_and_each_ops_winner(step, tmp_path):
    arguments = ("tune", step, "--vary", "tile_n=32,64", "-j", 1, "--no-store")
    found = command(*arguments, "--out", tmp_path / "out", "--json").json()
    before = cubevec.run(step)
    # Ops of different names may be one case, as the norms are.
    counts = {op.name: sum(one.count for one in before.ops if one.case == op.case) for op in before.ops}
    saved_us = 0
    for op in found["ops"]:
        name, best_us = op["case"]["name"], op["candidates"][0]["time_us"]
        assert cubevec.run(tmp_path / "out" / f"best-{name}.yaml").time_us == best_us
        saved_us += counts[name] * (op["default"]["time_us"] - best_us)
    assert saved_us and found["default"]["time_us"] == before.time_us
    assert found["candidates"][0]["time_us"] == pytest.approx(before.time_us - saved_us)
    assert "gate_up" in command(*arguments).out


def test_sweeps_studies_and_tables_take_a_step(step, tmp_path):
    expected = cubevec.run(step, batch=2)
    [row] = cubevec.sweep(step, vary={"batch": [2]}, **HERE).rows
    assert (row["time_us"], row["energy_uj"], row["peak_bytes"]) == (
        expected.time_us,
        expected.energy_uj,
        expected.peak_bytes,
    )
    (tmp_path / "study.yaml").write_text("case: step.yaml\nvary: {batch: [2]}\nmetrics: [ops.qkv.count]")
    assert cubevec.study(tmp_path / "study.yaml", **HERE).rows[0]["ops.qkv.count"] == 2
    (tmp_path / "t.csv").write_text("model,batch,kv_len\ntiny.yaml,2,64\n")
    assert cubevec.predict(tmp_path / "t.csv", chip="h100-sxm").rows[0].predicted_us == expected.layer_time_us


@pytest.mark.parametrize(
    ("settings", "warned"),
    [
        ({"algorithm": "tree", "tp": 2, "pipeline": "serial", "w_dtype": "w8a16"}, []),
        ({"pipeline": "serial", "tile_n": 64}, ["pipeline"]),
    ],
)
def test_a_schedule_key_is_warned_of_only_if_no_op_used_it(step, settings, warned):
    finished = command("run", step, "--json", **settings)
    assert [line.split("'")[1] for line in finished.err.splitlines() if "does nothing" in line] == warned
    head = next(op for op in finished.json()["ops"] if op["name"] == "lm_head")
    assert head["schedule"]["pipeline"] == "native"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["check"], "executes one op"), (["run", "--out", "{tmp}", "--trace-cores", "0"], "are for one op")],
)
def test_what_needs_one_op_says_so(step, tmp_path, arguments, message):
    finished = command(*(word.format(tmp=tmp_path) for word in arguments), step)
    assert finished.status == 2 and message in finished.err
