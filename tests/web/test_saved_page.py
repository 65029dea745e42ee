import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from emodels_pipeline.apps.web.front_end import add_front_end
from emodels_pipeline.apps.web.saved_page import SavedPage
from emodels_pipeline.document import Document, Evidence, Page
from tests.mockserver import MockServer, Reply
from tests.web.browsing import IN_VIEW, eventually, expect_highlights, served

SHOW = """async ([saved, values]) => {
    const {PageView} = await import("/static/saved-page.js");
    window.picks = [];
    const view = new PageView({onPick: (pick) => picks.push(pick)});
    document.body.append(view.element);
    await view.show(saved);
    view.highlight(values);
    view.reveal(values[0]?.name);
}"""
MUG = """<h1>😀 Blue
   <b>mug</b></h1><!-- note --><p>Now&nbsp; only <i id=price>$12.50</i> each</p>
<a href="/next">More</a><img src="mug.png" alt="">"""
ACTIVE = """<head><meta http-equiv=refresh content="0;url=/moved"><link rel=preload as=image href=/early.png>
<link rel="stylesheet" href=/style.css><script src=/code.js></script><style>p { background: url(/back.png) }</style>
</head><body onload="document.body.id='ran'"><script>document.body.id='ran'</script><iframe src=/inner></iframe>
<img src=/mug.png onerror="document.body.id='ran'"><video poster=/poster.png></video><object data=/thing></object>
<form action=/send><button>Send</button></form><p><a href="/away">Away</a></p>"""


@pytest.fixture
def page(browser):
    app = FastAPI()
    app.get("/")(lambda: HTMLResponse("<!doctype html><style>iframe { width: 600px; height: 400px }</style><body>"))
    add_front_end(app, "review")
    with served(app) as url, browser.new_page() as page:
        page.goto(url)
        yield page


def show(page, document, texts=()):
    saved = SavedPage(document)
    spans = [document.span(start := document.text.index(text), start + len(text)) for text in texts]
    values = [{"name": str(span), "places": saved.places(Evidence("", 1, "wrapper", *span))} for span in spans]
    page.evaluate(SHOW, [saved.as_json(), values])
    return page.frame_locator("iframe")


def test_values_are_highlighted_where_they_stand(page):
    show(page, Document(Page.from_html(MUG)), ["Blue mug", "only", "12.50 each"])
    expect_highlights(page, ["Blue\n   mug", "only", "12.50 each"])


def test_a_click_or_a_selection_gives_its_place_in_the_text(page):
    document = Document(Page.from_html(MUG, "http://shop.example/mugs/1"))
    frame = show(page, document)
    frame.locator("#price").click()
    frame.locator("h1").click(position={"x": 5, "y": 5})
    frame.locator("a").click()
    frame.locator("img").click()
    page.evaluate("""() => {
        const price = frames[0].document.getElementById("price");
        frames[0].getSelection().setBaseAndExtent(price.firstChild, 1, price.nextSibling, 3);
        price.click();
    }""")
    price, name, link, image, selected = page.evaluate("picks")
    texts = [document.text[pick["start"] : pick["end"]] for pick in (price, name, link, selected)]
    assert texts == ["$12.50", "😀 Blue mug", "More", "12.50 ea"]
    assert (link["link"], image["image"]) == ("http://shop.example/next", "http://shop.example/mugs/mug.png")


def test_a_click_in_a_block_of_captioned_lines_takes_one_value(page):
    document = Document(Page.from_html("<p><b>A:</b> first <i>value</i><br><b>B:</b> second value</p>"))
    show(page, document).locator("p").click(position={"x": 35, "y": 10})
    (pick,) = page.evaluate("picks")
    assert document.text[pick["start"] : pick["end"]] == "first value"


@pytest.mark.parametrize(("remote", "requested"), [(False, set()), (True, {"/style.css", "/back.png", "/mug.png"})])
def test_no_script_runs_and_the_site_is_asked_only_for_what_the_user_wants(page, remote, requested):
    with MockServer({"*": Reply(status=404)}) as site:
        frame = show(page, Document(Page.from_html(ACTIVE, site.url("/mug"))))
        if remote:
            with page.expect_response("**/frame?remote=true"):
                page.get_by_label("Load the site's styles").check()
        frame.get_by_text("Send").click()
        frame.get_by_text("Away").click()
        eventually(page, lambda: {request.path for request in site.requests}, requested)
    assert frame.locator("body").get_attribute("id") is None


def test_a_value_from_an_attribute_is_placed_at_its_element():
    saved = SavedPage(Document(Page.from_html(MUG)))
    (place,) = saved.places(Evidence("mug.png", 1, "wrapper", path="/html/body/img/@src"))
    assert saved.as_json()["nodes"][place["node"]]["tag"] == "img"
    assert saved.places(Evidence("12.50", 1, "wrapper", path="json-ld[0].price")) == []


@pytest.mark.parametrize(
    "html",
    [
        '<div style="position: fixed; inset: 0; background: #fff">Join our club</div>{}',
        '<header style="position: absolute; top: 0; width: 100%; height: 900px; background: #000"></header>{}',
        "<style>.tab {{ display: none }} body {{ opacity: 0 }}</style><div class=tab>{}</div>",
        '<main style="height: 300px; overflow: hidden"><p style="height: 2000px">Menu</p>{}</main>',
        '<div style="height: 0"><p style="height: 900px; margin: 0; opacity: .9; background: #000">Menu</div>{}',
        "<details><summary>More</summary>{}</details>",
    ],
    ids=[
        "a pop-up",
        "an empty header",
        "hidden until a script runs",
        "a pane that scrolls",
        "an overflow",
        "a closed section",
    ],
)
def test_a_value_is_brought_into_view_whatever_hides_it(page, html):
    show(page, Document(Page.from_html("<body>" + html.format("<p>Only <b>$12.50</b></p>"))), ["$12.50"])
    assert page.evaluate(IN_VIEW) == "$12.50"


def test_a_long_value_is_placed_only_on_the_lines_that_it_holds():
    lines = ["Ann saw the river rise by a metre.", "By Ann", "It held, she said.", "Share", "Then all went home."]
    document = Document(Page.from_html("".join(f"<p>{line.replace('held', '<b>held</b>')}</p>" for line in lines)))
    whole = Evidence("", 1, "model", *document.span(0, len(document.text)))
    places = SavedPage(document).places(whole, "\n\n".join(lines[::2]))
    assert [document.text[place["start"] : place["end"]] for place in places] == lines[::2]
