"""The loop: wrappers read what they can, the model reads the rest, and its answers teach or repair wrappers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice, product

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.extraction.batch import VOTE_PAGES, Batch, Check, Outcome, Reader, Reading
from emodels_pipeline.extraction.boilerplate import without_boilerplate
from emodels_pipeline.extraction.outline import group_alike, is_alike, outline_of
from emodels_pipeline.extraction.page_state import PageState
from emodels_pipeline.extraction.readers import ModelReader, PageTypeReader
from emodels_pipeline.extraction.slot_votes import FEWEST_VOTERS, SlotVote
from emodels_pipeline.extraction.teaching import FEWEST_PAGES, teach
from emodels_pipeline.extraction.template import Doubt, Template

SPOT_CHECK_PAGES = 200
MOST_TEMPLATES = 8
_MOST_FAILURES = 3
# Pages are first grouped strictly, since a site's frame makes all of them somewhat alike.
_LEAST_FITS = (0.75, 0.5)
_STUCK_PAGES = 8
_FEWEST_MISSES = 2
# The share of a field's doubted pages on which the model must leave the wrapper's value standing.
_UPHELD = 0.75


class LoopReader(Reader):
    """Reads a site's pages with its templates, and with the model wherever those find a doubt."""

    batch_pages = 64
    votes = True

    def __init__(self, model: ModelReader) -> None:
        self._model = model
        self.fields, self.types, self.teaches_only_to_save = model.fields, model.types, model.teaches_only_to_save

    def read_pages(self, batch: Batch) -> Outcome:
        if self.teaches_only_to_save:
            # Those wrappers save no time here, so they are looked after only as often as the site's pages double.
            position = batch.position
            is_due = position is not None and (position + len(batch.documents)).bit_length() > position.bit_length()
            templates = _Loop(self._model, batch).templates if is_due else batch.templates
            readings = self._model.read_pages(batch._replace(templates=tuple(templates))).readings
        else:
            loop = _Loop(self._model, batch)
            readings, templates = loop.readings(), loop.templates
        if isinstance(self._model, PageTypeReader) and batch.documents[0].page.site:
            readings = without_boilerplate(batch.documents, readings)
        return Outcome(readings, tuple(templates))


