"""WIEN's six classes of wrapper (Kushmerick, Weld and Doorenbos, 1997), whose delimiters are literal strings.

They are learned by listing candidates for each delimiter, keeping the valid, and confirming by running.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice, product
from os.path import commonprefix
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Field

from emodels_pipeline.document import Document
from emodels_pipeline.errors import UsageError
from emodels_pipeline.wrappers.classic.assembly import NO_LIST, assemble, check_columns, forward_search
from emodels_pipeline.wrappers.classic.locate import Marks, locate
from emodels_pipeline.wrappers.classic.tokens import phrases
from emodels_pipeline.wrappers.contract import FieldExample, FitError, Found, Rules, source_of, spread
from emodels_pipeline.wrappers.shapes import TAG, Column, Shape, WrapperPart, column_name, column_of, quoted

WienClass: TypeAlias = Literal["lr", "hlrt", "oclr", "hoclrt", "n-lr", "n-hlrt"]
_REACH = 4000
_MAX_DELIMITER = 100
_MAX_CANDIDATES = 30
_MAX_CHOICES = 200
_MAX_RUNS = 60
_FEW = 6
_WORD = re.compile(r"[^\W\d_]{2}")
_PIECE = re.compile(r"</?\w+|\w+|\s+|\S")
_TOKEN = re.compile(rf"{TAG.pattern}|<\w+|\w+|\s+|\S")


class Attribute(WrapperPart):
    column: Column
    left: Annotated[str, Field(min_length=1)]
    right: Annotated[str, Field(min_length=1)]


class WienRules(Rules):
    """Left and right delimiters for each attribute. The class says which of the other four there are."""

    kind: WienClass
    attributes: Annotated[tuple[Attribute, ...], Field(min_length=1)]
    head: str = ""
    tail: str = ""
    open: str = ""
    close: str = ""

    def scan(self, source: str, *, many: bool) -> Iterator[tuple[int, int, int]]:
        """Yield each value's attribute, start and end."""
        end = len(source) + 1
        find = forward_search(source.find, end)
        values = (self._nested if "n-" in self.kind else self._tuples)(find, find(self.head, 0), end)
        return values if many else islice(values, len(self.attributes))

    def _tuples(self, find: Callable[[str, int], int], position: int, end: int) -> Iterator[tuple[int, int, int]]:
        first = self.open or self.attributes[0].left
        while (opening := find(first, position)) < (find(self.tail, position) if self.tail else end):
            position, values = opening, []
            for index, attribute in enumerate(self.attributes):
                start = find(attribute.left, position) + len(attribute.left)
                if (position := find(attribute.right, start)) == end:
                    return
                values.append((index, start, position))
            yield from values
            position = find(self.close, position)

    def _nested(self, find: Callable[[str, int], int], position: int, end: int) -> Iterator[tuple[int, int, int]]:
        index = -1
        while True:
            reachable, limit = self.attributes[: index + 2], find(self.tail, position) if self.tail else end
            opening, _, index = min((find(one.left, position), -len(one.left), at) for at, one in enumerate(reachable))
            start = opening + len(reachable[index].left)
            if opening >= limit or (position := find(reachable[index].right, start)) == end:
                return
            yield index, start, position

    def read(self, document: Document, shape: Shape) -> Found:
        columns = [attribute.column for attribute in self.attributes]
        opens = []
        for index, column in enumerate(columns):
            # An attribute opens the outermost list that has no attribute before it.
            lists = (depth for depth in range(len(column)) if shape.at(column[:depth]).is_list)
            begun = {other[:depth] for other in columns[:index] for depth in range(len(other) + 1)}
            opens.append(next((depth for depth in lists if column[:depth] not in begun), NO_LIST))
        values = self.scan(document.derived(source_of), many=shape.has_list)
        return assemble(document, ((columns[index], opens[index], start, end) for index, start, end in values), shape)

    def describe(self, name: str) -> Iterator[str]:
        bounds = {"head": self.head, "tail": self.tail, "open": self.open, "close": self.close}
        yield from (f"  {role} {quoted(text)}" for role, text in bounds.items() if text)
        for one in self.attributes:
            yield f"  {column_name(name, one.column)} between {quoted(one.left)} and {quoted(one.right)}"

    def check(self, shape: Shape) -> None:
        check_columns((attribute.column for attribute in self.attributes), shape.columns())


