"""Labels that stand side by side, made shorter without losing what tells them apart."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise

_WORD = re.compile(r"[^\s,/-]+[\s,/-]*|[\s,/-]+")


def without_shared(labels: Sequence[str], longest: int) -> list[str]:
    """If any is too long, `…` stands for the words that all have in common."""
    if max(map(len, labels), default=0) <= longest:
        return list(labels)
    if len(set(labels)) == 1:
        return [cut_in_middle(label, longest) for label in labels]
    worded = [_WORD.findall(label) for label in labels]
    places = [_places_in_first(worded[0], words) for words in worded]
    shared = set.intersection(*(set(place.values()) for place in places))
    return [
        "".join(_pieces(words, [place.get(at) in shared for at in range(len(words))])).strip()
        for words, place in zip(worded, places, strict=True)
    ]


def cut_in_middle(text: str, longest: int) -> str:
    """A label tends to say what it is at its start, and its value at its end."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"


def _places_in_first(first: list[str], words: list[str]) -> dict[int, int]:
    matches = SequenceMatcher(None, words, first).get_matching_blocks()
    return {own + step: other + step for own, other, size in matches for step in range(size)}


def _pieces(words: list[str], is_shared: list[bool]) -> Iterator[str]:
    """The word before a difference stays unless a comma ends it, since it is often the key of that value."""
    hidden = [
        shared and (next_is_shared or word.endswith(", "))
        for word, (shared, next_is_shared) in zip(words, pairwise([*is_shared, True]), strict=True)
    ]
    for hide, run in groupby(zip(hidden, words, strict=True), key=lambda pair: pair[0]):
        text = "".join(word for _, word in run)
        yield "…" if hide and len(text) > 3 else text
