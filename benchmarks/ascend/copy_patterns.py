"""Huawei's copy benchmarks, written as programs and compared with their published times.

    python benchmarks/ascend/copy_patterns.py TABLE.csv

The times are in the data_copy example of the Ascend C devkit (cannmirror/asc-devkit). The table has the
columns chip, path, cores, rows, cols_fp16, tile_rows, tile_cols, pattern and task_us.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np

from cubevec.engine.driver import run_program
from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import load_chip
from cubevec.number_formats.catalog import FORMATS
from cubevec.program.builder import ProgramBuilder
from cubevec.program.operands import Tile


def predict_us(row: dict[str, str], chip: Chip) -> float:
    """All cores read one FP16 matrix tile by tile, with no waits between copies."""
    cores, rows, cols = int(row["cores"]), int(row["rows"]), int(row["cols_fp16"])
    tile_rows, tile_cols, pattern = int(row["tile_rows"]), int(row["tile_cols"]), row["pattern"]
    kind, use = (chip.cube_kind, "staging") if "L1" in row["path"] else (chip.vector_kind, "vector")
    reads_all, rotated = "reads all" in pattern, "rotated" in pattern
    passes, slices = 4 if "x4" in pattern else 1, 4 if "quarter" in pattern else 1

    builder = ProgramBuilder(chip, bypass=["matrix"] * ("bypassed" in pattern))
    matrix = builder.tensor("matrix", rows, cols, FORMATS["fp16"])
    launch = builder.launch("copy", [kind], cores)
    loader = launch.cores[0].stream("loader")
    (tile,) = launch.scratch("tile", launch.cores[0], [Tile(use, tile_rows, tile_cols, matrix.dtype)])
    band = rows if reads_all else rows // cores
    for block in launch.blocks({}, {"row": np.arange(cores) * band * (not reads_all)}):
        with launch.loop(slices) as part, launch.loop(passes):
            for down, height in launch.steps(band, tile_rows, launch.worker * rotated):
                for across, width in launch.steps(cols // slices, tile_cols):
                    loader.load(
                        tile, matrix.tile(block.row + down, part * (cols // slices) + across, height, width)
                    )
    return run_program(builder.build(), chip, "compiled").time_ps / 1e6


def main(table: Path) -> None:
    errors = defaultdict(list)
    for row in csv.DictReader(table.read_text().splitlines()):
        predicted_us, measured_us = predict_us(row, load_chip(row["chip"])), float(row["task_us"])
        error = predicted_us / measured_us - 1
        errors[row["chip"], "bypassing L2" if "bypassed" in row["pattern"] else "through L2"].append(
            abs(error)
        )
        shape = f"{row['path']} {row['tile_rows']}x{row['tile_cols']} of {row['cols_fp16']}"
        print(
            f"{row['chip']:13}{shape:32}{row['pattern'][-28:]:30}{measured_us:7.1f}{predicted_us:7.1f}{error:+7.1%}"
        )
    for (chip, route), values in errors.items():
        print(f"{chip}, {len(values)} patterns {route}: mean {mean(values):.1%}, worst {max(values):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
