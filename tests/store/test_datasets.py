import hashlib
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emodels_pipeline.config.settings import DatasetSettings, Settings, SourceSettings
from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.store import catalog
from emodels_pipeline.store.datasets import build_dataset
from emodels_pipeline.store.ingest import ingest
from emodels_pipeline.store.records import bucket_of
from emodels_pipeline.store.views import SPLITS, bucket_splits, needs_page_split
from tests.store.stores import add, crawl, row, sql, write_rows

SITES = [f"site{number}.test" for number in range(40)]


def pages_of(sites, count=2):
    return [row(f"https://{site}/{number}", name=f"Mug {site} {number}") for site in sites for number in range(count)]


def build(**options):
    return build_dataset("shop", DatasetSettings(item_classes=["shop"], **options))


def test_the_test_split_is_the_sites_whose_hash_is_a_multiple_of_five():
    add("one", pages_of(SITES))
    data = build()
    expected = {site for site in SITES if int(hashlib.sha256(site.encode()).hexdigest(), 16) % 5 == 0}
    assert data.distinct("test", "site") == expected
    assert all(data.counts.values())
    assert (data.known_sites_only, data.split_faults()) == (False, [])
    assert dict(sql("SELECT split, count(*) FROM splits WHERE dataset = 'shop' GROUP BY 1")) == data.counts


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=30), st.integers(0, 49), st.integers(0, 49))
def test_once_sites_are_enough_to_split_by_more_never_end_that(sites, validation, test):
    shares = (100 - validation - test, validation, test)
    by_page = [needs_page_split([bucket_of(site) for site in sites[: size + 1]], shares) for size in range(len(sites))]
    assert by_page == sorted(by_page, reverse=True)
    assert [bucket_splits(shares).count(split) for split in SPLITS] == list(shares)


@pytest.mark.parametrize("seed", range(3))
def test_a_site_never_changes_split_as_data_grows(seed):
    generator = random.Random(seed)
    seen, by_site = {}, False
    for step in range(6):
        add(f"step{step}", pages_of(generator.sample(SITES, 5), count=generator.randint(1, 3)))
        data = build()
        assert not (by_site and data.known_sites_only)
        if by_site := not data.known_sites_only:
            for split in SPLITS:
                assert all(seen.setdefault(site, split) == split for site in data.distinct(split, "site"))
    assert len(seen) > 10


def test_one_site_is_split_by_page_and_says_so():
    add("one", pages_of(["site0.test"], count=80))
    data = build()
    assert data.known_sites_only
    assert all(data.counts.values())
    assert "site0.test is in more than one split" in data.split_faults()
    assert build(split=(100, 0, 0)).counts == {"train": 80, "validation": 0, "test": 0}
    assert not build(split=(100, 0, 0)).known_sites_only


def test_a_version_depends_on_content_alone(repository, monkeypatch):
    rows = pages_of(SITES[:8])
    crawl(repository, "acme", rows)
    first = build().version
    crawl(repository, "acme", [line | {"html": line["html"] + "<script>token = 7</script>"} for line in rows[::-1]])
    assert build().version == first
    crawl(repository, "acme", [row(rows[0]["url"], price="9.99")])
    assert build().version != first
    monkeypatch.setenv("EMODELS_REPOSITORY", str(elsewhere := repository.with_name("it's [an]other=one")))
    crawl(elsewhere, "acme", rows[:5])
    crawl(elsewhere, "zenith", rows[5:])
    assert build().version == first
    assert len(list(build().pages("train"))) == build().counts["train"]


def test_pages_come_back_in_order_with_their_bodies_labels_and_spans():
    rows = pages_of(SITES[:5])
    add("one", rows[::-1])
    pages = build(split=(100, 0, 0)).pages("train")
    assert len(pages) == 10
    assert [(page.page.url, page.page.decode(), page.labels) for page in pages] == [tuple(r.values()) for r in rows]
    for page in pages:
        assert Document(page.page).markdown[slice(*page.spans["name"][0])] == page.labels["name"]


def test_spans_from_another_renderer_are_not_trusted(monkeypatch):
    add("one", pages_of(SITES[:1]))
    monkeypatch.setattr("emodels_pipeline.store.records.RENDERER_VERSION", 999)
    assert [page.spans for page in build(split=(100, 0, 0)).pages("train")] == [{}, {}]


def test_a_models_labels_count_only_if_asked_for_and_displace_nothing(tmp_path):
    def router(pages, routes):
        return ((LabelledPage(page, {"name": "Guess"}), "model") for page in pages)

    add("one", pages_of(SITES[:1]))
    source = SourceSettings(files=[write_rows("b.jsonl", pages_of(SITES[:2]))], routes=tmp_path, item_class="shop")
    ingest("guessed", source, Settings(), router)
    assert build(split=(100, 0, 0)).distinct("train", "labelled_by") == {"import"}
    assert build(split=(100, 0, 0), model_labels=True).counts["train"] == 6


def test_each_item_class_is_a_dataset_unless_the_settings_join_it(repository):
    for item_class in ("Book", "Film", "Job"):
        crawl(repository, "acme", [row("https://a.test/")], item_class)
    joined = Settings(datasets={"media": DatasetSettings(item_classes=["Book", "Film"])})
    assert list(catalog.all_datasets(Settings())) == ["Book", "Film", "Job"]
    assert sql("SELECT dataset, count(*) FROM splits GROUP BY 1 ORDER BY 1", joined) == [("Job", 1), ("media", 2)]
    with pytest.raises(UsageError, match=r"Unknown dataset 'Book'. Known: Job, media\."):
        catalog.dataset_settings("Book", joined)
    catalog.remember_dataset("media", joined, {"visible_only": True})
    assert catalog.dataset_settings("media", Settings()) == DatasetSettings(
        item_classes=["Book", "Film"], visible_only=True
    )


def test_an_empty_dataset_says_how_to_fill_it():
    with pytest.raises(EmodelsError, match=r"no records to train on.*emodels import"):
        build()


@pytest.mark.parametrize(("content", "message"), [({"format": 2}, "is in store format 2.*Upgrade"), ([], "is damaged")])
def test_a_newer_or_damaged_note_is_refused_by_name(content, message):
    (batch,) = add("one", pages_of(SITES[:1])).batches
    (batch.folder / "batch.json").write_text(json.dumps(content))
    with pytest.raises(EmodelsError, match=f"batch.json {message}"):
        build()


def test_a_dataset_gets_more_memory_only_if_it_needs_it(monkeypatch):
    add("one", pages_of(SITES))
    monkeypatch.setattr("emodels_pipeline.store.datasets._MEMORIES", ("1MB",))
    with pytest.raises(EmodelsError, match="The dataset shop cannot be built in 1MB of memory"):
        build()
    monkeypatch.setattr("emodels_pipeline.store.datasets._MEMORIES", ("1MB", "128MB"))
    assert sum(len(list(build().pages(split))) for split in SPLITS) == 2 * len(SITES)
