import gzip
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from emodels_pipeline.apps.prune import parse_age, prune
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.config.times import parse_time
from emodels_pipeline.crawling.erase import erase
from emodels_pipeline.crawling.monitoring.alerts import failure_alert, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Health, Problem, Subject, problems
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import tracker
from emodels_pipeline.store.batches import BatchWriter
from emodels_pipeline.store.bodies import Bodies
from emodels_pipeline.store.catalog import dataset_settings, forget
from emodels_pipeline.store.datasets import build_dataset, stored_versions
from emodels_pipeline.store.formats import open_parquet
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.targets import PageMark, save_page_marks
from tests.formats.releases import RELEASES, restore
from tests.store.stores import add, crawl, files_in, land, row, sql

A, B, C = "https://a.test/1", "https://www.b.test/1", "https://c.test/1"
NOW, MONTH = timedelta(0), timedelta(days=30)
RECORDS = "SELECT source, url, labels, markdown FROM records ORDER BY ALL"


def holders(repository, text):
    """Name the files that hold a text, however compressed."""

    def unpacked(path, content):
        if path.suffix == ".parquet":
            return repr(open_parquet(path).read().to_pylist()).encode()
        return gzip.decompress(content) if path.suffix == ".gz" else content

    return [path.name for path, content in files_in(repository).items() if text.encode() in unpacked(path, content)]


def build():
    return build_dataset("shop", dataset_settings("shop", Settings()).model_copy(update={"split": (100, 0, 0)}))


def note_model(number, data, run_id=""):
    facts = {"dataset_version": data.version, "recipe": "", "settings": {}, "run_id": run_id}
    model = registry.ModelVersion(dataset="shop", version=number, **facts)
    model.save()
    return model


def old_crawl(repository, day, rows):
    os.utime(land(repository, "acme", rows), (0, parse_time(day).timestamp()))
    crawl(repository, "acme", [])


def test_pruning_deletes_what_was_replaced_long_ago_and_changes_no_result(repository):
    old_crawl(repository, "2020-01-01", [row(A, name="First"), row(B, name="Gone since")])
    old_crawl(repository, "2020-02-01", [row(A, name="Second")])
    crawl(repository, "acme", [row(A, name="Third")])
    records, files = sql(RECORDS), files_in(repository)

    planned = prune(Settings(), MONTH, dry_run=True)
    assert files_in(repository) == files
    done = prune(Settings(), MONTH)
    assert planned.counts == done.counts == {"records": 1, "item files": 1, "page bodies": 1}
    assert (sql(RECORDS), holders(repository, "First"), waiting_files(Settings())) == (records, [], {})
    assert str(prune(Settings(), MONTH)) == "There is nothing to delete."

    forget("acme", Settings(), parse_time("2021-01-01"))
    assert sql("SELECT value FROM fields WHERE field = 'name' ORDER BY 1") == [("Gone since",), ("Second",)]
    prune(Settings(), MONTH)
    assert forget("acme", Settings(), undo=True) == 1


def test_pruning_keeps_the_models_in_use_with_their_data(repository):
    models = []
    with tracker() as mlflow:
        mlflow.client.create_registered_model("shop")
        for number in range(1, 6):
            crawl(repository, "acme", [row(A, name=f"Edition {number}")])
            run_id = mlflow.start_run("shop", {})
            mlflow.client.create_model_version("shop", "model", run_id)
            models.append(note_model(number, build(), run_id))
        registry.set_champion(models[1])
        mlflow.client.set_registered_model_alias("shop", "staging", "3")
        assert prune(Settings(), MONTH).counts == {}
        prune(Settings(), NOW)
        assert sorted(twin.version for twin in mlflow.registered("shop").values()) == [2, 3, 5]
    assert registry.model_versions("shop") == [2, 3, 5]
    names = {page.labels["name"] for version in stored_versions() for page in version.pages("train")}
    assert (names, holders(repository, "Edition 4")) == ({"Edition 2", "Edition 3", "Edition 5"}, [])


def test_a_reader_finds_a_body_that_pruning_has_moved(repository):
    crawl(repository, "acme", [row(A, name="Old"), row(B, name="Kept")])
    crawl(repository, "acme", [row(A, name="New")])
    ((body_hash,),) = sql("SELECT body_hash FROM records WHERE url LIKE '%b.test%'")
    bodies = Bodies()
    bodies.refresh()
    bodies._open.cache_clear()
    prune(Settings(), NOW)
    assert b"Kept" in bodies[body_hash]


def test_pruning_clears_what_killed_writers_have_left(repository):
    (draft := repository / "wrappers" / "shop" / ".emodels-0.tmp").mkdir(parents=True)
    (artifacts := repository / "mlflow" / "artifacts" / "shop" / "run" / "artifacts").mkdir(parents=True)
    for name in (".artifact.uploading.old", ".artifact.uploading.now", "report.html"):
        (artifacts / name).write_text("<html>")
        if not name.endswith("now"):
            os.utime(artifacts / name, (0, 0))
    prune(Settings(), NOW)
    assert {path.name for path in artifacts.iterdir()} == {".artifact.uploading.now", "report.html"}
    assert not draft.exists()


def test_pruning_waits_for_a_batch_that_is_being_written(repository):
    add("one", [row(A)])
    pruning = threading.Thread(target=prune, args=(Settings(), NOW))

    def entries():
        pruning.start()
        pruning.join(1)
        assert pruning.is_alive()
        yield from ()

    BatchWriter("two").write("a.jsonl", "0", entries())
    pruning.join()


