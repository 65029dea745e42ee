import os
import signal
import subprocess
import sys

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.spiders.runner import Crawl
from tests.mockserver import MockServer, Reply

SPIDERS = """
import os, pathlib
import scrapy

class Titles(scrapy.Spider):
    name = "titles"

    def __init__(self, url, then=None):
        self.start_urls, self.then = [url], then

    def parse(self, response):
        print("noise", response.css("h1::text").get())
        pathlib.Path("pid").write_text(str(os.getpid()))
        yield {"title": "A"}
        if self.then:
            yield response.follow(self.then)

class Old(scrapy.Spider):
    name = "old"

    def start_requests(self):
        yield scrapy.Request("data:,")

class Careless(Titles):
    name = "careless"
    custom_settings = {"ROBOTSTXT_OBEY": True, "HTTPCACHE_ENABLED": True}

    def __init__(self, urls, password):
        self.start_urls, self.password = urls, password

    def parse(self, response):
        print(self.password, self.settings["ZYTE_API_KEY"], "http://bob:pw@shop.test/")
        raise ValueError(self.password)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    (tmp_path / "shop_settings.py").write_text("SPIDER_MODULES = ['shop_spiders']\nUSER_AGENT = 'shop'\n")
    (tmp_path / "shop_spiders.py").write_text(SPIDERS)
    return tmp_path


@pytest.fixture
def server():
    with MockServer({"/": "<h1>Café</h1>", "/slow": Reply(delay=300)}) as server:
        yield server


def test_items_stats_and_log_come_back_and_the_project_overrides_fetch(project, server):
    fetch = FetchSettings(user_agent="ours", headers={"x-key": "1"}, proxy=server.url(""))
    log = project / "crawl.log"
    with Crawl("titles", {"url": server.url()}, fetch, project=project, log=log) as crawl:
        assert len(list(crawl)) == 1
        assert crawl.wait()["item_scraped_count"] == 1
    [request] = server.requests
    assert (request.target, request.headers["User-Agent"], request.headers["X-Key"]) == (server.url(), "shop", "1")
    assert "noise Café" in log.read_text()
    assert "listening" not in log.read_text()


@pytest.mark.parametrize(
    ("spider", "kind", "message"),
    [
        ("title.s", UsageError, r"Unknown spider 'title.s'. Known: careless, old, titles."),
        ("old", EmodelsError, r"has only start_requests\(\), and Scrapy now calls start\(\)"),
        ("shop_spiders.Titles", EmodelsError, r"shop_spiders.Titles cannot run: TypeError: .*'url'"),
    ],
)
def test_a_spider_that_cannot_start_is_named(project, spider, kind, message):
    with pytest.raises(kind, match=message), Crawl(spider, {}, FetchSettings(), project=project) as crawl:
        crawl.wait()


def test_a_users_spider_leaks_no_secret_and_its_redirects_are_named(project, server):
    fetch, log = FetchSettings(headers={"X-Api-Key": "s3cret-1", "Cookie": "s=s3cret-2"}), project / "crawl.log"
    with MockServer({"/login": "Sign in"}, "127.0.0.2") as other:
        ways = {"/a": other.url("/login"), "/b": other.url("/login?from=b"), "/loop": "/loop"}
        server.routes |= {path: Reply(status=302, headers={"Location": target}) for path, target in ways.items()}
        arguments = {"urls": [server.url(path) for path in ways], "password": "s3cret 3"}
        settings = {"ZYTE_API_KEY": "s3cret-4", "REDIRECT_MAX_TIMES": 1}
        with Crawl("careless", arguments, fetch, project=project, settings=settings, log=log) as crawl:
            stats = crawl.wait()
    for site, sent in ((server, ("s3cret-1", "s=s3cret-2")), (other, (None, None))):
        assert {(request.headers["X-Api-Key"], request.headers["Cookie"]) for request in site.requests} == {sent}
    assert "*** *** http://shop.test/" in log.read_text()
    assert not [path for path in project.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
    assert "2 with ValueError: ***" in stats["emodels/causes"]
    assert f"1 with a loop of redirects, as at {server.url('/loop')}" in stats["emodels/causes"]
    assert stats["emodels/landing"] == f"{other.url('/login')}: 2"


def test_a_killed_crawl_is_an_error(project, server):
    with Crawl("titles", {"url": server.url(), "then": "/slow"}, FetchSettings(), project=project) as crawl:
        next(iter(crawl))
        os.kill(int((project / "pid").read_text()), signal.SIGKILL)
        with pytest.raises(EmodelsError, match="titles did not finish: its process ended with status -9"):
            crawl.wait()


def test_the_crawl_dies_with_its_parent(project, server):
    parent = f"""
import os, pathlib
from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.spiders.runner import Crawl
arguments = {{"url": {server.url()!r}, "then": "/slow"}}
with Crawl("titles", arguments, FetchSettings(timeout=300), project=pathlib.Path()) as crawl:
    next(iter(crawl))
    print("An item", flush=True)
    os.kill(os.getpid(), 9)
"""
    # The crawl shares the parent's stderr, so this returns only when both are gone.
    result = subprocess.run([sys.executable, "-c", parent], capture_output=True, text=True, timeout=200, check=False)
    assert (result.returncode, result.stdout) == (-signal.SIGKILL, "An item\n")
