"""A request, its reply, and the ways in which there can be none."""

import io
import re
import socket
import ssl
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.guard import REFUSED

Headers: TypeAlias = Sequence[tuple[str, str]]
Cause: TypeAlias = Literal[
    "url",
    "scheme",
    "private",
    "dns",
    "connection",
    "tls",
    "proxy",
    "tunnel",
    "timeout",
    "cut",
    "redirects",
    "size",
    "file",
]

MAX_REDIRECTS = 10
# A slower refresh is a page's timer, such as for the end of a session, rather than a redirect.
MAX_REFRESH_SECONDS = 10

_PAGE_END = re.compile(rb"(?i)</(body|html)\s*>")
# HTML does not let these go without their end tags.
_CONTAINER_TAG = re.compile(rb"(?i)<(/?)(?:div|main|article|section|table|ul|span|script)\b")

_EXPLANATIONS: dict[Cause, str] = {
    "url": "it is not a valid URL, or it redirects to one that is not",
    "scheme": "it is not an http or https URL, or it redirects to one that is not",
    "private": "it leads to a loopback, private or link-local address",
    "dns": "its host's name is unknown",
    "connection": "no connection can be made",
    "tls": "TLS failed, as the certificate is not valid or the server does not speak https",
    "proxy": "the proxy cannot be reached",
    "tunnel": "the proxy refused it",
    "timeout": "it timed out",
    "cut": "the answer is cut short or damaged",
    "redirects": f"it redirects more than {MAX_REDIRECTS} times",
    "file": "it is a file to save, and not a page that a browser shows",
    "size": "it is larger than the limit",
}


@dataclass(frozen=True)
class PageRequest:
    """With `render` a browser loads the URL, and the method and the body are not used.

    For `interval` seconds from its start, nothing else is sent to its host. The user's headers are for the host
    of `named_url`, by default its own. A browser starts with the `cookies`, in Playwright's form, uses the `proxy` in
    place of the settings' own, and answers with a redirect in place of a URL that it `may_visit` not.
    """

    url: str
    method: str = "GET"
    headers: Headers = ()
    body: bytes | None = None
    follow_redirects: bool = True
    follow_refresh: bool = False
    render: bool = False
    screenshot: Literal["png", "jpeg"] | None = None
    full_page: bool = False
    max_bytes: int = MAX_PAGE_BYTES
    interval: float = 0.0
    named_url: str = ""
    cookies: Sequence[Any] = ()
    proxy: str | None = None
    may_visit: Callable[[str], bool] = lambda _: True

    def check_size(self, body: bytes | bytearray) -> None:
        if len(body) > self.max_bytes:
            raise DownloadError(self.url, "size", f"of {self.max_bytes:,} bytes")


@dataclass(frozen=True)
class Reply:
    """What the last URL answered, unpacked. From a browser, the body is the page as its scripts left it.

    A page `has_more` if it was still growing when the browser had to stop scrolling it.
    """

    url: str
    status: int
    headers: Headers
    body: bytes = field(repr=False)
    screenshot: bytes | None = field(default=None, repr=False)
    has_more: bool = False
    received_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def page(self) -> Page:
        return Page(self.url, self.body, header(self.headers, "Content-Type"), self.status, self.received_at)

    def unless_cut(self) -> Self:
        """Where only the closing of the connection ends a page, its markup alone tells whether all of it came."""
        has_length = header(self.headers, "Content-Length") or header(self.headers, "Transfer-Encoding")
        if has_length or self.status != 200 or "html" not in header(self.headers, "Content-Type").lower():
            return self
        if b"<" not in self.body or _PAGE_END.search(self.body[-4096:]):
            return self
        depth = sum(-1 if slash else 1 for slash in _CONTAINER_TAG.findall(self.body))
        if depth > 0 or not self.body.rstrip(b" \t\r\n\0").endswith(b">"):
            raise DownloadError(self.url, "cut")
        return self


class DownloadError(PageError):
    """A request got no reply that can be used."""

    def __init__(self, url: str, cause: Cause, detail: str = "") -> None:
        self.cause = cause
        self.explanation = f"{_EXPLANATIONS[cause]} {detail}".rstrip()
        super().__init__(f"{url} cannot be downloaded: {self.explanation}.")


def timed_out(url: str, seconds: float) -> DownloadError:
    return DownloadError(url, "timeout", f"after {seconds:g} seconds (`timeout` under [fetch] sets the limit)")


def not_connected(url: str, error: OSError) -> DownloadError:
    if isinstance(error, ssl.SSLError):
        return DownloadError(url, "tls", f"({getattr(error, 'verify_message', '') or error.reason})")
    if isinstance(error, socket.gaierror):
        return DownloadError(url, "dns")
    if error.errno == REFUSED:
        return DownloadError(url, "private")
    return DownloadError(url, "connection", f"({error.strerror or type(error).__name__})")


def header(headers: Headers | Mapping[str, object], name: str) -> str:
    """Return a header's value whatever the case of its name, or an empty string."""
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return next((str(value) for key, value in pairs if key.lower() == name.lower()), "")


def unpack(body: bytes, coding: str, limit: int) -> bytes:
    """Undo a `Content-Encoding`, up to one byte past the limit. Raises `ValueError` if the body is not in it."""
    import urllib3

    try:
        reply = urllib3.HTTPResponse(io.BytesIO(body), {"Content-Encoding": coding}, preload_content=False)
        return reply.read(limit + 1)
    except urllib3.exceptions.HTTPError as error:
        raise ValueError(f"the body is not valid {coding}, which its header says it is") from error
