"""The embedded catalog tree: each list element and each value is cut out of its parent, apart from its siblings.

The tree is the labels' shape. STALKER and multi-pass SoftMealy differ only in the rules that do the cutting.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from emodels_pipeline.document import Document
from emodels_pipeline.document.nested import pruned
from emodels_pipeline.wrappers.classic.assembly import check_columns
from emodels_pipeline.wrappers.classic.locate import Marks
from emodels_pipeline.wrappers.classic.source import hit_at
from emodels_pipeline.wrappers.classic.splitters import S, SplitCase, Splitter, Stretch, learn_splitter
from emodels_pipeline.wrappers.classic.tokens import PageTokens
from emodels_pipeline.wrappers.contract import Found, Rules
from emodels_pipeline.wrappers.shapes import EACH, Column, Shape, column_name

_EDGE_REACH = 60


class CatalogRules(Rules):
    """A splitter for each node of the catalog. With `blanks`, whitespace is a token too."""

    blanks: ClassVar[bool]
    kind: str
    opened: tuple[str, ...] = ()
    splitters: tuple[Splitter, ...]

    def read(self, document: Document, shape: Shape) -> Found:
        tokens = document.derived(PageTokens, self.opened, self.blanks)
        by_column = {splitter.column: splitter for splitter in self.splitters}

        def contents(column: Column, start: int, end: int) -> Iterator[Found]:
            for own in by_column[column].split(tokens, start, end) if column in by_column else ():
                if shape.at(column).parts:
                    yield part(column, own.start, own.end)
                else:
                    yield hit_at(document, tokens.starts[own.start], tokens.ends[own.end - 1], shape.at(column))

        def part(column: Column, start: int, end: int) -> Found:
            if shape.at(column).is_list:
                return [*contents((*column, EACH), start, end)]
            record = {key: part((*column, key), start, end) for key in shape.at(column).parts}
            return record or next(contents(column, start, end), None)

        return pruned(part((), *tokens.page))

    def describe(self, name: str) -> Iterator[str]:
        for splitter in self.splitters:
            yield column_name(name, splitter.column)
            yield from splitter.describe()

    def check(self, shape: Shape) -> None:
        known = {column[:depth] for column in shape.columns() for depth in range(len(column) + 1)}
        check_columns((splitter.column for splitter in self.splitters), known)


def learn_catalog(
    learn: Callable[[Sequence[SplitCase], int], S], name: str, shape: Shape, cases: list[SplitCase], column: Column = ()
) -> Iterator[S]:
    """Yield the splitters for a column, which has this shape, and for all below it. The cases are its parents."""
    if shape.type == "record":
        for key, part in shape.parts.items():
            inside = [case._replace(marks=_parts(case.marks)[key]) for case in cases]
            yield from learn_catalog(learn, name, part, inside, (*column, key))
        return
    elements = [[*_parts(case.marks).values()] if shape.is_list else [*filter(None, [case.marks])] for case in cases]
    if not any(elements):
        return
    column += (EACH,) * shape.is_list
    cases = [case._replace(wanted=[*map(_extent, own)]) for case, own in zip(cases, elements, strict=True)]
    if shape.each.parts:
        cases = _widened(_widened(cases, opening=True), opening=False)
    splitter = learn_splitter(learn, cases, column_name(name, column), many=shape.is_list)
    yield splitter.model_copy(update={"column": column})
    if shape.each.parts:
        inside = [
            case._replace(start=stretch.start, end=stretch.end, marks=marks)
            for case, own in zip(cases, elements, strict=True)
            for stretch, marks in zip(case.wanted, own, strict=True)
        ]
        yield from learn_catalog(learn, name, shape.each, inside, column)


def _parts(marks: Marks) -> dict[str | int, Marks]:
    parts: dict[str | int, Marks] = defaultdict(dict)
    for address, place in marks.items():
        parts[address[0]][address[1:]] = place
    return parts


def _extent(marks: Marks) -> Stretch:
    return Stretch(min(marks.values())[0], max(marks.values())[1])


def _widened(cases: list[SplitCase], *, opening: bool) -> list[SplitCase]:
    """Widen the records on one side, so that each holds the caption of its first value.

    They reach to the outermost tag that stands between them, beside every one and inside none.
    """
    margins = [_margins(case, opening=opening) for case in cases]
    gaps = [margin for own in margins for margin in (own[1:] if opening else own[:-1])]
    narrowest = min(gaps, key=len) if gaps else {}
    for symbol in reversed(narrowest):
        is_beside = all(symbol in margin for own in margins for margin in own)
        inside = (case.tokens.find((symbol,), one.start, one.end - 1) for case in cases for one in case.wanted)
        if is_beside and not any(inside):
            widened = ([margin[symbol] for margin in own] for own in margins)
            return [case._replace(wanted=wanted) for case, wanted in zip(cases, widened, strict=True)]
    return cases


def _margins(case: SplitCase, *, opening: bool) -> list[dict[str, Stretch]]:
    """Return for each record the tags beside it and their classes, outwards, each with the record widened to it."""
    edges = [case.start, *(edge for one in case.wanted for edge in one[:2]), case.end]
    margins = []
    for one, before, after in zip(case.wanted, edges[::2], edges[3::2], strict=False):
        margin: dict[str, Stretch] = {}
        for at in (range(one.start - 1, before - 1, -1) if opening else range(one.end, after))[:_EDGE_REACH]:
            word = case.tokens.words[at]
            if word.startswith("<") and not (opening and word.startswith("</")):
                for symbol in case.tokens.lineages[at][1::-1]:
                    margin.setdefault(symbol, Stretch(at + 1, one.end) if opening else Stretch(one.start, at))
        margins.append(margin)
    return margins
