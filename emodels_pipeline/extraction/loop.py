"""The loop: wrappers read what they can, the model reads the rest, and its answers teach or repair wrappers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from emodels_pipeline.document import Document, Result
from emodels_pipeline.extraction.baselines import Anomaly
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reading
from emodels_pipeline.extraction.confirming import confirm
from emodels_pipeline.extraction.gaps import flag_gaps, has_unchecked_null, missed_pages
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.model_readers import ModelReader
from emodels_pipeline.extraction.page_kinds import by_design, larger_part
from emodels_pipeline.extraction.page_state import PageState, contest
from emodels_pipeline.extraction.readers import Releaser, unreadable_result
from emodels_pipeline.extraction.recovery import noting_misreadings, recoveries
from emodels_pipeline.extraction.site_checks import flag_streaks, spot_check
from emodels_pipeline.extraction.teaching import FEWEST_MISSES, FEWEST_PAGES, ReadPage, extend, teach
from emodels_pipeline.extraction.template import Template, url_pattern

SPOT_CHECK_PAGES = 200
MOST_TEMPLATES = 8
_MOST_FAILURES = 3
# A lone suspect page is read with trusted ones, up to this many pages, so that there is a vote.
_FEWEST_VOTERS = 4


class LoopReader:
    """Reads a site's pages with its templates, and with the model wherever those find an anomaly."""

    batch_pages = 64
    votes = learns = True

    def __init__(self, model: ModelReader) -> None:
        self._model = model
        self.fields = model.fields
        self.types = model.types
        self.teaches_only_to_save = bool(model.own_fields)

    def read(self, batch: Batch) -> Outcome:
        pages = [unreadable_result(page, self._model.nulls) or PageState(page) for page in batch.documents]
        loop = _Loop(self._model, [page for page in pages if isinstance(page, PageState)], batch.templates)
        position = batch.position
        learns = position is not None and self._is_worth_learning(position, len(pages))
        if learns and position is not None:
            loop.check_site(position)
            loop.learn()
            loop.settle()
            loop.fill_gaps()
        else:
            loop.settle()
        loop.defer_to_model()
        releaser = Releaser(batch.kept)
        readings = [loop.reading(*page, releaser) for page in zip(batch.documents, pages, strict=True)]
        if not learns:
            # Drift that nothing has tried to repair would be a false alarm.
            readings = [replace(one, check=one.check and one.check.passed()) for one in readings]
        return Outcome(readings, tuple(loop.templates), releaser.held)

    def _is_worth_learning(self, position: int, count: int) -> bool:
        """A model that reads every page saves little time by teaching, so it does so as the site's pages double."""
        return not self._model.own_fields or (position + count).bit_length() > position.bit_length()


