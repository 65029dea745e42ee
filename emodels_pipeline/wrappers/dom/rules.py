"""The stored rules of a `dom` wrapper, and their vote."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from emodels_pipeline.document import Document
from emodels_pipeline.document.nested import pruned
from emodels_pipeline.document.nodes import JsonPart, text_before
from emodels_pipeline.document.scripts import leaf_text
from emodels_pipeline.document.structured import json_ld_values
from emodels_pipeline.wrappers.contract import Found, Hit, Rules
from emodels_pipeline.wrappers.dom.cuts import WHOLE, Cut
from emodels_pipeline.wrappers.dom.json_paths import compile_path, follow
from emodels_pipeline.wrappers.dom.scope import DomScope, Selection, compile_xpath
from emodels_pipeline.wrappers.dom.struck import StruckText
from emodels_pipeline.wrappers.shapes import EACH, Shape, WrapperPart, column_name

Basis: TypeAlias = Literal["caption", "attribute", "tag", "position", "json-ld", "script"]


class Rule(WrapperPart):
    """One way to a value: an XPath, a JSON path into a script, or the key of a JSON-LD value.

    `struck` says whether the value is struck out, as a former price is. Text that differs in this is passed over.
    """

    basis: Basis
    select: str
    cut: Cut = WHOLE
    struck: bool | None = None

    @model_validator(mode="after")
    def _check_select(self) -> Self:
        if self.basis == "script":
            compile_path(self.select)
        elif self.basis != "json-ld":
            compile_xpath(self.select)
        return self

    @property
    def is_stated(self) -> bool:
        """Whether its values are written for machines."""
        return self.basis in ("json-ld", "script") or self.select.endswith("@content")

    def selection(self, scope: DomScope) -> Selection:
        return follow(scope.document, self.select, scope.data) if self.basis == "script" else scope.select(self.select)

    def texts(self, scope: DomScope) -> Iterator[Hit]:
        """Yield what is selected and not blank."""
        if self.basis == "json-ld":
            data = scope.document.derived(json_ld_values)
            yield from (Hit(one.text, one.text, 0, path=one.path) for one in data if one.key == self.select)
            return
        for node in self.selection(scope):
            if isinstance(node, JsonPart):
                if text := leaf_text(node.tree):
                    yield Hit(text, text, 0, path=node.path)
            elif text := scope.document.derived(StruckText).text(node, self.struck):
                yield Hit(text, text, 0, node)

    def hits(self, scope: DomScope, shape: Shape, texts: Iterable[Hit] | None = None) -> list[Hit]:
        """Return a list's values, or the one value in the first text. A learner has selected the `texts` already."""
        hits = []
        for text in self.texts(scope) if texts is None else texts:
            for start, end in self.cut.slices(text.text):
                piece = text.text[start:end]
                if value := shape.each.normalise(piece, scope.document, stated=self.is_stated):
                    hits.append(Hit(value, piece, start, text.node, text.path))
            if not shape.is_list:
                return hits[:1]
        return hits

    def describe(self) -> str:
        struck = {None: "", True: "struck out", False: "not struck out"}[self.struck]
        remarks = ", ".join(filter(None, [struck, self.cut.describe()]))
        return f"{self.basis:9}  {self.select}" + (f"  ({remarks})" if remarks else "")


def is_numeric(text: str) -> bool:
    return 3 * sum(map(str.isdigit, text)) >= sum(map(str.isalnum, text)) > 0


class Expectation(WrapperPart):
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

    def is_rivals(self, hit: Hit) -> bool:
        """Tell whether a value is another caption or follows one, as when its own row is missing."""
        before = text_before(hit.node) if self.rivals and hit.node is not None else None
        return hit.text in self.rivals or before in self.rivals


class DomRules(Rules):
    """A value or a list of values has `rules`, a record `parts`, and a list that is read by rows both."""

    kind: Literal["dom"]
    rules: tuple[Rule, ...] = ()
    parts: dict[str, "DomRules"] = Field(default={})
    expect: Expectation = Expectation()

    def read(self, document: Document, shape: Shape) -> Found:
        return pruned(self.read_in(DomScope(document), shape))

    def read_in(self, scope: DomScope, shape: Shape) -> Found:
        if shape.type == "record":
            return {name: part.read_in(scope, shape.parts[name]) for name, part in self.parts.items()}
        if self.parts:
            return self._read_rows(scope, self._vote_on_rows(scope), shape)
        return _shaped(self.vote(rule.hits(scope, shape) for rule in self.rules), shape)

    def answers(self, document: Document, shape: Shape, found: Found) -> list[Found]:
        scope = DomScope(document)
        if shape.type == "record":
            return [found]
        if self.parts:
            chosen = self._vote_on_rows(scope)
            selections = (rule.selection(scope) for rule in self.rules)
            return [found if rows == chosen else pruned(self._read_rows(scope, rows, shape)) for rows in selections]
        return [_shaped(rule.hits(scope, shape), shape) for rule in self.rules]

    def vote(self, answers: Iterable[list[Hit]]) -> list[Hit]:
        """Return the first answer that two independent rules give, or else the first that looks right."""
        given: list[tuple[Rule, list[Hit]]] = []
        for rule, hits in zip(self.rules, answers, strict=True):
            for other, earlier in given if hits else ():
                are_equal = [hit.value for hit in hits] == [hit.value for hit in earlier]
                are_independent = rule.basis != other.basis or hits[0].place != earlier[0].place
                if are_equal and are_independent and self._stands(earlier[0], (other, rule)):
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

    def _vote_on_rows(self, scope: DomScope) -> Selection:
        given: list[Selection] = []
        for rule in self.rules:
            if (rows := rule.selection(scope)) in given:
                return rows
            given += [rows] if rows else []
        return given[0] if given else []

    def _read_rows(self, scope: DomScope, rows: Selection, shape: Shape) -> Found:
        return [self.parts[EACH].read_in(row, shape.each) for row in scope.rows(rows)]

    def describe(self, name: str) -> Iterator[str]:
        if self.rules:
            yield f"{name}: rows" if self.parts else name
            yield from (f"  {rule.describe()}" for rule in self.rules)
        for key, part in self.parts.items():
            yield from part.describe(column_name(name, (key,)))

    def check(self, shape: Shape) -> None:
        has_rows = shape.is_list and bool(shape.each.parts or self.parts)
        if not set(self.parts) <= set(shape.parts) or (has_rows and not self.parts):
            raise ValueError("the rules' parts are not those of the shape")
        if has_rows and any(rule.basis == "json-ld" for rule in self.rules):
            raise ValueError("rows are selected by XPath or by a JSON path")
        for key, part in self.parts.items():
            part.check(shape.parts[key])


def _shaped(hits: list[Hit], shape: Shape) -> Found:
    return None if not hits else [*hits] if shape.is_list else hits[0]
