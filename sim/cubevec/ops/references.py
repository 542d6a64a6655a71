"""Plain NumPy references, by op. Register one to let `check` compare an op's numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cubevec.arithmetic import Floats
from cubevec.program.operands import Tensor
from cubevec.registry import Registry

Arrays = Mapping[str, Floats]
"""By tensor name, each batch x rows x cols."""


class Reference:
    """What an op computes. Only `outputs` must be overridden."""

    def outputs(self, case: Any, inputs: Arrays) -> Arrays:
        """The outputs for these inputs. One that is smaller than its tensor stands for that tensor's corner."""
        raise NotImplementedError

    def draw(self, case: Any, tensor: Tensor, generator: np.random.Generator) -> Floats:
        """An input's values, before they are quantised to its type."""
        return generator.standard_normal((tensor.batch, tensor.rows, tensor.cols), np.float32)

    def operands(self, case: Any, inputs: Arrays) -> Arrays:
        """The inputs as they are computed with, for an op that quantises some of them itself."""
        return inputs


Formula = Callable[[Any, Arrays], Arrays]
"""(case, inputs) -> outputs."""


class FormulaReference(Reference):
    """A reference that is only a formula."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula

    def outputs(self, case: Any, inputs: Arrays) -> Arrays:
        """The outputs for these inputs."""
        return self._formula(case, inputs)


REFERENCES: Registry[Reference] = Registry("op", "reference")


def plain_gelu(x: Floats) -> Floats:
    """GELU in its tanh form."""
    result: Floats = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return result
