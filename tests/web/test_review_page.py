import io
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
import requests
from playwright.sync_api import expect

from emodels_pipeline.apps.web.review import create_app
from emodels_pipeline.config.settings import ModelSettings, load_settings
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.models import registry
from emodels_pipeline.models.training import train_model
from emodels_pipeline.store.extracted import current_items
from emodels_pipeline.store.targets import all_targets
from tests.corrections.shops import NAMES, Shop, crawled_list, crawled_shop, price, product_page, shipping, shop_routes
from tests.mockserver import MockServer, Reply
from tests.repair import crawls
from tests.repair.shop import Shop as SpidersShop
from tests.repair.shop import redesigned, write_spider
from tests.store.stores import crawl, row, sql
from tests.web.browsing import expect_highlights, served, type_into

pytestmark = pytest.mark.usefixtures("one_spider")

PRICES = [price(number) for number in range(len(NAMES))]


@pytest.fixture
def address(tmp_path):
    with served(create_app(tmp_path)) as address:
        yield address


@pytest.fixture
def page(browser, address):
    crashes, requested = [], []
    with browser.new_page(base_url=address) as page:
        page.on("pageerror", crashes.append)
        page.on("request", lambda request: requested.append(request.url))
        yield page
    assert not crashes
    assert all(url.startswith(address) for url in requested)


def saved(page):
    return page.frame_locator("iframe")


def field(page, name):
    return page.get_by_role("group", name=name)


def open_url(page):
    """Wait until a page can be seen, and return its URL."""
    expect(page.locator("main:not([inert]) .field.chosen")).to_be_visible()
    return page.locator(".address a").text_content()


def press_for_next_page(page, key):
    url = open_url(page)
    page.keyboard.press(key)
    expect(page.locator(".address a")).not_to_have_text(url)
    return open_url(page)


def click_value(page, name, selector, value):
    field(page, name).get_by_role("button").first.click()
    saved(page).locator(selector).first.click()
    expect(field(page, name)).to_contain_text(value)


def download(page, name="Download CSV"):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return Path(started.value.path())


def test_the_table_is_searched_sorted_and_downloaded_and_shows_changes(page):
    with crawled_shop() as shop:
        shop.site.routes["/p/0"] = product_page(0, sku="=&lt;img src=x&gt;")
        shop.crawl()
    page.goto("/")
    page.get_by_role("link", name="shop", exact=True).click()
    expect(page.get_by_role("columnheader", name="name")).to_contain_text("75% filled")
    type_into(page.get_by_label("Search"), "KETTLE")
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_role("button", name="price").click()
    prices = [shipping(10), shipping(1), shipping(4)]
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(prices)
    expect(page.get_by_role("button", name="price")).to_be_focused()
    page.get_by_role("link", name="/p/4").click()
    open_url(page)
    page.go_back()
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(prices)
    assert [line.split(",")[2].strip('"') for line in download(page).read_text().splitlines()[1:]] == prices
    workbook = io.BytesIO(download(page, "Download for Excel").read_bytes())
    assert [row[2] for row in openpyxl.load_workbook(workbook).active.values][1:] == list(map(float, prices))
    type_into(page.get_by_label("Search"), "")
    path = download(page)
    assert "'=<img src=x>" in path.read_text()
    assert not shop.table().edits_in(path).edits
    page.get_by_role("link", name="Changes").click()
    expect(page.get_by_role("row", name="changed")).to_contain_text("=<img src=x>")


def test_a_click_corrects_the_site_after_a_preview_and_keys_go_through_the_queue(page):
    with crawled_shop() as shop:
        page.goto("/#/targets/shop/queue")
        expect(page.locator("tbody tr").first).to_contain_text("name is empty")
        page.get_by_role("link", name="/p/3").click()
        expect_highlights(page, [f"${shipping(3)}", "KT-303"])
        click_value(page, "name", "em", NAMES[3])
        page.keyboard.press("2")
        saved(page).locator(".amount").click()
        expect_highlights(page, [NAMES[3], f"${price(3)}", "KT-303"])
        page.keyboard.press("a")
        expect(page.get_by_role("dialog")).to_contain_text("11 other items will change")
        assert shop.column("name")[3] is None
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Corrected 2 values, and 11 other items changed.")
        assert (shop.column("name"), shop.column("price")) == (NAMES, PRICES)

        expect(page.get_by_role("link", name="11 pages in the queue")).to_be_visible()
        skipped = open_url(page)
        press_for_next_page(page, "s")
        page.keyboard.press("a")
        expect(page.get_by_role("link", name="10 pages in the queue")).to_be_visible()
        expect(page.locator(".address a")).not_to_have_text(skipped)
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_role("link", name="11 pages in the queue")).to_be_visible()


