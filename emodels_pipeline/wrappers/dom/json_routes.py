"""The JSON paths that lead to a value in a script, from the exact one to those that outlast a change around it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from emodels_pipeline.document.scripts import children, leaf_text, written_step
from emodels_pipeline.wrappers.dom.json_paths import EVERY, ROW, JsonPart, filter_step

_MAX_FILTERS = 3
_MAX_CAPTION = 40
# An id in a key, as in Apollo's `Product:123`, is another on the next page.
_ID = re.compile(r"\d{2}|[:(/]")


def json_routes(
    leaf: JsonPart, row: JsonPart | None, hints: Sequence[str], *, many: bool
) -> Iterator[tuple[str, float]]:
    """Yield paths with their costs. `hints` are the words of the field's name."""
    start = len(row.steps) if row else 0
    head, steps = ROW if row else f"script[{leaf.script.name}]", leaf.steps[start:]
    exact = [written_step(step) for step in steps]
    base = 0.03 * len(steps) - 0.4 * _is_hinted("".join(exact[-2:]), hints)
    varying = [at for at, step in enumerate(steps) if isinstance(step, int) or _ID.search(step)]
    filters = {at: list(_filters(leaf, start + at, hints)) for at in varying[-2:]}
    for changes, cost in _changes(varying, filters, open_cost=0.1 if many else 0.4):
        counting = sum(0.3 if steps[at] == 0 else 0.7 for at in varying if at not in changes)
        yield head + "".join(changes.get(at, step) for at, step in enumerate(exact)), base + counting + cost
    if not row and len(steps) > 3 and exact[-2].startswith("."):
        last = EVERY if many and isinstance(steps[-1], int) else exact[-1]
        yield f"{head}.{exact[-2]}{last}", base + 1.2


def _changes(
    varying: Sequence[int], filters: Mapping[int, Sequence[tuple[str, float]]], open_cost: float
) -> Iterator[tuple[dict[int, str], float]]:
    """Yield other forms for the steps that may be others on the next page, by index, with their costs."""
    opened = dict.fromkeys(varying, EVERY)
    yield {}, 0
    yield opened, open_cost * len(varying)
    for at in varying[-3:]:
        yield {at: EVERY}, open_cost
    for at, steps in filters.items():
        for step, cost in steps:
            yield {at: step}, cost
            yield opened | {at: step}, cost + 0.4 * (len(varying) - 1)


def _is_hinted(text: str, hints: Sequence[str]) -> bool:
    return any(hint in text.casefold() for hint in hints)


def _filters(leaf: JsonPart, depth: int, hints: Sequence[str]) -> Iterator[tuple[str, float]]:
    """Yield the steps that pick an element by another of its members, as `Color` does in a list of properties."""
    element = leaf.line()[depth + 1]
    if element.steps == leaf.steps or not isinstance(element.tree, dict):
        return
    members = ((str(key), leaf_text(tree)) for key, tree in children(element.tree) if key != leaf.steps[depth + 1])
    captions = ((key, text) for key, text in members if len(text) <= _MAX_CAPTION and text[:1].isalpha())
    for key, text in islice(captions, _MAX_FILTERS):
        yield filter_step(key, text), 0 if _is_hinted(text, hints) else 0.6
