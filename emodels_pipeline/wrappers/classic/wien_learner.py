"""Learning WIEN's wrappers: list candidates for each delimiter, keep the valid, and confirm by running."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product, takewhile
from typing import NamedTuple

from emodels_pipeline.wrappers.classic.locate import Mark, locate
from emodels_pipeline.wrappers.classic.phrases import phrases
from emodels_pipeline.wrappers.classic.wien import Attribute, WienClass, WienRules
from emodels_pipeline.wrappers.contract import FieldExample, FitError, spread
from emodels_pipeline.wrappers.shapes import TAG, Column, Shape, column_name, column_of

_MAX_DELIMITER = 100
_MAX_BLANKS = 2000
_MAX_CANDIDATES = 12
_MAX_BRACKETS = 30
_MAX_RUNS = 60
_FEW = 6
_WORD = re.compile(r"[^\W\d_]{2}")
_PIECE = re.compile(r"</?\w+|\w+|\s+|\S")
_TOKEN = re.compile(rf"{TAG}|<\w+|\w+|\s+|\S")
_TAG = re.compile(TAG)


class _Value(NamedTuple):
    """A labelled value. The scan comes to it from `resumes`, and the `previous` value's attribute."""

    example: FieldExample
    source: str
    attribute: int
    start: int
    end: int
    resumes: int
    previous: int | None
    in_turn: bool  # It is the attribute that the scan expects, so none before it is blank or missing.

    def starts_at(self, position: int) -> bool:
        return 0 <= position <= self.start and not self.source[position : self.start].strip()

    def ends_at(self, position: int) -> bool:
        return position >= self.end and not self.source[self.end : position].strip()

    def is_reached(self, left: str, position: int) -> bool:
        found = self.source.find(left, position, self.start) if position >= 0 else -1
        return found >= 0 and self.starts_at(found + len(left))


def learn_wien(kinds: Sequence[WienClass], name: str, shape: Shape, examples: Sequence[FieldExample]) -> WienRules:
    """Learn the first of some classes that fits."""
    marks = locate(shape, examples)
    errors = []
    for kind in kinds:
        try:
            return _DelimiterSearch(kind, name, shape, examples, marks).run()
        except FitError as error:
            errors.append(error)
    raise errors[0]


