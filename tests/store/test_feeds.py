import json
from pathlib import Path
from unicodedata import normalize

import pytest

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.store.ingest import ingest
from tests.s3 import s3_server
from tests.store.stores import sql, write_rows

PAGES = {
    "https://www.a.test/mug/?b=1&a=2": "<h1>Café mug</h1><p>$1,179.00 by Acme Ltd",
    "https://a.test/pan": "<h1>Iron pan</h1><p>$12.50 by Forge Inc",
    "https://a.test/about": "<h1>About us</h1>",
}
ITEMS = [
    {"Link": "http://a.test/mug?a=2&b=1#top", "name": "Café mug", "price": 1179.0, "maker": {"name": "Acme Ltd"}},
    {"Link": "https://a.test/pan", "name": "Iron pan", "price": 12.5, "maker": {"name": "Forge Inc"}},
    {"Link": "https://a.test/lost", "name": "Clay pot", "price": 3.0, "maker": None},
]
LABELS = [
    ({"name": "Café mug", "price": "1179.0", "maker.name": "Acme Ltd"},),
    ({"name": "Iron pan", "price": "12.5", "maker.name": "Forge Inc"},),
]
LINES = [json.dumps(item) for item in ITEMS]


def join(feed, url_field="link"):
    Path("feed").write_text(feed)
    pages = write_rows("pages.jsonl", [{"url": url, "html": html} for url, html in PAGES.items()])
    source = SourceSettings(files=[pages], items="feed", url_field=url_field, item_class="shop")
    (batch,) = ingest("feed", source, Settings(), None).batches
    return batch


@pytest.mark.parametrize(
    "feed",
    [
        "\n".join(LINES),
        json.dumps(ITEMS),
        "\ufeff" + json.dumps(ITEMS, indent=2).replace("\n", "\r\n"),
        f"[\n{LINES[0]}\n][\n{LINES[1]},\n{LINES[2]}\n]",
        "\n".join(json.dumps(item, indent=2) for item in ITEMS),
        json.dumps([item | {"name": normalize("NFD", item["name"])} for item in ITEMS]).replace("null", "NaN"),
        "Link,name,price,maker\r\n"
        + "".join(f"{i['Link']},{i['name']},{i['price']},{i['maker'] or ''}\r\n" for i in ITEMS),
    ],
    ids=["lines", "array", "indented", "appended", "objects", "from pandas on a Mac", "csv"],
)
def test_every_format_of_feed_gives_the_same_labels(feed):
    batch = join(feed)
    assert sql("SELECT labels FROM records ORDER BY url DESC") == LABELS
    assert (batch.failed, batch.report.skipped) == (0, {"no page has the URL, as for a.test/lost": 1})


@pytest.mark.parametrize(
    ("feed", "fault"),
    [
        (f'[\n{LINES[0]},\n{{"name": oops}},\n{LINES[1]}\n]', "feed, line 3: not JSON"),
        (f"[\n{LINES[0]},\n{LINES[1]},\n{LINES[2][:30]}", "feed is cut short in the item of line 4"),
        (f'{LINES[0]}\n{{"name": "Tray"}}\n{LINES[1]}', "feed, line 2: there is no `link`"),
    ],
)
def test_a_bad_item_costs_only_itself(feed, fault):
    batch = join(feed)
    assert (batch.records, batch.failed, batch.failures[0][: len(fault)]) == (2, 1, fault)


def test_of_an_items_many_crawls_the_one_that_the_page_shows_is_its_label():
    years = [ITEMS[1] | {"price": price, "scraped": f"202{n}-01-01"} for n, price in enumerate([11.0, 12.5, 14.0])]
    join(json.dumps(years))
    assert sql("SELECT labels FROM records") == LABELS[1:]


def test_a_feed_and_its_pages_may_be_in_a_bucket(tmp_path):
    (bucket := tmp_path / "s3" / "crawls").mkdir(parents=True)
    for number, (url, html) in enumerate(PAGES.items()):
        write_rows(bucket / f"pages-{number}.jsonl", [{"url": url, "html": html}])
    write_rows(bucket / "feed.jl", ITEMS)
    source = SourceSettings(files=["s3://crawls/pages-*.jsonl"], items="s3://crawls/feed.jl", url_field="link")
    with s3_server(bucket.parent):
        assert [ingest("feed", source, Settings(), None).new for _ in range(2)] == [2, 0]
    assert sql("SELECT labels FROM records ORDER BY url DESC") == LABELS
