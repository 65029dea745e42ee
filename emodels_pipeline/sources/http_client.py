"""One request over HTTP, followed through its redirects as a browser would."""

import asyncio
from dataclasses import replace
from string import punctuation
from urllib.parse import quote, urljoin
from urllib.request import getproxies

import aiohttp
from aiohttp.helpers import netrc_from_env
from w3lib.html import get_meta_refresh
from w3lib.url import safe_url_string
from yarl import URL

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.sources.guard import public_socket
from emodels_pipeline.sources.messages import (
    MAX_REDIRECTS,
    Cause,
    DownloadError,
    Reply,
    Request,
    check_size,
    header,
    is_same_origin,
    not_connected,
    timed_out,
    unpack,
)

# Real sites send security policies and cookies longer than aiohttp's default of 8 kB.
_MAX_HEADER_BYTES = 2**16
_REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
# A slower refresh is a page's timer, such as for the end of a session, rather than a redirect.
_MAX_REFRESH_SECONDS = 10
_FOR_ONE_ORIGIN = frozenset({"authorization", "cookie", "host", "proxy-authorization"})

# The first class that fits gives the cause.
_CAUSES: dict[type[Exception], Cause] = {
    aiohttp.ClientProxyConnectionError: "proxy",
    aiohttp.ClientHttpProxyError: "tunnel",
    ValueError: "url",
    Exception: "cut",
}


class HttpClient:
    """If it is `guarded`, it reaches only public addresses. Make it in the event loop that will use it."""

    def __init__(self, settings: FetchSettings, guarded: bool) -> None:
        self._settings = settings
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=public_socket if guarded else None),
            headers={"User-Agent": settings.user_agent},
            timeout=aiohttp.ClientTimeout(),
            # With cookies from other downloads, what a page shows would depend on their order.
            cookie_jar=aiohttp.DummyCookieJar(),
            # A proxy from the environment would hide the real address from the guard. Looking for one, and for a
            # .netrc, takes two trips to a thread for each request.
            trust_env=not guarded and bool(getproxies() or netrc_from_env()),
            auto_decompress=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Reply:
        """Return the reply, whatever its status, or raise `DownloadError`."""
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._follow(request)
        except TimeoutError as error:
            raise timed_out(request.url, self._settings.timeout) from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explain(request.url, error) from error

    async def _follow(self, first: Request) -> Reply:
        request, cookies = first, aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._exchange(request, cookies)
            if not (target := _redirect_target(request, reply)):
                return reply
            if not target.lower().startswith(("http://", "https://")):
                raise DownloadError(first.url, "scheme")
            request = _redirected(request, reply.status, target)
        raise DownloadError(first.url, "redirects")

    async def _exchange(self, request: Request, cookies: aiohttp.CookieJar) -> Reply:
        url, headers = _as_sent(request.url), list(request.headers)
        if earned := [f"{name}={cookie.coded_value}" for name, cookie in cookies.filter_cookies(url).items()]:
            given = [value for name, value in headers if name.lower() == "cookie"]
            headers = [pair for pair in headers if pair[0].lower() != "cookie"] + [
                ("Cookie", "; ".join(given + earned))
            ]
        async with self._session.request(
            request.method, url, headers=headers, data=request.body, proxy=self._settings.proxy, allow_redirects=False
        ) as response:
            if response.status in _REDIRECT_STATUSES or request.follow_refresh:
                cookies.update_cookies_from_headers(response.headers.getall("Set-Cookie", ()), url)
            is_passed = request.follow_redirects and response.status in _REDIRECT_STATUSES
            body = b"" if is_passed else await _read_body(request, response)
            return Reply(request.url, response.status, tuple(response.headers.items()), body)


def _as_sent(url: str) -> URL:
    """Escape only what must be. yarl would also undo escapes such as %2C, which breaks a signed URL."""
    return URL(safe_url_string(url), encoded=True)


async def _read_body(request: Request, response: aiohttp.ClientResponse) -> bytes:
    """Count the body as it comes and as it unpacks, since neither its header nor its packed size can be trusted."""
    received = bytearray()
    async for chunk in response.content.iter_any():
        received += chunk
        check_size(request, received)
    if not (received and (coding := response.headers.get("Content-Encoding"))):
        return bytes(received)
    try:
        body = unpack(bytes(received), coding, request.max_bytes)
    except ValueError as error:
        raise DownloadError(request.url, "cut", f"({error})") from error
    check_size(request, body)
    return body


def _redirect_target(request: Request, reply: Reply) -> str | None:
    if request.follow_redirects and reply.status in _REDIRECT_STATUSES:
        # aiohttp keeps the bytes that are not UTF-8 as surrogates.
        location = quote(header(reply.headers, "Location"), punctuation, errors="surrogateescape")
        return location and urljoin(reply.url, location)
    if request.follow_refresh and reply.status == 200 and "html" in header(reply.headers, "Content-Type").lower():
        seconds, target = get_meta_refresh(reply.body, reply.url)
        is_elsewhere = target and URL(target).with_fragment(None) != URL(reply.url).with_fragment(None)
        if is_elsewhere and (seconds or 0) <= _MAX_REFRESH_SECONDS and URL(target or "").scheme in ("http", "https"):
            return target
    return None


def _redirected(request: Request, status: int, target: str) -> Request:
    dropped = frozenset() if is_same_origin(target, request.url) else _FOR_ONE_ORIGIN
    if request.method != "HEAD" and (status in (200, 303) or (status in (301, 302) and request.method == "POST")):
        request, dropped = replace(request, method="GET", body=None), dropped | {"content-type"}
    return replace(request, url=target, headers=[pair for pair in request.headers if pair[0].lower() not in dropped])


def _explain(url: str, error: Exception) -> DownloadError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return not_connected(url, error.certificate_error)  # type: ignore[arg-type]
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(error, aiohttp.ClientProxyConnectionError):
        return not_connected(url, error.os_error)
    cause = next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
    return DownloadError(
        url, cause, f"with status {error.status}" if isinstance(error, aiohttp.ClientHttpProxyError) else ""
    )
