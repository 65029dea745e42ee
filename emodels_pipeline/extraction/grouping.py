"""Cutting a stream of pages into groups, in a way that depends on nothing but the stream."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Page
from emodels_pipeline.sources import Failure

VOTE_PAGES = 10
# How far the stream may run ahead of a site that waits for more of its pages.
WINDOW_PAGES = 2000
WINDOW_BYTES = 100_000_000
# A parsed page takes over ten times its size, and a group's pages are all parsed at once.
GROUP_BYTES = 8_000_000
LARGEST_GROUP_BYTES = 3 * GROUP_BYTES

Group: TypeAlias = dict[int, Page]
"""Pages by their places in the stream."""


class _Waiting(NamedTuple):
    """A site's pages, and how far the stream may get before they are read, however few they are."""

    pages: Group
    last_index: int
    last_byte: int


def groups(entries: Iterable[Page | Failure], size: int, by_site: bool) -> Iterator[Group | tuple[int, Failure]]:
    """Yield groups of about `size` pages, and each failure with its index. A site's groups keep their order."""
    waiting: dict[str, _Waiting] = {}
    # So many pages are held back that a site's last group is not too small to vote.
    reserve, read_bytes = VOTE_PAGES if by_site else 0, 0
    for index, entry in enumerate(entries):
        if isinstance(entry, Failure):
            yield index, entry
        else:
            site, read_bytes = entry.site if by_site else "", read_bytes + len(entry.body)
            anew = _Waiting({}, index + WINDOW_PAGES, read_bytes + WINDOW_BYTES)
            pages = waiting.setdefault(site, anew).pages
            pages[index] = entry
            length, spare = sum(len(page.body) for page in pages.values()), len(pages) - reserve
            if length >= LARGEST_GROUP_BYTES:
                yield waiting.pop(site).pages
            elif spare >= size or (spare >= reserve and length >= GROUP_BYTES):
                yield {at: pages.pop(at) for at in list(waiting.pop(site).pages)[:spare]}
                waiting |= {site: anew._replace(pages=pages)} if pages else {}
        while (oldest := next(iter(waiting), None)) is not None:
            if index < waiting[oldest].last_index and read_bytes <= waiting[oldest].last_byte:
                break
            yield waiting.pop(oldest).pages
    yield from (rest.pages for rest in waiting.values())
