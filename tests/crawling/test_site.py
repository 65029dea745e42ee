import gc
from pathlib import Path

import pytest

from emodels_pipeline.crawling import reading, site
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import UsageError
from emodels_pipeline.wrappers import learn
from tests.crawling.shop import changes, crawl, items, settings_for
from tests.mockserver import Reply


def all_products(shop):
    return {shop.product_url(n): {"name": p.name, "price": f"${p.price}"} for n, p in shop.products.items()}


def test_a_shop_gives_a_row_for_each_product_and_its_traps_are_pruned(open_shop):
    shop = open_shop(60, sitemap=True, sessions="visit")
    shop.products[7].is_listed = False
    only_listed = shop.products.pop(59)
    sitemaps = shop._sitemaps()
    shop.routes |= sitemaps
    shop.products[59] = only_listed

    account = crawl(shop)

    assert items() == all_products(shop)
    assert len(shop.paths("/product/")) == 60
    assert len(shop.paths("/calendar/")) <= 8
    assert sum(any(facet in path for facet in ("sort", "colour", "size")) for path in shop.paths()) <= 16
    assert shop.paths("add-to-cart") == []
    assert (account.requests, account.items, account.failed, account.complete) == (len(shop.requests), 60, 0, True)
    assert "Filled: name 100%, price 100%.\nThe crawl saw the whole site" in str(account)


def test_a_category_is_kept_to(open_shop, one_spider):
    shop = open_shop(30, sitemap=True)
    assert crawl(shop, "/category/mugs", scope="category").extent == "category"
    assert items().keys() == {shop.product_url(number) for number in range(0, 30, 2)}
    assert shop.paths("plates") == []


def test_include_picks_the_items_and_exclude_the_requests(open_shop, one_spider):
    shop = open_shop()
    crawl(shop, include=r"item-1\d$", exclude=["plates", "item-12"])
    assert items().keys() == {shop.product_url(number) for number in (10, 14, 16, 18)}
    assert shop.paths("plates") == shop.paths("item-12") == []


def test_the_limit_is_kept_and_announced(open_shop, one_spider):
    shop = open_shop(sitemap=True)
    account = crawl(shop, max_pages=7)
    assert (account.pages, len(shop.paths("/product/")), account.complete) == (7, 6, False)
    assert "did not see the whole site: it stopped at the limit of 7 pages" in str(account)
    assert changes(crawl(shop)) == set()
    assert items() == all_products(shop)


def test_the_limit_is_kept_while_several_batches_wait_to_be_read(open_shop, one_spider):
    shop = open_shop(700, sitemap=True)
    account = crawl(shop, max_pages=600)
    assert account.pages == len(shop.paths()) - len(shop.paths(".xml") + shop.paths("robots")) == 600
    assert account.items == len(items()) == len(set(shop.paths("/item-"))) > 550
    assert crawl(shop, repair=True).items == account.items


