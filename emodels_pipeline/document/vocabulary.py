"""What an element's tag, classes and ids say that it is. Every reader of pages takes its kinds of element from here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from lxml.html import HtmlElement

# Each kind's tags, as `<nav>`, and words. `side*` is any word that starts so, and `site-header` is two in a row.
_KINDS = {
    # Parts of a page.
    "navigation": "<nav> <menu> nav navbar navigation subnav menu submenu megamenu dropdown breadcrumb breadcrumbs",
    "header": "<header> masthead site-header topbar",
    "footer": "<footer> footer",
    "aside": "<aside> sidebar side rail widget",
    "main": "<main>",
    "article": "<article>",
    "form": "<form>",
    "overlay": "<dialog> modal popup drawer cookie cookies consent onetrust tooltip minicart",
    "carousel": "carousel slide slider slides swiper slick owl splide flickity glide scroller",
    "related": "related recommend* similar upsell upsells cross-sell cross-sells recently popular trending "
    "suggest* also",
    "filter": "filter filters facet facets refine* swatch* variant variants tabs",
    "advert": "ad ads advert* sponsor* promo banner",
    "results": "result results listing listings collection catalog archive feed",
    "comments": "comment comments comment-list kommentar kommentare commentaire commentaires comentario comentarios "
    "replies responses",
    "reviews": "review reviews testimonial testimonials bewertung* avis opiniones recension*",
    "pager": "pagina* pager paging page-nav page-numbers page-links load-more",
    "breadcrumbs": "breadcrumb* bread-crumb bread-crumbs crumbs ariane",
    # What never belongs to the page's own item. The kinds above are wider: an item has its own footer, tabs and menus.
    "furniture": "<nav> <footer> <dialog> related recommend* upsell upsells sells cross-sell cross-sells similar "
    "recently mini-cart mini-basket mini-bag cart-drawer mega-menu navbar announcement cookie cookies consent onetrust "
    "modal popup popover site-footer site-header site-nav site-menu page-footer page-header page-nav page-menu "
    "main-footer main-header main-nav main-menu global-footer global-header global-nav global-menu",
    # Parts of an item.
    "title": "title name headline",
    "lead": "lead intro standfirst excerpt summary subtitle subheadline dek abstract description",
    "byline": "author* autor* auteur* byline* writer* contributor* bio",
    "dateline": "<time> date* time timestamp publish* posted pubdate meta",
    "prose": "body entry prose richtext rich wysiwyg markdown story paragraph",
    "content": "content text main",
    "post": "article post blog",
    "caption": "<figure> <figcaption> caption credit credits gallery photo image video player",
    "sharing": "share sharing social follow",
    "tags": "tags tag category categories topics",
    "notes": "footnote footnotes references sources citation toc",
    "appeal": "newsletter subscribe subscription signup cta donate paywall contact",
    "legal": "copyright disclaimer legal contentinfo",
    "card": "card cards tile grid teaser latest recent more next prev previous",
    "folded": "<details> faq faqs accordion tab",
    "product": "product products price",
    # Parts of a list, and of its rows.
    "list": "list grid items products posts results articles",
    "row": "item card tile entry teaser row hit story article",
    "record": "item card tile product result hit entry teaser post message comment review job",
    "section": "section block module panel accordion faq col column",
    "message": "post* message msg comment reply answer",
    "user": "author* user* avatar poster* member* profile* byline* nick* creator reviewer postauthor postprofile "
    "bigusername",
    "small_print": "edit* sig signature join* rank user-title user-level user-status stat stats reaction reactions "
    "like likes action actions meta",
    "price": "price* money amount cost",
    "rating": "rating ratings star stars verified",
    "current": "current active selected cur on here",
    # How text is set.
    "highlight": "highlight* hl match keyword term",
    "heading": "<h1> <h2> <h3> <h4> <h5> <h6>",
    "paragraph": "<p>",
    "item": "<li> <dd> <dt>",
    "table": "<table>",
    "code": "<pre> <code>",
    "quote": "<blockquote> quote signature sig",
    "link": "<a>",
    "control": "<button> <select> <label> <textarea> btn button",
    "bold": "<b> <strong>",
    "italic": "<i> <em>",
    "struck": "<s> <del> <strike> line-through",
    "time": "<time>",
    "screen_reader": "sr-only visually-hidden screen-reader offscreen",
    # Attributes hide elements too: see `_hides`.
    "hidden": "<template> <noscript> <option> <svg>",
}
KINDS = {kind: 1 << bit for bit, kind in enumerate(_KINDS)}

# The parts of an offer. Few elements are asked about these, so they are told on demand, and not for the whole table.
OFFER_PARTS = {
    part: re.compile(pattern)
    for part, pattern in {
        "price": r"price|\b(?:preis|prix|precio|prezzo|preco|prijs|pris|cena|fiyat|money)\b",
        "current_price": r"\b(?:sales?|current|now|final|special|new|our|actual|offer|main|selling|discounted)\b",
        "former_price": r"\b(?:old|was|compare|rrp|msrp|uvp|list|original|previous|before|crossed|through)\b|\bstrike",
        "other_amount": r"\b(?:shipping|delivery|save|savings?|price per|monthly|credit|coupon|warranty)\b"
        r"|\binstallment|\bfinanc",
        "conditional_price": r"\bclub|\b(?:members?|loyalty|used|refurbished)\b",
        "net_price": r"\b(?:net|netto|(?:ex|excl|excluding|without) ?(?:vat|tax))\b",
        "buy_button": r"\b(?:add ?(?:to)? ?(?:cart|basket|bag|product)|buy (?:now|button|btn))\b",
        "disabled": "disabled",
        "stock": "stock|availab|inventory",
        "sold_out": "sold ?out|out ?(?:of)? ?stock",
        "badge": "badge",
        "choice": r"\bswatch|\b(?:sizes|variants|(?:size|variant) (?:item|option|list|selector|picker)|reviews?|faq)\b",
        "sku": r"sku\b",
        "brand": r"(?:brand|vendor|manufacturer)\b",
        "rating": "rating|rated|star|review",
        "description": r"desc(?:ription|\b)|beschreibung",
        "specifications": r"(?:spec|specification|attribute|feature|detail|propertie|characteristic)s?\b",
        "gallery": r"gallery|zoom|\b(?:product|main|primary|hero) (?:images?|img|photos?|media|pictures?)\b",
    }.items()
}

_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_NAMING_ATTRIBUTES = frozenset({"class", "id", "itemprop", "data-testid", "data-test", "data-qa"})
_HIDING_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden", "u-hidden", "ng-hide"})
_SHOWN_ON_SOME_SCREENS = re.compile(r":(?:block|flex|grid|inline)|\bd-(?:sm|md|lg|xl)-")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# React streams a page's parts in hidden elements, which its script then puts in their places.
_STREAMED = re.compile(r"S:[0-9a-f]+")


def _terms() -> dict[str, int]:
    terms: dict[str, int] = defaultdict(int)
    for kind, listed in _KINDS.items():
        for term in listed.split():
            terms[term.replace("-", "")] |= KINDS[kind]
    return dict(terms)


_TERMS = _terms()
_PREFIXES = {term[:-1]: bits for term, bits in _TERMS.items() if term.endswith("*")}
_ANY_PREFIX = tuple(_PREFIXES)
_FIRST_OF_TWO = frozenset(
    term.partition("-")[0] for listed in _KINDS.values() for term in listed.split() if "-" in term
)


def bits_of(*kinds: str) -> int:
    return sum(KINDS[kind] for kind in kinds)


def name_words(name: str) -> list[str]:
    """Split an identifier, such as a class or `datePublished`, into lower-case words."""
    return " ".join(_NAME_WORD.findall(name)).lower().split()


def hints(element: HtmlElement) -> str:
    """Return the words in an element's classes and ids: `salePrice` and `sale-price` both give `sale price`."""
    return classify(element.items())[0]


