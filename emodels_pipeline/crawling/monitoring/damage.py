"""Stored files that have been damaged, as by a copy that was cut short."""

from collections.abc import Iterator

from emodels_pipeline.crawling.monitoring.health import Problem
from emodels_pipeline.store import extracted
from emodels_pipeline.store.batches import RECORDS_FILE, batch_folders
from emodels_pipeline.store.bodies import body_files
from emodels_pipeline.store.formats import is_whole

_RESTORE = "Restore it from a backup."
_ADVICE = {
    extracted.ITEMS_FILE: "Its rows are rebuilt from the history, and the target's next crawl writes it again.",
    RECORDS_FILE: "Restore it from a backup, or remove its whole folder.",
}


def damaged_files() -> Iterator[Problem]:
    """Of a target, only the last crawl is looked at, so that this stays quick. A query warns of the others."""
    owners = {folder / RECORDS_FILE: folder.parent.name for folder in batch_folders()}
    for target in sorted(extracted.target_folder("").glob("*/")):
        for folder in extracted.reading_folders(target.name)[-1:]:
            files = extracted.ITEMS_FILE, extracted.HISTORY_FILE, extracted.CHANGES_FILE
            owners |= {folder / file: target.name for file in files}
    for path, owner in (owners | dict.fromkeys(body_files(), "bodies")).items():
        if not is_whole(path):
            why = f"{path} is damaged or missing. {_ADVICE.get(path.name, _RESTORE)}"
            yield Problem(of=owner, what="stored file", why=why)
