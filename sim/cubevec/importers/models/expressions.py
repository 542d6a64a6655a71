"""Regular expressions from a config, which are stopped if they run away."""

import re
import time
from collections.abc import Iterable, Sequence
from math import prod

import regex

from cubevec.errors import InputError

_MOST_ONE_MATCH_S = 1
_MOST_IN_ALL_S = 10
_MOST_COPIES = 10**6  # compiling has no timeout, and writes out each counted repeat


class Expressions:
    """Several expressions in order, with a bound on the time of one match and of all."""

    def __init__(self, expressions: Iterable[str], where: str) -> None:
        self._where, self._spent_s = where, 0.0
        self._compiled = [self._compile(expression) for expression in expressions]

    def first_match(self, names: Sequence[str]) -> int | None:
        """The position of the first that matches the start of any name."""
        started_s = time.thread_time()
        try:
            for position, expression in enumerate(self._compiled):
                if self._spent_s + time.thread_time() - started_s > _MOST_IN_ALL_S:
                    raise InputError(f"{self._where}: its patterns take too long to match; simplify them")
                if any(expression.match(name, timeout=_MOST_ONE_MATCH_S) for name in names):
                    return position
        except TimeoutError:
            raise self._fault(expression.pattern, "takes too long to match; use fewer repeats") from None
        finally:
            self._spent_s += time.thread_time() - started_s
        return None

    def _compile(self, expression: str) -> regex.Pattern[str]:
        try:
            re.compile(expression)  # checkpoints are written for this dialect, which has no recursion
            counts = re.findall(r"\{\s*0*([1-9]\d*)", expression)
            if prod(map(int, counts)) > _MOST_COPIES:
                raise self._fault(expression, f"has counted repeats that multiply to over {_MOST_COPIES:,}")
            return regex.compile(expression)
        except (re.error, regex.error, RecursionError, OverflowError, ValueError) as error:
            raise self._fault(expression, f"is not a valid pattern: {error}") from None

    def _fault(self, expression: str, problem: str) -> InputError:
        return InputError(f"{self._where}: '{expression:.80}' {problem}")
