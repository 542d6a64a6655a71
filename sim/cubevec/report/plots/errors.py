"""Predicted against measured time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cubevec.report.colours import GRID, MUTED
from cubevec.report.plots.style import MARKERS, add_headline, literal, new_figure, plain_log_ticks, styled
from cubevec.studies.measured.validate import ValidateResult

_BAND = 1.1


@styled()
def validation_figure(result: ValidateResult) -> Figure:
    """A panel for each table."""
    tables = list(dict.fromkeys(accuracy.table for accuracy in result.tables))
    across = math.ceil(math.sqrt(len(tables)))
    down = math.ceil(len(tables) / across)
    figure = new_figure(max(5.5, 3.8 * across), 5.2 if across == 1 else 3.6 * down + 0.4)
    add_headline(figure, "Predicted against measured time; the band is 10% either way")
    for at, table in enumerate(tables, start=1):
        _draw_table(figure.add_subplot(down, across, at), result, table)
    return figure


def _draw_table(axes: Axes, result: ValidateResult, table: str) -> None:
    rows = [row for row in result.predictions[table].rows if row.time_us and row.predicted_us]
    times_us = np.array([(row.time_us, row.predicted_us) for row in rows])
    span = np.array([times_us.min() / 1.5, times_us.max() * 1.5])
    axes.fill_between(span, span / _BAND, span * _BAND, color=GRID, linewidth=0)
    axes.plot(span, span, color=MUTED, linewidth=0.6)
    for at, accuracy in enumerate(accuracy for accuracy in result.tables if accuracy.table == table):
        points = times_us[[row.chip == accuracy.chip for row in rows]]
        label = literal(f"{accuracy.chip}: {accuracy.time.mean:.1%} off, {accuracy.time.rows} rows")
        marker = MARKERS[at % len(MARKERS)]
        axes.scatter(
            points[:, 0], points[:, 1], s=10, alpha=0.7, linewidths=0, marker=marker, label=label, zorder=3
        )
    axes.set(xscale="log", yscale="log", xlim=span, ylim=span, title=literal(table, 40))
    axes.set(xlabel="measured (µs)", ylabel="predicted (µs)")
    plain_log_ticks(axes)
    axes.legend(loc="upper left", fontsize=8, frameon=True, edgecolor=MUTED)
