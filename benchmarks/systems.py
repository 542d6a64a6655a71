"""Score `serve`, `train` and the exchange of experts' tokens against published runs.

    python benchmarks/systems.py FOLDER [--fit]

FOLDER holds serving.csv, training.csv with its configs, expert_dispatch.csv and two_nodes.csv, whose sources
docs/accuracy.md names. This rewrites that page's table of systems, and the record behind each result's
`validation`. With --fit, it first moves the constants of configs/servers and configs/training. A third of the
serving rows is held back from that. Run that twice, since each run takes the times as linear in the constants.
"""

import argparse
import csv
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from accuracy import PAGE, markdown
from scipy.optimize import minimize

import cubevec
from cubevec.graph.training.run import TrainingRun
from cubevec.hardware.chip_text import ChipText
from cubevec.hardware.software import SERVERS_DIR, TRAINER_FILE, load_server, load_trainer
from cubevec.ops.collectives.experts import places_reached
from cubevec.reading.yaml_reader import read_yaml
from cubevec.report.files import write_file
from cubevec.report.json_text import json_text
from cubevec.runner.runner import Runner
from cubevec.studies.serving import planner as serving
from cubevec.studies.serving.deployment import Deployment
from cubevec.studies.serving.figures import serving_figures
from cubevec.studies.serving.serve import DENSE_KIND, MOE_KIND, served_model
from cubevec.studies.systems.pricing import Pricing
from cubevec.studies.systems.trust import RECORD_FILE
from cubevec.studies.training import planner as training
from cubevec.studies.training.train import TRAINING_KIND, step_result, trained_model

Row = dict[str, str]
Constants = dict[str, float]

ARXIV = "arXiv 2205.05198"
LATENCIES = ("time_to_first_token_us", "time_per_output_token_us")
H800 = {"chip": "h100-sxm", "chip.links.bandwidth_gb_s": 200}  # an H100 with less NVLink
# 1.6 Tb/s for eight GPUs. Its transport is not RDMA, and the latency is half the time of the smallest message.
A3_MEGA = {"chip.links.between_nodes.bandwidth_gb_s": 25, "chip.links.between_nodes.latency_ns": 60_000}
MOST_TOKENS_OVER_NODES = 4  # DeepEP's own benchmark keeps a token within so many nodes


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [row | {"folder": str(path.parent)} for row in csv.DictReader(file)]


def is_held_back(row: Row) -> bool:
    return zlib.crc32(repr(list(row.values())[:10]).encode()) % 3 == 0


def is_moe(row: Row) -> bool:
    return row["model"].startswith(("DeepSeek", "gpt-oss"))


def contradicts_its_neighbours(row: Row) -> bool:
    """Each has a faster token than the same server with 64 clients, and at most about 100 requests running."""
    return is_moe(row) and row["concurrency"] == "512"


@cache
def pricing(chip: str) -> Pricing:
    return Pricing({"chip": chip}, Runner(1, engine="compiled"))


@cache
def serving_planner(chip: str, model: str, engine: str, w_dtype: str, a_dtype: str) -> serving.ServingPlanner:
    server = load_server(engine, {})
    formats = {"w_dtype": w_dtype, "a_dtype": a_dtype} if w_dtype else {}
    return serving.ServingPlanner(served_model(model, formats, server), server, pricing(chip))


def served_us(row: Row, constants: Constants) -> list[float]:
    planner = serving_planner(*(row[key] for key in ("chip", "model", "engine", "w_dtype", "a_dtype")))
    deployment = Deployment(
        **{key: row[key] for key in ("tp", "ep", "input_len", "output_len", "concurrency")}
    )
    figures = serving_figures(
        replace(planner, server=load_server(row["engine"], constants)).simulate(deployment)
    )
    return [figures[key] for key in LATENCIES]


def trained_us(row: Row, constants: Constants) -> list[float]:
    keys = {key: value for key, value in row.items() if key in TrainingRun.model_fields}
    if "attention not fused" in row["notes"]:
        keys |= {
            "fused_attention": False,
            "tp_overlap": False,
            "sequence_parallel": "no sequence" not in row["notes"],
        }
    run, own = TrainingRun(**keys), pricing(row["chip"])
    model = Path(row["folder"], row["model"]) if "/" in row["model"] else row["model"]
    planner = training.TrainingPlanner(trained_model(model, run, own.chip), own, load_trainer(constants))
    return [step_result(run, planner).time_us]