class _Loop:
    """The loop over one batch of one site. The newest template comes first."""

    def __init__(self, model: ModelReader, batch: Batch) -> None:
        self._model, self._batch = model, batch
        self._states = [PageState(document, model) for document in batch.documents]
        # The model gives nulls for an error page, on which rules might find a name.
        self._pages = [page for page in self._states if not is_error_page(page.document)]
        # What the pages that led to a repair showed of the old wrapper, before the new one took them over.
        self._checks: dict[PageState, Check | None] = {}
        # Other batches have the same templates, so this one changes copies.
        self.templates = [
            replace(template, baselines={name: copy(usual) for name, usual in template.baselines.items()})
            for template in batch.templates
        ]
        for template, page in product(self.templates, self._pages):
            page.try_template(template)
        if batch.position is not None:
            for template in self.templates:
                self._spot_check(template, batch.position)
            self._learn()

    def readings(self) -> list[Reading]:
        self._ask([page for page in self._states if page.awaits_model])
        if self._batch.position is not None:
            for template in list(self.templates):
                self._fill_gaps(template)
        return list(map(self._reading, self._states))

    def _spot_check(self, template: Template, position: int) -> None:
        """Have the model read a page that raises no doubt. If it reads another value, doubt all like it."""
        settled = [page for page in self._read_by(template) if page.is_settled]
        # A check falls on the first page of a run, and again at a fixed interval.
        if settled and (-position % SPOT_CHECK_PAGES < len(self._states) or _is_stuck(template, settled)):
            (prediction,) = self._model.ask([settled[-1].document])
            for name in [name for name in template.baselines if settled[-1].loses(name, Doubt.NOVELTY, prediction)]:
                for page in self._read_by(template):
                    page.doubts.setdefault(name, Doubt.CONTESTED if page.readings[name].value else Doubt.MISSING)

    def _learn(self) -> None:
        """Have the model read unsettled pages of one design, a few at a time, until a wrapper can take over."""
        failures = 0
        for least_fit in _LEAST_FITS:
            for alike in _by_design([page for page in self._pages if page.awaits_model], least_fit):
                examples: list[PageState] = []
                while len(waiting := [page for page in alike if page.awaits_model]) >= FEWEST_PAGES:
                    sample = waiting if len(waiting) < VOTE_PAGES + FEWEST_PAGES else waiting[:VOTE_PAGES]
                    self._ask(sample)
                    examples += [page for page in sample if not page.is_settled and page.shows_item]
                    if len(examples) >= FEWEST_PAGES and failures < _MOST_FAILURES:
                        failures += not self._teach(examples)
                        examples = []

    def _fill_gaps(self, template: Template) -> None:
        """Teach a new version if the model has filled a few nulls. A streak that lasts to the end is drift instead."""
        pages = self._read_by(template)
        settled = [page for page in pages if page.is_settled]
        before = pages[: pages.index(settled[-1])] if len(settled) >= FEWEST_PAGES else []
        missed = [page for page in before if Doubt.MISSING in page.overruled().values() and page.shows_item]
        if len(missed) >= _FEWEST_MISSES:
            examples = {page.document: page.result() for page in missed[:FEWEST_PAGES] + settled[:FEWEST_PAGES]}
            taught = teach(examples, self._model.types)
            if taught and all(taught.wrapper.read(page).item == result.item for page, result in examples.items()):
                self._add(taught, template.number)

    def _ask(self, pages: Sequence[PageState]) -> None:
        """Have the model read some pages, and withdraw the doubts that it does not see."""
        for page, prediction in zip(pages, self._model.ask([page.document for page in pages]), strict=True):
            page.prediction = prediction
        read = [page for page in self._pages if page in pages and page.prediction and not page.prediction.error]
        if self._model.votes and len(self._pages) >= FEWEST_VOTERS:
            for alike in _by_design(read, _LEAST_FITS[-1]):
                self._vote(alike)
        for template in self.templates:
            # What a page that shows no item looks like must not become usual.
            self._confirm(template, [page for page in read if page.template is template and page.shows_item])

    def _vote(self, pages: Sequence[PageState]) -> None:
        """Amend the model's answers on some pages of one design, by the slots that those and others like them have."""
        parts = outline_of(pages[0].document).parts
        others = (one for one in self._pages if one not in pages and is_alike(outline_of(one.document).parts, parts))
        voters = [page.document for page in (*pages, *islice(others, max(VOTE_PAGES - len(pages), 0)))]
        if len(voters) < FEWEST_VOTERS:
            return
        meant = self._meant_for(pages)
        # On pages that have not changed, a model that differs from the wrapper is a better one than taught it.
        has_changed = not all(page.is_contested_only for page in pages)
        baselines = meant.baselines.items() if meant else ()
        known = {name: usual for name, usual in baselines if usual.confidence and (has_changed or usual.misleads_model)}
        states = {page.document: page for page in pages}
        read = {page.document: page.prediction for page in pages if page.prediction}
        slots = SlotVote(voters, self._model.types, known)
        for document, amendment in slots.amendments(read, self._model.is_untrained):
            states[document].amend(amendment)
        if meant:
            _note_misreadings(meant, pages)

    def _confirm(self, template: Template, doubted: Sequence[PageState]) -> None:
        """Where the model leaves the wrapper's values standing, what was new about them becomes usual."""
        strange = [page for page in doubted if template.is_strange(page.document)]
        if len(strange) >= FEWEST_PAGES and not any(page.overruled() for page in strange):
            template.allow(page.document for page in strange)
        familiar = [page for page in self._read_by(template) if doubted and not template.is_strange(page.document)]
        for name, usual in template.baselines.items():
            asked = [page for page in doubted if name in page.doubts and page in familiar]
            upheld = [page for page in asked if name not in page.overruled()]
            if nulls := [page in upheld for page in asked if not page.readings[name].value]:
                usual.checked_nulls = (usual.checked_nulls or 0) + len(nulls) if all(nulls) else 0
            if upheld and len(upheld) >= _UPHELD * len(asked):
                usual.allow(page.readings[name] for page in upheld)
                for page in familiar:
                    if page in upheld or not (page.prediction or usual.doubt(page.readings[name])):
                        page.doubts.pop(name, None)

    def _teach(self, pages: Sequence[PageState]) -> bool:
        if not (taught := teach({page.document: page.result() for page in pages}, self._model.types)):
            return False
        _note_misreadings(taught, pages)
        # A template that still serves pages among the later half of these is not broken: the site has two.
        meant, later = self._meant_for(pages), self._pages[self._pages.index(pages[len(pages) // 2 - 1]) :]
        if meant and not any(page.is_settled and page.template is meant for page in later):
            self._checks |= {page: self._check(page) for page in pages}
            self._add(taught, meant.number)
        else:
            self._add(taught, 1 + max((other.number for other in self.templates), default=0))
        # An old version serves on, for a site that goes back, unless nothing but the model can tell that it is wrong.
        silent = [page.template for page in pages if page.is_contested_only]
        self.templates = [template for template in self.templates if template not in silent]
        for page in self._pages:
            page.try_template(taught)
        return True

    def _add(self, template: Template, number: int) -> None:
        template.number = number
        template.version = 1 + max((other.version for other in self.templates if other.number == number), default=0)
        self.templates = [template, *self.templates][:MOST_TEMPLATES]

    def _reading(self, page: PageState) -> Reading:
        document, template, values = page.document, page.template, page.result()
        result, is_item = self._model.finish(document, values, is_settled=page.is_settled)
        reread = partial(_reread, self._model, template) if template and not page.prediction else None
        result = self._batch.release(result, document, reread if result is values else None)
        # Drift that nothing has tried to repair would be a false alarm.
        check = None if self._batch.position is None else self._checks.get(page) or self._check(page)
        if template is None:
            return Reading(result, document.page.site, "model", is_item, check)
        overruled = tuple(page.overruled())
        by = f"wrapper {template.name} and model" if overruled else f"wrapper {template.name}"
        return Reading(result, document.page.site, by, is_item, check, template.name, overruled)

    def _check(self, page: PageState) -> Check | None:
        """Tell how a wrapper did on a page. One that fits none is held against the template that its URL suggests."""
        if (template := self._meant_for([page])) is None:
            return None
        taught = [name for name, usual in template.baselines.items() if usual.confidence]
        if page.template is None:
            return Check(template.name, dict.fromkeys(taught, Doubt.MISSING))
        # A null that stands says nothing of whether the rules still work.
        faults = page.overruled()
        return Check(template.name, {at: faults.get(at) for at in taught if at in faults or page.readings[at].value})

    def _meant_for(self, pages: Sequence[PageState]) -> Template | None:
        """Return the template that most of some pages fit, or else have the URLs of."""
        meant = [
            page.template or next((one for one in self.templates if one.expects(page.document.url)), None)
            for page in pages
        ]
        return max(meant, key=lambda template: sum(other is template for other in meant))

    def _read_by(self, template: Template) -> list[PageState]:
        return [page for page in self._pages if page.template is template]


def _is_stuck(template: Template, pages: Sequence[PageState]) -> bool:
    """Tell whether the last pages all lack a field, or have one value where it used to vary."""
    last = pages[-_STUCK_PAGES:]
    taught = [name for name, usual in template.baselines.items() if usual.confidence and len(last) == _STUCK_PAGES]
    fixed = (name for name in taught if len({str(page.readings[name].value) for page in last}) == 1)
    return any(not (template.baselines[name].is_closed and last[0].readings[name].value) for name in fixed)


def _by_design(pages: Sequence[PageState], least_fit: float) -> list[list[PageState]]:
    groups = group_alike([outline_of(page.document).parts for page in pages], least_fit)
    return [[pages[index] for index in members] for _, members in groups]


def _note_misreadings(template: Template, pages: Sequence[PageState]) -> None:
    """Note in which fields the model had to be amended, so that no spot check undoes that."""
    for name, usual in template.baselines.items():
        usual.misleads_model |= 2 * sum(name in page.amended for page in pages) > len(pages)


def _reread(model: ModelReader, template: Template, document: Document) -> Result:
    page = PageState(document, model)
    page.try_template(template)
    return page.result()
