"""Which core runs which block: over the tensor that the blocks tile, and over time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator

from cubevec.analysis.result import Stage
from cubevec.analysis.words import counted
from cubevec.arithmetic import ceil_div
from cubevec.engine.results import Run
from cubevec.errors import InputError, suggestion
from cubevec.program.format import Integers, Launch, Records
from cubevec.report.colours import SEQUENTIAL
from cubevec.report.plots.style import literal

_MOST_ROWS, _MOST_COLUMNS = 256, 256  # beyond these a cell is under two pixels
_LABELLED_ROWS, _LABELLED_COLUMNS = 32, 28
_MOST_BARS = 20_000


def tiles_a_tensor(launch: Launch) -> bool:
    """Whether its blocks have a row and a column."""
    return {"row", "col"} <= set(launch.field_names)


def draw_stage_map(axes: Axes, run: Run, number: int) -> None:
    """Each block of a recorded launch at its place in the tensor, coloured by its core; or else over time."""
    launch = run.program.launches[number]
    if not tiles_a_tensor(launch):
        return draw_stage_schedule(axes, run, number)
    experts, rows, cols = (_field(launch, name) for name in ("expert", "row", "col"))
    row_keys, down = np.unique(experts * (rows.max() + 1) + rows, return_inverse=True)
    col_starts, across = np.unique(cols, return_inverse=True)
    grid, parts = _grid(down, across, _spans(run, number)["group"])
    height, width = grid.shape[0], grid.shape[1] / parts
    image = axes.imshow(
        np.ma.masked_less(grid, 0),
        cmap=SEQUENTIAL,
        norm=Normalize(-0.5, launch.groups - 0.5),
        aspect="auto",
        interpolation="nearest",
        extent=(0, width, height, 0),
    )
    if height <= _LABELLED_ROWS and grid.shape[1] <= _LABELLED_COLUMNS:
        _write_cores(axes, grid, parts, launch.groups)
    row_experts, row_starts = np.divmod(row_keys, rows.max() + 1)
    _label_ticks(axes.xaxis, col_starts)
    if experts.any():
        _label_experts(axes, row_experts[:height])
    else:
        _label_ticks(axes.yaxis, row_starts)
    cropped = height < len(row_keys) or width < len(col_starts)
    notes = [counted(len(down), "block")]
    if parts > 1:
        notes.append("K parts side by side")
    if cropped:
        notes.append("one corner shown")
    axes.set(xlabel="column (elements)", ylabel="expert" if experts.any() else "row (elements)")
    axes.set_title(f"{literal(launch.name)}: {', '.join(notes)}")
    axes.grid(False)
    axes.figure.colorbar(image, ax=axes, label=_core_label(launch), ticks=_whole_ticks(), pad=0.01)
    return None


def draw_stage_schedule(axes: Axes, run: Run, number: int) -> None:
    """Each core's blocks over time, coloured by expert, or else by their place in the schedule."""
    launch, spans = run.program.launches[number], _spans(run, number)
    experts = _field(launch, "expert")
    values, label = (
        (experts, "expert") if experts.any() else (np.arange(len(spans)), "block, in schedule order")
    )
    shown = np.flatnonzero(spans["end"] > 0)[:_MOST_BARS]
    left, right = spans["start"][shown] / 1e6, spans["end"][shown] / 1e6
    top, bottom = spans["group"][shown] - 0.42, spans["group"][shown] + 0.42
    corners: Any = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)
    bars = PolyCollection(corners, array=values[shown], cmap=SEQUENTIAL, edgecolors="white")
    bars.set_linewidth(0.4 if len(shown) <= 40 * launch.groups and launch.groups <= 64 else 0)
    bars.set_rasterized(len(shown) > 500)
    bars.set_clim(values[shown].min() - 0.5, values[shown].max() + 0.5)
    axes.add_collection(bars)
    end_us = run.launches[number].end_ps / 1e6 if len(spans) <= _MOST_BARS else right.max()
    axes.set(xlim=(run.launches[number].start_ps / 1e6, end_us), ylim=(launch.groups - 0.5, -0.5))
    axes.set(xlabel="time (µs)", ylabel=_core_label(launch))
    axes.yaxis.set_major_locator(_whole_ticks())
    which = "its blocks" if len(spans) <= _MOST_BARS else f"the first {_MOST_BARS:,} blocks"
    axes.set_title(f"{literal(launch.name)}: when each core runs {which}")
    axes.grid(False)
    axes.figure.colorbar(bars, ax=axes, label=label, ticks=_whole_ticks(), pad=0.01)


