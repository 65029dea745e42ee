"""A wrapper that the model taught, and what its pages have shown. A page that shows anything else goes to the model."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.values import shape
from emodels_pipeline.extraction.outline import outline_of, style_of
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.wrapper import FieldReading, FieldRules, Wrapper

NULL, FIGURES = "null", "figures"

# Only the model can tell a true null from a value that the rules miss, until it has agreed with this many.
_TRUSTED_NULLS = 12
# A field that has shown this much varies too freely for new surroundings to matter.
_MOST_SIGNS = 60
_MOST_NEW_PARTS = 0.3
_LARGEST_BLOCK = 8
_THOUSANDS = re.compile(r"9(?:[,. ]9)+")


class Doubt(StrEnum):
    """Why a wrapper's value is suspect, as a drift's cause says it."""

    MISSING = "the value is missing"
    COLUMNS = "half of the columns are missing"
    DISSENT = "the rules disagree"
    KIND = "the value is of another kind"
    NOVELTY = "the value's surroundings have changed"
    CONTESTED = "the model reads another value"


@dataclass
class FieldBaseline:
    """A field's record on the pages where the model agreed with the wrapper.

    `rules` are its watched ones, and `seen` has the signs that it has shown: the kind of its value, and the parts
    around that. If it `is_closed`, as a stock is, its few wordings are signs too. `confidence` is the model's in the
    values that taught it, `columns` is how many a list fills, and `checked_nulls` counts the nulls that the model has
    agreed with since it last filled one.

    The rest serves a repair: its `caption`, the `other_captions` of its pages, and some pages' `values` by URL. The
    site `misleads_model` if the model reads another value than these lead to.
    """

    rules: tuple[int, ...]
    confidence: float
    columns: int = 0
    seen: tuple[str, ...] = ()
    is_closed: bool = False
    checked_nulls: int | None = 0
    caption: str = ""
    other_captions: tuple[str, ...] | None = None
    values: dict[str, str] = field(default_factory=dict)
    misleads_model: bool = False

    def doubt(self, reading: FieldReading) -> Doubt | None:
        """Return the gravest way in which a page's value is new."""
        if not leaves(reading.value):
            return Doubt.MISSING if self.confidence and (self.checked_nulls or 0) < _TRUSTED_NULLS else None
        doubt = next((doubt for sign, doubt in self._signs(reading) if sign not in self.seen), None)
        return None if doubt is Doubt.NOVELTY and len(self.seen) >= _MOST_SIGNS else doubt

    def allow(self, readings: Iterable[FieldReading]) -> None:
        """Take for usual what some values have shown, since the model agrees with them."""
        self.seen = tuple(sorted({*self.seen, *(sign for one in readings for sign, _ in self._signs(one))}))

    def _signs(self, reading: FieldReading) -> Iterator[tuple[str, Doubt]]:
        """Yield what a value shows, gravest first, each with the doubt that it raises if it is new."""
        if not (texts := leaves(reading.value)):
            yield NULL, Doubt.MISSING
            return
        if 0 < 2 * (columns := filled_columns(reading.value)) <= self.columns:
            yield f"{columns} columns", Doubt.COLUMNS
        watched = {index: answer for index, answer in enumerate(reading.answers) if index in self.rules}
        for index, answer in watched.items():
            if answer and answer != reading.value and answer_key(answer) != answer_key(reading.value):
                yield f"rule {index} differs", Doubt.DISSENT
        # The first cell of a list says little of the rest.
        if not columns:
            text = texts[0][:200]
            yield FIGURES if is_figures(text) else "words", Doubt.KIND
            if is_figures(text):
                yield _THOUSANDS.sub("9", shape(text)), Doubt.NOVELTY
            elif self.is_closed:
                yield f"says {text}", Doubt.NOVELTY
            yield from ((style, Doubt.NOVELTY) for style in _surroundings(reading.element))
        yield from ((f"rule {index} is silent", Doubt.NOVELTY) for index, answer in watched.items() if not answer)


@dataclass
class Template:
    """One design of a site's pages, with the `parts` that they have shown. A repair raises the `version`."""

    wrapper: Wrapper
    baselines: dict[str, FieldBaseline]
    url_pattern: str
    parts: tuple[int, ...] = ()
    number: int = 1
    version: int = 1

    @property
    def name(self) -> str:
        return f"t{self.number}-v{self.version}"

    def succeeds(self, name: str) -> bool:
        """Tell whether this is a later version of the template with that name."""
        return name in (f"t{self.number}-v{version}" for version in range(1, self.version))

    def is_strange(self, document: Document) -> bool:
        """Rules may well find values on a page of another template."""
        parts = outline_of(document).parts
        return len(parts.difference(self.parts)) > _MOST_NEW_PARTS * len(parts)

    def allow(self, documents: Iterable[Document]) -> None:
        self.parts = tuple(sorted(set(self.parts).union(*(outline_of(document).parts for document in documents))))

    def completed(self, document: Document, result: Result) -> Result:
        """Fill the model's null where a caption leads to a text. Only the site shows that "Model: Oak" is a code."""
        for name, usual in self.baselines.items():
            rules = self.wrapper.fields[name]
            if usual.caption and rules.shape.type == "text" and not (result.error or result.item[name]):
                read = Wrapper(fields={name: rules}).read(document)
                if read.item[name] and all(read.fields[name].answers[at] == read.item[name] for at in usual.rules):
                    result = Result(result.url, result.item | read.item, result.evidence | read.result().evidence)
        return result

    def expects(self, url: str) -> bool:
        pattern, steps = self.url_pattern.split("/"), _steps(url)
        return len(pattern) == len(steps) and all(a in ("*", b) for a, b in zip(pattern, steps, strict=True))


def url_pattern(urls: Iterable[str]) -> str:
    """Return what most of the URLs' paths share, such as `/product/*`."""
    paths = [_steps(url) for url in urls]
    ((depth, _),) = Counter(map(len, paths)).most_common(1)
    columns = zip(*(path for path in paths if len(path) == depth), strict=True)
    return "/".join(column[0] if len(set(column)) == 1 else "*" for column in columns)


def watched_rules(rules: FieldRules) -> tuple[int, ...]:
    """Return the indexes of the rules whose word counts: the best, and those that go by a caption.

    The others are spares, which stray on sound pages whenever a row is added or left out.
    """
    bases = [rule.basis for rule in rules.rules.rules] if isinstance(rules.rules, DomRules) else []
    return tuple(index for index, basis in enumerate(bases) if index == 0 or basis == "caption")


def filled_columns(value: Value) -> int:
    """Count the columns that have a value in some row of a list of records. Any other value has none."""
    rows = [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []
    return len({name for row in rows for name, cell in row.items() if cell})


def is_figures(text: str) -> bool:
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _surroundings(element: HtmlElement | None) -> Iterator[str]:
    """Name the parts of the small block that a value is in, such as a struck price or a button that is disabled."""
    if element is not None:
        blocks = ([*islice(block.iter("*"), 99)] for block in (element.getparent(), element) if block is not None)
        for part in next((block for block in blocks if len(block) <= _LARGEST_BLOCK), [element]):
            yield style_of(part) + " disabled" * (part.get("disabled") is not None)


def _steps(url: str) -> list[str]:
    return re.sub(r"^[^/]*//[^/]*|/*([?#].*)?$", "", url).split("/")
