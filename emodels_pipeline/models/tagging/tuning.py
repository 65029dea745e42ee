"""Giving a model its tagger: fine-tuning it on a dataset, weighing it on validation, and keeping it if it helps."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.engine import Engine
from emodels_pipeline.models.examples import Ranked
from emodels_pipeline.models.features.tokens import load_vocabulary
from emodels_pipeline.models.options import offered
from emodels_pipeline.models.ranking.training import Log
from emodels_pipeline.models.storage import TAGGER_FILE, StoredModel, StoredTagger
from emodels_pipeline.models.tagging.blend import Blends, Sort
from emodels_pipeline.models.tagging.inputs import TokenEncoder
from emodels_pipeline.models.tagging.marking import spans_in
from emodels_pipeline.models.tagging.network import Network
from emodels_pipeline.models.tagging.tagger import Tagger, question
from emodels_pipeline.models.tagging.training import BATCH, MarkedWindow, train
from emodels_pipeline.models.tagging.windows import Window
from emodels_pipeline.models.weighing import Cued, CuedChoice, fit_weights
from emodels_pipeline.terminal import say, track

# By default each window that shows a label is seen so many times, within limits on the steps.
_PASSES, _LEAST_STEPS, _MOST_STEPS = 4, 40, 300
_RATE = 1.5e-4
_OF_A_MISS = 3.0
_UNLABELLED_SHARE = 0.25
# On fewer labels than this, validation cannot show that the tagger does not help.
_ENOUGH_LABELS = 100

_Cued = Mapping[str, list[Cued]]


class Tuner:
    """It starts from the shipped network if that has the same base model, and else gives the base new heads."""

    def __init__(self, start: StoredTagger, steps: int | None, log: Log, checkpoints: Path | None) -> None:
        self._start, self._steps, self._log, self._checkpoints = start, steps, log, checkpoints
        self._network, self._encoder = Network(start.base), TokenEncoder(load_vocabulary(start.base))
        if start.untuned:
            self._network.load(start.untuned)

    def add_tagger(
        self, stored: StoredModel, training: Sequence[Ranked], validation: list[Ranked], folder: Path
    ) -> tuple[StoredModel, list[Ranked], dict[str, str | int | float]]:
        """Return the model, the validation pages' options as its tagger changes them, and facts about that."""
        fields = {name: known.field for name, known in stored.fields.items()}
        steps = self._tune(training, fields)
        folder.mkdir(parents=True, exist_ok=True)
        self._network.save(path := folder / TAGGER_FILE)
        engine, tagger = Engine(stored), Tagger(path, self._start.base)
        cued = [
            engine.marked(tagger, example.windows, options, example.table.url, example.table.locale)
            for example, options in track(validation, "Validating")
        ]
        start = _with_misses(stored, training, self._start.blends) if self._start.untuned else self._start.blends
        pages = list(zip(validation, cued, strict=True))
        blends = _fitted_blends(stored, pages, start)
        blended = [Ranked(example, options | engine.blend(marks, blends)) for (example, options), marks in pages]
        gains = [_net_right(a, fields) - _net_right(b, fields) for a, b in zip(blended, validation, strict=True)]
        labels = sum(len(page.example.truths) for page in validation)
        self._log("tagger_gain", sum(gains) / (2 * labels or 1), steps)
        facts: dict[str, str | int | float] = {"reader_steps": steps}
        # The tagger costs more time than all the rest, so its gain must be larger than chance would give.
        if (labels >= _ENOUGH_LABELS and sum(gains) <= math.hypot(*gains)) or (
            not self._start.untuned and sum(gains) < 0
        ):
            say("The tagger did not help on the validation pages, so the model does without one, and is faster.")
            path.unlink()
            return replace(stored, tagger_dropped=True), validation, facts
        return replace(stored, tagger=replace(self._start, tuned=path, blends=blends)), blended, facts

    def _tune(self, pages: Sequence[Ranked], fields: Mapping[str, Field]) -> int:
        """Each site is drawn as often as any other, since its pages teach much the same."""
        labelled: dict[str, list[tuple[Window, Ranked]]] = defaultdict(list)
        others: dict[str, list[tuple[Window, Ranked]]] = defaultdict(list)
        for page in pages:
            for window in page.example.windows:
                shows_a_label = any(spans_in(window, page.example.mentions)[0].values())
                (labelled if shows_a_label else others)[page.example.table.site].append((window, page))
        sites = [list(labelled.values()), list(others.values())]

        def draw(rng: random.Random) -> MarkedWindow:
            wanted = sites[rng.random() < _UNLABELLED_SHARE] or sites[0] or sites[1]
            window, page = rng.choice(rng.choice(wanted))
            labels = {question(name, fields[name]): label for name, label in page.example.mentions.items()}
            return MarkedWindow(self._encoder.window(window), *spans_in(window, labels))

        steps = self._steps or min(max(_PASSES * sum(map(len, sites[0])) // BATCH, _LEAST_STEPS), _MOST_STEPS)
        run = stable_hash(
            repr((self._start.base, steps, [(p.example.table.page_text, p.example.mentions) for p in pages]))
        )
        checkpoint = self._checkpoints and self._checkpoints / f"tagger-{run % 16**16:016x}.safetensors"
        train(self._network, self._encoder, draw, steps, _RATE, partial(self._log, "tagger_loss"), checkpoint)
        return steps


def _with_misses(stored: StoredModel, pages: Sequence[Ranked], blends: Blends) -> Blends:
    """Where the ranker often lacks a label's value, it counts for little that it lacks one of the tagger's spans."""
    misses: dict[Sort, list[bool]] = defaultdict(list)
    for example, options in pages:
        for name, truth in example.truths.items():
            offered_keys = {option.key for option in options[name]}
            misses[stored.fields[name].sort] += (key not in offered_keys for key in truth.keys)
    return {
        sort: {**weights, "unranked": weights["unranked"] + _OF_A_MISS * fmean(misses[sort] or [0])}
        for sort, weights in blends.items()
    }


def _fitted_blends(stored: StoredModel, pages: Sequence[tuple[Ranked, _Cued]], start: Blends) -> Blends:
    choices: dict[Sort, list[CuedChoice]] = defaultdict(list)
    for page, cued in pages:
        for name in sorted(cued.keys() & page.example.truths.keys()):
            known, truth = stored.fields[name], page.example.truths[name]
            groups = [[one] for one in cued[name]] if known.field.is_list else [cued[name]]
            for group in groups:
                right = [option.key in truth.keys for option, _ in group]
                choices[known.sort].append(CuedChoice([cues for _, cues in group], right, len(groups) ** -0.5))
    return {sort: fit_weights(choices[sort], weights) for sort, weights in start.items()}


def _net_right(page: Ranked, fields: Mapping[str, Field]) -> int:
    return sum(
        1 if option.key in truth.keys else -1
        for name, truth in page.example.truths.items()
        for option in offered(page.options[name], fields[name].is_list)
        if option.probability > 0.3
    )
