"""Telling a text's language, and taking the English out of a text in another."""

import re
from collections import Counter

from emodels_pipeline.document.language import language_identifier
from emodels_pipeline.errors import UsageError
from emodels_pipeline.topics.text import sentences

# Pages quote, and keep headings or whole paragraphs in English.
MIN_SHARE = 1 / 3
# Close languages take turns in first place, so the wanted one need only be this likely beside the likeliest.
_MIN_ODDS = 0.25
_SAMPLE_LENGTH, _SAMPLES = 300, 20

# Google Translate's codes, which Scrapegoat takes, and other second names.
_ALIASES = {"iw": "he", "jw": "jv", "fil": "tl", "nb": "no"}
_VARIETIES = {"ar": ("ary", "arz"), "zh": ("wuu", "yue"), "no": ("nn",), "en": ("pcm",)}

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
_LATIN_LETTER = re.compile(f"[{_LATIN}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_LATIN}]")
_LATIN_WORD = re.compile(f"[{_LATIN}]+(?:['’.-][{_LATIN}]+)*")


def language_code(text: str) -> str:
    """Return the language of a code such as `hi`, `HI`, `zh-CN` or `pt_BR`."""
    if not (match := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]{2,4})*", text.strip().lower())):
        raise UsageError(f"{text!r} is not a language code. Give one such as en, hi or zh-CN.")
    return _ALIASES.get(match[1], match[1])


def is_recognised(code: str) -> bool:
    return code in language_identifier().labels


def other_language(text: str, code: str) -> str | None:
    """Return the text's language, unless a fair share of it may be in this one."""
    if not is_recognised(code):
        return None
    size = len(text) // max(1, len(text) // _SAMPLE_LENGTH) or 1
    starts = range(0, len(text) - size + 1, max(size, len(text) // _SAMPLES))
    found = Counter(_language_preferring(code, text[start : start + size]) for start in starts)
    return None if found[code] >= MIN_SHARE * found.total() else found.most_common(1)[0][0]


def _language_preferring(code: str, text: str) -> str:
    ranked: list[tuple[str, float]] = language_identifier().rank(text)
    likelihood = sum(probability for name, probability in ranked if name == code or name in _VARIETIES.get(code, ()))
    return code if likelihood >= _MIN_ODDS * ranked[0][1] else ranked[0][0]


def without_english(text: str) -> str:
    """Drop the English sentences and, if the rest is mostly in another script, every word in Latin letters."""
    lines = [" ".join(part for part in sentences(line) if not _is_english(part)) for line in text.splitlines()]
    rest = "\n".join(lines)
    if len(_OTHER_LETTER.findall(rest)) > len(_LATIN_LETTER.findall(rest)):
        lines = [" ".join(_LATIN_WORD.sub("", line).split()) for line in lines if _OTHER_LETTER.search(line)]
    return "\n".join(filter(None, lines))


def _is_english(sentence: str) -> bool:
    english = ("en", *_VARIETIES["en"])
    return not _OTHER_LETTER.search(sentence) and language_identifier().classify(sentence)[0] in english
