"""What tells a row's name, link, price and so on apart: each cell's own traits, its row's, and its column's."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import get_args

import numpy as np

from emodels_pipeline.document.table import Indexes, hashed, ranks_within
from emodels_pipeline.document.vocabulary import KINDS, bits_of
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.fields.shown_prices import SHOWN_PRIOR, judged_price
from emodels_pipeline.models.lists.cells import Cell, CellKind, CellTable
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.ranges import NamedFeatures, Runs, as_columns, numbered
from emodels_pipeline.models.ranking.ranker import Features

# The features that tell how a cell's elements are named, and the kinds in the vocabulary that each stands for.
_NAMED = {"title": "title", "price": "price", "author": "user", "body": "prose content message", "date": "dateline"}
_REGIONS = ("link", "heading", "bold", "struck", "control", "quote", "time", "hidden", "screen_reader", "filter")
_PROFILE = re.compile(r"user|member|profil|author|people|/u/|/@|[?&]u(?:id)?=", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_TEXT_TAGS = ("p", "br", "b", "i", "em", "strong", "u", "font", "blockquote", "pre", "code")
_READ_LETTERS = 200
_PRICE_CUES = (
    *("currency", "named_price", "named_current", "in_prose", "ends_range", "other_amount", "conditional"),
    *("former", "struck", "net"),
)
_PRICE_FEATURES = (*_PRICE_CUES, "amounts", "of_highest", "lower_ones", "copies", "weight", "behind")
_NOT_PAID = ("net", "former", "other_amount")
_NO_PRICE = -5.0
# The traits that are averaged over a column too.
_VOTED = ("letters", "row_share", "like_picture", "like_link", "copies", "is_dated", "own_text_share", "link_rank")
_EXAMPLES = 3


def stand_ins(cells: CellTable) -> Indexes:
    """Give each cell the one whose features stand for it, since of many cells that are alike a few tell all.

    Cells are alike if they are in one column and of much the same size. Amounts must also rank alike in their rows.
    """
    values = np.array([float(cell.amount.value) if cell.amount else -1 for cell in cells.all])
    rows, is_amount = Runs(cells.row), cells.of_kind("amount")
    ranks = rows.tails[rows.ids] - np.argsort(np.lexsort([values, cells.row]))
    copies = ranks_within(hashed(cells.row, values.view(np.intp)))[1]
    amounts = rows.total(hashed(cells.column, cells.repeat, ranks, copies, values > 0) * is_amount)[rows.ids]
    size = cells.stop - cells.first, np.log2(cells.length + 8)
    is_dated = np.append(cells.page.has_date, False)[cells.first]
    keys = hashed(cells.column, cells.repeat, *size, is_dated, cells.text_key * cells.is_fixed, amounts * is_amount)
    examples = hashed(keys, ranks_within(keys)[0] % _EXAMPLES)
    _, firsts, numbers = np.unique(examples, return_index=True, return_inverse=True)
    return firsts[numbers]


def describe_cells(cells: CellTable, described: Indexes) -> Features:
    """Return the features of the cells that have some ascending indexes."""
    if not len(described):
        return Features.of({}, [])
    page, chosen = cells.page, [cells.all[index] for index in described.tolist()]
    starts = np.searchsorted(cells.row, np.arange(len(cells.rows) + 1)).tolist()
    traits: list[dict[str, float]] = []
    prices: list[dict[str, float]] = []
    for number, of_row in groupby(chosen, attrgetter("row")):
        own, row = list(of_row), cells.all[starts[number] : starts[number + 1]]
        traits += _text_traits(cells, row, own)
        prices += _price_cues(page, row, own)
    of_all = _contents(cells) | _names(cells) | _alignment(cells)
    columns = as_columns(traits) | {name: values[described] for name, values in of_all.items()}
    for name in _PRICE_FEATURES:
        columns[f"price.{name}"] = np.zeros(len(chosen))
        columns[f"price.{name}"][columns["is_amount"]] = [cues[name] for cues in prices]
    aligned = numbered(cells.column[described])
    sizes = np.bincount(aligned)
    columns |= {f"column.{name}": (np.bincount(aligned, columns[name]) / sizes)[aligned] for name in _VOTED}
    return Features.of(columns, [_words(page, cell) for cell in chosen])


def _words(page: ListPage, cell: Cell) -> tuple[str, ...]:
    said = _word_set(page.table.text_of(cell.element)[:30]) if cell.kind == "link" else ()
    last = _WORD.findall(page.table.text, max(cell.place[0] - 20, 0), cell.place[0])[-1:] if cell.place else []
    before = "".join(filter(str.isalpha, last)).lower()
    around = f"attribute:{cell.attribute}", f"after:{before}", *(f"says:{word}" for word in said)
    return *page.words(cell.element), *page.words(cell.inner), *around


@lru_cache(maxsize=4096)
def _word_set(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _text_traits(cells: CellTable, row: Sequence[Cell], described: Sequence[Cell]) -> Iterator[dict[str, float]]:
    """Yield what each cell's text and link are among the others of its row."""
    page, table, number = cells.page, cells.page.table, row[0].row
    start, end = page.document.text_slice(range(cells.rows.first[number], cells.rows.stop[number]))
    links = [cell for cell in row if cell.kind == "link"]
    link_around = {inner: link.value for link in links for inner in range(link.element, table.ends[link.element])}
    link_counts = Counter(link.value for link in links)
    link_ranks = {href: rank for rank, href in enumerate(link_counts)}
    slugs = {href: _word_set(href.partition("?")[0].rstrip("/").rpartition("/")[2]) for href in link_counts}
    profiles = set(filter(_PROFILE.search, link_counts))
    pictured = {link_around.get(cell.element) for cell in row if cell.kind == "image"}
    headed = {href for inner, href in link_around.items() if page.regions[inner] & KINDS["heading"]}
    pictures = [_word_set(cell.text) for cell in row if cell.attribute == "alt"][:2]
    copies = Counter(cell.text.lower() for cell in row if cell.kind not in ("amount", "date"))
    longest = max((len(cell.text) for cell in row if cell.place and cell.stop - cell.first == 1), default=0)
    for cell in described:
        shown = table.text_of(cell.element) if cell.kind == "link" else cell.text
        opening, href = shown[:_READ_LETTERS], link_around.get(cell.inner, "")
        words = _word_set(opening)
        yield {
            "letters": len(shown),
            "words": len(words),
            "lines": shown.count("\n"),
            "digits": sum(map(str.isdigit, opening)) / (len(opening) + 1),
            "ends_sentence": shown.endswith((".", "!", "?")),
            "row_share": len(shown) / (end - start + 1),
            "of_longest": len(shown) / (longest + 1),
            "copies": copies.get(opening.lower(), 0),
            "like_picture": max([_overlap(words, alt) for alt in pictures]) if pictures else -1,
            "like_link": _overlap(words, slugs[href]) if href else 0,
            "link_copies": link_counts.get(href, 0),
            "link_rank": link_ranks.get(href, -1),
            "link_has_picture": href in pictured,
            "link_has_heading": href in headed,
            "link_is_profile": href in profiles,
            "link_length": len(href),
            "link_has_query": "?" in href,
            "link_is_offsite": "//" in href and page.document.page.site not in href,
            "row_links": len(link_counts),
            "is_dated": cell.first in page.dates or cell.stop - 1 in page.dates,
        }


