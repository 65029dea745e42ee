"""Which of the many values in a page's scripts and attributes are worth ranking: those under a field's known keys.

A script's key is given as words, such as `list price`, and an attribute's as `@data-price`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.document.align import find, leaves
from emodels_pipeline.document.scripts import Script, Steps, leaf_text, scripts, walk
from emodels_pipeline.document.structured import Datum
from emodels_pipeline.document.values import PLAIN_NUMBER, stated_number
from emodels_pipeline.errors import PageError
from emodels_pipeline.fields.field import Field, name_as_words
from emodels_pipeline.models.keys import value_key

_VALUES_PER_KEY = 40
_LONGEST_ATTRIBUTE = 300
_DATA_ATTRIBUTE = re.compile(r"data-[a-z0-9_-]{1,40}|alt|value")
_PAGES_PER_SITE, _MOST_PAGES = 6, 120
# On this share of a site's pages, a key must hold the label.
_AGREEMENT = 0.7


def script_data(document: Document, keys: Collection[str] | None = None) -> list[Datum]:
    """Return the values under some keys, which are given as words. A datum's key is its last two, as `offer.price`."""
    return document.derived(_script_data, None if keys is None else frozenset(keys))


def _script_data(document: Document, keys: frozenset[str] | None) -> list[Datum]:
    counts: Counter[str] = Counter()
    data = []
    for script, steps, tree in walk(document.derived(scripts)):
        if isinstance(tree, str | bool):
            last = steps[-1] if steps else 0
            key = name_as_words(last if isinstance(last, str) else _last_names(script, steps)[-1])
            if (keys is None or key in keys) and counts[key] < _VALUES_PER_KEY and (text := leaf_text(tree)):
                counts[key] += 1
                name = ".".join(_last_names(script, steps)).encode(errors="replace").decode()
                data.append(Datum(script.path(steps), name, text, "script"))
    return data


def _last_names(script: Script, steps: Steps) -> list[str]:
    return [script.name, *(step for step in steps if isinstance(step, str))][-2:]


def _comparable(text: str) -> object:
    return stated_number(text) if PLAIN_NUMBER.fullmatch(text) else value_key(text)


def learn_data_keys(pages: Iterable[LabelledPage], fields: Mapping[str, Field]) -> set[str]:
    """Return the keys under which some site's scripts or attributes hold a field's labels."""
    labels: dict[tuple[str, str], list[object]] = defaultdict(list)
    held: dict[tuple[str, str, str], list[object]] = defaultdict(list)
    for labelled in islice(_few_of_each_site(pages), _MOST_PAGES):
        keys_by_value = _keys_by_value(document := Document(labelled.page))
        for name in fields:
            # What the page shows is learned from there.
            hidden = (
                text for text in leaves(labelled.labels.get(name))[:1] if keys_by_value and not find(document, text)
            )
            for label in map(_comparable, hidden):
                labels[labelled.page.site, name].append(label)
                for key in keys_by_value.get(label, ()):
                    held[labelled.page.site, name, key].append(label)
    # A value that never changes is under many keys by chance.
    return {
        key if key.startswith("@") else name_as_words(key.rpartition(".")[2])
        for (site, name, key), found in held.items()
        if len(found) >= _AGREEMENT * len(labels[site, name]) and len(set(found)) >= min(len(labels[site, name]), 2)
    }


def _few_of_each_site(pages: Iterable[LabelledPage]) -> Iterator[LabelledPage]:
    seen: Counter[str] = Counter()
    for labelled in pages:
        seen[labelled.page.site] += 1
        if seen[labelled.page.site] <= _PAGES_PER_SITE:
            yield labelled


def _keys_by_value(document: Document) -> dict[object, set[str]]:
    keys: dict[object, set[str]] = defaultdict(set)
    try:
        for datum in script_data(document):
            keys[_comparable(datum.text)].add(datum.key)
        for element in document.tree.iter("*"):
            for name, value in element.items():
                if len(value) < _LONGEST_ATTRIBUTE and _DATA_ATTRIBUTE.fullmatch(name):
                    keys[_comparable(value.strip())].add(f"@{name}")
    except PageError:
        return {}
    return keys
