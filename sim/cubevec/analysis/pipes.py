"""A chip's pipes, grouped as users read them: all cores' copies of one pipe under one label."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cubevec.program.format import Integers, Pipe, Records


def _pipe_label(pipe: Pipe) -> str:
    """The name under which all cores' copies of a pipe are reported, such as `cube.MTE2`."""
    return f"{pipe.kind or 'link'}.{pipe.name}"


def core_name(pipe: Pipe) -> str:
    """The name of its core, such as `vector7`."""
    return f"{pipe.kind}{pipe.core}" if pipe.kind else "links"


class PipeGroups:
    """A Program's pipes by label."""

    def __init__(self, pipes: Sequence[Pipe]) -> None:
        members: dict[str, list[int]] = {}
        for number, pipe in enumerate(pipes):
            members.setdefault(_pipe_label(pipe), []).append(number)
        self.members: dict[str, Integers] = {label: np.array(numbers) for label, numbers in members.items()}
        self.role_by_label = {label: pipes[numbers[0]].role for label, numbers in members.items()}
        self.roles = np.array([pipe.role for pipe in pipes])
        self.kinds = np.array([pipe.kind for pipe in pipes])

    def means(self, by_pipe: Records) -> dict[str, Any]:
        """For each label, the mean over its cores, as plain numbers of six decimals."""
        return {label: by_pipe[rows].mean(axis=0).round(6).tolist() for label, rows in self.members.items()}


@lru_cache(maxsize=16)
def pipe_groups(pipes: tuple[Pipe, ...]) -> PipeGroups:
    """The same, kept, since a GPU has a thousand pipes and every run of a sweep the same ones."""
    return PipeGroups(pipes)
