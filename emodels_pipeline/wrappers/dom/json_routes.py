"""The JSON paths that lead to a value in a script, from the exact one to those that outlast a change around it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from emodels_pipeline.document.scripts import children, leaf_text, written_step
from emodels_pipeline.wrappers.dom.json_paths import EVERY, ROW, Part, filter_step

_MAX_FILTERS = 3
_MAX_CAPTION = 40
# An id in a key, as in Apollo's `Product:123`, is another on the next page.
_ID = re.compile(r"\d{2}|[:(/]")


def json_routes(leaf: Part, row: Part | None, hints: Sequence[str], *, many: bool) -> Iterator[tuple[str, float]]:
    """Yield paths with their costs. `hints` are the words of the field's name."""
    start = len(row.steps) if row else 0
    head, steps = ROW if row else f"script[{leaf.script.name}]", leaf.steps[start:]
    keys = [step for step in steps if isinstance(step, str)]
    base = 0.03 * len(steps) - 0.4 * any(hint in key.casefold() for key in keys[-2:] for hint in hints)
    exact = [written_step(step) for step in steps]
    varying = [at for at, step in enumerate(steps) if isinstance(step, int) or _ID.search(step)]

    def route(changed: dict[int, str], cost: float) -> tuple[str, float]:
        counted = sum(0.3 if steps[at] == 0 else 0.7 for at in varying if at not in changed)
        return head + "".join(changed.get(at, step) for at, step in enumerate(exact)), base + counted + cost

    yield route({}, 0)
    if varying:
        open_cost = 0.1 if many else 0.4
        yield route(dict.fromkeys(varying, EVERY), open_cost * len(varying))
        yield from (route({at: EVERY}, open_cost) for at in varying[-3:])
    for at in varying[-2:]:
        for step, is_hinted in _filters(leaf, start + at, hints):
            cost = 0 if is_hinted else 0.6
            yield route({at: step}, cost)
            yield route(dict.fromkeys(varying, EVERY) | {at: step}, cost + 0.4 * (len(varying) - 1))
    if len(steps) > 3 and exact[-2].startswith(".") and not row:
        yield f"{head}.{exact[-2]}{EVERY if many and isinstance(steps[-1], int) else exact[-1]}", base + 1.2


def _filters(leaf: Part, depth: int, hints: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield the steps that pick an element by another of its members, as `Color` does in a list of properties."""
    element = leaf.line()[depth + 1]
    if element.steps == leaf.steps or not isinstance(element.tree, dict):
        return
    members = ((str(key), leaf_text(tree)) for key, tree in children(element.tree) if key != leaf.steps[depth + 1])
    captions = ((key, text) for key, text in members if len(text) <= _MAX_CAPTION and text[:1].isalpha())
    for key, text in islice(captions, _MAX_FILTERS):
        yield filter_step(key, text), any(hint in text.casefold() for hint in hints)
