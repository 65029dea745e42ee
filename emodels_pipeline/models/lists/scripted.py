"""A list that is only in a script's JSON or in JSON-LD, as on a page that a browser has yet to fill."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter

from emodels_pipeline.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.scripts import scripts, walk
from emodels_pipeline.document.structured import Markup, Node
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.models.lists.listing import ColumnValues, FoundList, ListColumn, RowRole, RowValue, name_parts

_AMOUNT = r"(?: (?:value|amount|current|now|raw|formatted|min|min variant price))*"
# The keys that have each role, as words, the likeliest first.
_ROLE_KEYS: dict[RowRole, tuple[str, ...]] = {
    "name": (r"(?:product |display |job |item )?(?:name|title)|headline", r"title (?:rendered|text)|subject"),
    "url": (r"(?:product |pdp |canonical |detail |item |web )?(?:url|link|href)|permalink", r"uri|path|link url"),
    "price": (rf"(?:sale|current|final) price{_AMOUNT}", rf"(?:offers |prices? |pricing )?price(?: range)?{_AMOUNT}"),
    "old_price": (rf"(?:old|was|list|regular|original|compare at) price{_AMOUNT}",),
    "image": (r"(?:main |primary |featured )?(?:images?|img|thumbnail|photo|picture)(?: url| src)?",),
    "date": (r"date|(?:date )?(?:published|posted|created)(?: at| on| date)?|(?:pub|publish|publication) date",),
    "author": (r"(?:author|user)(?: name| username)?|username",),
    "text": (r"text|body|content|message|comment|review body",),
    "summary": (r"summary|(?:short )?description|excerpt|snippet|teaser",),
    "rating": (r"(?:(?:review|aggregate|average) )?rating(?: rating)?(?: value)?|stars",),
}
_LISTS = re.compile(r"\b(?:products|items|results|hits|posts|articles|listings|jobs|records|rows|edges|entries)\b")
_NO_LIST = re.compile(
    r"\b(?:nav\w*|menus?|breadcrumbs?|facets?|filters?|refinements?|sort\w*|variants?|options?|swatches|images|media"
    r"|related|recommend\w*|similar|countries|currencies|locales|languages|footer|header|links|routes|tabs|cart"
    r"|cookies?|experiments?|translations?|categories|tags|stores)\b"
)
_MOST_DEPTH = 3
_MOST_COLUMNS = 60
_CONFIDENCE = 0.8


class ScriptedList(FoundList):
    def __init__(self, document: Document, rows: list[Node]) -> None:
        super().__init__(document, len(rows), _CONFIDENCE)
        self._rows = rows
        self._by_key: dict[str, ColumnValues] = defaultdict(dict)
        for number, row in enumerate(rows):
            for key, leaf in _leaves(_unwrapped(row), "", 0):
                self._by_key[key].setdefault(number, RowValue([], _CONFIDENCE)).mentions.append(leaf)

    def _values_of(self, role: RowRole) -> ColumnValues:
        keys = [(" ".join(name_parts(key)), key) for key in self._by_key]
        patterns = _ROLE_KEYS["date" if role == "date_text" else role]
        key = next((key for pattern in patterns for words, key in keys if re.fullmatch(pattern, words)), None)
        values = {}
        for row, value in self._by_key[key].items() if key else ():
            mention = value.mentions[0]
            if role in ("price", "old_price") and (amount := stated_number(mention.value)) is not None:
                mention = mention.meaning(f"{amount:f}")
            values[row] = value._replace(mentions=[mention])
        return values

    def content(self, row: int) -> str:
        return str(self._rows[row].data)

    @cached_property
    def columns(self) -> list[ListColumn]:
        fullest = set(sorted(self._by_key, key=lambda key: -len(self._by_key[key]))[:_MOST_COLUMNS])
        return [ListColumn(key, values, caption=key) for key, values in self._by_key.items() if key in fullest]


def scripted_list(document: Document) -> ScriptedList | None:
    """Return the array that is most like a list of items: its objects have names, and its keys do not say otherwise."""
    arrays = [(_worth(document, place, rows), rows) for place, rows in _arrays(document) if not _NO_LIST.search(place)]
    worth, rows = max(arrays, key=itemgetter(0), default=(0, []))
    return ScriptedList(document, rows) if worth else None


def _arrays(document: Document) -> Iterator[tuple[str, list[Node]]]:
    """Yield the objects of each array, after the words of the keys that lead to it."""
    for script, steps, tree in walk(document.derived(scripts), leaves=False):
        if isinstance(tree, list) and len(tree) > 1 and isinstance(tree[0], dict) and isinstance(tree[-1], dict):
            place = " ".join(name_parts(" ".join(step for step in (script.name, *steps) if isinstance(step, str))))
            path = script.path(steps)
            yield place, [Node(row, f"{path}[{i}]") for i, row in enumerate(tree) if isinstance(row, dict)]
    for listed in document.derived(Markup).objects("itemlist"):
        yield "items", [part for name, part in listed.own_properties() if name == "itemListElement"]


def _worth(document: Document, place: str, rows: list[Node]) -> float:
    sample, is_named = ScriptedList(document, rows[:5]), bool(_LISTS.search(place))
    roles = {role for role in _ROLE_KEYS if 2 * len(sample.role(role)) > sample.size}
    # A menu has names and links too, so a list needs more than those, or else a key that says what it is.
    if roles.isdisjoint({"name", "text"}) or len(roles - {"url"}) + is_named < 2 or sample.size < 2:
        return 0
    return float(len(rows) ** 0.5 * (len(roles) + 2 * is_named))


def _unwrapped(row: Node) -> Node:
    """Return the object inside a wrapper such as GraphQL's `{"node": ...}` or schema.org's `ListItem`."""
    inner = (part for name, part in row.own_properties() if name in ("node", "item", "_source", "product"))
    return next((part for part in inner if isinstance(part.data, dict) and len(row.data) <= 5), row)


def _leaves(node: Node, key: str, depth: int) -> Iterator[tuple[str, Mention]]:
    if text := str(node.data).lower() if isinstance(node.data, bool) else node.text:
        yield key, Mention(text, path=node.path, text=text)
    for name, part in node.own_properties() if depth < _MOST_DEPTH else ():
        if not name.startswith(("@", "__")):
            yield from _leaves(part, f"{key}.{name}" if key else name, depth + 1)
