"""The links that might lead to a list's next page, and what tells which one does."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.page import site_of
from emodels_pipeline.document.table import NodeTable
from emodels_pipeline.document.urls import link_key, linked_url
from emodels_pipeline.document.vocabulary import KINDS
from emodels_pipeline.models.lists.page import DIGIT
from emodels_pipeline.models.lists.ranges import as_columns
from emodels_pipeline.models.ranking.ranker import Features

# The words and signs of a pager's links, in some 35 languages. They match text in lower case.
_NEXT = re.compile(
    r"next|\bolder|forward|weiter\b|nächste|naechste|\bvor(?:wärts)?\b|ältere|suivant|siguiente|seguinte|pr[oó]xim|següent"
    r"|successiv|avanti|prossim|volgende|nästa|næste|neste|seuraava|następn|dalej|další|ďalš|következő|următo|înainte"
    r"|sonraki|ileri|sljedeć|sledeć|naslednj|järgmi|nākam|kitas|selanjutnya|berikut|tiếp|\bsau\b|\bслед|далее|дальше"
    r"|впер[её]д|наступн|далі|напред|επόμεν|הבא|التالي|بعدی|अगल|ถัดไป|下一?[页頁]|[后後]一?[页頁]|次(?:[へのペ頁]|\b)|다음"
)
_PREVIOUS = re.compile(
    r"prev(?!iew|ent)|newer|\bback\b|zurück|vorherige|neuere|précédent|anterior|precedent|indietro|vorige|föregående|forrige"
    r"|edellinen|poprzedni|předchozí|előző|önceki|\bпред|назад|попередн|הקודם|السابق|上一?[页頁]|前|이전"
)
_END = re.compile(
    r"last|first|\bend\b|letzte|erste|derni|premi|[uú]ltim|primer|laatste|послед|конец|[尾末首][页頁]|最[後后初]"
)
_MORE = re.compile(r"\b(?:more|mehr|plus|más|mais|altri|meer|więcej)\b|ещ[её]|更多|もっと|더보기")
# What else a link may be the next one of.
_OTHER_THING = re.compile(
    r"\b(?:post|article|story|thread|topic|product|day|week|month|year|slide|image|photo|chapter|thema|sujet)\b"
    r"|carousel|slider|swiper|slick|gallery|calendar"
)
_FORWARD = re.compile(r"[>›»→▶►▸⟩〉❯⇒＞≫]")
_BACKWARD = re.compile(r"[<‹«←◀◄◂⟨〈❮⇐＜≪]")
_PAGER = re.compile(r"pag(?:e|in|er)|seite|\bpg\b")
_PAGE_IN_URL = re.compile(
    r"(?<![a-z])(?:page[a-z_]{0,7}|pagina|seite|strona|sayfa|pg|pn|p|start|offset|from|skip|st|o)[=/_-]?\d", re.I
)
_NUMBER = re.compile(r"\W*(?:(?:p[aá]g|sei|si[dv]|str|say|стр)\w{0,5}\.? )?(\d{1,6})(?: ?[-–] ?(\d{1,6}))?\W*", re.I)
_DIGITS = re.compile(r"(\d{1,9})")
# A link's cue counts for less if other links have it too.
_RIVALLED = (
    *("rel_next", "next_text", "next_name", "one_arrow", "follows_current", "url_step_of_one"),
    *("current_is_last", "steps_back"),
)
_says_next = lru_cache(maxsize=16384)(_NEXT.search)
_LONGEST_TEXT = 60
_MOST_LINKS = 1000
_LABELS = ("aria-label", "title", "alt")
_LARGEST_PAGER = 120


class _PagerLink(NamedTuple):
    """All in lower case. `label` is for screen readers, and `names` has those of its icon and its wrapper too."""

    element: int
    href: str
    rel: str
    text: str
    label: str
    names: str


def describe_links(document: Document) -> tuple[dict[str, int], Features]:
    """Return each candidate's URL and its first element. The links that lead to one URL pool their cues."""
    table, here = document.table, link_key(document.url)
    by_key: dict[str, list[_PagerLink]] = defaultdict(list)
    urls: dict[str, int] = {}
    for link in islice(filter(_may_page, _links(table)), _MOST_LINKS):
        if (url := linked_url(document, link.href)) and (key := link_key(url)) != here:
            urls |= {} if key in by_key else {url: link.element}
            by_key[key].append(link)
    if not urls:
        return {}, Features.of({}, [])
    numbers_in, described = cache(partial(_page_numbers, table)), []
    for key, links in by_key.items():
        cues = [_cues(table, link) | _number_cues(table, link, numbers_in) for link in links]
        pooled = {name: max(link[name] for link in cues) for name in cues[0]}
        described.append(pooled | {"links": len(links)} | _url_cues(key, here, links[0].text))
    columns = as_columns(described)
    columns |= {f"others.{name}": columns[name].sum() - columns[name] for name in _RIVALLED}
    # Some sites name a next page in the head of their last one too, where the pager leads only back.
    is_at_the_end = columns["others.current_is_last"] + columns["others.steps_back"] > 0
    columns["declared_alone"] = columns["rel_next"] * (1 - columns["is_shown"]) * np.where(is_at_the_end, -1, 1)
    columns["more_of_this_list"] = columns["more"] * columns["url_names_page"] * (columns["url_words_lost"] == 0)
    columns["steps_on"] = columns["url_step_of_one"] * columns["url_names_page"] * (columns["url_step"] == 1)
    return urls, Features.of(columns, [()] * len(urls))