def _price_cues(page: ListPage, row: Sequence[Cell], described: Sequence[Cell]) -> list[dict[str, float]]:
    """Give each amount the price type's own cues, and its rank among the amounts of its row."""
    amounts = [cell.amount for cell in row if cell.amount] if any(cell.amount for cell in described) else []
    values = [float(amount.value) for amount in amounts]
    by_amount = {}
    for order, (amount, value) in enumerate(zip(amounts, values, strict=True)):
        judged = judged_price(layout_of(page.document), amount)
        cues = by_amount[amount] = {name: judged.cues.get(name, 0) if judged else 0 for name in _PRICE_CUES}
        # Of two amounts that weigh the same, the first is the price.
        weight = sum(SHOWN_PRIOR[name] * cue for name, cue in cues.items()) - 0.01 * order
        cues["weight"] = weight if judged and value else _NO_PRICE
        cues["amounts"], cues["copies"] = len(set(values)), values.count(value)
        cues["of_highest"] = value / (max(values) or 1)
        cues["lower_ones"] = len({other for other in values if value / 4 < other < value})
    # A shopper pays the tax too, though the lower of two prices is mostly the one to give.
    paid = (amount.value for amount, cues in by_amount.items() if not any(cues[name] for name in _NOT_PAID))
    highest = max(paid, default=0)
    for amount, cues in by_amount.items():
        if cues["net"] and amount.value < highest:
            cues["weight"] = _NO_PRICE
    best = max((cues["weight"] for cues in by_amount.values()), default=0)
    wanted = (by_amount[cell.amount] for cell in described if cell.amount)
    return [cues | {"behind": best - cues["weight"]} for cues in wanted]


