"""A wrapper that the model taught, with what was usual on the pages that taught it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from urllib.parse import urlsplit

from emodels_pipeline.document import Document
from emodels_pipeline.extraction.baselines import Doubt, FieldBaseline
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.wrappers.wrapper import FieldReading, Wrapper

_MOST_NEW_PARTS = 0.3


@dataclass(frozen=True)
class Template:
    """One design of a site's pages. A repair keeps the `number` and raises the `version`.

    A field with no baseline is left to the model, and has rules only for those who use the wrapper on its own.
    `parts` are those that its pages have shown, if a page with many others is to be doubted.
    """

    number: int
    version: int
    wrapper: Wrapper
    baselines: Mapping[str, FieldBaseline]
    url_pattern: str
    parts: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return f"t{self.number}-v{self.version}"

    def succeeds(self, name: str) -> bool:
        """Tell whether this is a later version of the template with that name."""
        return name in (f"t{self.number}-v{version}" for version in range(1, self.version))

    def inspect(self, document: Document) -> dict[str, FieldReading]:
        return self._in_use.inspect(document)

    @cached_property
    def _in_use(self) -> Wrapper:
        return Wrapper(fields={name: self.wrapper.fields[name] for name in self.baselines})

    def doubts(self, document: Document, readings: Mapping[str, FieldReading]) -> dict[str, Doubt]:
        found = {name: doubt for name, usual in self.baselines.items() if (doubt := usual.doubt(readings[name]))}
        return dict.fromkeys(self.baselines if self.is_strange(document) else (), Doubt.NOVELTY) | found

    def is_strange(self, document: Document) -> bool:
        """Rules may well find values on a page of another template."""
        parts = outline_of(document).parts if self.parts else frozenset()
        return len(parts.difference(self.parts)) > _MOST_NEW_PARTS * len(parts)

    def knowing(self, documents: Iterable[Document]) -> Self:
        parts = set(self.parts).union(*(outline_of(document).parts for document in documents))
        return replace(self, parts=tuple(sorted(parts)))

    def expects(self, url: str) -> bool:
        pattern, steps = self.url_pattern.split("/"), _steps(url)
        return len(pattern) == len(steps) and all(a in ("*", b) for a, b in zip(pattern, steps, strict=True))


def url_pattern(urls: Iterable[str]) -> str:
    """Return what most of the URLs' paths share, such as `/product/*`."""
    paths = [_steps(url) for url in urls]
    ((depth, _),) = Counter(map(len, paths)).most_common(1)
    columns = zip(*(path for path in paths if len(path) == depth), strict=True)
    return "/".join(column[0] if len(set(column)) == 1 else "*" for column in columns)


def _steps(url: str) -> list[str]:
    try:
        return urlsplit(url).path.rstrip("/").split("/")
    except ValueError:
        return []
