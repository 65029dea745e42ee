"""How well each candidate fits one field's name and examples. These features mean the same for every field."""

from collections.abc import Iterator, Sequence

import numpy as np

from emodels_pipeline.document.table import Floats
from emodels_pipeline.document.values import shape
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.models.features.place import REGIONS, WORD_CHANNELS
from emodels_pipeline.models.features.table import CHANNELS, COLUMN, FEATURES, CandidateTable
from emodels_pipeline.models.features.text import FORM_FEATURES, TITLE_FEATURES, TYPES
from emodels_pipeline.models.features.tokens import BUCKETS, Ints, TokenVectors, unit
from emodels_pipeline.models.ranking.profile import Profile

_LIKENESSES = {
    "length": ["length", "words"],
    "digits": ["digit_count", "digits"],
    "form": FORM_FEATURES,
    "title": TITLE_FEATURES,
    "type": TYPES,
    "region": ["heading", *(f"in_{region}" for region in REGIONS)],
    "layout": ["is_part", "is_block", "opens_line", "closes_line", "caption_has_colon", "caption_is_bold"],
    "position": ["node_position", "from_h1", "from_title", "from_prose"],
    "copies": ["path_count", "copies", "copies_in_meta", "copies_in_data"],
}
_LEADING = ("name_in_caption", "name_in_names", "like_value", "like_caption", "like_names", "odds")

# A higher value of one of these never makes a candidate less likely.
FITS = (
    *(f"{measure}_{channel}" for channel in WORD_CHANNELS for measure in ("name_like", "name_in")),
    *("name_type", "name_title"),
    *(f"like_{channel}" for channel in WORD_CHANNELS),
    *(f"{measure}_{channel}" for channel in CHANNELS for measure in ("mean_odds", "top_odds")),
    *(f"likeness_{name}" for name in _LIKENESSES),
    *("likeness", "title_fit", "odds"),
    *(f"lead_{name}" for name in _LEADING),
)
SITE_FEATURES = ("text_repeats", "caption_repeats", "text_stays", "place_repeats")
MATCHED_FEATURES = (*FEATURES, *FITS, "sites", "is_list", *SITE_FEATURES)
# In log odds, what a value gains for a field without labels by fitting its pattern or choices, or an example's shape.
_VALID, _LIKE_EXAMPLE = 4.0, 3.0


class Matcher:
    """One field. Without a profile it is known by its name alone."""

    def __init__(self, name: str, field: Field, profile: Profile | None, tokens: TokenVectors) -> None:
        self.field = field
        self.profile = profile
        phrase = name_as_words(name)
        direction = unit(tokens.direction(phrase) + tokens.direction(field.description) * np.float32(0.5))
        words = np.array([tokens.direction(word) for word in phrase.split()[:4] or [phrase]])
        self._name = tokens.vectors @ direction
        self._name_words = words @ tokens.vectors.T
        self._types = np.array([max(direction @ tokens.direction(kind), 0) for kind in TYPES[:-1]], np.float32)
        self._is_title = max(float((words[-1] @ tokens.direction(word)).clip(0)) for word in ("title", "name"))
        self._examples = None if profile is None else profile.directions @ tokens.vectors.T

    def head_start(self, table: CandidateTable, rows: Ints) -> Floats:
        """Return the log odds that a schema's own description of the field gives some rows."""
        start = np.zeros(len(rows), np.float32)
        if self.profile is None:
            start += _VALID * bool(self.field.pattern or self.field.kind == "choice")
            if shapes := set(map(shape, self.field.examples)):
                start += [_LIKE_EXAMPLE * (shape(table.text(row)[:100]) in shapes) for row in rows.tolist()]
        return start

    def features(self, table: CandidateTable, site: Floats, rows: Ints) -> Floats:
        """Return the `MATCHED_FEATURES` of some rows."""
        columns = {name: values[rows] for name, values in (*self._by_name(table), *self._by_examples(table))}
        columns |= {f"lead_{name}": columns[name] - columns[name].max() for name in _LEADING if name in columns}
        matrix = np.full((len(rows), len(MATCHED_FEATURES)), np.nan, np.float32)
        matrix[:, : len(COLUMN)] = table.features[rows]
        for index, name in enumerate(FITS, len(COLUMN)):
            matrix[:, index] = columns.get(name, np.nan)
        matrix[:, -len(SITE_FEATURES) - 2] = min(round(self.profile.sites), 50) if self.profile else 0
        matrix[:, -len(SITE_FEATURES) - 1] = self.field.is_list
        matrix[:, -len(SITE_FEATURES) :] = site[rows]
        return matrix

    def _by_name(self, table: CandidateTable) -> Iterator[tuple[str, Floats]]:
        for channel in WORD_CHANNELS:
            bags = table.bags[channel]
            yield f"name_like_{channel}", bags.total(self._name[bags.ids]) / table.lengths[channel]
            yield f"name_in_{channel}", np.mean([bags.highest(word[bags.ids]) for word in self._name_words], 0)
        yield "name_type", (np.column_stack([table.column(kind) for kind in TYPES[:-1]]) * self._types).max(1)
        yield "name_title", self._is_title * _title_likeness(table)

    def _by_examples(self, table: CandidateTable) -> Iterator[tuple[str, Floats]]:
        if self.profile is None or self._examples is None:
            return
        for channel, closeness in zip(WORD_CHANNELS, self._examples, strict=True):
            bags = table.bags[channel]
            yield f"like_{channel}", bags.total(closeness[bags.ids]) / table.lengths[channel]
        total = np.zeros(len(table), np.float32)
        for channel, odds in zip(CHANNELS, self.profile.odds, strict=True):
            bags = table.bags[channel]
            per_token = odds[bags.ids % BUCKETS]
            mean, top = bags.total(per_token) / bags.sizes(), bags.highest(per_token)
            total += mean + top
            yield f"mean_odds_{channel}", mean
            yield f"top_odds_{channel}", top
        yield "odds", total
        deviations = (table.features.astype(np.float32) - self.profile.means) / (self.profile.spreads + 0.25)
        closeness = -np.log1p(np.nan_to_num(deviations) ** 2)
        groups = {name: closeness[:, [COLUMN[part] for part in parts]].sum(1) for name, parts in _LIKENESSES.items()}
        yield from ((f"likeness_{name}", values) for name, values in groups.items())
        yield "likeness", np.sum(list(groups.values()), 0)
        usual = self.profile.means[COLUMN["share_in_title"]] * self.profile.means[COLUMN["share_of_title"]]
        yield "title_fit", usual * _title_likeness(table)


def _title_likeness(table: CandidateTable) -> Floats:
    in_title = table.column("share_in_title") * np.sqrt(table.column("share_of_title"))
    return in_title + table.column("share_in_h1") * table.column("share_of_h1")


def site_features(table: CandidateTable, site: Sequence[CandidateTable]) -> Floats:
    """Return the `SITE_FEATURES`: on what share of the site's other pages each candidate's text or place recurs."""
    others = [other for other in site if other.page_text != table.page_text]
    if not others:
        return np.full((len(table), len(SITE_FEATURES)), np.nan, np.float32)
    own = _marks(table)
    shares: Floats = np.mean([np.isin(own, _marks(other)) for other in others], 0, dtype=np.float32)
    return shares


def _marks(table: CandidateTable) -> Ints:
    marks = table.keys["text"], table.captions ^ table.paths, table.keys["text"] ^ table.paths, table.paths
    return np.asarray(np.column_stack(marks) * len(marks) + np.arange(len(marks)), np.int64)
