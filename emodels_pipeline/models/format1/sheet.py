"""A page as the model sees it: a row of features for each candidate, whatever the field."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.models.format1.candidates import Candidate, candidates
from emodels_pipeline.models.format1.field import Field
from emodels_pipeline.models.format1.surroundings import REGIONS, Surroundings, name_words
from emodels_pipeline.models.format1.text import KEYED, TEXT_FEATURES, TextFeatures, shape_symbols, value_key
from emodels_pipeline.models.format1.tokens import Bags, Floats, Ints, TokenTable, symbol_ids, text_hash

WORD_CHANNELS = ("value", "caption", "sequel", "names", "outer_names", "heading")
SYMBOL_CHANNELS = ("shape", "tags", "page")
CHANNELS = WORD_CHANNELS + SYMBOL_CHANNELS

_SOURCES = ("text", "title", "meta", "json-ld", "microdata", "attribute", "link", "url")
_WHOLES = ("node", "value", "block", "line")
_PLACE_FEATURES = (
    *("source", "is_part", "is_block", "share_of_whole", "depth", "heading", "twin_index", "twins", "is_last_twin"),
    *("nodes", "opens_line", "closes_line", "lines", "is_caption", "caption_length", "caption_has_colon"),
    *("caption_is_bold", "caption_is_inside", "caption_depth", "since_heading", "sequel_length"),
)
_PAGE_FEATURES = (
    *("position", "node_position", "text_position", "from_h1", "from_title", "from_prose", "path_count", "path_rank"),
    *("path_length", "copies", "copy_rank", "copies_in_meta", "copies_in_data", "copies_in_heading", "dates"),
    *("page_length", "page_has_data"),
)
FEATURES = (*TEXT_FEATURES, *_PLACE_FEATURES, *(f"in_{region}" for region in REGIONS), *_PAGE_FEATURES)
COLUMN = {name: index for index, name in enumerate(FEATURES)}


class Hidden(NamedTuple):
    """Where a candidate that is not in the visible text comes from."""

    text: str
    path: str
    caption: str


@dataclass(frozen=True)
class Sheet:
    """Every array has an entry for each candidate. `paths` and `captions` are hashes, comparable between pages."""

    url: str
    site: str
    language: str
    page_text: str
    hidden: dict[int, Hidden]
    spans: NDArray[np.int32]
    features: NDArray[np.float16]
    bags: dict[str, Bags]
    lengths: dict[str, Floats]
    keys: dict[str, Ints]
    paths: Ints
    captions: Ints
    nodes: Ints
    lines: Ints

    def __len__(self) -> int:
        return len(self.spans)

    def text(self, row: int) -> str:
        return self.hidden[row].text if row in self.hidden else self.page_text[slice(*self.spans[row])]

    def column(self, name: str) -> Floats:
        return self.features[:, COLUMN[name]].astype(np.float32)

    def keys_as(self, field: Field) -> Ints:
        """Return each candidate's key as a value of a field, or 0 if it cannot be one."""
        if field.normalised:
            return self.keys[field.kind]
        possible = self.column("source") != _SOURCES.index("link")
        if field.kind in ("date", "number"):
            possible &= self.column(field.kind) > 0
        return np.where(possible | (field.kind == "url"), self.keys["text"], 0)


class _Row(NamedTuple):
    features: tuple[float, ...]
    texts: tuple[str, ...]
    regions: int
    path: int
    node: int


