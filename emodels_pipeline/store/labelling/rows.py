"""What several items of one class on one page are: a list's records, or one thing and its variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urldefrag

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.store.labelling.places import PagePlaces, ValuePlace
from emodels_pipeline.store.labelling.values import Fields, FieldValue, ValuePart, parts_of

# A value with more places than this does not tell which row is its item's.
_RARE = 12
_NAME = re.compile(r"(product|item)?[_ ]?(name|title)|product|headline", re.IGNORECASE)
_CONTEXT = re.compile(r"categor|collection|section|department|tag|topic|thread|query|search|list|page", re.IGNORECASE)


def arrange(items: Sequence[Fields], places: PagePlaces) -> tuple[dict[int, Fields], bool]:
    """Return the items that label a page, by index, and whether they are a list. Those with no row are left out."""
    if len(items) == 1:
        return {0: items[0]}, False
    rows = _find_rows(items, places)
    headed = [index for index, fields in enumerate(items) if has_heading(fields)]
    if len(headed) == 1 and not _is_like_others(headed[0], rows):
        # The others are its variants, or cards of related items.
        return {headed[0]: items[headed[0]]}, False
    if _are_variants(items, rows, places):
        return {0: _merged(items)}, False
    return dict(_confined(items, rows, places)), True


def has_heading(fields: Fields) -> bool:
    return any(place.is_heading for part in parts_of(fields) for place in part.places)


def _is_like_others(index: int, rows: dict[int, HtmlElement]) -> bool:
    looks = Counter((row.getparent(), row.tag, row.get("class")) for row in rows.values())
    return index in rows and looks[rows[index].getparent(), rows[index].tag, rows[index].get("class")] > 2


def _lineage(element: HtmlElement) -> list[HtmlElement]:
    return [element, *element.iterancestors()]


def _find_rows(items: Sequence[Fields], places: PagePlaces) -> dict[int, HtmlElement]:
    """Give items an element each, such that those elements have the same tags above them and hold the most values."""
    covers: dict[int, Counter[HtmlElement]] = {}
    for index, fields in enumerate(items):
        covers[index] = Counter()
        for part in (part for part in parts_of(fields) if len(part.places) <= _RARE):
            elements = (places.elements[place] for place in part.places if place in places.elements)
            covers[index].update(dict.fromkeys((above for element in elements for above in _lineage(element)), 1))
    rows: dict[int, HtmlElement] = {}
    # Some rows stand apart from the others, as featured items, a thread's first post and nested replies do.
    while found := _best_rows(covers, least=1 if rows else 2):
        rows |= found
        taken = {above for row in found.values() for above in _lineage(row)}
        covers = {
            index: Counter({element: count for element, count in cover.items() if element not in taken})
            for index, cover in covers.items()
            if index not in found
        }
    return rows


def _best_rows(covers: dict[int, Counter[HtmlElement]], least: int) -> dict[int, HtmlElement]:
    paths: dict[HtmlElement, tuple[object, ...]] = {}
    owners: dict[tuple[object, ...], dict[HtmlElement, int]] = defaultdict(dict)
    for index, cover in covers.items():
        done = set()
        for element, _ in cover.most_common():
            if element not in paths:
                paths[element] = tuple(above.tag for above in _lineage(element))
            if (path := paths[element]) not in done and element not in owners[path]:
                done.add(path)
                owners[path][element] = index

    def merit(path: tuple[object, ...]) -> tuple[int, int]:
        return sum(covers[index][element] for element, index in owners[path].items()), -len(path)

    best = max((path for path in owners if len(owners[path]) >= least), key=merit, default=())
    return {index: element for element, index in owners[best].items()}


def _are_variants(items: Sequence[Fields], rows: dict[int, HtmlElement], places: PagePlaces) -> bool:
    shared = _shared(items)
    name = next((name for name in items[0] if _NAME.fullmatch(name)), None)
    if name in shared and any(part.places for part in items[0][name].parts):
        return True
    if not rows:
        return not any(len(_visible_values(items, name)) > 1 for name in items[0]) and has_heading(items[0])
    if _lead_to_own_pages(rows):
        return False
    if name:
        heading = fold(places.heading)
        names = (fold(str(fields[name].label)) if name in fields else "" for fields in items)
        return bool(heading) and all(text.startswith(heading) for text in names)
    return has_heading({name: items[0][name] for name in shared if not _CONTEXT.search(name)})


def _shared(items: Sequence[Fields]) -> set[str]:
    return {
        name
        for name, value in items[0].items()
        if all(name in fields and fields[name].label == value.label for fields in items)
    }


def _lead_to_own_pages(rows: dict[int, HtmlElement]) -> bool:
    """Variants link to one page, if to any, and differ in its query."""
    links = (link.get("href", "") for row in rows.values() for link in row.iter("a"))
    return 2 * len({urldefrag(link).url.partition("?variant")[0] for link in links}) > max(len(rows), 2)


def _visible_values(items: Sequence[Fields], name: str) -> list[FieldValue]:
    values = (fields[name] for fields in items if name in fields)
    shown = (value for value in values if any(place.is_visible for part in value.parts for place in part.places))
    return list({repr(value.label): value for value in shown}.values())


def _merged(items: Sequence[Fields]) -> Fields:
    """Keep what all variants share and, where they differ, the value that the page shows if it shows only one."""
    shared, merged = _shared(items), {}
    for name in dict.fromkeys(name for fields in items for name in fields):
        if name in shared:
            merged[name] = items[0][name]
        elif len(shown := _visible_values(items, name)) == 1:
            merged[name] = shown[0]
    return merged


def _confined(
    items: Sequence[Fields], rows: dict[int, HtmlElement], places: PagePlaces
) -> Iterator[tuple[int, Fields]]:
    """Yield the items that have a row, in the page's order, each with only the places that are its own."""
    order = {element: number for number, element in enumerate(places.document.tree.iter("*"))}
    indexes = sorted(rows, key=lambda index: order[rows[index]])
    # A nested row comes after the one around it, and takes its own elements from it.
    owners = {below: index for index in indexes for below in rows[index].iter("*")}
    starts = [-1, *(order[rows[index]] for index in indexes), len(order)]
    shared = _shared(items)

    def own_places(part: ValuePart, number: int, name: str) -> list[ValuePlace]:
        located = [(place, places.elements[place]) for place in part.places if place in places.elements]
        if inside := [place for place, element in located if owners.get(element) == indexes[number]]:
            return inside
        if name in shared:
            return []
        # A record may be spread over siblings, as a `dt` and its `dd` are. A script's data is no row's.
        free = [(place, order[element]) for place, element in located if element not in owners]
        after = [place for place, at in free if starts[number + 1] < at < starts[number + 2]]
        before = [place for place, at in free if starts[number] < at < starts[number + 1]]
        return after[:1] or before[-1:] or [place for place in part.places if place not in places.elements]

    for number, index in enumerate(indexes):
        fields = {}
        for name, value in items[index].items():
            parts = [replace(part, places=own_places(part, number, name)) for part in value.parts]
            fields[name] = value if value.is_selected else replace(value, parts=parts)
        yield index, fields
