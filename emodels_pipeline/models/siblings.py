"""A plain list is given whole: its items are one field's values together, or not at all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import NodeTable
from emodels_pipeline.models.keys import value_key
from emodels_pipeline.models.options import Option, apart, likeliest_first

_LIKELY = 0.3
_MOST_ITEMS = 100


def with_siblings(table: NodeTable, options: Sequence[Option]) -> list[Option]:
    """Give all the items of a `<ul>` or an `<ol>` the probability of its likeliest, if that is most of its item."""
    items, lists = table.nearest(table.tagged("li")), dict[int, Option]()
    for option in likeliest_first(list(options)):
        if option.probability >= _LIKELY and (place := option.mention.place):
            item = int(items[table.owners[table.nodes_at(place[0])]])
            if item and 2 * (place[1] - place[0]) > len(table.text_of(item)):
                lists.setdefault(int(table.parents[item]), option)
    whole = [
        _item(table, row, option)
        for parent, option in lists.items()
        for row in np.flatnonzero((table.parents == parent) & table.tagged("li") & (table.sizes > 0))[:_MOST_ITEMS]
    ]
    # An option that is likely by itself keeps its own cut, such as one without a bullet.
    likely, others = ([o for o in options if (o.probability >= _LIKELY) == side] for side in (True, False))
    return likeliest_first(apart([*likely, *whole, *others]))


def _item(table: NodeTable, row: int, likeliest: Option) -> Option:
    text, place = table.text_of(row), table.place(row)
    return replace(likeliest, key=value_key(text), mention=Mention(text, place), normalised=None, order=(place[0], 0))
