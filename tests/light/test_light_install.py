"""The light install as a user gets it, with the newest release of each dependency. `make test-light` installs it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import requests

from emodels_pipeline.spiders.demo import SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops
from tests.assets.projects import write_shops
from tests.formats.releases import emodels, lines, restore
from tests.package import ROOT

PROGRAMS = ROOT / ".peers" / "light" / "bin"
ARTICLE = """
<title>Rain ends the drought</title><article><h1>Rain ends the drought</h1><p>By Ada King, 3 March 2026</p>
<p>After five dry months, steady rain fell on the valley, and the farmers there expect to save most of their crops.</p>
"""
LIST = "".join(f'<li><a href="/mug-{n}">Blue mug {n}</a> <b>${n}.50</b></li>' for n in range(1, 7))
SCRAPY_SETTINGS = """
SPIDER_MODULES = ["emodels_pipeline.spiders.demo.spiders"]
ADDONS = {"emodels_pipeline.scrapyutils.Addon": 500}
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""


def light(program, *arguments, status=0, **variables):
    done = subprocess.run([PROGRAMS / program, *arguments], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done


def items(*arguments):
    """Return what the light install extracts, which must be what the whole product does."""
    arguments = ("extract", *arguments, "--workers", "1")
    found = [json.loads(line)["item"] for line in light("emodels", *arguments).stdout.splitlines()]
    assert found == [line["item"] for line in lines(*arguments)]
    return found


@pytest.mark.parametrize(
    ("page", "options", "value"),
    [
        (ARTICLE, ["--page-type", "article"], "Rain ends the drought"),
        (ARTICLE, ["--fields", "title,author,date"], "2026-03-03"),
        (ARTICLE, ["--schema", "schema.toml"], "Ada King"),
        (f"<h1>Mugs</h1><ul>{LIST}</ul>", ["--records"], "Blue mug 6"),
    ],
    ids=["page type", "fields", "schema", "records"],
)
def test_a_page_is_read_with_no_training(page, options, value):
    Path("page.html").write_text(page)
    Path("schema.toml").write_text("[fields.author]\n")
    assert value in json.dumps(items("page.html", *options))


def test_products_are_read_from_a_site_into_parquet():
    write_shops("shop.jsonl", SHOPS[:1])
    assert all(item["name"] for item in items("shop.jsonl", "--page-type", "product"))
    with serve_shops() as server:
        server.publish(SHOPS[0], 1)
        Path("emodels.toml").write_text(f'[fetch]\nproxy = "{server.proxy}"')
        light("emodels", "extract", SHOPS[0].pages(1)[0].page.url, "--page-type", "product", "-o", "items.parquet")
    assert lines("query", "SELECT name FROM 'items.parquet'", "--format", "jsonl") == [
        {"name": SHOPS[0].pages(1)[0].labels["name"]}
    ]


def test_a_wrapper_and_an_exported_model_are_used_without_the_repository(repository):
    restore("0.2.0")
    emodels("export", "shop", "-o", "new export")
    for folder in (repository, "encoder", "reader"):
        shutil.rmtree(folder)
    assert all(items("offers.jsonl.gz", "--wrapper", "wrappers/dom.json"))
    assert all(item["name"] for item in items("unseen.jsonl.gz", "--model", "./new export", "--no-wrappers"))


def test_a_plain_scrapy_crawl_saves_labels(repository):
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text(SCRAPY_SETTINGS)
    with serve_shops() as server:
        server.publish(SHOPS[0], 5)
        light("scrapy", "crawl", "demo_alder_and_ash", http_proxy=server.proxy, no_proxy="")
    assert len(list(repository.glob("items/*/[!.]*"))) == 1


def test_the_server_answers():
    command = [PROGRAMS / "emodels", "serve", "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+/v1/extract", server.stderr.readline())[0]
            query = {"url": "https://news.example/rain", "pageType": "article", "customHtml": ARTICLE}
            [reply] = requests.post(address, json=[query], timeout=120).json()
        finally:
            server.terminate()
    assert reply["article"]["headline"] == "Rain ends the drought"


def test_a_command_of_the_pipeline_says_what_to_install():
    assert "Sources: none" in light("emodels", "status").stdout
    assert "which the light install leaves out" in light("emodels", "train", "shop", status=1).stderr
