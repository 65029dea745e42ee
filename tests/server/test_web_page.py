import json

import pytest
from playwright.sync_api import expect

from tests.mockserver import MockServer, untrusted_tls
from tests.review.browsing import HIGHLIGHTED, chromium, eventually
from tests.server.serving import KEY, MUG

FILLER = "<nav>" + "<p><a href=/>A line of the menu</a></p>" * 80 + "</nav>"
IS_REVEALED = """() => {
    const frame = document.querySelector("iframe"), outer = frame?.getBoundingClientRect();
    const [range] = frame?.contentWindow.CSS.highlights.get("revealed") ?? [];
    const top = range?.getBoundingClientRect().top;
    return top >= 0 && top < outer.height && outer.top + top > 0 && outer.top + top < innerHeight && String(range);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, api):
    page, crashes, requested = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), [], []
    page.on("pageerror", crashes.append)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(api.url)
    page.get_by_label("API key").fill(KEY)
    page.get_by_label("Page type").select_option("product")
    yield page
    page.close()
    assert not crashes
    assert all(url.startswith(api.url) for url in requested)


def extract(page, field, text):
    page.locator(field).fill(text)
    page.get_by_role("button", name="Extract").click()
    # The first page of a type starts a worker and loads its model, which is slow on a busy machine.
    expect(page.get_by_role("button", name="Extract")).to_be_enabled(timeout=300_000)


def value(page, name):
    return page.locator("tr", has=page.get_by_role("button", name=name, exact=True)).locator("td")


@pytest.mark.parametrize("width", [1280, 390])
def test_values_are_highlighted_whole_and_the_first_is_in_view(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    site.routes["/mug"] = MUG.replace("<h1>Blue", f"{FILLER}<p>😀😀 Welcome</p><h1>Bl&shy;ue") + FILLER
    extract(page, "#url", site.url("/mug"))
    eventually(page, lambda: page.evaluate(IS_REVEALED), "Bl\xadue mug")
    assert {"12.50", "MUG-7", "In stock"} <= {text.lstrip("$") for text in page.evaluate(HIGHLIGHTED)}
    assert value(page, "sku").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="sku").click()
    eventually(page, lambda: page.evaluate(IS_REVEALED), "MUG-7")


def test_a_text_with_soft_hyphens_is_marked_whole(page):
    first, last = (
        f"The flood gate passed its {nth} test on Mon\xadday, when the river rose a metre." for nth in ("first", "last")
    )
    middle = "The engineers who built it stood on the bank all night, and went home at dawn with dry feet."
    page.get_by_label("Page type").select_option("article")
    extract(page, "#html", f"<h1>The gate holds</h1><article><p>{first}</p><p>{middle}</p><p>{last}</p></article>")
    eventually(page, lambda: any(first in text and last in text for text in page.evaluate(HIGHLIGHTED)), True)


def test_the_json_is_one_key_away(page, site):
    extract(page, "#url", site.url("/mug"))
    expect(page.get_by_role("button", name="Copy JSON")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download JSON").click()
    item = json.loads(download.value.path().read_text())
    assert item == json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert item["sku"] == "MUG-7"


def test_pasted_html_stays_text_and_gives_way_to_a_url_typed_later(page, site):
    extract(page, "#html", "<h1>&lt;img src=x onerror=alert(1)&gt; mug</h1><img src=/a.jpg><p class=price>$3</p>")
    expect(value(page, "name")).to_have_text("<img src=x onerror=alert(1)> mug")
    assert page.locator("img").count() == 0
    assert "invalid" not in page.locator("#json").text_content()
    extract(page, "#url", site.url("/mug"))
    expect(value(page, "name")).to_have_text("Blue mug")
    expect(page.get_by_label("the page at the URL")).to_be_checked()


def test_messages_say_what_happened_and_what_to_do(page, site):
    status = page.get_by_role("status")
    site.routes["/about"] = "<h1>About us</h1><p>We are a family business.</p>"
    with MockServer(tls=untrusted_tls()) as untrusted:
        for url, message in (
            (site.url("/gone"), "The site has no page at this address (HTTP status 404). Check the URL."),
            ("ftp://127.0.0.1/", "A URL starts with http:// or https://."),
            (untrusted.url(), "the certificate is not valid"),
            (site.url("/about"), "If it lists several, choose productList."),
        ):
            extract(page, "#url", url)
            expect(status).to_contain_text(message)
    page.get_by_label("API key").fill("ключ")
    extract(page, "#url", site.url("/mug"))
    expect(status).to_contain_text("That is not this server's API key")
    page.get_by_label("API key").fill(KEY)
    expect(status).to_be_empty()
