"""A site's templates, and which of them show items. That is decided once for each, from all its pages and links."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.crawling.identity import ItemIndex, Sighting
from emodels_pipeline.crawling.links import link_url
from emodels_pipeline.crawling.urls import address_of, shape_of
from emodels_pipeline.document import Document
from emodels_pipeline.extraction.outline import (
    OutlineText,
    Parts,
    common_parts,
    group_alike,
    has_core,
    heads_block,
    is_alike,
    outline_of,
    similarity,
)
from emodels_pipeline.wrappers.contract import spread

Scoring: TypeAlias = Literal["probability", "watched", "fields", "open"]
"""What pages' scores are: probabilities, also of pages that a person watches; shares of some fields; or mere hints."""

# A template with this many pages of different titles is no wall, and no lone page that happens to give values.
_ESTABLISHED = 3
_LIST_SHARE = 0.4
# The pages of an item template are studied, at the cost of another parse or two, until it has this many.
_STUDIED_PAGES = 24
_PAGES_FOR_BOILERPLATE = 128
# As in a filter's "Blue (12)".
_LONGEST_COUNT = 6
_MOST_BUILDS = 1000
_FRAME_SHARE, _SOME_PAGES = 0.6, 0.2
_SCORE_MARGIN = 0.15
_GROWTH_BETWEEN_VERDICTS = 1.1
# What each kind of evidence adds to the log odds that a template shows items.
_TEASED, _WATCHED, _AMONG_ITEMS = 1.5, 1.5, 3.0
_IN_MENU, _FEW_ITEMS, _IS_LIST, _IS_SATELLITE = -2.0, -2.5, -8.0, -8.0
# Where scores are no probabilities, a template needs about this much of the best one's.
_NEAR_BEST, _STEEPNESS, _FAR_FROM_BEST = 0.85, 12.0, -4.0


class Teaser(NamedTuple):
    """A block that stands for another page: its link's part, URL and text, and its share of its page's own text.

    It `is_card` if it tells more of that page than its name.
    """

    part: int
    url: str
    text: str
    share: float
    is_card: bool


@dataclass(slots=True, eq=False)
class SitePage:
    """`score` is the extractor's opinion of this page alone, from 0 to 1, if it was asked for one.

    `title` is a hash of its title and its item's name.
    A page has a `sighting` if it gave values, and `teasers` if it was studied.
    """

    url: str
    final_url: str
    title: int
    score: float | None
    sighting: Sighting | None
    teasers: list[Teaser] | None = None
    template: "SiteTemplate" = field(init=False)

    @property
    def is_item(self) -> bool:
        is_home = self.final_url.count("/") == 3 and self.final_url.endswith("/") and self.template.is_established
        return self.sighting is not None and self.template.is_item and not is_home

    def listed_urls(self) -> set[str]:
        """Return where its cards lead, if it may be a list. Even an item's page may, until its template is known."""
        if self.is_item and self.template.is_established:
            return set()
        cards = [teaser for teaser in self.teasers or () if teaser.is_card]
        return {card.url for card in cards} if sum(card.share for card in cards) >= _LIST_SHARE else set()


@dataclass(eq=False)
class SiteTemplate:
    """Pages that are built alike. Most of them have all its `parts`, of which `core` are beyond the site's frame."""

    site: "SiteTemplates"
    parts: Parts
    core: Parts
    pages: list[SitePage] = field(default_factory=list)
    names: set[int] = field(default_factory=set)
    titles: set[int] = field(default_factory=set)
    score: float = 0.0
    list_share: float = 0.0
    is_item: bool = False

    def add(self, page: SitePage) -> None:
        page.template = self
        self.pages.append(page)
        self.titles.add(page.title)
        if page.sighting:
            self.names.add(page.sighting.name)

    def share_in(self, urls: Container[str]) -> float:
        return sum(page.url in urls for page in self.pages) / len(self.pages)

    @property
    def is_list(self) -> bool:
        return self.list_share >= _LIST_SHARE

    @property
    def lacks_frame(self) -> bool:
        return 2 * len(self.site.frame & self.parts) < len(self.site.frame)

    @property
    def is_established(self) -> bool:
        return len(self.titles) >= _ESTABLISHED


