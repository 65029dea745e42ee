"""The stored rules of a `dom` wrapper, and their vote."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self, TypeAlias, cast

from lxml import etree
from lxml.html import HtmlElement
from pydantic import Field, model_validator

from emodels_pipeline.document.structured import Datum, json_ld_values
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.wrappers.contract import Found, Hit, Rules, View, pruned
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut
from emodels_pipeline.wrappers.dom.xpaths import compile_xpath
from emodels_pipeline.wrappers.nodes import Node, element_of, holder_of, is_tail, text_before, text_of
from emodels_pipeline.wrappers.shapes import EACH, Shape, Stored, column_name

Basis: TypeAlias = Literal["caption", "attribute", "tag", "position", "json-ld"]


class Scope(NamedTuple):
    """Where rules look: a whole page, or one row of a list, which ends where the rows beside it begin."""

    view: View
    row: HtmlElement | None = None
    previous: HtmlElement | None = None
    next: HtmlElement | None = None

    def select(self, xpath: str) -> list[Node]:
        if self.row is None:
            return self.view.derive(_select_in_page, xpath)
        nodes = _select(self.row, xpath)
        return nodes if xpath[0] == "." else [node for node in nodes if self.reaches(node)]

    def reaches(self, node: Node) -> bool:
        """Tell whether a node is in this row, or beside it and no further off than the next row."""
        if self.row is None or (parent := self.row.getparent()) is None:
            return True
        holder = holder_of(node)
        if holder is parent:
            return isinstance(node, str) and node.is_text and self.previous is None
        top = next((top for top in (holder, *holder.iterancestors()) if top.getparent() is parent), None)
        if top is None or top is self.row:
            return top is not None
        if top is self.previous or top is self.next:
            return top is self.previous is holder and is_tail(node)
        before, after = (row if row is not None and row.getparent() is parent else None for row in self[2:])
        index = parent.index(top)
        return (before is None or parent.index(before) < index) and (after is None or index < parent.index(after))

    def rows(self, nodes: Sequence[Node]) -> list["Scope"]:
        rows = [None, *(node for node in nodes if not isinstance(node, str)), None]
        return [Scope(self.view, row, *beside) for row, *beside in zip(rows[1:-1], rows, rows[2:], strict=False)]


def _select_in_page(view: View, xpath: str) -> list[Node]:
    return _select(view.document.tree, xpath)


def _select(start: HtmlElement, xpath: str) -> list[Node]:
    try:
        return cast("list[Node]", compile_xpath(xpath)(start))
    except etree.XPathError as error:
        raise EmodelsError(f"The wrapper's XPath {xpath} fails: {error}. Correct it, or learn again.") from error


class Text(NamedTuple):
    """The text of a node, or of a JSON-LD value at a path."""

    text: str
    node: Node | None
    path: str | None = None


def json_ld(view: View) -> list[Datum]:
    return json_ld_values(view.document)


class Rule(Stored):
    """One way to a value: an XPath, or the key of a JSON-LD value, as `Product.offers.price`."""

    basis: Basis
    select: str
    cut: Cut = WHOLE

    @model_validator(mode="after")
    def _check_xpath(self) -> Self:
        if self.basis != "json-ld":
            compile_xpath(self.select)
        return self

    def texts(self, scope: Scope) -> Iterator[Text]:
        """Yield what is selected and not blank."""
        if self.basis == "json-ld":
            data = scope.view.derive(json_ld)
            return (Text(datum.text, None, datum.path) for datum in data if datum.key == self.select)
        return (Text(text, node) for node in scope.select(self.select) if (text := text_of(node)))

    def hits(self, scope: Scope, shape: Shape) -> list[Hit]:
        """Return a list's values, or the one value in the first text."""
        hits = []
        for text in self.texts(scope):
            for start, end in self.cut.slices(text.text):
                if value := shape.each.spell(text.text[start:end], scope.view.document):
                    hits.append(Hit(value, text.text[start:end], start, text.node, text.path))
            if not shape.is_list:
                return hits[:1]
        return hits

    def describe(self) -> str:
        return f"{self.basis:9}  {self.select}" + (f"  ({cut})" if (cut := self.cut.describe()) else "")


def is_numeric(text: str) -> bool:
    return 3 * sum(map(str.isdigit, text)) >= sum(map(str.isalnum, text)) > 0


class Expectation(Stored):
    """What the examples were like. `rivals` are the captions of the other values in the same table or list."""

    numeric: bool | None = None
    shortest: int = 0
    longest: int | None = None
    rivals: tuple[str, ...] = ()

    def allows(self, hit: Hit, *, spare: bool) -> bool:
        """Judge a value that no second rule confirms; more strictly if the best rule did not give it."""
        if self.numeric and not any(map(str.isdigit, hit.value)):
            return False
        size = len(hit.value)
        fits = self.shortest < 4 * size and (self.longest is None or size <= 4 * self.longest + 20)
        return not spare or (fits and not (self.numeric is False and is_numeric(hit.value)))

    def joined(self, other: "Expectation") -> "Expectation":
        return Expectation(
            numeric=self.numeric if self.numeric == other.numeric else None,
            shortest=min(self.shortest, other.shortest),
            longest=self.longest and other.longest and max(self.longest, other.longest),
            rivals=self.rivals,
        )

    def is_rivals(self, hit: Hit) -> bool:
        """Tell whether a value is another caption or follows one, as when its own row is missing."""
        return bool(self.rivals) and (
            hit.text in self.rivals or (hit.node is not None and text_before(hit.node) in self.rivals)
        )


