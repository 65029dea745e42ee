"""Leaving out, before any feature is computed, the text that cannot be a value: a third of most pages."""

from itertools import groupby
from typing import Literal

from emodels_pipeline.document import TextNode
from emodels_pipeline.fields.layout import Layout

# A field with a role is the page's own item's, so it is in no aside. Any other may be in a footer.
Skipped = Literal["nothing", "menus", "asides"]

# So many nodes stay at each end of a stretch, and on each side of the title. A byline or a breadcrumb may lie there.
_AT_ENDS, _NEAR_TITLE = 5, 15


def kept_nodes(layout: Layout, skipped: Skipped) -> list[TextNode]:
    document = layout.document
    if skipped == "nothing":
        return document.nodes
    idle = {index for element in document.tree.iter("a", "button", "option") for index in document.nodes_in(element)}
    if skipped == "asides":
        idle.update(index for index, node in enumerate(document.nodes) if node.element in layout.aside)
    chosen = (option for option in document.tree.iter("option") if option.get("selected") is not None)
    idle.difference_update(*map(document.nodes_in, chosen))
    title = layout.index_at(layout.centre)
    idle.difference_update(range(title - _NEAR_TITLE, title + _NEAR_TITLE))
    kept = []
    for is_idle, run in groupby(range(len(document.nodes)), idle.__contains__):
        indexes = list(run)
        if is_idle:
            del indexes[_AT_ENDS:-_AT_ENDS]
        kept += [document.nodes[index] for index in indexes]
    return kept
