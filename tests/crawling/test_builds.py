import pytest

from tests.crawling.builds import BUILDS
from tests.crawling.shop import crawl, items
from tests.mockserver import MockServer, Reply


@pytest.mark.parametrize("kind", BUILDS)
def test_each_item_of_a_site_gives_one_row_at_a_few_requests(kind, one_spider):
    build = kind(30)
    with MockServer({"*": lambda request: build.answer(request.target) or Reply(status=404)}) as site:
        report = crawl(site, **build.options)
    names = [item.get("name") or item.get("headline") or item["title"] for item in items().values()]
    assert sorted(name.removesuffix(" Maker") for name in names) == sorted(build.names)
    assert (report.complete, report.warnings) == (True, [])
    assert len(site.requests) < 5 * len(names)
