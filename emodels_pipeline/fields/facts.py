"""Facts such as a colour or a mileage, named by a caption, a unit, or a key of the page's markup or scripts."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.scripts import leaf_text, scripts, walk
from emodels_pipeline.document.subject import with_subtypes
from emodels_pipeline.document.values import NUMBER, parse_price, stated_number
from emodels_pipeline.fields.captions import captioned, is_prompt
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.fields.layout import Layout, once_per_page
from emodels_pipeline.fields.product_data import in_markup
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import lower, words

HOME = ("realestatelisting", "residence", "house", "apartment", "accommodation", "apartmentcomplex")
VEHICLE = with_subtypes("Vehicle")

_OF_OTHERS = re.compile(r"(?i)similar|related|recommend|nearby|search|filter|agen[tc]|branch|office|dealer|school|i18n")
_LONGEST_VALUE, _MOST_MENTIONS = 80, 20
_FARTHEST = 0.1
_PRIOR = {"bias": -0.4, "markup.close": 4, "title.close": 3, "caption.close": 3, "count.close": 2, "script.close": 1.5}


class Fact(NamedTuple):
    """Where a fact such as a colour or a mileage may stand, and the `pattern` that its text has.

    `routes`, between spaces, lead to it in the markup, and `keys` matches its key in a script, as words. `caption`
    names the `words` that come before it, and `unit` those that follow its number.
    """

    routes: str
    keys: str = ""
    caption: str = ""
    unit: str = ""
    pattern: str = r"\S.*"

    def role(self, name: str, names: str) -> Role:
        return Role(name, names, self._candidates, _PRIOR, parse_price if self.unit else fold)

    def find(self, layout: Layout) -> Mention | None:
        return self.role("", "").best(layout)

    def _candidates(self, layout: Layout) -> Iterator[RoleCandidate]:
        subjects = (*layout.markup.objects(*HOME), *in_markup(layout).products, *layout.markup.objects(*VEHICLE))
        stated = [mention for subject in subjects for mention in subject.texts(*self.routes.split())]
        keyed = reversed(_first_of_each_key(layout).items()) if self.keys else ()
        sources = {
            "markup": (stated or layout.markup.meta(f"product:{self.caption}"))[:1],
            "caption": captioned(layout, self.caption, _FARTHEST) if self.caption else (),
            "script": (mention for key, mention in keyed if re.fullmatch(self.keys, key)),
        }
        if self.unit:
            count = re.compile(rf"(?<![\w.,/+-]){NUMBER.pattern}[\s-]?{words(self.unit).pattern}(?!:)")
            sources["title"] = _in_titles(layout, count)
            sources["count"] = layout.search(count, _FARTHEST)
        for source, mentions in sources.items():
            for mention in islice(filter(self._fits, mentions), _MOST_MENTIONS):
                yield RoleCandidate(source, mention, {"close": layout.closeness(layout.start_of(mention))})

    def _fits(self, mention: Mention) -> bool:
        text = mention.value
        return len(text) <= _LONGEST_VALUE and bool(re.fullmatch(self.pattern, text)) and not is_prompt(mention)


def _in_titles(layout: Layout, count: re.Pattern[str]) -> Iterator[Mention]:
    for title in filter(None, (layout.heading, *layout.page_titles)):
        if match := count.search(lower(title.value)):
            yield title.meaning(title.value[match.start() : match.end()])


@once_per_page
def _first_of_each_key(layout: Layout) -> dict[str, Mention]:
    """Return the first value under each key in the page's scripts, outside the parts that are about other things."""
    found: dict[str, Mention] = {}
    for script, steps, tree in walk(layout.document.derived(scripts)):
        if steps and isinstance(tree, str) and (key := name_as_words(str(steps[-1]))) not in found:
            path = script.path(steps)
            if not _OF_OTHERS.search(path) and (text := leaf_text(tree[: 2 * _LONGEST_VALUE])):
                found[key] = Mention(text, path=path, text=text)
    return found


def number_in(mention: Mention) -> float | None:
    number = parse_price(mention.value) if mention.place else stated_number(mention.value)
    return float(number) if number is not None and 0 <= number < 10**9 else None


def whole_number(mention: Mention | None) -> Mention | None:
    return mention.meaning(math.ceil(number)) if mention and (number := number_in(mention)) is not None else None
