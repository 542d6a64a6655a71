"""What `check` computes for the instructions that name an operation. A plugin may register more."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.number_formats.catalog import NumberFormat
from cubevec.program.operands import Meaning, dtype_of
from cubevec.registry import Registry


class Call(NamedTuple):
    """One instruction as it runs."""

    inputs: Sequence[Floats]
    """Values, with their scales applied. An entry of a tile of scales is a pair: scale and zero point."""
    output: Floats
    """What the output holds now."""
    attributes: Mapping[Any, Any]
    """The Meaning's, with addresses as numbers."""
    meaning: Meaning

    @property
    def dtype(self) -> NumberFormat:
        """The output's format."""
        assert self.meaning.output
        return dtype_of(self.meaning.output)


Operation = Callable[[Call], Floats]
"""Gives the output's new values, which are then rounded to its type."""

OPERATIONS: Registry[Operation] = Registry("operation")

OPERATIONS.add("copy", lambda call: call.inputs[0])
OPERATIONS.add("convert", lambda call: call.inputs[0])
OPERATIONS.add("turn", lambda call: call.inputs[0].T)
OPERATIONS.add("clear", lambda call: np.zeros_like(call.output))
OPERATIONS.add("add", lambda call: call.output + call.inputs[0])


@OPERATIONS.register("multiply")
def _multiply(call: Call) -> Floats:
    """A third input first rescales each row of the total."""
    (left, right, *rescale), turned = call.inputs, call.attributes.get("turned", (False, False))
    total = call.output * rescale[0] if rescale else call.output
    return total + (left.T if turned[0] else left) @ (right if turned[1] else right.T)
