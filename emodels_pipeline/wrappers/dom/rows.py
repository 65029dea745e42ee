"""Choosing the rules that select a list's rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.contract import spread
from emodels_pipeline.wrappers.dom.learner import MAX_RULES, propose
from emodels_pipeline.wrappers.dom.places import Place, Sample
from emodels_pipeline.wrappers.dom.routes import Route, Router
from emodels_pipeline.wrappers.dom.rules import DomRules, Rule

Rows: TypeAlias = dict[int, HtmlElement]
"""For the elements of a list label, by index, the element of the page that each was found in."""


class RowChoice(NamedTuple):
    """The rules for a list's rows, and each labelled record as a sample in its row."""

    rules: DomRules
    records: list[Sample]


def row_routes(name: str, samples: Sequence[Sample], known: Sequence[Rows]) -> list[Route]:
    def routes(sample: Sample, rows: Rows) -> Iterator[Route]:
        router = Router(sample.scope, name, sample.labels[:50], many=True, repeated=len(samples) > 1)
        for row in spread([*rows.values()], 3):
            yield from router.routes(Place(row, 0))

    return propose(map(routes, samples, known))


def best_row_rules(routes: Iterable[Route], fit: Callable[[str], float]) -> DomRules | None:
    """Return, of the routes whose XPath fits best, the cheapest of each basis."""
    fits = {}
    for route in routes:
        with suppress(ValueError):  # It is past the limits on a stored XPath.
            fits[route] = fit(route.select)
    if not (best := max(fits.values(), default=0)):
        return None
    chosen: dict[str, Rule] = {}
    for route in sorted(fits, key=lambda route: (route.cost, route)):
        if fits[route] == best:
            chosen.setdefault(route.basis, Rule(basis=route.basis, select=route.select))
    return DomRules(kind="dom", rules=tuple(chosen.values())[:MAX_RULES])
