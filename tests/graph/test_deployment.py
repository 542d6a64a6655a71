"""Would a real engine run this step: does it fit, and can its weights be split that way?"""

import pytest
import yaml

import cubevec
from command_line import cubevec as run_command
from cubevec.graph.model.engine_rules import sharding_warnings
from cubevec.graph.model.step import ModelStep
from cubevec.hardware.chip_file import load_chip
from cubevec.importers.models import load_model

TINY = {"name": "tiny", "layers": 1, "hidden": 256, "vocab": 512}
TINY |= {"attention": {"heads": 8, "kv_heads": 8, "head_dim": 128}, "formats": {"w_dtype": "w8a8_fp8"}}
TINY |= {"moe": {"experts": 16, "top_k": 2, "width": 1536}}


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    return tmp_path / "tiny.yaml"


def warnings(name, formats=None, **step):
    return " ".join(sharding_warnings(load_model(name, formats), ModelStep(**step)))


def test_deepseek_does_not_fit_one_node_of_h100s():
    result = cubevec.model("DeepSeek-R1", chip="h100-sxm", tp=8, workers=1)
    assert result.capacity_bytes < result.memory_bytes < 80 * 2**30
    assert (result.fits, result.least_tp) == (False, 16)


@pytest.mark.parametrize(
    ("chip", "seen_gib"),
    [("h100-sxm", 79.11), ("ascend-910b1", 60.97), ("atlas-300i-a2", 60.97), ("ascend-910b4", 29.5)],
)
def test_the_runtime_takes_its_share_of_what_pytorch_sees(chip, seen_gib):
    assert load_chip(chip, {"hbm.runtime_share": 0}).hbm.available_gib == pytest.approx(seen_gib, abs=0.03)
    assert load_chip(chip).hbm.available_gib == pytest.approx(0.95 * seen_gib, abs=0.03)


def test_a_split_scale_block_gets_a_warning_whose_ways_out_work(tiny):
    said = warnings(tiny, tp=8)
    assert all(words in said for words in ("192", "128-wide", "--ep 8", "--tp 4"))
    assert warnings(tiny, tp=8, ep=8) == warnings(tiny, tp=8, ep=2) == warnings(tiny, tp=4) == ""
    assert warnings(tiny, {"w_dtype": "bf16"}, tp=8) == ""


def test_other_shardings_that_engines_refuse():
    assert "Use --tp 8," in warnings("Qwen3-32B", {"w_dtype": "int4_g128"}, tp=16)
    assert "shared_experts" in warnings("DeepSeek-R1", {"mlp": "bf16"}, tp=32, ep=32)
    assert "divide evenly" in warnings("Qwen3-30B-A3B", ep=6)
    assert warnings("gpt-oss-120b", tp=8) == warnings("DeepSeek-R1", tp=16) == ""


def test_copied_experts_get_a_warning():
    assert "tp x dp = 8" in warnings("Qwen3-30B-A3B", tp=2, dp=4)
    assert warnings("Qwen3-30B-A3B", tp=2, dp=4, ep=8) == warnings("Qwen3-32B", tp=2, dp=4) == ""


def test_the_advised_tp_comes_with_the_ep_that_it_needs(tiny):
    small = {"chip.hbm.capacity_gib": 0.004}
    result = cubevec.model(tiny, chip="h100-sxm", kv_len=16, workers=1, **small)
    assert "--tp 8, for which engines need --ep 8" in result.warnings[0]


@pytest.mark.parametrize(
    "command",
    [
        ["run"],
        ["compare", "--vary", "batch=1,2"],
        ["sweep", "--vary", "batch=1,2", "--no-store"],
        ["tune", "--vary", "tile_n=64,128", "--no-store"],
    ],
)
def test_every_command_gives_a_warning_once(tiny, command):
    done = run_command(*command, "--chip", "h100-sxm", "--json", model=tiny, tp=8, kv_len=16)
    assert done.json() and done.err.count("Engines refuse") == 1


def test_predict_says_that_it_times_one_layer(tiny, tmp_path):
    (tmp_path / "steps.csv").write_text("chip,model,kv_len\nh100-sxm,tiny.yaml,16\n")
    [row] = run_command("predict", tmp_path / "steps.csv", "--json").json()["rows"]
    assert "one decoder layer" in row["notes"][0]
