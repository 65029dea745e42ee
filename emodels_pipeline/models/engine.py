"""The engine behind trained models, schemas and page types.

Document -> candidates -> ranker -> cues of the field's role -> (tagger) -> vote -> calibration -> typed value
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.fields.names import TITLE
from emodels_pipeline.models.cross_checks import discount_other_pages, discount_shared_values, keep_former_price_higher
from emodels_pipeline.models.model import Model, TaggerMode
from emodels_pipeline.models.options import Option, Options, offered
from emodels_pipeline.models.page_types.probability import is_of_another_type
from emodels_pipeline.models.siblings import with_siblings
from emodels_pipeline.models.storage import StoredField, StoredModel
from emodels_pipeline.models.tagging.windows import Window, windows_of
from emodels_pipeline.models.vote import vote as vote_on
from emodels_pipeline.models.weighing import Cued, RoleValues, weighed, with_cues

if TYPE_CHECKING:
    from emodels_pipeline.models.features.table import CandidateTable
    from emodels_pipeline.models.ranking.shortlisting import Shortlister
    from emodels_pipeline.models.tagging.blend import Blends
    from emodels_pipeline.models.tagging.tagger import Tagger

_USUAL_PRESENCE = 0.95
_FEW_SITES = 5
_ALTERNATIVES = 5
_TITLE = {"title": Field()}
_TAGGER_ALONE: "Blends" = defaultdict(lambda: {"tagger.span": 1})


class _Page(NamedTuple):
    document: Document
    table: "CandidateTable | None"
    role_values: dict[str, RoleValues]


def _is_usual(known: StoredField) -> bool:
    """Tell whether nearly every item has a field. A team's first few sites say little of a page type's fields."""
    profile = known.profile
    return bool(
        profile and profile.presence > _USUAL_PRESENCE and (known.is_led_by_ranker or profile.sites >= _FEW_SITES)
    )


class Engine(Model):
    """The fields are `of_one_item` unless they were named freely. Then one's absence says nothing of another."""

    def __init__(self, stored: StoredModel, of_one_item: bool = True) -> None:
        self.stored = stored
        self.fields = {name: known.field for name, known in stored.fields.items()}
        self.has_untuned_tagger = bool(stored.tagger and stored.tagger.untuned)
        self.tagger_dropped = stored.tagger_dropped
        self._ranked = {name: known for name, known in stored.fields.items() if known.is_ranked}
        self._placed = {name: known for name, known in stored.fields.items() if known.is_led_by_ranker}
        self._usual = [name for name, known in stored.fields.items() if of_one_item and _is_usual(known)]

    def warm(self) -> None:
        if self._ranked:
            _ = self._ranker
            self._tagger("tuned")

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        return {name: known.calibration.threshold_for(precision) for name, known in self.stored.fields.items()}

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        tagger_mode: TaggerMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        limits, page_type = self.thresholds() | dict(thresholds or {}), self.stored.page_type
        results = [Result(document.url, dict.fromkeys(self.fields)) for document in documents]
        sites: dict[str | int, dict[int, _Page]] = defaultdict(dict)
        for index, document in enumerate(documents):
            try:
                if not (is_error_page(document) or (page_type and is_of_another_type(layout_of(document), page_type))):
                    sites[document.page.site if vote else index][index] = self._page(document)
            except PageError as error:
                results[index] = Result(document.url, error=str(error))
        for site in sites.values():
            pages = list(site.values())
            consulted = [self._consult(page.document, self._options(page, pages), tagger_mode) for page in pages]
            # The baseline is left as it chose: the checks of `settle` need calibrated probabilities.
            chosen = consulted if tagger_mode == "untuned-alone" else self.settle(consulted)
            for index, options in zip(site, chosen, strict=True):
                results[index] = self._result(documents[index], options, limits)
        return results

    def alternatives(self, document: Document) -> dict[str, list[tuple[str, Evidence]]]:
        return {
            name: list(self._values(document, name, options[:_ALTERNATIVES], 0))
            for name, options in self._consult(document, self.options(document), "tuned").items()
        }

    def options(self, document: Document) -> Options:
        """Return what the ranker and the roles make of one page alone."""
        return self._options(self._page(document), [])

    def weigh(self, ranked: Options, found: Mapping[str, RoleValues]) -> Options:
        """Add what their roles know to the ranker's options, for the fields that have one."""
        options = {name: ranked.get(name, []) for name in self.fields}
        for name, values in found.items():
            known = self.stored.fields[name]
            options[name] = weighed(with_cues(options[name] if known.is_ranked else [], values), known.weights)
        return options

    def settle(self, pages: Sequence[Options]) -> list[Options]:
        """Let the pages of one site vote, then check each page's fields against each other."""
        voted = {name: vote_on([page[name] for page in pages], self.fields[name].is_list) for name in self._placed}
        roles = {name: known.role for name, known in self.stored.fields.items()}
        settled = []
        for index, page in enumerate(pages):
            placed = discount_shared_values({name: voted[name][index] for name in voted})
            settled.append(keep_former_price_higher(discount_other_pages(page | placed, self._usual), roles))
        return settled

    def _page(self, document: Document) -> _Page:
        table = self._ranker.table(document) if self._ranked else None
        return _Page(document, table, self.stored.role_values(document))

    def _options(self, page: _Page, site: Sequence[_Page]) -> Options:
        tables = [other.table for other in site if other.table]
        return self.weigh(self._ranker.options(page.table, tables) if page.table else {}, page.role_values)

    def _consult(self, document: Document, options: Options, mode: TaggerMode) -> Options:
        if not self._ranked or not (tagger := self._tagger(mode)):
            return options
        assert self.stored.tagger
        windows = windows_of(layout_of(document, self.stored.visible_only), self.stored.data_keys)
        cued = self.marked(tagger, windows, options, document.url, document.locale)
        return options | self.blend(cued, _TAGGER_ALONE if mode == "untuned-alone" else self.stored.tagger.blends)

    def marked(
        self, tagger: "Tagger", windows: Sequence[Window], options: Options, url: str, locale: str
    ) -> dict[str, list[Cued]]:
        """Have the tagger read a page, and return its fields' options with their cues."""
        from emodels_pipeline.models.tagging.blend import PageContext, windows_that_matter, with_marks

        fields = {name: known.field for name, known in self.stored.fields.items() if known.is_tagged}
        if not fields:
            return {}
        # The item's own name is every field's rival, though nobody may have asked for it.
        asked = fields if any(known.role == TITLE.name for known in self.stored.fields.values()) else _TITLE | fields
        marks = tagger.read(windows_that_matter(windows, options, fields), asked)
        cued = with_marks({name: [] for name in asked} | options, marks, asked, PageContext(url, locale))
        return {name: cued[name] for name in fields}

    def blend(self, cued: Mapping[str, Sequence[Cued]], blends: "Blends") -> Options:
        from emodels_pipeline.models.tagging.blend import blended

        known = self.stored.fields
        return {name: blended(cued[name], blends[known[name].sort], known[name].field.is_list) for name in cued}

    def _result(self, document: Document, options: Options, thresholds: Mapping[str, float]) -> Result:
        result = Result(document.url, dict.fromkeys(self.fields))
        for name, known in self.stored.fields.items():
            is_list = known.field.is_list
            # A dataset's own trees have learned which items of a list its labels leave out.
            found = with_siblings(document.table, options[name]) if is_list and not known.trees else options[name]
            in_order = sorted(offered(found, is_list), key=attrgetter("order"))
            if pairs := list(self._values(document, name, in_order, thresholds[name])):
                result.item[name], result.evidence[name] = map(list, zip(*pairs, strict=True)) if is_list else pairs[0]
        return result

    def _values(
        self, document: Document, name: str, options: Sequence[Option], threshold: float
    ) -> Iterator[tuple[str, Evidence]]:
        """Yield the value and the evidence of each option that is valid and confident enough."""
        field, calibration = self.fields[name], self.stored.fields[name].calibration
        for option in options:
            confidence = calibration.confidence(option.probability)
            normalise = field.normalise if option.mention.place else field.normalise_stated
            if confidence >= threshold and (
                value := option.normalised or normalise(option.mention.value, document.url, document.locale)
            ):
                yield value, option.mention.evidence(document, confidence, "model")

    @cached_property
    def _ranker(self) -> "Shortlister":
        from emodels_pipeline.models.ranking.shortlisting import Shortlister

        return Shortlister.of(self.stored)

    def _tagger(self, mode: TaggerMode) -> "Tagger | None":
        if mode == "none" or not (stored := self.stored.tagger):
            return None
        from emodels_pipeline.models.tagging.tagger import load_tagger

        return load_tagger((mode == "tuned" and stored.tuned) or stored.untuned, stored.base)