def pages_needed(attributes: int, tuples_per_page: float, *, error: float = 0.1, risk: float = 0.1) -> int:
    """Return WIEN's PAC bound: with so many pages, an HLRT wrapper errs by over `error` with a chance under `risk`."""
    if not (0.0001 <= error < 1 and 1e-12 <= risk < 1 and attributes >= 1 and tuples_per_page >= 1):
        raise UsageError(
            "The bound needs an error from 0.0001 and a risk from 1e-12, both under 1, "
            "and at least one attribute and one tuple a page."
        )

    def all_seen(samples: float, delimiters: int) -> float:
        return float(max(1 - 2 * (1 - error / 2) ** samples, 0) ** delimiters)

    return next(n for n in count(1) if all_seen(n * tuples_per_page, 2 * attributes) * all_seen(n, 2) > 1 - risk)


class _WienValue(NamedTuple):
    """A labelled value, with the `gap` since a value of the attribute `previous`, and the source `after` it."""

    example: FieldExample
    attribute: int
    start: int
    end: int
    gap: str
    after: str
    previous: int

    def is_reached(self, *delimiters: str) -> bool:
        """Tell whether the scan comes to this value by skipping to each delimiter in turn, and past the last."""
        position = 0
        for delimiter in delimiters:
            if (position := self.gap.find(delimiter, position)) < 0:
                return False
        return not self.gap[position + len(delimiters[-1]) :].strip()


def learn_wien(kinds: Sequence[WienClass], name: str, shape: Shape, examples: Sequence[FieldExample]) -> WienRules:
    """Learn the first of some classes that fits."""
    located, errors = locate(shape, examples), []
    for search in (_DelimiterSearch(kind, name, shape, located) for kind in kinds):
        try:
            return search.run()
        except FitError as error:
            uneven = "WIEN needs the same fields in every record, in one order"
            errors.append(FitError(search.uneven[0].example, uneven) if search.uneven else error)
    raise errors[0]


class _DelimiterSearch:
    def __init__(self, kind: WienClass, name: str, shape: Shape, located: Mapping[FieldExample, Marks]) -> None:
        self.kind, self.name, self.many, self.nested = kind, name, shape.has_list, "n-" in kind
        fullest = sorted(located.values(), key=lambda marks: -len({*map(column_of, marks)}))
        self.columns = [*dict.fromkeys(column_of(address) for marks in fullest for address in marks)]
        self.pages = {example: [*self._values(example, marks)] for example, marks in located.items()}
        self.values = [value for own in self.pages.values() for value in own]
        self.firsts, self.lasts = ([own[at] for own in self.pages.values() if own] for at in (0, -1))
        self.rests = [last.example.source[last.end :] for last in self.lasts]
        self.uneven = [value for value in self.values if not self._is_in_turn(value)]
        self.uneven += (last for last in self.lasts if last.attribute < len(self.columns) - 1 and not self.nested)

    def _values(self, example: FieldExample, marks: Marks) -> Iterator[_WienValue]:
        source, resumes, previous = example.source, 0, -1
        for address, (start, end) in marks.items():
            attribute, after = self.columns.index(column_of(address)), source[end : end + _REACH]
            yield _WienValue(example, attribute, start, end, source[resumes:start], after, previous)
            resumes, previous = end, attribute

    def _is_in_turn(self, value: _WienValue) -> bool:
        """Tell whether a value is of an attribute that the scan expects, so that none before it is blank or missing."""
        expected = value.previous + 1
        return value.attribute <= expected if self.nested else value.attribute == expected % len(self.columns)

    def run(self) -> WienRules:
        bodies = "\0".join(example.source[own[0].start : own[-1].end] for example, own in self.pages.items() if own)
        tails = [tail for tail in _shared(self.rests, from_end=False) if tail not in bodies] if "h" in self.kind else []
        misread: FieldExample | None = self.values[0].example
        for open_ended in islice(self._candidates(), _MAX_RUNS):
            if not (misread := self._misread(open_ended, to_the_end=False)):
                for tail in [*tails[:_MAX_CANDIDATES], ""]:
                    rules = open_ended.model_copy(update={"tail": tail})
                    if not (misread := self._misread(rules, to_the_end=True)):
                        return rules
        assert misread
        raise FitError(misread, "what stands before its first value also stands elsewhere on the page")

    def _misread(self, rules: WienRules, *, to_the_end: bool) -> FieldExample | None:
        """Return a page whose values the rules do not begin with or, `to_the_end`, on which they find more."""
        for example, values in self.pages.items():
            source = example.source
            found = ((at, source[start:end].strip()) for at, start, end in rules.scan(source, many=self.many))
            wanted = [(value.attribute, source[value.start : value.end]) for value in values]
            if [*islice((one for one in found if one[1]), len(values) + to_the_end)] != wanted:
                return example
        return None

    def _candidates(self) -> Iterator[WienRules]:
        """Search for the head, open and close that the class has, jointly with the first left delimiter."""
        later = [value for value in self.values if value.previous >= 0 == value.attribute and self._is_in_turn(value)]
        heads = [*_shared([first.gap for first in self.firsts], from_end=True), ""] if "h" in self.kind else [""]
        opens = closes = [""]
        if "oc" in self.kind:
            opens = _shared([value.gap for value in later + self.firsts], from_end=True)[:_MAX_CANDIDATES]
            closes = _shared([value.gap for value in later] + self.rests, from_end=False)[:_MAX_CANDIDATES]
        choices = product(*map(self._attributes, range(len(self.columns))))
        for chosen, opening in islice(product(islice(choices, _MAX_CHOICES), opens), _MAX_CHOICES):
            way = opening, chosen[0].left
            valid = [close for close in closes if all(value.is_reached(close, *way) for value in spread(later, 40))]
            leading = (head for head in heads if all(value.is_reached(head, *way) for value in self.firsts))
            for head, close in product(islice(leading, bool(valid)), valid[:3]):
                yield WienRules(kind=self.kind, attributes=chosen, head=head, open=opening, close=close)

    def _attributes(self, index: int) -> list[Attribute]:
        """Return the best few pairs of delimiters, of those beside an attribute's values that suit all."""
        values = [value for value in self.values if value.attribute == index]
        lefts, rights = _beside(values)
        for value in values:
            rights = [right for right in rights if _opens_with(value.after, right)]
            rights = [right for right in rights if value.example.source.find(right, value.start) >= value.end]
            lefts = [left for left in lefts if _opens_with(value.gap[-_REACH:][::-1], left[::-1])]
            if value.previous >= 0 and self._is_in_turn(value) and (index or "oc" not in self.kind):
                lefts = [left for left in lefts if value.is_reached(left)]
            if not (lefts and rights):
                side, column = "start" if rights else "end", column_name(self.name, self.columns[index])
                raise FitError(value.example, f"no one string marks the {side} of every {column}")
        right = min(rights, key=lambda right: _rank(right, len(values), leftwards=False))
        lefts.sort(key=lambda left: _rank(left, len(values), leftwards=True))
        if self.nested:
            # A delimiter must not come first where another attribute follows, unless as the end of that one's own.
            gaps = {one.gap.rstrip() for one in self.values if one.attribute != index <= one.previous + 1 > 0}
            lefts.sort(key=lambda left: any(left.rstrip() in gap for gap in gaps))
        count = (3 if self.nested else 1) if index else _MAX_CANDIDATES
        return [Attribute(column=self.columns[index], left=left, right=right) for left in lefts[:count]]


