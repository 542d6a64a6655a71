"""The constants that a fit may move, and the files that their new values go to."""

import json
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import Any

from cubevec.errors import InputError, suggestion
from cubevec.hardware.chip import Chip
from cubevec.hardware.chip_file import find_chip, hardware_digest, load_chip
from cubevec.hardware.chip_text import ChipText, fitted_line, residuals_text
from cubevec.hardware.residuals import MeasuredKind, Residuals
from cubevec.reading.bundled import CONFIGS_DIR
from cubevec.reading.schema import canonical

_FLOOR_SHARE = 0.05  # of the upper bound: keeps the logarithm of a constant that may be 0 finite


@dataclass(frozen=True)
class Constant:
    """One figure with `fit` bounds, shared by the chips that inherit it from its `home`."""

    key: str
    home: Path
    chips: tuple[Path, ...]
    value: float
    low: float
    high: float

    def position_of(self, value: float) -> float:
        """From 0 at the lower bound to 1 at the upper, on a logarithmic scale."""
        low, high, at = map(self._log, (self.low, self.high, min(max(value, self.low), self.high)))
        return (at - low) / (high - low)

    def value_at(self, position: float) -> float:
        """The inverse, to three digits; whole where the chip's field is."""
        low, high = self._log(self.low), self._log(self.high)
        exact = math.exp(low + position * (high - low)) - self._floor()
        value = min(max(self.low, float(f"{round(exact, 9):.3g}")), self.high)  # in this order, never -0
        return round(value) if isinstance(self.value, int) else value

    def _floor(self) -> float:
        return 0 if self.low else _FLOOR_SHARE * self.high

    def _log(self, value: float) -> float:
        return math.log(value + self._floor())


class ChipFiles:
    """The chips of a fit, the files that they extend, and where the result is written."""

    def __init__(self, chips: Iterable[Path], out: Path | None, in_place: bool) -> None:
        """`out` is one of those files, a new file, or a folder for a new file for each chip."""
        if out is not None and in_place:
            raise InputError("give --out or --in-place, not both")
        self._lineages = {chip: ChipText(chip).lineage() for chip in chips}
        self._texts = {text.path: text for lineage in self._lineages.values() for text in lineage}
        self._rewritten = self._files_to_rewrite(out, in_place)
        self._new = {} if out is None or self._rewritten else self._new_files(out)

    def _files_to_rewrite(self, out: Path | None, in_place: bool) -> set[Path]:
        if in_place:  # a user's own files, and the bundled ones only where there are none
            return {path for path in self._texts if not _is_bundled(path)} or set(self._texts)
        return {path for path in self._texts if out is not None and path == out.resolve()}

    def _new_files(self, out: Path) -> dict[Path, Path]:
        if names_folder(out):
            return {chip: out / f"{chip.stem}-fitted.yaml" for chip in self._lineages}
        if len(self._lineages) > 1:
            names = ", ".join(chip.stem for chip in self._lineages)
            raise InputError(f"--out {out}: the rows are of several chips ({names}); name a folder")
        return dict.fromkeys(self._lineages, out)

    def constants(self, only: Sequence[str], skip: Sequence[str]) -> list[Constant]:
        """Those whose key matches a pattern of `only`, if it has any, and none of `skip`."""
        found: dict[tuple[Path, str], Constant] = {}
        for path in self._lineages:
            chip = load_chip(path)
            for key, figure in chip.figures.items():
                value = value_of(chip, key)
                if not figure.fit or value is None or not (home := self._home(path, key)):
                    continue
                if figure.fit[0] >= figure.fit[1]:
                    raise InputError(f"{home}: {key}: fit must be [low, high], with low below high")
                sharers = found[home, key].chips if (home, key) in found else ()
                found[home, key] = Constant(key, home, (*sharers, path), value, *figure.fit)
        keys = {key for _, key in found}
        if not keys:
            raise InputError("the chip file has nothing to fit; write a figure as {value: 1, fit: [0.5, 2]}")
        chosen = (_matching(keys, only, "--only") if only else keys) - _matching(keys, skip, "--skip")
        return [constant for constant in found.values() if constant.key in chosen]

    def _home(self, chip: Path, key: str) -> Path | None:
        """The file that states the key. A user's file that is rewritten takes over what it inherits."""
        lineage = self._lineages[chip]
        depth = next((at for at, text in enumerate(lineage) if text.states(key)), len(lineage) - 1)
        stating = lineage[depth].path
        if not self._rewritten or stating in self._rewritten:
            return stating
        heirs = (text.path for text in reversed(lineage[:depth]))
        return next((path for path in heirs if path in self._rewritten and not _is_bundled(path)), None)

    def texts(
        self,
        values: Mapping[Constant, float],
        measured: Mapping[Path, tuple[MeasuredKind, ...]],
        description: str,
    ) -> dict[Path, str]:
        """What to write where. A bundled chip's residuals are in the record of all measured tables."""

        def residuals(chip: Path) -> Residuals | None:
            fitted = load_chip(chip, {one.key: value for one, value in values.items() if chip in one.chips})
            return (
                Residuals(hardware=hardware_digest(fitted), kinds=measured[chip])
                if chip in measured
                else None
            )

        written = {}
        for path in sorted(self._rewritten):
            own = {constant.key: value for constant, value in values.items() if constant.home == path}
            found = residuals(path) if path in measured and not _is_bundled(path) else None
            if own or found:
                written[path] = self._texts[path].with_fitted(own, found)
        for chip, path in self._new.items():
            parent = chip.stem if _is_bundled(chip) else _relative(chip, path)
            lines = [
                "format_version: 1",
                f"extends: {json.dumps(parent, ensure_ascii=False)}",
                f"description: {json.dumps(f'{chip.stem}, {description}', ensure_ascii=False)}",
                *(fitted_line(one.key, value) for one, value in values.items() if chip in one.chips),
            ]
            if found := residuals(chip):
                lines.append(f"residuals: {residuals_text(found)}")
            written[path] = "\n".join(lines) + "\n"
        return written


def names_folder(out: Path) -> bool:
    """Whether an output is a folder: one that exists, or a new name without a suffix."""
    return out.is_dir() if os.access(out, os.F_OK) else not out.suffix


def chip_file(source: Any) -> Path:
    """The file of a row's chip."""
    if not isinstance(source, str | Path):
        raise InputError("calibrate needs the chip as a bundled name or a file")
    return find_chip(source).resolve()


def _is_bundled(path: Path) -> bool:
    return path.parent == CONFIGS_DIR.resolve()


def _relative(chip: Path, new_file: Path) -> str:
    return Path(os.path.relpath(chip, new_file.resolve().parent)).as_posix()


def value_of(chip: Chip, key: str) -> float | None:
    """The number at a dotted key."""

    def step(section: Any, name: str) -> Any:
        return section.get(name) if isinstance(section, Mapping) else getattr(section, name, None)

    value: Any = reduce(step, key.split("."), chip)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _matching(keys: Collection[str], patterns: Sequence[str], flag: str) -> set[str]:
    """A pattern is a key, some of its sections, or has wildcards."""
    matched = set()
    for pattern in (canonical(part) for text in patterns for part in text.split(",")):
        hits = {key for key in keys if fnmatchcase(f".chip.{key}.", f"*.{pattern}.*")}
        if not hits:
            raise InputError(
                f"{flag} {pattern}: no such constant to fit; {suggestion(pattern, sorted(keys))}"
            )
        matched |= hits
    return matched
