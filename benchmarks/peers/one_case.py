"""One matmul in one tool, run by that tool's own Python: `one_case.py TOOL M N K`.

Each function imports its tool and returns the call that does the work. The CPU time is printed after
start-up and again at the end, so start-up is known even if a cap ends the run.
"""

import json
import sys
import time
from pathlib import Path


def cubevec(m, n, k):
    from cubevec import run

    run(chip="ascend-910b1", engine="compiled", m=16, n=16, k=16)  # loads the engine
    return lambda: run(chip="ascend-910b1", engine="compiled", m=m, n=n, k=k)


def cubevec_command(m, n, k):
    """As a user runs it, which for a small case never loads the compiled engine."""
    from cubevec.cli.app import app

    return lambda: app(
        ["run", "--chip=ascend-910b1", f"--set=m={m}", f"--set=n={n}", f"--set=k={k}"], standalone_mode=False
    )


def _tilesim(m, n, k, backend, extra):
    root = next(Path(folder) / "tilesim" for folder in sys.path if (Path(folder) / "tilesim").is_dir())
    sys.path.insert(0, str(root))
    from api.operator_api.op_latency_predict import op_latency_predict

    request = {
        "op_name": "MatMul",
        "input_shapes": [[m, k], [k, n]],
        "output_shapes": [[m, n]],
        "input_precision": ["FLOAT16", "FLOAT16"],
        "output_precision": ["FLOAT16"],
        "core_num": 24,
        "backend_type": backend,
        "accelerator": str(root / "core/config/arc_config/910B1/910B1.yaml"),
        "extra_param": extra,
    }

    def predict():
        if not op_latency_predict(request)[0]["latency"] > 0:
            sys.exit("no latency came back")

    return predict


def msopmodeling(m, n, k):
    """Its engineering model, on one stated tiling, so that it does not search."""
    return _tilesim(
        m, n, k, "eng", {"tuning_candidates": [{"tm": min(m, 128), "tn": 256, "tk1": 256, "tk0": 64}]}
    )


def msopmodeling_theoretical(m, n, k):
    """Its other model."""
    return _tilesim(m, n, k, "theo", {})


def zigzag_dse(m, n, k):
    """Its bundled Ascend-like core and mapping, at 8 bits, with its default search over loop orders."""
    import zigzag
    from zigzag.api import get_hardware_performance_zigzag

    inputs, across = Path(zigzag.__path__[0]) / "inputs", 2  # its mapping spreads rows over OX and OY
    layer = {
        "id": 0,
        "operator_type": "Gemm",
        "equation": "O[ox][oy][k]+=W[k][c]*I[ox][oy][c]",
        "loop_dims": ["OX", "OY", "K", "C"],
        "loop_sizes": [m // across, across, n, k],
        "operand_precision": {"W": 8, "I": 8, "O": 16, "O_final": 8},
        "operand_source": {"W": 0, "I": 0},
    }
    Path("layer.yaml").write_text(json.dumps([layer]))
    hardware, mapping = (str(inputs / kind / "ascend_like.yaml") for kind in ("hardware", "mapping"))
    return lambda: get_hardware_performance_zigzag(
        "layer.yaml", hardware, mapping, dump_folder="out", loma_show_progress_bar=False
    )


def scalesim(m, n, k):
    """One 128x128 weight-stationary array, about the MACs of four cube cores, without trace files."""
    import configparser

    from scalesim.scale_sim import scalesim as simulator

    operands = ("Ifmap", "Filter", "Ofmap")
    array = {
        "ArrayHeight": 128,
        "ArrayWidth": 128,
        "Dataflow": "ws",
        "ReadRequestBuffer": 32,
        "WriteRequestBuffer": 32,
    }
    array |= {f"{name}SramSzkB": 512 for name in operands}
    array |= {f"{name}Offset": at * 10**9 for at, name in enumerate(operands)}
    banks = {"CustomLayout": False, "SRAMBankBandwidth": 10, "SRAMBankNum": 10, "SRAMBankPort": 2}
    config = configparser.ConfigParser()
    config.read_dict(
        {
            "general": {"run_name": "case"},
            "run_presets": {"InterfaceBandwidth": "CALC", "UseRamulatorTrace": False},
            "architecture_presets": array,
            "layout": {name + key: value for name in operands[:2] for key, value in banks.items()},
            "sparsity": {"SparsitySupport": False},
        }
    )
    with Path("scale.cfg").open("w") as file:
        config.write(file)
    Path("gemm.csv").write_text(f"Layer,M,N,K,\ncase,{m},{n},{k},\n")
    Path("layout.csv").write_text("Layer,\n")
    files = {"config": "scale.cfg", "topology": "gemm.csv", "layout": "layout.csv"}
    return lambda: simulator(save_disk_space=True, verbose=False, input_type_gemm=True, **files).run_scale(
        "out"
    )


if __name__ == "__main__":
    work = globals()[sys.argv[1].replace("-", "_")](*map(int, sys.argv[2:]))
    print("\nCPU_S", time.process_time(), flush=True)
    work()
    print("\nCPU_S", time.process_time(), flush=True)