def _links(table: NodeTable) -> Iterator[_PagerLink]:
    starts, ends = table.places
    links = np.flatnonzero(table.tagged("a", "link") & (ends - starts <= _LONGEST_TEXT))
    wrappers = links - (np.bincount(table.parents)[table.parents[links]] == 1)
    columns = [links, wrappers, np.minimum(table.ends[links], links + 4), starts[links], ends[links]]
    for link, wrapper, stop, start, end in np.transpose(columns).tolist():
        href, rel = table.elements[link].get("href", "").strip(), table.elements[link].get("rel", "").lower()
        if not href or href[0] == "#" or (table.tags[link] == "link" and "next" not in rel):
            continue
        text, label, names = table.text[start:end].lower(), "", " ".join(table.names[wrapper:stop])
        for part in table.elements[link:stop]:
            for name, value in part.items():
                if name in _LABELS:
                    label += f" {value.lower()}"
                elif name == "src":
                    names += f" {value.rpartition('/')[2].lower()}"
        yield _PagerLink(link, href, rel, text.replace("\n", " "), label, names)


def _may_page(link: _PagerLink) -> bool:
    _, href, rel, text, label, names = link
    return bool(
        (len(text) <= 12 and (_NUMBER.fullmatch(text) or _FORWARD.search(text)))
        or any(map(_says_next, f"{text} {label[:_LONGEST_TEXT]} {rel} {names}".split()))
        or (DIGIT.search(href) and _PAGE_IN_URL.search(href) and (text.count(" ") < 2 or _MORE.search(text)))
    )


def previous_link(document: Document, following: str | None) -> HtmlElement | None:
    """Return the link that says it leads to the page before. A blog may say that of the `following` page too."""
    for link in _links(document.table):
        said = f"{link.text} {link.label} {link.rel}"
        if (_PREVIOUS.search(said) or _BACKWARD.fullmatch(link.text)) and not _END.search(said):
            url, cues = linked_url(document, link.href), _cues(document.table, link)
            is_paging = cues["in_pager"] or _PAGE_IN_URL.search(link.href)
            is_other = cues["other_thing"] or cues["disabled"] or url == following
            if url and is_paging and not is_other and not _leaves_the_list(url, document.url):
                return document.table.elements[link.element]
    return None


def _leaves_the_list(url: str, here: str) -> bool:
    """Two pages of one list have the same words in their paths, but for one such as `page`."""
    words, our_words = (_url_words(address.partition("?")[0]) for address in (url, here))
    return site_of(url) == site_of(here) and len(words ^ our_words) > 1


