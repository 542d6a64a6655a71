"""The errors that cubevec raises on purpose. Their text is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class CubevecError(Exception):
    """The base of every error that the command line shows without a traceback."""


class InputError(CubevecError):
    """A file, key or value that cannot be used. The message names it, and the fix."""


class ProgramError(CubevecError):
    """A kernel that was written wrongly."""


class DeadlockError(ProgramError):
    """A Program whose streams wait for each other."""


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(str(word).lower(), by_lower_case, n=1)
    return f"did you mean '{by_lower_case[near[0]]}'?" if near else f"choose from {', '.join(choices)}"
