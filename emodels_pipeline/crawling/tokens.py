"""Telling that a page is as it was, but for the tokens that a site prints anew in each answer."""

import re

_TOKEN = re.compile(rb"(?<![\w+/-])(?=(?:[a-zA-Z_+/-]*\d){3})[\w+/-]{10,}")
# A token of another length would move the evidence of later values, unless it is in one of these.
_UNSHOWN = (b"script", b"input", b"meta", b"link", b"form")
_MOST_DIFFERENCES = 500


def differs_only_in_tokens(old: bytes, new: bytes, result: str) -> bool:
    """`result` is what was read from the old page, as JSON. A token in it is a value, such as a code or a picture."""
    before, after = old.split(b"<"), new.split(b"<")
    if len(before) != len(after):
        return False
    pairs = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    return len(pairs) <= _MOST_DIFFERENCES and all(_is_same_tag(*pair, result) for pair in pairs)


def _is_same_tag(old: bytes, new: bytes, result: str) -> bool:
    """Compare a tag or a comment, with the text that follows it."""
    if old.startswith(b"!--") and new.startswith(b"!--") and b"-->" in old:
        return old.partition(b"-->")[1:] == new.partition(b"-->")[1:]
    lost = set(_TOKEN.findall(old)).difference(_TOKEN.findall(new))
    is_in_place = len(old) == len(new) or old.startswith(_UNSHOWN)
    is_value = any(token.decode() in result for token in lost)
    return is_in_place and not is_value and _TOKEN.sub(b"", old) == _TOKEN.sub(b"", new)