class DomRules(Rules):
    """A value or a list of values has `rules`, a record `parts`, and any other list both: rows, and their part `*`."""

    kind: Literal["dom"]
    rules: tuple[Rule, ...] = ()
    parts: dict[str, "DomRules"] = Field(default={})
    expect: Expectation = Expectation()

    def read(self, view: View, shape: Shape) -> Found:
        return pruned(self.read_in(Scope(view), shape))

    def read_in(self, scope: Scope, shape: Shape) -> Found:
        if shape.type == "record":
            return {name: part.read_in(scope, shape.parts[name]) for name, part in self.parts.items()}
        if shape.each.parts:
            return self._read_rows(scope, self.vote_on_rows(scope), shape)
        return _shaped(self.vote(rule.hits(scope, shape) for rule in self.rules), shape)

    def answers(self, view: View, shape: Shape, found: Found) -> list[Found]:
        scope = Scope(view)
        if shape.type == "record":
            return [found]
        if shape.each.parts:
            chosen = self.vote_on_rows(scope)
            selections = (scope.select(rule.select) for rule in self.rules)
            return [found if rows == chosen else pruned(self._read_rows(scope, rows, shape)) for rows in selections]
        return [_shaped(rule.hits(scope, shape), shape) for rule in self.rules]

    def vote(self, answers: Iterable[list[Hit]]) -> list[Hit]:
        """Return the first answer that two independent rules give, or else the first that looks right."""
        given: list[tuple[Rule, list[Hit]]] = []
        for rule, hits in zip(self.rules, answers, strict=True):
            for other, earlier in given if hits else ():
                if _confirms(rule, hits, other, earlier) and self._stands(earlier[0], (other, rule)):
                    return earlier
            given += [(rule, hits)] if hits else []
        return next((hits for rule, hits in given if self._stands(hits[0], (rule,))), [])

    def _stands(self, hit: Hit, backers: tuple[Rule, ...]) -> bool:
        """Tell whether a value is believable, given the one or two rules that read it."""
        confirmed, by_best = len(backers) > 1, backers[0] is self.rules[0]
        if confirmed and any(rule.basis == "caption" for rule in backers):
            return True
        # Two cuts in similar texts, such as a link and its copy, go wrong together.
        trusted = confirmed and (by_best or any(rule.cut == WHOLE for rule in backers))
        return (trusted or self.expect.allows(hit, spare=not by_best)) and not self.expect.is_rivals(hit)

    def followed_by(self, other: "DomRules") -> "DomRules":
        """Return these rules and then the best two of some that were learned on pages where these find nothing."""
        added = [rule for rule in other.rules if rule not in self.rules][:2]
        return self.model_copy(update={"rules": (*self.rules, *added), "expect": self.expect.joined(other.expect)})

    def vote_on_rows(self, scope: Scope) -> list[Node]:
        given: list[list[Node]] = []
        for rule in self.rules:
            if (rows := scope.select(rule.select)) in given:
                return rows
            given += [rows] if rows else []
        return given[0] if given else []

    def _read_rows(self, scope: Scope, rows: Sequence[Node], shape: Shape) -> Found:
        return [self.parts[EACH].read_in(row, shape.each) for row in scope.rows(rows)]

    def describe(self, name: str) -> Iterator[str]:
        if self.rules:
            yield f"{name}: rows" if self.parts else name
            yield from (f"  {rule.describe()}" for rule in self.rules)
        for key, part in self.parts.items():
            yield from part.describe(column_name(name, (key,)))

    def check(self, shape: Shape) -> None:
        has_rows = shape.is_list and bool(shape.each.parts)
        if not set(self.parts) <= set(shape.parts) or (has_rows and not self.parts):
            raise ValueError("the rules' parts are not those of the shape")
        if has_rows and any(rule.basis == "json-ld" for rule in self.rules):
            raise ValueError("rows are selected by XPath")
        for key, part in self.parts.items():
            part.check(shape.parts[key])


def _shaped(hits: list[Hit], shape: Shape) -> Found:
    return None if not hits else [*hits] if shape.is_list else hits[0]


def _confirms(rule: Rule, hits: list[Hit], other: Rule, earlier: list[Hit]) -> bool:
    """Tell whether two rules give the same values, on different grounds or from different places."""
    if [hit.value for hit in hits] != [hit.value for hit in earlier]:
        return False
    here, there = (hit.path if hit.node is None else element_of(hit.node) for hit in (hits[0], earlier[0]))
    return rule.basis != other.basis or here != there
