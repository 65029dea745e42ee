"""The links that might lead to a list's next page, and what tells which one does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.hints import hints
from emodels_pipeline.document.page import site_of
from emodels_pipeline.models.lists.chooser import Features
from emodels_pipeline.models.lists.links import link_key, resolver

_NEXT = re.compile(
    r"next|\bolder|forward|weiter\b|nächste|naechste|\bvor(?:wärts)?\b|ältere|suivant|siguiente|seguinte|pr[oó]xim|següent"
    r"|successiv|avanti|prossim|volgende|nästa|næste|neste|seuraava|następn|dalej|další|ďalš|következő|următo|înainte"
    r"|sonraki|ileri|sljedeć|sledeć|naslednj|järgmi|nākam|kitas|selanjutnya|berikut|tiếp|\bsau\b|\bслед|далее|дальше"
    r"|впер[её]д|наступн|далі|напред|επόμεν|הבא|التالي|بعدی|अगल|ถัดไป|下一?[页頁]|[后後]一?[页頁]|次|다음"
)
_PREVIOUS = re.compile(
    r"prev(?!iew|ent)|newer|\bback\b|zurück|vorherige|neuere|précédent|anterior|precedent|indietro|vorige|föregående|forrige"
    r"|edellinen|poprzedni|předchozí|előző|önceki|\bпред|назад|попередн|הקודם|السابق|上一?[页頁]|前|이전"
)
_END = re.compile(
    r"last|first|\bend\b|letzte|erste|derni|premi|[uú]ltim|primer|laatste|послед|конец|[尾末首][页頁]|最[後后初]"
)
_MORE = re.compile(r"\b(?:more|mehr|plus|más|mais|altri|meer|więcej)\b|ещ[её]|更多|もっと|더보기")
_OTHER_THING = re.compile(
    r"\b(?:post|article|story|thread|topic|product|day|week|month|year|slide|image|photo|chapter|thema|sujet)\b"
    r"|carousel|slider|swiper|slick|gallery|calendar"
)
_PAGER = re.compile(r"pag(?:e|in|er)|seite|\bpg\b")
_CURRENT = re.compile(r"\b(?:current|active|selected|cur|on|here)\b")
_PAGE_IN_URL = re.compile(
    r"(?<![a-z])(?:page[a-z_]{0,7}|pagina|seite|strona|sayfa|pg|pn|p|start|offset|from|skip|st|o)[=/_-]?\d", re.I
)
_FORWARD = re.compile(r"[>›»→▶►▸⟩〉❯⇒＞≫]")
_BACKWARD = re.compile(r"[<‹«←◀◄◂⟨〈❮⇐＜≪]")
_NUMBER = re.compile(r"\W*(?:(?:p[aá]g|sei|si[dv]|str|say|стр)\w{0,5}\.? )?(\d{1,6})(?: ?[-–] ?(\d{1,6}))?\W*", re.I)
_DIGITS = re.compile(r"(\d{1,9})")
# A link's cue counts for less if other links have it too.
_RIVALLED = (
    *("rel_next", "next_text", "next_name", "one_arrow", "follows_current", "url_step_of_one"),
    *("current_is_last", "steps_back"),
)
_LONGEST_TEXT = 60
_MOST_LINKS = 1000


class Link(NamedTuple):
    url: str
    element: HtmlElement


def describe_links(document: Document) -> tuple[list[Link], Features]:
    """Return a candidate for each URL. The links that lead to it pool their cues."""
    absolute, here = resolver(document), link_key(document.url)
    links: dict[str, Link] = {}
    cues: dict[str, list[dict[str, float]]] = defaultdict(list)
    for element, text, label in islice(_pager_like(document), _MOST_LINKS):
        url = absolute(element.get("href", ""))
        if url and (key := link_key(url)) != here:
            links.setdefault(key, Link(url, element))
            cues[key].append(_cues(element, text, label))
    rows = [
        {name: max(link[name] for link in cues[key]) for name in cues[key][0]}
        | {"links": len(cues[key])}
        | _url_cues(key, here, _number(links[key].element.text_content()))
        for key in links
    ]
    columns = {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
    for name in _RIVALLED if rows else ():
        columns[f"others.{name}"] = columns[name].sum() - columns[name]
    if rows:
        # Some sites name a next page in the head of their last one too, where the pager leads only back.
        is_at_the_end = columns["others.current_is_last"] + columns["others.steps_back"] > 0
        columns["declared_alone"] = columns["rel_next"] * (1 - columns["is_shown"]) * (1 - 2 * is_at_the_end)
    return list(links.values()), Features.of(columns, [()] * len(rows))


def _pager_like(document: Document) -> Iterator[tuple[HtmlElement, str, str]]:
    """Yield the links that show any sign of paging, with their texts and their labels for screen readers."""
    for element in document.tree.iter("a", "link"):
        href, rel = element.get("href", "").strip(), element.get("rel", "").lower()
        if not href or href.startswith("#") or (element.tag == "link" and "next" not in rel):
            continue
        text = " ".join(element.text_content().lower().split())
        if len(text) > _LONGEST_TEXT:
            continue
        parts = [element, *islice(element.iterdescendants("*"), 2)]
        label = " ".join(part.get(name, "") for part in parts for name in ("aria-label", "title", "alt")).lower()
        if (
            (len(text) <= 12 and (_NUMBER.fullmatch(text) or _FORWARD.search(text)))
            or _NEXT.search(f"{text} {label[:_LONGEST_TEXT]} {rel} {_own_names(element)}")
            or ((text.count(" ") < 2 or _MORE.search(text)) and _PAGE_IN_URL.search(href))
        ):
            yield element, text, label.strip()


def previous_link(document: Document) -> HtmlElement | None:
    """Return the link that says it leads to the page before, among the pages of a list."""
    for link in document.tree.iter("a"):
        href, text = link.get("href", "").strip(), " ".join(link.text_content().lower().split())
        if len(text) > _LONGEST_TEXT or not href or href.startswith(("#", "javascript:")):
            continue
        said = f"{text} {link.get('aria-label', '').lower()} {link.get('rel', '')}"
        if (_PREVIOUS.search(said) or _BACKWARD.fullmatch(text)) and not _END.search(said):
            cues = _cues(link, text, "")
            if (cues["in_pager"] or _PAGE_IN_URL.search(href)) and not (cues["other_thing"] or cues["disabled"]):
                return link
    return None


def _own_names(link: HtmlElement) -> str:
    """Return the names of a link, of its icon, and of a wrapper that holds nothing else."""
    parts = [link, *islice(link.iterdescendants("*"), 3)]
    if (parent := link.getparent()) is not None and len(parent) == 1:
        parts.append(parent)
    pictures = (part.get("src", "").rpartition("/")[2].lower() for part in parts if part.tag == "img")
    return " ".join([*map(hints, parts), *pictures])


def _number(text: str | None) -> int | None:
    match = _NUMBER.fullmatch(" ".join((text or "").split())[:20])
    if match and match[2]:
        # A range of rows, as in `51-100`, stands for its page.
        return int(match[2]) // max(int(match[2]) - int(match[1]) + 1, 1)
    return int(match[1]) if match else None


def _cues(link: HtmlElement, text: str, label: str) -> dict[str, float]:
    names, rel = _own_names(link), link.get("rel", "").lower()
    around = " ".join(f"{hints(above)} {above.get('aria-label', '')}" for above in islice(link.iterancestors(), 4))
    arrows = len(_FORWARD.findall(text))
    return {
        "rel_next": "next" in rel,
        "is_shown": link.tag == "a",
        "next_text": bool(_NEXT.search(text)),
        "next_label": bool(_NEXT.search(label)),
        "next_name": "next" in names or "nxt" in names,
        "only_next": bool(_NEXT.search(text)) and text.count(" ") < 2,
        "right_name": "right" in names or "forward" in names,
        "previous": bool(_PREVIOUS.search(f"{text} {label}") or _BACKWARD.search(text)),
        "previous_name": "prev" in names or "left" in names or "prev" in rel,
        "end": bool(_END.search(f"{text} {label}") or "|" in text),
        "end_name": "last" in names,
        "more": bool(_MORE.search(f"{text} {names}")),
        "other_thing": bool(_OTHER_THING.search(f"{text} {label}")),
        "other_thing_around": bool(_OTHER_THING.search(f"{names} {around}")),
        "disabled": "disabled" in names or link.get("aria-disabled") == "true",
        "current": bool(_CURRENT.search(names) or link.get("aria-current")),
        "one_arrow": arrows == 1 and text not in ("»", "≫"),
        "two_arrows": arrows > 1 or text in ("»", "≫"),
        "page_said": bool(_PAGER.search(f"{text} {label}")),
        "in_pager": bool(_PAGER.search(f"{names} {around}".lower())),
        "shortness": -len(text),
        **_among_numbers(link, _number(text)),
    }


def _among_numbers(link: HtmlElement, own: int | None) -> dict[str, float]:
    """Read the page numbers around a link. The current page's is the one that is no link, or is marked."""
    numbers: dict[int, bool] = {}
    for holder in islice(link.iterancestors(), 3):
        parts = list(islice(holder.iter("*"), 120))
        if len(numbers) > 1 or len(parts) == 120:
            break
        for part in parts:
            if (number := _number(part.text)) is not None:
                numbers[number] = _is_current(part)
            if (number := _number(part.tail)) is not None:
                numbers[number] = True
    current = [number for number, is_current in numbers.items() if is_current]
    return {
        "numbers_around": len(numbers),
        "knows_current": len(current) == 1,
        "is_number": own is not None,
        "is_two": own == 2,
        "follows_current": own is not None and own - 1 in current,
        "follows_gap": own is not None and own - 1 not in numbers and (own == 2 or own - 2 in numbers),
        "current_is_last": bool(current) and max(current) == max(numbers),
    }


