"""What `tune` found, as the parts of a report."""

from collections.abc import Sequence
from typing import Any

from cubevec.report.document import Section, TextTable
from cubevec.studies.explain.what_if import changes_text
from cubevec.studies.tune.result import Candidate, Tuning

_TILE_KEYS = ("tile_m", "tile_n", "tile_k")
_FOLLOWING_KEYS = (
    "l0_m",
    "l0_n",
    "l0_k",
    "accumulators",
    "dequant_chain",
    "dequant_transfer_rows",
    "dequant_transfer_cols",
)
"""Keys that follow from the others, and would only crowd the table."""


def tune_verdict(tunings: Sequence[Tuning]) -> str:
    """The gain over the default, in a sentence."""
    if len(tunings) > 1:
        speedups = [tuning.best.speedup for tuning in tunings]
        return f"The best schedules are {min(speedups):.2f}x to {max(speedups):.2f}x as fast as the defaults."
    best, default = tunings[0].best, tunings[0].default
    if best.speedup == 1:
        return f"Nothing found is faster than the default schedule, at {default.time_us:,.1f} us."
    return f"Best: {best.time_us:,.1f} us, {best.speedup:.2f}x as fast as the default's {default.time_us:,.1f} us."


def tune_sections(tunings: Sequence[Tuning]) -> list[Section]:
    """One case's candidates; or, for several batch sizes, the best of each."""
    simulated, pruned, refused = (
        sum(getattr(tuning, count) for tuning in tunings) for count in ("simulated", "pruned", "refused")
    )
    note = f"{simulated:,} schedules simulated, {pruned:,} ruled out by their lower bound, {refused:,} not legal."
    if len(tunings) > 1:
        rows = [_row(tuning.batch_size, tuning.best, tuning.default) for tuning in tunings]
        return [Section("", [_table("batch", rows), note])]
    candidates, default = tunings[0].candidates, tunings[0].default
    rows = [_row(rank, one, default) for rank, one in [*enumerate(candidates, start=1), ("default", default)]]
    described = f"The default: {changes_text(_beside_tile(default.schedule))}"
    return [Section("", [_table("rank", rows), described, note])]


def _beside_tile(schedule: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schedule.items() if key not in (*_TILE_KEYS, *_FOLLOWING_KEYS)}


def _row(label: object, candidate: Candidate, default: Candidate) -> list[str]:
    s, usual = candidate.schedule, default.schedule
    changes = {key: value for key, value in _beside_tile(s).items() if value != usual.get(key)}
    changes = changes or {
        key: s.get(key)
        for key in _FOLLOWING_KEYS
        if _tile(s) == _tile(usual) and s.get(key) != usual.get(key)
    }
    return [
        str(label),
        f"{candidate.time_us:,.2f}",
        f"{candidate.tflops:,.1f}" if candidate.tflops else "",
        f"{candidate.speedup:.3f}x",
        _tile(s),
        changes_text(changes),
    ]


def _tile(schedule: dict[str, Any]) -> str:
    return "x".join(str(schedule[key]) for key in _TILE_KEYS if key in schedule)


def _table(label: str, rows: list[list[str]]) -> TextTable:
    headers = [label, "time us", "TFLOP/s", "gain", "tile", "changed from the default"]
    kept = [column for column in range(len(headers)) if any(row[column] for row in rows)]
    words = [at for at, column in enumerate(kept) if column in (0, 4, 5)]
    return TextTable(
        [headers[column] for column in kept], [[row[column] for column in kept] for row in rows], words
    )
