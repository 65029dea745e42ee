import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from emodels_pipeline.config.settings import Settings, TargetSettings
from emodels_pipeline.crawling.repair.literals import quoted
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.store.targets import remember_target
from tests import manual
from tests.mockserver import MockServer, Reply
from tests.repair.shop import NAMES, price_of, redesigned


@pytest.mark.parametrize("options", [{"page_type": "product"}, {"records": True}])
def test_the_written_spider_gives_the_crawls_items_under_plain_scrapy(options):
    shop = redesigned("item", "card", "next")
    with MockServer(
        {"/robots.txt": Reply(status=404), "/sitemap.xml": Reply(status=404), "/about": "<h1>About</h1>"}
    ) as server:
        server.routes["*"] = lambda request: shop(f"http://shop{request.target}")
        remember_target("acme", TargetSettings(url=server.url("/"), **options))
        read_target("acme", Settings())
        assert manual.invoke("spider", server.url("/"), "-o", "acme.py").exit_code == 0
        subprocess.run(
            [sys.executable, "-m", "scrapy", "runspider", "acme.py", "-O", "items.json", "--nolog"], check=True
        )
    source = Path("acme.py").read_text()
    items = sorted((item["url"], item["name"], item["price"]) for item in json.loads(Path("items.json").read_text()))
    assert items == [(server.url(f"/p/{n}"), name, price_of(n)[1:]) for n, name in enumerate(NAMES)], source
    assert "emodels_pipeline" not in source
    subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "acme.py"], check=True)
    assert "acme.py exists" in str(manual.invoke("spider", "acme", "-o", "acme.py").exception)


@pytest.mark.parametrize("text", ['") or print("', "a\\", r"\d+", '\\"', "two\nlines", "\\\n", "\0", "größer \u2028"])
def test_a_pages_text_stays_text_in_a_written_spider(text):
    assert ast.literal_eval(quoted(text)) == text
