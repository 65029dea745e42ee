import os
from pathlib import Path

from emodels_pipeline.atomic import atomic_path


def test_all_is_on_the_disk_before_the_rename_and_the_new_name_after_it(tmp_path, monkeypatch):
    path, synced, sync = tmp_path / "new" / "folder", [], os.fsync

    def watch(descriptor):
        synced.append((os.fstat(descriptor).st_ino, path.exists()))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    with atomic_path(path) as draft:
        (draft / "inner").mkdir(parents=True)
        (draft / "inner" / "file").write_text("whole")
    before = {(Path(part).stat().st_ino, False) for part in (tmp_path, path, path / "inner", path / "inner" / "file")}
    assert set(synced) == before | {(path.parent.stat().st_ino, True)}
