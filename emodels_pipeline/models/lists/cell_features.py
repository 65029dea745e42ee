"""What tells a row's name, link, price and so on apart: each cell's own traits, its row's, and its column's."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import get_args

import numpy as np

from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.fields.money import Amount
from emodels_pipeline.fields.shown_prices import SHOWN_PRIOR, judged_price
from emodels_pipeline.models.lists.cells import Cell, Kind
from emodels_pipeline.models.lists.group_rows import Columns, Numbers, running
from emodels_pipeline.models.lists.outline import REGIONS, Families, Outline, Row
from emodels_pipeline.models.ranking.ranker import Features

_FAMILIES = Families(
    title=r"\b(?:title|name|headline|heading|subject)\b",
    subtitle=r"\b(?:sub ?title|eyebrow|kicker|badge|label|tags?|category|colou?r|variant|swatch\w*)\b",
    maker=r"\b(?:brand|vendor|company|manufacturer|seller|shop|source)\b",
    summary=r"\b(?:desc|description|summary|excerpt|snippet|teaser|dek)\b",
    price=r"price|\b(?:money|amount|cost)\b",
    author=r"author|user(?! ?(?:title|rank|level|status))|poster|member|profile|byline|nick|creator|reviewer",
    body=r"body|content|text|\b(?:message|msg|prose|cooked|entry|comment|post|bb|md)\b",
    date=r"date|time|\b(?:published|posted|created|ago)\b",
    aside=r"\b(?:edit\w*|sig|signature|join\w*|rank|user ?title|stats?|reactions?|likes?|footer|actions?|meta)\b",
    rating=r"\b(?:ratings?|reviews?|stars?)\b",
)
_REGIONS = ("link", "heading", "bold", "struck", "control", "quote", "time", "hidden", "screen_reader", "filter")
_PROFILE = re.compile(r"user|member|profil|author|people|/u/|/@|[?&]u(?:id)?=", re.IGNORECASE)
_NOT_WHEN_POSTED = re.compile(r"join|since|regist|edit|seen|updated|seit|inscri|wrote|said")
_BY = re.compile(r"\b(?:by|von|par|por|door|from|author):?\W*$")
_WORD = re.compile(r"[^\W_]+")
_TEXT_TAGS = frozenset({"p", "br", "b", "i", "em", "strong", "u", "font", "blockquote", "pre", "code"})
_READ_LETTERS = 200
_PRICE_CUES = (
    *("currency", "named_price", "named_current", "in_prose", "ends_range", "other_amount", "conditional"),
    *("former", "struck", "net"),
)
_NO_PRICE = -5.0
_PRICE_RANKS = ("amounts", "of_highest", "lower_ones", "copies")
# The traits that are averaged over a column too.
_VOTED = ("letters", "row_share", "like_picture", "like_link", "copies", "is_dated", "own_text_share", "link_rank")


def describe_cells(outline: Outline, rows: Sequence[Row], cells: Sequence[Cell]) -> Features:
    if not cells:
        return Features.of({}, [])
    traits: list[dict[str, float]] = []
    for number, of_row in groupby(cells, lambda cell: cell.row):
        traits += _RowTraits(outline, rows[number], list(of_row)).all()
    values = np.array([list(cell.values()) for cell in traits], float)
    columns: Columns = dict(zip(traits[0], values.T, strict=True))
    kinds = np.array([cell.kind for cell in cells])
    columns |= {f"is_{kind}": 1.0 * (kinds == kind) for kind in get_args(Kind)}
    columns |= _contents(outline, cells) | _names(outline, rows, cells)
    columns |= _of_columns(cells, columns, len(rows))
    return Features.of(columns | _prices(outline, cells), [_words(outline, cell) for cell in cells])


@lru_cache(maxsize=4096)
def _word_set(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


class _RowTraits:
    """What a cell is among the others of its row."""

    def __init__(self, outline: Outline, row: Row, cells: list[Cell]) -> None:
        self._outline, self._row, self._cells = outline, row, cells
        self._letters = len(outline.text(row)) + 1
        self._links = {cell.element: cell.text.partition("#")[0] for cell in cells if cell.kind == "link"}
        self._link_counts = Counter(self._links.values())
        self._link_order = {href: index for index, href in enumerate(self._link_counts)}
        self._pictures = [_word_set(cell.text) for cell in cells if cell.attribute == "alt"][:2]
        self._copies = Counter(cell.text.lower() for cell in cells if cell.kind not in ("amount", "date"))
        self._longest = max((len(cell.text) for cell in cells if cell.place and len(cell.nodes) == 1), default=0) + 1
        self._link_around: dict[int, str] = {}
        for position, href in self._links.items():
            self._link_around |= dict.fromkeys(range(position, outline.ends[position]), href)
        self._pictured = {self._link_around.get(cell.element) for cell in cells if cell.kind == "image"} - {None}
        headings = (href for at, href in self._link_around.items() if outline.regions[at] & REGIONS["heading"])
        self._headed = set(headings)

    def all(self) -> list[dict[str, float]]:
        seen: Counter[str] = Counter()
        traits = []
        for cell in self._cells:
            traits.append(self._of(cell) | {"order": seen[cell.kind]})
            seen[cell.kind] += 1
        return traits

    def _of(self, cell: Cell) -> dict[str, float]:
        outline, row = self._outline, self._row
        shown = cell.text if cell.kind != "link" else outline.text(outline.row(cell.element))
        opening = shown[:_READ_LETTERS]
        tokens, href = _word_set(opening), self._link_around.get(cell.inner, "")
        start = cell.place[0] if cell.place else 0
        before = outline.document.text[max(start - 24, 0) : start].lower()
        return {
            "letters": len(shown),
            "words": len(tokens),
            "lines": shown.count("\n"),
            "texts": len(cell.nodes),
            "digits": sum(map(str.isdigit, opening)) / (len(opening) + 1),
            "is_capitals": opening.isupper(),
            "is_cut": shown.endswith(("...", "…")),
            "ends_sentence": shown.endswith((".", "!", "?")),
            "is_caption": shown.endswith(":"),
            "row_share": len(shown) / self._letters,
            "of_longest": len(shown) / self._longest,
            "texts_before": cell.nodes.start - row.first,
            "texts_after": row.stop - cell.nodes.stop,
            "depth": outline.depths[cell.element] - outline.depths[row.start],
            "wrappers": outline.depths[cell.inner] - outline.depths[cell.element],
            "copies": self._copies[opening.lower()],
            "like_picture": max((_overlap(tokens, alt) for alt in self._pictures), default=-1),
            "like_link": _overlap(tokens, _word_set(href.partition("?")[0].rstrip("/").rpartition("/")[2])),
            "link_copies": self._link_counts[href],
            "link_rank": self._link_order.get(href, -1),
            "link_has_picture": href in self._pictured,
            "link_has_heading": href in self._headed,
            "link_is_profile": bool(href and _PROFILE.search(href)),
            "link_length": len(href),
            "row_links": len(self._link_counts),
            "is_dated": cell.nodes.start in outline.dates or cell.nodes.stop - 1 in outline.dates,
            "after_by": bool(_BY.search(before)),
            "of_other_time": bool(_NOT_WHEN_POSTED.search(before + opening[:24].lower())),
        }


def _prices(outline: Outline, cells: Sequence[Cell]) -> Columns:
    """Give each amount the price type's own cues, and its rank among the amounts of its row."""
    columns = {f"price.{name}": np.zeros(len(cells)) for name in (*_PRICE_CUES, *_PRICE_RANKS, "weight", "behind")}
    rows: dict[int, dict[int, Amount]] = defaultdict(dict)
    for index, cell in enumerate(cells):
        if cell.amount:
            rows[cell.row][index] = cell.amount
    for amounts in rows.values():
        for index, cues in zip(amounts, _price_cues(outline, list(amounts.values())), strict=True):
            for name, value in cues.items():
                columns[f"price.{name}"][index] = value
    return columns


