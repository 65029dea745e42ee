from emodels_pipeline.models.page_types import PAGE_TYPES
from tests.page_types.pages import json_ld, read
from tests.page_types.test_product import SHOWN, in_a_shop

TEXT = [
    "The harbour's new flood gate closed for the first time on Tuesday, as a spring tide met a northerly storm.",
    "Engineers said that the water stayed half a metre below the top of the gate, and that no street was flooded.",
    "The gate took six years to build, and the council expects to close it about a dozen times in every winter.",
]
ARTICLE = f"""<html lang="en"><head><title>Flood gate passes its first test | Coast News</title>
<meta name="description" content="The town stayed dry."><meta property="og:type" content="article">
<meta property="og:image" content="/gate.jpg"><link rel="canonical" href="/news/gate">
<meta property="article:published_time" content="2025-03-04T09:30:00+01:00"></head><body>
<nav class="breadcrumbs"><a href="/">Home</a> / <a href="/news">News</a></nav>
<article><h1>Flood gate passes its first test</h1>
<p class="byline">By <span class="author">Ada Byrne and Tom Okafor</span>, <time>4 March 2025</time></p>
<p>Updated 6 March 2025, 5:10 pm</p>
<div class="story"><p>{TEXT[0]}</p><img src="/tide.jpg"><p>{TEXT[1]}</p>
<video><source src="/gate.mp4"></video><audio src="/talk.mp3"></audio><p>{TEXT[2]}</p></div></article>
<footer>Coast News, all rights reserved</footer></body></html>"""

DUTIES = "<h2>Responsibilities</h2><p>You will keep the harbour's flood gate in order, and lead two fitters.</p>"
DUTIES += "<h2>Requirements</h2><ul><li>Five years of experience with hydraulics</li></ul>"
JOB = f"""<html lang="en"><title>Gate engineer | Harbour Works</title><body><h1>Gate engineer</h1>
<dl><dt>Company</dt><dd>Harbour Works Ltd</dd><dt>Location</dt><dd>Hull, UK</dd><dt>Job type</dt><dd>Full-time</dd>
<dt>Salary</dt><dd>£42-48k a year</dd><dt>Posted</dt><dd>4 March 2025</dd>
<dt>Closing date</dt><dd>1 April 2025</dd></dl>
<div class="job-description">{DUTIES}</div><a href="/apply">Apply now</a>"""


def test_every_field_of_an_article():
    item = read(ARTICLE, "article", "https://coast.example/news/gate?from=feed").item
    assert tuple(item) == PAGE_TYPES["article"].keys
    assert item.pop("probability") > 0.8
    assert item.pop("articleBody").endswith("\n".join(TEXT))
    assert f'<p>{TEXT[0]}</p><img src="https://coast.example/tide.jpg" alt="">' in item.pop("articleBodyHtml")
    assert '<div class="story">' in item.pop("articleBodyRaw")
    assert item == {
        "url": "https://coast.example/news/gate?from=feed",
        "headline": "Flood gate passes its first test",
        "datePublished": "2025-03-04T09:30:00+01:00",
        "datePublishedRaw": "4 March 2025",
        "dateModified": "2025-03-06T17:10:00",
        "dateModifiedRaw": "6 March 2025, 5:10 pm",
        "author": "Ada Byrne and Tom Okafor",
        "authorsList": ["Ada Byrne", "Tom Okafor"],
        "inLanguage": "en",
        "breadcrumbs": [
            {"name": "Home", "link": "https://coast.example/"},
            {"name": "News", "link": "https://coast.example/news"},
        ],
        "mainImage": "https://coast.example/gate.jpg",
        "images": ["https://coast.example/gate.jpg", "https://coast.example/tide.jpg"],
        "description": "The town stayed dry.",
        "videoUrls": ["https://coast.example/gate.mp4"],
        "audioUrls": ["https://coast.example/talk.mp3"],
        "canonicalUrl": "https://coast.example/news/gate",
    }


