"""Spiders that know nothing of this project, run by Scrapy itself."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.crawling.sources import SpiderRun, crawl_log, fetch_source
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.scrapyutils.private import storable
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.landing import all_landed, waiting_files
from emodels_pipeline.store.scrape_files import is_scrape_file, read_scrape_file
from emodels_pipeline.store.spider_history import SpiderCrawl
from tests.mockserver import MockServer, Reply
from tests.store.stores import sql

SPIDERS = """
import dataclasses
import attrs, pydantic, scrapy
from itemadapter import ItemAdapter
from itemloaders.processors import TakeFirst
from scrapy.exceptions import DropItem

class AsItem(scrapy.Item):
    name, price, email = scrapy.Field(), scrapy.Field(), scrapy.Field()

@dataclasses.dataclass
class AsDataclass:
    name: str
    price: str
    email: str

AsAttrs = attrs.make_class("AsAttrs", ["name", "price", "email"])

class AsModel(pydantic.BaseModel):
    name: str
    price: str
    email: str

class Clean:
    def process_item(self, item):
        adapter = ItemAdapter(item)
        if adapter["name"] == "Iron pan":
            raise DropItem("no pans")
        if adapter.get("price"):
            adapter["price"] = float(adapter["price"].strip("$").replace(",", ""))
        return dict(adapter) if adapter["name"] == "Tin jug" else item

class Shop(scrapy.Spider):
    name = "shop"
    kinds = [dict]

    async def start(self):
        for path in self.paths.split():
            yield scrapy.Request(self.root + path, cookies={"session": "s3cret"})

    def parse(self, response):
        if response.url.endswith(".json"):
            yield response.json()
        for kind in self.kinds if response.url.endswith(".html") else ():
            yield kind(name=response.css("h1::text").get(), price=response.css("b::text").get(), email="ann@x.test")
        for card in response.css("li"):
            yield {"name": card.css("i::text").get(), "price": card.css("b::text").get()}
        yield from response.follow_all(css="a.next")

class Kinds(Shop):
    name = "kinds"
    kinds = [dict, AsItem, AsDataclass, AsAttrs, AsModel]

class Loaders(Shop):
    name = "loaders"

    def parse(self, response):
        from emodels_pipeline.scrapyutils import ExtractItemLoader

        for part in response.css("li") or [response.selector]:
            loader = ExtractItemLoader(AsItem(), selector=part, response=response)
            loader.default_output_processor = TakeFirst()
            loader.add_css("name", "p.crumb::text, i::text")
            loader.add_css("price", "b::text")
            loader.add_value("email", "ann@x.test")
            item = loader.load_item()
            yield response.follow("/end", self.finish, cb_kwargs={"item": item}) if "?more" in response.url else item

    def finish(self, response, item):
        item["email"] = "bob@x.test"
        yield item

class Broken(Shop):
    name = "broken"

    def parse(self, response):
        yield {"name": {}["title"]}
