"""Regular expressions from a config. Python cannot stop a match, so one that could run away is refused."""

import math
import re
import time
from collections.abc import Iterable, Iterator

from cubevec.errors import InputError

_TOKEN = re.compile(r"\\.|\[\^?.[^\]]*\]|\(\??|[*+?][?+]?|\{[\d,]+\}[?+]?|.", re.DOTALL)
_WAYS_OF_A_REPEAT = 16  # about how many lengths each of several has to try in a module's name
_MOST_WAYS = 2**24
_MOST_SECONDS = 10


class Expressions:
    """Several expressions, with a bound on one match and on the time of all."""

    def __init__(self, where: str) -> None:
        self._where, self._spent_s = where, 0.0
        self._compiled: list[re.Pattern[str]] = []

    def add(self, expression: str) -> None:
        """Raises `re.error` if it is malformed or too ambiguous."""
        compiled = re.compile(expression)
        if _ways(iter(_TOKEN.findall(expression))) > _MOST_WAYS:
            raise re.error("matching it could take for ever; use fewer repeats, and none around a choice")
        self._compiled.append(compiled)

    def match(self, names: Iterable[str]) -> bool:
        """Whether any of them matches the start of any name."""
        for name in names:
            for expression in self._compiled:
                started_s = time.thread_time()
                if expression.match(name):
                    return True
                self._spent_s += time.thread_time() - started_s
                if self._spent_s > _MOST_SECONDS:
                    raise InputError(
                        f"{self._where}: its 're:' patterns take too long to match; simplify them"
                    )
        return False


def _ways(tokens: Iterator[str]) -> float:
    """In how many ways a group, up to its closing bracket, may try to match one text."""
    earlier_choices, before, last = 0.0, 1.0, 1.0
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            earlier_choices, before, last = earlier_choices + before * last, 1, 1
        elif token[0] == "?":
            last += 1
        elif token[0] in "*+{":
            last = _WAYS_OF_A_REPEAT if last == 1 else math.inf
        else:
            before, last = before * last, _ways(tokens) if token[0] == "(" else 1
    return earlier_choices + before * last