def _is_current(element: HtmlElement) -> bool:
    around = [element, *islice(element.iterancestors(), 2)]
    is_linked = any(part.tag == "a" and part.get("href", "#") != "#" for part in around)
    return not is_linked or any(part.get("aria-current") or _CURRENT.search(hints(part)) for part in around[:2])


def _url_cues(url: str, here: str, shown: int | None) -> dict[str, float]:
    """Compare a URL's numbers with the page's own. The next page has one that is higher, or one more of them."""
    theirs, ours = (_numbers_by_name(address) for address in (url, here))
    steps = [number - ours[name] for name, number in theirs.items() if name in ours and number != ours[name]]
    added = [number for name, number in theirs.items() if name not in ours]
    words, our_words = (set(re.findall(r"[^\W\d_]+", address.split("/", 3)[-1])) for address in (url, here))
    return {
        "url_step_of_one": steps == [1] or (not steps and added[-1:] == [2]),
        "follows_url": shown is not None
        and shown - 1 in (ours[name] for name in ours if _PAGE_IN_URL.search(f"{name}0")),
        "is_first_page": not _PAGE_IN_URL.search(here),
        "steps_back": bool(steps) and max(steps) < 0 and words == our_words,
        "url_step": min(max(steps[-1], -2), 200) if steps else 0,
        "url_steps": len(set(steps)),
        "url_added": min(added[-1], 200) if added else -1,
        "url_names_page": bool(_PAGE_IN_URL.search(url)),
        "url_words_lost": len(our_words - words),
        "url_words_gained": len(words - our_words),
        "same_site": site_of(url) == site_of(here),
    }


def _numbers_by_name(url: str) -> dict[str, int]:
    """Return a URL's numbers, each under the few characters before it."""
    parts = _DIGITS.split(url.split("/", 3)[-1])
    return {before[-6:].replace("&", "?"): int(number) for before, number in zip(parts[::2], parts[1::2], strict=False)}
