"""Links on a topic, from a MediaWiki's or a SearXNG's search API."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from w3lib.url import canonicalize_url

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.messages import PageRequest, Reply, header
from emodels_pipeline.sources.retry import Unavailable, retry_after, unless_busy
from emodels_pipeline.terminal import say

WIKIPEDIA = "https://{language}.wikipedia.org/w/api.php"

_WIKI_PAGE_SIZE = 50
_WIKI_IS_BUSY = re.compile(r"(?i)busy|maxlag|ratelimited|readonly|backend-error|internal_api_error")


def is_web_address(text: str) -> bool:
    try:
        return bool(re.match(r"(?i)https?://", text) and urlsplit(canonicalize_url(text)).hostname)
    except ValueError:
        return False


def search_links(topic: str, language: str | None, url: str, limit: int, fetch: FetchSettings) -> list[str]:
    """Return distinct links, best first. A `url` that ends in `api.php` is a MediaWiki's; any other, a SearXNG's."""
    if not is_web_address(url):
        raise UsageError(f"{url!r} is not the address of a search API. It must start with http:// or https://.")
    search = _search_wiki if urlsplit(url).path.endswith("api.php") else _search_searxng
    links: dict[str, None] = {}
    with BackgroundDownloader(fetch.for_services()) as downloader:
        try:
            for found in search(downloader, url, topic, language):
                new = dict.fromkeys(link for link in found if is_web_address(link) and link not in links)
                links |= new
                # Past their last page, some engines repeat it.
                if not new or len(links) >= limit:
                    break
        except PageError as error:
            if not links:
                raise EmodelsError(f"The search failed: {error} Try again later, or give start URLs.") from error
            say(f"The search stopped early: {error} Going on with the {len(links)} links that it had found.")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise EmodelsError(
                f"{url} does not answer as a search API does. Give a SearXNG's address, or a MediaWiki's api.php."
            ) from error
    return list(links)[:limit]


def _search_wiki(downloader: BackgroundDownloader, url: str, topic: str, language: str | None) -> Iterator[list[str]]:
    if language not in (None, "en") and "{language}" in url:
        topic = _title_in(language, downloader, url.replace("{language}", "en"), topic) or topic
    query = {"generator": "search", "gsrsearch": topic, "gsrlimit": _WIKI_PAGE_SIZE, "prop": "info", "inprop": "url"}
    position: dict[str, Any] = {}
    while True:
        reply = _ask_wiki(downloader, url.replace("{language}", language or "en"), query | position)
        yield [page["fullurl"] for page in sorted(_wiki_pages(reply), key=lambda page: page["index"])]
        if not (position := reply.get("continue", {})):
            return


def _title_in(language: str | None, downloader: BackgroundDownloader, english_wiki: str, title: str) -> str | None:
    """Translate a topic by way of the English article of that title, if there is one."""
    reply = _ask_wiki(
        downloader, english_wiki, {"titles": title, "redirects": 1, "prop": "langlinks", "lllang": language}
    )
    return next((link["title"] for page in _wiki_pages(reply) for link in page.get("langlinks", [])), None)


def _wiki_pages(reply: Any) -> list[Any]:
    # With nothing found, the reply has no `query`.
    return list(reply.get("query", {}).get("pages", []))


def _ask_wiki(downloader: BackgroundDownloader, url: str, query: Mapping[str, object]) -> Any:
    reply = _ask(downloader, url, {"action": "query", "format": "json", "formatversion": 2, **query})
    if not reply.keys() & {"batchcomplete", "query"}:
        raise LookupError("query")
    return reply


def _search_searxng(
    downloader: BackgroundDownloader, url: str, topic: str, language: str | None
) -> Iterator[list[str]]:
    query = {"q": topic, "format": "json"} | ({"language": language} if language else {})
    for number in count(1):
        reply = _ask(downloader, url, {**query, "pageno": number})
        # When its engines fail, SearXNG still answers with status 200. Some always do, so later pages may be empty.
        if number == 1 and not reply["results"] and reply.get("unresponsive_engines"):
            causes = ", ".join(f"{engine}: {cause}" for engine, cause in reply["unresponsive_engines"])
            raise PageError(f"{url} has no results, and its engines failed ({causes}).")
        yield [result.get("url") or "" for result in reply["results"]]


def _ask(downloader: BackgroundDownloader, url: str, query: Mapping[str, object]) -> Any:
    parts = urlsplit(url)
    address = parts._replace(query=urlencode({**dict(parse_qsl(parts.query)), **query})).geturl()
    return downloader.fetch(PageRequest(address), partial(_read_answer, url)).result()


def _read_answer(url: str, reply: Reply) -> Any:
    if unless_busy(reply).status == 403:
        raise EmodelsError(
            f"{url} refused the search (HTTP status 403). A SearXNG needs `json` under `search.formats` in its "
            "settings.yml. Wikipedia asks for a `user_agent` with a contact address, under [fetch] in emodels.toml."
        )
    if reply.status != 200:
        raise PageError(f"{url} answered with HTTP status {reply.status}.")
    answer = json.loads(reply.body)
    # MediaWiki reports its errors with status 200.
    if error := answer.get("error"):
        message = f"{url} answered: {error['info'].rstrip('.')}."
        if _WIKI_IS_BUSY.search(f"{error.get('code')} {error['info']}"):
            raise Unavailable(message, "throttling", retry_after(header(reply.headers, "Retry-After")))
        raise PageError(message)
    return answer
