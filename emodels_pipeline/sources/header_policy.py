"""Which of the user's headers a URL gets. Downloads, crawls and the browser all ask here, at every hop."""

from collections.abc import Iterable, Mapping
from urllib.parse import unquote, urlsplit

from w3lib.http import basic_auth_header

from emodels_pipeline.config.fetch import PUBLIC_HEADERS
from emodels_pipeline.errors import split_userinfo

_DEFAULT_PORTS = {"http": 80, "https": 443}


class HeaderPolicy:
    """Any header may be a credential, so all but the `PUBLIC_HEADERS` go only to the hosts that the user has named."""

    def __init__(self, headers: Mapping[str, str], named_urls: Iterable[str]) -> None:
        self._headers = {name.title(): value.strip() for name, value in headers.items()}
        self._userinfos: dict[tuple[str, str, int | None], str] = {}
        for url in named_urls:
            self.trust(url)

    def trust(self, named_url: str) -> None:
        """Let a URL's host have the headers, also over TLS. A `user:password@` in the URL becomes one of them."""
        url, userinfo = split_userinfo(named_url)
        scheme, host, port = _origin(url)
        for origin in {(scheme, host, port), ("https", host, port)}:
            self._userinfos[origin] = userinfo or self._userinfos.get(origin, "")

    def headers_for(self, url: str, jar_cookies: str = "") -> dict[str, str]:
        """Return the headers to set. `jar_cookies` is the `Cookie` that the site's own cookies make."""
        userinfo = self._userinfos.get(_origin(url))
        if userinfo is None:
            return {name: value for name, value in self._headers.items() if name in PUBLIC_HEADERS}
        headers = dict(self._headers)
        if userinfo:
            user, _, password = map(unquote, userinfo.partition(":"))
            headers["Authorization"] = basic_auth_header(user, password, "utf-8").decode()
        if jar_cookies and "Cookie" in headers:
            # The site's come last, since it may renew the user's.
            cookies = filter(None, map(str.strip, f"{headers['Cookie']};{jar_cookies}".split(";")))
            headers["Cookie"] = "; ".join({cookie.partition("=")[0]: cookie for cookie in cookies}.values())
        return headers


def _origin(url: str) -> tuple[str, str, int | None]:
    """A host is the same with or without `www.`, and with or without its scheme's own port."""
    parts = urlsplit(url)
    host = (parts.hostname or "").removeprefix("www.")
    host = host if host.isascii() else host.encode("idna").decode()
    return parts.scheme, host, None if parts.port == _DEFAULT_PORTS.get(parts.scheme) else parts.port
