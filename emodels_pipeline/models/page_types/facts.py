"""The facts of a home or a vehicle, such as its bedrooms or its mileage, by the sources that agree on them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.scripts import leaf_text, scripts, walk
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import NUMBER, parse_price, stated_number
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.page_types.item import first

_OF_OTHERS = re.compile(r"(?i)similar|related|recommend|nearby|search|filter|agen[tc]|branch|office|dealer|school|i18n")
_LONGEST = 80
_MOST_MATCHES = 200
# What each kind of source counts for. Those on the page count for less far from its title.
_TITLE, _MARKUP, _CAPTION, _COUNTED, _SCRIPT = 3.0, 3.0, 3.0, 2.0, 1.5
_LEAST_SUPPORT = 0.4


class Fact(NamedTuple):
    """Where a fact may stand, and the `pattern` that its text has.

    `routes` lead to it in the markup, and `keys` matches its key in a script, as words. `caption` names the `words`
    that come before it, and `unit` those that follow its number.
    """

    routes: tuple[str, ...]
    keys: str = "(?!)"
    caption: str = ""
    unit: str = ""
    pattern: str = r"\S.*"


def find_fact(layout: Layout, subjects: list[Node], fact: Fact) -> Mention | None:
    sources = {
        "markup": [(mention, _MARKUP) for subject in subjects for mention in subject.texts(*fact.routes)][:1],
        "title": [(mention, _TITLE) for mention in _in_titles(layout, fact.unit)][:1],
        "caption": _by_closeness(layout, layout.captioned(fact.caption) if fact.caption else (), _CAPTION),
        "count": _by_closeness(layout, _before_unit(layout, fact.unit), _COUNTED),
        "script": [(mention, _SCRIPT) for mention in _in_scripts(layout.document, fact)][:1],
    }
    support: dict[object, dict[str, float]] = defaultdict(dict)
    mentions: dict[object, Mention] = {}
    for source, candidates in sources.items():
        for mention, weight in candidates:
            if len(mention.value) <= _LONGEST and re.fullmatch(fact.pattern, mention.value):
                key = number_in(mention) if fact.unit else fold(mention.value)
                support[key][source] = max(weight, support[key].get(source, 0))
                mentions.setdefault(key, mention)
    best = max(support, key=lambda key: sum(support[key].values()), default=None)
    return mentions[best] if support and sum(support[best].values()) >= _LEAST_SUPPORT else None


def number_in(mention: Mention | None) -> float | None:
    if mention is None:
        return None
    number = parse_price(mention.value) if mention.place else stated_number(mention.value)
    return float(number) if number is not None and 0 <= number < 10**9 else None


def whole_number(mention: Mention | None) -> Mention | None:
    number = number_in(mention)
    return mention.meaning(math.ceil(number)) if mention and number is not None else None


def likelihood(odds: float) -> float:
    return round(1 / (1 + math.exp(-odds)), 4)


def _by_closeness(layout: Layout, mentions: Iterable[Mention], weight: float) -> list[tuple[Mention, float]]:
    shown = islice(mentions, _MOST_MATCHES)
    return [(mention, weight * layout.closeness(mention.place[0])) for mention in shown if mention.place]


def _counts(unit: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.,/+-]){NUMBER.pattern}[\s-]?{words(unit).pattern}(?!:)")


def _in_titles(layout: Layout, unit: str) -> Iterator[Mention]:
    for title in filter(None, (layout.heading, *layout.page_titles)) if unit else ():
        if match := _counts(unit).search(lower(title.value)):
            yield title.meaning(title.value[match.start() : match.end()])


def _before_unit(layout: Layout, unit: str) -> Iterator[Mention]:
    for match in _counts(unit).finditer(layout.lower) if unit else ():
        if layout.is_main(layout.element_at(match.start())):
            yield layout.shown(*match.span())


def _in_scripts(document: Document, fact: Fact) -> list[Mention]:
    keys = re.compile(fact.keys)
    values = (mention for key, mention in document.derived(_first_of_each_key).items() if keys.fullmatch(key))
    return list(filter(None, [first(mention for mention in values if re.fullmatch(fact.pattern, mention.value))]))


def _first_of_each_key(document: Document) -> dict[str, Mention]:
    """Return the first value under each key in the page's scripts, outside the parts that are about other things."""
    found: dict[str, Mention] = {}
    for script, steps, tree in walk(document.derived(scripts)):
        if steps and isinstance(key := steps[-1], str) and key not in found and isinstance(tree, str):
            path = script.path(steps)
            if not _OF_OTHERS.search(path) and (text := leaf_text(tree[: 2 * _LONGEST])):
                found[key] = Mention(text, path=path, text=text)
    return {name_as_words(key): mention for key, mention in reversed(found.items())}