class _Loop:
    """The state of the loop within one batch of one site. The newest template comes first."""

    def __init__(self, model: ModelReader, pages: Sequence[PageState], templates: Sequence[Template]) -> None:
        self._model = model
        self._pages = pages
        self.templates = list(templates)
        # What the pages that led to a repair showed of the old wrapper, before the new one took them over.
        self._checks: dict[PageState, Check | None] = {}
        self._are_items: dict[PageState, bool] = {}
        for page in pages:
            page.try_templates(templates)

    def check_site(self, position: int) -> None:
        for template in self.templates:
            flag_streaks(template, self._read_by(template))
        # A spot check falls on the first page of a run, and again at a fixed interval.
        if -position % SPOT_CHECK_PAGES < len(self._pages):
            spot_check(self._model, self._pages)

    def learn(self) -> None:
        """Have the model read unsettled pages of one design, a few at a time, until a wrapper can take over."""
        failures = 0
        for alike in by_design([page for page in self._pages if not page.is_settled], FEWEST_PAGES):
            examples: list[PageState] = []
            while len(waiting := [page for page in alike if page.awaits_model]) >= FEWEST_PAGES:
                sample = waiting if len(waiting) < VOTE_PAGES + FEWEST_PAGES else waiting[:VOTE_PAGES]
                self._ask(sample)
                examples += [page for page in sample if not page.is_settled and self._shows_item(page)]
                if len(examples) >= FEWEST_PAGES and failures < _MOST_FAILURES:
                    if not (self._teach(examples) or self._teach(larger_part(examples))):
                        failures += 1
                    examples = []

    def settle(self) -> None:
        """Have the model read the pages that are still unsettled."""
        for page in self._pages:
            page.anomalies = dict.fromkeys(page.invalid_fields(self._model.types), Anomaly.KIND) | page.anomalies
        self._ask_with_voters([page for page in self._pages if page.awaits_model])

    def fill_gaps(self) -> None:
        """Have the model check a wrapper's nulls. If it finds values on a few pages, give the field more rules."""
        self._ask_with_voters([page for page in self._pages if not page.prediction and has_unchecked_null(page)])
        for template in list(self.templates):
            pages = self._read_by(template)
            template = self._update(template, flag_gaps(template, pages))
            for name in template.baselines:
                missed = list(filter(self._shows_item, missed_pages(pages, name)))
                if len(missed) < FEWEST_MISSES:
                    continue
                others = [page for page in pages if page not in missed]
                field = self._model.types[name]
                if extended := extend(template, name, field, self._as_read(missed), self._as_read(others)):
                    self._checks = {page: self._check(page) for page in pages} | self._checks
                    template = self._update(template, replace(extended, version=self._next_version(template.number)))

    def defer_to_model(self) -> None:
        """Have a model that outranks its wrappers replace their values on the pages that it reads."""
        for page in self._pages if self._model.outranks_wrappers else ():
            page.yield_to_model()

    def reading(self, document: Document, page: PageState | Result, releaser: Releaser) -> Reading:
        site = document.page.site
        if isinstance(page, Result):
            result = releaser.release(self._model.finish(document, page)[0], document.page, None)
            return Reading(result, site, "model", check=None if page.error else self._vanished(page.url))
        values, template = self._result(page), page.template
        result, is_item = self._model.finish(document, values, is_settled=page.is_settled)
        reread = partial(_reread, template, self._model) if template and page.is_settled and result is values else None
        result = releaser.release(result, document.page, reread)
        check = self._checks.get(page) or self._check(page)
        if template is None:
            return Reading(result, site, "model", is_item, check)
        overruled = tuple(page.overruled())
        by = f"wrapper {template.name} and model" if overruled else f"wrapper {template.name}"
        return Reading(result, site, by, is_item, check, template.name, overruled)

    def _read_by(self, template: Template | None) -> list[PageState]:
        return [page for page in self._pages if page.template is template]

    def _result(self, page: PageState) -> Result:
        return page.result(self._model.thresholds, self._model.nulls())

    def _as_read(self, pages: Sequence[PageState]) -> list[ReadPage]:
        return [ReadPage(page.document, self._result(page)) for page in pages]

    def _shows_item(self, page: PageState) -> bool:
        if page not in self._are_items:
            self._are_items[page] = self._model.finish(page.document, self._result(page))[1]
        return self._are_items[page]

    def _ask(self, pages: Sequence[PageState], voters: Sequence[PageState] = ()) -> None:
        """Have the model read some pages, and withdraw the anomalies that it does not see."""
        predictions = self._model.ask([page.document for page in (*pages, *voters)])
        for page, prediction in zip(pages, predictions, strict=False):
            page.prediction = prediction
        self._recover([page for page in pages if page.prediction and not page.prediction.error])
        # What a page that shows no item looks like must not become usual.
        flagged = [page for page in pages if page.anomalies and self._shows_item(page)]
        for template in list(self.templates):
            self._update(template, confirm(template, self._read_by(template), flagged))

    def _recover(self, pages: Sequence[PageState]) -> None:
        """Have each template amend the model's answers on the pages that fit it, or that are at its kind of URL."""
        lost = {page: self._expecting(page.document.url) for page in pages if not page.template}
        for template in list(self.templates):
            own = [page for page in pages if page.template is template]
            own += [page for page in lost if lost[page] is template and self._shows_item(page)]
            for name, recovery in recoveries(template, self._model).items():
                if recovery.amend(own):
                    contest(name, self._read_by(template))
            self._update(template, noting_misreadings(template, own))

    def _ask_with_voters(self, pages: Sequence[PageState]) -> None:
        templates = [page.template for page in pages]
        trusted = [page for page in self._pages if page.is_settled and page.template in templates and page not in pages]
        self._ask(pages, trusted[: max(_FEWEST_VOTERS - len(pages), 0)])

    def _update(self, old: Template, new: Template) -> Template:
        for page in self._read_by(old):
            page.template = new
        self.templates = [new if template is old else template for template in self.templates]
        return new

    def _teach(self, pages: Sequence[PageState]) -> bool:
        taught = teach(self._as_read(pages), self._model.types, self._model.own_fields)
        if taught is None:
            return False
        checks = {page: self._check(page) for page in pages}
        if broken := self._broken(checks):
            self._checks |= checks
        number = broken.number if broken else 1 + max((other.number for other in self.templates), default=0)
        pattern = url_pattern(page.document.url for page in pages)
        template = noting_misreadings(Template(number, self._next_version(number), *taught, pattern), pages)
        # An old version serves on, for a site that goes back, unless nothing but the model can tell that it is wrong.
        silent = [page.template for page in pages if page.is_contested_only]
        self.templates = [template, *(other for other in self.templates if other not in silent)][:MOST_TEMPLATES]
        for page in self._pages:
            page.try_templates([template])
        return True

    def _next_version(self, number: int) -> int:
        return 1 + max((other.version for other in self.templates if other.number == number), default=0)

    def _broken(self, checks: dict[PageState, Check | None]) -> Template | None:
        """Return the template that these pages were meant for, unless it still serves pages among their later half."""
        ((name, _),) = Counter(check and check.wrapper for check in checks.values()).most_common(1)
        middle = list(checks)[len(checks) // 2 - 1]
        later = self._pages[self._pages.index(middle) :]
        if any(page.is_settled and page.template and page.template.name == name for page in later):
            return None
        return next((template for template in self.templates if template.name == name), None)

    def _check(self, page: PageState) -> Check | None:
        if page.template is None:
            return self._vanished(page.document.url)
        # A null that stands says nothing of whether the rules still work.
        found = dict.fromkeys(name for name, value in page.item.items() if value)
        faults = {name: why for name, why in page.overruled().items() if page.template.baselines[name].confidence}
        return Check(page.template.name, found | faults)

    def _expecting(self, url: str) -> Template | None:
        return next((template for template in self.templates if template.expects(url)), None)

    def _vanished(self, url: str) -> Check | None:
        """Hold a page that no template fits against the one that its URL suggests."""
        if (template := self._expecting(url)) is None:
            return None
        taught = [name for name, baseline in template.baselines.items() if baseline.confidence]
        return Check(template.name, dict.fromkeys(taught, Anomaly.MISSING))


def _reread(template: Template, model: ModelReader, document: Document) -> Result:
    page = PageState(document)
    page.template, page.readings = template, template.inspect(document)
    return page.result(model.thresholds, model.nulls())