def exchange_ratio(row: Row) -> float:
    """Where a row has only a rate, that counts each token once for every rank or node that it reaches."""
    ranks, tokens, top_k = (int(row[key]) for key in ("ranks", "tokens", "top_k"))
    dtype, experts = "fp8_block" if row["op"] == "dispatch" else "bf16", int(row["experts"] or 256)
    chip = H800 if row["chip"] == "h800" else {"chip": row["chip"]}
    sizes = {"ranks": ranks, "m": tokens, "n": row["hidden"], "top_k": top_k, "experts": experts}
    case = {
        "op": f"expert_{row['op']}",
        "mode": row["mode"],
        "a_dtype": dtype,
        "max_nodes": MOST_TOKENS_OVER_NODES,
    }
    time_us = cubevec.run(chip | sizes | case).time_us
    if row["time_us"]:
        return time_us / float(row["time_us"])
    nodes = 1 if row["chip"] == "ascend-a3" else ranks // 8
    limited = min(nodes, MOST_TOKENS_OVER_NODES)
    copies = places_reached(limited if nodes > 1 else ranks, experts * limited / nodes, top_k)
    token_bytes = int(row["hidden"]) * (1 + 4 / 128 if row["op"] == "dispatch" else 2)
    return time_us / (tokens * copies * token_bytes / float(row["gb_s"]) / 1e3)


def two_nodes_ratio(row: Row) -> float:
    case = {key: row[key] for key in ("chip", "op", "ranks", "bytes")}
    return cubevec.run(case | A3_MEGA).time_us / float(row["time_us"])


class Workers:
    """A row always goes to the same process, which keeps what it has simulated."""

    def __init__(self, count: int) -> None:
        self._pools = [ProcessPoolExecutor(1) for _ in range(count)]

    def map(self, function: Callable[..., object], rows: list[Row], *more: object) -> np.ndarray:
        places = [
            zlib.crc32(repr([row.get(key) for key in ("chip", "model", "tp", "ranks")]).encode())
            for row in rows
        ]
        pools = (self._pools[place % len(self._pools)] for place in places)
        futures = [pool.submit(function, row, *more) for pool, row in zip(pools, rows, strict=True)]
        return np.array([future.result() for future in futures])


def fit(path: Path, predict: Callable[[Constants], np.ndarray], loss: Callable[[np.ndarray], float]) -> None:
    figures = {
        key: value for key, value in read_yaml(path).items() if isinstance(value, dict) and "fit" in value
    }
    start, (low, high) = (
        np.array([each["value"] for each in figures.values()]),
        np.array([each["fit"] for each in figures.values()]).T,
    )
    steps, base = (high - low) / 20, predict({})
    slopes = np.array(
        [predict({key: value + step}) - base for key, value, step in zip(figures, start, steps, strict=True)]
    )
    bounds = list(zip((low - start) / steps, (high - start) / steps, strict=True))
    moves = minimize(
        lambda x: loss(base + np.tensordot(x, slopes, 1)),
        np.zeros(len(start)),
        method="Powell",
        bounds=bounds,
    ).x
    fitted = {
        key: float(f"{round(value, 3):.3g}")
        for key, value in zip(figures, start + moves * steps, strict=True)
    }
    write_file(path, ChipText(path).with_fitted(fitted))


def fit_server(engine: str, rows: list[Row], workers: Workers) -> None:
    """The first token counts for less, and its outliers for little, since the clients' habits are not recorded."""
    rows = [
        row
        for row in rows
        if row["engine"] == engine and not is_held_back(row) and not contradicts_its_neighbours(row)
    ]
    weights = np.array([(0.075, 0.5) if is_moe(row) else (0.25, 1) for row in rows])
    real = np.array([[float(row[key]) for key in LATENCIES] for row in rows])
    fit(
        SERVERS_DIR / f"{engine}.yaml",
        lambda constants: workers.map(served_us, rows, constants) / real,
        lambda ratios: (weights * np.minimum(abs(ratios - 1), (0.6, np.inf))).mean(),
    )


def fit_trainer(rows: list[Row], workers: Workers) -> None:
    rows = [row for row in rows if row["source"] != ARXIV]
    real = np.array([[float(row["time_us"])] for row in rows])
    fit(
        TRAINER_FILE,
        lambda constants: workers.map(trained_us, rows, constants) / real,
        lambda ratios: abs(ratios - 1).mean(),
    )


