"""A Triton kernel's source, with each line's time, bytes and problems beside it."""

from pathlib import Path

from cubevec.analysis import words
from cubevec.analysis.lines import KernelReport, LineReport
from cubevec.report.document import Bullets, Part, Section, Verbatim

_WORTH_SHOWING = 0.01
_BAR_WIDTH = 10


def kernel_section(kernel: KernelReport, whole: bool, name: str = "") -> Section:
    """If not `whole`, only the lines that take time or have a problem."""
    lines = [line for line in kernel.lines if whole or line.share >= _WORTH_SHOWING or line.problems]
    has_several_files = len({line.file for line in kernel.lines}) > 1
    problems = [f"Line {line.line}, {problem}." for line in lines for problem in line.problems]
    listing = "\n".join(_listed(line, whole, has_several_files) for line in lines)
    starting = 1 - sum(line.share for line in kernel.lines)
    parts: list[Part] = [
        _facts(kernel),
        Verbatim(f"{' ' * (_BAR_WIDTH + 1) if whole else ''}time      bytes  line\n{listing}"),
        f"Starting the kernel and its blocks takes the other {starting:.0%}."
        if starting >= _WORTH_SHOWING
        else "",
        Bullets(problems),
    ]
    return Section(f"{name or kernel.name} by line, {words.microseconds(kernel.time_us)} a launch", parts)


def _listed(line: LineReport, whole: bool, with_file: bool) -> str:
    share = f"{line.share:.0%}" if line.share >= _WORTH_SHOWING / 2 else ""
    bar = f"{'█' * round(line.share * _BAR_WIDTH):>{_BAR_WIDTH}} " if whole else ""
    place = f"{Path(line.file).name}:{line.line}" if with_file else f"{line.line:>4}"
    moved = words.traffic(line.bytes) if line.bytes else ""
    mark, text = "!" if line.problems else " ", line.text if whole else line.text.strip()
    return f"{bar}{share:>4} {moved:>10} {mark}{place}  {text}"


def _facts(kernel: KernelReport) -> str:
    facts = kernel.facts
    said = f"A grid of {'x'.join(map(str, facts['grid']))}, {words.counted(facts['stages'], 'stage')}"
    said += f", {words.settings_text(facts['constants'])}." if facts["constants"] else "."
    if "registers" not in facts:
        return said
    spills = f" and spills {facts['spilled_bytes']:,} bytes" if facts["spilled_bytes"] else ""
    return (
        f"{said} A block has {words.counted(facts['warps'], 'warp')} and {words.capacity(facts['shared_bytes'])} of "
        f"shared memory, and a thread has {facts['registers']} registers{spills}. A core holds "
        f"{words.counted(facts['blocks_per_core'], 'block')} at once, limited by its {facts['limited_by']}."
    )
