"""Reading what a page says of itself to machines: JSON-LD, microdata and RDFa, all into the form of JSON-LD."""

import json
import re
from html import unescape
from typing import Any, NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.document import Document

Item = dict[str, Any]

# Numbers stay as they are written, so that a price of 12.50 keeps its zero.
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str)
_OPENING = re.compile(r"\{|\[(?!CDATA)\s*\{")
_ENCODED_KEY = re.compile(r"[\s\[{]*&(?:quot|#0*34|#x0*22);")
# Mending is done in Python, and some faults make it search the rest of the block.
_LONGEST_MENDED = 30_000
_VALUE_ATTRIBUTES = {"a": "href", "link": "href", "img": "src", "time": "datetime", "data": "value", "meter": "value"}
_VOCABULARY = re.compile(r"^(?:schema:|https?://schema\.org/)")


class Syntax(NamedTuple):
    """The attributes that open an object, give its types and its id, and name a property."""

    scope: str
    types: str
    id: str
    property: str


MICRODATA = Syntax("itemscope", "itemtype", "itemid", "itemprop")
RDFA = Syntax("typeof", "typeof", "resource", "property")


def json_ld_items(document: Document) -> list[Item]:
    """Return the top-level objects of the page's JSON-LD. A block that cannot be mended is left out."""
    items = []
    for script in document.metadata["script"]:
        if "ld+json" in script.get("type", "").lower():
            for item in (item for value in _decoded(script.text or "") for item in _objects(value)):
                items += _objects(item["@graph"]) if "@graph" in item else [item]
    return items


def _decoded(block: str) -> list[object]:
    """Return the values of a block. It should have one, but templates also set several side by side."""
    opening = _OPENING.search(block)
    if opening and _ENCODED_KEY.match(block, opening.start()):
        opening = _OPENING.search(block := unescape(block))
    values: list[object] = []
    while opening:
        try:
            value, end = _DECODER.raw_decode(block, opening.start())
        except RecursionError:
            break
        except ValueError:
            return [*values, _mended(block[opening.start() :])]
        values.append(value)
        opening = _OPENING.search(block, end)
    return values


def _mended(block: str) -> object:
    from json_repair import repair_json

    if "@type" not in block or len(block) > _LONGEST_MENDED:
        return None
    try:
        return _DECODER.decode(repair_json(block, skip_json_loads=True))
    except (ValueError, RecursionError):
        return None


def _objects(value: object) -> list[Item]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def attribute_items(document: Document, syntax: Syntax) -> list[Item]:
    """Return the top-level objects that the page's tags declare in one syntax."""
    items: list[Item] = []
    scopes: dict[HtmlElement, Item] = {}
    # This query is several times faster than the next, and most pages fail it.
    if not document.tree.xpath(f"boolean(//@{syntax.scope})"):
        return items
    for element in document.tree.xpath(f"//*[@{syntax.scope} or @{syntax.property}]"):
        owner = next((scopes[ancestor] for ancestor in element.iterancestors() if ancestor in scopes), None)
        names = element.get(syntax.property, "").split() if owner is not None else []
        if element.get(syntax.scope) is not None:
            scopes[element] = _new_item(element, syntax)
            items += [] if names else [scopes[element]]
        for name in names:
            value = scopes.get(element) or _property_value(document, element)
            _add(owner or {}, _VOCABULARY.sub("", name), value)
    return items


def _new_item(element: HtmlElement, syntax: Syntax) -> Item:
    item: Item = {"@type": element.get(syntax.types, "").split()}
    if identity := element.get(syntax.id):
        item["@id"] = identity
    return item


def _add(item: Item, name: str, value: object) -> None:
    if isinstance(item.get(name), list):
        item[name].append(value)
    else:
        item[name] = [item[name], value] if name in item else value


def _property_value(document: Document, element: HtmlElement) -> str:
    if value := element.get("content") or element.get(_VALUE_ATTRIBUTES.get(str(element.tag), "resource")):
        return value
    nodes = document.nodes_in(element)
    return document.text[slice(*document.text_slice(nodes))] if nodes else ""