def _contents(cells: CellTable) -> NamedFeatures:
    """Count what lies inside each cell. A post's body has prose of its own, and no avatar, date or button."""
    page, table, letters = cells.page, cells.page.table, cells.page.table.lengths
    sizes = cells.sum_nodes(letters) + 1
    columns: NamedFeatures = {f"in.{name}": page.regions[cells.inner] & KINDS[name] > 0 for name in _REGIONS}
    for name in ("link", "heading", "control", "quote", "hidden", "screen_reader"):
        columns[f"holds.{name}"] = cells.sum_nodes(letters * page.nodes_inside(name)) / sizes
    is_fixed = np.zeros(len(letters), bool)
    is_fixed[cells.first[cells.of_kind("element", "node") & cells.is_fixed]] = True
    # An element's own letters include those of its paragraphs and its emphasis.
    is_paragraph = table.tagged(*_TEXT_TAGS)
    blocks = np.bincount(table.nearest(~is_paragraph)[table.owners], letters, len(table))
    own = np.where(is_paragraph, table.totals(letters * is_paragraph[table.owners]), blocks)
    return columns | {
        "holds.dates": cells.sum_nodes(page.has_date),
        "holds.amounts": cells.sum_nodes(page.has_amount),
        "holds.fixed_texts": cells.sum_nodes(is_fixed),
        "holds.fixed_share": cells.sum_nodes(is_fixed * letters) / sizes,
        "own_text_share": own[cells.inner] / sizes,
        "is_file": page.is_file[cells.element],
        "is_paragraph": is_paragraph[cells.element],
    }


def _names(cells: CellTable) -> NamedFeatures:
    """Say how the elements that show just each cell's text are named."""
    table = cells.page.table
    own, wrappers = table.kinds[cells.inner], cells.inner
    while (is_wrapped := wrappers > cells.element).any():
        wrappers = np.where(is_wrapped, table.parents[wrappers], wrappers)
        own = own | table.kinds[wrappers]
    return {f"named.{name}": own & bits_of(*kinds.split()) > 0 for name, kinds in _NAMED.items()}


def _alignment(cells: CellTable) -> NamedFeatures:
    """Say where each cell is in its row, and how the rows fill its column."""
    rows, depths, columns = cells.rows, cells.page.table.depths, cells.column
    kinds = {f"is_{kind}": cells.of_kind(kind) for kind in get_args(CellKind)}
    sizes, filled = np.bincount(columns), np.bincount(columns, cells.repeat == 0)
    is_new = ranks_within(hashed(columns, cells.text_key))[0] == 0
    return kinds | {
        "order": ranks_within(hashed(cells.row, np.argmax(list(kinds.values()), axis=0)))[0],
        "texts": cells.stop - cells.first,
        "texts_before": cells.first - rows.first[cells.row],
        "texts_after": rows.stop[cells.row] - cells.stop,
        "depth": depths[cells.element] - depths[rows.start[cells.row]],
        "wrappers": depths[cells.inner] - depths[cells.element],
        "repeat": cells.repeat,
        "column.filled": (filled / len(rows))[columns],
        "column.per_row": (sizes / filled)[columns],
        "column.distinct": (np.bincount(columns, is_new) / sizes)[columns],
    }
