"""What holds for every case?"""

import numpy as np
import pytest

import cubevec
from cubevec.program import format as fmt
from cubevec.runner.simulate import simulate
from random_cases import random_job
from walk import all_copies

pytestmark = pytest.mark.parametrize("seed", range(100, 160))


def test_never_faster_than_the_roofline(seed):
    job, _, _ = random_job(seed)
    result, case, chip = simulate(job, "compiled").result, job.case, job.chip
    macs = sum(case.counts) * case.n * case.k
    rate = chip.cube_unit.macs_per_cycle[case.a_dtype.element] * chip.cube_core.count
    assert result.tflops == pytest.approx(2 * macs / result.time_us / 1e6, abs=1e-6)
    assert result.cycles >= macs / rate
    assert result.time_us >= (result.hbm_read_bytes + result.hbm_write_bytes) / chip.hbm.bandwidth_gb_s / 1e3
    assert all(0 <= share <= 1 for share in result.utilization.values())


def test_every_output_element_is_written_exactly_once(seed):
    job, program, _ = random_job(seed)
    writes = np.zeros((job.case.rows, job.case.n), int)
    for opcode, tensor, _, row, col, rows, cols in (copy for x in program.launches for copy in all_copies(x)):
        if opcode == fmt.STORE and tensor.name == "out":
            assert row + rows <= tensor.rows and col + cols <= tensor.cols
            writes[row : row + rows, col : col + cols] += 1
    assert (writes == 1).all()


def test_bytes_are_conserved(seed):
    job, _, _ = random_job(seed)
    job = job.changed(
        {"l2": "cold", "l2_bypass": None, "chip.l2.size_mib": 192, "chip.l2.partial_write_fill": False}
    )
    result, case = simulate(job, "compiled").result, job.case
    active_share = np.count_nonzero(case.counts) / len(case.counts)
    sizes = result.tensor_bytes
    inputs = sizes["a"] + (sizes["w"] + sizes.get("w_scales", 0)) * active_share
    assert inputs * 0.999 <= result.hbm_read_bytes <= inputs * 1.001 + result.workspace_bytes * 0.25
    assert result.hbm_write_bytes == 0
    assert result.l2_read_bytes >= inputs * 0.999
    assert result.l2_write_bytes >= sizes["out"]


def test_the_reported_case_and_schedule_repeat_the_run(seed):
    result = simulate(random_job(seed)[0], "compiled").result
    again = cubevec.run(result.case, engine="compiled", **result.schedule)
    assert (again.time_us, again.schedule) == (result.time_us, result.schedule)