class _DelimiterSearch:
    def __init__(
        self, kind: WienClass, name: str, shape: Shape, examples: Sequence[FieldExample], marks: list[list[Mark]]
    ) -> None:
        self.kind, self.name, self.many = kind, name, shape.has_list
        self.nested = kind.startswith("n-")
        longest = sorted(marks, key=lambda own: -len({column_of(mark.address) for mark in own}))
        self.columns: list[Column] = [*dict.fromkeys(column_of(mark.address) for own in longest for mark in own)]
        self.pages = {example: self._values(example, own) for example, own in zip(examples, marks, strict=True)}
        self.values = [value for own in self.pages.values() for value in own]
        self.firsts = [own[0] for own in self.pages.values() if own]
        self.lasts = [own[-1] for own in self.pages.values() if own]
        self.inner = [value for value in self.values if value.previous is not None and value.in_turn]
        self.later = [value for value in self.inner if value.attribute == 0]

    def _values(self, example: FieldExample, marks: list[Mark]) -> list[_Value]:
        values: list[_Value] = []
        for mark in marks:
            attribute = self.columns.index(column_of(mark.address))
            resumes, previous = (values[-1].end, values[-1].attribute) if values else (0, None)
            expected = 0 if previous is None else previous + 1
            in_turn = attribute <= expected if self.nested else attribute == expected % len(self.columns)
            values.append(_Value(example, example.source, attribute, mark.start, mark.end, resumes, previous, in_turn))
        return values

    def run(self) -> WienRules:
        try:
            return self._search()
        except FitError as error:
            uneven = [value for value in self.values if not value.in_turn]
            uneven += (last for last in self.lasts if last.attribute < len(self.columns) - 1 and not self.nested)
            if not uneven:
                raise
            raise FitError(uneven[0].example, "WIEN needs the same fields in every record, in one order") from error

    def _search(self) -> WienRules:
        rights = [self._right(index) for index in range(len(self.columns))]
        lefts = [self._lefts(index) for index in range(len(self.columns))]
        culprit = self.firsts[0].example
        choices = product(*(own if self.nested or not index else own[:1] for index, own in enumerate(lefts)))
        for chosen, bounds in islice(self._with_bounds(islice(choices, _MAX_RUNS)), _MAX_RUNS):
            attributes = [
                Attribute(column=column, left=left, right=right)
                for column, left, right in zip(self.columns, chosen, rights, strict=True)
            ]
            rules = WienRules(kind=self.kind, attributes=tuple(attributes), **bounds)
            misread = next((example for example in self.pages if not self._reproduces(rules, example)), None)
            if misread is None:
                return rules
            culprit = misread
        raise FitError(culprit, "what stands before its first value also stands elsewhere on the page")

    def _reproduces(self, rules: WienRules, example: FieldExample) -> bool:
        values = self.pages[example]
        source = example.source
        filled = (found for found in rules.scan(source, many=self.many) if source[found[1] : found[2]].strip())
        found = [*islice(filled, len(values) + 1)]
        return len(found) == len(values) and all(
            index == value.attribute and value.starts_at(start) and value.ends_at(end)
            for (index, start, end), value in zip(found, values, strict=True)
        )

    def _of(self, index: int) -> list[_Value]:
        return [value for value in self.values if value.attribute == index]

    def _fit_error(self, value: _Value, side: str) -> FitError:
        column = column_name(self.name, self.columns[value.attribute])
        return FitError(value.example, f"no one string marks the {side} of every {column}")

    def _right(self, index: int) -> str:
        values = self._of(index)
        for right in _delimiters(values, leftwards=False):
            if all(value.ends_at(value.source.find(right, value.start)) for value in values):
                return right
        raise self._fit_error(_odd_one(values, leftwards=False), "end")

    def _lefts(self, index: int) -> list[str]:
        """Return the valid left delimiters. The first attribute's are judged later, with the bounds of the tuples."""
        values = self._of(index)
        lefts = _delimiters(values, leftwards=True)
        if index or self.kind not in ("oclr", "hoclrt"):
            inner = [value for value in self.inner if value.attribute == index]
            lefts = [left for left in lefts if all(value.is_reached(left, value.resumes) for value in inner)]
        if self.nested:
            # A delimiter must not come first where another attribute follows, unless as the end of that one's own.
            others = [v for v in self.values if v.previous is not None and v.attribute != index <= v.previous + 1]
            gaps = {value.source[value.resumes : value.start].rstrip() for value in others}
            lefts.sort(key=lambda left: any(left.rstrip() in gap for gap in gaps))
        if not lefts:
            raise self._fit_error(_odd_one(values, leftwards=True), "start")
        return lefts[: 3 if self.nested and index else _MAX_CANDIDATES]

    def _with_bounds(self, choices: Iterator[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], dict[str, str]]]:
        """Search for the head, tail, open and close that this class has, jointly with the first left delimiter."""
        searches = 0
        for lefts in choices:
            for opening, closing in self._brackets(lefts[0]) if "oc" in self.kind else [("", "")]:
                if "h" not in self.kind:
                    yield lefts, {"open": opening, "close": closing}
                    continue
                if (searches := searches + 1) > _MAX_RUNS:
                    return
                if (head := self._head(opening, lefts[0])) is not None:
                    tail = self._tail(head, [opening] if opening else lefts if self.nested else lefts[:1], closing)
                    if tail is not None:
                        yield lefts, {"head": head, "tail": tail, "open": opening, "close": closing}

    def _brackets(self, left: str) -> Iterator[tuple[str, str]]:
        """Yield the pairs of open and close that lead from each tuple to the next."""
        starts = spread([*self.later, *self.firsts], 40)
        before = [value.source[value.resumes : value.start] for value in starts]
        after = [*(value.source[value.resumes : value.start] for value in spread(self.later, 40)), *self._tails()]
        closings = _shared(after, from_end=False)[:_MAX_BRACKETS]
        for opening in _shared(before, from_end=True)[:_MAX_BRACKETS]:
            if "h" not in self.kind and not all(v.is_reached(left, v.source.find(opening)) for v in self.firsts):
                continue
            valid = (
                closing
                for closing in closings
                if all(
                    value.is_reached(left, value.source.find(opening, value.source.find(closing, value.resumes)))
                    for value in spread(self.later, 40)
                )
            )
            yield from ((opening, closing) for closing in islice(valid, 3))

    def _head(self, opening: str, left: str) -> str | None:
        for head in [*_shared([value.source[: value.start] for value in self.firsts], from_end=True), ""]:
            if all(v.is_reached(left, v.source.find(opening, v.source.find(head))) for v in self.firsts):
                return head
        return None

    def _tail(self, head: str, openers: Sequence[str], closing: str) -> str | None:
        """Return a string that follows every page's last value before a false tuple does, and is nowhere earlier."""
        bodies = [
            first.source[first.source.find(head) : last.end]
            for first, last in zip(self.firsts, self.lasts, strict=True)
        ]
        tails = [tail[max(tail.find(closing), 0) :] for tail in self._tails()]
        limits = [min((at for opener in openers if (at := tail.find(opener)) >= 0), default=None) for tail in tails]
        if not self.many:
            limits = [None] * len(tails)
        for tail in _shared(tails, from_end=False):
            in_time = all(limit is None or text.find(tail) <= limit for text, limit in zip(tails, limits, strict=True))
            if in_time and not any(tail in body for body in bodies):
                return tail
        return "" if set(limits) == {None} else None

    def _tails(self) -> list[str]:
        return [value.source[value.end :] for value in self.lasts]


