"""Closing the `<div>`s that a page leaves open inside its items. A browser does, and libxml2 nests each in the last."""

import re
from collections import Counter

_HOLDERS = rb"li|dd|dt|ul|ol|dl|article|section|aside|blockquote|figure|details|header|footer|nav|main"
_SKIPPED = rb"<!--.*?(?:-->|\Z)|<(?P<raw>script|style|textarea)\b.*?(?:</(?P=raw)|\Z)"
_TAG = re.compile(rb"%b|<(?P<end>/?)(?P<name>div|%b)(?=[\s/>])" % (_SKIPPED, _HOLDERS), re.DOTALL | re.IGNORECASE)
_DIV, _ITEMS = b"div", (b"li", b"dd", b"dt")


class _OpenTags:
    def __init__(self) -> None:
        self._names: list[bytes] = []
        self._counts: Counter[bytes] = Counter()
        # The open tags that are not `<div>`s.
        self._holders: list[bytes] = []

    def __len__(self) -> int:
        return len(self._names)

    def start(self, name: bytes) -> bytes:
        """Return the end tags that are implied before a start tag: an item ends the one before it."""
        follows_item = name in _ITEMS and self._holders and self._holders[-1] in _ITEMS
        implied = self._close(self._holders[-1]) if follows_item else []
        self._names.append(name)
        self._counts[name] += 1
        if name != _DIV:
            self._holders.append(name)
        return _end_tags(implied)

    def end(self, name: bytes) -> bytes:
        """Return the end tags that are implied before an end tag."""
        return _end_tags(self._close(name)[:-1]) if self._counts[name] else b""

    def _close(self, name: bytes) -> list[bytes]:
        closed: list[bytes] = []
        while not closed or closed[-1] != name:
            closed.append(self._names.pop())
            self._counts[closed[-1]] -= 1
            if closed[-1] != _DIV:
                self._holders.pop()
        return closed


def _end_tags(names: list[bytes]) -> bytes:
    return b"".join(b"</%b>" % name for name in names)


def with_end_tags(html: bytes, max_depth: int) -> bytes:
    """Write out the end tags that a browser infers, unless the tags nest too deep even so."""
    open_tags, copied = _OpenTags(), 0
    pieces: list[bytes] = []
    for tag in (tag for tag in _TAG.finditer(html) if tag["name"]):
        if implied := (open_tags.end if tag["end"] else open_tags.start)(tag["name"].lower()):
            pieces += html[copied : tag.start()], implied
            copied = tag.start()
        if len(open_tags) > max_depth:
            return html
    return b"".join(pieces) + html[copied:]