def make_sheet(document: Document, table: TokenTable, visible_only: bool, fields: Iterable[Field]) -> Sheet | None:
    """Return a page's sheet, or None if it has no candidates."""
    links = any(field.kind == "url" for field in fields)
    if not (found := candidates(document, visible_only, links)):
        return None
    around, measurer = Surroundings(document, visible_only), TextFeatures(document)
    measured = {text: measurer.measure(text) for text in dict.fromkeys(candidate.text for candidate in found)}
    shapes = {text: shape_symbols(text) for text in measured}
    rows = [_describe(candidate, document, around) for candidate in found]
    keys = dict(zip(KEYED, np.array([measured[candidate.text][1] for candidate in found]).T, strict=True))
    if links:
        keys["url"] = np.array([_url_key(candidate, document.url) for candidate in found])

    *words, tags = zip(*(row.texts for row in rows), strict=True)
    symbols = [shapes[candidate.text] for candidate in found], tags, [_page_symbols(document, found)] * len(found)
    bags = {name: Bags.of(texts, table.ids) for name, texts in zip(WORD_CHANNELS, words, strict=True)}
    lengths = {name: table.lengths(bags[name]) for name in WORD_CHANNELS}
    bags |= {name: Bags.of(texts, symbol_ids) for name, texts in zip(SYMBOL_CHANNELS, symbols, strict=True)}

    features = np.zeros((len(found), len(FEATURES)), np.float16)
    regions, paths, nodes = np.array([row[2:] for row in rows]).T
    own = np.array([measured[candidate.text][0] + row.features for candidate, row in zip(found, rows, strict=True)])
    features[:, : -len(_PAGE_FEATURES)] = np.c_[own.clip(-999, 999), regions[:, None] >> np.arange(len(REGIONS)) & 1]
    spans = np.array([(candidate.start, candidate.end) for candidate in found], np.int32)
    breaks = np.cumsum([len(line) + 1 for line in document.text.split("\n")])
    sheet = Sheet(
        document.url,
        document.page.site,
        document.tree.get("lang", ""),
        document.text,
        {row: Hidden(c.text, c.path, words[1][row]) for row, c in enumerate(found) if c.path},
        spans,
        features,
        bags,
        lengths,
        keys,
        paths,
        np.array([text_hash(caption) for caption in words[1]]),
        nodes,
        np.where(spans[:, 0] < 0, -1, np.searchsorted(breaks, spans[:, 0], "right")),
    )
    features[:, -len(_PAGE_FEATURES) :] = np.column_stack(np.broadcast_arrays(*_page_features(sheet)))
    return sheet


def _url_key(candidate: Candidate, url: str) -> int:
    is_url = candidate.source == "link" or candidate.text.startswith(("http://", "https://"))
    absolute = is_url and Field("url", normalised=True).spell(candidate.text, url)
    return value_key(absolute) if absolute else 0


def _describe(candidate: Candidate, document: Document, around: Surroundings) -> _Row:
    place, text, start, end = around.place(candidate.element), document.text, candidate.start, candidate.end
    first, last = around.nodes_of(candidate)
    before, heading = around.neighbour(first, -1), around.heading_above(first)
    caption, sequel = around.caption(candidate, first), around.sequel(candidate, last)
    beside = around.place(document.nodes[before].element if before >= 0 else None)
    names, outer_names = " ".join(place.names[:2]), " ".join(place.names[2:])
    tags = f"{candidate.kind} {candidate.source}:{candidate.kind} " + " ".join(
        ">".join(place.tags[:depth]) for depth in range(1, len(place.tags) + 1)
    )
    if candidate.element is None:
        owner, _, name = candidate.key.partition(".")
        caption = names = " ".join(name_words(name or owner))
        outer_names, tags = " ".join(name_words(owner)), f"{tags} {candidate.key} .{name}"
    visible = start >= 0
    features = (
        _SOURCES.index(candidate.source),
        candidate.kind not in _WHOLES,
        candidate.kind in _WHOLES[2:],
        len(candidate.text) / len(candidate.whole or candidate.text),
        place.depth,
        place.heading,
        place.twin_index,
        place.twins,
        place.is_last_twin,
        last - first + 1,
        visible and (start < 3 or "\n" in text[start - 3 : start]),
        visible and "\n" in text[end : end + 3],
        candidate.text.count("\n"),
        visible and text.startswith((":", " :", "："), end),
        len(caption),
        caption.endswith((":", "：")) or (visible and ":" in text[max(start - 3, 0) : start]),
        bool(beside.heading or beside.regions >> REGIONS.index("bold") & 1),
        candidate.offset > 2,
        beside.depth - place.depth,
        first - heading,
        len(sequel),
    )
    section = around.column_heading(candidate.element) or around.text_of(heading)
    texts = candidate.text, caption, sequel, names, outer_names, section, tags
    return _Row(features, texts, place.regions, place.path ^ text_hash(candidate.kind + candidate.key), first)


