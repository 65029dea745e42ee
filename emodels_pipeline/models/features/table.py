"""A page as the ranker sees it: a row of named features for each candidate, whatever the field."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.url import absolute_url
from emodels_pipeline.models.features.candidates import Candidate, Wanted, candidates
from emodels_pipeline.models.features.page import PAGE_FEATURES, page_features, page_symbols
from emodels_pipeline.models.features.place import PLACE_FEATURES, SOURCES, WORD_CHANNELS, Description, describe
from emodels_pipeline.models.features.surroundings import REGIONS, Surroundings
from emodels_pipeline.models.features.text import KEYED, TEXT_FEATURES, TextFeatures, shape_symbols
from emodels_pipeline.models.features.tokens import Bags, Floats, Ints, TokenVectors, symbol_ids
from emodels_pipeline.models.keys import text_hash, value_key

SYMBOL_CHANNELS = ("shape", "tags", "page")
CHANNELS = WORD_CHANNELS + SYMBOL_CHANNELS
_OWN_FEATURES = (*TEXT_FEATURES, *PLACE_FEATURES, *(f"in_{region}" for region in REGIONS))
FEATURES = (*_OWN_FEATURES, *PAGE_FEATURES)
COLUMN = {name: index for index, name in enumerate(FEATURES)}
_LONGEST_TYPED = 300


class Hidden(NamedTuple):
    """Where a candidate that is not in the visible text comes from."""

    text: str
    path: str
    caption: str


@dataclass(frozen=True)
class CandidateTable:
    """Every array has an entry for each candidate. `paths` and `captions` are hashes, comparable between pages."""

    url: str
    site: str
    locale: str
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
    _keys_by_field: dict[Field, Ints] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.spans)

    def text(self, row: int) -> str:
        return self.hidden[row].text if row in self.hidden else self.page_text[slice(*self.spans[row])]

    def mention(self, row: int) -> Mention:
        if hidden := self.hidden.get(row):
            return Mention(hidden.text, path=hidden.path, text=hidden.text)
        start, end = self.spans[row].tolist()
        return Mention(self.page_text[start:end], (start, end))

    @cached_property
    def text_numbers(self) -> Ints:
        """A small number for each candidate, which those with one text share."""
        return np.unique(self.keys["text"], return_inverse=True)[1]

    def feature(self, row: int, name: str) -> float:
        return float(self.features[row, COLUMN[name]])

    def column(self, name: str) -> Floats:
        return self.features[:, COLUMN[name]].astype(np.float32)

    def keys_as(self, field: Field) -> Ints:
        """Return each candidate's key as a value of a field, or 0 if it cannot be one."""
        if field not in self._keys_by_field:
            self._keys_by_field[field] = self._keys_as(field)
        return self._keys_by_field[field]

    def _keys_as(self, field: Field) -> Ints:
        if field.normalised and field.kind in ("number", "price", "date", "url") and not field.pattern:
            return self.keys["number" if field.kind == "price" else field.kind]
        possible = (self.column("source") != SOURCES.index("link")) | (field.kind in ("url", "image"))
        if field.kind in ("date", "number"):
            possible &= self.column(field.kind) > 0
        if field.kind == "image":
            possible &= self.keys["url"] != 0
        if field.pattern or field.kind == "choice" or (field.normalised and field.kind != "text"):
            return self._spelled_keys(field, possible)
        return np.where(possible, self.keys["text"], 0)

    def _spelled_keys(self, field: Field, possible: NDArray[np.bool_]) -> Ints:
        rows = np.flatnonzero(possible).tolist()
        texts = [self.text(row) for row in rows]
        values = {text: len(text) <= _LONGEST_TYPED and field.spell(text, self.url, self.locale) for text in set(texts)}
        keys = np.zeros(len(self), np.int64)
        keys[rows] = [value_key(value) if (value := values[text]) else 0 for text in texts]
        return keys


def make_table(document: Document, tokens: TokenVectors, wanted: Wanted) -> CandidateTable | None:
    """Return a page's table, or None if it has no candidates."""
    if not (found := candidates(document, wanted)):
        return None
    around, measurer = Surroundings(document, wanted.visible_only), TextFeatures(document)
    by_text = {text: measurer.measure(text) for text in dict.fromkeys(candidate.text for candidate in found)}
    measures = [by_text[candidate.text] for candidate in found]
    described = [describe(candidate, document, around) for candidate in found]

    keys = dict(zip(KEYED, np.array([measure.keys for measure in measures]).T, strict=True))
    if wanted.links:
        keys["url"] = np.array([_url_key(candidate, document.url) for candidate in found])
    nodes = np.array([description.node for description in described])
    paths = np.array([description.path for description in described])
    own = _own_features([measure.features for measure in measures], described)
    columns = dict(zip(_OWN_FEATURES, own.T.astype(np.float32), strict=True))
    compared = page_features(columns, keys, nodes, paths, len(document.text))
    bags = _bags(document, found, described, tokens, by_text)
    spans = np.array([(candidate.start, candidate.end) for candidate in found], np.int32)
    captions = [description.words[WORD_CHANNELS.index("caption")] for description in described]
    return CandidateTable(
        url=document.url,
        site=document.page.site,
        locale=document.locale,
        page_text=document.text,
        hidden={row: Hidden(c.text, c.path, captions[row]) for row, c in enumerate(found) if c.path},
        spans=spans,
        features=np.column_stack([own, *np.broadcast_arrays(*(compared[name] for name in PAGE_FEATURES))]).astype(
            np.float16
        ),
        bags=bags,
        lengths={name: tokens.lengths(bags[name]) for name in WORD_CHANNELS},
        keys=keys,
        paths=paths,
        captions=np.array(list(map(text_hash, captions))),
        nodes=nodes,
        lines=_line_numbers(document.text, spans[:, 0]),
    )


def _own_features(of_texts: Sequence[tuple[float, ...]], described: Sequence[Description]) -> NDArray[np.float16]:
    measured = np.array([text + place.features for text, place in zip(of_texts, described, strict=True)])
    regions = np.array([description.regions for description in described])[:, None] >> np.arange(len(REGIONS)) & 1
    return np.column_stack([measured.clip(-999, 999), regions]).astype(np.float16)


def _bags(
    document: Document,
    found: Sequence[Candidate],
    described: Sequence[Description],
    tokens: TokenVectors,
    texts: Collection[str],
) -> dict[str, Bags]:
    words = zip(*(description.words for description in described), strict=True)
    shapes = {text: shape_symbols(text) for text in texts}
    symbols = {
        "shape": [shapes[candidate.text] for candidate in found],
        "tags": [description.tags for description in described],
        "page": [page_symbols(document, found)] * len(found),
    }
    bags = {name: Bags.of(column, tokens.ids) for name, column in zip(WORD_CHANNELS, words, strict=True)}
    return bags | {name: Bags.of(symbols[name], symbol_ids) for name in SYMBOL_CHANNELS}


def _line_numbers(text: str, offsets: NDArray[np.int32]) -> Ints:
    breaks = np.cumsum([len(line) + 1 for line in text.split("\n")])
    return np.where(offsets < 0, -1, np.searchsorted(breaks, offsets, "right"))


def _url_key(candidate: Candidate, url: str) -> int:
    is_url = candidate.source == "link" or candidate.text.startswith(("http://", "https://"))
    absolute = is_url and absolute_url(candidate.text, url)
    return value_key(absolute) if absolute else 0
