"""A training step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cubevec.analysis.words import counted, duration, range_text, sentences
from cubevec.arithmetic import GIB
from cubevec.graph.training.run import LAYOUT_KEYS
from cubevec.report import plots
from cubevec.report.document import Bullets, Document, Plot, Section, TextTable
from cubevec.studies.training.result import TrainResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_OPS, _SHOWN_LAYOUTS = 12, 10
_IN_THE_JSON = "the JSON has all"


def document(result: TrainResult) -> Document:
    """Its time and where that goes, its memory, and after a search the layouts that were tried."""
    verdict = (
        f"{duration(result.time_us)} a step: {result.tokens_per_s_per_chip:,.0f} tokens a second on each chip, "
        f"at an MFU of {result.mfu:.1%}."
    )
    if result.tried:
        chosen = _flags(result.tried[0].layout)
        verdict = f"The fastest of {counted(len(result.tried), 'layout')} is {chosen}. {verdict}"
    timeline = Plot(lambda: figure(result), "When each chip of the pipeline runs each pass", "pipeline")
    sections = [
        Section("", [range_text(result.time_range_us), _summary(result), timeline]),
        Section("Layouts", [_layouts(result).cut(_SHOWN_LAYOUTS)]),
        Section("Ops by time", [_ops(result).cut(_SHOWN_OPS)]),
        Section("Notes", [Bullets([*sentences(result.notes), result.validation])]),
    ]
    title = f"Training {result.model} in {result.precision}, {result.global_batch:,} x {result.seq_len:,} tokens a step"
    return Document(title, verdict, sections, f"on {result.chips:,} x {result.chip}")


def figure(result: TrainResult) -> "Figure":
    """The pipeline's timeline."""
    return plots.pipeline_figure(result)


def _flags(layout: Mapping[str, Any]) -> str:
    return " ".join(
        f"--{key.replace('_', '-')} {value}" for key, value in layout.items() if value != 1 or key == "zero"
    )


def _summary(result: TrainResult) -> TextTable:
    parts = {"compute": result.compute_us, "exposed communication": result.exposed_communication_us}
    parts["pipeline bubble"] = result.bubble_us
    kinds = ", ".join(
        f"{kind} {size_bytes / GIB:,.1f}" for kind, size_bytes in result.memory_by_kind_bytes.items()
    )
    layout = ", ".join(f"{key} {getattr(result, key)}" for key in ("dp", *LAYOUT_KEYS))
    rows = [
        *((name, f"{duration(time_us)}, {time_us / result.time_us:.1%}") for name, time_us in parts.items()),
        ("layout", layout),
        ("memory", f"{result.memory_bytes / GIB:,.1f} of {result.capacity_bytes / GIB:,.1f} GiB: {kinds}"),
        ("clock", f"{result.clock_mhz:,.0f} MHz"),
    ]
    if result.energy_uj:
        rows.append(("power", f"{result.energy_uj / result.time_us / result.chips:,.0f} W a chip"))
    return TextTable(("", ""), rows, word_columns=(0, 1), sortable=False)


def _layouts(result: TrainResult) -> TextTable:
    rows = [
        [*each.layout.values(), duration(each.time_us), f"{each.mfu:.1%}", f"{each.memory_bytes / GIB:,.1f}"]
        for each in result.tried
    ]
    return TextTable((*LAYOUT_KEYS, "a step", "MFU", "GiB"), rows, word_columns=(), rest=_IN_THE_JSON)


def _ops(result: TrainResult) -> TextTable:
    rows = [[op.name, f"{op.count:,}", f"{op.total_us / 1e3:,.1f}", op.title] for op in result.ops]
    note = "Each is timed alone, at the full clock, on the busiest chip."
    return TextTable(
        ("op", "calls", "ms in all", "case"), rows, word_columns=(0, 3), note=note, rest=_IN_THE_JSON
    )
