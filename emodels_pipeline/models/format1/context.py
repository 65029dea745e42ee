"""Features that one round of scoring gives the next: how a candidate stands among its rivals and neighbours."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from emodels_pipeline.models.format1.sheet import Sheet, group_ranks, group_sums, signed_log
from emodels_pipeline.models.format1.tokens import Floats, Ints

CONTEXT_FEATURES = (
    *("score", "lead", "value_lead", "rank", "value_copies", "path_score", "path_mass", "path_share", "line_lead"),
    *("line_before", "line_after", "lines_before", "lines_after", "from_centre", "rival_lead", "nearest_rival"),
    "rivals_near",
)


class Shortlist(NamedTuple):
    """Some rows of a sheet, with their keys as values of one field, their features and their log odds."""

    rows: Ints
    keys: Ints
    features: Floats
    scores: Floats

    def best(self, count: int) -> "Shortlist":
        kept = np.argsort(-self.scores, kind="stable")[:count]
        return Shortlist(self.rows[kept], self.keys[kept], self.features[kept], self.scores[kept])


def with_context(sheet: Sheet, shortlists: Mapping[str, Shortlist]) -> dict[str, Shortlist]:
    """Append the `CONTEXT_FEATURES` to each field's shortlist."""
    extended = {}
    for name, own in shortlists.items():
        rivals = [other for other_name, other in shortlists.items() if other_name != name]
        columns = [*_standing(sheet, own), *_neighbours(sheet, own), *_rivalry(sheet, own, rivals)]
        extended[name] = own._replace(features=np.column_stack([own.features, *columns]).astype(np.float32))
    return extended


def distance(sheet: Sheet, rows: Ints, other: Shortlist | None) -> Floats:
    """Return how far rows stand after the best visible candidate of a shortlist, as a signed logarithm."""
    nodes = sheet.nodes[rows]
    if other is None or not (placed := sheet.nodes[other.rows] >= 0).any():
        return np.full(len(rows), np.nan, np.float32)
    anchor = sheet.nodes[other.rows[placed][other.scores[placed].argmax()]]
    return np.where(nodes >= 0, signed_log(nodes - anchor), np.nan).astype(np.float32)


def _standing(sheet: Sheet, own: Shortlist) -> list[Floats]:
    lead, chances, ones = own.scores - own.scores.max(), expit(own.scores), np.ones(len(own.rows))
    value = np.log(group_sums(own.keys, np.exp(lead)) + 1e-9)
    paths = sheet.paths[own.rows]
    listed, mass = group_sums(paths, ones), group_sums(paths, chances)
    return [
        own.scores,
        lead,
        value - value.max(),
        group_ranks(np.zeros_like(own.keys), -own.scores).astype(np.float32),
        group_sums(own.keys, ones),
        group_sums(paths, own.scores) / listed,
        mass / (mass.max() + 1e-9),
        (listed / np.exp(sheet.column("path_count")[own.rows])).astype(np.float32),
    ]


def _neighbours(sheet: Sheet, own: Shortlist) -> list[Floats]:
    margin = 5
    lines = sheet.lines[own.rows]
    placed, lines = np.where(lines >= 0, 1, np.nan), lines + margin
    best = np.full(lines.max() + margin, -12, np.float32)
    np.maximum.at(best, lines[placed == 1], own.scores[placed == 1])
    near = np.arange(1, margin)[:, None]
    columns = [
        own.scores - best[lines],
        best[lines - 1],
        best[lines + 1],
        expit(best[lines - near]).mean(0),
        expit(best[lines + near]).mean(0),
        signed_log(lines - np.convolve(expit(best), np.hanning(15))[7:].argmax()),
    ]
    return [column * placed for column in columns]


def _rivalry(sheet: Sheet, own: Shortlist, rivals: list[Shortlist]) -> list[Floats]:
    if not rivals:
        return [np.full(len(own.rows), np.nan, np.float32)] * 3
    texts = np.unique(sheet.keys["text"], return_inverse=True)[1]
    claims = np.full(len(sheet), -12, np.float32)
    for rival in rivals:
        np.maximum.at(claims, texts[rival.rows], rival.scores)
    gaps = np.nan_to_num(np.abs([distance(sheet, own.rows, rival) for rival in rivals]), nan=8)
    return [own.scores - claims[texts[own.rows]], gaps.min(0), gaps.mean(0)]
