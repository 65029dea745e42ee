"""Giving a model its reader: what it practises on, how much it is believed, and whether it is worth keeping."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.answers import offered
from emodels_pipeline.models.examples import Ranked, Truth
from emodels_pipeline.models.ranking.training import Log
from emodels_pipeline.models.reading.blend import Blend, fit_blend, usable
from emodels_pipeline.models.reading.network import TorchNetwork
from emodels_pipeline.models.reading.passages import SURE, Passage, passages
from emodels_pipeline.models.reading.reader import Opinion, Reader
from emodels_pipeline.models.reading.training import Exercise, exercise, fine_tune
from emodels_pipeline.models.storage import StoredModel
from emodels_pipeline.terminal import say, track

_MIN_EXERCISES, _EXERCISES_FOR_A_NEW_HEAD = 16, 200
# On fewer of its choices than this, validation cannot show that the reader does not help.
_ENOUGH_CHOICES = 50

_Readings = dict[str, list[list[Opinion]]]


class Tuner:
    def __init__(self, base_model: str, steps: int | None, log: Log, checkpoints: Path | None) -> None:
        self._base_model = base_model
        self._network = TorchNetwork(base_model)
        self._reader = Reader(self._network)
        self._steps, self._log, self._checkpoints = steps, log, checkpoints

    def add_reader(
        self, stored: StoredModel, training: Sequence[Ranked], validation: list[Ranked], folder: Path
    ) -> tuple[StoredModel, list[Ranked], dict[str, str | int | float]]:
        """Return the model, the validation pages' options as its reader changes them, and facts about that."""
        fields = {name: known.field for name, known in stored.fields.items() if known.is_ranked}
        exercises = _exercises(training, fields)
        if self._network.has_new_head and not self._steps and len(exercises) < _EXERCISES_FOR_A_NEW_HEAD:
            say(f"The ranker has too few doubts ({len(exercises)}) to teach a reader, so the model does without one.")
            return stored, validation, {"reader_steps": 0, "reader_weight": 0}
        steps = fine_tune(self._network, exercises, self._steps, self._log, self._checkpoints) if exercises else 0
        readings = [self._readings(page, fields) for page in track(validation, "Validating")]
        choices = [choice for pair in zip(validation, readings, strict=True) for choice in _choices(*pair, fields)]
        blend = fit_blend(choices)
        blended = [_blended(*pair, blend, fields) for pair in zip(validation, readings, strict=True)]
        gains = [
            _right_less_wrong(a, fields) - _right_less_wrong(b, fields)
            for a, b in zip(blended, validation, strict=True)
        ]
        facts: dict[str, str | int | float] = {"reader_steps": steps, "reader_gain": sum(gains), "reader_weight": 0}
        # A reader costs more time than all the rest, so its gain must be larger than chance would give.
        if len(choices) >= _ENOUGH_CHOICES and sum(gains) <= math.hypot(*gains):
            say("The reader did not help on the validation pages, so the model does without one, and is faster.")
            return replace(stored, reader_dropped=True), validation, facts
        self._network.module.half().save_pretrained(folder)
        self._network.tokenizer.save_pretrained(folder)
        return (
            replace(stored, base_model=self._base_model, blend=blend, new_head=self._network.has_new_head),
            blended,
            facts | {"reader_weight": blend.reader},
        )

    def _readings(self, page: Ranked, fields: Mapping[str, Field]) -> _Readings:
        readings: _Readings = {}
        for name, _, passage in _asked(page, fields, SURE):
            readings.setdefault(name, []).append(self._reader.read(passage))
        return readings


def _asked(page: Ranked, fields: Mapping[str, Field], sure: float) -> Iterator[tuple[str, Truth, Passage]]:
    for name, truth in page.example.truths.items():
        if name in fields:
            for passage in passages(page.example.table.page_text, name, page.options[name], fields[name].is_list, sure):
                yield name, truth, passage


def _exercises(pages: Sequence[Ranked], fields: Mapping[str, Field]) -> list[Exercise]:
    """Return the choices that the ranker is unsure of. Where those are few, add some easier ones."""
    for sure in (SURE, 0.99, 1.01):
        made = ((exercise(passage, truth), truth) for page in pages for _, truth, passage in _asked(page, fields, sure))
        exercises = [item for item, truth in made if item.answer[1] or truth.teaches]
        if len(exercises) >= _MIN_EXERCISES:
            break
    return exercises if sure == SURE else exercises[: 4 * _MIN_EXERCISES]


def _choices(page: Ranked, readings: _Readings, fields: Mapping[str, Field]) -> Iterator[tuple[list[Opinion], int]]:
    """Yield each reading with the index of its right opinion, or -1."""
    for name, found in readings.items():
        for opinions in (usable(reading, fields[name]) for reading in found):
            right = (index for index, o in enumerate(opinions) if o.option.key in page.example.truths[name].keys)
            yield opinions, next(right, -1)


def _blended(page: Ranked, readings: _Readings, blend: Blend, fields: Mapping[str, Field]) -> Ranked:
    changed = {name: blend.apply(page.options[name], found, fields[name]) for name, found in readings.items()}
    return Ranked(page.example, page.options | changed)


def _right_less_wrong(page: Ranked, fields: Mapping[str, Field]) -> int:
    example, options = page
    return sum(
        1 if option.key in truth.keys else -1
        for name, truth in example.truths.items()
        if name in fields
        for option in offered(options[name], fields[name].is_list)
        if option.chance > 0.4
    )