def _price_cues(outline: Outline, amounts: Sequence[Amount]) -> list[dict[str, float]]:
    values = [float(amount.value) for amount in amounts]
    described = []
    for order, (amount, value) in enumerate(zip(amounts, values, strict=True)):
        judged = judged_price(layout_of(outline.document), amount)
        cues = {name: judged.cues.get(name, 0) if judged else 0 for name in _PRICE_CUES}
        # Of two amounts that weigh the same, the first is the price.
        weight = sum(SHOWN_PRIOR[name] * cue for name, cue in cues.items()) - 0.01 * order
        lower_ones = {other for other in values if value / 4 < other < value}
        ranks = len(set(values)), value / (max(values) or 1), len(lower_ones), values.count(value)
        cues |= dict(zip(_PRICE_RANKS, ranks, strict=True))
        described.append(cues | {"weight": weight if judged and value else _NO_PRICE})
    best = max(cues["weight"] for cues in described)
    return [cues | {"behind": best - cues["weight"]} for cues in described]


def _contents(outline: Outline, cells: Sequence[Cell]) -> Columns:
    """Count what lies inside each cell. A post's body has prose of its own, and no avatar, date or button."""
    elements, inners = np.array([(cell.element, cell.inner) for cell in cells]).T
    first, stop = np.array([(cell.nodes.start, cell.nodes.stop) for cell in cells]).T
    letters, regions = outline.letters, np.array(outline.regions)

    def inside(counts: Numbers) -> Numbers:
        totals = running(counts)
        return np.asarray(totals[stop] - totals[first])

    columns = {f"in.{name}": 1.0 * (regions[inners] & REGIONS[name] > 0) for name in _REGIONS}
    for name in ("link", "heading", "control", "quote", "hidden", "screen_reader"):
        columns[f"holds.{name}"] = inside(letters * outline.texts_in(REGIONS[name])) / (inside(letters) + 1)
    for name, nodes in (("dates", outline.dates), ("amounts", outline.amounts)):
        columns[f"holds.{name}"] = inside(np.isin(np.arange(len(letters)), list(nodes)).astype(np.float64))
    # A text that many rows repeat, such as "Reply" or "Add to cart", belongs to the template.
    rows_with = Counter(text for _, text in {(cell.row, cell.text) for cell in cells if len(cell.nodes) == 1})
    least = max(2, (cells[-1].row + 1) / 2)
    is_fixed = np.array([rows_with[node.text] >= least for node in outline.document.nodes], float)
    columns["holds.fixed_texts"] = inside(is_fixed)
    columns["holds.fixed_share"] = inside(is_fixed * letters) / (inside(letters) + 1)
    own = _own_letters(outline, range(first.min(), stop.max()))
    columns["own_text_share"] = np.array([own[cell.inner] for cell in cells]) / (inside(letters) + 1)
    columns["is_paragraph"] = np.array([outline.tags[element] in _TEXT_TAGS for element in elements], float)
    return columns