def _page_symbols(document: Document, found: Sequence[Candidate]) -> str:
    """Describe the kind of page, which tells whether a field is on it at all."""
    body = document.tree.find("body")
    symbols = name_words("" if body is None else body.get("class", ""))[:20]
    steps = document.url.split("/")[3:]
    symbols += [f"/{step}" for step in steps[:-1] if step.isalpha()] + [f"/{len(steps)}"]
    symbols += [c.key.partition(".")[0] for c in found if c.path]
    symbols += [f"={c.text}" for c in found if c.key == "og:type"]
    return " ".join(dict.fromkeys(symbols))


def signed_log(values: NDArray[np.number]) -> Floats:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)), np.float32)


def group_sums(keys: Ints, values: NDArray[np.number] | NDArray[np.bool_]) -> Floats:
    """Give each entry the sum of the values of all entries with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values.astype(float))[groups].astype(np.float32)


def group_ranks(keys: Ints, order: NDArray[np.number]) -> Ints:
    """Give each entry its rank by `order` among the entries with its key."""
    ordered = np.lexsort((order, keys))
    ranks = np.empty(len(keys), np.int64)
    ranks[ordered] = np.arange(len(keys)) - np.searchsorted(keys[ordered], keys[ordered])
    return ranks


def _page_features(sheet: Sheet) -> list[Floats | float]:
    """Return the `_PAGE_FEATURES`, which compare a candidate with the others."""
    source, length, nodes = sheet.column("source"), sheet.column("length"), sheet.nodes
    placed, visible = np.where(nodes >= 0, 1, np.nan).astype(np.float32), source == 0
    whole = visible & (sheet.column("is_part") + sheet.column("is_block") == 0)
    prose = np.where(whole & (length > 4.7), np.expm1(length), 0)
    title_like = whole * sheet.column("share_in_title") * sheet.column("share_of_title") * (sheet.column("heading") + 3)
    keys = np.where(sheet.keys["date"], sheet.keys["date"], sheet.keys["text"])
    path_count = group_sums(sheet.paths, np.ones(len(sheet)))
    in_data = (source == _SOURCES.index("json-ld")) | (source == _SOURCES.index("microdata"))
    prose_before = np.cumsum(np.bincount(nodes.clip(0), prose))

    def distance_from(marks: NDArray[np.number] | NDArray[np.bool_]) -> Floats:
        return signed_log(nodes - nodes[marks.argmax()]) * (placed if marks.any() else np.nan)

    return [
        signed_log(nodes) * placed,
        (nodes / (nodes.max() + 2)).astype(np.float32) * placed,
        (prose_before[nodes.clip(0)] / (prose_before[-1] + 1)).astype(np.float32) * placed,
        distance_from(whole & (sheet.column("heading") == 6)),
        distance_from(title_like),
        distance_from(prose > 0),
        np.log(path_count),
        signed_log(group_ranks(sheet.paths, nodes)),
        group_sums(sheet.paths, length) / path_count,
        np.log1p(group_sums(keys, visible)),
        signed_log(group_ranks(keys * visible, nodes)) * placed,
        np.log1p(group_sums(keys, (source == _SOURCES.index("meta")) | (source == _SOURCES.index("title")))),
        np.log1p(group_sums(keys, in_data)),
        np.log1p(group_sums(keys, sheet.column("heading") >= 5)),
        float(np.log(len(np.unique(sheet.keys["date"])))),
        float(np.log1p(len(sheet.page_text))),
        float(in_data.any()),
    ]
