"""Do L2's cells move the same HBM bytes as a plain LRU with an entry for each line?"""

from collections import OrderedDict

import pytest

from cubevec.engine.driver import run_program
from cubevec.importers.case_file import load_job
from cubevec.ops.catalog import lower
from cubevec.program import format as fmt
from walk import copies_of

LINE = 512


class LineLru:
    def __init__(self, capacity_bytes):
        self.lines, self.room = OrderedDict(), capacity_bytes // LINE
        self.read_bytes = self.write_bytes = 0

    def access(self, name, start, end, writes):
        for line in range(start // LINE, (end - 1) // LINE + 1):
            covered = start <= line * LINE and (line + 1) * LINE <= end
            if (name, line) not in self.lines and not (writes and covered):
                self.read_bytes += LINE
            self.lines[name, line] = self.lines.pop((name, line), False) or writes
            if len(self.lines) > self.room:
                self.write_bytes += LINE * self.lines.popitem(last=False)[1]

    def copy(self, opcode, tensor, matrix, row, col, rows, cols):
        height, width, size = tensor.rows, tensor.cols, tensor.bits // 8
        if tensor.layout == "kn":
            row, col, rows, cols, height, width = col, row, cols, rows, width, height
        starts = [((matrix * height + at) * width + col) * size for at in range(row, min(row + rows, height))]
        for start, length in (
            [(starts[0], len(starts) * cols * size)] if cols == width else ((s, cols * size) for s in starts)
        ):
            self.access(tensor.name, start, start + length, opcode == fmt.STORE)


MATMUL = {"m": 1024, "n": 1536, "k": 1024, "tile_m": 128, "tile_n": 256, "tile_k": 256}
DEQUANT = {"op": "dequant", "n": 1024, "k": 4096, "w_dtype": "fp8_block"}
CASES = [
    MATMUL | {"order": "row"},
    MATMUL | {"order": "column"},
    MATMUL | {"order": "swizzle_m", "band": 3},
    MATMUL | {"order": "column", "w_layout": "kn"},
    MATMUL | {"order": "row", "m": 1000, "n": 1300, "k": 1100},
    MATMUL | {"order": "row", "tile_k": 64, "tile_n": 128},
    MATMUL | {"order": "row", "split_k": 2},
    MATMUL | {"order": "row", "m": 128, "w_dtype": "fp8_block", "pipeline": "serial"},
    MATMUL | {"op": "grouped_matmul", "m": None, "group_counts": [300, 0, 45, 200], "order": "column"},
    DEQUANT | {"dequant_rows": 128, "dequant_cols": 128, "dequant_order": "row"},
    DEQUANT | {"dequant_rows": 128, "dequant_cols": 128, "dequant_order": "column"},
    DEQUANT | {"dequant_rows": 64, "dequant_cols": 2048, "dequant_transfer_rows": 1},
]


@pytest.mark.parametrize("size_mib", [1.25, 6])
@pytest.mark.parametrize("settings", CASES)
def test_hbm_bytes_are_within_five_percent(settings, size_mib):
    # One core, so that the order of accesses follows from the program alone.
    job = load_job(
        settings
        | {"chip": "ascend-910b1", "cores": 1, "chip.cores.vector.count": 1, "chip.l2.size_mib": size_mib}
    )
    program = lower(job.case, job.chip).program
    reference = LineLru(int(size_mib * 2**20))
    for launch in program.launches:
        for block in range(len(launch.block_bodies)):
            for copy in copies_of(launch, block):
                reference.copy(*copy)
    run = run_program(program, job.chip, "compiled")
    total = reference.read_bytes + reference.write_bytes
    assert run.total("hbm_read_bytes") == pytest.approx(reference.read_bytes, rel=0.05)
    assert run.total("hbm_read_bytes") + run.total("hbm_write_bytes") == pytest.approx(total, rel=0.05)
