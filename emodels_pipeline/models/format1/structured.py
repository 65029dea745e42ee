"""What a page says of itself to machines: JSON-LD, microdata and meta tags."""

import json
import re
from collections.abc import Iterator
from html import unescape
from typing import Any, Literal, NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.document import Document

Source = Literal["json-ld", "microdata", "meta"]

_MAX_DEPTH = 12
# Numbers stay as they are written, so that a price of 12.50 keeps its zero.
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_VALUE_ATTRIBUTES = {"a": "href", "link": "href", "img": "src", "time": "datetime", "data": "value", "meter": "value"}


class Datum(NamedTuple):
    """One value. `path` locates it on this page; `key` names it on any, as `Product.offers.price` or `og:title`."""

    path: str
    key: str
    text: str
    source: Source


def types_of(item: dict[str, Any]) -> list[str]:
    """Return an object's types without their vocabulary, as `Product`."""
    declared = item.get("@type", [])
    names = declared if isinstance(declared, list) else [declared]
    return [re.split(r"[/:#]", name)[-1] for name in names if isinstance(name, str)]


def plain_text(markup: str) -> str:
    """Return a value without the tags and entities that sites leave in it."""
    return " ".join(unescape(_TAG.sub(" ", unescape(markup))).split()).encode(errors="replace").decode()


def structured_values(document: Document) -> list[Datum]:
    """Return every value in the page's meta tags, JSON-LD and microdata."""
    values = [
        Datum(f"meta[{name}]", name.lower(), text, "meta")
        for element in document.tree.iter("meta")
        if (name := element.get("property") or element.get("name")) and (text := plain_text(element.get("content", "")))
    ]
    return [*values, *json_ld_values(document), *_values(_microdata(document), "microdata")]


def json_ld_values(document: Document) -> list[Datum]:
    """Return the JSON-LD's values alone, which needs no rendering of the page."""
    return list(_values(_json_ld(document), "json-ld"))


def _values(objects: list[dict[str, Any]], source: Source) -> Iterator[Datum]:
    for index, item in enumerate(objects):
        kind = next(iter(types_of(item)), "Thing")
        yield from (Datum(*value, source) for value in _flatten(item, f"{source}[{index}]", kind, 0))


def _flatten(value: object, path: str, key: str, depth: int) -> Iterator[tuple[str, str, str]]:
    if isinstance(value, str):
        if text := plain_text(value):
            yield path, key, text
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        for name, part in value.items():
            if not name.startswith("@"):
                name = plain_text(name)
                yield from _flatten(part, f"{path}.{name}", f"{key}.{name}", depth + 1)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        for index, part in enumerate(value):
            yield from _flatten(part, f"{path}[{index}]", key, depth + 1)


def _json_ld(document: Document) -> list[dict[str, Any]]:
    objects = []
    for script in document.tree.iter("script"):
        text = script.text or ""
        if "ld+json" in script.get("type", "").lower() and (opening := re.search(r"\{|\[(?!CDATA)\s*\{", text)):
            try:
                block, _ = _DECODER.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            for item in _objects(block):
                objects += _objects(item["@graph"]) if "@graph" in item else [item]
    return objects


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _microdata(document: Document) -> list[dict[str, Any]]:
    objects: list[dict[str, Any]] = []
    scopes: dict[HtmlElement, dict[str, Any]] = {}
    for element in document.tree.xpath("//*[@itemscope or @itemprop]"):
        owner = next((scopes[ancestor] for ancestor in element.iterancestors() if ancestor in scopes), None)
        names = element.get("itemprop", "").split() if owner is not None else []
        if element.get("itemscope") is not None:
            scopes[element] = {"@type": element.get("itemtype", "").rpartition("/")[2]}
            objects += [] if names else [scopes[element]]
        for name in names:
            _add(owner or {}, name, scopes.get(element) or _property_value(document, element))
    return objects


def _add(item: dict[str, Any], name: str, value: object) -> None:
    if isinstance(item.get(name), list):
        item[name].append(value)
    else:
        item[name] = [item[name], value] if name in item else value


def _property_value(document: Document, element: HtmlElement) -> str:
    if value := element.get("content") or element.get(_VALUE_ATTRIBUTES.get(str(element.tag), "content")):
        return value
    nodes = document.nodes_in(element)
    return document.text[slice(*document.text_slice(nodes))] if nodes else ""
