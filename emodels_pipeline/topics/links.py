"""The links that a collection starts from."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from emodels_pipeline.config.fetch import FetchSettings, TopicSettings
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.terminal import say
from emodels_pipeline.topics.search import WIKIPEDIA, is_web_address, search_links
from emodels_pipeline.topics.settings import tidied


def start_links(topic: TopicSettings, fetch: FetchSettings, searched: int) -> list[str | Failure]:
    """Return the topic's own links, then up to `searched` from its search. With neither, Wikipedia is searched."""
    topic = tidied(topic)
    links = [_checked(link) for link in read_urls(topic.start_urls)]
    if topic.search_url or not topic.start_urls:
        links += search_links(topic.name, topic.language, topic.search_url or WIKIPEDIA, searched, fetch)
    if not links:
        raise EmodelsError(f"There are no links to start from for {topic.name!r}. Give other words, or URLs.")
    links = list(dict.fromkeys(links))
    if len(links) > topic.max_pages:
        say(f"There are {len(links)} links to start from, but the limit is {topic.max_pages} pages. The rest are left.")
    return links


def _checked(link: str | Failure) -> str | Failure:
    if isinstance(link, Failure) or is_web_address(link):
        return link
    return Failure(link, f"{link[:200]!r} is not a URL. Write it as https://host/path.")


def forbidden_links(urls: Sequence[str], fetch: FetchSettings) -> set[str]:
    """Return those that robots.txt forbids. As in Scrapy, a file that cannot be read forbids nothing."""
    from protego import Protego

    files = {url: urlsplit(url)._replace(path="/robots.txt", query="", fragment="").geturl() for url in urls}
    rules = {}
    with BackgroundDownloader(fetch) as downloader:
        for file, reply in {file: downloader.download(file) for file in set(files.values())}.items():
            with suppress(PageError):
                rules[file] = Protego.parse(reply.result().body.decode("utf-8-sig", "ignore"))
    return {url for url, file in files.items() if file in rules and not rules[file].can_fetch(url, fetch.user_agent)}