def _url_words(url: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", url.split("/", 3)[-1]))


def _number(text: str) -> int | None:
    match = _NUMBER.fullmatch(text[:20])
    if match and match[2]:
        # A range of rows, as in `51-100`, stands for its page.
        return int(match[2]) // max(int(match[2]) - int(match[1]) + 1, 1)
    return int(match[1]) if match else None


def _cues(table: NodeTable, link: _PagerLink) -> dict[str, float]:
    element, _, rel, text, label, names = link
    ancestors = islice(table.elements[element].iterancestors(), 4)
    around = " ".join(f"{table.names[table.rows[above]]} {above.get('aria-label', '')}" for above in ancestors)
    arrows = len(_FORWARD.findall(text))
    return {
        "rel_next": "next" in rel,
        "is_shown": table.tags[element] == "a",
        "next_text": bool(_NEXT.search(text)),
        "next_label": bool(_NEXT.search(label)),
        "next_name": "next" in names or "nxt" in names,
        "only_next": bool(_NEXT.search(text)) and text.count(" ") < 2,
        "previous": bool(_PREVIOUS.search(f"{text} {label}") or _BACKWARD.search(text)),
        "previous_name": "prev" in names or "left" in names or "prev" in rel,
        "end": bool(_END.search(f"{text} {label}") or "|" in text),
        "end_name": "last" in names,
        "more": bool(_MORE.search(f"{text} {names}")),
        "other_thing": bool(_OTHER_THING.search(f"{text} {label}")),
        "other_thing_around": bool(_OTHER_THING.search(f"{names} {around}")),
        "disabled": "disabled" in names or table.elements[element].get("aria-disabled") == "true",
        "current": _is_marked_current(table, element),
        "one_arrow": arrows == 1 and text not in ("»", "≫"),
        "two_arrows": arrows > 1 or text in ("»", "≫"),
        "page_said": bool(_PAGER.search(f"{text} {label}")),
        "in_pager": bool(_PAGER.search(f"{names} {around}".lower())),
        "shortness": -len(text),
    }


def _is_marked_current(table: NodeTable, element: int) -> bool:
    around = element, table.parents[element]
    return any(table.kinds[at] & KINDS["current"] or table.elements[at].get("aria-current") for at in around)


def _page_numbers(table: NodeTable, holder: int) -> dict[int, bool]:
    """Return the numbers in an element, and whether each is the current page's: one that is no link, or is marked."""
    numbers = {}
    for node in range(table.firsts[holder], table.stops[holder]):
        start, owner = table.offsets[node], table.owners[node]
        if (number := _number(table.text[start : start + table.lengths[node]])) is not None:
            around = owner, table.parents[owner], table.parents[table.parents[owner]]
            is_linked = any(table.elements[element].get("href", "#") != "#" for element in around)
            numbers[number] = not is_linked or _is_marked_current(table, owner)
    return numbers


def _number_cues(table: NodeTable, link: _PagerLink, numbers_in: Callable[[int], dict[int, bool]]) -> dict[str, float]:
    numbers: dict[int, bool] = {}
    holder, own = link.element, _number(link.text)
    for _ in range(3):
        holder = int(table.parents[holder])
        if len(numbers) <= 1 and table.ends[holder] - holder < _LARGEST_PAGER:
            numbers = numbers_in(holder)
    current = [number for number, is_current in numbers.items() if is_current]
    return {
        "numbers_around": len(numbers),
        "knows_current": len(current) == 1,
        "is_number": own is not None,
        "is_two": own == 2,
        "follows_current": own is not None and own - 1 in current,
        "current_is_last": bool(current) and max(current) == max(numbers),
    }


def _url_cues(url: str, here: str, text: str) -> dict[str, float]:
    """Compare a URL's numbers with the page's own. The next page has one that is higher, or one more of them."""
    theirs, ours = (_numbers_by_name(address) for address in (url, here))
    steps = [number - ours[name] for name, number in theirs.items() if name in ours and number != ours[name]]
    added = [number for name, number in theirs.items() if name not in ours]
    our_pages = [number for name, number in ours.items() if _PAGE_IN_URL.search(f"{name}0")]
    words, our_words, shown = _url_words(url), _url_words(here), _number(text)
    return {
        "url_step_of_one": steps == [1] or (not steps and added[-1:] == [2]),
        "follows_url": shown is not None and shown - 1 in our_pages,
        "is_first_page": not _PAGE_IN_URL.search(here),
        "steps_back": bool(steps) and max(steps) < 0 and words == our_words,
        "url_step": min(max(steps[-1], -2), 200) if steps else 0,
        "url_steps": len(set(steps)),
        "url_added": min(added[-1], 200) if added else -1,
        "url_names_page": bool(_PAGE_IN_URL.search(url)),
        "url_words_lost": len(our_words - words),
        "url_words_gained": len(words - our_words),
    }


def _numbers_by_name(url: str) -> dict[str, int]:
    """Return a URL's numbers, each under the few characters before it."""
    parts = _DIGITS.split(url.split("/", 3)[-1])
    return {before[-6:].replace("&", "?"): int(number) for before, number in zip(parts[::2], parts[1::2], strict=False)}
