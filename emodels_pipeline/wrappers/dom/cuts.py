"""Taking a value out of a longer text."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.wrappers.shapes import WrapperPart, quoted

_TOKEN = re.compile(r"\d+|[^\W\d_\u2e80-\U0010ffff]+|\S|\s")
_MAX_DELIMITER_TOKENS = 3


class Cut(WrapperPart):
    """Keep what stands between two delimiters, then split it into a list or pick one number in it.

    Occurrences count from 1, or from -1 for the last. With `lenient`, a missing delimiter cuts nothing.
    """

    after: str = ""
    after_nth: int = 1
    before: str = ""
    before_nth: int = 1
    lenient: bool = False
    split: str = ""
    number: int = 0

    def slices(self, text: str) -> list[Slice]:
        start, end = 0, len(text)
        if self.after:
            if (found := _nth(text, self.after, self.after_nth, 0)) >= 0:
                start = found + len(self.after)
            elif not self.lenient:
                return []
        if self.before:
            # A value is never empty, so the space that follows a caption is not the space that ends the value.
            if (found := _nth(text, self.before, self.before_nth, start + text.startswith((" ", "\n"), start))) >= 0:
                end = found
            elif not self.lenient:
                return []
        if self.number:
            numbers = [match.span() for match in NUMBER.finditer(text, start, end)]
            return [numbers[self.number - (self.number > 0)]] if abs(self.number) <= len(numbers) else []
        slices = []
        for piece in text[start:end].split(self.split) if self.split else [text[start:end]]:
            slices.append((start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())))
            start += len(piece) + len(self.split)
        return slices

    @property
    def cost(self) -> float:
        """How likely this is to fail on other pages. Counting is brittle, and so is a bare space."""
        cost = 0.2 * self.lenient + (0.4 + 0.2 * abs(self.number - 1) if self.number else 0)
        for delimiter, nth in ((self.after, self.after_nth), (self.before, self.before_nth)):
            if delimiter:
                tokens = len(_TOKEN.findall(delimiter.strip()))
                cost += 0.2 + 0.05 * tokens + 0.1 * (len(delimiter) == 1) + 0.3 * (delimiter == " ")
                cost += 0.6 * any(map(str.isdigit, delimiter)) + (0.1 if nth == -1 else 0.3 * (nth - 1))
        return cost

    def describe(self) -> str:
        def counted(text: str, nth: int) -> str:
            return {1: "", -1: "the last "}.get(nth, f"occurrence {nth} of ") + quoted(text)

        phrases = [
            self.after and f"after {counted(self.after, self.after_nth)}",
            self.before and f"before {counted(self.before, self.before_nth)}",
            "if there" * self.lenient,
            self.split and f"split at {quoted(self.split)}",
            f"number {self.number}" * bool(self.number),
        ]
        return ", ".join(filter(None, phrases))


WHOLE = Cut()


def _nth(text: str, delimiter: str, nth: int, start: int) -> int:
    """Return where an occurrence of a delimiter is in the text from `start` on, or -1."""
    if nth < 0:
        first, *rest = text[start:].rsplit(delimiter, min(-nth, len(text)))
        return start + len(first) if len(rest) == -nth else -1
    pieces = text[start:].split(delimiter, min(nth, len(text)))
    return len(text) - len(pieces[-1]) - len(delimiter) if len(pieces) > nth > 0 else -1


def cuts_for(text: str, places: Sequence[Slice]) -> Iterator[Cut]:
    """Yield the cuts that may give one slice of a text, or the several slices of a list."""
    start, end = places[0][0], places[-1][1]
    gap = text[places[0][1] : places[1][0]] if len(places) > 1 else ""
    splits = dict.fromkeys([gap.strip(" ") or gap, gap])
    openings, closings = [("", 1)] * (start == 0), [("", 1)] * (end == len(text))
    for delimiter in _delimiters(_TOKEN.findall(text, max(start - 80, 0), start)[::-1], leftwards=True):
        openings += [(delimiter, nth)] if (nth := text.count(delimiter, 0, start)) <= 4 else []
        openings += [(delimiter, -1)] if len(delimiter.strip()) <= 1 and delimiter not in text[start:] else []
    for delimiter in _delimiters(_TOKEN.findall(text, end, end + 80), leftwards=False):
        closings += [(delimiter, nth)] if (nth := text.count(delimiter, start, end) + 1) <= 3 else []
        closings += [(delimiter, -1)] if len(delimiter.strip()) <= 1 and text.count(delimiter, end) == 1 else []
    for (after, after_nth), (before, before_nth), split, lenient in product(openings, closings, splits, (False, True)):
        yield Cut(after=after, after_nth=after_nth, before=before, before_nth=before_nth, lenient=lenient, split=split)
    numbers = [match.span() for match in NUMBER.finditer(text)]
    if (start, end) in numbers:
        index = numbers.index((start, end))
        yield from (Cut(number=index + 1), Cut(number=index - len(numbers)))


def _delimiters(tokens: list[str], leftwards: bool) -> list[str]:
    """Return the stretches of one, two and more tokens that reach outwards from a value."""
    delimiters, stretch = [], ""
    for token in tokens[: _MAX_DELIMITER_TOKENS + 2]:
        stretch = token + stretch if leftwards else stretch + token
        delimiters += [stretch, stretch.rstrip(" ") if leftwards else stretch.lstrip(" ")]
    return [delimiter for delimiter in dict.fromkeys(delimiters) if delimiter][: 2 * _MAX_DELIMITER_TOKENS]
