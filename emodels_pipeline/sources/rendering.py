"""Deciding which pages go through the browser. It does no I/O, so that inputs, crawls and the server all share it."""

import re
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from typing import get_args

from emodels_pipeline.config.fetch import RenderMode
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError, unknown

EMPTY_SHELL = "is an empty shell that its scripts fill in. Have them run with --render auto."

_MAX_TEMPLATES = 10_000
_MAX_MISSES = 3
# What a shell may show all the same: a title, "Loading", a line of small print.
_SHELL_TEXT_LENGTH = 100
_MOUNT_POINTS = (
    "//main | //app-root | //div[@id='root' or @id='app' or @id='__next' or @id='__nuxt' or @id='___gatsby']"
)
_SCRIPTS = "//script[@src or not(contains(@type, 'json'))]"


def is_empty_shell(document: Document) -> bool:
    """Tell whether a page has scripts, and next to no text either in all or where an application is mounted."""
    try:
        if not document.tree.xpath(_SCRIPTS):
            return False
        mount_points = document.tree.xpath(_MOUNT_POINTS)
        is_unmounted = bool(mount_points) and all(len(document.nodes_in(point)) <= 1 for point in mount_points)
        return len(document.text) < (20 if is_unmounted else 1) * _SHELL_TEXT_LENGTH
    except PageError:
        return False


def url_template(url: str) -> Hashable:
    """Return what the URLs of one template are likely to share: the host, the first folder and the depth."""
    host, *segments = re.split(r"[?#]", url)[0].partition("://")[2].rstrip("/").split("/")
    return host, re.sub(r"\d+", "0", segments[0]) if len(segments) > 1 else "", len(segments)


class RenderChoice:
    """A mode, and what `auto` has learned of each template, which is any key that the caller chooses.

    Unless `renders_first`, download the page. If it is `worth_rendering`, render it, and `record` the outcome.
    """

    def __init__(self, mode: RenderMode) -> None:
        if mode not in get_args(RenderMode):
            raise unknown("render mode", mode, get_args(RenderMode))
        self.mode = mode
        # How many pages of a template showed an item `plain`, only when `rendered`, and `neither` way.
        self._counts = lru_cache(_MAX_TEMPLATES)(lambda template: Counter[str]())

    def renders_first(self, template: Hashable) -> bool:
        if self.mode != "auto":
            return self.mode == "always"
        counts = self._counts(template)
        return counts["rendered"] > counts["plain"]

    def worth_rendering(self, template: Hashable, plain: Page, shows_item: bool) -> bool:
        if self.mode != "auto":
            return False
        counts = self._counts(template)
        counts["plain"] += shows_item
        if shows_item:
            return False
        return counts["rendered"] > 0 or counts["neither"] < _MAX_MISSES or is_empty_shell(Document(plain))

    def record(self, template: Hashable, rendered_shows_item: bool) -> None:
        self._counts(template)["rendered" if rendered_shows_item else "neither"] += 1
