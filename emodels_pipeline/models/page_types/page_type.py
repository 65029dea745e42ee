"""What a page type is: a shipped model, and how its values and those of plain rules make an item with evidence."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeAlias

from emodels_pipeline.document import Document, Evidence, Page, Proof, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.errors import PageError
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.storage import pretrained_folder

Row: TypeAlias = dict[str, Any]
Steps: TypeAlias = tuple[str | int, ...]

_SMALL_PAGE = "<h1>A title</h1><p>A text."
_load_once = cache(Model.load)
# Nothing calibrates what a plain rule finds, and its evidence says `by: "rules"`.
_RULE_CONFIDENCE = 0.8

# An item under construction. A bare string or number has no evidence.
Parts: TypeAlias = "Mention | Sequence[Parts] | Mapping[str, Parts] | str | float | None"


@dataclass(frozen=True, slots=True)
class ReadValue(Mention):
    """A value that a model or a wrapper read for one of its fields, with the evidence that it gave."""

    proof: Proof = None


Read: TypeAlias = Mapping[str, ReadValue]


def shipped_model(name: str) -> Callable[[], Model]:
    return lambda: _load_once(pretrained_folder(name))


@dataclass(frozen=True)
class PageType:
    """`load` gives the model, whose flat fields wrappers can learn. `parts` gives every key of the item from those.

    `paths` leads to each column of a flat table: from the item or, in a list, from each of the records under the key
    `rows`. `adjust` may then change a row, given the item or record that it came from.
    """

    name: str
    load: Callable[[], Model]
    parts: Callable[[Layout, Read], dict[str, Parts]]
    paths: Mapping[str, Steps]
    rows: str | None = None
    adjust: Callable[[Row, Row], Row] = lambda row, item: row

    @property
    def model(self) -> Model:
        return self.load()

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return "url", *self.parts(layout_of(Document(Page.from_html(_SMALL_PAGE))), {})

    def read(self, document: Document) -> Result:
        """Read one page. A page of another kind has a low `probability`."""
        (result,) = self.model.read([document])
        if result.error:
            raise PageError(result.error)
        return self.shape(document, result)

    def shape(self, document: Document, result: Result) -> Result:
        """Make the protocol's item of the values that the model or a wrapper read."""
        layout, read = layout_of(document), answers(document, result.item, result.evidence)
        return Result(document.url, *_assembled({"url": document.url, **self.parts(layout, read)}, layout) or ())

    def warm(self) -> None:
        """Load now what the first page would, so that its time is not the page's and forked workers share it."""
        self.read(Document(Page.from_html(_SMALL_PAGE)))

    def flat(self, item: Row) -> list[Row]:
        """Return an item as the rows of a table."""
        records = item.get(self.rows, []) if self.rows else [item]
        return [
            self.adjust({column: value_at(record, steps) for column, steps in self.paths.items()}, record)
            for record in records
        ]


def value_at(value: Any, steps: Steps) -> Any:
    for step in steps:
        try:
            value = value[step]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def same_names(*columns: str, under: Steps = ()) -> dict[str, Steps]:
    """Return the paths of columns that are keys of the item, or of a part of it, as they are."""
    return {column: (*under, column) for column in columns}


def answers(document: Document, item: Mapping[str, Any], evidence: Mapping[str, Proof]) -> dict[str, ReadValue]:
    return {name: _answer(document, value, evidence.get(name)) for name, value in item.items() if value}


def _answer(document: Document, value: object, proof: Proof) -> ReadValue:
    if not isinstance(proof, Evidence):
        return ReadValue(value, proof=proof)
    place = None if proof.start is None or proof.end is None else document.text_range((proof.start, proof.end))
    return ReadValue(value, place, proof.path, proof.text, proof)


def first(*sources: Iterable[Mention]) -> Mention | None:
    """Return the first value of the first source that has one."""
    return next((mention for source in sources for mention in source if mention.value not in ("", None)), None)


def distinct(mentions: Iterable[Mention]) -> list[Mention]:
    unique: dict[object, Mention] = {}
    for mention in mentions:
        unique.setdefault(mention.value, mention)
    return list(unique.values())


def _assembled(parts: Parts, layout: Layout) -> tuple[Any, Any] | None:
    """Return the value of some parts and its evidence, without what is empty."""
    if isinstance(parts, Mapping):
        named = {name: pair for name, part in parts.items() if (pair := _assembled(part, layout))}
        values = {name: value for name, (value, _) in named.items()}
        return (values, {name: proof for name, (_, proof) in named.items() if proof}) if named else None
    if isinstance(parts, list):
        listed = [pair for part in parts if (pair := _assembled(part, layout))]
        return ([value for value, _ in listed], [proof for _, proof in listed]) if listed else None
    if isinstance(parts, Mention):
        return None if parts.value in ("", None) else (parts.value, _proof(parts, layout))
    return None if parts is None else (parts, None)


def _proof(mention: Mention, layout: Layout) -> Proof:
    if isinstance(mention, ReadValue):
        return mention.proof
    # A short value would be found by chance, and a URL is not in the text.
    page, text = layout.document.text, mention.text
    if mention.place is None and len(text) > 2 and "/" not in text[:8] and text in page:
        places = [match.span() for match in re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", page)]
        mention = replace(mention, place=min(places, key=lambda place: abs(place[0] - layout.centre), default=None))
    return mention.evidence(layout.document, _RULE_CONFIDENCE, "rules") if mention.place or mention.path else None
