"""The roles of a product's details: its description, main image, rating, colour, size and style."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.document.table import Mask
from emodels_pipeline.document.values import parse_price, stated_number
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.layout import PRODUCT, Layout
from emodels_pipeline.fields.names import captioned_near_title
from emodels_pipeline.fields.pictures import shown_pictures, stated_pictures
from emodels_pipeline.fields.product_data import in_markup
from emodels_pipeline.fields.shown_prices import shown_prices
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import words

_SCORE = re.compile(
    r"(?<![\d./])(?P<value>\d{1,2}(?:[.,]\d{1,3})?) ?(?:out of|von|sur|de|su|van|av|из|/) ?(?P<best>5|10)(?![\d/])"
)
_RATED = re.compile("rat(?:ing|ed)|star|review|stern|étoile")
_REVIEWS = re.compile(rf"(?<![\d.,/])(\d[\d,.]*)\)? ?(?:customer )?{words('reviews').pattern}")
_CLOSING_TAG = re.compile(r"</[a-z]+>")
_FILE_ENDING = re.compile(r"(?:[-_]\d+x\d*)?\.\w+(?:\?.*)?$")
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


@lru_cache(maxsize=1)
def gallery(layout: Layout) -> dict[HtmlElement, dict[str, float]]:
    """Return the images that may show the product, with their cues."""
    images = {}
    for row in np.flatnonzero(layout.table.tagged("img") & (layout.row_closeness > 0.2)).tolist():
        image, around, closeness = layout.table.elements[row], layout.around(row, 6), layout.row_closeness[row]
        cues = {"named": "gallery" in around, "titled": likeness(image.get("alt", ""), layout.title) > 0.6}
        if any(cues.values()) or (closeness > 0.8 and not around & {"<a>", "<header>"}):
            images[image] = cues | {"closeness": closeness}
    # A gallery that opens in a pop-up passes for an overlay.
    titled = (image for image in layout.document.tree.iter("img") if image.get("alt", "").strip() == layout.title)
    return images or {image: {"titled": True, "closeness": 1.0} for image in titled if layout.title}


def _image_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    for source, addresses in stated_pictures(layout, layout.subject(PRODUCT)).items():
        yield from (RoleCandidate(source, address, {"stated": 1}) for address in addresses[:1])
    for rank, (image, address) in enumerate(islice(shown_pictures(layout, gallery(layout)), 3)):
        yield RoleCandidate("gallery", address, gallery(layout)[image] | {"first": rank == 0})


def _near_title(layout: Layout, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Yield the matches in short lines near the title. A hidden one may be the text of a row of stars."""
    for line in layout.lines_in(layout.row_closeness >= 0.4).values():
        if len(line.text) <= 100 and (match := pattern.search(layout.lower, line.start, line.end)):
            yield match


@lru_cache(maxsize=1)
def shown_scores(layout: Layout) -> list[tuple[Mention, Mention]]:
    """Return the ratings such as `4.5 out of 5`, each with the best that it could be."""
    scores = []
    for match in _near_title(layout, _SCORE):
        is_named = "rating" in layout.around(layout.row_at(match.pos), 3)
        if is_named or _RATED.search(layout.lower, match.pos, match.endpos):
            scores.append((layout.shown(*match.span("value")), layout.shown(*match.span("best"))))
    return scores


def _number_candidates(layout: Layout, sources: dict[str, list[Mention]], is_count: bool) -> Iterator[RoleCandidate]:
    """No count has decimals, and no rating is in the thousands. Zero stands for no reviews yet."""
    for source, mentions in sources.items():
        for rank, mention in enumerate(mentions[:3]):
            number = parse_price(mention.value) if is_count else stated_number(mention.value.replace(",", "."))
            place = {"closeness": layout.closeness(mention.place[0])} if mention.place else {}
            if number and 0 < number < 10**9:
                yield RoleCandidate(source, mention.meaning(f"{number:f}"), {"first": rank == 0, **place})


def _rating_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(layout.subject(PRODUCT).texts("aggregateRating.ratingValue"))
    return _number_candidates(
        layout, {"markup": stated[:1], "text": [value for value, _ in shown_scores(layout)]}, False
    )


def _review_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(layout.subject(PRODUCT).texts("aggregateRating.reviewCount", "aggregateRating.ratingCount"))
    shown = [layout.shown(*match.span(1)) for match in _near_title(layout, _REVIEWS)]
    return _number_candidates(layout, {"markup": stated[:1], "text": shown}, True)


def _trait_candidates(caption: str, routes: tuple[str, ...], layout: Layout) -> Iterator[RoleCandidate]:
    stated = (*in_markup(layout).texts(*routes), *layout.markup.meta(f"product:{caption}"))
    yield from (RoleCandidate("markup", value, {"first": 1}) for value in stated[:1])
    yield from (
        RoleCandidate("text", value, {"first": 1}) for value in islice(captioned_near_title(layout, caption), 1)
    )


_PRIOR = {"bias": -1.0, "markup.first": 4.5, "text.first": 2.0, "text.closeness": 1.0}

DESCRIPTION = Role(
    "description",
    "product description",
    _description_candidates,
    {"bias": -1.5, "markup.stated": 6.0, "meta.stated": 1.2}
    | {"text.named": 2.0, "text.headed": 1.5, "text.confirmed": 4.0, "text.length": 1.5},
    lambda text: fold(text[:500]),
)
MAIN_IMAGE = Role(
    "main_image",
    "(?:main|product) image",
    _image_candidates,
    {"bias": -1.5, "markup.stated": 9.0, "meta.stated": 4.5}
    | {"gallery.first": 1.5, "gallery.named": 0.7, "gallery.titled": 0.7, "gallery.closeness": 1.0},
    # One picture comes in several sizes.
    lambda address: _FILE_ENDING.sub("", address.rpartition("/")[2]),
)
RATING = Role("rating", "product rating|rating value", _rating_candidates, _PRIOR, float)
REVIEW_COUNT = Role("review_count", "reviews? count", _review_candidates, _PRIOR, float)
COLOR = Role("color", "product colou?r", partial(_trait_candidates, "color", ("color",)), _PRIOR)
SIZE = Role("size", "product size", partial(_trait_candidates, "size", ("size", "size.name")), _PRIOR)
STYLE = Role("style", "product style", partial(_trait_candidates, "style", ("pattern",)), _PRIOR)
