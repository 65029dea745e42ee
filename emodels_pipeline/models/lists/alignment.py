"""Cutting each row's text into pieces, and aligning the pieces of all rows into named columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.models.lists.cells import CAPTION, Cell, is_emphasis
from emodels_pipeline.models.lists.listing import Column, Reading
from emodels_pipeline.models.lists.outline import REGIONS, UNSEEN, Outline

# Classes that name their text as well as a caption would.
_TELLING_CLASS = re.compile(
    r"\b(?:brand|vendor|sku|description|summary|excerpt|snippet|author|location|address|company|salary|rating|reviews"
    r"|category|availability|stock|tags?|phone|email)\b"
)
_PRESSED = REGIONS["control"] | REGIONS["link"]
_TITLED = REGIONS["link"] | REGIONS["heading"]
_LONGEST_CAPTION = 30
_SENTENCE, _PROSE = 60, 200
# A column that fewer of the rows have is an accident of one or two of them.
_LEAST_FILLED = 0.04
_MOST_REPEATS = 5
_LONGEST_SEPARATOR = 3
_CONFIDENCE = 0.9


class _Piece(NamedTuple):
    cell: Cell
    place: Slice
    text: str
    caption: str = ""


def aligned_columns(outline: Outline, cells: Sequence[Cell], size: int) -> list[Column]:
    rows = [list(_pieces(outline, list(of_row))) for _, of_row in groupby(cells, lambda cell: cell.row)]
    rows_with = Counter(text for pieces in rows for text in {piece.text for piece in pieces})
    fixed = {text for text, count in rows_with.items() if count >= max(2, 0.6 * size)}
    prefixes = Counter(caption[0] for pieces in rows for piece in pieces if (caption := CAPTION.match(piece.text)))
    captions = {prefix for prefix, count in prefixes.items() if count >= max(2, 0.2 * size)}
    by_key: dict[Hashable, dict[int, list[_Piece]]] = defaultdict(lambda: defaultdict(list))
    for pieces in rows:
        for piece in _captioned(outline, pieces, fixed, captions):
            key = piece.caption or (piece.cell.column, kind_of(outline, piece.cell.nodes, piece.text) == "price")
            by_key[key][piece.cell.row].append(piece)
    columns = [column for by_row in by_key.values() for column in _repeats_apart(by_row)]
    return [_column(outline, by_row) for by_row in columns if len(by_row) >= _LEAST_FILLED * size]


def kind_of(outline: Outline, nodes: range, text: str) -> str:
    """Return the type that a short text is all of, or `text`."""
    letters = sum(map(str.isalpha, text[:100]))
    if letters <= 6 and len(nodes) <= 4 and any(index in outline.amounts for index in nodes):
        return "price"
    if len(text) <= 40 and nodes.start in outline.dates:
        return "date"
    return "number" if NUMBER.fullmatch(text.strip("()#.")) else "text"


def _pieces(outline: Outline, cells: list[Cell]) -> Iterator[_Piece]:
    """Yield the largest cells that read as one phrase. An amount stays whole, though tags cut it."""
    done = 0
    amounts = {cell.place[0]: cell for cell in cells if cell.kind == "amount" and cell.place}
    for cell in cells:
        if cell.kind not in ("element", "node") or not cell.place or cell.place[0] < done:
            continue
        if len(cell.nodes) == 1 or _is_phrase(outline, cell) or _is_prose(outline, cell):
            amount = amounts.get(cell.place[0])
            place = max(cell.place, amount.place) if amount and amount.place else cell.place
            done, text = place[1], outline.document.text[slice(*place)]
            if any(map(str.isalnum, text)) and not outline.regions[cell.inner] & UNSEEN:
                yield _Piece(amount if amount and place != cell.place else cell, place, text)


def _is_phrase(outline: Outline, cell: Cell) -> bool:
    owners = [outline.owners[index] for index in cell.nodes]
    plain = [owner == cell.inner or is_emphasis(outline, owner) for owner in owners]
    if cell.inner not in owners or sum(index in outline.amounts for index in cell.nodes) > 1:
        return False
    if "\n" in cell.text:
        return all(plain) and outline.tags[cell.inner] == "p"
    nodes = outline.document.nodes
    own = sum(len(nodes[index].text) for index, is_plain in zip(cell.nodes, plain, strict=True) if is_plain)
    return own > 0.6 * len(cell.text) and cell.text.count(":") < 2


def _is_prose(outline: Outline, cell: Cell) -> bool:
    """Tell running text, with whatever links it has, from a block that only has some beside a title or a date."""
    if len(cell.text) < _PROSE or outline.regions[outline.owners[cell.nodes[0]]] & _TITLED:
        return False
    lines = cell.text.split("\n")
    lengths = (len(outline.document.nodes[index].text) for index in cell.nodes)
    in_sentences = sum(length for length in lengths if length > _SENTENCE)
    return min(len(lines[0]), len(lines[-1])) > _SENTENCE and in_sentences > 0.6 * len(cell.text)


def _captioned(outline: Outline, pieces: list[_Piece], fixed: set[str], prefixes: set[str]) -> Iterator[_Piece]:
    """Turn captions into the names of what follows them, and leave out buttons."""
    caption = ""
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        is_fixed = piece.text in fixed
        if is_fixed and outline.regions[piece.cell.inner] & _PRESSED and not _is_whole_row(outline, piece):
            caption = ""
        elif following and not caption and _is_caption(outline, piece, is_fixed):
            caption = piece.text.rstrip(" :：")
        elif not caption and (prefix := CAPTION.match(piece.text)) and prefix[0] in prefixes:
            place = piece.place[0] + prefix.end(), piece.place[1]
            yield _Piece(piece.cell, place, piece.text[prefix.end() :], prefix["caption"] or "author")
        else:
            yield piece._replace(caption="author" if CAPTION.fullmatch(f"{caption} ") else caption)
            caption = ""


def _is_whole_row(outline: Outline, piece: _Piece) -> bool:
    """Tell whether the link around a piece is a whole card, and so no button."""
    position = piece.cell.inner
    while outline.regions[outline.parents[position]] & _PRESSED:
        position = outline.parents[position]
    return len(outline.nodes[position]) > 2


def _is_caption(outline: Outline, piece: _Piece, is_fixed: bool) -> bool:
    if len(piece.text) > _LONGEST_CAPTION or not piece.text[0].isalpha():
        return False
    is_named = outline.tags[piece.cell.element] in ("dt", "th", "label") or "label" in outline.names[piece.cell.element]
    return piece.text.endswith((":", "：")) or bool(CAPTION.fullmatch(f"{piece.text} ")) or (is_fixed and is_named)


def _repeats_apart(by_row: dict[int, list[_Piece]]) -> list[dict[int, list[_Piece]]]:
    """Split pieces that share a path into columns, unless they are a row's tags or sizes, whose number varies."""
    counts = {len(pieces) for pieces in by_row.values()}
    are_runs = all(map(_are_side_by_side, by_row.values()))
    if len(counts) > (2 if are_runs else _MOST_REPEATS) or (are_runs and max(counts) > _MOST_REPEATS):
        return [by_row]
    return [
        {row: [pieces[repeat]] for row, pieces in by_row.items() if repeat < len(pieces)}
        for repeat in range(max(counts))
    ]


def _are_side_by_side(pieces: list[_Piece]) -> bool:
    return pieces[-1].place[1] - pieces[0].place[0] <= sum(len(piece.text) + _LONGEST_SEPARATOR for piece in pieces)


def _column(outline: Outline, by_row: dict[int, list[_Piece]]) -> Column:
    firsts = [pieces[0] for pieces in by_row.values()]
    cell = firsts[0].cell
    own = f"{outline.names[cell.inner]} {outline.names[cell.element]}"
    own += " heading" if outline.regions[cell.inner] & REGIONS["heading"] else ""
    kind = Counter(kind_of(outline, piece.cell.nodes, piece.text) for piece in firsts).most_common(1)[0][0]
    telling = _TELLING_CLASS.search(own)
    readings = {
        row: Reading([Mention(piece.text.replace("\n", " "), piece.place) for piece in pieces], _CONFIDENCE)
        for row, pieces in by_row.items()
    }
    name = firsts[0].caption or (telling[0] if telling else kind)
    return Column(name, readings, firsts[0].caption, own, f"{own} {outline.names[outline.parents[cell.element]]}")
