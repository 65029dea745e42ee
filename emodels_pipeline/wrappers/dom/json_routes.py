"""The JSON paths that lead to a value in a script, from the exact one to those that outlast a change around it."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from emodels_pipeline.document.nodes import JsonPart
from emodels_pipeline.document.scripts import children, leaf_text, written_step
from emodels_pipeline.wrappers.dom.json_paths import EVERY, ROW
from emodels_pipeline.wrappers.shapes import quoted

_MAX_FILTERS = 3
_MAX_CAPTION = 40
# An id in a key, as in Apollo's `Product:123`, is another on the next page.
_ID = re.compile(r"\d{2}|[:(/]")


def json_routes(
    leaf: JsonPart, row: JsonPart | None, is_hinted: Callable[[str], bool], *, many: bool
) -> Iterator[tuple[str, float]]:
    """Yield paths with their costs. A text `is_hinted` if it has a word of the field's name."""
    start = len(row.steps) if row else 0
    head, steps = ROW if row else f"script[{leaf.script.name}]", leaf.steps[start:]
    exact = [written_step(step) for step in steps]
    base, open_cost = 0.03 * len(steps) - 0.4 * any(map(is_hinted, exact[-2:])), 0.1 if many else 0.4
    # The steps that may be others on the next page get other forms.
    varying = [at for at, step in enumerate(steps) if isinstance(step, int) or _ID.search(step)]
    opened = dict.fromkeys(varying, EVERY)
    options = [({}, 0), (opened, open_cost * len(varying)), *(({at: EVERY}, open_cost) for at in varying[-3:])]
    for at in varying[-2:]:
        for key, text in islice(_captions(leaf, start + at), _MAX_FILTERS):
            picking, cost = {at: f"[?{quoted(key)}={quoted(text)}]"}, 0 if is_hinted(text) else 0.6
            options += (picking, cost), (opened | picking, cost + 0.4 * (len(varying) - 1))
    for changes, cost in options:
        counting = sum(0.3 if steps[at] == 0 else 0.7 for at in varying if at not in changes)
        yield head + "".join(changes.get(at, step) for at, step in enumerate(exact)), base + counting + cost
    if not row and len(steps) > 3 and exact[-2].startswith("."):
        last = EVERY if many and isinstance(steps[-1], int) else exact[-1]
        yield f"{head}.{exact[-2]}{last}", base + 1.2


def _captions(leaf: JsonPart, depth: int) -> Iterator[tuple[str, str]]:
    """Yield the other members that may pick an element on the way to a leaf, as `Color` does among properties."""
    element = leaf.lineage()[-depth - 2]
    for key, tree in children(element.tree) if element != leaf else ():
        text = leaf_text(tree)
        if isinstance(key, str) and key != leaf.steps[depth + 1] and len(text) <= _MAX_CAPTION and text[:1].isalpha():
            yield key, text
