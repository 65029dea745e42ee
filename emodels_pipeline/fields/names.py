"""The roles of names: the item's own, its brand's, and an employer's and a workplace's."""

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
from emodels_pipeline.fields.layout import ANY_ITEM, JOB, Layout
from emodels_pipeline.fields.product_data import in_markup, in_scripts
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import lower, words

_TITLE_SEPARATOR = re.compile(r" [-–—|·•»] |\| ?")
_LEGAL_FORM = re.compile(
    r"(?i)[®™]|,? (?:inc|llc|ltd|gmbh|official(?: \w+)?|online(?: store| shop)?|store|us|usa|uk)\.?$"
)
_BRAND_KEYS = ("brand.name", "brand", "brandName", "vendor", "manufacturer")
_CLOSE_FIT = 0.7
_LONGEST_BRAND = 60
_LONGEST_VALUE = 120


def captioned_near_title(layout: Layout, caption: str) -> Iterator[Mention]:
    """Yield the short values after a caption, but not the prompts that stand there before a choice is made."""
    for mention in layout.captioned(caption, with_pictures=True):
        is_near = not mention.place or layout.closeness(mention.place[0]) > 0.1
        if is_near and _is_short_value(mention.value):
            yield mention


def _is_short_value(text: str) -> bool:
    return len(text) <= _LONGEST_BRAND and ":" not in text and not words("prompt").search(lower(text))


def _title_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(islice(layout.subject(ANY_ITEM).texts("name", "headline", "title"), 1))
    is_doubtful = False
    if (heading := layout.heading) and heading.place:
        is_h1 = next(layout.element_at(heading.place[0]).iterancestors("h1"), layout.element_at(heading.place[0])).tag
        fit = max((likeness(heading.value, title.value) for title in (*stated, *layout.page_titles)), default=0.5)
        yield RoleCandidate("text", heading, {"heading": 1, "h1": is_h1 == "h1", "like_page_title": fit})
        is_doubtful = is_h1 != "h1" and fit < _CLOSE_FIT
    elif not stated:
        stated = list(islice(in_scripts(layout).texts("name", "title", "productName"), 1))
    for name in stated:
        is_shown = lower(name.value) in layout.lower
        cues = {"stated": 1, "no_heading": not heading, "shown": is_shown}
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


def _site_names(layout: Layout) -> Iterator[Mention]:
    """Yield the shop's own name, from where it is spelled as its domain is."""
    domain = layout.document.page.site.partition(".")[0]
    owners = (name for node in layout.markup.objects("organization", "website", "store") for name in node.texts("name"))
    segments = (t.meaning(part) for t in layout.page_titles for part in _TITLE_SEPARATOR.split(t.value)[1:])
    for name in (*layout.markup.meta("og:site_name"), *islice(owners, 3), *segments):
        plain = _LEGAL_FORM.sub("", name.value).strip()
        if 1 < len(plain) <= _LONGEST_BRAND and (fold(plain) in fold(domain) or likeness(plain, domain) > 0.6):
            yield name.meaning(plain)
    if len(domain) > 2 and (shown := re.search(rf"(?<!\w){' ?'.join(map(re.escape, domain))}(?![\w.])", layout.lower)):
        yield layout.shown(*shown.span())


def _own_make_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """A shop may sell its own make. Then it speaks of itself where it describes the product."""
    for name in islice(_site_names(layout), 1):
        places = [
            match.start() for match in re.finditer(rf"(?<!\w){re.escape(lower(name.value))}(?!\w|\.\w)", layout.lower)
        ]
        in_text = sum(start > layout.centre and layout.is_main(layout.element_at(start)) for start in places[:200])
        cues = {
            "named": 1,
            "in_title": fold(name.value) in fold(layout.title),
            "in_text": math.log1p(min(in_text, 8)),
            "lists_brands": any(words("brands").fullmatch(line.text) for line in layout.lines if len(line.text) < 24),
        }
        yield RoleCandidate("site", name, cues)


def _text_or_logo(layout: Layout, element: HtmlElement) -> Mention:
    text, logo = layout.text_of(element), next(element.iter("img"), None)
    return text if text.value or logo is None else layout.attribute(logo, "alt" if logo.get("alt") else "title")


def _brand_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    named = (element for element in layout.named(OFFER_PARTS["brand"]) if layout.is_main(element))
    near = (element for element in named if layout.closeness(layout.slice_of(element)[0]) > 0.7)
    marked = list(in_markup(layout).texts("brand.name", "brand", "manufacturer.name", "manufacturer"))
    is_settled = any(_is_short_value(name.value) and name.value.count(" ") < 2 for name in marked[:1])
    sources: dict[str, Iterable[Mention]] = {
        "markup": marked,
        "meta": layout.markup.meta("product:brand", "og:brand"),
        "script": () if is_settled else in_scripts(layout).texts(*_BRAND_KEYS),
        "caption": captioned_near_title(layout, "brand"),
        "element": (_text_or_logo(layout, element) for element in near),
    }
    for source, mentions in sources.items():
        names = (m for m in mentions if len(m.value) > 1 and _is_short_value(m.value))
        for name in islice(names, 1):
            cues = {"stated": 1, "in_title": fold(name.value) in fold(layout.title), "wordy": name.value.count(" ") > 3}
            yield RoleCandidate(source, name, cues)
    yield from _own_make_candidates(layout)


def _job_candidates(layout: Layout, stated: Iterable[Mention], caption: str) -> Iterator[RoleCandidate]:
    for mention in islice(stated, 1):
        # Markup whose first words are nowhere on the page may be left over from another posting.
        yield RoleCandidate(
            "markup", mention, {"stated": 1, "shown": lower(mention.value.partition(",")[0]) in layout.lower}
        )
    for mention in layout.captioned(caption):
        if mention.place and len(mention.value) <= _LONGEST_VALUE:
            yield RoleCandidate("text", mention, {"captioned": 1, "closeness": layout.closeness(mention.place[0])})


def _workplaces(job: Node) -> Iterator[Mention]:
    routes = ("addressLocality", "addressRegion", "addressCountry.name", "addressCountry")
    for address in job.parts("jobLocation.address"):
        if parts := list(dict.fromkeys(mention.value for mention in address.texts(*routes))):
            yield Mention(", ".join(parts), path=address.path, text=", ".join(parts))
    yield from job.texts("jobLocation.address", "jobLocation.name", "jobLocation")
    yield from (kind.meaning("Remote") for kind in job.texts("jobLocationType") if kind.value == "TELECOMMUTE")


def _employer_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    return _job_candidates(
        layout, layout.subject(JOB).texts("hiringOrganization.name", "hiringOrganization"), "company"
    )


def _workplace_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    return _job_candidates(layout, _workplaces(layout.subject(JOB)), "location")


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
    {"bias": -1.5, "markup.stated": 4, "meta.stated": 2.5, "script.stated": 2.5, "caption.stated": 3.5}
    | {"element.stated": 1.6, "site.named": 0.3, "site.in_title": 2, "site.in_text": 1, "site.lists_brands": -2}
    | {
        f"{source}.{cue}": weight
        for source in ("markup", "meta", "script", "caption", "element")
        for cue, weight in {"in_title": 0.7, "wordy": -1.8}.items()
    },
    ranker=0.3,
)
EMPLOYER = Role(
    "employer", r"company(?: name)?|employer|hiring organi[sz]ation", _employer_candidates, _JOB_PRIOR, ranker=0.7
)
WORKPLACE = Role("workplace", r"(?:job )?location", _workplace_candidates, _JOB_PRIOR, ranker=0.7)
