"""Learning which of a page's phrases a label stands for, as `true` does for "In stock"."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from emodels_pipeline.fields.field import Field, phrase_key
from emodels_pipeline.models.examples import PageExample, by_site

_LONGEST_PHRASE = 60
_MOST_PHRASES = 4
# A phrase may stand beside another label on this share of its pages, and must explain this share of its own label's.
_NOISE, _LEAST_SHARE = 0.1, 0.2

# A phrase at one path of a site's template.
_Sign = tuple[int, str]


def with_meanings(name: str, field: Field, examples: Sequence[PageExample]) -> Field:
    """Give a boolean or a choice the phrases that go with each of its labels, unless the pages show the labels."""
    labelled = [example for example in examples if name in example.truths and example.truths[name].texts]
    if field.kind not in ("boolean", "choice", "category") or field.is_list:
        return field
    if field.kind != "boolean" and 2 * sum(example.truths[name].right.any() for example in labelled) > len(labelled):
        return field
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for site in by_site(labelled).values():
        labels = [field.normalise(example.truths[name].texts[0]) or "" for example in site]
        for phrase, label in _telling_phrases([_signs(example) for example in site], labels):
            votes[phrase][label] += 1
    learned = {phrase: counts.most_common(1)[0][0] for phrase, counts in votes.items()}
    meanings = dict(field.meanings) | {phrase: label for phrase, label in learned.items() if label}
    if not meanings:
        return field
    kind = "choice" if field.kind == "category" else field.kind
    return replace(field, kind=kind, normalised=True, meanings=tuple(sorted(meanings.items())))


def _signs(example: PageExample) -> set[_Sign]:
    table = example.table
    rows = np.flatnonzero((table.column("is_block") == 0) & (np.expm1(table.column("length")) <= _LONGEST_PHRASE))
    # A bare number or word of a script says nothing without its key.
    phrases = ((int(table.paths[row]), phrase_key(table.text(row))) for row in rows.tolist())
    return {(path, phrase) for path, phrase in phrases if phrase.strip("0 ") and phrase not in ("true", "false")}


def _telling_phrases(pages: Sequence[set[_Sign]], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield for each label of one site the fewest phrases that explain its pages, and that other pages lack."""
    everywhere = Counter(sign for page in pages for sign in page)
    for label in sorted(set(labels)) if len(set(labels)) > 1 else ():
        own = [page for page, other in zip(pages, labels, strict=True) if other == label]
        counts = Counter(sign for page in own for sign in page)
        telling = {sign for sign, count in counts.items() if count >= max(2, (1 - _NOISE) * everywhere[sign])}
        unexplained = own
        for _ in range(_MOST_PHRASES):
            explained = Counter(sign for page in unexplained for sign in page & telling)
            most = max(explained.values(), default=0)
            if most < max(2, _LEAST_SHARE * len(own)):
                break
            best = set(sorted(sign for sign, count in explained.items() if count == most)[:_MOST_PHRASES])
            yield from ((phrase, label) for _, phrase in sorted(best))
            unexplained = [page for page in unexplained if best.isdisjoint(page)]