def test_a_held_key_accepts_one_page_and_next_goes_through_all(page):
    with crawled_shop() as shop:
        page.goto(f"/#/targets/shop/page?key={shop.url(0)}")
        open_url(page)
        page.keyboard.down("a")
        expect(page.get_by_role("link", name="11 pages in the queue")).to_be_visible()
        seen = [open_url(page)]
        page.keyboard.down("a")
        page.keyboard.up("a")
        seen += [press_for_next_page(page, "n") for _ in range(3)]
        assert (len(set(seen)), len(shop.table().log().entries)) == (4, 1)
        expect(page.get_by_role("status")).to_be_hidden()
        page.goto("/#/targets/other/page?key=x")
        expect(page.get_by_role("alert")).to_contain_text("Unknown target 'other'")
        expect(page.locator(".editor")).to_have_count(0)


def test_unsaved_work_is_not_lost_and_anothers_change_is_not_accepted_unseen(page):
    with crawled_shop() as shop:
        page.goto("/#/targets/shop")
        page.get_by_role("link", name="/p/3").click()
        click_value(page, "name", "em", NAMES[3])
        address = page.url
        for leave in (lambda: page.keyboard.press("n"), page.go_back):
            leave()
            expect(page.get_by_role("dialog")).to_contain_text("Leave without saving?")
            page.keyboard.press("Enter")
            expect(page).to_have_url(address)

        shop.table().correct([Edit(shop.url(1), "price", price(1), shipping(1))])
        page.keyboard.press("a")
        expect(page.get_by_role("status")).to_contain_text("Nothing was saved. The field price: it has just been")
        expect(field(page, "price")).to_contain_text(price(3))
        page.keyboard.press("a")
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_role("status")).to_contain_text("Corrected 1 value, and 2 other items changed.")

        page.goto("/#/targets/shop/corrections")
        page.reload()
        page.get_by_role("row", name=price(1)).get_by_role("button", name="Undo").click()
        expect(page.get_by_role("status")).to_contain_text("11 other items changed back.")
        expect(page.locator("tbody tr")).to_have_count(1)
        assert (shop.column("name"), shop.column("price")[3]) == (NAMES, shipping(3))


def test_a_field_that_no_item_has_stays_out_of_the_way(page):
    with MockServer(shop_routes()) as site:
        (shop := Shop(site)).crawl()
    page.goto("/#/targets/shop")
    expect(page.get_by_text("No item has a value for")).to_contain_text("size")
    expect(page.get_by_role("columnheader", name="size")).to_have_count(0)
    page.get_by_role("link", name="/p/2").click()
    press_for_next_page(page, "a")
    assert "size" not in {one.correction.field for one in shop.table().log().active()}
    expect(field(page, "size")).to_have_count(0)
    page.get_by_role("button", name="Add a value that no item has").click()
    expect(field(page, "size")).to_be_visible()


def test_an_items_numbers_are_charted_and_a_correction_is_no_step(page):
    with crawled_shop() as shop:
        shop.correct((1, "price", price(1)))
        for now in ("9.00", "1,250.00"):
            shop.site.routes |= {"/p/1": product_page(1, now=now), "/p/2": Reply(status=403)}
            shop.crawl()
    page.goto("/#/targets/shop/changes")
    page.get_by_role("link", name="/p/1").first.click()
    expect(page.get_by_role("img")).to_have_accessible_name(f"price: {price(1)}, then 9.00, then 1250.00")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.goto("/#/targets/shop/crawls")
    expect(page.get_by_role("row", name="items from")).to_have_count(3)
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("1 page: .*403"))


def test_what_is_said_of_a_page_holds_for_its_template(page):
    with crawled_shop() as shop:
        page.goto(f"/#/targets/shop/page?key={shop.url(1)}")
        page.get_by_role("button", name="Not an item").click()
        page.get_by_role("button", name="Remove them").click()
        expect(page.get_by_role("status")).to_contain_text("now, and had 12.")
        assert shop.url(2) not in {item.url for item in current_items("shop")}
        page.get_by_role("link", name="Crawls").click()
        page.get_by_role("row", name="an item Undo").get_by_role("link").click()
        expect(saved(page).locator("h1")).to_have_text(NAMES[1])
        page.get_by_role("button", name="This is an item").click()
        expect(page.get_by_role("status")).to_contain_text("The table has 12 items now")
        expect(page.get_by_role("row", name="This is an item")).to_contain_text("1 page")
        page.get_by_role("row", name="an item Undo").get_by_role("button").click()
        expect(page.get_by_text("What people have said")).to_be_hidden()


def test_a_click_in_a_list_sets_the_row_that_it_is_in(page):
    with crawled_list() as shop:
        page.goto("/#/targets/shop")
        page.get_by_role("link", name="/p/0").click()
        click_value(page, "price", "dd:nth-of-type(3) .amount", price(2))
        expect(page.get_by_label("Row")).to_have_value("2")
        page.get_by_label("Row").focus()
        for _ in range(2):
            page.keyboard.press("ArrowDown")
        expect(field(page, "name")).to_contain_text(NAMES[4])
        page.get_by_role("button", name="Save…").click()
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_role("status")).to_contain_text("11 other items changed")
        assert shop.column("price") == PRICES


