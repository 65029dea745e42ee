"""What a page's markup and scripts say of its product, and of the variant that its address names."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qsl

from emodels_pipeline.document.javascript import Tree, read_json
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.scripts import Script, Steps, scripts, walk
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.subject import likeness, name_of
from emodels_pipeline.fields.layout import PRODUCT, Layout, once_per_page

_NAME_KEYS = ("name", "title", "productName", "product_name", "item_name", "displayName")
_PRODUCT_KEY = re.compile(r"(?:^|\.)(?:current|selected)?_?product_?(?:json|data|details?|info)?$", re.IGNORECASE)
_VARIANTS = ("variants.nodes", "variants.edges.node", "variants", "variations")
_SAME_NAME = 0.8
_MOST_RECORDS = 6


class ProductData(NamedTuple):
    """`products` describe the page's product, the most specific first. `variants` are all that it comes in.

    `offers` are those of the variant that the address names, if it names one.
    """

    products: list[Node]
    offers: list[Node]
    variants: list[Node]
    all_offers: Sequence[Node] = ()

    def texts(self, *routes: str) -> Iterator[Mention]:
        return (mention for product in self.products for mention in product.texts(*routes))

    def offer_texts(self, *routes: str) -> Iterator[Mention]:
        return (mention for offer in self.offers for mention in offer.texts(*routes))


@once_per_page
def in_markup(layout: Layout) -> ProductData:
    subject = layout.subject(PRODUCT)
    group = next(subject.parts("isVariantOf"), subject)
    variants = [*group.parts("hasVariant")] or [n for n in layout.markup.objects(*PRODUCT) if _is_variant(n, group)]
    chosen = next(iter(_addressed(variants, layout.document.url, "url", "offers.url", "@id")), None)
    products = {node.path: node for node in (chosen or subject, group) if node}.values()
    offered = [chosen] if chosen else [subject, *variants]
    offers = [offer for node in offered for route in ("offers", "offers.offers") for offer in node.parts(route)]
    if not subject and (loose := layout.markup.objects("offer")):
        offers = loose if len(loose) == 1 else [offer for offer in [layout.subject(("offer",))] if name_of(offer)]
    offers = [offer for offer in offers if not offer_has(offer, "itemCondition", "used|refurbished|damaged")] or offers
    addressed = _addressed(offers, layout.document.url, "url")
    # Where offers stand for the variants, they have the variants' codes.
    coded = [offer for offer in addressed[:1] if any(offer.parts("sku")) and len(offers) > 1 and not chosen]
    return ProductData([*coded, *products], addressed or offers, variants, offers)


def _is_variant(node: Node, group: Node) -> bool:
    keys = {key.value for key in group.texts("productGroupID")}
    is_linked = group.id and any(parent.id == group.id for parent in node.parts("isVariantOf"))
    return bool(is_linked) or any(key.value in keys for key in node.texts("inProductGroupWithID"))


def offer_has(offer: Node, route: str, pattern: str) -> bool:
    return any(re.search(pattern, text.value, re.IGNORECASE) for text in offer.texts(route))


def _query(url: str) -> set[tuple[str, str]]:
    return set(parse_qsl(url.partition("#")[0].partition("?")[2]))


def _addressed(nodes: list[Node], url: str, *routes: str, codes: tuple[str, ...] = ("sku",)) -> list[Node]:
    """Return the variants that the page's address names, if it tells them from the others.

    It may have more parameters than a variant's own, for tracking.
    """
    query, place = _query(url), _place(url)
    values = {value for _, value in query}
    ways: list[Callable[[Node], bool]] = [
        lambda node: any((own := _query(link.value)) and own <= query for link in node.texts(*routes)),
        lambda node: any(code.value in values for code in node.texts(*codes)),
        lambda node: any(_place(link.value) == place and not _query(link.value) for link in node.texts(*routes)),
    ]
    return next((named for way in ways if 0 < len(named := list(filter(way, nodes))) < max(len(nodes), 2)), [])


def _place(url: str) -> tuple[str, str]:
    """Return an address's path and fragment."""
    rest, _, fragment = url.partition("#")
    return re.sub(r"^(?:\w+:)?//[^/]*|/?(?:\?.*)?$", "", rest), fragment


@once_per_page
def in_scripts(layout: Layout) -> ProductData:
    """Return the objects in scripts that bear the page's title, or that are its one `product`."""
    records = list(islice(_records(layout), _MOST_RECORDS))
    variants = next(filter(None, ([*record.parts(key)] for record in records for key in _VARIANTS)), [])
    chosen = _addressed(variants, layout.document.url, codes=("id", "variantId", "sku"))[:1]
    return ProductData([*chosen, *records], chosen or [*records, *variants], variants)


def scripts_mention(layout: Layout, *keys: str) -> bool:
    """Tell whether the scripts are worth reading for some keys."""
    texts = [script.text or "" for script in layout.document.metadata["script"]]
    return any(key in text for text in texts for key in keys)


def script_variants(layout: Layout) -> list[Node]:
    """Return the variants in the page's scripts, or those that the cart's form carries as JSON in an attribute."""
    for form in layout.table.elements_of(layout.table.tagged("form") & ~layout.is_aside):
        for name, value in form.items():
            if re.search("varia(?:nt|tion)s", name) and (parsed := read_json(value)):
                return list(Node({"variants": parsed[0]}, layout.attribute(form, name).path or "").parts("variants"))
    return in_scripts(layout).variants if scripts_mention(layout, "variants", "variations") else []


@once_per_page
def script_objects(layout: Layout) -> list[tuple[Script, Steps, dict[str, Tree]]]:
    # JSON escapes no word in ASCII, so a script without this one is not about the page's item.
    word = max(re.findall(r"[A-Za-z]{4,}", layout.title), key=len, default="") if layout.heading else ""
    found = () if layout.visible_only else scripts(layout.document, mentioning=word)
    return [(script, steps, tree) for script, steps, tree in walk(found, leaves=False) if isinstance(tree, dict)]


def _records(layout: Layout) -> Iterator[Node]:
    has_title = layout.heading or (layout.title and not layout.is_site_name(layout.title, 0.5))
    for script, steps, tree in script_objects(layout):
        if len(tree) < 3:
            continue
        name = next((tree[key] for key in _NAME_KEYS if isinstance(tree.get(key), str)), "")
        fit = likeness(str(name), layout.title) if name and has_title else None
        is_only = all(isinstance(step, str) for step in steps) and _PRODUCT_KEY.search(str((script.name, *steps)[-1]))
        is_titled = fit and fit >= _SAME_NAME and "variants" not in steps and "@type" not in tree
        if is_titled or (is_only and (fit is None or fit > 0.3)):
            yield Node(tree, script.path(steps))
