"""The fields that pages of every type have: language, breadcrumbs, canonical URL and pictures."""

import re
from collections.abc import Iterable
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.pictures import shown_pictures, stated_pictures
from emodels_pipeline.models.page_types.item import Parts, distinct, first

_CRUMBS_LABEL = re.compile("crumb|ariane")
_MOST_CRUMBS = 12
_MOST_IMAGES = 50


def canonical_url(layout: Layout) -> Mention | None:
    links = (link for link in layout.document.metadata["link"] if "canonical" in link.get("rel", "").lower().split())
    return first(layout.absolute(layout.attribute(link, "href")) for link in links)


def breadcrumbs(layout: Layout) -> list[Parts]:
    shown = _shown_crumbs(layout)
    return shown if len(shown) > 1 else _stated_crumbs(layout) or shown


def _shown_crumbs(layout: Layout) -> list[Parts]:
    document = layout.document
    table = layout.table
    is_trail = (table.sizes > 0) & (table.sizes <= 3 * _MOST_CRUMBS) & (table.holding(table.tagged("a")) > 0)
    is_named = table.marked("breadcrumbs")
    for trail in table.elements_of(is_trail & (is_named | table.tagged("nav", "ol")) & ~table.tagged("a", "li")):
        if is_named[table.rows[trail]] or _CRUMBS_LABEL.search(trail.get("aria-label", "").lower()):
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
    stated = stated_pictures(layout, subject)
    shown = (address for _, address in islice(shown_pictures(layout, images), _MOST_IMAGES))
    addresses = distinct((*(stated["markup"] or stated["meta"][:1]), *shown))[:_MOST_IMAGES]
    return {"mainImage": first(addresses), "images": addresses}
