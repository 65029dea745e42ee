"""A page's source as tokens, each with its place in a taxonomy, for SoftMealy and STALKER."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

from emodels_pipeline.document import Document
from emodels_pipeline.fields.locator import LETTER
from emodels_pipeline.wrappers.classic.source import ENTITY, TAG_NAME
from emodels_pipeline.wrappers.contract import source_of
from emodels_pipeline.wrappers.shapes import TAG, quoted

Pattern: TypeAlias = tuple[str, ...]
"""Symbols for consecutive tokens: each a token itself, or a class such as `_Num_`."""

ANY = "_Any_"
# The class of a tag's name, as `_<td>_`, is under `_Html_`.
_PARENTS = {
    **dict.fromkeys(("_CAlph_", "_C1Alph_", "_OAlph_", "_Caseless_", "_Num_"), "_Word_"),
    **dict.fromkeys(("_Html_", "_Punc_", "_NL_", "_Tab_", "_Spc_"), "_NonWord_"),
    **dict.fromkeys(("_Word_", "_NonWord_"), ANY),
}
_PHRASE_REACH = 250


@lru_cache(maxsize=65536)
def lineage(token: str) -> tuple[str, ...]:
    """Return a token or a class, and the classes above it, from the narrowest to `ANY`."""
    if is_class(token):
        return (token,) if token == ANY else (token, *lineage(_PARENTS.get(token, "_Html_")))
    return token, *lineage(_class_of(token))


def _class_of(token: str) -> str:
    if tag := TAG_NAME.match(token):
        return f"_<{tag[1].lower()}>_"
    if token.isspace():
        return "_NL_" if "\n" in token else "_Tab_" if "\t" in token else "_Spc_"
    if token.isdigit():
        return "_Num_"
    if not token or unicodedata.category(token[0])[0] not in "LM":
        return "_Punc_"
    if token.lower() == token.upper():
        return "_Caseless_"
    return "_CAlph_" if token.isupper() else "_C1Alph_" if token[0].isupper() else "_OAlph_"


def is_class(symbol: str) -> bool:
    return len(symbol) > 2 and symbol[0] == symbol[-1] == "_"


def show(pattern: Pattern) -> str:
    return " ".join(symbol if is_class(symbol) else quoted(symbol) for symbol in pattern)


class PageTokens:
    """A tag is one token, unless it is `opened` because values stand in it. An empty token stands at each end."""

    def __init__(self, document: Document, opened: tuple[str, ...], blanks: bool) -> None:
        inside = rf"(?i:<(?:{'|'.join(map(re.escape, opened))})(?=\s))|" if opened else ""
        pattern = rf"{inside}{TAG.pattern}|(?=&\w*;|&#){ENTITY.pattern}|\d+|{LETTER}+|\S" + r"|\s+" * blanks
        source = document.derived(source_of)
        matches = [*re.finditer(pattern, source)]
        self.words = ["", *(match[0] for match in matches), ""]
        self.starts = [0, *(match.start() for match in matches), len(source)]
        self.ends = [0, *(match.end() for match in matches), len(source)]
        self.page = 1, len(self.words) - 1
        self.lineages = [*map(lineage, self.words)]
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, symbols in enumerate(self.lineages):
            for symbol in symbols:
                self._positions[symbol].append(position)

    def find(self, pattern: Pattern, first: int, last: int) -> int | None:
        """Return the first position from `first` to `last`, inclusive, where a pattern starts."""
        if not pattern:
            return first if first <= last else None
        offset = min(range(len(pattern)), key=lambda at: len(self._positions.get(pattern[at], ())))
        positions, lineages = self._positions.get(pattern[offset], []), self.lineages
        last = min(last, len(lineages) - len(pattern))
        for index in range(bisect_left(positions, max(first, 0) + offset), len(positions)):
            if (start := positions[index] - offset) > last:
                break
            if all(symbol in lineages[at] for at, symbol in enumerate(pattern, start)):
                return start
        return None


def phrases(tokens: Sequence[str], *, from_end: bool) -> list[Pattern]:
    """Return short runs of the tokens at one end, to find a list's edge by: near before far, template before data."""
    near = tokens[-_PHRASE_REACH:] if from_end else tokens[:_PHRASE_REACH]
    ranked = []
    for size in (1, 2, 3):
        for start in range(len(near) - size + 1):
            run = tuple(near[start : start + size])
            if run[0].strip() and run[-1].strip():
                distance = len(near) - start - size if from_end else start
                ranked.append((distance + 5 * size + sum(map(_doubt, run)) + 100 * (len("".join(run)) < 3), size, run))
    return [*dict.fromkeys(run for *_, run in sorted(ranked))]


def _doubt(token: str) -> int:
    if token.startswith("<"):
        return len(token) // 4
    return 200 if token.isdigit() else 10 if token.isalpha() else 2
