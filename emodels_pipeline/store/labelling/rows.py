"""What several items of one class on one page are: a list's records, or one thing and its variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import urldefrag

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.nodes import lineage
from emodels_pipeline.document.table import NodeTable
from emodels_pipeline.store.labelling.places import ValuePlace
from emodels_pipeline.store.labelling.values import Fields, FieldValue, ValuePart, parts_of

# A value with more places than this does not tell which row is its item's.
_RARE = 12
_NAME = re.compile(r"(product|item)?[_ ]?(name|title)|product|headline", re.IGNORECASE)
_CONTEXT = re.compile(r"categor|collection|section|department|tag|topic|thread|query|search|list|page", re.IGNORECASE)


def arrange(items: Sequence[Fields], table: NodeTable) -> tuple[dict[int, Fields], bool]:
    """Return the items that label a page, by index, and whether they are a list. Those with no row are left out."""
    if len(items) == 1:
        return {0: items[0]}, False
    rows = _find_rows(items, table)
    headed = [index for index, fields in enumerate(items) if has_heading(fields)]
    looks = {at: (table.parents[row], table.tags[row], table.names[row]) for at, row in rows.items()}
    if len(headed) == 1 and sum(look == looks.get(headed[0]) for look in looks.values()) <= 2:
        # The others are its variants, or cards of related items.
        return {headed[0]: items[headed[0]]}, False
    if _are_variants(items, rows, table):
        return {0: _merged(items)}, False
    return dict(_confined(items, rows, table)), True


def has_heading(fields: Fields) -> bool:
    return any(place.is_heading for part in parts_of(fields) for place in part.places)


def _find_rows(items: Sequence[Fields], table: NodeTable) -> dict[int, int]:
    """Give items an element each, such that those elements have the same tags above them and hold the most values."""
    covers = {index: Counter[int]() for index in range(len(items))}
    for index, fields in enumerate(items):
        for part in parts_of(fields):
            own = [place.row for place in part.places if place.row is not None and len(part.places) <= _RARE]
            covers[index].update(dict.fromkeys((above for row in own for above in _lineage(row, table)), 1))
    rows: dict[int, int] = {}
    paths = table.paths(table.tag_ids).tolist()
    # Some rows stand apart from the others, as featured items, a thread's first post and nested replies do.
    while True:
        owners: dict[int, dict[int, int]] = defaultdict(dict)
        used = {above for row in rows.values() for above in _lineage(row, table)}
        for index, cover in covers.items():
            for row, _ in cover.most_common() if index not in rows else ():
                if row not in used:
                    used.add(owners[paths[row]].setdefault(index, row))
        if not (options := [own for own in owners.values() if len(own) >= (1 if rows else 2)]):
            return rows
        held = [(sum(covers[at][row] for at, row in own.items()), -table.depths[min(own.values())]) for own in options]
        rows |= options[held.index(max(held))]


def _lineage(row: int, table: NodeTable) -> Iterator[int]:
    return (table.rows[element] for element in lineage(table.elements[row]))


def _are_variants(items: Sequence[Fields], rows: dict[int, int], table: NodeTable) -> bool:
    shared = _shared(items)
    name = next((name for name in items[0] if _NAME.fullmatch(name)), None)
    if name in shared and any(part.places for part in items[0][name].parts):
        return True
    if not rows:
        return not any(len(_visible_values(items, name)) > 1 for name in items[0]) and has_heading(items[0])
    # Variants link to one page, if to any, and differ in its query.
    links = (link.get("href", "") for row in rows.values() for link in table.elements[row].iter("a"))
    if 2 * len({urldefrag(link).url.partition("?variant")[0] for link in links}) > max(len(rows), 2):
        return False
    if name:
        headings = (fold(table.text_of(row)) for row, tag in enumerate(table.tags) if tag == "h1")
        heading = next(filter(None, headings), "")
        names = (fold(str(fields[name].label)) if name in fields else "" for fields in items)
        return bool(heading) and all(text.startswith(heading) for text in names)
    return has_heading({name: items[0][name] for name in shared if not _CONTEXT.search(name)})


def _shared(items: Sequence[Fields]) -> set[str]:
    labels = [{name: value.label for name, value in fields.items()} for fields in items]
    return {name for name, label in labels[0].items() if all(own.get(name, ()) == label for own in labels)}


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


def _confined(items: Sequence[Fields], rows: dict[int, int], table: NodeTable) -> Iterator[tuple[int, Fields]]:
    """Yield the items that have a row, in the page's order, each with only the places that are its own."""
    owners, shared = table.nearest(table.mask_of(rows.values())), _shared(items)
    starts = [-1, *sorted(rows.values()), len(table)]

    def own_places(part: ValuePart, name: str, previous: int, row: int, following: int) -> list[ValuePlace]:
        located = {place: place.row for place in part.places if place.row is not None}
        if (inside := [place for place, at in located.items() if owners[at] == row]) or name in shared:
            return inside
        # A record may be spread over siblings, as a `dt` and its `dd` are. A script's data is no row's.
        after = [place for place, at in located.items() if not owners[at] and row < at < following]
        before = [place for place, at in located.items() if not owners[at] and previous < at < row]
        return after[:1] or before[-1:] or [place for place in part.places if place.row is None]

    for number, index in enumerate(sorted(rows, key=rows.__getitem__)):
        fields = {}
        for name, value in items[index].items():
            parts = [part._replace(places=own_places(part, name, *starts[number : number + 3])) for part in value.parts]
            fields[name] = value if value.is_selected else value._replace(parts=parts)
        yield index, fields