def test_the_text_outweighs_the_declared_language():
    text = "Das neue Sperrwerk des Hafens wurde am Dienstag zum ersten Mal geschlossen, und die Stadt blieb trocken. "
    assert read(f'<html lang="en"><p>{text * 2}', "article").item["inLanguage"] == "de"


def test_every_field_of_a_job_from_the_visible_page_alone():
    item = read(JOB, "jobPosting").item
    assert tuple(item) == PAGE_TYPES["jobPosting"].keys
    assert item["title"] == "Gate engineer"
    assert (item["datePosted"], item["validThrough"]) == ("2025-03-04T00:00:00", "2025-04-01T00:00:00")
    assert item["description"].startswith("Responsibilities\nYou will keep")
    assert item["descriptionHtml"] == f"<article>{DUTIES}</article>"
    assert item["employmentType"] == "Full-time"
    assert (item["hiringOrganization"], item["jobLocation"]) == ({"raw": "Harbour Works Ltd"}, {"raw": "Hull, UK"})
    assert item["baseSalary"] == {"raw": "£42-48k a year", "value": 42000.0, "currency": "£"}


def test_the_hours_of_others_in_a_paragraph_are_not_the_jobs():
    text = "You will keep the gate in order on three evenings a week, and hand over to the full-time crew who work the "
    page = f"<h1>Gate engineer</h1><p>{text} day shift at the harbour.</p>"
    assert "employmentType" not in read(page, "jobPosting").item
    assert read(f"{page}<p>Hull, part-time</p>", "jobPosting").item["employmentType"] == "part-time"


def test_a_job_from_markup_alone():
    markup = json_ld(
        "JobPosting",
        title="Gate engineer",
        datePosted="2025-03-04T08:00:00Z",
        validThrough="2025-04-01",
        description=DUTIES,
        employmentType=["FULL_TIME"],
        hiringOrganization={"name": "Harbour Works"},
        jobLocation={"address": {"addressLocality": "Hull", "addressCountry": {"name": "GB"}}},
        baseSalary={"currency": "GBP", "value": {"minValue": 42000, "maxValue": 48000, "unitText": "YEAR"}},
    )
    item = read(markup + '<div id="app"></div>', "jobPosting").item
    assert tuple(item) == PAGE_TYPES["jobPosting"].keys
    assert (item["title"], item["datePosted"]) == ("Gate engineer", "2025-03-04T08:00:00+00:00")
    assert (item["employmentType"], item["jobLocation"]) == ("Full-time", {"raw": "Hull, GB"})
    assert item["baseSalary"] == {"raw": "42000 - 48000 GBP per year", "value": 42000.0, "currency": "GBP"}
    assert item["probability"] > 0.5


def test_markup_left_over_from_another_job_loses():
    item = read(JOB + json_ld("JobPosting", title="Cook", hiringOrganization="Soup Kitchen"), "jobPosting").item
    assert (item["title"], item["hiringOrganization"]["raw"]) == ("Gate engineer", "Harbour Works Ltd")


def test_a_page_is_probable_only_as_its_own_type():
    pages = {"article": ARTICLE, "product": in_a_shop(SHOWN), "jobPosting": JOB, "none": "<h1>Page not found</h1>"}
    for kind, html in pages.items():
        likely = [name for name in pages if name in PAGE_TYPES and read(html, name).item["probability"] >= 0.5]
        assert likely == [name for name in PAGE_TYPES if name == kind]


def test_a_notice_after_the_footer_is_not_the_articles_text():
    story = "".join(f"<p>On day {day} the river rose again, and the gate held. {TEXT[0]}</p>" for day in range(3))
    notice = "<p>We and our partners keep small files on your device, to count visits and to choose adverts.</p>" * 6
    html = f"<div><aside><h1>The gate holds</h1>{story}</aside></div><footer>Coast News</footer><div>{notice}</div>"
    body = read(html, "article", "https://coast.example/news/gate").item["articleBody"]
    assert "On day 2" in body
    assert "our partners" not in body