@lru_cache(maxsize=16384)
def offer_parts(names: str) -> frozenset[str]:
    """Return the `OFFER_PARTS` that an element's `hints` name."""
    return frozenset(part for part, pattern in OFFER_PARTS.items() if pattern.search(names))


def tag_kinds(tag: str) -> int:
    return _TERMS.get(f"<{tag}>", 0)


def classify(attributes: Iterable[tuple[str, str]]) -> tuple[str, int]:
    """Return an element's `hints`, and the bits of the kinds that its attributes make it."""
    names, kinds = "", 0
    for name, value in attributes:
        if name in _NAMING_ATTRIBUTES:
            words, bits = _read_names(value[:500], name == "class")
            names, kinds = f"{names} {words}" if names and words else names or words, kinds | bits
        elif name in ("style", "hidden") and _hides(name, value, attributes):
            kinds |= KINDS["hidden"]
        elif name == "style" and "line-through" in value:
            kinds |= KINDS["struck"]
    return names, kinds


def _hides(name: str, value: str, attributes: Iterable[tuple[str, str]]) -> bool:
    if name == "style":
        return bool(_HIDING_STYLE.search(value))
    return not _STREAMED.fullmatch(dict(attributes).get("id", ""))


@lru_cache(maxsize=16384)
def _read_names(value: str, are_classes: bool) -> tuple[str, int]:
    words, kinds, before = name_words(value), 0, ""
    for word in words:
        kinds |= _word_kinds(word) | (_TERMS.get(before + word, 0) if before in _FIRST_OF_TWO else 0)
        before = word
    if are_classes and not _HIDING_CLASSES.isdisjoint(value.split()) and not _SHOWN_ON_SOME_SCREENS.search(value):
        kinds |= KINDS["hidden"]
    return " ".join(words), kinds


@lru_cache(maxsize=16384)
def _word_kinds(word: str) -> int:
    kinds = _TERMS.get(word, 0)
    for prefix, bits in _PREFIXES.items() if word.startswith(_ANY_PREFIX) else ():
        kinds |= bits if word.startswith(prefix) else 0
    return kinds
