"""The roles of a product's details: its description, rating, colour, size and style."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Mask
from emodels_pipeline.document.values import parse_price, stated_number
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.facts import Fact
from emodels_pipeline.fields.layout import PRODUCT, Layout, once_per_page
from emodels_pipeline.fields.shown_prices import shown_prices
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import words

_SCORE = re.compile(
    r"(?<![\d./])(?P<value>\d{1,2}(?:[.,]\d{1,3})?) ?(?:out of|von|sur|de|su|van|av|из|/) ?(?P<best>5|10)(?![\d/])"
)
_RATED = re.compile("rat(?:ing|ed)|star|review|stern|étoile")
_REVIEWS = re.compile(rf"(?<![\d.,/])(\d[\d,.]*)\)? ?{words('reviews').pattern}")
_CLOSING_TAG = re.compile(r"</[a-z]+>")
_MOST_BLOCKS = 200


def _description_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    table, stated = layout.table, list(layout.subject(PRODUCT).texts("description"))
    tagged = layout.markup.meta("og:description", "description")
    openings = [opening for text in (*stated, *tagged) if len(opening := fold(text.value[:120])[:40]) >= 20]
    headed = table.mask_of(list(_under_headings(layout)))
    named = (headed | table.named(OFFER_PARTS["description"])) & (is_text := _is_running_text(layout))
    # A closed tab counts, but of plain paragraphs only those that are seen.
    is_block = (named | (table.tagged("p") & is_text & ~layout.is_hidden)) & ~table.within(named)[table.parents]
    holds_headed, is_shown = table.holding(headed) > 0, False
    for row in np.flatnonzero(is_block)[:_MOST_BLOCKS].tolist():
        text = table.text_of(row)
        is_confirmed = named[row] and any(opening in fold(text[:2000]) for opening in openings)
        length = math.log1p(min(len(text), 1500) * layout.row_closeness[row] / 100)
        # Escaped HTML is kept for a script.
        if not _CLOSING_TAG.search(text):
            is_shown |= is_confirmed
            cues = {"named": named[row], "headed": holds_headed[row], "confirmed": is_confirmed, "length": length}
            yield RoleCandidate("text", Mention(text, table.place(row)), cues)
    if not is_shown:
        yield from (RoleCandidate("markup", text, {"stated": 1}) for text in stated[:1])
        yield from (RoleCandidate("meta", text, {"stated": 1}) for text in tagged[:1])


def _is_running_text(layout: Layout) -> Mask:
    table, (starts, ends) = layout.table, layout.table.places
    linked = table.totals(table.lengths * table.within(table.tagged("a"))[table.owners])
    # A tag that is left open takes in the rest of the page, with other products' prices.
    of_others = [price.amount.start for price in shown_prices(layout) if price.cues["aside"]]
    has_others = table.holding(table.mask_of(list(map(layout.row_at, of_others)))) > 0
    return np.asarray((ends - starts >= np.maximum(2 * linked, 30)) & ~(layout.is_aside | layout.spine | has_others))


def _under_headings(layout: Layout) -> Iterator[int]:
    """Yield the elements that follow a heading such as "Description"."""
    table = layout.table
    for row in np.flatnonzero(table.tagged("h2", "h3", "h4", "summary") & ~layout.is_aside).tolist():
        if words("description").fullmatch(layout.lower[slice(*table.place(row))].rstrip(":")):
            yield from (table.rows[block] for block in islice(table.elements[row].itersiblings("*"), 1))


@once_per_page
def shown_scores(layout: Layout) -> list[tuple[Mention, Mention]]:
    """Return the ratings such as `4.5 out of 5`, each with its best. A hidden one may be the text of a row of stars."""
    scores = []
    for line in layout.lines_in(~layout.is_aside, 0.4, 100):
        match = _SCORE.search(layout.lower, line.start, line.end)
        if match and (_RATED.search(line.text) or "rating" in layout.around(layout.row_at(line.start), 3)):
            scores.append((layout.shown(*match.span("value")), layout.shown(*match.span("best"))))
    return scores


def _rating_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(layout.subject(PRODUCT).texts("aggregateRating.ratingValue"))
    for source, mentions in (("markup", stated[:1]), ("text", [value for value, _ in shown_scores(layout)[:1]])):
        for mention in mentions:
            # No rating is in the thousands, and zero stands for no reviews yet.
            if (number := stated_number(mention.value.replace(",", "."))) and 0 < number < 10**9:
                yield RoleCandidate(source, mention.meaning(f"{number:f}"), {"first": 1})


def _review_count_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """A hidden count is one that a script will show."""
    stated = list(layout.subject(PRODUCT).texts("aggregateRating.reviewCount", "aggregateRating.ratingCount"))
    matches = (_REVIEWS.search(layout.lower, *line[:2]) for line in layout.lines_in(~layout.is_aside, 0.4, 100))
    for source, mentions in (("markup", stated), ("text", [layout.shown(*one.span(1)) for one in matches if one])):
        for mention in mentions[:1]:
            if (number := parse_price(mention.value)) and 0 < number < 10**9:
                yield RoleCandidate(source, mention.meaning(f"{number:.0f}"), {"first": 1})


_NUMBER_PRIOR = {"bias": -1, "markup.first": 4.5, "text.first": 3}
_SHORT = "[^:]{1,60}"

DESCRIPTION = Role(
    "description",
    "product description",
    _description_candidates,
    {"bias": -1.5, "markup.stated": 6.0, "meta.stated": 1.2}
    | {"text.named": 2.0, "text.headed": 1.5, "text.confirmed": 4.0, "text.length": 1.5},
    lambda text: fold(text[:500]),
)
RATING = Role("rating", "product rating|rating value", _rating_candidates, _NUMBER_PRIOR, float)
REVIEW_COUNT = Role("review_count", "reviews? count", _review_count_candidates, _NUMBER_PRIOR, float)
COLOR = Fact("color", caption="color", pattern=_SHORT).role("color", "product colou?r")
SIZE = Fact("size size.name", caption="size", pattern=_SHORT).role("size", "product size")
STYLE = Fact("pattern", caption="style", pattern=_SHORT).role("style", "product style")
