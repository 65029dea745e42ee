"""AutoExtract's `article`. A model reads the headline, the author and the date, and trafilatura the text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from lxml.html import HtmlElement

from emodels_pipeline.page_types.body import clean_html, main_text, source_html
from emodels_pipeline.page_types.findings import Fields, Found, distinct, first
from emodels_pipeline.page_types.learned import model_findings
from emodels_pipeline.page_types.moments import as_shown, dates_after, moments
from emodels_pipeline.page_types.page_fields import breadcrumbs, canonical_url, page_language, pictures
from emodels_pipeline.page_types.survey import Survey

KINDS = ("article", "blogposting", "report")
FIELDS = (
    *("headline", "datePublished", "datePublishedRaw", "dateModified", "dateModifiedRaw", "author", "authorsList"),
    *("inLanguage", "breadcrumbs", "mainImage", "images", "description", "articleBody", "articleBodyHtml"),
    *("articleBodyRaw", "videoUrls", "audioUrls", "canonicalUrl"),
)

_MOST = 50
_BETWEEN_NAMES = re.compile(
    r"\s*(?:[;,](?!\s*(?:Jr|Sr|Ph\.?D|M\.?D|Inc|II|III)\b)(?: and\b)?|[&、]| (?:and|und|et|y|e|и) )\s*"
)
_PLAYERS = {
    "video": re.compile(r"youtu\.?be|vimeo|dailymotion|brightcove|wistia|jwplayer|twitch|/videos?/"),
    "audio": re.compile(r"soundcloud|spotify|podcast|libsyn|megaphone|/audio/"),
}


def read(survey: Survey) -> dict[str, Fields]:
    learned, body = model_findings("article", survey.document), main_text(survey)
    modified = first(moments(survey, _modified(survey)))
    published = _with_time(survey, learned["date"]) if "date" in learned else modified
    author, holder = learned.get("author"), [body.element] if body else []
    return {
        "headline": learned.get("title") or survey.title,
        "datePublished": published,
        "datePublishedRaw": published and as_shown(survey, published),
        "dateModified": modified,
        "dateModifiedRaw": modified and as_shown(survey, modified),
        "author": author,
        "authorsList": author and [_part(survey, author, name) for name in _BETWEEN_NAMES.split(author.value)],
        "inLanguage": page_language(survey.document),
        "breadcrumbs": breadcrumbs(survey),
        **pictures(survey, (image for element in holder for image in element.iter("img") if survey.is_main(image))),
        "description": first(survey.markup.meta("description", "og:description"), survey.subject.texts("description")),
        "articleBody": body and body.text,
        "articleBodyHtml": body and clean_html(survey, body.element),
        "articleBodyRaw": body and source_html(body.element),
        "videoUrls": _media(survey, holder, "video"),
        "audioUrls": _media(survey, holder, "audio"),
        "canonicalUrl": canonical_url(survey),
    }


def _modified(survey: Survey) -> Iterator[Found]:
    yield from survey.subject.texts("dateModified")
    yield from survey.markup.meta("article:modified_time", "og:updated_time", "dcterms.modified")
    yield from dates_after(survey, "updated")


def _with_time(survey: Survey, day: Found) -> Found | None:
    """Add the time of day to the model's date, from whichever source gives one for that day."""
    sources = chain(
        survey.subject.texts("datePublished"),
        survey.markup.meta("article:published_time"),
        (survey.attribute(element, "datetime") for element in islice(survey.document.tree.iter("time"), _MOST)),
        [survey.shown(day.place[0], day.place[1] + 20) if day.place else Found(day.text), day],
    )
    same_day = [found.value for found in moments(survey, sources) if found.value.startswith(day.value)]
    return day.meaning(min(same_day, key=lambda moment: "T00:00:00" in moment, default=None))


def _part(survey: Survey, whole: Found, name: str) -> Found:
    start = survey.document.text.find(name, *whole.place) if whole.place else -1
    return replace(whole, value=name, place=(start, start + len(name)) if start >= 0 else whole.place)


def _media(survey: Survey, holders: list[HtmlElement], kind: str) -> list[Found]:
    sources = list(survey.subject.texts(f"{kind}.contentUrl", f"{kind}.embedUrl"))[:1]
    for holder in holders:
        for element in islice(holder.iter(kind, "iframe"), _MOST):
            files = islice(element.iter(str(element.tag), "source"), _MOST)
            named = (survey.attribute(file, name) for file in files for name in ("src", "data-src"))
            sources += (found for found in named if element.tag == kind or _PLAYERS[kind].search(found.value))
    sources = sources or survey.markup.meta(f"og:{kind}", f"og:{kind}:url")
    return distinct(url for url in map(survey.absolute, sources) if url.value)
