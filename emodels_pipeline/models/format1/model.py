"""A trained model: pages in, items with their evidence out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.errors import PageError
from emodels_pipeline.models.format1.answers import answer
from emodels_pipeline.models.format1.blend import Blend, reader_alone
from emodels_pipeline.models.format1.cross_checks import doubting_kind, yielding
from emodels_pipeline.models.format1.field import Field
from emodels_pipeline.models.format1.matching import Matcher, site_features
from emodels_pipeline.models.format1.options import Option, options_of
from emodels_pipeline.models.format1.passages import SURE, passages
from emodels_pipeline.models.format1.ranker import Ranker
from emodels_pipeline.models.format1.reader import DEFAULT_READER, Reader
from emodels_pipeline.models.format1.sheet import Sheet, make_sheet
from emodels_pipeline.models.format1.storage import StoredModel
from emodels_pipeline.models.format1.tokens import load_table
from emodels_pipeline.models.format1.vote import vote as vote_on

ReaderMode = Literal["tuned", "untuned", "none", "untuned-alone"]
Options = dict[str, list[Option]]

_USUAL_PRESENCE = 0.95


class Model:
    """`reader` is the tuned reader or its folder. Without one, the base model reads as it is, if there is one."""

    def __init__(self, stored: StoredModel, reader: Reader | Path | None = None) -> None:
        self.stored = stored
        self.fields: dict[str, Field] = {name: field.type for name, field in stored.fields.items()}
        self._table = load_table(stored.encoder)
        self._reader_source = reader
        matchers = {name: Matcher(name, f.type, f.profile, self._table) for name, f in stored.fields.items()}
        self.ranker = Ranker(stored.shared, matchers, {name: field.trees for name, field in stored.fields.items()})
        self._usual = [name for name, f in stored.fields.items() if f.profile and f.profile.presence > _USUAL_PRESENCE]

    def warm(self) -> None:
        """Load the reader now, so that processes forked later share it."""
        if self.stored.base_model:
            _ = self._tuned

    def thresholds(self, precision: float | None = None) -> dict[str, float]:
        """Return the confidence that each field's values need: for the best F1, or for a precision."""
        return {name: field.calibration.threshold_for(precision) for name, field in self.stored.fields.items()}

    def read(
        self,
        documents: Sequence[Document],
        *,
        thresholds: Mapping[str, float] | None = None,
        reader: ReaderMode = "tuned",
        vote: bool = True,
    ) -> list[Result]:
        """Return a result for each document. With `vote`, the pages of one site inform each other."""
        limits = self.thresholds() | dict(thresholds or {})
        results = [Result(document.url, dict.fromkeys(self.fields)) for document in documents]
        sites: dict[str | int, dict[int, Sheet]] = defaultdict(dict)
        for index, document in enumerate(documents):
            try:
                if sheet := self.sheet(document):
                    sites[sheet.site if vote else index][index] = sheet
            except PageError as error:
                results[index] = Result(document.url, error=str(error))
        for site in sites.values():
            sheets = list(site.values())
            consulted = [self.consult(sheet, self.rank(sheet, sheets), reader) for sheet in sheets]
            # The baseline is left as it chose: the checks of `settle` need calibrated chances.
            chosen = consulted if reader == "untuned-alone" else self.settle(sheets, consulted)
            for (index, sheet), options in zip(site.items(), chosen, strict=True):
                results[index] = self._result(documents[index], sheet, options, limits)
        return results

    def sheet(self, document: Document) -> Sheet | None:
        if is_error_page(document):
            return None
        return make_sheet(document, self._table, self.stored.visible_only, self.fields.values())

    def rank(self, sheet: Sheet, site: Sequence[Sheet]) -> Options:
        shortlists = self.ranker.refine(self.ranker.shortlists(sheet, site_features(sheet, site)))
        return {name: options_of(sheet, found, self.fields[name].is_list) for name, found in shortlists.items()}

    def consult(self, sheet: Sheet, options: Options, mode: ReaderMode) -> Options:
        """Let the reader weigh the choices that the ranker is unsure of."""
        if mode == "none" or not self.stored.base_model:
            return options
        blend, alone = self.stored.blend if mode == "tuned" else Blend(), mode == "untuned-alone"
        consulted = {}
        for name, found in options.items():
            field = self.fields[name]
            asked = passages(sheet, name, found, field.is_list, None if alone else SURE)
            readings = [(self._tuned if mode == "tuned" else self._untuned).read(passage) for passage in asked]
            consulted[name] = reader_alone(readings, field) if alone else blend.apply(found, readings, field)
        return consulted

    def settle(self, sheets: Sequence[Sheet], options: Sequence[Options]) -> list[Options]:
        """Let the pages of one site vote, then check each page's fields against each other."""
        voted = {
            name: vote_on(sheets, [page.get(name, []) for page in options], field.is_list)
            for name, field in self.fields.items()
        }
        pages = ({name: voted[name][page] for name in voted} for page in range(len(sheets)))
        return [doubting_kind(yielding(page), self._usual) for page in pages]

    def _result(self, document: Document, sheet: Sheet, options: Options, thresholds: Mapping[str, float]) -> Result:
        answers = {
            name: answer(document, sheet, options.get(name, []), field, thresholds[name])
            for name, field in self.stored.fields.items()
        }
        item = {name: value for name, (value, _) in answers.items()}
        return Result(document.url, item, {name: proof for name, (_, proof) in answers.items() if proof})

    @cached_property
    def _tuned(self) -> Reader:
        source = self._reader_source
        return Reader(source) if isinstance(source, Path) else source or self._untuned

    @cached_property
    def _untuned(self) -> Reader:
        return Reader(self.stored.base_model or DEFAULT_READER)
