"""Telling a value that the site has changed from one that is only read differently."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.extraction.page_kinds import Design, design_of, similarity

_SAME_DESIGN = 0.8


class PageText:
    """A page in which values are looked up. It is loaded only if that is needed."""

    def __init__(self, load: Callable[[], Document | None]) -> None:
        self._load = load

    @classmethod
    def of(cls, document: Document) -> "PageText":
        return cls(lambda: document)

    @cached_property
    def document(self) -> Document | None:
        return self._load()

    @cached_property
    def design(self) -> Design:
        return design_of(self.document) if self.document else frozenset()

    def count(self, text: str, *, visible: bool) -> int:
        """Count a text where it is not part of a longer word or number."""
        pattern = rf"{re.escape(text)}(?<!\w.{{{len(text)}}})(?<!\d[.,].{{{len(text)}}})(?!\w|[.,]\d)"
        return len(re.findall(pattern, self._text if visible else self._source))

    def pieces(self, texts: set[str]) -> set[str]:
        """Cut each text where it passes, between two words, from one of the page's text nodes to the next."""
        return {piece for text in texts for piece in self._pieces(text)}

    def _pieces(self, text: str) -> list[str]:
        document = self.document
        found = document and re.search(r"\s+".join(map(re.escape, text.split())), document.text)
        if not (document and found):
            return [text]
        starts = (node.offset for node in document.nodes if found.start() < node.offset < found.end())
        cuts = [start for start in starts if document.text[start - 1].isspace()]
        return [document.text[start:end].strip() for start, end in pairwise([found.start(), *cuts, found.end()])]

    @cached_property
    def _text(self) -> str:
        return _squashed(self.document.text) if self.document else ""

    @cached_property
    def _source(self) -> str:
        return _squashed(html.unescape(self.document.page.decode())) if self.document else ""


class State(NamedTuple):
    """An item at one time: its columns in a table, the item and its evidence as JSON, and its page.

    `rules` names the reader of each column that is read at the same place on every page, as a wrapper's is.
    """

    values: Mapping[str, Any]
    item: Mapping[str, Any]
    evidence: Mapping[str, Any]
    page: PageText
    rules: Mapping[str, str] = {}


class _Trace(NamedTuple):
    """How often a value stands on the page that it was read from, and on the other one."""

    own: int
    other: int


def changed_fields(before: State, after: State) -> list[str]:
    """Name the fields in which the site itself has changed an item."""
    # A field that only one of the states has was added or dropped by the user.
    names = [name for name, value in after.values.items() if before.values.get(name, value) != value]
    return [name for name in names if _is_sites_change(name, before, after)]


def is_shown(state: State, page: PageText) -> bool:
    """Tell whether another page shows most of an item's values."""
    traces = list(_traces(set(_texts(state.values)), state, page))
    return 2 * sum(trace.other > 0 for trace in traces) > len(traces)


def _is_sites_change(name: str, before: State, after: State) -> bool:
    """The pages decide, since the same page may be read differently by a new model, wrapper or correction."""
    old, new = set(_texts(before.values[name])), set(_texts(after.values[name]))
    is_steady = old and new and name in before.rules and before.rules[name] == after.rules.get(name)
    if before.page.document is None:
        return bool(is_steady)
    is_redesigned = similarity(before.page.design, after.page.design) < _SAME_DESIGN
    if is_steady and not is_redesigned:
        return True
    lost, gained = old - new, new - old
    if is_redesigned:
        # A redesign may part the pieces of a text, or put others between them.
        lost, gained = before.page.pieces(lost), after.page.pieces(gained)
    traces = [*_traces(lost, before, after.page), *_traces(gained, after, before.page)]
    if any(not trace.other for trace in traces):
        return True
    # Both values are on both pages, as a neighbour's price may be. Then one must have taken the other's place.
    return bool(traces) and not is_redesigned and all(trace.other < trace.own for trace in traces)


def _traces(values: set[str], state: State, other: PageText) -> Iterator[_Trace]:
    """Look each value up as it is or as the page spells it, in the visible text or else in the markup."""
    spellings = dict(_spellings(state.item, state.evidence)) if values else {}
    for value in values:
        texts = [text for text in dict.fromkeys(map(_squashed, (value, spellings.get(value, "")))) if text]
        for text, visible in ((text, visible) for visible in (True, False) for text in texts):
            if own := state.page.count(text, visible=visible):
                yield _Trace(own, other.count(text, visible=visible))
                break


def _spellings(value: Any, proof: Any) -> Iterator[tuple[str, str]]:
    if isinstance(proof, dict) and isinstance(proof.get("text"), str):
        yield from ((text, proof["text"]) for text in _texts(value))
    elif isinstance(value, dict) and isinstance(proof, dict):
        for name, part in value.items():
            yield from _spellings(part, proof.get(name))
    elif isinstance(value, list) and isinstance(proof, list):
        for part, evidence in zip(value, proof, strict=False):
            yield from _spellings(part, evidence)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif value is not None and value != "":
        yield value if isinstance(value, str) else json.dumps(value)


def _squashed(text: str) -> str:
    return " ".join(text.split())
