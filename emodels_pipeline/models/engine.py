"""The engine behind trained models, schemas and page types.

Document -> candidates -> ranker -> cues of the field's role -> (reader) -> vote -> calibration -> typed value
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emodels_pipeline.document import Document, Evidence, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.models.answers import answer, spelled
from emodels_pipeline.models.cross_checks import discount_other_pages, discount_shared_values, keep_former_price_higher
from emodels_pipeline.models.model import Model, ReaderMode
from emodels_pipeline.models.options import Options
from emodels_pipeline.models.reading.blend import Blend, reader_alone
from emodels_pipeline.models.reading.passages import SURE, passages
from emodels_pipeline.models.reading.reader import DEFAULT_READER, Reader
from emodels_pipeline.models.storage import StoredField, StoredModel
from emodels_pipeline.models.vote import vote as vote_on
from emodels_pipeline.models.weighing import RoleValues, role_values, weighed, with_cues

if TYPE_CHECKING:
    from emodels_pipeline.models.features.table import CandidateTable
    from emodels_pipeline.models.ranking.shortlisting import Shortlister

_USUAL_PRESENCE = 0.95
_FEW_SITES = 5
_ALTERNATIVES = 5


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
    """`reader` is the tuned reader or its folder. Without one, the base model reads as it is, if there is one.

    The fields are `of_one_item` unless they were named freely. Then one's absence says nothing of another.
    """

    def __init__(self, stored: StoredModel, reader: Reader | Path | None = None, of_one_item: bool = True) -> None:
        self.stored = stored
        self.fields = {name: known.field for name, known in stored.fields.items()}
        self.base_model = stored.base_model
        self.reader_dropped = stored.reader_dropped
        self.new_head = stored.new_head
        self._reader_source = reader
        self._ranked = {name: known for name, known in stored.fields.items() if known.is_ranked}
        self._placed = {name: known for name, known in stored.fields.items() if known.is_led_by_ranker}
        self._usual = [name for name, known in stored.fields.items() if of_one_item and _is_usual(known)]

    def warm(self) -> None:
        if self._ranked:
            _ = self._ranker
        if self._ranked and self.base_model:
            _ = self._tuned

    def only(self, names: Collection[str]) -> "Engine":
        """Return a model that reads some of the fields. That saves time only where none of them needs the ranker."""
        fields = {name: known for name, known in self.stored.fields.items() if name in names}
        return Engine(replace(self.stored, fields=fields), self._reader_source)

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        return {name: known.calibration.threshold_for(precision) for name, known in self.stored.fields.items()}

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        reader: ReaderMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        limits = self.thresholds() | dict(thresholds or {})
        results = [Result(document.url, dict.fromkeys(self.fields)) for document in documents]
        sites: dict[str | int, dict[int, _Page]] = defaultdict(dict)
        for index, document in enumerate(documents):
            try:
                if not is_error_page(document):
                    sites[document.page.site if vote else index][index] = self._page(document)
            except PageError as error:
                results[index] = Result(document.url, error=str(error))
        for site in sites.values():
            pages = list(site.values())
            consulted = [self._consult(page.document.text, self._options(page, pages), reader) for page in pages]
            # The baseline is left as it chose: the checks of `settle` need calibrated chances.
            chosen = consulted if reader == "untuned-alone" else self.settle(consulted)
            for index, options in zip(site, chosen, strict=True):
                results[index] = self._result(documents[index], options, limits)
        return results

    def alternatives(self, document: Document) -> dict[str, list[tuple[str, Evidence]]]:
        return {
            name: list(spelled(document, options[:_ALTERNATIVES], self.stored.fields[name], 0))
            for name, options in self._options(self._page(document), []).items()
        }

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
        found = {
            name: role_values(document, known.role, known.field, self.stored.visible_only)
            for name, known in self.stored.fields.items()
            if known.role
        }
        return _Page(document, self._ranker.table(document) if self._ranked else None, found)

    def _options(self, page: _Page, site: Sequence[_Page]) -> Options:
        tables = [other.table for other in site if other.table]
        return self.weigh(self._ranker.options(page.table, tables) if page.table else {}, page.role_values)

    def _consult(self, text: str, options: Options, mode: ReaderMode) -> Options:
        """Let the reader weigh the choices that the ranker is unsure of."""
        if mode == "none" or not self.base_model:
            return options
        blend, alone = self.stored.blend if mode == "tuned" else Blend(), mode == "untuned-alone"
        consulted = dict(options)
        for name in self._ranked:
            field = self.fields[name]
            asked = passages(text, name, options[name], field.is_list, None if alone else SURE)
            readings = [(self._tuned if mode == "tuned" else self._untuned).read(passage) for passage in asked]
            consulted[name] = reader_alone(readings, field) if alone else blend.apply(options[name], readings, field)
        return consulted

    def _result(self, document: Document, options: Options, thresholds: Mapping[str, float]) -> Result:
        answers = {
            name: answer(document, options[name], known, thresholds[name]) for name, known in self.stored.fields.items()
        }
        item = {name: value for name, (value, _) in answers.items()}
        return Result(document.url, item, {name: proof for name, (_, proof) in answers.items() if proof})

    @cached_property
    def _ranker(self) -> "Shortlister":
        from emodels_pipeline.models.ranking.shortlisting import Shortlister

        return Shortlister.of(self.stored)

    @cached_property
    def _tuned(self) -> Reader:
        source = self._reader_source
        return Reader(source) if isinstance(source, Path) else source or self._untuned

    @cached_property
    def _untuned(self) -> Reader:
        return Reader(self.base_model or DEFAULT_READER)
