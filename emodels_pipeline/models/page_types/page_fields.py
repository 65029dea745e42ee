"""The fields that pages of every type have: language, breadcrumbs, canonical URL and pictures."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.document.images import image_source
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.models.page_types.item import Parts, distinct, first

_CRUMBS_HINT = re.compile(r"bread ?crumb|crumbs|ariane")
_NOT_A_PICTURE = re.compile(
    r"\b(?:logos?|icons?|avatar|sprite|spinner|loader|loading|placeholder|pixel|badge|flag)\b|\.svg\b"
)
_MOST_CRUMBS = 12
_MOST_IMAGES = 50
_SMALLEST_IMAGE = 50


def canonical_url(layout: Layout) -> Mention | None:
    links = (link for link in layout.document.tree.iter("link") if "canonical" in link.get("rel", "").lower().split())
    return first(layout.absolute(layout.attribute(link, "href")) for link in links)


def breadcrumbs(layout: Layout) -> list[Parts]:
    shown = _shown_crumbs(layout)
    return shown if len(shown) > 1 else _stated_crumbs(layout) or shown


def _shown_crumbs(layout: Layout) -> list[Parts]:
    document = layout.document
    hinted = set(layout.named(_CRUMBS_HINT))
    for trail in document.tree.iter("nav", "ol", "ul", "div", "p", "span", "section"):
        named = trail in hinted or _CRUMBS_HINT.search(trail.get("aria-label", "").lower())
        if named and 0 < len(document.nodes_in(trail)) <= 3 * _MOST_CRUMBS and trail.find(".//a") is not None:
            crumbs: dict[object, Parts] = {}
            for node in (document.nodes[index] for index in document.nodes_in(trail)):
                link = next((e for e in layout.surroundings(node.element, 4) if e.tag == "a"), None)
                if link is not None:
                    crumbs[link] = {
                        "name": layout.text_of(link),
                        "link": layout.absolute(layout.attribute(link, "href")),
                    }
                elif crumbs and (name := re.search(r"[^\s>›»/|·→\\].*(?<![\s>›»/|·→\\])", node.text)):
                    crumbs[node] = {"name": layout.shown(node.offset + name.start(), node.offset + name.end())}
            return list(crumbs.values())[:_MOST_CRUMBS]
    return []


def _stated_crumbs(layout: Layout) -> list[Parts]:
    def position(crumb: Node) -> float:
        return next((float(parse_price(mention.value) or 0) for mention in crumb.texts("position")), 0.0)

    trail = next(iter(layout.markup.objects("breadcrumblist")), Node())
    return [
        {
            "name": first(crumb.texts("name", "item.name")),
            "link": first(map(layout.absolute, crumb.texts("item", "item.@id", "item.url"))),
        }
        for crumb in sorted(trail.parts("itemListElement"), key=position)[:_MOST_CRUMBS]
    ]


def pictures(layout: Layout, subject: Node, images: Iterable[HtmlElement]) -> dict[str, Parts]:
    """Return `mainImage` and `images`, from the markup and then from those `<img>` that are no decoration."""
    stated = list(subject.texts("image", "image.url", "image.contentUrl"))
    tagged = [
        mention for mention in layout.markup.meta("og:image", "twitter:image") if not _is_decoration(mention.value)
    ]
    sources = (*(stated or tagged[:1]), *islice(_sources(layout, images), _MOST_IMAGES))
    mention = distinct(url for url in map(layout.absolute, sources) if url.value)[:_MOST_IMAGES]
    return {"mainImage": first(mention), "images": mention}


def _is_decoration(names: str) -> bool:
    return bool(_NOT_A_PICTURE.search(names.lower().replace("_", " ")))


def _sources(layout: Layout, images: Iterable[HtmlElement]) -> Iterator[Mention]:
    for image in images:
        source = image_source(image)
        sizes = (re.fullmatch(r"(\d{1,4})(?:px)?", image.get(side, "")) for side in ("width", "height"))
        is_small = any(size and int(size[1]) < _SMALLEST_IMAGE for size in sizes)
        if source and not is_small and not _is_decoration(f"{hints(image)} {source.address.rpartition('/')[2]}"):
            yield layout.attribute(source.holder, source.attribute).meaning(source.address)