def _opens_with(text: str, delimiter: str) -> bool:
    """A wrapper may as well count blanks as part of a value."""
    return delimiter in text and not text.partition(delimiter)[0].strip()


def _shared(texts: Sequence[str], *, from_end: bool) -> list[str]:
    """Return the phrases near one end of the shortest text that all the texts have."""
    shortest = min(texts, key=len)
    tokens = _TOKEN.findall(shortest[-_REACH:] if from_end else shortest[:_REACH])
    candidates = map("".join, phrases(tokens, from_end=from_end))
    return [phrase for phrase in candidates if all(phrase in text for text in texts)]


def _beside(values: Sequence[_WienValue]) -> tuple[list[str], list[str]]:
    """Return the strings that adjoin the first value or all, or the blanks around them, on the left and the right."""
    before, after = [], []
    for group, blanks in product((values, values[:1]), (None, "")):
        before.append(_common_start(value.gap[:-_REACH:-1].lstrip(blanks) for value in group)[::-1])
        after.append(_common_start(value.after.lstrip(blanks) for value in group))
    lefts = dict.fromkeys(side[piece.start() :] for side in before for piece in _PIECE.finditer(side))
    rights = dict.fromkeys(side[: piece.end()] for side in after for piece in _PIECE.finditer(side))
    return [*lefts], [*rights]


def _common_start(texts: Iterable[str]) -> str:
    return commonprefix([text[:_MAX_DELIMITER] for text in texts])  # noqa: RUF071


def _rank(delimiter: str, examples: int, *, leftwards: bool) -> tuple[bool, bool, int]:
    """Put first the shortest that is telling, then longer ones, then shorter ones."""
    telling = bool(TAG.search(delimiter)) or len(delimiter) >= 8 or (not leftwards and delimiter.endswith(">"))
    # What a few examples have in common may be data, so a word is enough.
    telling = telling or (examples < _FEW and bool(_WORD.search(delimiter)))
    # One that stops at a blank or inside a tag, or at a letter beside the value, would match more than it should.
    ragged = delimiter.startswith(("/", "=")) or delimiter.endswith(("<", "/", "="))
    ragged = ragged or delimiter[-1 if leftwards else 0].isalpha() or delimiter[0 if leftwards else -1].isspace()
    return not telling, ragged, len(delimiter) if telling else -len(delimiter)
