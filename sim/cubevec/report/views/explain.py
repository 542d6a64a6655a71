"""What `explain` found: what helps first, then what does nothing, with the reasons."""

from collections.abc import Iterable, Iterator, Sequence

from cubevec.report.document import Bullets, Document, Part, Section, TextTable
from cubevec.studies.explain.result import NOTICEABLE_SHARE, ExplainResult, WhatIf
from cubevec.studies.groups import grouped


def document(result: ExplainResult) -> Document:
    """Schedules, then hardware."""
    idle = sorted(
        (change for change in result.hardware if change.does_nothing), key=lambda change: change.change
    )
    reasons = [
        f"{', '.join(change.change.split()[0] for change in changes)}: {note}"
        for note, changes in grouped(idle, lambda change: change.note).items()
    ]
    sections = [
        Section("Nearby schedules", list(_schedule_parts(result.schedules))),
        Section("Hardware", [_table(change for change in result.hardware if not change.does_nothing)]),
        Section(f"Knobs that do nothing here (under {NOTICEABLE_SHARE:.1%})", [Bullets(reasons)]),
        Section("", [result.validation]),
    ]
    verdict = f"{result.time_us:,.1f} us. {result.verdict} {result.advice}"
    return Document(result.title, verdict, sections, f"on {result.chip}")


def _schedule_parts(schedules: Sequence[WhatIf]) -> Iterator[Part]:
    yield _table(change for change in schedules if change.saved_share >= NOTICEABLE_SHARE)
    if same := [change.change for change in schedules if change.does_nothing]:
        yield f"No effect: {'; '.join(same)}"
    if slower := [change for change in schedules if change.saved_share <= -NOTICEABLE_SHARE]:
        yield "Slower: " + "; ".join(f"{change.change} ({-change.saved_share:+.0%})" for change in slower)


def _table(changes: Iterable[WhatIf]) -> TextTable:
    rows = [
        [
            f"{one.change}, {one.note}" if one.note else one.change,
            f"{one.time_us:,.2f}",
            f"{one.saved_us:,.2f}",
            f"{one.saved_share:.1%}",
        ]
        for one in changes
    ]
    return TextTable(["change", "time us", "saved us", "saved"], rows)