def _own_letters(outline: Outline, nodes: range) -> dict[int, float]:
    """Count each element's own letters, with those of its paragraphs and its emphasis."""
    own: dict[int, float] = defaultdict(float)
    for index in nodes:
        holder, letters = outline.owners[index], len(outline.document.nodes[index].text)
        while outline.tags[holder] in _TEXT_TAGS:
            own[holder] += letters
            holder = outline.parents[holder]
        own[holder] += letters
    return own


def _names(outline: Outline, rows: Sequence[Row], cells: Sequence[Cell]) -> Columns:
    """Say which families of names a cell's own elements have, which those around it, and which those inside it."""
    families = list(map(_FAMILIES.mask, outline.names))
    below = [0] * len(families)
    for position in range(rows[-1].end - 1, rows[0].start - 1, -1):
        below[outline.parents[position]] |= below[position] | families[position]
    masks = []
    for cell in cells:
        own, position = families[cell.inner], cell.inner
        while position > cell.element:
            position = outline.parents[position]
            own |= families[position]
        parent = outline.parents[position]
        above = (families[at] for at in (parent, outline.parents[parent]) if at > rows[cell.row].start)
        masks.append((own, next(above, 0) | next(above, 0), below[cell.inner]))
    named, under, over = np.array(masks).T
    return _FAMILIES.flags("named", named) | _FAMILIES.flags("under", under) | _FAMILIES.flags("over", over)


def _of_columns(cells: Sequence[Cell], traits: Columns, rows: int) -> Columns:
    columns = np.array([cell.column for cell in cells])
    repeats = np.array([cell.repeat for cell in cells], float)
    sizes, filled = np.bincount(columns), np.bincount(columns, repeats == 0)
    distinct = np.bincount([column for column, _ in {(cell.column, cell.text) for cell in cells}])
    return {
        "repeat": repeats,
        "column.filled": (filled / rows)[columns],
        "column.per_row": (sizes / filled)[columns],
        "column.distinct": (distinct / sizes)[columns],
        **{f"column.{name}": (np.bincount(columns, traits[name]) / sizes)[columns] for name in _VOTED},
    }


def _words(outline: Outline, cell: Cell) -> set[str]:
    found = {f"tag:{outline.tags[cell.element]}", f"tag:{outline.tags[cell.inner]}", f"attribute:{cell.attribute}"}
    found.update(f"class:{word}" for word in f"{outline.names[cell.element]} {outline.names[cell.inner]}".split())
    if cell.place:
        before = outline.document.text[max(cell.place[0] - 20, 0) : cell.place[0]]
        found.update(f"after:{word}" for word in _WORD.findall(before.lower())[-1:] if word.isalpha())
    return found
