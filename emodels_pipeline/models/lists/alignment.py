"""Cutting each row's text into phrases, and aligning the phrases of all rows into named columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Mask
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.document.vocabulary import KINDS
from emodels_pipeline.models.lists.cells import CAPTION, Cell, CellTable
from emodels_pipeline.models.lists.listing import ListColumn, RowValue
from emodels_pipeline.models.lists.page import ListPage

# Classes that name their text as well as a caption would.
_TELLING_CLASS = re.compile(
    r"\b(?:brand|vendor|sku|description|summary|excerpt|snippet|author|location|address|company|salary|rating|reviews"
    r"|category|availability|stock|tags?|phone|email)\b"
)
_LONGEST_CAPTION = 30
_SENTENCE, _PROSE = 60, 200
# A column that fewer of the rows have is an accident of one or two of them.
_LEAST_FILLED = 0.04
_MOST_REPEATS = 5
_LONGEST_SEPARATOR = 3
_CONFIDENCE = 0.9


class _Phrase(NamedTuple):
    """`prefix` is a caption at the start of its text, and `kind` the type that all of it has."""

    cell: Cell
    column: int
    start: int
    end: int
    text: str
    kind: str
    prefix: re.Match[str] | None
    caption: str = ""


def aligned_columns(cells: CellTable) -> list[ListColumn]:
    page, size, every = cells.page, len(cells.rows), list(_phrases(cells))
    rows_with = Counter(text for _, text in {(phrase.cell.row, phrase.text) for phrase in every})
    fixed = {text for text, count in rows_with.items() if count >= max(2, 0.6 * size)}
    prefixes = Counter(phrase.prefix[0] for phrase in every if phrase.prefix)
    captions = {prefix for prefix, count in prefixes.items() if count >= max(2, 0.2 * size)}
    is_button = _buttons(page)
    by_key: dict[Hashable, dict[int, list[_Phrase]]] = defaultdict(lambda: defaultdict(list))
    for row, phrases in groupby(every, lambda phrase: phrase.cell.row):
        for phrase in _captioned(page, list(phrases), fixed, captions, is_button):
            by_key[phrase.caption or (phrase.column, phrase.kind == "price")][row].append(phrase)
    columns = [column for by_row in by_key.values() for column in _repeats_apart(by_row)]
    return [_column(page, by_row) for by_row in columns if len(by_row) >= _LEAST_FILLED * size]


def kind_of(page: ListPage, nodes: range, text: str) -> str:
    """Return the type that a short text is all of, or `text`."""
    if len(nodes) <= 4 and not page.amounts.keys().isdisjoint(nodes) and sum(map(str.isalpha, text[:100])) <= 6:
        return "price"
    if len(text) <= 40 and nodes.start in page.dates:
        return "date"
    return "number" if NUMBER.fullmatch(text.strip("()#.")) else "text"


def _phrases(cells: CellTable) -> Iterator[_Phrase]:
    """Yield the largest cells that read as one phrase. An amount stays whole, though tags cut it."""
    page, done = cells.page, 0
    is_seen = page.hiders[cells.inner] <= cells.rows.start[cells.row]
    amounts = {cell.place[0]: cell for cell in cells.each("amount") if cell.place}
    for index in np.flatnonzero(cells.of_kind("element", "node") & _reads_as_one(cells) & is_seen).tolist():
        cell = cells.all[index]
        if cell.place and cell.place[0] >= done:
            amount = amounts.get(cell.place[0], cell)
            cell = amount if amount.place and amount.place > cell.place else cell
            seen = cells.mention(cell)
            if cell.place and seen.place and any(map(str.isalnum, text := seen.text or seen.value)):
                done, kind = cell.place[1], kind_of(page, range(cell.first, cell.stop), text)
                yield _Phrase(cell, cells.column[index], *seen.place, text, kind, CAPTION.match(text))


def _reads_as_one(cells: CellTable) -> Mask:
    """Tell which cells are one text, a sentence with some emphasis, or running text with whatever links it has."""
    page, table, inner = cells.page, cells.page.table, cells.inner
    is_stressed, last = page.is_emphasis[table.owners], len(table.owners) - 1
    own = np.bincount(table.owners, table.lengths * ~is_stressed, len(table))
    plain = (own + table.totals(table.lengths * is_stressed))[inner]
    lines = table.node_lines[np.minimum(cells.first, last)], table.node_lines[cells.stop - 1]
    is_paragraph = table.tagged("p")[inner] & (plain == table.totals(table.lengths)[inner])
    has_one_caption = table.totals([text.count(":") for text in page.texts])[inner] < 2
    is_phrase = np.where(lines[0] < lines[1], is_paragraph, (plain > 0.6 * cells.length) & has_one_caption)
    is_phrase &= table.mask_of(table.owners)[inner] & (table.totals(page.has_amount)[inner] <= 1)
    # A block that only has some running text, beside a title or a date, has short lines at its ends.
    is_prose = table.totals(table.lengths * (table.lengths > _SENTENCE))[inner] > 0.6 * cells.length
    is_prose &= (cells.length >= _PROSE) & ~page.nodes_inside("link", "heading")[np.minimum(cells.first, last)]
    is_prose &= (table.line_ends - table.line_starts)[np.array(lines)].min(0) > _SENTENCE
    return np.asarray((cells.stop - cells.first == 1) | is_phrase | is_prose)


def _buttons(page: ListPage) -> Mask:
    """Tell which elements lie in a control or a link that has few texts, and so is no whole card."""
    is_pressed = page.inside("control", "link")
    return is_pressed & (page.table.sizes[page.table.nearest(~is_pressed[page.table.parents])] <= 2)


def _captioned(
    page: ListPage, phrases: list[_Phrase], fixed: set[str], prefixes: set[str], is_button: Mask
) -> Iterator[_Phrase]:
    """Turn captions into the names of what follows them, and leave out buttons."""
    caption = ""
    for phrase in phrases:
        is_fixed, prefix = phrase.text in fixed, phrase.prefix
        if is_fixed and is_button[phrase.cell.inner]:
            caption = ""
        elif caption:
            yield phrase._replace(caption="author" if CAPTION.fullmatch(f"{caption} ") else caption)
            caption = ""
        elif phrase is not phrases[-1] and _is_caption(page, phrase, is_fixed):
            caption = phrase.text.rstrip(" :：")
        elif prefix and prefix[0] in prefixes:
            start, text = phrase.start + prefix.end(), phrase.text[prefix.end() :]
            yield phrase._replace(start=start, text=text, caption=prefix["caption"] or "author")
        else:
            yield phrase


def _is_caption(page: ListPage, phrase: _Phrase, is_fixed: bool) -> bool:
    text, element = phrase.text, phrase.cell.element
    if len(text) > _LONGEST_CAPTION or not text[0].isalpha():
        return False
    is_named = page.table.tags[element] in ("dt", "th", "label") or "label" in page.table.names[element]
    return text.endswith((":", "：")) or bool(CAPTION.fullmatch(f"{text} ")) or (is_fixed and is_named)


def _repeats_apart(by_row: dict[int, list[_Phrase]]) -> list[dict[int, list[_Phrase]]]:
    """Split phrases that share a path into columns, unless they are a row's tags or sizes, whose number varies."""
    counts = {len(phrases) for phrases in by_row.values()}
    are_runs = max(counts) > 1 and all(map(_are_side_by_side, by_row.values()))
    if len(counts) > (2 if are_runs else _MOST_REPEATS) or (are_runs and max(counts) > _MOST_REPEATS):
        return [by_row]
    return [
        {row: [phrases[repeat]] for row, phrases in by_row.items() if repeat < len(phrases)}
        for repeat in range(max(counts))
    ]


def _are_side_by_side(phrases: list[_Phrase]) -> bool:
    return phrases[-1].end - phrases[0].start <= sum(len(phrase.text) + _LONGEST_SEPARATOR for phrase in phrases)


def _column(page: ListPage, by_row: dict[int, list[_Phrase]]) -> ListColumn:
    firsts, names = [phrases[0] for phrases in by_row.values()], page.table.names
    cell, caption = firsts[0].cell, firsts[0].caption
    own = f"{names[cell.inner]} {names[cell.element]}" + " heading" * bool(page.regions[cell.inner] & KINDS["heading"])
    telling = _TELLING_CLASS.search(own)
    name = caption or (telling[0] if telling else Counter(phrase.kind for phrase in firsts).most_common(1)[0][0])
    values = {
        row: RowValue([Mention(phrase.text, (phrase.start, phrase.end)) for phrase in phrases], _CONFIDENCE)
        for row, phrases in by_row.items()
    }
    return ListColumn(name, values, caption, own, f"{own} {names[page.table.parents[cell.element]]}")