"""
SETTINGS = "SPIDER_MODULES = ['shop_spiders']\nITEM_PIPELINES = {'shop_spiders.Clean': 1}\nRETRY_TIMES = 1\n"
ADDON = "ADDONS = {'emodels_pipeline.scrapyutils.Addon': 500}\n"
LOADER_ONLY = "import emodels_pipeline.scrapyutils.loader\n"


def product(name):
    html = f"<h1>{name}</h1><p class=crumb>{name}</p><b>$1,179.00</b> from ann@x.test"
    return Reply(html, headers={"Set-Cookie": "visitor=s3cret"})


@pytest.fixture
def site():
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text(SETTINGS)
    Path("shop_spiders.py").write_text(SPIDERS)
    routes = {
        "/mug.html": product("Blue mug"),
        "/pan.html": product("Iron pan"),
        "/api.json": '{"name": "Clay pot"}',
        "/list": "<ul><li><i>Oak tray</i> <b>$3.50</b><li><i>Tin jug</i> <b>$4.50</b></ul>"
        "<a class=next href=/end>Next</a>",
        "/end": "<p>No more. Ask bob@x.test",
        "/403": Reply("No", 403),
        "/503": Reply("Busy", 503),
        "/slow": Reply(delay=60),
    }
    with MockServer(routes) as server:
        yield server


def crawl(site, spider, paths, overrides={}, **options):  # noqa: B006
    source = SourceSettings(spider=spider, arguments={"root": site.url(""), "paths": paths}, **options)
    facts = fetch_source(spider, source, Settings(), Path(), SpiderRun(crawl_log(spider, "run"), overrides, None))
    return facts, ingest(spider, source, Settings(), None)


def scrapy_crawl(site, spider, paths, *options):
    arguments = ["crawl", spider, "-a", f"root={site.url('')}", "-a", f"paths={paths}", *options]
    subprocess.run([sys.executable, "-m", "scrapy", *arguments], check=True, capture_output=True)


def test_every_kind_of_item_labels_its_page_as_it_leaves_the_pipelines(site):
    _, ingested = crawl(site, "kinds", "/mug.html /pan.html /api.json /list", exclude_fields=["email"])
    mug = {"name": "Blue mug", "price": "1179.0"}
    cards = [{"name": "Oak tray", "price": "3.5"}, {"name": "Tin jug", "price": "4.5"}]
    assert sql("SELECT item_class, labels FROM records ORDER BY 1") == [
        *((name, mug) for name in ("AsAttrs", "AsDataclass", "AsItem", "AsModel", "Item")),
        ("ItemList", {"records": cards, "next": site.url("/end")}),
    ]
    assert sql("SELECT DISTINCT text FROM fields WHERE field = 'price'") == [("1,179.00",)]
    assert (ingested.batches[0].report.skipped, all_landed()) == ({"JSON": 1}, [])


def test_a_loaders_span_stays_through_a_pipeline_that_cleans_and_copies_its_item(site):
    crawl(site, "loaders", "/mug.html /pan.html /list")
    assert sql("SELECT field, value, start, text FROM fields WHERE item_class = 'AsItem' ORDER BY 1") == [
        ("email", "ann@x.test", 42, "ann@x.test"),
        ("name", "Blue mug", 12, "Blue mug"),
        ("price", "1179.0", 25, "$1,179.00"),
    ]
    assert sql("SELECT text FROM fields WHERE item_class = 'AsItemList' ORDER BY start") == [
        (text,) for text in ("Oak tray", "$3.50", "Tin jug", "$4.50")
    ]
    (path,) = all_landed()
    assert len([json.loads(line)["indexes"] for line in gzip.decompress(path.read_bytes()).splitlines()]) == 3


def test_a_loaders_item_that_is_finished_on_a_later_page_labels_both(site):
    crawl(site, "loaders", "/mug.html?more")
    assert sql("SELECT labels FROM records ORDER BY url") == [
        ({"email": "bob@x.test"},),
        ({"name": "Blue mug", "price": "1179.0"},),
    ]


@pytest.mark.parametrize(
    "settings",
    ["", "TWISTED_REACTOR_ENABLED = False\n", "TWISTED_REACTOR = 'twisted.internet.pollreactor.PollReactor'\n"],
)
def test_a_plain_crawl_needs_one_line_and_sends_the_same_requests(site, settings):
    Path("shop_settings.py").write_text(SETTINGS + ADDON + settings)
    scrapy_crawl(site, "shop", "/mug.html")
    ((source, (path,)),) = waiting_files(Settings()).items()
    assert (source, "s3cret" in repr(list(read_scrape_file(path)))) == ("shop", False)
    _, ingested = crawl(site, "shop", "/mug.html")
    assert [batch.records for batch in ingested.batches] == [1, 1]
    plain, ours = site.requests
    assert (ours.target, ours.headers.items()) == (plain.target, plain.headers.items())


@pytest.mark.parametrize(("spider", "addon"), [("shop", ADDON), ("loaders", ADDON), ("loaders", LOADER_ONLY)])
def test_a_plain_crawl_leaves_no_excluded_field_or_password_in_its_files(site, spider, addon, monkeypatch):
    monkeypatch.setenv("EMODELS_SAVE_EXTRACT_ITEMS", "1")
    Path("shop_settings.py").write_text(SETTINGS + addon)
    Path("emodels.toml").write_text(f'[sources.acme]\nspider = "{spider}"\nexclude_fields = ["price", "email"]')
    monkeypatch.setenv("http_proxy", site.url(""))
    site.routes["*"] = lambda request: site.routes[request.path]
    scrapy_crawl(site, spider, "/list?k=s3cret2", "-a", "root=http://bob:s3cret@shop.test", "-a", "api_key=s3cret2")
    lines = [line for path in all_landed() for line in stored_lines(path)]
    values = [line.get("values") or line.get("labels", {}) | (line.get("others") or {}) for line in lines]
    assert sorted(filter(None, values), key=str) == [{"name": "Oak tray"}, {"name": "Tin jug"}]
    assert "s3cret" not in repr(lines)


@pytest.mark.parametrize("spider", ["shop", "loaders"])
def test_an_excluded_value_is_blanked_out_of_every_stored_copy_of_its_page(site, spider):
    site.routes["/list"] = "<ul><li><i>Oak tray</i> <b>$1,003.50</b><li><i>Tin jug</i> <b>$2,004.50</b></ul>"
    crawl(site, spider, "/list", {"CONCURRENT_ITEMS": "1"}, exclude_fields=["price"])
    ((markdown,),) = sql("SELECT markdown FROM records")
    assert markdown.rstrip() == " * _Oak tray_ **$1,111.11**\n * _Tin jug_ **$1,111.11**"
    assert sql("SELECT text FROM fields ORDER BY start") == [("Oak tray",), ("Tin jug",)]
    assert "004.50" not in repr([line for path in all_landed() for line in stored_lines(path)])


def test_an_excluded_value_is_blanked_out_of_the_pages_that_a_repair_is_learned_from(site):
    Path("shop_settings.py").write_text(SETTINGS + ADDON + "EMODELS_EXCLUDE_FIELDS = ['email']")
    scrapy_crawl(site, "shop", "/mug.html")
    *lines, (last, _) = read_scrape_file(*all_landed())
    (sampled,) = SpiderCrawl.model_validate(last["report"]).runs[0].sample
    copies = [sampled.document.page.decode(), *(body.decode() for _, body in lines if body)]
    assert copies == [product("Blue mug").body.replace("ann@x.test", "xxx@x.xxxx")] * 2


def stored_lines(path):
    if is_scrape_file(path):
        return [line for line, _ in read_scrape_file(path)]
    return map(json.loads, gzip.decompress(path.read_bytes()).splitlines())


def test_a_dotted_name_excludes_a_key_of_an_object_and_of_a_list_of_them():
    item = {"cost": "1", "offer": {"cost": "2", "price": "3"}, "sizes": [{"cost": "4", "name": "S"}]}
    kept = {"cost": "1", "offer": {"price": "3"}, "sizes": [{"name": "S"}]}
    assert storable(item, {"offer.cost", "sizes.cost"}) == kept


def test_a_project_with_zyte_api_sends_the_same_requests(site):
    answer = {"url": "https://shop.test/mug.html", "browserHtml": product("Blue mug").body, "statusCode": 200}
    site.routes["/extract"] = Reply(json.dumps(answer), headers={"Content-Type": "application/json"})
    Path("shop_settings.py").write_text(
        f"{SETTINGS}ADDONS = {{'scrapy_zyte_api.Addon': 500}}\nZYTE_API_KEY = 'key'\nZYTE_API_URL = {site.url()!r}\n"
        "ZYTE_API_AUTOMAP_PARAMS = {'browserHtml': True}\n"
    )
    scrapy_crawl(site, "shop", "/mug.html")
    crawl(site, "shop", "/mug.html")
    plain, ours = site.requests
    assert json.loads(ours.body) == json.loads(plain.body)
    assert sql("SELECT value FROM fields WHERE field = 'name'") == [("Blue mug",)]


def test_lost_pages_are_counted_once_each_by_cause(site):
    overrides = {"DOWNLOAD_TIMEOUT": "3", "ITEM_PIPELINES": "{}"}
    facts, _ = crawl(site, "shop", "/pan.html /403?1 /403?2 /403?3 /503 /503?2 /slow", overrides)
    assert facts["lost_pages"] == "3 with HTTP status 403; 2 with HTTP status 503; 1 with DownloadTimeoutError"
    assert (facts["failed"], sql("SELECT value FROM fields WHERE field = 'name'")) == (6, [("Iron pan",)])


@pytest.mark.parametrize(
    ("spider", "paths", "cause"),
    [
        ("shop", "/403 /503", "1 with HTTP status 403; 1 with HTTP status 503"),
        ("broken", "/mug.html /pan.html", r"2 with KeyError: 'title' \(shop_spiders.py, line 77\)"),
        ("shop", "/pan.html", "Items that its pipelines dropped: 1"),
    ],
)
def test_a_crawl_without_items_names_the_cause(site, spider, paths, cause):
    with pytest.raises(EmodelsError, match=cause):
        crawl(site, spider, paths)


def test_a_feed_labels_the_pages_in_scrapys_cache(site):
    site.routes["/mug.html"] = Reply(
        gzip.compress(product("Blue mug").body.encode()), headers={"Content-Encoding": "gzip"}
    )
    scrapy_crawl(site, "shop", "/mug.html /403", "-s", "HTTPCACHE_ENABLED=1", "-s", "HTTPCACHE_GZIP=1")
    Path("feed.jl").write_text(json.dumps({"url": site.url("/mug.html"), "name": "Blue mug"}))
    source = SourceSettings(files=[".scrapy/httpcache"], items="feed.jl", item_class="mugs")
    assert ingest("feed", source, Settings(), None).batches[0].failed == 0
    assert sql("SELECT item_class, labels FROM records") == [("mugs", {"name": "Blue mug"})]
