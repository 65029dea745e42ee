from dataclasses import dataclass
from pathlib import Path

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse

from emodels_pipeline.datasets.utils import (
    DatasetFilename,
    ExtractDatasetFilename,
    Filename,
    WebsiteDatasetFilename,
    build_response_from_sample_data,
    save_sample_data_from_response,
)
from emodels_pipeline.errors import UsageError
from emodels_pipeline.scrapyutils import ExtractItemLoader
from emodels_pipeline.scrapyutils.saving import open_files


def write_items(item_class, files, records=4):
    for number in range(files):
        name = DatasetFilename.local_by_name(f"items/{item_class}/site-{number}")
        for index in range(records):
            indexes = {"name": [0, 2], "tel": [3, 4], "fax": None}
            name.append({"indexes": indexes, "markdown": f"{number:02} {index}\n"})


def test_a_filename_has_a_local_twin(repository):
    name = Filename("/far/away/notes.txt").local("shop")
    assert (name, name.basename) == (str(repository / "shop/notes.txt"), "notes.txt")
    with name.open("wt") as file:
        file.write("é")
    assert Path(name).read_bytes() == "é".encode()
    name.delete_local("shop")
    assert not Path(name).exists()


def test_records_are_appended_and_read_any_number_of_times(repository):
    @dataclass
    class Record:
        kind: str

    name = DatasetFilename.local_by_name("shop/all")
    name.append({"kind": "a"})
    name.append(Record("b"))
    assert name == str(repository / "shop/all.jl.gz")
    assert list(name) == list(name) == [next(name), next(name)] == [{"kind": "a"}, {"kind": "b"}]
    assert list(name.iter(kind="b")) == [{"kind": "b"}]


def test_a_cut_file_gives_its_whole_records(capsys):
    name = DatasetFilename("cut.jl.gz")
    for number in range(3):
        name.append({"n": number})
    Path(name).write_bytes(Path(name).read_bytes()[:-22])
    assert list(name) == [{"n": 0}, {"n": 1}]
    assert "cut.jl.gz is cut short after line 2" in capsys.readouterr().err


def test_a_missing_file_is_an_error():
    with pytest.raises(FileNotFoundError, match="There is no dataset none"):
        list(DatasetFilename("none.jl.gz"))


def test_files_are_shared_out_whole_and_the_same_way_each_time():
    write_items("Pot", 10)
    write_items("Lone", 1)
    first, second = (ExtractDatasetFilename.build_from_items(f"p/{name}", dataset_ratio=(0.6, 0.2)) for name in "ab")
    assert list(first) == list(second)
    assert first.count_samples_by_bucket() == {"Lone": {"train": 8}, "Pot": {"train": 48, "test": 16, "validation": 16}}
    assert len({(record["markdown"][:2], record["dataset_bucket"]) for record in first.iter(source="Pot")}) == 10
    assert next(first) == {
        "indexes": {"name": [0, 2], "tel": [3, 4]},
        "markdown": "00 0\n",
        "dataset_bucket": "train",
        "source": "Lone",
    }


def test_classes_a_cap_and_renaming():
    write_items("Pot", 2)
    write_items("Job", 2)
    dataset = ExtractDatasetFilename.build_from_items("p/a", classes=("Pot",), max_samples_per_source=3)
    assert dataset.count_samples_by_bucket() == {"Pot": {"train": 6, "test": 6}}
    renamed = dataset.convert_attributes("p/b", {"Pot": {"tel": "phone"}})
    assert renamed.count_samples_by_attribute() == {"Pot": {"name": 6, "phone": 6}}


def test_a_cap_takes_the_sample_of_0_2_0_even_where_items_share_a_page():
    items = DatasetFilename.local_by_name("items/Pot/shop")
    for number in range(20):
        items.append({"markdown": "a" * 30 if number < 10 else "b" * 30, "indexes": {"name": [number, number + 1]}})
    dataset = ExtractDatasetFilename.build_from_items("p/a", max_samples_per_source=5)
    assert [record["indexes"]["name"][0] for record in dataset] == [2, 4, 7, 9, 17]


def test_what_a_loader_saved_can_be_read_at_once_and_a_recrawl_joins_its_site(monkeypatch):
    monkeypatch.setenv("EMODELS_SAVE_EXTRACT_ITEMS", "1")
    for site in "aab":
        open_files.land()
        url = f"https://{site}.com/"
        response = HtmlResponse(url, body=f"<h1>{site}</h1>", encoding="utf-8", request=Request(url))
        loader = ExtractItemLoader({}, response=response).add_css("name", "h1::text")
        loader.load_item()
    assert next(DatasetFilename(loader.savefile))["indexes"] == {"name": [2, 3]}
    records = list(ExtractDatasetFilename.build_from_items("p/a", dataset_ratio=(0.4, 0.3)))
    assert len(records) == 3
    assert len({(record["markdown"], record["dataset_bucket"]) for record in records}) == 2


def test_building_says_what_is_wrong():
    build = ExtractDatasetFilename.build_from_items
    with pytest.raises(ValueError, match="has no item files"):
        build("p/a")
    write_items("Pot", 1)
    with pytest.raises(UsageError, match=r"Unknown item class 'Pan'\. Known: Pot"):
        build("p/a", classes=["Pan"])
    with pytest.raises(ValueError, match="add up to at most 1"):
        build("p/a", dataset_ratio=(70, 30))
    build("p/a")
    with pytest.raises(ValueError, match="exists already"):
        build("p/a")


def test_a_page_is_stored_and_restored():
    response = HtmlResponse("https://s.test/", status=203, body="<meta charset=cp1251><p>Чай".encode("cp1251"))
    save_sample_data_from_response(response, "pages.jl.gz")
    restored = build_response_from_sample_data(next(WebsiteDatasetFilename("pages.jl.gz")))
    assert (restored.url, restored.status, restored.markdown) == ("https://s.test/", 203, "Чай\n")
