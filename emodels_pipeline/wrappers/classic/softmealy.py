"""SoftMealy (Hsu and Dung, 1998): a transducer whose edges fire on the tokens around a separator."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from emodels_pipeline.document import Document
from emodels_pipeline.wrappers.classic.assembly import NO_LIST, assemble, check_columns, opened_list
from emodels_pipeline.wrappers.classic.catalog import CatalogRules, learn_catalog, marked_pages
from emodels_pipeline.wrappers.classic.source import hit_at
from emodels_pipeline.wrappers.classic.splitters import MAX_DISJUNCTS, Case, Splitter, Stretch, learn_splitter
from emodels_pipeline.wrappers.classic.tokens import PageTokens, Pattern, lineage, show
from emodels_pipeline.wrappers.contract import FieldExample, FitError, Found, Rules
from emodels_pipeline.wrappers.shapes import Column, Shape, WrapperPart, column_name, column_of

BEGIN = -1
# How many tokens a context may have outside a value, and inside it.
_OUTSIDE, _INSIDE = 16, 3


class Context(WrapperPart):
    """The tokens on either side of a separator."""

    left: Pattern = ()
    right: Pattern = ()

    def fires(self, tokens: PageTokens, first: int, last: int) -> int | None:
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
        upcoming: dict[int, int] = {}

        def first(contexts: Sequence[Context], position: int) -> int:
            """Return where a rule next fires, or a position past the end. No stretch is searched twice."""
            for context in contexts:
                if upcoming.get(id(context), -1) < position:
                    found = context.fires(tokens, position, end)
                    upcoming[id(context)] = end + 1 if found is None else found
            return min((upcoming[id(context)] for context in contexts), default=end + 1)

        state = self.begin
        while edges := [edge for edge in self.edges if edge.source == state]:
            opening, index = min((first(edge.contexts, start), index) for index, edge in enumerate(edges))
            state = edges[index].target
            if (start := first(self.ends[state], opening + 1)) > end:
                return
            yield Stretch(opening, start, state, edges[index].opens)

    @property
    def disjuncts(self) -> int:
        return max(map(len, (*self.ends, *(edge.contexts for edge in self.edges))))

    def describe_body(self, names: Sequence[str]) -> Iterator[str]:
        for edge in self.edges:
            after = f" after {names[edge.source]}" if len(names) > 1 and edge.source != BEGIN else ""
            yield f"start {names[edge.target]}".rstrip() + f"{after} at " + "  or  ".join(map(str, edge.contexts))
        for name, contexts in zip(names, self.ends, strict=False):
            yield f"end {name}".rstrip() + " at " + "  or  ".join(map(str, contexts))


class SinglePassRules(Rules):
    """One transducer for all the columns. It goes by their order, so it knows only the orders that it was taught."""

    kind: Literal["softmealy"]
    opened: tuple[str, ...] = ()
    columns: tuple[Column, ...]
    transducer: Transducer

    def read(self, document: Document, shape: Shape) -> Found:
        tokens = document.derived(PageTokens, self.opened, True)
        values = []
        for start, end, attribute, opens in self.transducer.split(tokens, *tokens.page):
            column = self.columns[attribute]
            values.append((column, opens, hit_at(document, *tokens.source_slice(start, end), shape.at(column))))
        return assemble(values, shape)

    def describe(self, name: str) -> Iterator[str]:
        return (f"  {line}" for line in self.transducer.describe([column_name(name, own) for own in self.columns]))

    def check(self, shape: Shape) -> None:
        check_columns(self.columns, shape.columns())
        if len(self.columns) != len(self.transducer.ends):
            raise ValueError("each column needs one end rule")


class MultiPassRules(CatalogRules):
    """A transducer that finds the records, and one for each of their fields, so that order does not matter."""

    blanks = True
    kind: Literal["softmealy-multi"]
    passes: tuple[Transducer, ...]

    @property
    def splitters(self) -> Sequence[Splitter]:
        return self.passes

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if any(len(own.ends) != 1 for own in self.passes):
            raise ValueError("each pass needs one end rule")


def learn_single_pass(name: str, shape: Shape, examples: Sequence[FieldExample]) -> SinglePassRules:
    opened, pages = marked_pages(shape, examples, blanks=True)
    columns = [*dict.fromkeys(column_of(address) for page in pages for address in page.values)]
    cases = []
    for page in pages:
        wanted = [
            Stretch(*page.values[address][:2], columns.index(column_of(address)), opened_list(previous, address))
            for previous, address in zip([None, *page.values], page.values, strict=False)
        ]
        cases.append(Case(page.example, page.tokens, *page.tokens.page, wanted))
    transducer = learn_splitter(_learn_transducer, cases, f"value of {name}", many=shape.has_list)
    return SinglePassRules(kind="softmealy", opened=opened, columns=tuple(columns), transducer=transducer)


def learn_multi_pass(name: str, shape: Shape, examples: Sequence[FieldExample]) -> MultiPassRules:
    opened, pages = marked_pages(shape, examples, blanks=True)
    passes = learn_catalog(_learn_transducer, name, shape, pages)
    return MultiPassRules(kind="softmealy-multi", opened=opened, passes=passes)


class _Separators(NamedTuple):
    """The separators of a case from `first` to `last`, inclusive."""

    case: Case
    first: int
    last: int


def _learn_transducer(cases: Sequence[Case], many: bool) -> Transducer:
    # A list's first element is entered as its others are, so that a page with one element teaches both.
    begin = next(case.wanted[-1].attribute for case in cases if case.wanted) if many else BEGIN
    starts, ends = defaultdict(list), defaultdict(list)
    skipped, extracted = defaultdict(list), defaultdict(list)
    for case in cases:
        state, position = begin, case.start
        for one in case.wanted:
            skipped[state].append(_Separators(case, position, one.start - 1))
            starts[state, one.attribute, one.opens].append(_Separators(case, one.start, one.start))
            extracted[one.attribute].append(_Separators(case, one.start + 1, one.end - 1))
            ends[one.attribute].append(_Separators(case, one.end, one.end))
            state, position = one.attribute, one.end
        skipped[state].append(_Separators(case, position, case.end - 1))
    edges = []
    for key, own in starts.items():
        rivals = [one for other, theirs in starts.items() if other[0] == key[0] and other != key for one in theirs]
        contexts = _learn_rule(own, [*skipped[key[0]], *rivals], opening=True)
        edges.append(Edge(source=key[0], target=key[1], opens=key[2], contexts=contexts))
    end_rules = tuple(_learn_rule(ends[index], extracted[index], opening=False) for index in range(len(ends)))
    return Transducer(begin=begin, edges=tuple(edges), ends=end_rules)


def _learn_rule(wanted: list[_Separators], unwanted: list[_Separators], *, opening: bool) -> tuple[Context, ...]:
    """Merge the contexts of the wanted separators, as far as that fires on no unwanted one."""

    def is_safe(context: Context) -> bool:
        return all(context.fires(case.tokens, first, last) is None for case, first, last in unwanted)

    left, right = (_OUTSIDE, _INSIDE) if opening else (_INSIDE, _OUTSIDE)
    contexts: list[Context] = []
    for case, at, _ in wanted:
        if any(context.fires(case.tokens, at, at) is not None for context in contexts):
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

    def common(symbols: Pattern, tokens: Pattern) -> Pattern:
        return tuple(_ancestor(symbol, token) for symbol, token in zip(symbols, tokens, strict=False))

    return Context(left=common(first.left[::-1], second.left[::-1])[::-1], right=common(first.right, second.right))


def _ancestor(symbol: str, token: str) -> str:
    return next(above for above in lineage(symbol) if above in lineage(token))


def _shortenings(context: Context, opening: bool) -> Iterator[Context]:
    """Yield a context's inner parts, the smallest first. A value's own tokens vary most, so they come last."""
    for inside, outside in product(range(_INSIDE + 1), range(1 + opening, _OUTSIDE + 1)):
        left, right = (outside, inside) if opening else (inside, outside)
        yield Context(left=context.left[-left:] if left else (), right=context.right[:right])
