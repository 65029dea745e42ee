"""Leaving out, before any feature is computed, the text that cannot be a value: a third of most pages."""

from itertools import compress
from typing import Literal

import numpy as np

from emodels_pipeline.document import TextNode
from emodels_pipeline.document.table import running
from emodels_pipeline.fields.layout import Layout

# A field with a role is the page's own item's, so it is in no aside. Any other may be in a footer.
Skipped = Literal["nothing", "menus", "asides"]

# So many nodes stay at each end of a stretch, and on each side of the title. A byline or a breadcrumb may lie there.
_AT_ENDS, _NEAR_TITLE = 5, 15


def kept_nodes(layout: Layout, skipped: Skipped) -> list[TextNode]:
    table, nodes = layout.table, layout.document.nodes
    if skipped == "nothing":
        return nodes
    idle = table.within(table.tagged("a", "button", "option")) | (layout.is_aside & (skipped == "asides"))
    options = np.flatnonzero(table.tagged("option")).tolist()
    chosen = [row for row in options if table.elements[row].get("selected") is not None]
    is_idle = (idle & ~table.mask_of(chosen))[table.owners]
    title, indexes = layout.index_at(layout.centre), np.arange(len(nodes))
    is_idle[max(title - _NEAR_TITLE, 0) : title + _NEAR_TITLE] = False
    busy = running(np.pad(~is_idle, _AT_ENDS, constant_values=True))
    return list(compress(nodes, (busy[indexes + 2 * _AT_ENDS + 1] > busy[indexes]).tolist()))