def test_a_spiders_label_is_typed_over_or_taken_away(page, repository):
    crawl(repository, "spider", [row("https://a.example/mug") | {"labels": {"name": "Price", "price": "4.50"}}])
    page.goto("/#/datasets/shop/page?key=https://a.example/mug")
    box = page.get_by_label("Type the name")
    type_into(box, "Jug a\n")
    expect(page.get_by_role("status")).to_contain_text('"Jug a" is not on this page.')
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Not on this page")).to_be_focused()
    page.keyboard.press("t")
    page.keyboard.press("Escape")
    expect(box).to_have_value("")
    for key in "jxktmug":
        page.keyboard.press(key)
    # What is in the box counts, with no Enter.
    page.get_by_role("button", name="Save…").click()
    expect_highlights(page, ["Mug"])
    expect(page.get_by_role("status")).to_be_hidden()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("status")).to_contain_text("Corrected 2 values")
    assert sql("SELECT labelled_by, labels FROM records") == [("person", {"name": "Mug", "price": None})]


def test_the_champion_disputes_a_label_and_offers_its_own_value(page, repository):
    def labelled(site, number, **labels):
        entry = row(f"https://shop{site}.example/{number}", NAMES[number], price(number + site))
        return entry | {"labels": entry["labels"] | labels}

    sound = [labelled(site, number) for site in range(3) for number in range(6)]
    settings = ModelSettings(reader_steps=0)
    model = registry.ModelVersion(
        dataset="shop", version=1, dataset_version="", recipe="", settings=settings, run_id=""
    )
    pages = [LabelledPage(Page.from_html(entry["html"], entry["url"]), entry["labels"]) for entry in sound]
    train_model(pages, [], settings, model.folder)
    model.save()
    registry.set_champion(model)
    crawl(repository, "spider", [*sound[:6], labelled(0, 6, price=price(0))])

    page.goto("/#/datasets/shop/queue")
    expect(page.locator("tbody tr").first).to_contain_text(f'the model reads price as "{price(6)}"')
    page.get_by_role("link", name="Start reviewing").click()
    field(page, "price").get_by_role("button", name=price(6)).click()
    expect_highlights(page, [NAMES[6], price(6)])


def test_clicks_on_two_pages_make_a_target(page):
    with MockServer(shop_routes()) as site:
        page.goto("/#/new")
        page.get_by_label("A page that shows one item").fill(site.url("/p/0"))
        type_into(page.get_by_label("Fields"), "name,price:money\n")
        expect(page.get_by_role("status")).to_contain_text("Unknown type 'money'")
        type_into(page.get_by_label("Fields"), "name,price:price\n")
        expect(page.get_by_role("status")).to_be_hidden()
        click_value(page, "name", "h1", NAMES[0])
        click_value(page, "price", ".amount", price(0))
        page.get_by_label("Another page").fill(site.url("/p/3"))
        page.get_by_role("button", name="Open").click()
        expect(field(page, "price")).to_contain_text(price(3))
        click_value(page, "name", "em", NAMES[3])
        page.get_by_role("button", name="Finish with 2 pages").click()
        page.get_by_label("The target's name").fill("things")
        page.get_by_role("button", name="Save the wrapper").click()
        entry = page.locator("pre").first.text_content()
        assert tomllib.loads(entry) == {"targets": {"things": {"url": site.url(), "wrapper": "wrappers/things.json"}}}
        Path("emodels.toml").write_text(entry)
        read_target("things", load_settings())
    assert {item.item["name"]: item.item["price"] for item in current_items("things")} == dict(
        zip(NAMES, PRICES, strict=True)
    )


def test_a_broken_spider_shows_its_examples_and_the_patch(page):
    write_spider()
    # Playwright has this thread's event loop.
    with ThreadPoolExecutor(1) as pool:
        list(pool.map(crawls.breaks_of, (SpidersShop(), redesigned("item"))))
        pool.submit(crawls.repair).result().save(crawls.NAME)
    page.goto("/")
    page.get_by_role("row", name="price has gone empty").get_by_role("link").click()
    expect(page.get_by_role("row", name="empty").first).to_contain_text("http://acme.test/")
    expect(page.locator(".diff .added").first).to_contain_text("response.")


def test_a_target_that_is_named_by_its_host_gets_no_second_store(address, repository):
    with crawled_shop() as shop:
        host = all_targets(load_settings())["shop"].url.split("/")[2]
        marked = requests.post(f"{address}/api/targets/{host}/mark", params={"url": shop.url(1), "is_item": False})
        crawls = requests.get(f"{address}/api/targets/{host}/crawls").json()
    assert (marked.status_code, crawls["marks"]) == (200, [{"url": shop.url(1), "is_item": False}])
    assert [path.name for path in repository.glob("extracted/[!.]*/")] == ["shop"]


def test_other_origins_and_host_names_are_refused(address):
    def undo(**headers):
        return requests.post(f"{address}/api/targets/shop/undo", params={"number": 1}, headers=headers)

    assert undo(Origin="http://other.example").status_code == undo(Origin="null").status_code == 403
    assert undo(Host="other.example", Origin="http://other.example").text == "Invalid host header"
    assert requests.get(f"{address}/api/overview", headers={"Host": "other.example"}).status_code == 400
    assert "Unknown target 'shop'" in undo(Origin=address).json()["detail"]
