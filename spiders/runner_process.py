"""The process that a `Crawl` starts. It reads its job from stdin, and writes a line for each item and the outcome."""

import gc
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.python import global_object_name
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault, unknown
from emodels_pipeline.spiders.headers import HeadersMiddleware
from emodels_pipeline.spiders.losses import LossCounter, describe_error
from emodels_pipeline.spiders.masking import MaskedOutput

# Both open a port that runs code.
_CONSOLES = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}
_ASYNCIO_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"


def main() -> None:
    gc.freeze()
    gc.enable()
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "w", encoding="ascii") as channel:
        # What a spider prints joins its log.
        os.dup2(2, 1)
        sys.stdout = sys.stderr = log = MaskedOutput(job)

        outcome: dict[str, Any]
        try:
            stats = _crawl(job, lambda: print(file=channel, flush=True))
            # The reason for closing may quote an error, and our own stats do.
            outcome = {"stats": {name: log.masked(one) if isinstance(one, str) else one for name, one in stats.items()}}
        except EmodelsError as error:
            outcome = {"error": log.masked(str(error)), "usage": isinstance(error, UsageError)}
        except Exception as error:
            outcome = {"error": log.masked(f"The spider {job['spider']} cannot run: {describe_error(error)}")}
            traceback.print_exc()
        print(json.dumps(outcome, default=str), file=channel)


def list_spiders() -> None:
    """Print the names on a last line of their own, since a spider's module may print too."""
    print(f"\n{json.dumps(sorted(get_spider_loader(get_project_settings()).list()))}")


def _exit_with_parent() -> None:
    """The parent holds stdin open for as long as it lives, however it comes to die."""
    while os.read(0, 1):
        pass
    os._exit(1)


def _crawl(job: dict[str, Any], on_item: Callable[[], None]) -> dict[str, Any]:
    settings = get_project_settings() if job["in_project"] else Settings()
    for name, value in job["defaults"].items():
        if settings.getpriority(name) == 0:
            settings.set(name, {**settings[name], **value} if isinstance(value, dict) else value, "command")
    settings.setdict(dict.fromkeys(_CONSOLES, False) | job["settings"], "cmdline")
    # Scrapy would import them even so, which is a fifth of its start.
    settings["EXTENSIONS_BASE"].update({path: None for name, path in _CONSOLES.items() if not settings.getbool(name)})
    spider = _find_spider(job["spider"], settings)
    if hasattr(spider, "start_requests") and spider.start is Spider.start and not getattr(spider, "start_urls", None):
        raise EmodelsError(
            f"The spider {job['spider']} has only start_requests(), and Scrapy now calls start() in its place. "
            "Rename it, and make it `async def start(self)`."
        )
    # Among Scrapy's own, ours stay whatever a spider's `custom_settings` replace.
    settings["DOWNLOADER_MIDDLEWARES_BASE"][global_object_name(HeadersMiddleware)] = 950
    if job["in_project"]:
        settings["DOWNLOADER_MIDDLEWARES_BASE"][global_object_name(LossCounter)] = 0
    if job["labels"]:
        from emodels_pipeline.scrapyutils.addon import ItemSaver

        settings["SPIDER_MIDDLEWARES_BASE"][global_object_name(ItemSaver)] = ItemSaver.PRIORITY
    # As `scrapy crawl` chooses.
    uses_asyncio = settings["TWISTED_REACTOR"] == _ASYNCIO_REACTOR and not settings.getbool("FORCE_CRAWLER_PROCESS")
    is_async = uses_asyncio or not settings.getbool("TWISTED_REACTOR_ENABLED")
    process = AsyncCrawlerProcess(settings) if is_async else CrawlerProcess(settings)
    crawler = process.create_crawler(spider)
    if job["max_pages"]:
        own_limit = crawler.settings.getint("CLOSESPIDER_PAGECOUNT") or job["max_pages"]
        crawler.settings.set("CLOSESPIDER_PAGECOUNT", min(own_limit, job["max_pages"]), "cmdline")
    crawler.signals.connect(on_item, signals.item_scraped)
    _run(process, crawler, job["arguments"])
    return crawler.stats.get_stats()


def _run(process: AsyncCrawlerProcess | CrawlerProcess, crawler: Crawler, arguments: dict[str, Any]) -> None:
    """Crawl, and raise the error that kept the spider from starting or from saving, if there was one."""
    failures: list[Failure] = []

    def stop_if_disk_fails(failure: Failure) -> None:
        """Scrapy would log the error and go on, to lose every later item in the same way."""
        if not failures and isinstance(failure.value, OSError) and disk_fault(failure.value):
            failures.append(failure)
            signal.raise_signal(signal.SIGTERM)

    crawler.signals.connect(stop_if_disk_fails, signals.spider_error)
    crawl = process.crawl(crawler, **arguments)
    (crawl if isinstance(crawl, Deferred) else Deferred.fromFuture(crawl)).addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        failures[0].raiseException()


def _find_spider(name: str, settings: Settings) -> type[Spider]:
    loader = get_spider_loader(settings)
    if name in loader.list():
        return loader.load(name)
    try:
        spider = load_object(name)
    except (ValueError, NameError):
        spider = None
    except ModuleNotFoundError as error:
        # A module that the spider's own module imports is another fault than a mistyped name.
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        spider = None
    if isinstance(spider, type) and issubclass(spider, Spider):
        return spider
    raise unknown("spider", name, loader.list())
