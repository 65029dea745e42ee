"""A page as the ranker sees it: a row of named features for each candidate, whatever the field."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Floats, interned
from emodels_pipeline.document.urls import absolute_url
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.features.candidates import Candidate, Wanted, candidates
from emodels_pipeline.models.features.page import PAGE_FEATURES, page_features, page_symbols
from emodels_pipeline.models.features.place import PLACE_FEATURES, SOURCES, WORD_CHANNELS, Places
from emodels_pipeline.models.features.text import KEYED, TEXT_FEATURES, TextFeatures, shape_symbols
from emodels_pipeline.models.features.tokens import Bags, Ints, TokenVectors, symbol_ids
from emodels_pipeline.models.keys import text_hash, value_key

SYMBOL_CHANNELS = ("shape", "tags", "page")
CHANNELS = WORD_CHANNELS + SYMBOL_CHANNELS
FEATURES = (*TEXT_FEATURES, *PLACE_FEATURES, *PAGE_FEATURES)
COLUMN = {name: index for index, name in enumerate(FEATURES)}
_LONGEST_TYPED = 300


@dataclass(frozen=True)
class CandidateTable:
    """Every array has an entry for each candidate. `paths` and `captions` are hashes, comparable between pages."""

    url: str
    site: str
    locale: str
    page_text: str
    hidden: dict[int, Mention]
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
            return hidden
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
        if field.pattern or field.kind == "choice" or (field.is_checked and field.kind != "text"):
            return self._normalised_keys(field, possible)
        return np.where(possible, self.keys["text"], 0)

    def _normalised_keys(self, field: Field, possible: NDArray[np.bool_]) -> Ints:
        rows = np.flatnonzero(possible).tolist()
        texts = [self.text(row) for row in rows]
        values = {
            text: len(text) <= _LONGEST_TYPED and field.normalise(text, self.url, self.locale) for text in set(texts)
        }
        keys = np.zeros(len(self), np.int64)
        keys[rows] = [value_key(value) if (value := values[text]) else 0 for text in texts]
        return keys


def make_table(document: Document, tokens: TokenVectors, wanted: Wanted) -> CandidateTable | None:
    """Return a page's table, or None if it has no candidates."""
    if not (found := candidates(document, wanted)):
        return None
    places, measurer = Places(document, found, wanted.visible_only), TextFeatures(document)
    texts, text_ids = interned(candidate.text for candidate in found)
    measures = list(map(measurer.measure, texts))
    keys = dict(zip(KEYED, np.array([measure.keys for measure in measures])[text_ids].T, strict=True))
    if wanted.links:
        keys["url"] = np.array([_url_key(candidate, document.url) for candidate in found])
    columns = dict(zip(TEXT_FEATURES, np.array([m.features for m in measures])[text_ids].T, strict=True))
    own = {name: np.clip(column, -999, 999, dtype=np.float32) for name, column in (columns | places.features()).items()}
    paths, words = places.paths(), places.words()
    features = own | page_features(own, keys, places.firsts, paths, len(document.text))
    shapes = list(map(shape_symbols, texts))
    words |= {"shape": [shapes[number] for number in text_ids], "page": [page_symbols(document, found)] * len(found)}
    bags = {name: Bags.of(words[name], tokens.ids if name in WORD_CHANNELS else symbol_ids) for name in CHANNELS}
    return CandidateTable(
        url=document.url,
        site=document.page.site,
        locale=document.locale,
        page_text=document.text,
        hidden={row: Mention(c.text, path=c.path, text=c.text) for row, c in enumerate(found) if c.path},
        spans=places.spans,
        features=np.column_stack(np.broadcast_arrays(*(features[name] for name in FEATURES))).astype(np.float16),
        bags=bags,
        lengths={name: tokens.lengths(bags[name]) for name in WORD_CHANNELS},
        keys=keys,
        paths=paths,
        captions=np.array(list(map(text_hash, places.captions))),
        nodes=places.firsts,
        lines=np.where(places.spans[:, 0] < 0, -1, np.searchsorted(document.table.line_ends, places.spans[:, 0])),
    )


def _url_key(candidate: Candidate, url: str) -> int:
    is_url = candidate.source == "link" or candidate.text.startswith(("http://", "https://"))
    absolute = is_url and absolute_url(candidate.text, url)
    return value_key(absolute) if absolute else 0
