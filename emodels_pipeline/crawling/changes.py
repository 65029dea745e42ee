"""Telling a value that the site has changed from one that is only read differently."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from typing import Any, NamedTuple

from emodels_pipeline.crawling.rows import Rows
from emodels_pipeline.crawling.urls import address_of
from emodels_pipeline.document import Document
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.nodes import squeeze
from emodels_pipeline.extraction.outline import outline_of, similarity
from emodels_pipeline.store.target_pages import PageStore, Visit

_SAME_DESIGN = 0.7
_RENDITION = re.compile(r"(?:w|h|q|width|height|quality|size|fit|crop|dpr|format|auto)=.*", re.IGNORECASE)


class ItemState(NamedTuple):
    """An item at one time: its columns in a table, the item and its evidence as JSON, and its page if stored.

    `rules` names the reader of each column that is read at the same place on every page, as a wrapper's is.
    """

    values: dict[str, Any]
    item: Mapping[str, Any]
    evidence: Mapping[str, Any]
    page: Document | None
    rules: Mapping[str, str] = {}


class _Trace(NamedTuple):
    """How often a value stands on the page that it was read from, and on the other one.

    It `has_moved` if the other page lacks it in one of the parts that show it here.
    """

    own: int
    other: int
    has_moved: bool


def stored_state(store: PageStore, visit: Visit, rows: Rows) -> ItemState:
    line = json.loads(visit.result or "")
    return ItemState(rows.values(line["item"]), line["item"], line["evidence"], Document(store.page(visit)))


def changed_fields(before: ItemState, after: ItemState) -> list[str]:
    """Name the fields in which the site itself has changed an item."""
    # A field that only one of the states has was added or dropped by the user.
    names = [name for name, value in after.values.items() if before.values.get(name, value) != value]
    names = [name for name in names if not _is_same_file(before.values[name], after.values[name])]
    return [name for name in names if _is_sites_change(name, before, after)]


def is_shown(state: ItemState, page: Document) -> bool:
    """Tell whether another page shows most of an item's values."""
    traces = list(_traces(set(_texts(state.values)), state, page))
    return 2 * sum(trace.other > 0 for trace in traces) > len(traces)


def _is_sites_change(name: str, before: ItemState, after: ItemState) -> bool:
    """The pages decide, since the same page may be read differently by a new model, wrapper or correction."""
    old, new = set(_texts(before.values[name])), set(_texts(after.values[name]))
    is_steady = old and new and name in before.rules and before.rules[name] == after.rules.get(name)
    if before.page is None or after.page is None:
        return bool(is_steady)
    is_redesigned = similarity(outline_of(before.page).parts, outline_of(after.page).parts) < _SAME_DESIGN
    # A code stands for a sign, and a variant's price may be a sum, so neither need be on the page.
    if (is_steady or (old and new and name == "variants")) and not is_redesigned:
        return True
    if name == "currency" and old and new:
        return _signs(before) != _signs(after)
    lost, gained = old - new, new - old
    if is_redesigned:
        # A redesign may part the pieces of a text, or put others between them.
        lost, gained = _pieces(before.page, lost), _pieces(after.page, gained)
    traces = [*_traces(lost, before, after.page), *_traces(gained, after, before.page)]
    if any(not trace.other for trace in traces):
        return True
    # Both values are on both pages, as a neighbour's price may be. Then one must have taken the other's place.
    is_traded = old and new and all(trace.own == trace.other for trace in traces)
    is_replaced = (any(trace.has_moved for trace in traces) and not is_traded) or all(
        trace.other < trace.own for trace in traces
    )
    return bool(traces) and not is_redesigned and is_replaced


def _signs(state: ItemState) -> list[object]:
    """Return a price's currency as the page writes it."""
    return [offer.get("currency") for offer in state.item.get("offers") or [state.item]]


def _is_same_file(first: object, second: object) -> bool:
    """Two builds of a template may ask for one picture at two sizes."""
    if not all(isinstance(value, str) and value.startswith(("http://", "https://")) for value in (first, second)):
        return False
    one, other = address_of(str(first)), address_of(str(second))
    differing = set(one.parameters) ^ set(other.parameters)
    return one[:2] == other[:2] and all(map(_RENDITION.fullmatch, differing))


def _traces(values: set[str], state: ItemState, other: Document) -> Iterator[_Trace]:
    """Look each value up as it is or as the page writes it, in the visible text or else in the markup."""
    written = dict(_written(state.item, state.evidence))
    for value in values:
        texts = filter(None, map(squeeze, (value, written.get(value, ""))))
        for view, text in product((_visible_text, _markup), texts):
            # It must not be part of a longer word or number.
            whole = re.compile(rf"{re.escape(text)}(?<!\w.{{{len(text)}}})(?<!\d[.,].{{{len(text)}}})(?!\w|[.,]\d)")
            if state.page and (own := len(whole.findall(state.page.derived(view)))):
                has_moved = view is _visible_text and not _parts_with(state.page, whole) <= _parts_with(other, whole)
                yield _Trace(own, len(whole.findall(other.derived(view))), has_moved)
                break


def _visible_text(page: Document) -> str:
    return squeeze(page.text)


def _markup(page: Document) -> str:
    return squeeze(html.unescape(page.page.decode()))


def _parts_with(page: Document, pattern: re.Pattern[str]) -> set[int]:
    return {text.part for text in outline_of(page).texts if pattern.search(text.text)}


def _pieces(page: Document, texts: set[str]) -> set[str]:
    """Cut each text where it passes, between two words, from one of the page's text nodes to the next."""
    pieces = set[str]()
    for text in texts:
        if found := re.search(r"\s+".join(map(re.escape, text.split())), page.text):
            starts = (node.offset for node in page.nodes if found.start() < node.offset < found.end())
            cuts = [found.start(), *(start for start in starts if page.text[start - 1].isspace()), found.end()]
            pieces.update(page.text[start:end].strip() for start, end in pairwise(cuts))
        else:
            pieces.add(text)
    return pieces


def _written(value: Any, proof: Any) -> Iterator[tuple[str, str]]:
    if isinstance(proof, dict) and isinstance(proof.get("text"), str):
        yield from ((text, proof["text"]) for text in _texts(value))
    elif isinstance(value, dict) and isinstance(proof, dict):
        for name, part in value.items():
            yield from _written(part, proof.get(name))
    elif isinstance(value, list) and isinstance(proof, list):
        for part, evidence in zip(value, proof, strict=False):
            yield from _written(part, evidence)


def _texts(value: Any) -> Iterator[str]:
    return (leaf if isinstance(leaf, str) else json.dumps(leaf) for _, leaf in addressed(value) if leaf != "")
