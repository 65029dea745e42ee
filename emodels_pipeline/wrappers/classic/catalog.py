"""The embedded catalog tree: each list element and each value is cut out of its parent, apart from its siblings.

The tree is the labels' shape. STALKER and multi-pass SoftMealy differ only in the rules that do the cutting.
"""

from abc import abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.wrappers.classic.assembly import check_columns
from emodels_pipeline.wrappers.classic.locate import Mark, locate
from emodels_pipeline.wrappers.classic.source import hit_at
from emodels_pipeline.wrappers.classic.splitters import Case, S, Splitter, Stretch, learn_splitter
from emodels_pipeline.wrappers.classic.tokens import TAG_NAME, PageTokens
from emodels_pipeline.wrappers.contract import FieldExample, Found, Rules, pruned
from emodels_pipeline.wrappers.shapes import EACH, Address, Column, Shape, column_name

_EDGE_REACH = 60


class CatalogRules(Rules):
    """A splitter for each node of the catalog. With `blanks`, whitespace is a token too."""

    blanks: ClassVar[bool]
    kind: str
    opened: tuple[str, ...] = ()

    @property
    @abstractmethod
    def splitters(self) -> Sequence[Splitter]: ...

    def read(self, document: Document, shape: Shape) -> Found:
        tokens = document.derived(PageTokens, self.opened, self.blanks)
        by_column = {splitter.column: splitter for splitter in self.splitters}

        def contents(column: Column, start: int, end: int) -> Iterator[Found]:
            for own in by_column[column].split(tokens, start, end) if column in by_column else ():
                if shape.at(column).parts:
                    yield part(column, own.start, own.end)
                else:
                    yield hit_at(document, *tokens.source_slice(own.start, own.end), shape.at(column))

        def part(column: Column, start: int, end: int) -> Found:
            if shape.at(column).is_list:
                return [*contents((*column, EACH), start, end)]
            record = {key: part((*column, key), start, end) for key in shape.at(column).parts}
            return record or next(contents(column, start, end), None)

        return pruned(part((), *tokens.page))

    def describe(self, name: str) -> Iterator[str]:
        for splitter in self.splitters:
            yield column_name(name, splitter.column)
            yield from (f"  {line}" for line in splitter.describe([""]))

    def check(self, shape: Shape) -> None:
        known = {column[:depth] for column in shape.columns() for depth in range(len(column) + 1)}
        check_columns((splitter.column for splitter in self.splitters), known)


class CatalogPage(NamedTuple):
    """An example, its tokens, and the stretch of each of its values, in the page's order."""

    example: FieldExample
    tokens: PageTokens
    values: dict[Address, Stretch]


def marked_pages(
    shape: Shape, examples: Sequence[FieldExample], *, blanks: bool
) -> tuple[tuple[str, ...], list[CatalogPage]]:
    """Return the names of the tags that are opened, since labelled values stand in them, and the examples' tokens."""
    located = dict(zip(examples, locate(shape, examples), strict=True))
    tags = {_tag_around(example.source, mark.start) for example, marks in located.items() for mark in marks}
    opened = tuple(sorted(filter(None, tags)))
    return opened, [_marked(example, marks, opened, blanks) for example, marks in located.items()]


def _tag_around(source: str, position: int) -> str | None:
    opening = source.rfind("<", 0, position)
    tag = TAG_NAME.match(source, opening) if opening > source.rfind(">", 0, position) else None
    return tag[1].lower() if tag else None


def _marked(example: FieldExample, marks: Sequence[Mark], opened: tuple[str, ...], blanks: bool) -> CatalogPage:
    """Find the tokens of each value, with the blanks around it, unless those are all that part it from the next."""
    tokens = example.document.derived(PageTokens, opened, blanks)
    spans = [(bisect_left(tokens.ends, mark.start + 1), bisect_left(tokens.starts, mark.end, 1)) for mark in marks]
    edges = {edge for span in spans for edge in span}
    values = {}
    for mark, (start, end) in zip(marks, spans, strict=True):
        start -= tokens.words[start - 1].isspace() and start - 1 not in edges
        end += tokens.words[end].isspace() and end + 1 not in edges
        values[mark.address] = Stretch(start, end)
    return CatalogPage(example, tokens, values)


class _Parent(NamedTuple):
    page: CatalogPage
    address: Address
    start: int
    end: int


