"""What the reader is shown: the few values that the ranker cannot choose between, each among its own words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.models.options import Option

SURE = 0.9
_MAX_SHOWN = 4
_MAX_ELEMENTS = 6
_LEAST_CHANCE = 0.03
_BEFORE, _AFTER, _LONGEST = 32, 12, 110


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
    page_text: str, field: str, options: Sequence[Option], is_list: bool, sure: float | None = SURE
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
        is_open = likely and likely[0].chance < sure and sum(o.chance for o in likely) > 3 * (1 - sure)
        shown = [likely] if is_open else []
    question = f"What is {'one of ' if is_list else ''}the {name_as_words(field)}?"
    return [_passage(page_text, question, group) for group in shown if group]


def _passage(page_text: str, question: str, options: Sequence[Option]) -> Passage:
    text, excerpts = "", []
    # In the page's order, since the ranker's would give its answer away.
    for option in sorted(options, key=lambda option: option.order):
        start, end = option.mention.place or (-1, -1)
        if start < 0:
            value, before, after = option.mention.text, f"{option.caption[-_BEFORE:]}: ", ""
        else:
            value = page_text[start:end]
            before = page_text[max(start - _BEFORE, 0) : start]
            before = re.sub(r"^\S*\s", "", before) if start > _BEFORE else before
            after = re.sub(r"\s\S*$", "", page_text[end : end + _AFTER])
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
