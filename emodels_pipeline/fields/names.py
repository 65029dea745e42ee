"""The roles of names: the item's own, its brand's, an employer's and a workplace's. And the type `organization`."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.captions import captioned, is_prompt
from emodels_pipeline.fields.layout import ANY_ITEM, JOB, Layout
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate, by_source
from emodels_pipeline.fields.words import lower, words

_TITLE_SEPARATOR = re.compile(r" [-–—|·•»] |\| ?")
_LEGAL_FORM = re.compile(
    r"(?i)[®™]|,? (?:inc|llc|ltd|gmbh|official(?: \w+)?|online(?: store| shop)?|store|us|usa|uk)\.?$"
)
_BRAND_KEYS = ("brand.name", "brand", "brandName", "item_brand", "vendor", "manufacturer")
_AROUND_A_NAME = re.compile(
    r"(?i)^(?:(?:copyright|©|\(c\)|\d{4}(?: ?[-–] ?\d{4})?|at|@)\s+|©)+|[.,]? all rights reserved.*|[ ,|]+$"
)
_CLOSE_FIT = 0.7
_LONGEST_BRAND, _LONGEST_VALUE = 60, 120


def _title_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(islice(layout.subject(ANY_ITEM).texts("name", "headline", "title"), 1))
    is_doubtful = False
    if heading := layout.heading:
        is_h1 = layout.table.within(layout.table.tagged("h1"))[layout.row_at(layout.centre)]
        fit = max((likeness(heading.value, title.value) for title in (*stated, *layout.page_titles)), default=0.5)
        yield RoleCandidate("text", heading, {"heading": 1, "h1": is_h1, "like_page_title": fit})
        is_doubtful = not is_h1 and fit < _CLOSE_FIT
    elif not stated:
        stated = list(islice(in_scripts(layout).texts("name", "title", "productName"), 1))
    for name in stated:
        cues = {"stated": 1, "no_heading": not heading, "shown": lower(name.value) in layout.lower}
        yield RoleCandidate("markup", name, cues | {"core_of_heading": _is_core_of_heading(layout, name.value)})
    if not stated and (is_doubtful or not heading):
        titles = (_without_site(layout, t) for t in layout.page_titles if not layout.is_site_name(t.value, 0.85))
        for title in islice(titles, 1):
            is_named_apart = is_doubtful and title.path != "//title" and not _TITLE_SEPARATOR.search(title.value)
            yield RoleCandidate("page_title", title, {"alone": not heading, "over_doubtful_heading": is_named_apart})


def _is_core_of_heading(layout: Layout, name: str) -> bool:
    """Tell whether the heading adds words to a name, such as "Buy", that the page's title does without."""
    core, heading = fold(name), fold(layout.heading.value) if layout.heading else ""
    titles = [fold(title.value) for title in layout.page_titles]
    is_titled = any(core in title for title in titles) and not any(heading in title for title in titles)
    return core in heading and 2 * len(core) > len(heading) and is_titled


def _without_site(layout: Layout, title: Mention) -> Mention:
    cuts = (cut for cut in _TITLE_SEPARATOR.finditer(title.value) if cut.start())
    cut = next((cut for cut in cuts if layout.is_site_name(title.value[cut.end() :], 0.6)), None)
    return title.meaning(title.value[: cut.start()].strip()) if cut else title


def _shop_name(layout: Layout) -> Mention | None:
    """Return the shop's own name, from where it is spelled as its domain is."""
    domain = layout.domain
    owners = (name for node in layout.markup.objects("organization", "website", "store") for name in node.texts("name"))
    segments = (t.meaning(part) for t in layout.page_titles for part in _TITLE_SEPARATOR.split(t.value)[1:])
    for name in (*layout.markup.meta("og:site_name"), *islice(owners, 3), *segments):
        plain = _LEGAL_FORM.sub("", name.value).strip()
        if 1 < len(plain) <= _LONGEST_BRAND and (fold(plain) in fold(domain) or likeness(plain, domain) > 0.6):
            return name.meaning(plain)
    shown = len(domain) > 2 and re.search(rf"(?<!\w){' ?'.join(map(re.escape, domain))}(?![\w.])", layout.lower)
    return layout.shown(*shown.span()) if shown else None


def _own_make(layout: Layout, name: Mention) -> RoleCandidate:
    """A shop may sell its own make. Then it speaks of itself where it describes the product."""
    said = layout.search(re.compile(rf"{re.escape(lower(name.value))}(?!\w|\.\w)"), 0)
    in_text = sum(
        start > layout.centre and not layout.before(start, 1).isalnum() for start in map(layout.start_of, said)
    )
    lists_brands = any(words("brands").fullmatch(text) for text in layout.lower.split("\n") if len(text) < 24)
    cues = {"named": 1, "in_title": fold(name.value) in fold(layout.title), "lists_brands": lists_brands}
    return RoleCandidate("site", name, cues | {"in_text": math.log1p(min(in_text, 8))})


def _named_brands(layout: Layout) -> Iterator[Mention]:
    """Words count beside the title, and a single logo also among the details below it."""
    has_logo = layout.table.holding(layout.table.tagged("img")) == 1
    is_near = (layout.row_closeness > 0.7) | (has_logo & (layout.row_closeness > 0.4))
    is_named = layout.table.named(OFFER_PARTS["brand"]) & layout.is_main & is_near
    for element in layout.table.elements_of(is_named):
        text, logo = _without_caption(layout, element), next(element.iter("img"), None)
        yield text if text.value or logo is None else layout.attribute(logo, "alt" if logo.get("alt") else "title")


