"""The features of a candidate's own place: its markup, its line, and the words around it."""

from functools import lru_cache
from typing import NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.models.features.candidates import Candidate
from emodels_pipeline.models.features.surroundings import REGIONS, Surroundings
from emodels_pipeline.models.keys import text_hash

WORD_CHANNELS = ("value", "caption", "following", "names", "outer_names", "heading")
SOURCES = ("text", "title", "meta", "json-ld", "microdata", "attribute", "link", "url")
# To the trees, a script's data is like JSON-LD.
_SOURCE_NUMBERS = {name: number for number, name in enumerate(SOURCES)} | {"script": SOURCES.index("json-ld")}
_WHOLES = ("node", "value", "block", "line")
_BOLD = 1 << REGIONS.index("bold")
_COLONS = (":", "：")


class _Features(NamedTuple):
    source: int
    is_part: bool
    is_block: bool
    share_of_whole: float
    depth: int
    heading: int
    twin_index: int
    twins: int
    is_last_twin: bool
    nodes: int
    opens_line: bool
    closes_line: bool
    lines: int
    is_caption: bool
    caption_length: int
    caption_has_colon: bool
    caption_is_bold: bool
    caption_is_inside: bool
    caption_depth: int
    since_heading: int
    following_length: int


PLACE_FEATURES = _Features._fields


class Description(NamedTuple):
    """`words` has a text for each of the `WORD_CHANNELS`, and `node` is the candidate's first text node."""

    features: tuple[float, ...]
    words: tuple[str, ...]
    tags: str
    regions: int
    path: int
    node: int


@lru_cache(8192)
def _tag_symbols(kind: str, source: str, tags: tuple[str, ...]) -> str:
    nesting = (">".join(tags[:depth]) for depth in range(1, len(tags) + 1))
    return f"{kind} {source}:{kind} {' '.join(nesting)}"


def describe(candidate: Candidate, document: Document, around: Surroundings) -> Description:
    place, text, start, end = around.place(candidate.element), document.text, candidate.start, candidate.end
    first, last = around.nodes_of(candidate)
    before, heading = around.neighbour(first, -1), around.heading_above(first)
    beside = around.place(document.nodes[before].element if before >= 0 else None)
    caption, following = around.caption(candidate, first), around.following(candidate, last)
    names, outer_names = " ".join(place.names[:2]), " ".join(place.names[2:])
    tags = _tag_symbols(candidate.kind, candidate.source, place.tags)
    if candidate.element is None:
        # A value of the markup has its key for a caption: `offers price`, of a `product`.
        owner, _, name = candidate.key.partition(".")
        caption = names = " ".join(name_words(name or owner))
        outer_names, tags = " ".join(name_words(owner)), f"{tags} {candidate.key} .{name}"
    is_visible = start >= 0
    features = _Features(
        source=_SOURCE_NUMBERS[candidate.source],
        is_part=candidate.kind not in _WHOLES,
        is_block=candidate.kind in ("block", "line"),
        share_of_whole=len(candidate.text) / len(candidate.whole or candidate.text),
        depth=place.depth,
        heading=place.heading,
        twin_index=place.twin_index,
        twins=place.twins,
        is_last_twin=place.is_last_twin,
        nodes=last - first + 1,
        opens_line=is_visible and (start < 3 or "\n" in text[start - 3 : start]),
        closes_line=is_visible and "\n" in text[end : end + 3],
        lines=candidate.text.count("\n"),
        is_caption=is_visible and text.startswith((*_COLONS, " :"), end),
        caption_length=len(caption),
        caption_has_colon=caption.endswith(_COLONS) or (is_visible and ":" in text[max(start - 3, 0) : start]),
        caption_is_bold=bool(beside.heading or beside.regions & _BOLD),
        caption_is_inside=candidate.offset > 2,
        caption_depth=beside.depth - place.depth,
        since_heading=first - heading,
        following_length=len(following),
    )
    section = around.column_heading(candidate.element) or around.text_of(heading)
    words = candidate.text, caption, following, names, outer_names, section
    return Description(
        features, words, tags, place.regions, place.path ^ text_hash(candidate.kind + candidate.key), first
    )
