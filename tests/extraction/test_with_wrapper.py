import json
import os
import signal
import subprocess
import sys
import time
from itertools import count, islice
from pathlib import Path

import pytest
from scrapy.http import HtmlResponse, Request, Response

from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.command import extract
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.wrappers import learn
from tests.commands import emodels

HTML = '<h1>Café {}</h1><p>Price: <b class="price">{}</b></p>'
URL = "https://shop.example/7"
ITEM = {"name": "Café 7", "price": "7.50"}
NULLS = {"name": None, "price": None}


def page(number, html=HTML):
    return Page.from_html(html.format(number, f"{number}.50"), f"https://shop.example/{number}")


@pytest.fixture
def wrapper(tmp_path):
    examples = [LabelledPage(page(n), {"name": f"Café {n}", "price": f"{n}.50"}) for n in (1, 22, 333)]
    learn(examples, "dom").save(tmp_path / "shop.json")
    return tmp_path / "shop.json"


@pytest.fixture
def extractor(wrapper):
    return Extractor.from_wrapper(wrapper)


def saved(pages):
    Path("pages.jsonl").write_text("".join(json.dumps({"url": p.url, "html": p.decode()}) + "\n" for p in pages))
    return "pages.jsonl"


def test_a_page_may_be_given_in_any_form(extractor):
    html = page(7).decode()
    response = HtmlResponse(URL, body=html.encode("cp1252"), encoding="cp1252", request=Request(URL))
    for given in (html, html.encode(), page(7), Document(page(7)), response):
        result = extractor.extract(given, url=URL)
        assert (result.url, result.item) == (URL, ITEM)
    price = result.evidence["price"]
    assert (Document(page(7)).markdown[price.start : price.end], price.by) == ("7.50", "wrapper")


def test_what_is_not_a_page_is_refused(extractor):
    with pytest.raises(TypeError, match="not dict"):
        extractor.extract({"html": "<p>"})
    with pytest.raises(TypeError, match="one page to `extract`"):
        extractor.extract_many("<p>")


@pytest.mark.parametrize("html", ["", "<p>Gone</p>", "<h1>Access denied</h1>", "<h1>404 - Page not found</h1>"])
def test_an_empty_or_error_page_gives_nulls(extractor, html):
    result = extractor.extract(html)
    assert (result.item, result.evidence, result.error) == (NULLS, {}, None)


def test_a_pdf_or_an_error_status_gives_an_error(extractor):
    assert "not a web page" in extractor.extract(Response(URL, body=b"%PDF-1.7\n\x00")).error
    assert "status 503" in extractor.extract(HtmlResponse(URL, 503, body=page(7).body)).error


def test_many_pages_are_read_lazily(extractor):
    numbers = count()
    results = islice(extractor.extract_many(map(page, numbers)), 3)
    assert [result.item["name"] for result in results] == ["Café 0", "Café 1", "Café 2"]
    assert next(numbers) < 100


def drifts(extractor, pages):
    run = extractor.run(pages)
    list(run)
    return run.drifts


def test_a_site_that_is_gone_is_drift_and_one_error_page_is_not(extractor):
    good, gone = [page(n) for n in range(10)], [page(n, "<p>Gone</p>") for n in range(10, 15)]
    assert drifts(extractor, good + gone[:1]) == drifts(extractor, gone + good) == []
    (drift,) = drifts(extractor, good + gone)
    assert (drift.fields, drift.urls[0], drift.repaired) == (("name", "price"), gone[0].url, False)


def test_other_kinds_of_page_at_the_end_of_a_run_are_neither_drift_nor_items(extractor):
    cards = "<h1>All mugs</h1>" + '<div><a href="/1">Mug</a><p>Price: <b class="price">4.50</b></p></div>' * 3
    others = [
        Page.from_html(html, f"https://shop.example/info/{n}") for n, html in enumerate([cards, *["<h1>Us</h1>"] * 5])
    ]
    run = extractor.run([page(1), page(2), *others])
    assert [reading.is_item for reading in run] == [True] * 2 + [False] * 6
    assert run.drifts == []


def test_a_result_parses_its_page_once_and_still_has_evidence_later(extractor, monkeypatch):
    decoded, decode = [], Page.decode
    monkeypatch.setattr(Page, "decode", lambda self: decoded.append(self.url) or decode(self))
    pages = [page(n) for n in range(70)]
    at_once = [result.as_json() for result in extractor.extract_many(pages)]
    assert list(filter(None, decoded)) == [one.url for one in pages]
    assert [result.as_json() for result in list(extractor.extract_many(pages))] == at_once


def test_a_plausible_value_that_the_rules_dispute_is_drift(extractor):
    sale = '<h1>Café {}</h1><p>Was: <b class="price">99.00</b></p><p>Price: <b>{}</b></p>'
    (drift,) = drifts(extractor, [page(n, sale) for n in range(5)])
    assert drift.cause == "the rules disagree (price)"


def test_the_command_keeps_the_order_reports_failures_and_never_loads_torch(wrapper):
    Path("paper.pdf").write_bytes(b"%PDF-1.7\n\x00")
    inputs = [saved(map(page, range(150))), "paper.pdf", "pages.jsonl"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = emodels("extract", *inputs, "--wrapper", wrapper, "--workers", 3, env=environment)
    assert done.returncode == 3
    assert "301 pages: 300 by a wrapper, 1 failed." in done.stderr
    assert "lxml" in done.stderr
    assert "torch" not in done.stderr
    assert extract(inputs, Path("alone.jsonl"), ExtractorOptions(wrapper=wrapper), workers=1) == 1
    assert done.stdout == Path("alone.jsonl").read_text()
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["item"]["name"] for line in lines[:150]] == [f"Café {n}" for n in range(150)]
    assert set(lines[150]) == {"url", "error"}


@pytest.mark.parametrize(("options", "status"), [(["--wrapper", "shop.json"], 0), (["--wrapper", "no"], 1), ([], 2)])
def test_exit_statuses(wrapper, options, status):
    done = emodels("extract", saved([page(7)]), *options)
    assert done.returncode == status
    assert bool(done.stdout) == (status == 0)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "a", "fields": "b"}, "exactly one of"),
        ({"wrapper": Path("a"), "save_wrappers": True}, "cannot go with --no-wrappers or --wrapper"),
        ({"model": "./a"}, "nor a folder that `emodels export` wrote"),
        ({"fields": "a", "columns": "a"}, "--columns needs a table"),
        ({"model": "a", "save_wrappers": True, "wrappers": False}, "cannot go with --no-wrappers"),
        ({"wrapper": Path("a"), "wrappers": False}, "cannot go with --wrapper"),
        ({"page_type": "article", "precision": 0.9}, "--precision needs"),
        ({"fields": "a", "precision": 95}, "from 0 to 1"),
        ({"model": "a"}, "Unknown model 'a'"),
        ({"page_type": "a"}, "Known: article, .*product"),
        ({"fields": " , "}, "at least one field"),
        ({"model": "a", "output": Path("pages.jsonl")}, "is also an input"),
    ],
)
def test_wrong_usage_is_named(options, cause):
    choice = {name: options.pop(name) for name in list(options) if name not in ("save_wrappers", "columns", "output")}
    with pytest.raises(UsageError, match=cause):
        extract([saved([page(7)])], options.pop("output", None), ExtractorOptions(**choice), **options)


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_with_a_command_that_is_killed(wrapper):
    command = [sys.executable, "-m", "emodels_pipeline", "extract", saved(map(page, range(3000))), "--wrapper", wrapper]
    with subprocess.Popen([*command, "--workers", "2"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) == 2
    assert not any(map(is_running, workers))
