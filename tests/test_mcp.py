"""`emodels mcp`, through the SDK's own client."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from emodels_pipeline.apps.mcp import MAX_REPLY_LENGTH, create_server
from tests.corrections.shops import NAMES, price, product_page, shipping, shop_routes
from tests.mockserver import MockServer
from tests.repair import crawls
from tests.repair.shop import Shop, redesigned, write_spider
from tests.server.serving import MUG
from tests.store.stores import crawl, row


class Refusal(Exception):
    pass


def reply_of(result):
    if result.is_error:
        raise Refusal(result.content[0].text)
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def call(tool, allow_private=False, **arguments):
    async def session():
        async with Client(create_server(Path(), allow_private)) as client:
            return await client.call_tool(tool, arguments)

    return reply_of(asyncio.run(session()))


def test_an_agent_goes_from_two_pages_to_a_corrected_table_over_stdio():
    Path("emodels.toml").write_text('[fetch]\nheaders = {X-Api-Key = "secret"}')
    arguments = ["-m", "emodels_pipeline", "mcp", "--allow-private"]
    command, strays = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ)), []

    async def note(message):
        strays.append(message)

    async def session(site):
        async with Client(command, message_handler=note) as client:

            async def use(tool, **arguments):
                return reply_of(await client.call_tool(tool, arguments))

            assert {"extract", "crawl", "query", "correct", "repair"} < {
                tool.name for tool in (await client.list_tools()).tools
            }
            assert f"# {NAMES[0]}" in (await use("read_page", url=site.url("/p/0")))["markdown"]
            examples = [{"url": site.url(f"/p/{n}"), "values": {"name": NAMES[n], "cost": shipping(n)}} for n in (0, 1)]
            assert "//h1" in (await use("learn_wrapper", name="shop", examples=examples, fields="cost:price"))["rules"]
            crawled = await use("crawl", url=site.url(), wrapper="shop")
            assert crawled["items"] == len(NAMES)
            made = await use("correct", target=crawled["target"], url=site.url("/p/2"), values={"cost": 12.5})
            assert made["message"] == "Corrected 1 value, and 11 other items changed."
            costs = "SELECT item->>'cost' AS cost FROM items ORDER BY 1"
            assert (await use("query", sql=costs))["rows"] == [{"cost": price(n)} for n in range(len(NAMES))]
            authors = "SELECT labelled_by, evidence->>'$.cost.by' AS who FROM records JOIN items USING (url)"
            assert (await use("query", sql=authors))["rows"] == [{"labelled_by": "agent", "who": "agent"}]
            assert (await use("undo", target=crawled["target"], number=made["number"]))["others"] == 11

    with MockServer(shop_routes()) as site:
        asyncio.run(session(site))
    assert strays == []
    assert "secret" not in str([dict(request.headers) for request in site.requests])


def test_a_page_gives_its_item_with_evidence_in_a_small_reply():
    story = "<div class=description>" + "<p>It keeps your tea warm for a whole hour.</p>" * 500
    reply = call("extract", html=MUG + story, url="https://shop.example/mug", page_type="product")
    assert (reply["item"]["offers"][0]["price"], reply["evidence"]["sku"]["text"]) == ("12.50", "MUG-7")
    assert "more characters" in reply["item"]["description"]
    assert len(json.dumps(reply)) <= MAX_REPLY_LENGTH


def test_private_addresses_are_refused_in_crawls_too():
    with MockServer(shop_routes()) as site:
        Path("emodels.toml").write_text(f'[targets.shop]\nurl = "{site.url()}"\nrecords = true')
        for tool, url in (("extract", site.url()), ("crawl", site.url()), ("crawl", "shop")):
            with pytest.raises(Refusal, match="loopback, private or link-local"):
                call(tool, url=url, records=url != "shop")
    assert site.requests == []


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("read_page", {"url": "page.html"}, "is not a web address"),
        ("extract", {"html": MUG, "model": "../shop"}, "is not a dataset's name"),
        ("extract", {"html": MUG, "wrapper": "../shop"}, "../shop"),
        ("extract", {"html": MUG, "page_type": "mug"}, "Unknown page type 'mug'"),
        ("crawl", {"url": "http://%24{HOME}:x@127.0.0.1:0/"}, "environment variable"),
        ("learn_wrapper", {"name": "mine", "examples": []}, "already"),
        ("learn_wrapper", {"name": "new", "examples": [{"html": MUG, "values": {"name": "Jug"}}]}, "not on the page"),
        ("correct", {"target": "shop", "url": "", "values": {}}, "Unknown target 'shop'"),
    ],
)
def test_bad_input_gets_its_cause(tool, arguments, message):
    Path("page.html").write_text(product_page(0))
    Path("wrappers").mkdir()
    Path("wrappers/mine.json").write_text("{}")
    with pytest.raises(Refusal, match=message):
        call(tool, **arguments)
    assert [path.read_text() for path in Path("wrappers").iterdir()] == ["{}"]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_text('notes.csv')",
        "FROM 'notes.csv'",
        "FROM notes.csv",
        "SELECT (SELECT count(*) FROM glob('*')) FROM items",
        "FROM query('FROM ''notes.csv''')",
        "DESCRIBE 'notes.csv'",
        "COPY items TO 'notes.csv'",
        "ATTACH 'new.duckdb'",
        "SET enable_external_access = true",
        "SELECT 1; DROP VIEW items",
    ],
)
def test_a_query_reads_only_the_views(sql):
    Path("notes.csv").write_text("word\nprivate\n")
    with pytest.raises(Refusal, match=r"only the views|one SELECT"):
        call("query", sql=sql)
    assert (Path("notes.csv").read_text(), Path("new.duckdb").exists()) == ("word\nprivate\n", False)


def test_a_query_gives_its_first_rows_and_says_that_there_are_more(repository):
    crawl(repository, "spider", [row("https://a.example/mug")])
    reply = call("query", sql="WITH pages AS (FROM records) SELECT url, fetched_at, range FROM pages, range(1000)")
    assert (len(reply["rows"]), reply["rows"][0]["url"], reply["has_more"]) == (50, "https://a.example/mug", True)


def test_a_large_result_is_cut_to_fit_but_keeps_its_urls_and_columns():
    url = "https://shop.example/" + "a" * 400
    reply = call("query", sql=f"SELECT '{url}' AS c, repeat('b', 9000) AS c, 'nan'::DOUBLE AS d FROM range(40)")
    assert (reply["rows"][0]["c"], reply["rows"][0]["c_1"][:3], reply["rows"][0]["d"]) == (url, "bbb", "NaN")
    assert (reply["rows"][-1], len(json.dumps(reply)) <= MAX_REPLY_LENGTH) == ("... and 30 more", True)


def test_a_patch_is_returned_and_not_applied():
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text("SPIDER_MODULES = ['shop_spider']\n")
    write_spider()
    for site in (Shop(), redesigned("item")):
        crawls.breaks_of(site)
    before = crawls.FILE.read_text()
    assert f"+++ b/{crawls.FILE}" in call("repair", spider="shop")["diff"]
    assert crawls.FILE.read_text() == before
