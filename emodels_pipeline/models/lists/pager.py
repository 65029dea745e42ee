"""The links that might lead to a list's next page, and what tells which one does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.page import site_of
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.models.lists.links import link_key, resolver
from emodels_pipeline.models.lists.pager_words import BACKWARD, END, FORWARD, MORE, NEXT, OTHER_THING, PREVIOUS
from emodels_pipeline.models.ranking.ranker import Features

_PAGER = re.compile(r"pag(?:e|in|er)|seite|\bpg\b")
_CURRENT = re.compile(r"\b(?:current|active|selected|cur|on|here)\b")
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
    if not links:
        return [], Features.of({}, [])
    described = [
        _pooled(cues[key]) | _url_cues(key, here, _number(link.element.text_content())) for key, link in links.items()
    ]
    columns = {name: np.array([link[name] for link in described]) for name in described[0]}
    columns |= {f"others.{name}": columns[name].sum() - columns[name] for name in _RIVALLED}
    # Some sites name a next page in the head of their last one too, where the pager leads only back.
    is_at_the_end = columns["others.current_is_last"] + columns["others.steps_back"] > 0
    columns["declared_alone"] = columns["rel_next"] * (1 - columns["is_shown"]) * np.where(is_at_the_end, -1, 1)
    return list(links.values()), Features.of(columns, [()] * len(links))


def _pooled(cues: list[dict[str, float]]) -> dict[str, float]:
    return {name: max(link[name] for link in cues) for name in cues[0]} | {"links": len(cues)}


def _pager_like(document: Document) -> Iterator[tuple[HtmlElement, str, str]]:
    """Yield the links that show any sign of paging, with their texts and their labels for screen readers."""
    for element in document.tree.iter("a", "link"):
        href, rel = element.get("href", "").strip(), element.get("rel", "").lower()
        if not href or href.startswith("#") or (element.tag == "link" and "next" not in rel):
            continue
        text = _text(element)
        if len(text) > _LONGEST_TEXT:
            continue
        parts = [element, *islice(element.iterdescendants("*"), 2)]
        label = " ".join(part.get(name, "") for part in parts for name in ("aria-label", "title", "alt")).lower()
        if (
            (len(text) <= 12 and (_NUMBER.fullmatch(text) or FORWARD.search(text)))
            or NEXT.search(f"{text} {label[:_LONGEST_TEXT]} {rel} {_own_names(element)}")
            or ((text.count(" ") < 2 or MORE.search(text)) and _PAGE_IN_URL.search(href))
        ):
            yield element, text, label.strip()


def previous_link(document: Document, following: str | None) -> HtmlElement | None:
    """Return the link that says it leads to the page before. A blog may say that of the `following` page too."""
    absolute = resolver(document)
    for link in document.tree.iter("a"):
        href, text = link.get("href", "").strip(), _text(link)
        said = f"{text} {link.get('aria-label', '').lower()} {link.get('rel', '')}"
        is_backward = (PREVIOUS.search(said) or BACKWARD.fullmatch(text)) and not END.search(said)
        if not is_backward or len(text) > _LONGEST_TEXT or not href or href.startswith("#"):
            continue
        url, cues = absolute(href), _cues(link, text, "")
        is_paging = (cues["in_pager"] or _PAGE_IN_URL.search(href)) and not (cues["other_thing"] or cues["disabled"])
        if url and is_paging and url != following and not _leaves_the_list(url, document.url):
            return link
    return None


def _leaves_the_list(url: str, here: str) -> bool:
    """Two pages of one list have the same words in their paths, but for one such as `page`."""
    words, our_words = (_url_words(address.partition("?")[0]) for address in (url, here))
    return site_of(url) == site_of(here) and len(words ^ our_words) > 1


def _url_words(url: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", url.split("/", 3)[-1]))


def _text(link: HtmlElement) -> str:
    return " ".join(link.text_content().lower().split())


def _own_names(link: HtmlElement) -> str:
    """Return the names of a link, of its icon, and of a wrapper that holds nothing else."""
    parts = [link, *islice(link.iterdescendants("*"), 3)]
    # lxml counts an element's children one by one, so the parent's length is not asked for.
    if (parent := link.getparent()) is not None and link.getprevious() is None and link.getnext() is None:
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
    arrows = len(FORWARD.findall(text))
    return {
        "rel_next": "next" in rel,
        "is_shown": link.tag == "a",
        "next_text": bool(NEXT.search(text)),
        "next_label": bool(NEXT.search(label)),
        "next_name": "next" in names or "nxt" in names,
        "only_next": bool(NEXT.search(text)) and text.count(" ") < 2,
        "right_name": "right" in names or "forward" in names,
        "previous": bool(PREVIOUS.search(f"{text} {label}") or BACKWARD.search(text)),
        "previous_name": "prev" in names or "left" in names or "prev" in rel,
        "end": bool(END.search(f"{text} {label}") or "|" in text),
        "end_name": "last" in names,
        "more": bool(MORE.search(f"{text} {names}")),
        "other_thing": bool(OTHER_THING.search(f"{text} {label}")),
        "other_thing_around": bool(OTHER_THING.search(f"{names} {around}")),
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
    our_pages = [number for name, number in ours.items() if _PAGE_IN_URL.search(f"{name}0")]
    words, our_words = _url_words(url), _url_words(here)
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
        "same_site": site_of(url) == site_of(here),
    }


def _numbers_by_name(url: str) -> dict[str, int]:
    """Return a URL's numbers, each under the few characters before it."""
    parts = _DIGITS.split(url.split("/", 3)[-1])
    return {before[-6:].replace("&", "?"): int(number) for before, number in zip(parts[::2], parts[1::2], strict=False)}
