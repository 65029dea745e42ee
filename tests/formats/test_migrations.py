import json
import os
import shutil
from datetime import timedelta
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from emodels_pipeline import Extractor, atomic
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models import registry
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.store.batches import stored_batches
from emodels_pipeline.store.migrations import migrate, migrated_repository
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.target_pages import stored_readings
from tests.formats.releases import RELEASES, restore, view
from tests.store.stores import add, files_in, row, sql


class Killed(BaseException):
    pass


def add_later_crawl(repository):
    """Give the target of release 0.1.0 a second crawl, which saw two items: one as it was, and one changed."""
    (first,) = repository.glob("extracted/new/2*")
    second = shutil.copytree(first, first.with_name("20261226T155047918019"))
    table = pq.read_table(first / "items.parquet")
    rows = [row | {"extracted_at": row["extracted_at"] + timedelta(days=1)} for row in table.to_pylist()[:2]]
    rows[1]["item"] = '{"name": "Changed"}'
    pq.write_table(pa.Table.from_pylist(rows, table.schema), second / "items.parquet")
    manifest = second / "extraction.json"
    manifest.write_text(manifest.read_text().replace("2026-12-25", "2026-12-26"))


def target_state():
    return view("items"), view("history"), [(each.page, each.result.item) for each in stored_readings("new")]


def test_the_crawls_of_the_first_release_become_a_table_with_a_history(repository):
    restore("0.1.0")
    add_later_crawl(repository)
    assert sql("SELECT count(*), count(*) FILTER (item->>'name' = 'Changed') FROM items") == [(14, 1)]
    assert sql("SELECT (SELECT count(*) FROM history), (SELECT count(*) FROM changes)") == [(15, 0)]


def test_a_migration_that_is_killed_after_any_write_is_finished_by_the_next(tmp_path, monkeypatch):
    def use_a_copy(name):
        monkeypatch.setenv("EMODELS_REPOSITORY", str(tmp_path / name))
        add_later_crawl(copy := shutil.copytree(RELEASES / "0.1.0" / "repository", tmp_path / name))
        return copy

    def rename_and_die(draft, path, rename=atomic.rename):
        rename(draft, path)
        if next(writes) == last:
            raise Killed

    use_a_copy("undisturbed")
    expected = target_state()
    for last in count():
        copy, writes = use_a_copy(str(last)), count()
        with monkeypatch.context() as patch:
            patch.setattr(atomic, "rename", rename_and_die)
            try:
                migrate(copy)
            except Killed:
                pass
            else:
                break
        assert target_state() == expected, last
    assert last > 8


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_migrating_again_changes_nothing(repository, release):
    restore(release)
    migrate(repository)
    before = files_in(repository)
    (repository / "migrations.json").unlink()
    migrate(repository)
    assert files_in(repository) == before


def test_reading_makes_no_repository(repository):
    assert migrated_repository() == repository
    assert not repository.exists()


def test_a_repository_that_a_later_release_has_changed_is_refused(repository):
    repository.mkdir()
    (repository / "migrations.json").write_text('{"format": 1, "steps": ["step_99_later"]}')
    with pytest.raises(EmodelsError, match=r"A later release has changed .*step_99_later.*Upgrade"):
        view("items")


def test_an_old_folder_that_is_copied_in_later_is_named(repository):
    repository.mkdir()
    migrated_repository()
    shutil.copytree(RELEASES / "0.1.0/repository/extracted", repository / "extracted")
    with pytest.raises(EmodelsError, match=r"An earlier release wrote .*extraction\.json.*remove migrations\.json"):
        view("items")


def test_an_import_of_the_first_release_is_known_by_its_content(repository):
    (batch,) = add("one", [row("http://a.test/")]).batches
    stat = Path(batch.input).stat()
    timed = digest_of([(batch.input, [("one.jsonl", stat.st_size, stat.st_mtime_ns)])], ("shop", None, None))[:16]
    old = batch.model_copy(update={"name": f"{timed}-as_rendered_then"})
    batch.folder.rename(old.folder)
    old.save()
    (repository / "migrations.json").unlink()
    migrate(repository)
    os.utime(batch.input, (0, 0))
    assert add("one", [row("http://a.test/")]).added == []
    assert len(stored_batches()) == 1


def test_a_model_of_the_first_release_is_trained_again_and_keeps_its_place(repository, capsys):
    restore("0.1.0")
    folder, labelled = repository / "models/shop/1", NEW_SHOP.pages(20)[-1]
    old_files = {path.name: content for path, content in files_in(folder).items()}
    export = {"format": 1, "dataset": "shop", "version": 1, "run_id": registry.find_champion("shop").run_id}
    Path(shutil.copytree(folder, "exported"), "export.json").write_text(json.dumps(export))

    for model in ("./exported", "shop"):
        item = Extractor.load(model, wrappers=False).extract(labelled.page).item
        assert (item["name"], item["price"]) == (labelled.labels["name"], labelled.labels["price"])
    assert capsys.readouterr().err.count("Training it again") == 1
    assert (registry.champions(), registry.model_versions("shop")) == ({"shop": 1}, [1])
    assert Extractor.load("shop").extract(labelled.page).as_json()["evidence"]["sku"]["by"] == "wrapper"
    assert {path.name: content for path, content in files_in(folder.with_suffix(".format1")).items()} == old_files


def test_an_old_model_without_its_dataset_says_what_to_do(repository):
    shutil.copytree(RELEASES / "0.1.0" / "tuned", repository)
    with pytest.raises(EmodelsError, match=r"must be trained again, so restore .*datasets/tuned/.*version\.json"):
        Extractor.load("tuned")
    with pytest.raises(EmodelsError, match="Run `emodels export` again"):
        Extractor.load(shutil.copytree(repository / "models/tuned/1", "./exported"))
