"""Features that one round of scoring gives the next: how a candidate stands among its rivals and neighbours."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.features.page import group_sums, signed_log
from emodels_pipeline.models.features.table import CandidateTable
from emodels_pipeline.models.features.tokens import Ints
from emodels_pipeline.models.odds import expit


class Shortlist(NamedTuple):
    """Some rows of a table, with their keys as values of one field, their named features and their log odds."""

    rows: Ints
    keys: Ints
    names: tuple[str, ...]
    features: Floats
    scores: Floats

    def only(self, kept: NDArray[np.integer] | NDArray[np.bool_]) -> "Shortlist":
        return Shortlist(self.rows[kept], self.keys[kept], self.names, self.features[kept], self.scores[kept])

    def best(self, count: int) -> "Shortlist":
        return self.only(np.argsort(-self.scores, kind="stable")[:count])

    def extended(self, columns: Mapping[str, Floats]) -> "Shortlist":
        features = np.column_stack([self.features, *columns.values()]).astype(np.float32)
        return self._replace(names=(*self.names, *columns), features=features)


def with_context(table: CandidateTable, shortlists: Mapping[str, Shortlist], stage: str) -> dict[str, Shortlist]:
    """Add to each field's shortlist the features that its scores give, named `stage.feature`."""
    extended = {}
    for name, own in shortlists.items():
        rivals = [other for other_name, other in shortlists.items() if other_name != name]
        columns = _standing(table, own) | _neighbours(table, own) | _rivalry(table, own, rivals)
        extended[name] = own.extended({f"{stage}.{feature}": values for feature, values in columns.items()})
    return extended


def distance(table: CandidateTable, rows: Ints, other: Shortlist | None) -> Floats:
    """Return how far rows stand after the best visible candidate of a shortlist, as a signed logarithm."""
    nodes = table.nodes[rows]
    if other is None or not (placed := table.nodes[other.rows] >= 0).any():
        return np.full(len(rows), np.nan, np.float32)
    anchor = table.nodes[other.rows[placed][other.scores[placed].argmax()]]
    return np.where(nodes >= 0, signed_log(nodes - anchor), np.nan).astype(np.float32)


def _standing(table: CandidateTable, own: Shortlist) -> dict[str, Floats]:
    lead, probabilities, ones = own.scores - own.scores.max(), expit(own.scores), np.ones(len(own.rows))
    value = np.log(group_sums(own.keys, np.exp(lead)) + 1e-9)
    paths = table.paths[own.rows]
    listed, mass = group_sums(paths, ones), group_sums(paths, probabilities)
    return {
        "score": own.scores,
        "lead": lead,
        "value_lead": value - value.max(),
        "rank": np.argsort(np.argsort(-own.scores, kind="stable")).astype(np.float32),
        "value_copies": group_sums(own.keys, ones),
        "path_score": group_sums(paths, own.scores) / listed,
        "path_mass": mass / (mass.max() + 1e-9),
        "path_share": (listed / np.exp(table.column("path_count")[own.rows])).astype(np.float32),
    }


def _neighbours(table: CandidateTable, own: Shortlist) -> dict[str, Floats]:
    margin = 5
    lines = table.lines[own.rows]
    placed, lines = np.where(lines >= 0, 1, np.nan), lines + margin
    best = np.full(lines.max() + margin, -12, np.float32)
    np.maximum.at(best, lines[placed == 1], own.scores[placed == 1])
    near = np.arange(1, margin)[:, None]
    columns = {
        "line_lead": own.scores - best[lines],
        "line_before": best[lines - 1],
        "line_after": best[lines + 1],
        "lines_before": expit(best[lines - near]).mean(0),
        "lines_after": expit(best[lines + near]).mean(0),
        "from_centre": signed_log(lines - np.convolve(expit(best), np.hanning(15))[7:].argmax()),
    }
    return {name: column * placed for name, column in columns.items()}


def _rivalry(table: CandidateTable, own: Shortlist, rivals: list[Shortlist]) -> dict[str, Floats]:
    if not rivals:
        return dict.fromkeys(("rival_lead", "nearest_rival", "rivals_near"), np.full(len(own.rows), np.nan, np.float32))
    texts = table.text_numbers
    candidates = np.full(len(table), -12, np.float32)
    for rival in rivals:
        np.maximum.at(candidates, texts[rival.rows], rival.scores)
    gaps = np.nan_to_num(np.abs([distance(table, own.rows, rival) for rival in rivals]), nan=8)
    return {
        "rival_lead": own.scores - candidates[texts[own.rows]],
        "nearest_rival": gaps.min(0),
        "rivals_near": gaps.mean(0),
    }
