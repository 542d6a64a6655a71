"""Where a model's step spends its time."""

import numpy as np
from matplotlib.figure import Figure

from cubevec.report.colours import RESOURCE_COLOURS
from cubevec.report.style import literal, new_figure, styled
from cubevec.studies.model.result import ModelResult

_MOST_BARS = 16


@styled()
def breakdown_plot(result: ModelResult) -> Figure:
    """A bar for each op, the longest first, split by what its critical path waits for."""
    ops = sorted(result.ops, key=lambda op: -op.total_us)
    bars = [[op] for op in ops[:_MOST_BARS]] + [ops[_MOST_BARS:]] * (len(ops) > _MOST_BARS)
    labels = [literal(bar[0].name) if len(bar) == 1 else f"{len(bar)} others" for bar in bars]
    figure = new_figure(7.5, 1.6 + 0.24 * len(bars))
    axes, left_ms = figure.subplots(), np.zeros(len(bars))
    for resource, colour in RESOURCE_COLOURS.items():
        if result.critical_path_us.get(resource):
            widths_ms = [sum(op.critical_path_us[resource] * op.count for op in bar) / 1e3 for bar in bars]
            axes.barh(range(len(bars)), widths_ms, left=left_ms, color=colour, label=resource)
            left_ms = left_ms + widths_ms
    for position, bar in enumerate(bars):
        axes.text(left_ms[position], position, f" {sum(op.share for op in bar):.1%}", va="center", size=8)
    axes.set_yticks(range(len(bars)), labels)
    axes.set(
        xlabel="time over the whole step (ms)", xlim=(0, 1.1 * left_ms.max()), ylim=(len(bars) - 0.4, -0.6)
    )
    axes.grid(visible=False, axis="y")
    figure.legend(title="critical path", loc="outside right center")
    figure.suptitle(literal(f"{result.title}, on {result.chip}"), size=10)
    return figure
