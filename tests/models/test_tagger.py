"""Fields that no rule knows, found by their names with the shipped tagger."""

import pickle
from pathlib import Path

import pytest

from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.tagging.windows import windows_of
from tests.page_types.pages import json_ld

MENU = "<nav><a href='/'>Home</a> <a href='/about'>About</a> <a href='/contact'>Contact</a></nav>"
CONTACT = f"""<title>Contact | Harbour Dental</title>{MENU}<h1>Contact us</h1><p>We would love to hear from you.</p>
<p>Harbour Dental<br>1420 Quay Street, Portland, OR 97205</p><p>Phone: (503) 555-0142</p>"""
EVENT = f"""<title>The Paper Kites | Gigs</title>{MENU}<h1>The Paper Kites</h1>
<p>Friday, March 14, 2025 at 7:30 pm</p><p>Location: Alder Street Theatre</p><p>Tickets $25</p>"""
JOB = f"""<title>Gate Engineer | Jobs</title>{MENU}<h1>Gate Engineer</h1><p>Hull, UK · Full-time</p>
<p>You will keep the flood gate in order. The base pay range is £42,000 - £48,000 a year.</p>"""


def read(html, fields):
    return Extractor.for_fields(fields, wrappers=False).extract(html, "https://site.example/page")


def test_the_parts_of_an_address_are_cut_out_of_it():
    result = read(CONTACT, "street,city,postcode,phone,fax")
    expected = {"street": "1420 Quay Street", "city": "Portland", "postcode": "97205", "phone": "(503) 555-0142"}
    assert result.item == expected | {"fax": None}
    assert result.evidence["city"].text == "Portland"


def test_an_event():
    expected = {"name": "The Paper Kites", "date": "2025-03-14", "start_time": "19:30", "venue": "Alder Street Theatre"}
    assert read(EVENT, "name,date,start_time,venue").item == expected


def test_a_job_that_names_no_company_has_none():
    item = read(JOB, "title,company,employment_type,salary:money_range").item
    assert item == {"title": "Gate Engineer", "company": None, "employment_type": "Full-time", "salary": "42000-48000"}


@pytest.mark.parametrize("html", [EVENT.replace("Location: Alder Street Theatre", ""), f"{MENU}<h1>About us</h1>"])
def test_absent_fields_are_null(html):
    assert set(read(html, "postcode,venue,company,fax").item.values()) == {None}


def test_a_property_of_the_markup_is_found_under_another_name():
    markup = json_ld("Dentist", name="Harbour Dental", address={"addressLocality": "Salem"}, telephone="503 555 0142")
    result = read(f"{markup}<h1>Harbour Dental</h1>", "town,phone")
    assert result.item == {"town": "Salem", "phone": "503 555 0142"}
    assert result.evidence["town"].path == "json-ld[0].address.addressLocality"


@pytest.mark.parametrize("field", ["ingredients", "parts"])
def test_a_list_has_all_of_a_plain_lists_items(field):
    parts = ["2 eggs", "Salt", "100 g flour", "A knob of butter", "Milk"]
    html = (
        f"{MENU}<h1>Pancakes</h1><h2>{field.title()}</h2><ul><li>{'<li>'.join(parts)}</ul><p>Whisk it all, and fry.</p>"
    )
    Path("schema.toml").write_text(f"[fields.{field}]\nmany = true")
    assert Extractor.for_schema("schema.toml", wrappers=False).extract(html).item == {field: parts}


def test_windows_cover_the_text_but_for_the_inside_of_menus():
    menu = "".join(f"<li><a href='/{letter}'>Entry {letter}</a>" for letter in "abcdefghijklmnop")
    document = Document(Page.from_html(f"<h1>Title</h1><p>{'A long sentence. ' * 100}</p><nav>{menu}</nav><p>End"))
    windows = windows_of(layout_of(document))
    assert all(document.text.startswith(window.text, window.offset) and len(window.text) <= 450 for window in windows)
    text = " ".join(window.text for window in windows)
    assert (text.count("sentence."), "End" in text, "Entry h" in text) == (100, True, False)


def test_a_model_that_has_read_can_be_sent_to_a_worker():
    model = Extractor.for_fields("city", wrappers=False).model
    [first], [second] = (
        one.read([Document(Page.from_html(CONTACT))]) for one in (model, pickle.loads(pickle.dumps(model)))
    )
    assert first.item == second.item == {"city": "Portland"}