def _shared(texts: Sequence[str], *, from_end: bool) -> list[str]:
    """Return the phrases near one end of the shortest text that all the texts have."""
    shortest = min(texts, key=len)
    tokens = _TOKEN.findall(shortest[-4000:] if from_end else shortest[:4000])
    candidates = map("".join, phrases(tokens, from_end=from_end))
    return [phrase for phrase in candidates if all(phrase in text for text in texts)]


def _side(value: _Value, *, leftwards: bool, past_blanks: bool) -> str:
    """Return the source beside a value, read outwards. A wrapper may as well count blanks as part of the value."""
    before, after = value.source[value.resumes : value.start], value.source[value.end : value.end + _MAX_BLANKS]
    side = before[-_MAX_BLANKS:][::-1] if leftwards else after
    return (side.lstrip() if past_blanks else side)[:_MAX_DELIMITER]


def _common_start(texts: Sequence[str]) -> str:
    return "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))


def _delimiters(values: Sequence[_Value], *, leftwards: bool) -> list[str]:
    """Return the strings that adjoin all the values: the shortest that is telling, longer ones, then shorter ones."""
    candidates: list[str] = []
    for past_blanks in (True, False):
        common = _common_start([_side(value, leftwards=leftwards, past_blanks=past_blanks) for value in values])
        common = common[::-1] if leftwards else common
        pieces = [*_PIECE.finditer(common)]
        cuts = [common[piece.start() :] if leftwards else common[: piece.end()] for piece in pieces]
        candidates += (cut for cut in cuts if cut == common or not cut[0 if leftwards else -1].isspace())
    return sorted(dict.fromkeys(candidates), key=lambda delimiter: _rank(delimiter, len(values), leftwards=leftwards))


def _rank(delimiter: str, examples: int, *, leftwards: bool) -> tuple[bool, bool, int]:
    telling = bool(_TAG.search(delimiter)) or len(delimiter) >= 8 or (not leftwards and delimiter.endswith(">"))
    # What a few examples have in common may be data, so a word is enough.
    telling = telling or (examples < _FEW and bool(_WORD.search(delimiter)))
    # One that stops inside a tag, or at a letter beside the value, would match more than it should.
    ragged = delimiter.startswith(("/", "=")) or delimiter.endswith(("<", "/", "="))
    ragged = ragged or delimiter[-1 if leftwards else 0].isalpha()
    return not telling, ragged, len(delimiter) if telling else -len(delimiter)


def _odd_one(values: Sequence[_Value], *, leftwards: bool) -> _Value:
    """Return the value whose surroundings are least like the first's."""
    sides = [_side(value, leftwards=leftwards, past_blanks=True) for value in values]
    return min(zip(values, sides, strict=True), key=lambda pair: len(_common_start([sides[0], pair[1]])))[0]
