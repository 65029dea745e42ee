"""Trials that disturb the first command on a repository of release 0.1.0, which migrates it and trains its model."""

import random
import shutil

from tests.faults.trials import assert_no_drafts, assert_stopped_cleanly, inside, state
from tests.faults.victims import Moment, run, succeed
from tests.formats.releases import RELEASES
from tests.store.stores import files_in, sql

_RELEASE = RELEASES / "0.1.0"
_COMMAND = ("extract", _RELEASE / "taught.jsonl.gz", "--model=shop", "--workers=1", "-o", "items.jsonl")
# Each kind of work, and the parts of the repository in which it shows.
UPGRADES = {"migration": ("extracted", "records", "migrations.json"), "retraining": ("models",)}


class Upgrade:
    def __init__(self, folder):
        self._folder = folder
        home = self._old_project("undisturbed")
        self._changes = succeed(home, *_COMMAND).changes
        self._expected = _state(home)

    def _old_project(self, name):
        return shutil.copytree(_RELEASE / "repository", self._folder / name / "repository").parent

    def trial(self, work, fault, seed):
        """Disturb the command and run it again. Return whether the fault stopped it, which a late one may not."""
        home, area = self._old_project(f"{work}-{fault}-{seed}"), UPGRADES[work][seed % len(UPGRADES[work])]
        moment = Moment(area, random.Random(f"{work} {seed}").randint(1, self._changes[area]))
        outcome = run(home, *_COMMAND, fault=fault, moment=moment)
        assert_stopped_cleanly(outcome, fault)
        succeed(home, *_COMMAND)
        assert _state(home) == self._expected, moment
        assert_no_drafts(home / "repository")
        return bool(outcome.status)


def _state(home):
    with inside(home) as repository:
        history = sql("SELECT url, item FROM history ORDER BY ALL")
    old_model = {path.name: content for path, content in files_in(repository / "models/shop/1.format1").items()}
    assert old_model == {path.name: path.read_bytes() for path in (_RELEASE / "repository/models/shop/1").iterdir()}
    return state(home), history, (home / "items.jsonl").read_text()
