"""From a recorded launch to a Program's."""

from cubevec.errors import BufferOverflowError, InputError, ProgramError
from cubevec.hardware.schedule import Schedule
from cubevec.hardware.style import load_style
from cubevec.ops.triton.analysed import Analysed, analysed
from cubevec.ops.triton.case import TritonCase
from cubevec.ops.triton.compiled import CompiledLaunch
from cubevec.ops.triton.ir import DOTS
from cubevec.ops.triton.to_tiles import OpenKernel, Translation
from cubevec.program.builder import ProgramBuilder


def write_launch(builder: ProgramBuilder, case: TritonCase) -> Schedule:
    """On an NVIDIA chip from its machine code, and on any other through the tile language."""
    kernel, spec = analysed(case.launch), builder.chip.vector_core.warps
    builder.listing = listing = kernel.listing()
    if spec and case.launch.kernel.machine:
        compiled = CompiledLaunch(builder, kernel, spec, case.launch.kernel.machine)
        compiled.write()
        compiled.annotate(listing)
        return Schedule()
    listing.facts["stages"] = stages = _stages_that_fit(builder, kernel)
    listing.assumptions += dict.fromkeys(_translated(builder, kernel, stages).assumptions)
    return Schedule()


def _stages_that_fit(builder: ProgramBuilder, kernel: Analysed) -> int:
    """As many as the launch asks for, or else as many as the buffers hold."""
    for stages in range(kernel.launch.kernel.stages, 1, -1):
        try:
            _translated(ProgramBuilder(builder.chip), kernel, stages, only_fit=True)
        except BufferOverflowError:
            continue
        return stages
    return 1


def _translated(
    builder: ProgramBuilder, kernel: Analysed, stages: int, only_fit: bool = False
) -> Translation:
    style = load_style(builder.chip.style).hand_written or builder.chip.style
    t = OpenKernel(builder, kernel.launch.kernel.name, style, Schedule(stages=stages))
    t.only_fit, translation = only_fit, Translation(t, kernel)
    try:
        translation.write()
    except ProgramError as error:
        downwards = [
            op for op in kernel.body.ops("tt.reduce") if op.results[0].shape and not op.number("axis")
        ]
        where = kernel.place([*downwards, *kernel.body.ops(*DOTS), *kernel.body.ops()][0])
        raise InputError(f"{where}: this cannot be laid out on {builder.chip.name}: {error}") from None
    return translation
