"""The features that compare a candidate with the others on its page."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.table import Floats, ranks_within
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.models.features.candidates import Candidate
from emodels_pipeline.models.features.place import SOURCES
from emodels_pipeline.models.features.tokens import Ints

PAGE_FEATURES = (
    *("position", "node_position", "text_position", "from_h1", "from_title", "from_prose", "path_count", "path_rank"),
    *("path_length", "copies", "copy_rank", "copies_in_meta", "copies_in_data", "copies_in_heading", "dates"),
    *("page_length", "page_has_data"),
)
# The logarithm of the length from which a text counts as prose.
_PROSE = 4.7
_H1, _H2 = 6, 5


def signed_log(values: NDArray[np.number]) -> Floats:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)), np.float32)


def group_sums(keys: Ints, values: NDArray[np.number] | NDArray[np.bool_]) -> Floats:
    """Give each entry the sum of the values of all entries with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.bincount(groups, values.astype(float))[groups].astype(np.float32)


def page_features(
    own: Mapping[str, Floats], keys: Mapping[str, Ints], nodes: Ints, paths: Ints, page_length: int
) -> dict[str, Floats | float]:
    """Return the `PAGE_FEATURES`, given the candidates' `own`. One that has no place in the text has no position."""

    def is_from(*sources: str) -> NDArray[np.bool_]:
        return np.isin(own["source"], list(map(SOURCES.index, sources)))

    def distance_from(marks: NDArray[np.number] | NDArray[np.bool_]) -> Floats:
        return signed_log(nodes - nodes[marks.argmax()]) * (placed if marks.any() else np.nan)

    placed = np.where(nodes >= 0, 1, np.nan).astype(np.float32)
    visible, in_data = is_from("text"), is_from("json-ld", "microdata")
    is_node = visible & (own["is_part"] + own["is_block"] == 0)
    prose = np.where(is_node & (own["length"] > _PROSE), np.expm1(own["length"]), 0)
    prose_before = np.cumsum(np.bincount(nodes.clip(0), prose))
    title_likeness = is_node * own["share_in_title"] * own["share_of_title"] * (own["heading"] + 3)
    values = np.where(keys["date"], keys["date"], keys["text"])
    path_count = group_sums(paths, np.ones(len(nodes)))
    return {
        "position": signed_log(nodes) * placed,
        "node_position": (nodes / (nodes.max() + 2)).astype(np.float32) * placed,
        "text_position": (prose_before[nodes.clip(0)] / (prose_before[-1] + 1)).astype(np.float32) * placed,
        "from_h1": distance_from(is_node & (own["heading"] == _H1)),
        "from_title": distance_from(title_likeness),
        "from_prose": distance_from(prose > 0),
        "path_count": np.log(path_count),
        "path_rank": signed_log(ranks_within(paths, nodes)[0]),
        "path_length": group_sums(paths, own["length"]) / path_count,
        "copies": np.log1p(group_sums(values, visible)),
        "copy_rank": signed_log(ranks_within(values * visible, nodes)[0]) * placed,
        "copies_in_meta": np.log1p(group_sums(values, is_from("meta", "title"))),
        "copies_in_data": np.log1p(group_sums(values, in_data)),
        "copies_in_heading": np.log1p(group_sums(values, own["heading"] >= _H2)),
        "dates": float(np.log(len(np.unique(keys["date"])))),
        "page_length": float(np.log1p(page_length)),
        "page_has_data": float(in_data.any()),
    }


def page_symbols(document: Document, found: Sequence[Candidate]) -> str:
    """Describe the kind of page, which tells whether a field is on it at all."""
    body = document.tree.find("body")
    symbols = name_words("" if body is None else body.get("class", ""))[:20]
    steps = document.url.split("/")[3:]
    symbols += [f"/{step}" for step in steps[:-1] if step.isalpha()] + [f"/{len(steps)}"]
    symbols += [candidate.key.partition(".")[0] for candidate in found if candidate.path]
    symbols += [f"={candidate.text}" for candidate in found if candidate.key == "og:type"]
    return " ".join(dict.fromkeys(symbols))
