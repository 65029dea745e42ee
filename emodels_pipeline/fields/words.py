"""The words by which shops and job boards say things, in many languages."""

import re
import tomllib
from functools import cache
from importlib.resources import files

_LETTER = r"[^\W\d_]"
# These put no spaces between words, or attach particles to them.
_UNSPACED = frozenset({"ja", "ko", "th", "zh"})


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))


@cache
def words(name: str) -> re.Pattern[str]:
    """Return the pattern of one list in words.toml. It matches whole words, in text that is in lower case."""
    spaced, unspaced = (
        "|".join(terms.replace("\n", "") for code, terms in _lists()[name].items() if (code in _UNSPACED) == side)
        for side in (False, True)
    )
    return re.compile(rf"(?:(?<!{_LETTER})(?:{spaced})(?!(?<={_LETTER}){_LETTER})|{unspaced or '(?!)'})")


def lower(text: str) -> str:
    """Return a text in lower case and of the same length, so that offsets hold for both."""
    return text.replace("İ", "i").replace("’", "'").replace("\xa0", " ").lower()
