"""A wrapper: the rules for each field of one site's template, and their file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import pydantic
from lxml.html import HtmlElement
from pydantic import ValidationError, model_validator

from emodels_pipeline.atomic import write_text
from emodels_pipeline.document import Document, Result, Value
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.classic.softmealy import MultiPassRules, SinglePassRules
from emodels_pipeline.wrappers.classic.stalker import StalkerRules
from emodels_pipeline.wrappers.classic.wien import WienRules
from emodels_pipeline.wrappers.contract import Found, first_element, value_of
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.evidence import prove
from emodels_pipeline.wrappers.shapes import Shape, WrapperPart

FORMAT = "emodels-wrapper"
VERSION = 2  # It only added kinds of rules to version 1.
MAX_FILE_BYTES = 5_000_000

AnyRules: TypeAlias = DomRules | WienRules | SinglePassRules | MultiPassRules | StalkerRules


class FieldRules(WrapperPart):
    """One field. Its rules read `right` of its `pages` example pages as labelled; without rules it is always null."""

    shape: Shape
    rules: Annotated[AnyRules, pydantic.Field(discriminator="kind")] | None = None
    pages: pydantic.NonNegativeInt = 0
    right: pydantic.NonNegativeInt = 0
    note: str = ""

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if self.rules is not None:
            self.rules.check(self.shape)
        return self

    def read(self, document: Document) -> Found:
        return self.rules.read(document, self.shape) if self.rules else None

    def reading(self, document: Document, found: Found) -> "FieldReading":
        """Ask each independent rule, given what they `found` together."""
        answers = self.rules.answers(document, self.shape, found) if self.rules else []
        values = tuple(value_of(answer, self.shape) or None for answer in answers)
        return FieldReading(value_of(found, self.shape), values, found)

    def confidence(self, reading: "FieldReading") -> float:
        """Apply Laplace's rule of succession to the examples, each rule that agrees counting as one more."""
        right = min(self.right, self.pages) + reading.answers.count(reading.value)
        return round((right + 1) / (self.pages + len(reading.answers) + 2), 3)


@dataclass(frozen=True)
class FieldReading:
    """One field on one page: its value, and what each of its independent rules said (None for nothing)."""

    value: Value
    answers: tuple[Value, ...]
    found: Found = field(repr=False, compare=False)

    @property
    def agreement(self) -> float:
        """The share of the rules whose answer is the value."""
        return self.answers.count(self.value or None) / len(self.answers) if self.answers else 1.0

    @property
    def element(self) -> HtmlElement | None:
        """The element that the first value is in, if it was read from the tree."""
        return first_element(self.found)


class Wrapper(WrapperPart):
    """Rules that extract an item from the pages of one template. Make one with `learn` or `load`."""

    fields: Annotated[dict[str, FieldRules], pydantic.Field(min_length=1)]

    @property
    def types(self) -> dict[str, Field]:
        return {name: own.shape.field for name, own in self.fields.items()}

    def apply(self, document: Document) -> Result:
        """Extract the item. The evidence, which needs the page's markdown, is computed on first use."""
        try:
            return self.read(document).result()
        except PageError as error:
            return Result(document.url, error=str(error))

    def read(self, document: Document) -> "PageReading":
        """Run the rules until two agree on each field. Raises `PageError` if the page cannot be read."""
        return PageReading(self, document)

    def inspect(self, document: Document) -> dict[str, FieldReading]:
        """Run every rule. Raises `PageError` if the page cannot be read."""
        return self.read(document).fields

    def result(self, document: Document, readings: Mapping[str, FieldReading]) -> Result:
        """Return what `apply` would, given what `inspect` did."""
        item = {name: reading.value for name, reading in readings.items()}
        found = {name: reading.found for name, reading in readings.items()}
        confidences = {name: self.fields[name].confidence(reading) for name, reading in readings.items()}
        return Result(document.url, item, lambda: prove(document, found, confidences))

    def summary(self) -> list[str]:
        """Return a line for each field: the kind of its rules, how well they fit, and why they were chosen."""
        lines = []
        for name, own in self.fields.items():
            fit = f"{own.rules.kind}, right on {own.right} of {own.pages} pages" if own.rules else "no rules"
            lines.append(f"{name}: {fit}. {own.note}".rstrip())
        return lines

    def describe(self) -> str:
        """Return the rules for people to read, as XPath where they are."""
        lines: list[str] = []
        for (name, own), headline in zip(self.fields.items(), self.summary(), strict=True):
            rules = own.rules.describe(name) if own.rules else ()
            lines += headline, *(f"  {line}" for line in rules if line != name)
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)}

    @classmethod
    def from_json(cls, data: object, name: str = "The wrapper") -> Self:
        """Check and read what `as_json` gave, which errors call `name`."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise EmodelsError(f"{name} is not a wrapper. Make one with `emodels wrapper learn`.")
        version = data.get("version")
        if type(version) is int and version > VERSION:
            raise EmodelsError(
                f"{name} has wrapper format {version}, but this release reads {VERSION}. Upgrade emodels-pipeline."
            )
        if type(version) is not int or version < 1:
            raise _damaged(name, "it has no valid version")
        try:
            return cls.model_validate({key: part for key, part in data.items() if key not in ("format", "version")})
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"][:12]))
            raise _damaged(name, f"at {where}, {fault['msg'].removeprefix('Value error, ')}") from error

    def save(self, path: str | PathLike[str]) -> None:
        write_text(Path(path), json.dumps(self.as_json(), ensure_ascii=False, indent=2) + "\n")


class PageReading:
    """A wrapper's values on one page. The rules that they did not need are run only if `fields` is asked for."""

    def __init__(self, wrapper: Wrapper, document: Document) -> None:
        self._wrapper, self._document = wrapper, document
        self.found = {name: own.read(document) for name, own in wrapper.fields.items()}
        self.item = {name: value_of(self.found[name], own.shape) for name, own in wrapper.fields.items()}

    @cached_property
    def fields(self) -> dict[str, FieldReading]:
        return {name: own.reading(self._document, self.found[name]) for name, own in self._wrapper.fields.items()}

    def result(self) -> Result:
        return Result(self._document.url, self.item, lambda: self._wrapper.result(self._document, self.fields).evidence)


def load(path: str | PathLike[str]) -> Wrapper:
    """Read a wrapper file. It holds only data: nothing in it is imported or evaluated as code."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise EmodelsError(f"The wrapper {path} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise EmodelsError(f"{path} is not a wrapper: it has more than {MAX_FILE_BYTES:,} bytes.")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _damaged(str(path), f"it is not JSON ({error})") from error
    return Wrapper.from_json(data, str(path))


def _damaged(name: str, cause: str) -> EmodelsError:
    return EmodelsError(f"{name} is damaged: {cause}. Restore it, or learn the wrapper again.")
