"""Finding the rows of a list, in the tree or in a script, from the places of all its records or of only some.

Routes are proposed to whatever may be the row of a few records. Those whose rows hold the most values win.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TypeAlias, cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.nodes import JsonPart, element_of, first_style, lineage
from emodels_pipeline.document.structured import Datum
from emodels_pipeline.wrappers.contract import FieldExample, spread
from emodels_pipeline.wrappers.dom.json_paths import EVERY
from emodels_pipeline.wrappers.dom.places import DomPlace, DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute, DomRouter, most_proposed
from emodels_pipeline.wrappers.dom.rules import DomRules, Rule
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.shapes import Shape, column_of

_MAX_RECORDS = 100
_MAX_VALUES = 12
_MAX_PLACES = 60
_MAX_CANDIDATES = 4
_SAME_STYLES = 0.4

Row: TypeAlias = HtmlElement | JsonPart


class _ListSample:
    """For each of a list's records, `covers` says how many of its values each element or part of a script holds."""

    def __init__(self, sample: DomSample, shape: Shape) -> None:
        self.sample = sample
        self.labels = sample.label if isinstance(sample.label, list) else []
        # The fields that have the most different values best tell the records apart.
        self._variety = Counter(key for key, _ in {value for record in self.labels for value in addressed(record)})
        self.covers = {at: self._cover(at, shape) for at in spread(range(len(self.labels)), _MAX_RECORDS)}
        pairs = [(held, at, row) for at, cover in self.covers.items() for row, held in cover.items()]
        self._pairs = sorted(pairs, key=lambda pair: -pair[0])

    def _cover(self, at: int, shape: Shape) -> dict[Row, float]:
        # Equal values count once, since each would be found at the place of the other.
        labels = spread([*{label: key for key, label in addressed(self.labels[at])}.items()], _MAX_VALUES)
        values = {key: self.sample.places((at, *key), label, shape.each.at(column_of(key))) for label, key in labels}
        cover: dict[Row, float] = defaultdict(float)
        # A value that stands in many places does not tell which row is its record's.
        for key in [key for key, places in values.items() if 0 < len(places) <= _MAX_PLACES] or values:
            costs: dict[Row, float] = {}
            for holder, cost, _ in values[key][:_MAX_PLACES]:
                if not isinstance(holder, Datum):
                    for row in _lineage(holder if isinstance(holder, JsonPart) else element_of(holder)):
                        costs.setdefault(row, cost)
            weight = 0.75 + 0.25 * self._variety[key] / len(self.labels)
            for row, cost in costs.items():
                # A cost of 2 or more is that of a place away from the label's span, or deep inside a text.
                cover[row] += weight / (1 + max(cost, 0) // 2)
        outside = [] if self.sample.scope.row is None else lineage(self.sample.scope.row)
        return {row: held for row, held in cover.items() if row not in outside}

    def candidates(self, at: int, kind: type[Row]) -> list[Row]:
        """Return the smallest likely rows of a record that are one of several, and the smallest with all its values."""
        cover = self.covers[at]
        rows = [row for row in cover if isinstance(row, kind)]
        rows.sort(key=lambda row: (-cover[row], -len(_lineage(row))))
        chosen: list[Row] = []
        for row in rows:
            is_smallest = not any(cover[other] == cover[row] and row in _lineage(other) for other in chosen)
            if len(chosen) < _MAX_CANDIDATES and is_smallest and _is_repeated(row, cover[row]):
                chosen.append(row)
        return chosen + [row for row in rows[:1] if not any(cover[other] == cover[row] for other in chosen)]

    def paired(self, rows: Sequence[Row]) -> dict[int, Row]:
        """Give records a row each, those that hold the most first."""
        free, paired = set(rows), {}
        for _, at, row in self._pairs:
            if at not in paired and row in free:
                paired[at] = row
                free.remove(row)
        return dict(sorted(paired.items()))

    def fit(self, rows: Sequence[Row], *, partial: bool) -> tuple[float, float]:
        """Count the records in some rows, and their values. Both count less if the rows are not just those wanted."""
        paired = self.paired(rows)
        # A spare row may be a heading that gives no values, so it counts for little.
        if partial and paired:
            wanted = self.alike([*paired.values()]) or {*rows}
            share = len(wanted & {*rows}) / (len(wanted) + len({*rows} - wanted) / 2)
            share *= 1 if len(rows) > len(paired) == len(self.covers) else 0.3
        else:
            share = 2 / max(1 + len(rows) / (len(self.labels) or 1), 2)
        # A record that has no element of its own has its other values beside the row, unlike its copy in a menu.
        beside = sum(self.covers[at].get(parent, 0) for at, row in paired.items() for parent in _lineage(row)[1:2])
        return share * len(paired), share * (sum(self.covers[at][row] for at, row in paired.items()) + 0.1 * beside)

    def alike(self, rows: Sequence[Row]) -> set[Row]:
        models = [row for row in spread(rows, 3) if isinstance(row, HtmlElement)]
        return set(rows if models else ()).union(*(self.sample.scope.document.derived(_like, row) for row in models))

    def records(self, rows: Sequence[Row]) -> list[DomSample]:
        scopes = dict(zip(rows, self.sample.scope.rows(rows), strict=True))
        return [self.sample.part(at, self.labels[at], scopes[row]) for at, row in self.paired(rows).items()]


def row_choices(
    name: str, shape: Shape, samples: Sequence[DomSample], *, partial: bool
) -> Iterator[tuple[DomRules, list[DomSample]]]:
    """Yield the best rules for rows in the tree and then in a script, with each labelled record in its row."""
    lists = [_ListSample(sample, shape) for sample in samples]
    for kind in (HtmlElement, JsonPart):
        groups: dict[tuple[tuple[Row, ...], ...], dict[str, Rule]] = defaultdict(dict)
        for route in sorted(set(_routes(name, lists, kind))):
            with suppress(ValueError):  # It is past the limits on a stored XPath.
                rule = Rule(basis=route.basis, select=route.select)
                selected = tuple(tuple(cast("list[Row]", rule.selection(sample.scope))) for sample in samples)
                groups[selected].setdefault(route.basis, rule)
        fits = {key: [one.fit(rows, partial=partial) for one, rows in zip(lists, key, strict=True)] for key in groups}
        by_values = max(fits, key=lambda key: sum(values for _, values in fits[key]), default=())
        by_records = max(fits, key=lambda key: sum(records for records, _ in fits[key]), default=())
        for key in filter(None, dict.fromkeys([by_values, by_records])):
            records = [record for own, rows in zip(lists, key, strict=True) for record in own.records(rows)]
            yield DomRules(kind="dom", rules=tuple(groups[key].values())), records


def _routes(name: str, lists: Sequence[_ListSample], kind: type[Row]) -> Iterator[DomRoute]:
    proposals: list[list[list[DomRoute]]] = [[] for _ in range(_MAX_CANDIDATES + 1)]
    for own in spread([own for own in lists if own.covers], 8):
        router = DomRouter(own.sample, name, many=True, alone=len(lists) == 1)
        for at in spread([at for at, cover in own.covers.items() if cover], 3):
            for rank, row in enumerate(own.candidates(at, kind)):
                routes = router.routes(DomPlace(row, 0))
                proposals[rank].append([one for one in routes if kind is HtmlElement or one.select.endswith(EVERY)])
    return chain.from_iterable(map(most_proposed, proposals))


def unlabelled_rows_hint(shape: Shape, examples: Sequence[FieldExample]) -> str:
    """Advise `--partial` if a page has many more rows that look like those of a list's label."""
    for example in spread(examples, 3):
        own = _ListSample(DomSample(DomScope(example.document), example.label, example.spans), shape)
        options = [[*own.alike([row])] for at in [*own.covers][:1] for row in own.candidates(at, HtmlElement)]
        rows = max(options, key=lambda rows: own.fit(rows, partial=True)[1], default=[])
        if 2 * (more := len(rows) - len(own.labels)) >= max(len(own.labels), 3):
            return f" {more} more rows of the page {example.name} look alike: to read them all, use --partial."
    return ""


def _lineage(row: Row) -> Sequence[Row]:
    return row.lineage() if isinstance(row, JsonPart) else lineage(row)


def _is_repeated(row: Row, held: float) -> bool:
    if isinstance(row, JsonPart):
        return any(isinstance(step, int) for step in row.steps[-1:])
    siblings = chain(row.itersiblings(str(row.tag)), row.itersiblings(str(row.tag), preceding=True))
    # A cell with one value is repeated within its row, and is no row itself.
    return (held > 1 or row.tag not in ("td", "th")) and any(_looks_alike(row, sibling) for sibling in siblings)


def _like(document: Document, row: HtmlElement) -> list[HtmlElement]:
    """Return the elements that look like a row, in the same container or in containers that are set alike."""
    others, above = document.tree.iter(str(row.tag)), lineage(row)[1:]
    return [other for other in others if all(map(_match, other.iterancestors(), above)) and _looks_alike(other, row)]


def _match(first: HtmlElement, second: HtmlElement) -> bool:
    """Tell whether two elements have one tag, and share a class unless they have none."""
    one, other = (set(element.get("class", "").split()) for element in (first, second))
    return first.tag == second.tag and (one == other or not one.isdisjoint(other))


def _looks_alike(first: HtmlElement, second: HtmlElement) -> bool:
    one, other = ({*map(first_style, row.iterdescendants("*"))} or {""} for row in (first, second))
    share_a_class = first.get("class") and _match(first, second)
    return len(one & other) / len(one | other) >= (_SAME_STYLES / 2 if share_a_class else _SAME_STYLES)
