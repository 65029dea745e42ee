"""Which of a page's schema.org objects is its subject. Pages often mark up their neighbours too."""

from functools import lru_cache

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Markup, Node

_VEHICLES = ("vehicle", "car", "motorcycle", "busorcoach", "motorizedbicycle")
_EATERIES = ("foodestablishment", "restaurant", "bakery", "barorpub", "brewery", "cafeorcoffeeshop", "winery")
_LODGINGS = ("lodgingbusiness", "hotel", "motel", "hostel", "resort", "bedandbreakfast", "campground")
_BUSINESSES = (
    *("business", "store", "shop", "service", "agency", "agent", "salon", "dentist", "physician", "pharmacy"),
    *("clinic", "hospital", "library", "attorney", "autodealer", "autorepair", *_EATERIES, *_LODGINGS),
)
_HOMES = ("accommodation", "apartment", "house", "residence", "room", "suite")
# A type that is not here has only the subtypes whose names end in its own, as `MusicEvent` does.
_SUBTYPES = {
    "article": ("blogposting", "report"),
    "product": ("productgroup", "productmodel", "someproducts", *_VEHICLES),
    "vehicle": _VEHICLES,
    "foodestablishment": _EATERIES,
    "lodgingbusiness": _LODGINGS,
    "localbusiness": _BUSINESSES,
    "organization": ("corporation", "ngo", "school", "collegeoruniversity", *_BUSINESSES),
    "place": ("touristattraction", "museum", "park", *_BUSINESSES, *_HOMES),
    "accommodation": _HOMES,
    "event": ("festival", "hackathon", "courseinstance"),
    "softwareapplication": ("application", "videogame"),
}
_MOST_OBJECTS = 200
_LONGEST_TITLE = 2000
# How like the page's title an object's name must be: among a few objects, and among as many as a listing has.
_FIT, _FIT_AMONG_MANY = 0.4, 0.6
_MANY = 3


def with_subtypes(type_name: str) -> tuple[str, ...]:
    """Return the endings, in lower case, of a schema.org type's name and of its subtypes'."""
    name = type_name.rpartition("/")[2].lower()
    return name, *_SUBTYPES.get(name, ())


def likeness(one: str, other: str) -> float:
    """Return from 0 to 1 how alike two short texts are, in any script."""
    first, second = _pairs(one), _pairs(other)
    return 2 * len(first & second) / (len(first) + len(second) or 1)


@lru_cache(maxsize=64)
def _pairs(text: str) -> set[str]:
    folded = fold(text[:400])
    return {folded[index : index + 2] for index in range(len(folded))}


def title_of(document: Document) -> str:
    title = "".join(element.text or "" for element in document.metadata["title"][:1])
    return " ".join(title.split())[:_LONGEST_TITLE]


def page_titles(document: Document, markup: Markup) -> list[Mention]:
    tagged, title = markup.meta("og:title", "twitter:title"), title_of(document)
    return [*tagged, Mention(title, path="//title", text=title)] if title else tagged


def name_of(node: Node) -> str:
    return next((mention.value for mention in node.texts("name", "headline", "title")), "")


def _is_linked(document: Document, name: str) -> bool:
    """Tell whether a name is a link's text, as a card's is."""
    texts = (node for node in document.nodes if node.text == name)
    return any(node.element.tag == "a" or next(node.element.iterancestors("a"), None) is not None for node in texts)


def subject_of(document: Document, markup: Markup, endings: tuple[str, ...]) -> Node:
    """Return the object of these types that the page is about, or the empty node."""
    nodes = markup.objects(*endings)[:_MOST_OBJECTS]
    if not nodes:
        return Node()
    titles = [title.value for title in page_titles(document, markup)[:5]]
    titles += (heading.text_content() for heading in document.metadata["h1"][:5])
    names = [name_of(node) for node in nodes]
    fits = [round(max(likeness(name, title) for title in titles), 1) if name and titles else _FIT for name in names]
    if len(nodes) == 1:
        return Node() if fits[0] < _FIT and _is_linked(document, names[0]) else nodes[0]
    best = max(range(len(nodes)), key=lambda index: (fits[index], len(nodes[index].data)))
    return nodes[best] if fits[best] >= (_FIT_AMONG_MANY if len(set(names) - {""}) >= _MANY else _FIT) else Node()
