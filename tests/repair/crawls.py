"""Crawling, judging and mending a spider in this process. Scrapy runs for real, and a function stands for the site."""

import asyncio
import sys
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.http import HtmlResponse

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.repair import apply_repair
from emodels_pipeline.crawling.repair.literals import project_modules
from emodels_pipeline.crawling.repair.mending import mend
from emodels_pipeline.crawling.repair.noticing import notice_breaks
from emodels_pipeline.store.scrape_files import landed_scrape_files
from emodels_pipeline.store.spider_history import SpiderState
from emodels_pipeline.store.verdicts import judged_files

NAME = "shop"
FILE = Path("shop_spider.py")
SETTINGS = {
    "ADDONS": {"emodels_pipeline.scrapyutils.Addon": 500},
    "TWISTED_REACTOR_ENABLED": False,
    "DOWNLOAD_HANDLERS": {"http": None, "https": None},
    "EXTENSIONS_BASE": {},
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "LOG_ENABLED": False,
}


@dataclass
class Crawled:
    items: list
    stats: dict


def crawl(site, **settings):
    """Run the class `Shop` of `FILE`. `site` gives a URL's HTML, its status, headers and body, or None."""

    class Site:
        def process_request(self, request):
            answer = site(request.url) or (404, {}, "")
            status, headers, body = (200, {}, answer) if isinstance(answer, str) else answer
            return HtmlResponse(request.url, status, headers, body, encoding="utf-8")

    async def run():
        runner = AsyncCrawlerRunner(SETTINGS | {"DOWNLOADER_MIDDLEWARES": {Site: 999}} | settings)
        crawler, items = runner.create_crawler(import_module(FILE.stem).Shop), []
        crawler.signals.connect(lambda item: items.append(ItemAdapter(item).asdict()), signals.item_scraped, weak=False)
        await runner.crawl(crawler)
        return Crawled(items, crawler.stats.get_stats())

    sys.dont_write_bytecode, cached = True, sys.dont_write_bytecode
    try:
        _enter_project()
        return asyncio.run(run())
    finally:
        sys.dont_write_bytecode = cached


def _enter_project():
    sys.path[:] = [str(Path.cwd()), *(folder for folder in sys.path if not Path(folder, FILE).exists())]
    for name in (FILE.stem, *project_modules()):
        sys.modules.pop(name, None)
    invalidate_caches()


def judge():
    """Return the last crawl's breaks. Its file is removed, where ingestion would also label its pages."""
    judged_files(paths := landed_scrape_files(), lambda report: notice_breaks(NAME, report, Settings()))
    for path in paths:
        path.unlink()
    return SpiderState.of(NAME).breaks


def breaks_of(site, **settings):
    crawl(site, **settings)
    return {(found.kind, found.field) for found in judge()}


def repair():
    """Propose a patch and apply it."""
    proposed = mend(NAME, {}, [])
    apply_repair(proposed)
    return proposed
