"""AutoExtract's `article`. A model reads the headline, the author and the date, and another the text."""

import re
from itertools import islice

from lxml.html import HtmlElement, tostring

from emodels_pipeline.document.images import IMAGE_TAGS
from emodels_pipeline.document.language import page_language
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.date import modification, publication
from emodels_pipeline.fields.layout import ARTICLE, Layout
from emodels_pipeline.fields.person import split_names
from emodels_pipeline.models.page_types.body import body_html, main_text
from emodels_pipeline.models.page_types.item import Parts, Read, distinct, first
from emodels_pipeline.models.page_types.page_fields import as_shown, breadcrumbs, canonical_url, moments, pictures
from emodels_pipeline.models.page_types.page_type import PageType, same_names, shipped_model
from emodels_pipeline.models.page_types.probability import probability

_MOST = 50
_PLAYERS = {
    "video": re.compile(r"youtu\.?be|vimeo|dailymotion|brightcove|wistia|jwplayer|twitch|/videos?/"),
    "audio": re.compile(r"soundcloud|spotify|podcast|libsyn|megaphone|/audio/"),
}


def _parts(layout: Layout, read: Read) -> dict[str, Parts]:
    subject, body = layout.subject(ARTICLE), main_text(layout)
    modified = first(moments(layout, *modification(layout)))
    day, author = read.get("date"), read.get("author")
    holders = [body.element] if body else []
    images = (image for holder in holders for image in holder.iter(*IMAGE_TAGS) if _is_in_text(layout, image))
    return {
        "probability": probability(layout, "article") if body else 0.0,
        "headline": read.get("title") or layout.heading,
        "datePublished": _with_time(layout, day) if day else modified,
        "datePublishedRaw": as_shown(layout, shown) if (shown := day or modified) else None,
        "dateModified": modified,
        "dateModifiedRaw": modified and as_shown(layout, modified),
        "author": author,
        "authorsList": author and [author.meaning(name) for name in split_names(author.value)],
        "inLanguage": page_language(layout.document),
        "breadcrumbs": breadcrumbs(layout),
        **pictures(layout, subject, images),
        "description": first(layout.markup.meta("description", "og:description"), subject.texts("description")),
        "articleBody": body and body.text,
        "articleBodyHtml": body and body_html(layout, body),
        "articleBodyRaw": body and tostring(body.element, encoding="unicode", with_tail=False),
        "videoUrls": _media(layout, holders, "video"),
        "audioUrls": _media(layout, holders, "audio"),
        "canonicalUrl": canonical_url(layout),
    }


def _is_in_text(layout: Layout, image: HtmlElement) -> bool:
    """A picture that a script loads late has its twin in a `<noscript>`."""
    holder = next((twin.getparent() for twin in image.iterancestors("noscript")), image)
    return holder is not None and bool(layout.is_main[layout.table.rows[holder]])


def _with_time(layout: Layout, day: Mention) -> Mention:
    """Add the time of day to the model's date, from whichever source gives one for that day."""
    marked = (layout.attribute(element, "datetime") for element in islice(layout.document.tree.iter("time"), _MOST))
    written = layout.shown(day.place[0], day.place[1] + 20) if day.place else Mention(day.text)
    found = moments(layout, publication(layout)[0], marked, [written, day])
    same_day = [moment.value for moment in found if moment.value.startswith(day.value)]
    return day.meaning(min(same_day, key=lambda moment: "T00:00:00" in moment, default=None))


def _media(layout: Layout, holders: list[HtmlElement], kind: str) -> list[Mention]:
    sources = list(layout.subject(ARTICLE).texts(f"{kind}.contentUrl", f"{kind}.embedUrl"))[:1]
    for holder in holders:
        for element in islice(holder.iter(kind, "iframe"), _MOST):
            files = islice(element.iter(str(element.tag), "source"), _MOST)
            named = (layout.attribute(file, name) for file in files for name in ("src", "data-src"))
            sources += (mention for mention in named if element.tag == kind or _PLAYERS[kind].search(mention.value))
    sources = sources or layout.markup.meta(f"og:{kind}", f"og:{kind}:url")
    return distinct(url for url in map(layout.absolute, sources) if url.value)


_COLUMNS = ("headline", "author", "datePublished", "dateModified", "inLanguage", "description", "articleBody")
PAGE_TYPE = PageType("article", shipped_model("article"), _parts, same_names(*_COLUMNS, "mainImage", "probability"))
