"""msprof's op_summary and torch_npu's kernel_details: one row for each kernel that ran."""

import sys

from cubevec.importers.tables.ascend_kernels import read_kernel
from cubevec.importers.tables.ascend_operands import Operands, ProfiledKernel
from cubevec.importers.tables.sheet import Record
from cubevec.importers.tables.table import Row

_ON_THE_CUBE = ("matmul", "grouped_matmul", "attention")


def is_op_summary(keys: list[str]) -> bool:
    return "op_type" in keys and "task_duration_us" in keys


def is_kernel_details(keys: list[str]) -> bool:
    return "type" in keys and "duration_us" in keys and ("input_shapes" in keys or "accelerator_core" in keys)


def _operands(record: Record, side: str) -> Operands:
    return Operands(
        side, *(record.text(f"{side}_{column}") for column in ("shapes", "data_types", "formats"))
    )


def read_row(record: Record) -> Row:
    kernel = ProfiledKernel(
        op_type=record.text(record.first("op_type", "type")) or "unnamed",
        on_cpu=record.text(record.first("task_type", "accelerator_core")).upper() == "AI_CPU",
        allows_hf32=record.text("hf32_eligible").lower() in ("yes", "true"),
        inputs=_operands(record, "input"),
        outputs=_operands(record, "output"),
    )
    case = read_kernel(kernel)
    time_us = record.measure(record.first("task_duration_us", "duration_us")) or None
    notes, ratios = case.notes, {}
    if not case.failure:
        on_cube = case.settings["op"] in _ON_THE_CUBE
        core_time_us = record.measure("aicore_time_us" if on_cube else "aiv_time_us")
        if core_time_us and time_us and core_time_us > time_us:
            notes = (*notes, "its core time exceeds its duration, so its pipe ratios are left out")
        else:
            ratios = record.pipe_ratios("aic_" if on_cube else "aiv_")
    return record.row(
        settings=case.settings,
        name=sys.intern(record.text(record.first("op_name", "name"))),
        time_us=time_us,
        pipe_ratios=ratios,
        failure=case.failure,
        other_op=case.other_op,
        notes=notes,
    )
