from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling import targets
from emodels_pipeline.spiders.target import fetching
from tests.crawling.shop import Shop, save_wrapper


@pytest.fixture
def open_shop():
    """Start a shop, with a wrapper for it in `shop.json`."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            shop = stack.enter_context(Shop(*arguments, **options))
            save_wrapper(shop, Path("shop.json"))
            return shop

        yield start


@pytest.fixture(scope="module")
def running_spider():
    with fetching(FetchSettings(), TargetSettings(url="http://127.0.0.1/", records=True)) as fetcher:
        fetcher.finish = lambda: 0
        yield fetcher


@pytest.fixture
def one_spider(running_spider, monkeypatch):
    """Have a module's crawls share one Scrapy process, which takes longer to start than they take to run."""
    monkeypatch.setattr(targets, "fetching", lambda *_, **__: nullcontext(running_spider))
