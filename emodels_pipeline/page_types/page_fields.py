"""The fields that pages of every type have: language, breadcrumbs, canonical URL and pictures."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import language_of
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.page_types.findings import Fields, Found, distinct, first
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.survey import Survey, hints

_CRUMBS_HINT = re.compile(r"bread ?crumb|crumbs|ariane")
_NOT_A_PICTURE = re.compile(
    r"\b(?:logos?|icons?|avatar|sprite|spinner|loader|loading|placeholder|pixel|badge|flag)\b|\.svg\b"
)
_LAZY_SOURCES = ("data-zoom-image", "data-src", "data-lazy-src", "data-original", "src")
_MOST_CRUMBS = 12
_MOST_IMAGES = 50
_SMALLEST_IMAGE = 50
# On less running text than this, the declared language is likelier than the detected one.
_ENOUGH_TEXT = 200


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def page_language(document: Document) -> str | None:
    """Return the ISO 639-1 code of the page's text. Templates often declare English whatever they hold."""
    declared = re.match(r"\s*([a-z]{2})(?![a-z])", language_of(document).lower())
    sample = " ".join(sorted(document.text.split("\n"), key=len, reverse=True)[:10])[:2000]
    if len(sample.encode()) < (_ENOUGH_TEXT if declared else 20):
        return declared[1] if declared else None
    ranking = [str(code) for code, _ in _identifier().rank(sample) if len(code) == 2]
    # Close languages are confused, so a page that declares one of them is believed.
    return declared[1] if declared and declared[1] != "en" and declared[1] in ranking[:3] else ranking[0]


def canonical_url(survey: Survey) -> Found | None:
    links = (link for link in survey.document.tree.iter("link") if "canonical" in link.get("rel", "").lower().split())
    return first(survey.absolute(survey.attribute(link, "href")) for link in links)


def breadcrumbs(survey: Survey) -> list[Fields]:
    shown = _shown_crumbs(survey)
    return shown if len(shown) > 1 else _stated_crumbs(survey) or shown


def _shown_crumbs(survey: Survey) -> list[Fields]:
    document = survey.document
    for trail in document.tree.iter("nav", "ol", "ul", "div", "p", "span", "section"):
        named = _CRUMBS_HINT.search(f"{hints(trail)} {trail.get('aria-label', '').lower()}")
        if named and 0 < len(document.nodes_in(trail)) <= 3 * _MOST_CRUMBS and trail.find(".//a") is not None:
            crumbs: dict[object, Fields] = {}
            for node in (document.nodes[index] for index in document.nodes_in(trail)):
                link = next((e for e in survey.surroundings(node.element, 4) if e.tag == "a"), None)
                if link is not None:
                    crumbs[link] = {
                        "name": survey.text_of(link),
                        "link": survey.absolute(survey.attribute(link, "href")),
                    }
                elif crumbs and (name := re.search(r"[^\s>›»/|·→\\].*(?<![\s>›»/|·→\\])", node.text)):
                    crumbs[node] = {"name": survey.shown(node.offset + name.start(), node.offset + name.end())}
            return list(crumbs.values())[:_MOST_CRUMBS]
    return []


def _stated_crumbs(survey: Survey) -> list[Fields]:
    def position(crumb: Thing) -> float:
        return next((float(parse_price(found.value) or 0) for found in crumb.texts("position")), 0.0)

    trail = next(iter(survey.markup.objects("breadcrumblist")), Thing())
    return [
        {
            "name": first(crumb.texts("name", "item.name")),
            "link": first(map(survey.absolute, crumb.texts("item", "item.@id", "item.url"))),
        }
        for crumb in sorted(trail.parts("itemListElement"), key=position)[:_MOST_CRUMBS]
    ]


def pictures(survey: Survey, images: Iterable[HtmlElement]) -> dict[str, Fields]:
    """Return `mainImage` and `images`, from the markup and then from those `<img>` that are no decoration."""
    stated = list(survey.subject.texts("image", "image.url", "image.contentUrl"))
    tagged = [found for found in survey.markup.meta("og:image", "twitter:image") if not _is_decoration(found.value)]
    sources = (*(stated or tagged[:1]), *islice(_sources(survey, images), _MOST_IMAGES))
    found = distinct(url for url in map(survey.absolute, sources) if url.value)[:_MOST_IMAGES]
    return {"mainImage": first(found), "images": found}


def _is_decoration(names: str) -> bool:
    return bool(_NOT_A_PICTURE.search(names.lower().replace("_", " ")))


def _sources(survey: Survey, images: Iterable[HtmlElement]) -> Iterator[Found]:
    for image in images:
        name = next((name for name in _LAZY_SOURCES if image.get(name, "data:")[:5] not in ("data:", "")), None)
        sizes = (re.fullmatch(r"(\d{1,4})(?:px)?", image.get(side, "")) for side in ("width", "height"))
        is_small = any(size and int(size[1]) < _SMALLEST_IMAGE for size in sizes)
        if name and not is_small and not _is_decoration(f"{hints(image)} {image.get(name, '').rpartition('/')[2]}"):
            yield survey.attribute(image, name)