def stage_number(stages: Sequence[Stage], stage: str | None) -> int:
    """That of the stage with that name; by default, of the longest."""
    names = [each.name for each in stages]
    if stage is None:
        return max(range(len(stages)), key=lambda number: stages[number].time_us)
    if stage not in names:
        raise InputError(f"stage: this run has no stage '{stage}'; {suggestion(stage, names)}")
    return names.index(stage)


def _spans(run: Run, number: int) -> Records:
    assert run.timeline
    return run.timeline.block_spans[number]


def _field(launch: Launch, name: str) -> Integers:
    if name not in launch.field_names:
        return np.zeros(len(launch.block_bodies), np.int64)
    return launch.block_fields[:, launch.field_names.index(name)]


def _grid(down: Integers, across: Integers, cores: Integers) -> tuple[Integers, int]:
    """The core of each tile, or -1. Blocks that share a tile lie side by side in its `parts` columns."""
    height, width = min(_MOST_ROWS, down.max() + 1), min(_MOST_COLUMNS, across.max() + 1)
    kept = (down < height) & (across < width)
    tiles = (down * width + across)[kept]
    counts = np.bincount(tiles, minlength=height * width)
    parts = int(min(counts.max(), max(1, 4 * _MOST_COLUMNS // width)))
    by_tile = np.append(cores[kept][np.argsort(tiles, kind="stable")], -1)
    chosen = (np.cumsum(counts) - counts)[:, None] + np.arange(parts) * counts[:, None] // parts
    return np.where(counts[:, None] > 0, by_tile[chosen], -1).reshape(height, width * parts), parts


def _write_cores(axes: Axes, grid: Integers, parts: int, groups: int) -> None:
    for (row, col), core in np.ndenumerate(grid):
        if core >= 0:
            dark = sum(colormaps[SEQUENTIAL]((core + 0.5) / groups)[:2]) < 0.85
            where = ((col + 0.5) / parts, row + 0.5)
            colour = "white" if dark else "black"
            text = axes.text(*where, str(core), ha="center", va="center", size=6, color=colour)
            text.set_in_layout(False)


def _label_ticks(axis: Any, starts: Integers) -> None:
    axis.set_major_locator(_whole_ticks())
    axis.set_major_formatter(
        FuncFormatter(lambda at, _: str(starts[int(at)]) if 0 <= at < len(starts) else "")
    )


def _label_experts(axes: Axes, row_experts: Integers) -> None:
    experts, firsts, counts = np.unique(row_experts, return_index=True, return_counts=True)
    step = ceil_div(len(experts), 16)
    axes.set_yticks((firsts + counts / 2)[::step], [str(expert) for expert in experts[::step]])
    if len(experts) <= _LABELLED_ROWS:
        axes.hlines(firsts[1:], *axes.get_xlim(), color="white", linewidth=1.5)


def _whole_ticks() -> MaxNLocator:
    return MaxNLocator(6, integer=True, min_n_ticks=1)


def _core_label(launch: Launch) -> str:
    members = " + ".join(f"{count} {kind}" for kind, count in Counter(launch.kinds).items())
    return literal(f"{launch.kinds[0]} core" if len(launch.kinds) == 1 else f"group of {members} cores")
