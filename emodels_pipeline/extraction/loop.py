"""The loop: wrappers read what they can, the model reads the rest, and its answers teach or repair wrappers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from emodels_pipeline.document import Document, Result
from emodels_pipeline.extraction.baselines import Doubt
from emodels_pipeline.extraction.batch import Batch, Check, Outcome, Reading
from emodels_pipeline.extraction.boilerplate import without_boilerplate
from emodels_pipeline.extraction.grouping import VOTE_PAGES
from emodels_pipeline.extraction.model_readers import ModelReader
from emodels_pipeline.extraction.outline import group_alike, is_alike, outline_of
from emodels_pipeline.extraction.page_state import PageState
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.readers import Releaser, unreadable_result
from emodels_pipeline.extraction.slot_votes import FEWEST_PAGES as FEWEST_VOTERS
from emodels_pipeline.extraction.slot_votes import SlotVote
from emodels_pipeline.extraction.teaching import FEWEST_MISSES, FEWEST_PAGES, ReadPage, extend, teach
from emodels_pipeline.extraction.template import Template, url_pattern

SPOT_CHECK_PAGES = 200
MOST_TEMPLATES = 8
_MOST_FAILURES = 3
# Pages are first grouped strictly, since a site's frame makes all of them somewhat alike.
_LEAST_FITS = (0.75, 0.5)
_STUCK_PAGES = 8
# The share of a field's doubted pages on which the model must leave the wrapper's value standing.
_UPHELD = 0.75


class LoopReader:
    """Reads a site's pages with its templates, and with the model wherever those find a doubt."""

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
            loop.spot_check(position)
            loop.doubt_nulls()
            loop.learn()
            loop.doubt_nulls()
            loop.settle()
            loop.fill_gaps()
        else:
            loop.settle()
        loop.defer_to_model()
        releaser = Releaser(batch.kept)
        readings = [loop.reading(*page, releaser) for page in zip(batch.documents, pages, strict=True)]
        if self._model.outranks_wrappers and batch.documents[0].page.site:
            readings = without_boilerplate(batch.documents, readings)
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

    def doubt_nulls(self) -> None:
        """Only the model can tell a true null from a value that the rules miss, until it has agreed with enough."""
        for page in self._pages:
            baselines = page.template.baselines if page.template else {}
            unchecked = (name for name, usual in baselines.items() if usual.checks_nulls and not page.item[name])
            page.doubts |= {} if page.prediction else dict.fromkeys(unchecked, Doubt.MISSING)

    def spot_check(self, position: int) -> None:
        """Have the model read a page that raises no doubt. If it reads another value, doubt all like it."""
        for template in list(self.templates):
            settled = [page for page in self._read_by(template) if page.is_settled]
            # A check falls on the first page of a run, and again at a fixed interval.
            if settled and (-position % SPOT_CHECK_PAGES < len(self._pages) or _is_stuck(template, settled)):
                (prediction,) = self._model.ask([settled[-1].document])
                for name in (name for name in template.baselines if settled[-1].is_contested(name, prediction)):
                    for page in self._read_by(template):
                        page.doubts.setdefault(name, Doubt.CONTESTED if page.item[name] else Doubt.MISSING)

    def learn(self) -> None:
        """Have the model read unsettled pages of one design, a few at a time, until a wrapper can take over."""
        failures = 0
        for least_fit in _LEAST_FITS:
            for alike in _by_design([page for page in self._pages if page.awaits_model], least_fit):
                examples: list[PageState] = []
                while len(waiting := [page for page in alike if page.awaits_model]) >= FEWEST_PAGES:
                    sample = waiting if len(waiting) < VOTE_PAGES + FEWEST_PAGES else waiting[:VOTE_PAGES]
                    self._ask(sample)
                    examples += [page for page in sample if not page.is_settled and self._shows_item(page)]
                    if len(examples) >= FEWEST_PAGES and failures < _MOST_FAILURES:
                        failures += not self._teach(examples)
                        examples = []

    def settle(self) -> None:
        """Have the model read the pages that are still unsettled."""
        for page in self._pages:
            page.doubts = dict.fromkeys(page.invalid_fields(self._model.types), Doubt.KIND) | page.doubts
        self._ask_with_voters([page for page in self._pages if page.awaits_model])

    def fill_gaps(self) -> None:
        """Give more rules to a field whose nulls the model has filled on a few pages."""
        for template in list(self.templates):
            pages = self._read_by(template)
            for name in template.baselines:
                # A streak of nulls that lasts to the end is drift instead.
                end = max((index for index, page in enumerate(pages) if page.item[name]), default=0)
                filled = (page for page in pages[:end] if name in page.overruled() and not page.item[name])
                missed = list(filter(self._shows_item, filled))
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
        """Have the model read some pages, and withdraw the doubts that it does not see."""
        predictions = self._model.ask([page.document for page in (*pages, *voters)])
        for page, prediction in zip(pages, predictions, strict=False):
            page.prediction = prediction
        read = [page for page in pages if page.prediction and not page.prediction.error]
        for alike in () if self._model.outranks_wrappers else _by_design(read, _LEAST_FITS[-1]):
            self._vote(alike)
        # What a page that shows no item looks like must not become usual.
        doubted = [page for page in read if page.doubts and self._shows_item(page)]
        for template in list(self.templates):
            self._confirm(template, [page for page in doubted if page.template is template])

    def _vote(self, pages: Sequence[PageState]) -> None:
        """Amend the model's answers on some pages of one design, by the slots that those and others like them have."""
        parts = outline_of(pages[0].document).parts
        others = (
            page for page in self._pages if page not in pages and is_alike(outline_of(page.document).parts, parts)
        )
        voters = [*pages, *islice(others, max(VOTE_PAGES - len(pages), 0))]
        if len(voters) < FEWEST_VOTERS:
            return
        ((template, _),) = Counter(
            id(page.template or self._expecting(page.document.url)) for page in pages
        ).most_common(1)
        meant = next((one for one in self.templates if id(one) == template), None)
        # On pages that have not changed, a model that differs from the wrapper is a better one than taught it.
        has_changed = not all(page.is_contested_only for page in pages)
        known = (
            {
                name: usual
                for name, usual in meant.baselines.items()
                if usual.confidence and (has_changed or usual.misleads_model)
            }
            if meant
            else {}
        )
        by_document = {page.document: page for page in pages}
        read = {page.document: page.prediction for page in pages if page.prediction}
        for document, name, answer in SlotVote([page.document for page in voters]).answers(
            read, self._model.types, known
        ):
            if (
                confidence_of(Result("", {}, {name: answer.proof}), name) >= self._model.thresholds.get(name, 0)
                or not answer.value
            ):
                by_document[document].amend(name, *answer)
        if meant:
            self._update(meant, _noting_misreadings(meant, pages))

    def _confirm(self, template: Template, doubted: Sequence[PageState]) -> None:
        """Where the model leaves the wrapper's values standing, what was new about them becomes usual."""
        baselines = dict(template.baselines)
        strange = [page for page in doubted if template.is_strange(page.document)]
        if len(strange) >= FEWEST_PAGES and not any(page.overruled() for page in strange):
            template = self._update(template, template.knowing(page.document for page in strange))
        familiar = [page for page in self._read_by(template) if not template.is_strange(page.document)]
        for name, usual in template.baselines.items():
            asked = [page for page in doubted if name in page.doubts and page in familiar]
            upheld = [page for page in asked if name not in page.overruled()]
            nulls = [page in upheld for page in asked if not page.item[name]]
            if nulls:
                usual = replace(usual, checked_nulls=(usual.checked_nulls or 0) + len(nulls) if all(nulls) else 0)
            if upheld and len(upheld) >= _UPHELD * len(asked):
                usual = usual.allowing(page.readings[name] for page in upheld)
                for page in familiar:
                    if name not in page.overruled() and not usual.doubt(page.readings[name]):
                        page.doubts.pop(name, None)
            baselines[name] = usual
        self._update(template, replace(template, baselines=baselines))

    def _ask_with_voters(self, pages: Sequence[PageState]) -> None:
        templates = [page.template for page in pages]
        trusted = [page for page in self._pages if page.is_settled and page.template in templates and page not in pages]
        self._ask(pages, trusted[: max(FEWEST_VOTERS - len(pages), 0)])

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
        template = _noting_misreadings(Template(number, self._next_version(number), *taught, pattern), pages)
        if not self._model.outranks_wrappers:
            template = template.knowing(page.document for page in pages)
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
        return Check(template.name, dict.fromkeys(taught, Doubt.MISSING))