class SiteTemplates:
    """The pages of one host. `menu` has the text of each link that most of them have.

    `marks` has the parts of pages that a person has called an item's, or not.
    """

    def __init__(self, marks: Mapping[Parts, bool], scoring: Scoring) -> None:
        self._marks, self._scoring = marks, scoring
        self.templates: list[SiteTemplate] = []
        self.pages: dict[str, SitePage] = {}
        self.menu: dict[str, str] = {}
        self.frame: Parts = frozenset()
        self._builds: dict[Parts, list[SitePage]] = {}
        self._texts: Counter[int] = Counter()
        self._studied = self._judged_at = 0

    def add(self, page: SitePage, document: Document, sessions: frozenset[str]) -> None:
        parts = outline_of(document).parts
        if (template := self.fitting(parts)) is None:
            self.templates.append(template := SiteTemplate(self, parts, parts - self.frame))
        elif parts not in self._builds and len(self._builds) >= _MOST_BUILDS:
            parts = template.parts
        if not template.is_item or len(template.pages) < _STUDIED_PAGES:
            self._study(page, document, sessions)
        self._builds.setdefault(parts, []).append(page)
        template.add(page)
        self.pages.setdefault(page.final_url, page)
        self.pages[page.url] = page
        if address_of(page.url).is_home:
            self.menu[page.url] = ""

    def fitting(self, parts: Parts) -> SiteTemplate | None:
        own = parts - self.frame
        nearest = max(self.templates, key=lambda template: similarity(own, template.core), default=None)
        whole = (template for template in self.templates if template.is_item and has_core(own, template.core))
        return nearest if nearest and is_alike(own, nearest.core) else next(whole, None)

    @property
    def is_due(self) -> bool:
        """Whether so many pages have come that the verdicts may be out of date."""
        return len(self.pages) >= _GROWTH_BETWEEN_VERDICTS * self._judged_at

    def judge(self, *, is_final: bool = False) -> None:
        """Sort the pages into templates anew, and decide on each."""
        self._judged_at = len(self.pages)
        self._regroup()
        for template in self.templates:
            template.list_share = self._list_share(template)
        places = self._teased()
        teased = set().union(*places.values())
        odds = self._own_odds(teased, is_final)
        for template in self.templates:
            odds[template] += _TEASED * template.share_in(teased) + _IN_MENU * template.share_in(self.menu)
            odds[template] += _IS_LIST * min(template.list_share / _LIST_SHARE, 1) ** 3
        self._discount_minor(odds, teased)
        confident = {page.url for one, own in odds.items() if own > 0 and one.is_established for page in one.pages}
        among_items = set().union(*(urls for urls in places.values() if 2 * len(urls & confident) > len(urls)))
        for template in self.templates:
            template.is_item = odds[template] + _AMONG_ITEMS * template.share_in(among_items) > 0
        for parts, is_item in self._marks.items():
            if marked := self.fitting(parts):
                marked.is_item = is_item

    def own_texts(self, document: Document) -> list[OutlineText]:
        """Return the texts that are not on most of the site's pages."""
        most = min(self._studied, _PAGES_FOR_BOILERPLATE) / 2
        return [text for text in outline_of(document).texts if self._texts[hash(text[:2])] <= most]

    def are_alike(self, first: Document, second: Document) -> bool:
        return is_alike(outline_of(first).parts - self.frame, outline_of(second).parts - self.frame)

    def _study(self, page: SitePage, document: Document, sessions: frozenset[str]) -> None:
        outline, own = outline_of(document), self.own_texts(document)
        self._studied += 1
        if self._studied <= _PAGES_FOR_BOILERPLATE:
            self._texts.update({hash(text[:2]) for text in outline.texts})
        if self._studied > _ESTABLISHED and self._studied.bit_count() == 1:
            links = ((text.link, text.text) for text in set(outline.texts) - set(own))
            homes = {url: "" for url in self.pages if address_of(url).is_home}
            self.menu = homes | {url: text for link, text in links if (url := link_url(document, link, sessions))}
        blocks = outline.teasers(own)
        lengths = Counter[HtmlElement | None]()
        for text in own:
            around = [block for block in (text.element, *text.element.iterancestors()) if block in blocks]
            lengths[blocks[around[-1]] if around else None] += len(text.text) + 1
        page.teasers = []
        for block, link in blocks.items():
            if url := link_url(document, link, sessions):
                name, share = " ".join(link.text_content().split()), lengths[link] / lengths.total()
                says_more = lengths[link] > len(name) + _LONGEST_COUNT or block.find(".//img") is not None
                page.teasers.append(Teaser(outline.places[link].part, url, name, share, says_more or heads_block(link)))

    def _regroup(self) -> None:
        """The frame is what most shapes of URL have. Most pages would not do: they may all be of one template."""
        shapes: dict[str, list[Parts]] = defaultdict(list)
        for parts, pages in self._builds.items():
            for page in pages[:_STUDIED_PAGES]:
                shapes[shape_of(page.final_url)].append(parts)
        # Walls may stand for most pages of a shape, and lack the frame.
        usual = [common_parts(spread(builds, _STUDIED_PAGES), _SOME_PAGES) for builds in shapes.values()]
        self.frame = common_parts(usual, _FRAME_SHARE) if len(usual) > 1 else frozenset()
        builds = sorted(self._builds, key=lambda parts: -len(self._builds[parts]))
        alike = group_alike([parts - self.frame for parts in builds])
        groups = [(core, [builds[index] for index in members]) for core, members in alike]
        groups.sort(key=lambda group: -sum(len(self._builds[parts]) for parts in group[1]))
        self.templates = []
        for core, members in groups:
            pages = [page for parts in members for page in self._builds[parts]]
            score = fmean([page.score for page in pages if page.score is not None] or [0])
            # An item's page may have all of a plainer kind of page too, so none joins a template of less promise.
            hosts = [other for other in self.templates if other.score >= score - _SCORE_MARGIN]
            template = SiteTemplate(self, common_parts(members[:_STUDIED_PAGES]), core, score=score)
            for parts in members:
                host = next((other for other in hosts if has_core(parts, other.core)), template)
                for page in self._builds[parts]:
                    host.add(page)
            self.templates += [template] if template.pages else []

    def _list_share(self, template: SiteTemplate) -> float:
        """Return how much of its pages' own text teases pages of other templates, which could as well be items."""
        by_shape = {shape_of(other.pages[0].final_url): other for other in reversed(self.templates)}

        def leads_away(teaser: Teaser) -> bool:
            page = self.pages.get(teaser.url)
            other = page.template if page else by_shape.get(shape_of(teaser.url))
            # What those pages have as well, such as a box of bestsellers, is no list of them.
            if other is None or other is template or teaser.part in other.parts:
                return False
            return other.score >= template.score / 2

        studied = [page.teasers for page in template.pages if page.teasers is not None][: 2 * _STUDIED_PAGES]
        return fmean([sum(teaser.share for teaser in teasers if leads_away(teaser)) for teasers in studied] or [0])

    def _teased(self) -> dict[int, set[str]]:
        """Return the fetched pages that other templates' cards link to, by the part that the links are."""
        teased = defaultdict(set)
        for page in (page for template in self.templates for page in template.pages):
            for teaser in filter(attrgetter("is_card"), page.teasers or ()):
                if (target := self.pages.get(teaser.url)) and teaser.part not in target.template.parts:
                    teased[teaser.part].add(target.url)
        return teased

    def _discount_minor(self, odds: dict[SiteTemplate, float], teased: set[str]) -> None:
        """Beside the items that lists lead to, doubt a few pages that look like one, and any that repeat one.

        The first may be a home page with an offer, and the others an item's reviews or its page to print.
        """
        names, items = set[int](), ItemIndex()
        for template in sorted(self.templates, key=lambda one: (-one.share_in(teased), -len(one.names))):
            is_unlisted = not template.share_in(teased)
            is_repeat = 2 * len(template.names & names) > len(template.titles)
            if is_unlisted and (is_repeat or all(items.copies(page.url) for page in template.pages)):
                odds[template] += _IS_SATELLITE
            elif is_unlisted and not template.is_established and len(names) > len(template.names):
                odds[template] += _FEW_ITEMS * (1 + template.share_in(self.menu))
            if odds[template] > 0 or (template.share_in(teased) == 1 and not template.is_list):
                names |= template.names
                for sighting in filter(None, (page.sighting for page in template.pages[:_MOST_BUILDS])):
                    items.add(sighting)

    def _own_odds(self, teased: set[str], is_final: bool) -> dict[SiteTemplate, float]:
        """Return the log odds that each template shows items, by the extractor's scores alone."""
        merits = {template: template.score for template in self.templates}
        if self._scoring in ("probability", "watched"):
            prior = _WATCHED if self._scoring == "watched" else 0
            return {one: prior + math.log((score + 0.005) / (1.005 - score)) for one, score in merits.items()}
        if self._scoring == "open":
            # Nobody has said what an item is. Any template could be the main one, until all its pages are counted.
            sizes = {one: len(one.names) * one.score * (0.25 + one.share_in(teased)) for one in self.templates}
            merits = sizes if is_final else dict.fromkeys(sizes, 1.0)
        # Any page has a few of some fields, so only the best templates show items.
        rivals = [template for template in self.templates if not template.is_list]
        established = [template for template in rivals if template.is_established]
        best = max((merits[template] for template in established or rivals), default=0) or math.inf
        shares = {template: min(merit / best, 1) for template, merit in merits.items()}
        if self._scoring == "open":
            # A table has one kind of item, however close the second is.
            shares = {template: share == 1 for template, share in shares.items()}
        return {one: max(_STEEPNESS * (share - _NEAR_BEST), _FAR_FROM_BEST) for one, share in shares.items()}
