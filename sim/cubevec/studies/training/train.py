"""From what a user states to a training step's result."""

import os
from collections.abc import Mapping
from typing import Any

from cubevec.arithmetic import GIB
from cubevec.errors import InputError
from cubevec.graph.model.description import Model
from cubevec.graph.training.run import LAYOUT_KEYS, TrainingRun, faults
from cubevec.hardware.chip import Chip
from cubevec.hardware.software import load_trainer
from cubevec.importers.models.load import load_model
from cubevec.ops.settings import written_chip
from cubevec.reading.schema import parse
from cubevec.runner.runner import Runner
from cubevec.studies.systems.pricing import Pricing
from cubevec.studies.systems.request import sorted_settings
from cubevec.studies.systems.trust import system_trust
from cubevec.studies.training.layouts import nearest_working, search
from cubevec.studies.training.planner import TrainingPlanner
from cubevec.studies.training.result import TrainResult, TriedLayout

TRAINING_KIND = "a training step"
_JOB_KEYS = ("chips", "seq_len", "global_batch")
_SEQUENCES_A_CHIP = 4  # the default batch
_MULTIPLIED = {"bf16": "bf16", "fp8": "fp8_e4m3"}


def train(
    config: str | os.PathLike[str], given: Mapping[str, Any], searches: bool, runner: Runner
) -> TrainResult:
    """With `searches`, the layout's keys that are not stated are chosen."""
    stated = sorted_settings(given, TrainingRun.model_fields, "trainer")
    if stated.formats:
        raise InputError(
            f"{', '.join(stated.formats)}: training takes its formats from --precision; remove it"
        )
    run = parse(TrainingRun, {"global_batch": 1} | stated.own, "")
    if "global_batch" not in stated.own:
        run = run.model_copy(update={"global_batch": _SEQUENCES_A_CHIP * run.chips * run.micro_batch})
    pricing = Pricing(stated.chip, runner)
    planner = TrainingPlanner(
        trained_model(config, run, pricing.chip), pricing, load_trainer(stated.software)
    )
    tried: list[TriedLayout] = []
    if searches:
        if not (tried := search(run, stated.own, planner)):
            raise InputError(
                f"no layout with the keys that you stated divides and fits. {_way_out(run, planner)}"
            )
        run = run.model_copy(update=tried[0].layout)
    settings = written_chip(stated.chip) | run.model_dump(mode="json")
    settings |= {f"trainer.{key}": value for key, value in stated.software.items()}
    return step_result(run, planner, tried=tuple(tried), settings=settings)


def step_result(run: TrainingRun, planner: TrainingPlanner, **more: Any) -> TrainResult:
    """That of one layout, which is refused unless it divides and fits."""
    model, chip = planner.model, planner.pricing.chip
    if found := list(faults(run, model)):
        raise InputError(f"this layout does not divide: {'; '.join(found)}. {_way_out(run, planner)}")
    memory = planner.memory(run)
    if not planner.fits(run):
        kinds = ", ".join(f"{kind} {size_bytes / GIB:,.1f}" for kind, size_bytes in memory.items())
        raise InputError(
            f"this layout does not fit: a chip needs {sum(memory.values()) / GIB:,.1f} GiB ({kinds}), and "
            f"{chip.name} has {planner.capacity_bytes / GIB:,.1f} free. {_way_out(run, planner)}"
        )
    step = planner.step(run)
    figures = step.figures()
    is_even = len(model.layers) % (run.pp * run.vp) == 0
    uneven = (
        [] if is_even else ["the two end stages have fewer layers, as they hold the embedding and the loss"]
    )
    trust = system_trust(TRAINING_KIND, chip, figures["time_us"])
    return TrainResult(
        **figures,
        **{key: getattr(run, key) for key in (*_JOB_KEYS, *LAYOUT_KEYS, "dp", "micro_batches", "precision")},
        model=model.name,
        chip=chip.name,
        total_params=model.total_params,
        time_range_us=trust.range_us,
        validation=trust.sentence,
        memory_bytes=sum(memory.values()),
        memory_by_kind_bytes=memory,
        capacity_bytes=planner.capacity_bytes,
        ops=step.ops(),
        simulated_ops=planner.pricing.simulated_ops,
        notes=(*planner.units(run).notes, *uneven, *model.warnings),
        **more,
    )


def trained_model(config: str | os.PathLike[str], run: TrainingRun, chip: Chip) -> Model:
    """Whatever formats its checkpoint has, it is trained in the run's."""
    multiplied = _MULTIPLIED[run.precision]
    if run.precision == "fp8" and multiplied not in chip.cube_unit.macs_per_cycle:
        raise InputError(f"precision: the cube of {chip.name} does not multiply FP8; use bf16")
    wide = dict.fromkeys(("dtype", "kv_dtype", "lm_head"), "bf16")
    return load_model(config, wide | {"w_dtype": multiplied, "a_dtype": multiplied})


def _way_out(run: TrainingRun, planner: TrainingPlanner) -> str:
    if (other := nearest_working(run, planner)) is None:
        return "No layout near it works; use more chips or shorter sequences."
    changed = [key for key in (*_JOB_KEYS, *LAYOUT_KEYS) if getattr(other, key) != getattr(run, key)]
    flags = " ".join(f"--{key.replace('_', '-')} {getattr(other, key)}" for key in changed)
    return f"The nearest that works has {flags}." if flags else "Leave out --search."
