"""Links on a topic, from a MediaWiki's or a SearXNG's search API."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any
from urllib.parse import urlsplit

from w3lib.url import add_or_replace_parameters, canonicalize_url

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.messages import PageRequest, Reply, header
from emodels_pipeline.sources.retry import Unavailable, retry_after, unless_busy
from emodels_pipeline.terminal import say

WIKIPEDIA = "https://{language}.wikipedia.org/w/api.php"

_Ask = Callable[[str, Mapping[str, object]], Any]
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
            for found in search(partial(_ask, downloader), url, topic, language):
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


def _search_wiki(ask: _Ask, url: str, topic: str, language: str | None) -> Iterator[list[str]]:
    def query(wiki: str, **terms: object) -> tuple[list[Any], Any]:
        reply = ask(url.replace("{language}", wiki), {"action": "query", "format": "json", "formatversion": 2, **terms})
        # With nothing found, the reply has no `query`.
        if not reply.keys() & {"batchcomplete", "query"}:
            raise LookupError("query")
        return reply.get("query", {}).get("pages", []), reply.get("continue")

    if language not in (None, "en") and "{language}" in url:
        # Translate the topic by way of the English article of that title, if there is one.
        pages, _ = query("en", titles=topic, redirects=1, prop="langlinks", lllang=language)
        topic = next((link["title"] for page in pages for link in page.get("langlinks", [])), topic)
    search = {"generator": "search", "gsrsearch": topic, "gsrlimit": _WIKI_PAGE_SIZE, "prop": "info", "inprop": "url"}
    position: dict[str, Any] | None = {}
    while position is not None:
        pages, position = query(language or "en", **search | position)
        yield [page["fullurl"] for page in sorted(pages, key=itemgetter("index"))]


def _search_searxng(ask: _Ask, url: str, topic: str, language: str | None) -> Iterator[list[str]]:
    query = {"q": topic, "format": "json"} | ({"language": language} if language else {})
    for number in count(1):
        reply = ask(url, {**query, "pageno": number})
        # When its engines fail, SearXNG still answers with status 200. Some always do, so later pages may be empty.
        if number == 1 and not reply["results"] and reply.get("unresponsive_engines"):
            causes = ", ".join(f"{engine}: {cause}" for engine, cause in reply["unresponsive_engines"])
            raise PageError(f"{url} has no results, and its engines failed ({causes}).")
        yield [result.get("url") or "" for result in reply["results"]]


def _ask(downloader: BackgroundDownloader, url: str, query: Mapping[str, object]) -> Any:
    address = add_or_replace_parameters(url, {name: str(value) for name, value in query.items()})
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
