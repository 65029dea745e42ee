"""SoftMealy (Hsu and Dung, 1998): a transducer whose edges fire on the tokens around a separator."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Literal, Self

from pydantic import Field, model_validator

from emodels_pipeline.document import Document
from emodels_pipeline.wrappers.classic import splitters
from emodels_pipeline.wrappers.classic.assembly import NO_LIST, assemble, check_columns, forward_search, opened_list
from emodels_pipeline.wrappers.classic.catalog import CatalogRules, learn_catalog
from emodels_pipeline.wrappers.classic.splitters import BEGIN, MAX_DISJUNCTS, Leg, SplitCase, Splitter, Stretch
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, lineage, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError, Found, Rules
from emodels_pipeline.wrappers.shapes import Column, Shape, WrapperPart, column_name, column_of

# How many tokens a context may have outside a value, and inside it.
_OUTSIDE, _INSIDE = 16, 3


class Context(WrapperPart):
    """The tokens on either side of a separator."""

    left: Pattern = ()
    right: Pattern = ()

    def fires(self, first: int, last: int, tokens: PageTokens) -> int | None:
        """Return the first separator from `first` to `last`, inclusive, that has this context."""
        found = tokens.find(self.left + self.right, first - len(self.left), last - len(self.left))
        return None if found is None else found + len(self.left)

    def __str__(self) -> str:
        return f"{show(self.left)} | {show(self.right)}".strip()


class Edge(WrapperPart):
    """From skipping after the attribute `source` to extracting `target`, perhaps in a new element of a list."""

    source: int
    target: int
    opens: int = NO_LIST
    contexts: tuple[Context, ...]


class Transducer(Splitter):
    """It starts as if after the attribute `begin`. `ends` has the contexts that end each attribute."""

    begin: int
    edges: tuple[Edge, ...]
    ends: tuple[tuple[Context, ...], ...]

    @model_validator(mode="after")
    def _check_states(self) -> Self:
        if not all(0 <= edge.target < len(self.ends) > edge.source >= BEGIN for edge in self.edges):
            raise ValueError("an edge joins attributes that have no end rule")
        return self

    def split_body(self, tokens: PageTokens, start: int, end: int) -> Iterator[Stretch]:
        fires: Callable[[Context, int], int] = forward_search(partial(Context.fires, tokens=tokens, last=end), end + 1)

        def first(contexts: Sequence[Context], position: int) -> int:
            return min((fires(context, position) for context in contexts), default=end + 1)

        state = self.begin
        while edges := [edge for edge in self.edges if edge.source == state]:
            opening, index = min((first(edge.contexts, start), index) for index, edge in enumerate(edges))
            state = edges[index].target
            if (start := first(self.ends[state], opening + 1)) > end:
                return
            yield Stretch(opening, start, state, edges[index].opens)

    def rules(self, names: Sequence[str]) -> Iterator[tuple[str, Sequence[object]]]:
        for edge in self.edges:
            target = f" {names[edge.target]}" if names else ""
            after = f" after {names[edge.source]}" if len(names) > 1 and edge.source != BEGIN else ""
            yield f"start{target}{after} at", edge.contexts
        yield from ((f"end {names[at]} at" if names else "end at", contexts) for at, contexts in enumerate(self.ends))


class SinglePassRules(Rules):
    """One transducer for all the columns. It goes by their order, so it knows only the orders that it was taught."""

    kind: Literal["softmealy"]
    opened: tuple[str, ...] = ()
    columns: tuple[Column, ...]
    transducer: Transducer

    def read(self, document: Document, shape: Shape) -> Found:
        tokens = document.derived(PageTokens, self.opened, True)
        values = (
            (self.columns[attribute], opens, tokens.starts[start], tokens.ends[end - 1])
            for start, end, attribute, opens in self.transducer.split(tokens, *tokens.page)
        )
        return assemble(document, values, shape)

    def describe(self, name: str) -> Iterator[str]:
        return self.transducer.describe([column_name(name, column) for column in self.columns])

    def check(self, shape: Shape) -> None:
        check_columns(self.columns, shape.columns())
        if len(self.columns) != len(self.transducer.ends):
            raise ValueError("each column needs one end rule")


class MultiPassRules(CatalogRules):
    """A transducer that finds the records, and one for each of their fields, so that order does not matter."""

    blanks = True
    kind: Literal["softmealy-multi"]
    splitters: tuple[Transducer, ...] = Field(alias="passes")

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if any(len(splitter.ends) != 1 for splitter in self.splitters):
            raise ValueError("each pass needs one end rule")


def learn_single_pass(name: str, shape: Shape, examples: Sequence[FieldExample]) -> SinglePassRules:
    opened, pages = splitters.page_cases(shape, examples, blanks=True)
    columns, cases = tuple(dict.fromkeys(column_of(address) for page in pages for address in page.marks)), []
    for page in pages:
        wanted = [
            Stretch(*page.marks[address], columns.index(column_of(address)), opened_list(previous, address))
            for previous, address in zip([None, *page.marks], page.marks, strict=False)
        ]
        cases.append(page._replace(wanted=wanted))
    transducer = splitters.learn_splitter(_learn_transducer, cases, f"value of {name}", many=shape.has_list)
    return SinglePassRules(kind="softmealy", opened=opened, columns=columns, transducer=transducer)


def learn_multi_pass(name: str, shape: Shape, examples: Sequence[FieldExample]) -> MultiPassRules:
    opened, pages = splitters.page_cases(shape, examples, blanks=True)
    passes = tuple(learn_catalog(_learn_transducer, name, shape, pages))
    return MultiPassRules(kind="softmealy-multi", opened=opened, passes=passes)


def _learn_transducer(cases: Sequence[SplitCase], begin: int) -> Transducer:
    starts, ends = splitters.legs_of(cases, begin)
    edges = tuple(
        Edge(source=source, target=target, opens=opens, contexts=_learn_rule(legs, opening=True))
        for (source, target, opens), legs in starts.items()
    )
    return Transducer(begin=begin, edges=edges, ends=tuple(_learn_rule(legs, opening=False) for legs in ends))


def _learn_rule(legs: list[Leg], *, opening: bool) -> tuple[Context, ...]:
    """Merge the contexts of the legs' goals, as far as that fires on no separator on the way to one."""

    def is_safe(context: Context) -> bool:
        return not any(context.fires(start, goal - 1 if goal else end, case.tokens) for case, start, end, goal in legs)

    left, right = (_OUTSIDE, _INSIDE) if opening else (_INSIDE, _OUTSIDE)
    contexts: list[Context] = []
    for case, _, _, at in legs:
        if at is None or any(context.fires(at, at, case.tokens) for context in contexts):
            continue
        words = case.tokens.words
        own = Context(left=tuple(words[max(at - left, 0) : at]), right=tuple(words[at : at + right]))
        merges = ((index, _merged(context, own)) for index, context in enumerate(contexts))
        if merge := next((merge for merge in merges if is_safe(merge[1])), None):
            contexts[merge[0]] = merge[1]
        elif len(contexts) < MAX_DISJUNCTS and is_safe(own):
            contexts.append(own)
        else:
            raise FitError(case.example, f"no tokens mark the {'start' if opening else 'end'}")
    shortened = (next(filter(is_safe, _shortenings(context, opening)), context) for context in contexts)
    return tuple(dict.fromkeys(shortened))


def _merged(first: Context, second: Context) -> Context:
    """Align two contexts outwards from the separator, and keep each column's least common ancestor."""
    left = tuple(map(_ancestor, reversed(first.left), reversed(second.left)))
    return Context(left=left[::-1], right=tuple(map(_ancestor, first.right, second.right)))


def _ancestor(symbol: str, token: str) -> str:
    return next(above for above in lineage(symbol) if above in lineage(token))


def _shortenings(context: Context, opening: bool) -> Iterator[Context]:
    """Yield a context's inner parts, the smallest first. A value's own tokens vary most, so they come last."""
    for inside, outside in product(range(_INSIDE + 1), range(1 + opening, _OUTSIDE + 1)):
        left, right = (outside, inside) if opening else (inside, outside)
        yield Context(left=context.left[-left:] if left else (), right=context.right[:right])
