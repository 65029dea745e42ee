import os
import signal
import subprocess
import sys

import pytest

from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.atomic import atomic_path, clear_scratch, write_text
from emodels_pipeline.store.item_files import ItemFileWriter, landed_files, read_item_file
from tests.store.stores import land, row

DIE_WRITING = """
import os, pathlib
from emodels_pipeline.atomic import atomic_path
with atomic_path(pathlib.Path("out/items.jsonl")) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""
DIE_CREATING_A_TABLE = """
import os, sqlalchemy
from emodels_pipeline.assets.instance import open_instance

@sqlalchemy.event.listens_for(sqlalchemy.Table, "before_create")
def die(table, *_, **__):
    if table.name == "dynamic_partitions":
        os.kill(os.getpid(), 9)

with open_instance():
    pass
"""


def test_dagster_works_after_a_kill_while_its_databases_were_created(repository):
    assert subprocess.run([sys.executable, "-c", DIE_CREATING_A_TABLE], check=False).returncode == -signal.SIGKILL
    with open_instance() as instance:
        assert instance.get_dynamic_partitions("source") == []


def test_the_next_writer_in_any_folder_clears_a_killed_ones_draft(tmp_path):
    assert subprocess.run([sys.executable, "-c", DIE_WRITING], check=False).returncode == -signal.SIGKILL
    assert {path.name[0] for path in (tmp_path / "out").iterdir()} == {"."}
    write_text(tmp_path / "out" / "other.jsonl", "whole")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["other.jsonl"]


def test_a_living_writers_draft_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "a") as draft:
        draft.write_text("first")
        clear_scratch(tmp_path)
        write_text(tmp_path / "a", "second")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "first")]


@pytest.mark.parametrize(("lost_bytes", "kept"), [(0, 3), (1, 2), (20, 2), (10**6, 0)])
def test_the_whole_items_of_a_killed_crawl_land_with_the_next(repository, lost_bytes, kept):
    path = land(repository, "killed", [row(f"http://a.test/{number}") for number in range(3)])
    os.truncate(path, max(path.stat().st_size - lost_bytes, 0))
    path.rename(path.with_name(f".{path.name}.part"))
    land(repository, "next", [row("http://b.test/")])
    sources = [item.source for path in landed_files() for item in read_item_file(path)]
    assert (sources, list(path.parent.glob(".*"))) == (["killed"] * kept + ["next"], [])


def test_a_running_crawls_file_is_left_alone(repository):
    running = ItemFileWriter(repository / "items" / "shop", "running")
    land(repository, "next", [row("http://b.test/")])
    assert running.path.with_name(".running.jl.gz.part").exists()
    running.land()
