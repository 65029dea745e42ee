"""Telling a value that the site has changed from one that is only read differently."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from emodels_pipeline.crawling.urls import address_of
from emodels_pipeline.document import Document
from emodels_pipeline.extraction.outline import Parts, outline_of, similarity

_SAME_DESIGN = 0.7
_RENDITION = re.compile(r"(?:w|h|q|width|height|quality|size|fit|crop|dpr|format|auto)=.*", re.IGNORECASE)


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
    def parts(self) -> Parts:
        return outline_of(self.document).parts if self.document else frozenset()

    def parts_with(self, text: str) -> set[int]:
        """Return the parts of the page that show a text."""
        texts = outline_of(self.document).texts if self.document else ()
        return {own.part for own in texts if text in own.text and re.search(_as_whole(text), own.text)}

    def count(self, text: str, *, visible: bool) -> int:
        return len(re.findall(_as_whole(text), self._text if visible else self._source))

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
    """How often a value stands on the page that it was read from, and on the other one.

    It `has_moved` if the other page lacks it in one of the parts that show it here.
    """

    own: int
    other: int
    has_moved: bool


def changed_fields(before: State, after: State) -> list[str]:
    """Name the fields in which the site itself has changed an item."""
    # A field that only one of the states has was added or dropped by the user.
    names = [name for name, value in after.values.items() if before.values.get(name, value) != value]
    names = [name for name in names if not _is_same_file(before.values[name], after.values[name])]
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
    is_redesigned = similarity(before.page.parts, after.page.parts) < _SAME_DESIGN
    # A code stands for a sign, and a variant's price may be a sum, so neither need be on the page.
    if (is_steady or (old and new and name == "variants")) and not is_redesigned:
        return True
    if name == "currency" and old and new:
        return _signs(before) != _signs(after)
    lost, gained = old - new, new - old
    if is_redesigned:
        # A redesign may part the pieces of a text, or put others between them.
        lost, gained = before.page.pieces(lost), after.page.pieces(gained)
    traces = [*_traces(lost, before, after.page), *_traces(gained, after, before.page)]
    if any(not trace.other for trace in traces):
        return True
    # Both values are on both pages, as a neighbour's price may be. Then one must have taken the other's place.
    is_traded = old and new and all(trace.own == trace.other for trace in traces)
    is_replaced = (any(trace.has_moved for trace in traces) and not is_traded) or all(
        trace.other < trace.own for trace in traces
    )
    return bool(traces) and not is_redesigned and is_replaced


def _signs(state: State) -> list[object]:
    """Return a price's currency as the page writes it."""
    return [offer.get("currency") for offer in state.item.get("offers") or [state.item]]


def _is_same_file(first: object, second: object) -> bool:
    """Two builds of a template may ask for one picture at two sizes."""
    if not all(isinstance(value, str) and value.startswith(("http://", "https://")) for value in (first, second)):
        return False
    one, other = address_of(str(first)), address_of(str(second))
    differing = set(one.parameters) ^ set(other.parameters)
    is_rendition = all(map(_RENDITION.fullmatch, differing))
    return one[:2] == other[:2] and is_rendition


def _as_whole(text: str) -> str:
    """Return a pattern for a text where it is not part of a longer word or number."""
    return rf"{re.escape(text)}(?<!\w.{{{len(text)}}})(?<!\d[.,].{{{len(text)}}})(?!\w|[.,]\d)"


def _traces(values: set[str], state: State, other: PageText) -> Iterator[_Trace]:
    """Look each value up as it is or as the page spells it, in the visible text or else in the markup."""
    spellings = dict(_spellings(state.item, state.evidence)) if values else {}
    for value in values:
        texts = [text for text in dict.fromkeys(map(_squashed, (value, spellings.get(value, "")))) if text]
        for text, visible in ((text, visible) for visible in (True, False) for text in texts):
            if own := state.page.count(text, visible=visible):
                has_moved = visible and not state.page.parts_with(text) <= other.parts_with(text)
                yield _Trace(own, other.count(text, visible=visible), has_moved)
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
