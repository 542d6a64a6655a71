"""What `explain` found, as the parts of a report."""

from collections.abc import Sequence

from cubevec.report.document import Bullets, Part, Section, TextTable
from cubevec.studies.explain.what_if import NOTICEABLE_SHARE, WhatIf


def advice(hardware: Sequence[WhatIf], schedules: Sequence[WhatIf]) -> str:
    """The best change of each kind, in two sentences."""
    sentences = []
    for kind, changes in (("nearby schedule", schedules), ("hardware change", hardware)):
        if changes and changes[0].saved_share >= NOTICEABLE_SHARE:
            sentences.append(f"The best {kind}, {changes[0].change}, saves {changes[0].saved_share:.1%}.")
        else:
            sentences.append(f"No {kind} helps.")
    return " ".join(sentences)


def explain_sections(hardware: Sequence[WhatIf], schedules: Sequence[WhatIf]) -> list[Section]:
    """What helps first, then what does nothing, with the reasons."""
    idle_knobs: dict[str, list[str]] = {}
    for change in sorted(hardware, key=lambda change: change.change):
        if change.does_nothing:
            idle_knobs.setdefault(change.note, []).append(change.change.split()[0])
    reasons = [f"{', '.join(changes)}: {note}" for note, changes in idle_knobs.items()]
    sections = [
        Section("Nearby schedules", _schedule_parts(schedules)),
        Section("Hardware", _table([change for change in hardware if not change.does_nothing])),
        Section(
            f"Knobs that do nothing here (under {NOTICEABLE_SHARE:.1%})", [Bullets(reasons)] * bool(reasons)
        ),
    ]
    return [section for section in sections if section.parts]


def _schedule_parts(schedules: Sequence[WhatIf]) -> list[Part]:
    parts = _table([change for change in schedules if change.saved_share >= NOTICEABLE_SHARE])
    if same := [change.change for change in schedules if change.does_nothing]:
        parts.append(f"No effect: {'; '.join(same)}")
    if slower := [change for change in schedules if change.saved_share <= -NOTICEABLE_SHARE]:
        parts.append(
            "Slower: " + "; ".join(f"{change.change} ({-change.saved_share:+.0%})" for change in slower)
        )
    return parts


def _table(changes: Sequence[WhatIf]) -> list[Part]:
    rows = [
        [
            f"{one.change}, {one.note}" if one.note else one.change,
            f"{one.time_us:,.2f}",
            f"{one.saved_us:,.2f}",
            f"{one.saved_share:.1%}",
        ]
        for one in changes
    ]
    return [TextTable(["change", "time us", "saved us", "saved"], rows)] if rows else []