def learn_catalog(
    learn: Callable[[Sequence[Case], bool], S], name: str, shape: Shape, pages: Sequence[CatalogPage]
) -> tuple[S, ...]:
    extents = {page.example: _extents(page.values) for page in pages}

    def learn_part(column: Column, shape: Shape, parents: list[_Parent]) -> Iterator[S]:
        if shape.type == "record":
            for key, part in shape.parts.items():
                inside = [parent._replace(address=(*parent.address, key)) for parent in parents]
                yield from learn_part((*column, key), part, inside)
            return
        cases = [_case(parent, extents[parent.page.example], shape) for parent in parents]
        if not any(case.wanted for case in cases):
            return
        column += (EACH,) * shape.is_list
        cases = _widened(cases) if shape.each.parts else cases
        splitter = learn_splitter(learn, cases, column_name(name, column), many=shape.is_list)
        yield splitter.model_copy(update={"column": column})
        if shape.each.parts:
            elements = [
                _Parent(parent.page, (*parent.address, index), *stretch[:2])
                for parent, case in zip(parents, cases, strict=True)
                for index, stretch in enumerate(case.wanted)
            ]
            yield from learn_part(column, shape.each, elements)

    return tuple(learn_part((), shape, [_Parent(page, (), *page.tokens.page) for page in pages]))


def _extents(values: Mapping[Address, Stretch]) -> dict[Address, Stretch]:
    """Return the stretch from the first to the last value of every part of a label."""
    parts = defaultdict(list)
    for address, stretch in values.items():
        for depth in range(len(address) + 1):
            parts[address[:depth]].append(stretch)
    return {address: Stretch(own[0].start, own[-1].end) for address, own in parts.items()}


def _case(parent: _Parent, extents: Mapping[Address, Stretch], shape: Shape) -> Case:
    wanted = [extents[parent.address]] if parent.address in extents and not shape.is_list else []
    while shape.is_list and (*parent.address, len(wanted)) in extents:
        wanted.append(extents[(*parent.address, len(wanted))])
    return Case(parent.page.example, parent.page.tokens, parent.start, parent.end, wanted)


def _widened(cases: list[Case]) -> list[Case]:
    """Widen each record to the tags that open and close it, so that it holds the caption of its first value."""
    for opening in (True, False):
        if (symbol := _edge_tag(cases, opening=opening)) is not None:
            cases = [_moved(case, symbol, opening=opening) for case in cases]
    return cases


def _margins(case: Case, *, opening: bool) -> list[range]:
    """Return the positions beside each wanted stretch, outwards, as far as the next one."""
    if opening:
        limits = [case.start, *(stretch.end for stretch in case.wanted)]
        return [range(own.start - 1, limit - 1, -1) for own, limit in zip(case.wanted, limits, strict=False)]
    limits = [*(stretch.start for stretch in case.wanted[1:]), case.end]
    return [range(own.end, limit) for own, limit in zip(case.wanted, limits, strict=False)]


def _edge_tag(cases: Sequence[Case], *, opening: bool) -> str | None:
    """Return the outermost tag that stands beside every record on one side, and inside none."""
    margins = [(case, margin[:_EDGE_REACH]) for case in cases for margin in _margins(case, opening=opening)]
    for symbol in reversed(_tags_between(cases, opening=opening)):
        is_beside = all(any(symbol in case.tokens.lineages[at] for at in margin) for case, margin in margins)
        if is_beside and not any(_is_inside(symbol, case) for case in cases):
            return symbol
    return None


def _tags_between(cases: Sequence[Case], *, opening: bool) -> list[str]:
    """Return the tags, and their classes, in the narrowest gap between two records, outwards from one of them."""
    gaps = [(case, gap) for case in cases for gap in _margins(case, opening=opening)[opening:][: len(case.wanted) - 1]]
    if not gaps:
        return []
    case, narrowest = min(gaps, key=lambda entry: len(entry[1]))
    symbols: list[str] = []
    for position in narrowest[:_EDGE_REACH]:
        word = case.tokens.words[position]
        if word.startswith("<") and not (opening and word.startswith("</")):
            symbols += case.tokens.lineages[position][1::-1]
    return list(dict.fromkeys(symbols))


def _is_inside(symbol: str, case: Case) -> bool:
    return any(case.tokens.find((symbol,), own.start, own.end - 1) is not None for own in case.wanted)


def _moved(case: Case, symbol: str, *, opening: bool) -> Case:
    edges = (
        next(at for at in margin if symbol in case.tokens.lineages[at]) for margin in _margins(case, opening=opening)
    )
    wanted = [
        Stretch(edge + 1, own.end) if opening else Stretch(own.start, edge)
        for own, edge in zip(case.wanted, edges, strict=True)
    ]
    return case._replace(wanted=wanted)
