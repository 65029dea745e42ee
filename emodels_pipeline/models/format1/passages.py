"""What the reader is shown: the few values that the ranker cannot choose between, each among its own words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from emodels_pipeline.models.format1.matching import spoken
from emodels_pipeline.models.format1.options import Option
from emodels_pipeline.models.format1.sheet import Sheet

SURE = 0.9
_MAX_SHOWN = 4
_MAX_ELEMENTS = 6
_LEAST_CHANCE = 0.02
_BEFORE, _AFTER, _LONGEST = 48, 24, 160


class Excerpt(NamedTuple):
    """An option at `start:end` of a passage. Adding `shift` to a place in it gives that place in the page's text."""

    option: Option
    start: int
    end: int
    shift: int | None


class Passage(NamedTuple):
    question: str
    text: str
    excerpts: list[Excerpt]


def passages(
    sheet: Sheet, field: str, options: Sequence[Option], is_list: bool, sure: float | None = SURE
) -> list[Passage]:
    """Return a passage for each choice that the ranker is unsure of: one for a value, or one for each element.

    If `sure` is None, the reader is shown the ranker's best options however likely or unlikely they are.
    """
    if sure is None:
        shown = [[option] for option in options] if is_list else [options[:_MAX_SHOWN]]
    elif is_list:
        doubtful = sorted((o for o in options if 1 - sure < o.chance < sure), key=lambda o: abs(o.chance - 0.5))
        shown = [[option] for option in doubtful[:_MAX_ELEMENTS]]
    else:
        likely = [option for option in options[:_MAX_SHOWN] if option.chance >= _LEAST_CHANCE]
        shown = [likely] if likely and likely[0].chance < sure and sum(o.chance for o in likely) > 1 - sure else []
    question = f"What is {'one of ' if is_list else ''}the {spoken(field)}?"
    return [_passage(sheet, question, group) for group in shown if group]


def _passage(sheet: Sheet, question: str, options: Sequence[Option]) -> Passage:
    text, excerpts = "", []
    # In the page's order, since the ranker's would give its answer away.
    for option in sorted(options, key=lambda option: (sheet.spans[option.rows[0], 0], option.rows[0])):
        row, value = option.rows[0], option.text(sheet)
        start, end = map(int, sheet.spans[row])
        if row in sheet.hidden:
            before, after = f"{sheet.hidden[row].caption[-_BEFORE:]}: ", ""
        else:
            before = sheet.page_text[max(start - _BEFORE, 0) : start]
            before = re.sub(r"^\S*\s", "", before) if start > _BEFORE else before
            after = re.sub(r"\s\S*$", "", sheet.page_text[end : end + _AFTER])
        text += _one_line(before)
        whole = len(value) <= _LONGEST
        # A long value is shown by its ends, so every option fits in one window and none is cut at its edge.
        value = value if whole else f"{value[: _LONGEST - 50]} … {value[-47:]}"
        shift = start - len(text) if whole and start >= 0 else None
        excerpts.append(Excerpt(option, len(text), len(text) + len(value), shift))
        text += value + _one_line(after) + "\n"
    return Passage(question, text, excerpts)


def _one_line(text: str) -> str:
    return text.replace(":\n", ": ").replace("\n", " | ")