@pytest.mark.parametrize(("text", "hours"), [("30", 720), ("12h", 12), ("2 Weeks", 336), ("1.5d", 36), ("1mo", 720)])
def test_an_age_may_be_normalised_in_several_ways(text, hours):
    assert parse_age(text) == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["6m", "-1d", "soon", "3 dozen"])
def test_an_unclear_age_is_refused(text):
    with pytest.raises(UsageError, match="is not an age"):
        parse_age(text)


def test_erasing_a_source_leaves_no_trace_and_names_its_models(repository):
    add("other", [row(B, name="Public"), row(C, name="Shared")])
    note_model(1, build())
    crawl(repository, "acme", [row(A, name="Secret"), row(C, name="Shared")])
    registry.set_champion(model := note_model(2, build()))
    model.report.parent.mkdir(parents=True)
    model.report.write_text("Secret")
    land(repository, "acme", [row(A, name="Secret, not yet ingested")])

    assert "learned from them: shop, version 2 (the champion). " in str(erase("acme", Settings()))
    assert (holders(repository, "Secret"), holders(repository, "a.test")) == ([], [])
    assert sql("SELECT source, value FROM fields WHERE field = 'name' ORDER BY 2") == [
        ("other", "Public"),
        ("other", "Shared"),
    ]
    assert [(len(version.pages("train")), len(list(version.pages("train")))) for version in stored_versions()] == [
        (2, 2)
    ] * 2

    crawl(repository, "acme", [row(A, name="Secret"), row(C, name="Shared")])
    assert len(list(build().pages("train"))) == 3


@pytest.mark.parametrize("name", ["b.test", "www.b.test", B])
def test_erasing_a_site_keeps_the_rest_of_each_crawl(repository, name):
    crawl(repository, "acme", [row(B, name="Secret"), row(A, name="Public")])
    add("sheet", [row(B, name="Secret too"), row(C)])
    note_model(1, build())
    forget("acme", Settings())

    assert [model.version for model in erase(name, Settings()).models] == [1]
    assert (holders(repository, "Secret"), holders(repository, "b.test"), waiting_files(Settings())) == ([], [], {})
    assert "acme.jl.gz" in holders(repository, "Public")
    assert add("sheet", [row(B, name="Secret too"), row(C)]).new == 0
    assert forget("acme", Settings(), undo=True) == 1
    assert sql("SELECT url FROM records ORDER BY 1") == [(A,), (C,)]


def test_erasing_a_targets_site_takes_its_pages_items_and_wrappers(repository):
    shutil.copytree(RELEASES / "0.1.0" / "repository", repository)
    erase("copper-kettle.example", Settings())
    assert (holders(repository, "copper-kettle"), list(Path(repository).rglob("copper-kettle*"))) == ([], [])


@pytest.mark.parametrize(
    "name",
    [
        "blog.example.com",
        "www.example.com",
        "https://shop.example.com/a",
        "shop.example.com/a/",
        "https://shop.example.com:8080",
    ],
)
def test_a_part_of_a_site_is_not_erased_with_the_rest(repository, name):
    add(
        "one",
        [row(f"https://{place}") for place in ("blog.example.com/1", "shop.example.com/a", "shop.example.com/ab")],
    )
    before = sql(RECORDS)
    with pytest.raises(
        UsageError, match=r"part of the site example\.com.*Nothing was erased.*--site example\.com --erase"
    ):
        erase(name, Settings())
    assert sql(RECORDS) == before
    erase("example.com", Settings())
    assert sql(RECORDS) == []


def leave_reports(kind, name, why):
    problem = Problem(of=name, what="crawl run", why=why)
    Health(problems=[problem]).write(Subject(kind, name).path)
    failure_alert(name, datetime.now(UTC), problem).save()


def test_erasing_a_site_takes_it_out_of_alerts_statuses_and_caches(repository):
    restore("0.2.0")
    leave_reports("targets", "new", "The price was Secret.")
    leave_reports("sources", "spider", "http://copper-kettle.example/1 is Secret\nhttp://not-copper-kettle.test/ too")
    leave_reports("sources", "labelled", "http://my-copper-kettle.example/ failed.")
    save_page_marks("mixed", {"http://copper-kettle.example/Secret": PageMark(True, [1])})
    (cached := repository / "commoncrawl/v1/ab/abc").parent.mkdir(parents=True)
    cached.write_bytes(gzip.compress(b"WARC-Target-URI: http://www.copper-kettle.example/ Secret"))
    erase("copper-kettle.example", Settings())
    assert (holders(repository, "Secret"), holders(repository, "/copper-kettle.example"), cached.exists()) == (
        [],
        [],
        False,
    )
    assert [alert.text.splitlines()[-1] for alert in waiting_alerts()] == [
        "http://not-copper-kettle.test/ too",
        "http://my-copper-kettle.example/ failed.",
    ]
    assert [problem.of for problem in problems()] == ["labelled", "spider"]


def test_erasing_a_source_takes_its_alerts_and_its_status(repository):
    add("one", [row(A)])
    leave_reports("sources", "one", "Secret")
    erase("one", Settings())
    assert holders(repository, "Secret") == []


def test_erasing_an_unknown_name_lists_the_sources():
    add("one", [row("https://example.com/")])
    leave_reports("sources", "one", "https://example.com/ sent a com.")
    with pytest.raises(UsageError, match=r"source or a site 'com'\. The sources are: one\."):
        erase("com", Settings())
    assert waiting_alerts()[0].text.endswith("a com.")
