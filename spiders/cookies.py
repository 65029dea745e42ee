"""Reading `cookies.txt`, the Netscape format in which browsers' extensions, curl and wget export cookies."""

import time
from collections.abc import Collection
from pathlib import Path

from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import UsageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import read_lines


def read_cookies(path: Path, sites: Collection[str]) -> list[tuple[str, str]]:
    """Return a URL and a `Set-Cookie` for each live cookie of these sites, among all those in a Netscape file."""
    cookies = []
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            raise UsageError(entry.message)
        number, line = entry[0], entry[1].strip("\r\n ").removeprefix("#HttpOnly_")
        if not line.strip() or line.startswith("#"):
            continue
        try:
            domain, is_wide, folder, is_secure, expiry, name, *value = line.split("\t" if "\t" in line else None, 6)
            has_expired = 0 < float(expiry or 0) < time.time()
        except ValueError:
            raise UsageError(f"{path}, line {number} is not a cookie. Export them in the Netscape format.") from None
        url = f"https://{domain.lstrip('.')}/"
        if site_of(url) in sites and not has_expired:
            scope = f"; Domain={domain}" * (is_wide.upper() == "TRUE") + "; Secure" * (is_secure.upper() == "TRUE")
            cookies.append((url, f"{name}={''.join(value)}; Path={folder}{scope}"))
    if not cookies:
        raise UsageError(f"{path} has no cookie for {', '.join(sorted(sites))}, or they have expired. Export it again.")
    return cookies