def score(
    name: str, rows: list[Row], ratios: np.ndarray, chosen: Callable[[Row], bool], splits: bool = True
) -> list[str]:
    picked = np.array(list(map(chosen, rows)))
    errors, unseen = abs(ratios - 1), picked & np.array(list(map(is_held_back, rows)))
    held_back = f"{errors[unseen].mean():.1%} ({unseen.sum()})" if splits and unseen.any() else "-"
    spread = (
        f"{errors[picked].mean():.1%}",
        f"{np.median(errors[picked]):.1%}",
        f"{np.median(ratios[picked]) - 1:+.1%}",
    )
    return [name, str(picked.sum()), held_back, *spread]


def by_chip(rows: list[Row], ratios: np.ndarray, chosen: Callable[[Row], bool]) -> dict[str, object]:
    record = {}
    for chip in sorted({row["chip"] for row in rows if chosen(row)}):
        own = ratios[[chosen(row) and row["chip"] == chip for row in rows]]
        ends = np.quantile(1 / own, (0.05, 0.95)).round(3).tolist()
        record[chip] = {"rows": len(own), "mean_error": round(float(abs(own - 1).mean()), 4), "ratios": ends}
    return record


def scores(folder: Path, workers: Workers, record: dict[str, object]) -> Iterator[list[str]]:
    yield ["what", "rows", "held back (rows)", "mean", "median", "median bias"]
    rows = read(folder / "serving.csv")
    first, later = (
        workers.map(served_us, rows, {}) / [[float(row[key]) for key in LATENCIES] for row in rows]
    ).T
    yield score("serving, each later token, dense", rows, later, lambda row: not is_moe(row))
    yield score("the same, MoE", rows, later, is_moe)
    yield score(
        "the same, MoE, up to 256 clients",
        rows,
        later,
        lambda row: is_moe(row) and not contradicts_its_neighbours(row),
    )
    yield score("serving, the first token, dense", rows, first, lambda row: not is_moe(row))
    yield score("the same, MoE", rows, first, is_moe)
    record[DENSE_KIND], record[MOE_KIND] = (
        by_chip(rows, later, lambda row: not is_moe(row)),
        by_chip(rows, later, is_moe),
    )
    rows = read(folder / "training.csv")
    real = np.array([float(row["time_us"]) for row in rows])
    ratios = workers.map(trained_us, rows, {})[:, 0] / real
    for source in dict.fromkeys(row["source"] for row in rows):
        yield score(f"training, {source}", rows, ratios, lambda row, own=source: row["source"] == own, False)
    record[TRAINING_KIND] = by_chip(rows, ratios, bool)
    paper = [row for row in rows if row["source"] == ARXIV]
    bare = workers.map(trained_us, paper, {"vector_work": 1, "chip_spread": 0, "overlap_loss": 0})[:, 0]
    yield score(
        f"{ARXIV} with no fitted constant",
        paper,
        bare / [float(row["time_us"]) for row in paper],
        bool,
        False,
    )
    rows = read(folder / "expert_dispatch.csv")
    ratios = workers.map(exchange_ratio, rows)
    yield score("expert dispatch and combine", rows, ratios, bool, False)
    for chip, mode in dict.fromkeys((row["chip"], row["mode"]) for row in rows):
        yield score(
            f"of those, {chip}, {mode}",
            rows,
            ratios,
            lambda row, own=(chip, mode): (row["chip"], row["mode"]) == own,
            False,
        )
    rows = read(folder / "two_nodes.csv")
    ratios = workers.map(two_nodes_ratio, rows)
    yield score(
        "all-reduce over two nodes, from 512 MiB", rows, ratios, lambda row: int(row["bytes"]) >= 2**29, False
    )
    yield score("the same, smaller", rows, ratios, lambda row: int(row["bytes"]) < 2**29, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    workers, record = Workers(arguments.workers), {}
    if arguments.fit:
        fit_trainer(read(arguments.folder / "training.csv"), workers)
        for path in sorted(SERVERS_DIR.glob("*.yaml")):
            fit_server(path.stem, read(arguments.folder / "serving.csv"), workers)
    table = markdown(scores(arguments.folder, workers, record))
    print(table)
    write_file(RECORD_FILE, json_text({"format_version": 1, "kinds": record}))
    page = PAGE.read_text(encoding="utf-8")
    write_file(PAGE, re.sub(r"(?s)(<!-- systems -->\n).*?(<!-- end -->)", rf"\1{table}\n\2", page))


if __name__ == "__main__":
    main()