def _is_stuck(template: Template, pages: Sequence[PageState]) -> bool:
    """Tell whether the last pages all lack a field, or have one value where it used to vary."""
    last = pages[-_STUCK_PAGES:]
    return len(last) == _STUCK_PAGES and any(
        usual.confidence
        and len({str(page.item[name]) for page in last}) == 1
        and not (usual.is_closed and last[0].item[name])
        for name, usual in template.baselines.items()
    )


def _by_design(pages: Sequence[PageState], least_fit: float) -> list[list[PageState]]:
    groups = group_alike([outline_of(page.document).parts for page in pages], least_fit)
    return [[pages[index] for index in members] for _, members in groups]


def _noting_misreadings(template: Template, pages: Sequence[PageState]) -> Template:
    """Return a template that knows in which fields the model had to be amended, so that no spot check undoes that."""
    misread = [name for name in template.baselines if 2 * sum(name in page.amended for page in pages) > len(pages)]
    noted = {name: replace(template.baselines[name], misleads_model=True) for name in misread}
    return replace(template, baselines={**template.baselines, **noted})


def _reread(template: Template, model: ModelReader, document: Document) -> Result:
    page = PageState(document)
    page.template, page.readings = template, template.inspect(document)
    return page.result(model.thresholds, model.nulls())
