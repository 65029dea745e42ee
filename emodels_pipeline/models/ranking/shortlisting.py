"""The ranker: pretrained trees that all fields share, then trees that one dataset taught for each of its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from emodels_pipeline.document import Document
from emodels_pipeline.document.table import Floats
from emodels_pipeline.models.features.candidates import Wanted
from emodels_pipeline.models.features.table import CandidateTable, make_table
from emodels_pipeline.models.features.tokens import Ints, TokenVectors, load_tokens
from emodels_pipeline.models.options import Options, options_of
from emodels_pipeline.models.ranking.context import Shortlist, distance, with_context
from emodels_pipeline.models.ranking.matching import MATCHED_FEATURES, Matcher, site_features
from emodels_pipeline.models.ranking.trees import SharedTrees, Trees
from emodels_pipeline.models.storage import StoredModel

SHORTLIST, LIST_SHORTLIST = 40, 140
# Every candidate starts as an unlikely one.
PRIOR = -6.0


def wanted_by(stored: StoredModel) -> Wanted:
    ranked = [known for known in stored.fields.values() if known.is_ranked]
    fields, all_have_roles = [known.field for known in ranked], all(known.role for known in ranked)
    return Wanted.by(fields, stored.visible_only, stored.data_keys, all_have_roles)


def match(table: CandidateTable, site: Floats, matcher: Matcher, keys: Ints) -> Shortlist | None:
    """Return all the candidates that have a key, not yet scored."""
    if not len(rows := np.flatnonzero(keys)):
        return None
    scores = PRIOR + matcher.head_start(table, rows)
    return Shortlist(rows, keys[rows], MATCHED_FEATURES, matcher.features(table, site, rows), scores)


def screened(
    table: CandidateTable, matched: Mapping[str, Shortlist], lists: Mapping[str, bool], screen: Trees
) -> dict[str, Shortlist]:
    shortlists = {
        name: rescored(found, [screen]).best(LIST_SHORTLIST if lists[name] else SHORTLIST)
        for name, found in matched.items()
    }
    return with_context(table, shortlists, "screened")


def rescored(shortlist: Shortlist, forest: Sequence[Trees]) -> Shortlist:
    changes = [trees.predict(shortlist.names, shortlist.features) for trees in forest]
    return shortlist._replace(scores=shortlist.scores + np.mean(changes, 0)) if changes else shortlist


@dataclass(frozen=True)
class Shortlister:
    """`own` has, for each field, the trees of each fold of training, which are averaged."""

    shared: SharedTrees
    tokens: TokenVectors
    matchers: Mapping[str, Matcher]
    own: Mapping[str, Sequence[Trees]] = field(default_factory=dict)
    wanted: Wanted = field(default_factory=Wanted)

    @classmethod
    def of(cls, stored: StoredModel) -> Self:
        assert stored.shared, "a model with a ranked field has trees"
        tokens = load_tokens(stored.encoder)
        ranked = {name: known for name, known in stored.fields.items() if known.is_ranked}
        matchers = {name: Matcher(name, known.field, known.profile, tokens) for name, known in ranked.items()}
        own = {name: known.trees for name, known in ranked.items()}
        return cls(stored.shared, tokens, matchers, own, wanted_by(stored))

    def table(self, document: Document) -> CandidateTable | None:
        return make_table(document, self.tokens, self.wanted)

    def options(self, table: CandidateTable, site: Sequence[CandidateTable]) -> Options:
        """Return each field's options on a page, given the tables of its site's pages."""
        return {
            name: options_of(table, rescored(found, self.own.get(name, ())), self.matchers[name].field.is_list)
            for name, found in self.shortlists(table, site).items()
        }

    def shortlists(self, table: CandidateTable, site: Sequence[CandidateTable]) -> dict[str, Shortlist]:
        """Return each field's best candidates by the shared trees, with the features that its own trees read."""
        recurrences = site_features(table, site)
        matched = {
            name: found
            for name, matcher in self.matchers.items()
            if (found := match(table, recurrences, matcher, table.keys_as(matcher.field)))
        }
        lists = {name: matcher.field.is_list for name, matcher in self.matchers.items()}
        ordered = {
            name: rescored(found, [self.shared.order])
            for name, found in screened(table, matched, lists, self.shared.screen).items()
        }
        return {
            name: found.extended(
                {f"from_field.{other}": distance(table, found.rows, ordered.get(other)) for other in self.matchers}
            )
            for name, found in with_context(table, ordered, "ordered").items()
        }
