"""Learning WIEN's wrappers: list candidates for each delimiter, keep the valid, and confirm by running."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from emodels_pipeline.wrappers.classic.locate import locate
from emodels_pipeline.wrappers.classic.tokens import phrases
from emodels_pipeline.wrappers.classic.wien import Attribute, WienClass, WienRules
from emodels_pipeline.wrappers.contract import FieldExample, FitError, spread
from emodels_pipeline.wrappers.shapes import TAG, Shape, column_name, column_of

_MAX_DELIMITER = 100
_MAX_CANDIDATES = 30
_MAX_CHOICES = 200
_MAX_RUNS = 60
_FEW = 6
_WORD = re.compile(r"[^\W\d_]{2}")
_PIECE = re.compile(r"</?\w+|\w+|\s+|\S")
_TOKEN = re.compile(rf"{TAG.pattern}|<\w+|\w+|\s+|\S")


class _WienValue(NamedTuple):
    """A labelled value. The scan comes to it from `resumes`, where a value of the attribute `previous` ends."""

    example: FieldExample
    attribute: int
    start: int
    end: int
    resumes: int
    previous: int

    @property
    def gap(self) -> str:
        return self.example.source[self.resumes : self.start]

    def starts_at(self, position: int) -> bool:
        """A wrapper may as well count blanks as part of the value."""
        return 0 <= position <= self.start and not self.example.source[position : self.start].strip()

    def ends_at(self, position: int) -> bool:
        return position >= self.end and not self.example.source[self.end : position].strip()

    def is_at(self, found: tuple[int, int, int]) -> bool:
        return found[0] == self.attribute and self.starts_at(found[1]) and self.ends_at(found[2])

    def is_ended_by(self, right: str) -> bool:
        return self.ends_at(self.example.source.find(right, self.start))

    def is_reached(self, *delimiters: str) -> bool:
        """Tell whether the scan comes to this value by skipping to each delimiter in turn, and past the last."""
        position = self.resumes
        for delimiter in delimiters:
            if (position := self.example.source.find(delimiter, position)) < 0:
                return False
        return self.starts_at(position + len(delimiters[-1]))


def learn_wien(kinds: Sequence[WienClass], name: str, shape: Shape, examples: Sequence[FieldExample]) -> WienRules:
    """Learn the first of some classes that fits."""
    search, errors = _DelimiterSearch(name, shape, examples), []
    for kind in kinds:
        try:
            return search.run(kind)
        except FitError as error:
            errors.append(search.uneven_record(kind) or error)
    raise errors[0]


class _DelimiterSearch:
    def __init__(self, name: str, shape: Shape, examples: Sequence[FieldExample]) -> None:
        located = locate(shape, examples)
        fullest = sorted(located.values(), key=lambda marks: -len({*map(column_of, marks)}))
        self.name, self.many = name, shape.has_list
        self.columns = [*dict.fromkeys(column_of(address) for marks in fullest for address in marks)]
        self.pages: dict[FieldExample, list[_WienValue]] = {example: [] for example in examples}
        for example, marks in located.items():
            resumes, previous = 0, -1
            for address, (start, end) in marks.items():
                attribute = self.columns.index(column_of(address))
                self.pages[example].append(_WienValue(example, attribute, start, end, resumes, previous))
                resumes, previous = end, attribute
        self.values = [value for own in self.pages.values() for value in own]
        self.firsts = [own[0] for own in self.pages.values() if own]
        self.rests = [example.source[own[-1].end :] for example, own in self.pages.items() if own]

    def run(self, kind: WienClass) -> WienRules:
        culprit, tails = self.values[0].example, self._tails() if "h" in kind else []
        for open_ended in islice(self._candidates(kind), _MAX_RUNS):
            if misread := self._misread(open_ended, to_the_end=False):
                culprit = misread
                continue
            for rules in [*(open_ended.model_copy(update={"tail": tail}) for tail in tails), open_ended]:
                if not (misread := self._misread(rules, to_the_end=True)):
                    return rules
                culprit = misread
        raise FitError(culprit, "what stands before its first value also stands elsewhere on the page")

    def uneven_record(self, kind: WienClass) -> FitError | None:
        uneven = [value for value in self.values if not self._is_in_turn(value, kind)]
        if "n-" not in kind:
            uneven += (own[-1] for own in self.pages.values() if own and own[-1].attribute < len(self.columns) - 1)
        return (
            FitError(uneven[0].example, "WIEN needs the same fields in every record, in one order") if uneven else None
        )

    def _is_in_turn(self, value: _WienValue, kind: WienClass) -> bool:
        """Tell whether a value is of an attribute that the scan expects, so that none before it is blank or missing."""
        expected = value.previous + 1
        return value.attribute <= expected if "n-" in kind else value.attribute == expected % len(self.columns)

    def _misread(self, rules: WienRules, *, to_the_end: bool) -> FieldExample | None:
        """Return a page whose values the rules do not begin with or, `to_the_end`, on which they find more."""
        for example, values in self.pages.items():
            source, scan = example.source, rules.scan(example.source, many=self.many)
            found = [*islice((one for one in scan if source[one[1] : one[2]].strip()), len(values) + to_the_end)]
            if len(found) != len(values) or not all(map(_WienValue.is_at, values, found)):
                return example
        return None

    def _candidates(self, kind: WienClass) -> Iterator[WienRules]:
        """Search for the head, open and close that a class has, jointly with the first left delimiter."""
        indexes = range(len(self.columns))
        rights = [self._delimiters(index, "end", _WienValue.is_ended_by)[0] for index in indexes]
        later = spread(
            [one for one in self.values if one.resumes and not one.attribute and self._is_in_turn(one, kind)], 40
        )
        heads = [*_shared([first.gap for first in self.firsts], from_end=True), ""] if "h" in kind else [""]
        opens = closes = [""]
        if "oc" in kind:
            opens = _shared([value.gap for value in later + self.firsts], from_end=True)[:_MAX_CANDIDATES]
            closes = _shared([value.gap for value in later] + self.rests, from_end=False)[:_MAX_CANDIDATES]
        for *lefts, opening in islice(product(*(self._lefts(index, kind) for index in indexes), opens), _MAX_CHOICES):
            valid = [close for close in closes if all(value.is_reached(close, opening, lefts[0]) for value in later)]
            leading = (
                head for head in heads if all(value.is_reached(head, opening, lefts[0]) for value in self.firsts)
            )
            if valid and (head := next(leading, None)) is not None:
                attributes = tuple(
                    Attribute(column=self.columns[at], left=lefts[at], right=rights[at]) for at in indexes
                )
                for close in valid[:3]:
                    yield WienRules(kind=kind, attributes=attributes, head=head, open=opening, close=close)

    def _tails(self) -> list[str]:
        bodies = "\0".join(example.source[own[0].start : own[-1].end] for example, own in self.pages.items() if own)
        return [tail for tail in _shared(self.rests, from_end=False) if tail not in bodies][:_MAX_CANDIDATES]

    def _lefts(self, index: int, kind: WienClass) -> list[str]:
        def starts(value: _WienValue, left: str) -> bool:
            if value.resumes and self._is_in_turn(value, kind) and (index or "oc" not in kind):
                return value.is_reached(left)
            return value.starts_at(value.example.source.rfind(left, 0, value.start) + len(left))

        lefts = self._delimiters(index, "start", starts)
        if "n-" not in kind:
            return lefts[: 1 if index else _MAX_CANDIDATES]
        # A delimiter must not come first where another attribute follows, unless as the end of that one's own.
        gaps = {one.gap.rstrip() for one in self.values if one.resumes and one.attribute != index <= one.previous + 1}
        lefts.sort(key=lambda left: any(left.rstrip() in gap for gap in gaps))
        return lefts[: 3 if index else _MAX_CANDIDATES]

    def _delimiters(self, index: int, side: str, is_valid: Callable[[_WienValue, str], bool]) -> list[str]:
        """Return the strings beside an attribute's first value that are valid for all, the best first."""
        values, leftwards = [value for value in self.values if value.attribute == index], side == "start"
        candidates = _beside(values[0], leftwards=leftwards)
        for value in values:
            if not (candidates := [delimiter for delimiter in candidates if is_valid(value, delimiter)]):
                column = column_name(self.name, self.columns[index])
                raise FitError(value.example, f"no one string marks the {side} of every {column}")
        return sorted(candidates, key=lambda delimiter: _rank(delimiter, len(values), leftwards=leftwards))


