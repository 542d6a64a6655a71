"""The errors that cubevec raises on purpose. Their text is written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CubevecError(Exception):
    """The base of every error that the command line shows without a traceback."""


class InputError(CubevecError):
    """A file, key or value that cannot be used. The message names it, and the fix."""

    sources: tuple[str, ...] = ()
    """Where the input came from, outermost first. Each line of the text starts with them, unless it is indented."""

    def __str__(self) -> str:
        lines = self._problem().split("\n")
        return "\n".join(line if line[:1] == " " else ": ".join((*self.sources, line)) for line in lines)

    def _problem(self) -> str:
        return super().__str__()


class UnknownKeyError(InputError):
    """A key that nothing takes, which is most often a misspelling."""


class LimitError(InputError):
    """Input past one of the stated limits."""


class BufferOverflowError(InputError):
    """Tiles that do not fit their buffer."""

    def __init__(self, launch: str, buffer: str, needed_bytes: int, size_bytes: int) -> None:
        super().__init__(launch, buffer, needed_bytes, size_bytes)
        self.launch, self.buffer = launch, buffer
        self.needed_bytes, self.size_bytes = needed_bytes, size_bytes

    def _problem(self) -> str:
        return (
            f"the {self.launch} tiles overflow {self.buffer.upper()} "
            f"by {self.needed_bytes - self.size_bytes:,} bytes: "
            f"they need {self.needed_bytes / 1024:g} KiB of its {self.size_bytes / 1024:g} KiB"
        )


class ProgramError(CubevecError):
    """A kernel that was written wrongly."""


class DeadlockError(ProgramError):
    """A Program whose streams wait for each other."""


@contextmanager
def errors_from(source: str) -> Iterator[None]:
    """An InputError that is raised inside keeps its type, and names `source` if there is one."""
    try:
        yield
    except InputError as error:
        if source:
            error.sources = (source, *error.sources)
        raise


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(str(word).lower(), by_lower_case, n=1)
    return f"did you mean '{by_lower_case[near[0]]}'?" if near else f"choose from {', '.join(choices)}"


def missing_extra(name: str) -> str:
    """How to get the packages of an extra, however cubevec itself was installed."""
    return f"this needs the `{name}` extra; run: pip install 'cubevec[{name}]'"
