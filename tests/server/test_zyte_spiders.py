"""Scrapy's add-on and Zyte's own e-commerce spider, both unchanged, against our server."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.harness import peer_python
from tests.server.serving import KEY, serving
from tests.server.shop import PRODUCTS, shop

SPIDER = """
import scrapy

class Mugs(scrapy.Spider):
    name = "mugs"

    async def start(self):
        yield scrapy.FormRequest(self.url, formdata={"q": "é"}, headers={"X-Team": "blue"})

    def parse(self, response):
        yield response.follow(response.css(".product-card a")[0], self.product, meta={"zyte_api": {"product": True}})

    def product(self, response):
        yield response.raw_api_response["product"]
"""
# The spider starts from `start_requests`, which later releases of Scrapy do not call.
TEMPLATES = ("zyte-spider-templates==0.12.0", "scrapy<2.14", "twisted<26")


def crawl(python, api, folder, project, *arguments):
    settings = project | {"ZYTE_API_KEY": KEY, "ZYTE_API_URL": f"{api.url}/v1/"}
    settings |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "LOG_LEVEL": "WARNING"}
    (folder / "settings.py").write_text("\n".join(f"{name} = {value!r}" for name, value in settings.items()))
    environment = os.environ | {"SCRAPY_SETTINGS_MODULE": "settings", "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}
    subprocess.run([python, "-m", "scrapy", *arguments, "-O", "items.json"], env=environment, check=True, timeout=600)
    return json.loads((folder / "items.json").read_text())


def test_the_add_on_sends_ordinary_requests_and_asks_for_products(api, tmp_path):
    (tmp_path / "mugs.py").write_text(SPIDER, encoding="utf-8")
    with shop() as store:
        arguments = ("runspider", "mugs.py", "-a", f"url={store.url('/kitchen/mugs')}")
        (mug,) = crawl(sys.executable, api, tmp_path, {"ADDONS": {"scrapy_zyte_api.Addon": 500}}, *arguments)
    assert (mug["name"], mug["price"], mug["currency"]) == ("Alder mug set", "4.50", "GBP")
    form = store.requests[0]
    assert (form.method, form.body, form.headers["X-Team"]) == ("POST", b"q=%C3%A9", "blue")
    assert {request.headers["User-Agent"] for request in store.requests} == {"emodels-pipeline"}


@pytest.mark.skipif(not os.environ.get("EMODELS_TEST_PEERS"), reason="It installs an environment of its own")
@pytest.mark.parametrize(
    ("render", "options"),
    [("auto", ()), ("never", ("-a", "extract_from=httpResponseBody", "-a", "crawl_strategy=navigation"))],
    ids=["as it comes", "by our links alone"],
)
def test_the_e_commerce_template_gets_every_product(tmp_path, render, options):
    python = peer_python("zyte-spider-templates", *TEMPLATES)
    addons = {"scrapy_poet.Addon": 300, "scrapy_zyte_api.Addon": 500, "zyte_spider_templates.Addon": 1000}
    project = {"ADDONS": addons, "SPIDER_MODULES": ["zyte_spider_templates.spiders"]}
    with shop() as store, serving(render=render) as api:
        items = crawl(python, api, tmp_path, project, "crawl", "ecommerce", "-a", f"url={store.url()}", *options)
    expected = [(store.url(path), name, price) for path, (_, name, price) in PRODUCTS.items()]
    assert sorted((item["url"], item["name"], item["price"]) for item in items) == sorted(expected)