def _shared(texts: Sequence[str], *, from_end: bool) -> list[str]:
    """Return the phrases near one end of the shortest text that all the texts have."""
    shortest = min(texts, key=len)
    tokens = _TOKEN.findall(shortest[-4000:] if from_end else shortest[:4000])
    candidates = map("".join, phrases(tokens, from_end=from_end))
    return [phrase for phrase in candidates if all(phrase in text for text in texts)]


def _beside(value: _WienValue, *, leftwards: bool) -> list[str]:
    """Return the strings that adjoin a value, or the blanks around it."""
    cuts: list[str] = []
    if leftwards:
        for side in (value.gap.rstrip()[-_MAX_DELIMITER:], value.gap[-_MAX_DELIMITER:]):
            cuts += (side[piece.start() :] for piece in _PIECE.finditer(side))
    else:
        after = value.example.source[value.end :]
        for side in (after.lstrip()[:_MAX_DELIMITER], after[:_MAX_DELIMITER]):
            cuts += (side[: piece.end()] for piece in _PIECE.finditer(side))
    return [*dict.fromkeys(cuts)]


def _rank(delimiter: str, examples: int, *, leftwards: bool) -> tuple[bool, bool, int]:
    """Put first the shortest that is telling, then longer ones, then shorter ones."""
    telling = bool(TAG.search(delimiter)) or len(delimiter) >= 8 or (not leftwards and delimiter.endswith(">"))
    # What a few examples have in common may be data, so a word is enough.
    telling = telling or (examples < _FEW and bool(_WORD.search(delimiter)))
    # One that stops at a blank or inside a tag, or at a letter beside the value, would match more than it should.
    inner, outer = (delimiter[-1], delimiter[0]) if leftwards else (delimiter[0], delimiter[-1])
    ragged = (
        delimiter.startswith(("/", "=")) or delimiter.endswith(("<", "/", "=")) or inner.isalpha() or outer.isspace()
    )
    return not telling, ragged, len(delimiter) if telling else -len(delimiter)
