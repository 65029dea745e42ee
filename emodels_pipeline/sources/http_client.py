"""One request over HTTP. aiohttp follows its redirects, keeps its cookies and unpacks its body."""

import asyncio
from dataclasses import replace
from itertools import count
from urllib.parse import urldefrag
from urllib.request import getproxies

import aiohttp
from w3lib.html import get_meta_refresh
from w3lib.url import safe_url_string
from yarl import URL

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.sources import messages
from emodels_pipeline.sources.guard import public_socket
from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.messages import Cause, DownloadError, PageRequest, Reply

# Real sites send security policies and cookies longer than aiohttp's default of 8 kB.
_MAX_HEADER_BYTES = 2**16
# The first class that fits gives the cause.
_CAUSES: dict[type[Exception], Cause] = {
    aiohttp.ClientProxyConnectionError: "proxy",
    aiohttp.ClientHttpProxyError: "tunnel",
    aiohttp.NonHttpUrlClientError: "scheme",
    ValueError: "url",
    Exception: "cut",
}


class HttpClient:
    """Make it in the event loop that will use it."""

    def __init__(self, settings: FetchSettings) -> None:
        self._settings = settings
        self._connector = aiohttp.TCPConnector(limit=0, socket_factory=public_socket if settings.public_only else None)
        # A proxy from the environment would hide the real address from the guard.
        self._trusts_environment = not settings.public_only and bool(getproxies())

    async def close(self) -> None:
        await self._connector.close()

    async def send(self, request: PageRequest, policy: HeaderPolicy) -> Reply:
        """Return the reply, whatever its status, or raise `DownloadError`. Each hop is spaced, and gets its headers."""
        hops = count()

        async def prepare(hop: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            if (number := next(hops)) > messages.MAX_REDIRECTS:
                raise DownloadError(request.url, "redirects")
            if number:
                deadline.reschedule((deadline.when() or 0) + self._settings.delay)
                await asyncio.sleep(self._settings.delay)
            hop.url, hop.original_url = _as_sent(str(hop.url)), _as_sent(str(hop.original_url))
            # With proxies from the environment, aiohttp also takes passwords from .netrc, for whichever host asks.
            hop.headers.popall("Authorization", None)
            hop.headers.update(policy.headers_for(str(hop.url), hop.headers.get("Cookie", "")))
            return await send(hop)

        try:
            async with asyncio.timeout(self._settings.timeout) as deadline, self._session(prepare) as session:
                reply = await _exchange(session, request)
                while request.follow_refresh and (url := _refresh_target(reply)):
                    reply = await _exchange(session, replace(request, url=url, method="GET", body=None))
                return reply
        except TimeoutError as error:
            raise messages.timed_out(request.url, self._settings.timeout) from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explain(request.url, error) from error

    def _session(self, prepare: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """Each download has its own, or else what a page shows would depend on the cookies of those before it."""
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            middlewares=[prepare],
            headers={"User-Agent": self._settings.user_agent},
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            proxy=self._settings.proxy,
            trust_env=self._trusts_environment,
            timeout=aiohttp.ClientTimeout(),
            requote_redirect_url=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )


async def _exchange(session: aiohttp.ClientSession, request: PageRequest) -> Reply:
    async with session.request(
        request.method,
        _as_sent(request.url),
        data=request.body,
        allow_redirects=request.follow_redirects,
        max_redirects=0,
    ) as response:
        received = bytearray()
        async for chunk in response.content.iter_any():
            received += chunk
            request.check_size(received)
    body = bytes(received)
    # aiohttp does not know gzip's older name.
    if body and response.headers.get("Content-Encoding") == "x-gzip":
        request.check_size(body := messages.unpack(body, "gzip", request.max_bytes))
    url = str(response.url) if response.history else request.url
    return Reply(url, response.status, tuple(response.headers.items()), body).unless_cut()


def _as_sent(url: str) -> URL:
    """Escape only what must be. yarl would also undo escapes such as %2C, which breaks a signed URL."""
    # aiohttp keeps the bytes of a `Location` that are not UTF-8 as surrogates.
    return URL(safe_url_string(url.encode(errors="surrogateescape")), encoded=True)


def _refresh_target(reply: Reply) -> str | None:
    if reply.status != 200 or "html" not in messages.header(reply.headers, "Content-Type").lower():
        return None
    seconds, url = get_meta_refresh(reply.body, reply.url)
    is_elsewhere = url and url.startswith(("http://", "https://")) and urldefrag(url).url != urldefrag(reply.url).url
    return url if is_elsewhere and (seconds or 0) <= messages.MAX_REFRESH_SECONDS else None


def _explain(url: str, error: Exception) -> DownloadError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return messages.not_connected(url, error.certificate_error)  # type: ignore[arg-type]
    if isinstance(error, aiohttp.ClientConnectorError) and not isinstance(error, aiohttp.ClientProxyConnectionError):
        return messages.not_connected(url, error.os_error)
    cause = next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
    detail = f"with status {error.status}" if isinstance(error, aiohttp.ClientHttpProxyError) else ""
    return DownloadError(url, cause, detail)