def test_a_file_of_urls_is_watched_and_no_link_is_followed(open_shop, one_spider):
    shop = open_shop()
    lines = ["url", f"{shop.product_url(1)}?utm_source=x", "", shop.product_url(2), shop.url("/about")]
    Path("urls.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert "1 page on the list showed no item" in str(crawl(shop, urls="urls.txt"))
    assert sorted(shop.paths()) == ["/about", "/product/item-1", "/product/item-2", "/robots.txt"]
    assert items().keys() == {shop.product_url(1), shop.product_url(2)}

    Path("urls.txt").write_text("shop.example/a\n")
    with pytest.raises(UsageError, match=r"'shop\.example/a' is not a URL"):
        crawl(shop, urls="urls.txt")


def test_a_list_is_paged_through_and_its_rows_are_known_by_their_links(open_shop, one_spider):
    shop = open_shop(30)
    page = Page.from_html(shop._category("mugs", {}), shop.url("/category/mugs"))
    rows = [{"name": p.name, "url": shop.product_url(n), "price": f"${p.price}"} for n, p in shop.products.items()]
    learn([LabelledPage(page, {"records": rows[0:10:2]})]).save(Path("shop.json"))

    crawl(shop, "/category/mugs", scope="category", output="mugs.csv")
    assert list(items().values()) == rows[::2]
    assert shop.paths("/product/") == []
    assert Path("mugs.csv").read_text().splitlines()[1].startswith(f"Amber No. 0,{shop.product_url(0)},$10.50,")

    del shop.products[0]
    shop.products[10].price = "3.00"
    assert changes(crawl(shop, "/category/mugs", scope="category")) == {
        ("item-0", "removed"),
        ("item-10", "changed", "price", "$20.50", "$3.00"),
    }


def test_a_list_page_type_needs_no_wrapper(open_shop, one_spider):
    shop = open_shop(20)
    crawl(shop, "/category/mugs", scope="category", page_type="productList", output="mugs.csv")
    assert items().keys() == {shop.product_url(number) for number in range(0, 20, 2)}
    assert shop.paths("/product/") == []
    assert f"{shop.product_url(18)}," in Path("mugs.csv").read_text()


def test_failures_are_counted_by_cause_and_a_404_is_none(open_shop):
    shop = open_shop(10)
    shop.routes |= {f"/product/item-{number}": Reply(status=403) for number in range(7)}
    shop.routes |= {"/product/item-7": Reply(delay=60), "/product/item-8": Reply(status=404)}
    account = crawl(shop, fetch={"timeout": 2})
    assert account.failures == {"it answered with status 403": 7, "it timed out": 1}
    assert (account.items, account.failed, account.not_found, account.complete) == (1, 8, 1, False)


def test_pages_that_were_read_late_do_not_undo_the_stop_after_many_failures(open_shop, one_spider, monkeypatch):
    monkeypatch.setattr(reading, "_PAGES_PER_WAITING_BATCH", 1)
    monkeypatch.setattr(site, "BATCH_PAGES", 2)
    monkeypatch.setattr(site, "_MOST_FAILURES_IN_A_ROW", 4)
    shop = open_shop(16)
    shop.routes |= {f"/product/item-{number}": Reply(status=403) for number in range(6, 12)}
    Path("urls.txt").write_text("\n".join(map(shop.product_url, shop.products)))
    assert "it stopped after 4 failures in a row" in crawl(shop, urls="urls.txt").gaps


def test_a_page_type_gives_no_row_for_a_list_that_looks_like_a_product(open_shop, one_spider):
    shop = open_shop(12)
    page = shop.page

    def with_buttons(request):
        reply = page(request)
        if not isinstance(reply, str):
            return reply
        reply = reply.replace("</i>", '</i><a href="/cart?add=1">Buy</a>').replace("h3>", "h1>")
        return reply.replace("</span></p>", "</span></p><button>Add to cart</button>")

    shop.routes["*"] = with_buttons
    crawl(shop, "/category/mugs", scope="category", page_type="product", output="mugs.csv")
    assert items().keys() == {shop.product_url(number) for number in range(0, 12, 2)}
    assert Path("mugs.csv").read_text().startswith("url,name,price,")


def test_the_facets_of_a_list_that_is_misread_as_an_item_are_pruned(open_shop, one_spider):
    shop = open_shop()

    def misread(request):
        facets = "".join(f'<a href="{request.target}-{letter}">Facet</a>' for letter in "abc")
        return shop.product_page(0).replace("</body>", f"{facets}</body>").replace("Amber No. 0", "Mugs")

    shop.routes["*"] = lambda request: misread(request) if request.path.startswith("/about") else shop.page(request)
    account = crawl(shop)
    assert account.complete
    assert len(shop.paths("/about")) <= 10
    assert all_products(shop).items() <= items().items()


def test_a_page_that_shows_no_item_among_those_that_do_is_named(open_shop, one_spider):
    shop = open_shop()
    assert crawl(shop, exclude="item-7").warnings == []
    shop.routes["/product/item-7"] = shop._frame("Amber No. 7", "<p>Ask us about this one.</p>")
    assert crawl(shop).warnings == [
        f"1 page showed no item, though others at such URLs do. One is {shop.product_url(7)}"
    ]
    assert crawl(shop, include=r"item-1\d").warnings == []


def test_an_empty_shell_is_named(open_shop, one_spider):
    shop = open_shop()
    shop.routes["/"] = '<div id="root"></div><script src="/app.js"></script>'
    account = crawl(shop)
    assert account.failed == 1
    assert "1 page came as an empty shell that scripts fill in. Try --render auto" in str(account)


def test_parsed_pages_do_not_wait_for_the_garbage_collector(open_shop, one_spider):
    shop = open_shop(400, sitemap=True)
    page = shop.product_page
    shop.product_page = lambda number: page(number).replace("</span></p>", "</span></p><button>Add to cart</button>")
    gc.collect()
    gc.disable()
    try:
        assert crawl(shop, page_type="product").items == 400
        assert sum(type(each) is Document for each in gc.get_objects()) < 200
    finally:
        gc.enable()


def test_each_size_of_a_product_has_a_row_with_its_own_price(open_shop, one_spider):
    shop = open_shop(6, canonical="/product/item-{number}")
    page = shop.page

    def with_sizes(request):
        reply, size = page(request), request.query.get("size", ["5"])[0]
        if "/product/" not in request.path:
            return reply
        links = "".join(f'<a href="?size={other}">Size {other}</a>' for other in "579")
        return reply.replace(".50</span>", f".{size}0</span>{links}")

    shop.routes["*"] = with_sizes
    crawl(shop)
    prices = [f"${number}.{size}0" for number in range(10, 16) for size in "579"]
    assert sorted(item["price"] for item in items().values()) == prices


def test_a_target_has_no_limit_unless_one_is_set(open_shop):
    assert settings_for(open_shop(3)).targets["shop"].max_pages is None


def test_copies_of_a_page_that_are_only_read_differently_are_one_item(open_shop, one_spider):
    shop = open_shop(6)
    prices = '<span class="{}">$10.50</span> <span class="{}">$12.00</span>'
    page = shop.product_page(0).replace('<span class="price">$10.50</span>', prices)
    shop.routes["/product/item-0"] = page.format("price", "price1")
    shop.routes["/sale/item-0"] = page.format("price1", "price")
    shop.routes["/sitemap.xml"] = f"<urlset><url><loc>{shop.url('/sale/item-0')}</loc></url></urlset>"
    assert (crawl(shop).items, shop.paths("/sale/")) == (6, ["/sale/item-0"])
