"""The worst mistakes, each with the passages of the page in which they stand."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from emodels_pipeline.document import Document, Span
from emodels_pipeline.document.align import align, leaves
from emodels_pipeline.metrics import elements
from emodels_pipeline.models.evaluation.marking import Guess, MarkedField, MarkedPage, ParsedPage

Kind = Literal["wrong", "missed"]

_KEPT: dict[Kind, int] = {"wrong": 4, "missed": 2}
_VALUES_SHOWN = 3
_CONTEXT = 110
_LONGEST = 400


class TextPiece(NamedTuple):
    """A stretch of a page's text, which may lie in what the model gave, in the label, or in both."""

    text: str
    given: bool = False
    expected: bool = False


class Mistake:
    """One field of one page. Of a list, it holds the first few elements that are at fault.

    `given` has the wrong values or, for a miss, the best guesses that were withheld. `severity` is a wrong value's
    confidence or, for a miss, 1 less the confidence of the right guess, if there was one.
    """

    def __init__(
        self, page: ParsedPage, answer: MarkedField, kind: Kind, severity: float, shown: list[Guess], missed: list[int]
    ) -> None:
        self.url, self.site = page.labelled.page.url, page.labelled.page.site
        self.field, self.kind, self.severity = answer.field, kind, severity
        self.is_list = isinstance(answer.label, list)
        self.given = [_show(guess.value) for guess in shown]
        self.expected = [_show(elements(answer.label)[index]) for index in missed]
        evidence = [leaf for guess in shown for leaf in guess.evidence]
        self.paths = [leaf.path for leaf in evidence if leaf.path]
        spans = [Span(leaf.start, leaf.end) for leaf in evidence if leaf.start is not None and leaf.end is not None]
        self.passages = _passages(page.document, spans, _label_spans(page, answer, missed))


class WorstMistakes:
    """Keeps a few mistakes of each field and kind, each from another site, since a site repeats its own."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, Kind], dict[str, Mistake]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Mistake]:
        mistakes = (mistake for by_site in self._kept.values() for mistake in by_site.values())
        return iter(sorted(mistakes, key=lambda mistake: (mistake.kind == "missed", -mistake.severity)))

    def add(self, marked: MarkedPage, answer: MarkedField, threshold: float) -> None:
        wrong = [guess for guess in answer.guesses if not guess.right and guess.confidence >= threshold]
        missed = {index: found or 0.0 for index, found in enumerate(answer.found) if found is None or found < threshold}
        if marked.error is not None or not (wrong or missed):
            return
        kind: Kind = "wrong" if wrong else "missed"
        severity = wrong[0].confidence if wrong else 1 - min(missed.values())
        kept, site = self._kept[answer.field, kind], marked.parsed.labelled.page.site
        if site in kept or len(kept) == _KEPT[kind]:
            rival = kept.get(site) or min(kept.values(), key=lambda mistake: mistake.severity)
            if rival.severity >= severity:
                return
            del kept[rival.site]
        shown = wrong or [guess for guess in answer.guesses if guess.confidence < threshold]
        kept[site] = Mistake(marked.parsed, answer, kind, severity, shown[:_VALUES_SHOWN], [*missed][:_VALUES_SHOWN])


def _show(value: object) -> str:
    return _shorten(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} … {text[-_LONGEST // 2 :]}"


def _label_spans(page: ParsedPage, answer: MarkedField, missed: list[int]) -> list[Span]:
    """Return where the missed elements of the label stand, if they are visible."""
    spans = page.labelled.spans.get(answer.field) or align(page.document, answer.label)
    parts = answer.label if isinstance(answer.label, list) else [answer.label]
    owners = [index for index, part in enumerate(parts) for _ in leaves(part)]
    return [span for owner, span in zip(owners, spans, strict=False) if span and owner in missed]


def _passages(document: Document, given: Iterable[Span], expected: Iterable[Span]) -> list[list[TextPiece]]:
    """Cut the text around the spans. Spans that lie close together share a passage."""
    sides = [[document.text_range(span) for span in spans] for spans in (given, expected)]
    ranges = sorted((start, end) for side in sides for start, end in side if start < end)
    windows: list[set[int]] = []
    for start, end in ranges:
        if not windows or start - max(windows[-1]) > 2 * _CONTEXT:
            windows.append(set())
        windows[-1] |= {start, end}
    passages = []
    for cuts in windows:
        first, last = max(min(cuts) - _CONTEXT, 0), max(cuts) + _CONTEXT
        passages.append(
            [
                TextPiece(_shorten(document.text[start:end]), *(any(a <= start < b for a, b in side) for side in sides))
                for start, end in pairwise(sorted({first, last, *cuts}))
            ]
        )
    return passages
