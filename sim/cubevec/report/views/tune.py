"""What `tune` found."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cubevec.analysis.words import settings_text, too_small_text
from cubevec.errors import InputError
from cubevec.hardware.style import load_style
from cubevec.importers.case_file import FUNCTION_KEY
from cubevec.ops.spaces.space import TILE_KEYS
from cubevec.report.case_file import case_file, run_command
from cubevec.report.document import Document, Part, Section, TextTable
from cubevec.report.files import Files, page_files
from cubevec.report.json_text import json_text
from cubevec.report.tune_emit import FILE_NAMES
from cubevec.studies.tune.result import Candidate, TuneResult, Tuning

_FOLLOWING_KEYS = (
    "l0_m",
    "l0_n",
    "l0_k",
    "accumulators",
    "dequant_transfer_rows",
    "dequant_transfer_cols",
)
"""Keys that follow from the others, and would only crowd the table."""


def document(result: TuneResult, with_command: bool = False) -> Document:
    """One case's candidates; or the best of each batch size, and of each op."""
    if _ranks_a_function(result):
        return _function_document(result)
    tunings = result.batches or (result,)
    parts: list[Part] = []
    if len(tunings) > 1:
        parts.append(_table("batch", [_row(one.batch_size, one.best, one.default) for one in tunings]))
    elif not result.ops:
        ranked = [*enumerate(result.candidates, start=1), ("default", result.default)]
        parts.append(_table("rank", [_row(rank, one, result.default) for rank, one in ranked]))
        parts.append(f"The default: {settings_text(_beside_tile(result.default.schedule))}")
    ops = [_row(label, one.best, one.default) for label, one in _searches(result).items() if result.ops]
    simulated, pruned, refused = (
        sum(getattr(tuning, count) for tuning in tunings) for count in ("simulated", "pruned", "refused")
    )
    note = f"{simulated:,} schedules simulated, {pruned:,} ruled out by their lower bound, {refused:,} not legal."
    doubts = [
        too_small_text(one.least_sure_speedup)
        for one in tunings
        if one.least_sure_speedup and 1 < max(each.best.speedup for each in tunings) < one.least_sure_speedup
    ]
    sections = [Section("", [*doubts[:1], *parts, _table("op", ops), note]), Section("", [result.validation])]
    if with_command and len(tunings) == 1 and not result.ops:
        sections.append(Section("Run the best", [run_command(result.case, result.best.schedule)]))
    return Document(result.title, _verdict(tunings), sections, f"on {result.chip}")


def files(result: TuneResult, out: Path, plot_format: str) -> Files:
    """The winners' case files, the JSON, the page and what was emitted; if `out` names a case file, only the first."""
    best = out if names_a_case_file(out) else out / "best.yaml"
    if _ranks_a_function(result) and names_a_case_file(out):
        raise InputError(f"--out {out}: no case file can run Python; name a folder instead")
    for label, tuning in ({} if _ranks_a_function(result) else _searches(result)).items():
        name = re.sub(r"[^\w.]+", "-", f"-{label}") if label else ""
        yield best.with_stem(best.stem + name), case_file(tuning.case, tuning.best.schedule)
    if not names_a_case_file(out):
        yield out / "tune.json", json_text(result)
        yield from page_files(document(result, with_command=True), out, plot_format)
        if result.emit:
            yield out / FILE_NAMES[result.emit], result.emitted or ""


def names_a_case_file(out: Path) -> bool:
    """Whether `out` is for the winner's case file alone, and not a folder."""
    return out.suffix.lower() in (".yaml", ".yml")


def _ranks_a_function(result: TuneResult) -> bool:
    return FUNCTION_KEY in result.case and not result.ops


def _function_document(result: TuneResult) -> Document:
    """The configs that are worth timing on a real chip."""
    sections = []
    for tuning in result.batches or (result,):
        rows = [
            [rank, f"{one.time_us:,.2f}", f"{one.speedup:.2f}x", settings_text(one.schedule)]
            for rank, one in enumerate(tuning.candidates, start=1)
        ]
        note = (
            f"{tuning.simulated:,} were simulated, and {tuning.refused:,} more cannot run. "
            if tuning.refused
            else ""
        )
        note += f"The default takes {tuning.default.time_us:,.2f} us."
        table = TextTable(["rank", "time us", "gain", "config"], rows, (0, 3), note)
        sections.append(Section(f"Batch {tuning.batch_size}" if result.batches else "", [table]))
    best = result.best
    verdict = f"Best: {best.time_us:,.1f} us, with {settings_text(best.schedule)}. "
    verdict += f"Of {result.simulated:,}, these {len(result.candidates)} are worth timing on a real chip."
    return Document(result.title, verdict, [*sections, Section("", [result.validation])], f"on {result.chip}")


def _searches(result: TuneResult) -> dict[str, Tuning]:
    """Those of single ops, by what tells them apart: the batch size, and the op's name."""
    searches: dict[str, Tuning] = {}
    for tuning in result.batches or (result,):
        size = [str(tuning.batch_size)] if len(result.batches) > 1 else []
        searches |= {" ".join([*size, op.case["name"]]): op for op in tuning.ops} or {"".join(size): tuning}
    return searches


def _verdict(tunings: Sequence[Tuning]) -> str:
    if len(tunings) > 1:
        speedups = [tuning.best.speedup for tuning in tunings]
        return f"The best schedules are {min(speedups):.2f}x to {max(speedups):.2f}x as fast as the defaults."
    best, default = tunings[0].best, tunings[0].default
    by_library = "style" in default.schedule and load_style(default.schedule["style"]).hand_written
    if best.speedup == 1:
        usual = "library's kernel" if by_library else "default schedule"
        return f"Nothing found is faster than the {usual}, at {default.time_us:,.1f} us."
    *_, tile, changes = _row("", best, default)
    how = " ".join(filter(None, (tile and f"tile {tile}", changes)))
    gain = f"{best.speedup:.2f}x as fast as the {'library' if by_library else 'default'}'s {default.time_us:,.1f} us"
    return f"Best: {best.time_us:,.1f} us, {gain}{how and f', with {how}'}."


def _beside_tile(schedule: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schedule.items() if key not in (*TILE_KEYS, *_FOLLOWING_KEYS)}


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
        settings_text(changes),
    ]


def _tile(schedule: dict[str, Any]) -> str:
    return "x".join(str(schedule[key]) for key in TILE_KEYS if key in schedule)


def _table(label: str, rows: list[list[str]]) -> TextTable:
    headers = [label, "time us", "TFLOP/s", "gain", "tile", "changed from the default"]
    kept = [column for column in range(len(headers)) if any(row[column] for row in rows)]
    words = [at for at, column in enumerate(kept) if column in (0, 4, 5)]
    return TextTable(
        [headers[column] for column in kept], [[row[column] for column in kept] for row in rows], words
    )