def _without_caption(layout: Layout, element: HtmlElement) -> Mention:
    """Leave out a first text such as "Brand" or "by", if it is a text node of its own."""
    start, end = layout.slice_of(element)
    opening = lower(layout.document.nodes[layout.index_at(start)].text) if start < end else ""
    is_caption = any(words(name).fullmatch(opening.rstrip(" :")) for name in ("brand", "byline"))
    return layout.shown(end - len(layout.lower[start + len(opening) * is_caption : end].lstrip()), end)


def _may_be_brand(name: Mention) -> bool:
    return 1 < len(name.value) <= _LONGEST_BRAND and ":" not in name.value and not is_prompt(name)


def _brand_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    marked = list(in_markup(layout).texts("brand.name", "brand", "manufacturer.name", "manufacturer"))
    is_settled = any(_may_be_brand(name) and name.value.count(" ") < 2 for name in marked[:1])
    sources: dict[str, Iterable[Mention]] = {
        "markup": marked,
        "meta": layout.markup.meta("product:brand", "og:brand"),
        "script": () if is_settled else in_scripts(layout).texts(*_BRAND_KEYS),
        "caption": captioned(layout, "brand", 0.1, with_pictures=True),
        "element": _named_brands(layout),
    }
    for source, mentions in sources.items():
        for name in islice(filter(_may_be_brand, mentions), 1):
            cues = {"stated": 1, "in_title": fold(name.value) in fold(layout.title), "wordy": name.value.count(" ") > 3}
            yield RoleCandidate(source, name, cues)
    if shop := _shop_name(layout):
        yield _own_make(layout, shop)


def _job_candidates(layout: Layout, stated: Iterable[Mention], caption: str) -> Iterator[RoleCandidate]:
    for mention in islice(stated, 1):
        # Markup whose first words are nowhere on the page may be left over from another posting.
        is_shown = lower(mention.value.partition(",")[0]) in layout.lower
        yield RoleCandidate("markup", mention, {"stated": 1, "shown": is_shown})
    for mention in captioned(layout, caption):
        if len(mention.value) <= _LONGEST_VALUE:
            closeness = layout.closeness(layout.start_of(mention))
            yield RoleCandidate("text", mention, {"captioned": 1, "closeness": closeness})


def _workplaces(job: Node) -> Iterator[Mention]:
    routes = ("addressLocality", "addressRegion", "addressCountry.name", "addressCountry")
    for address in job.parts("jobLocation.address"):
        if parts := list(dict.fromkeys(mention.value for mention in address.texts(*routes))):
            yield Mention(", ".join(parts), path=address.path, text=", ".join(parts))
    yield from job.texts("jobLocation.address", "jobLocation.name", "jobLocation")
    yield from (kind.meaning("Remote") for kind in job.texts("jobLocationType") if kind.value == "TELECOMMUTE")


def _employer_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = layout.subject(JOB).texts("hiringOrganization.name", "hiringOrganization")
    return _job_candidates(layout, stated, "company")


def _workplace_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    return _job_candidates(layout, _workplaces(layout.subject(JOB)), "location")


def _parse_organization(text: str, url: str, locale: str) -> str | None:
    """Leave out a leading "at" or a copyright notice."""
    name = _AROUND_A_NAME.sub("", text)
    is_name = any(map(str.isalpha, name)) and len(name) <= _LONGEST_VALUE and not re.search(r"://|\w@\w", name)
    return name if is_name else None


_ORGANIZATIONS = r"(?:company|employer|business|venue|organi[sz](?:ation|er)|institution)(?: name)?"
_JOB_PRIOR = {"bias": 0, "markup.stated": 3, "markup.shown": 3, "text.captioned": 2, "text.closeness": 1.5}

TITLE = Role(
    "title",
    r"(?:product |item |job )?(?:name|title)|headline",
    _title_candidates,
    {"bias": -1, "text.heading": 1.5, "text.h1": 0.7, "text.like_page_title": 1.5, "page_title.alone": 1.2}
    | {"markup.stated": 0.6, "markup.shown": 0.5, "markup.no_heading": 3, "page_title.over_doubtful_heading": 2.7}
    | {"markup.core_of_heading": 3.3},
    ranker=1,
    may_be_trimmed=True,
)
BRAND = Role(
    "brand",
    r"(?:product )?brand(?: name)?",
    _brand_candidates,
    {"bias": -1.5, "site.named": 0.3, "site.in_title": 2, "site.in_text": 1, "site.lists_brands": -2}
    | by_source({"markup": 4, "meta": 2.5, "script": 2.5, "caption": 3.5, "element": 1.6}, in_title=0.7, wordy=-1.8),
    ranker=0.3,
)
EMPLOYER = Role(
    "employer", r"company(?: name)?|employer|hiring organi[sz]ation", _employer_candidates, _JOB_PRIOR, ranker=0.7
)
WORKPLACE = Role("workplace", r"(?:job )?location", _workplace_candidates, _JOB_PRIOR, ranker=0.7)
ORGANIZATION = FieldType("organization", _parse_organization, roles=(EMPLOYER,), names=_ORGANIZATIONS)
