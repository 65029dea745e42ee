"""Training and scoring a model through the commands that a user runs."""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import ROOT, Usage, emodels, referee, score_module
from emodels_pipeline.document import Document, Page
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.registry import champion_folder

Rows = Sequence[dict[str, Any]]

RUNS = ROOT / ".peers" / "runs"
PARTS: dict[str, dict[str, Any]] = {
    "Ranker alone": {"tagger_mode": "none", "vote": False},
    "With the tagger": {"tagger_mode": "tuned", "vote": False},
    "With the vote": {"tagger_mode": "tuned", "vote": True},
}


def documents(rows: Rows) -> list[Document]:
    return [Document(Page(row["url"], row["body"], site=row["site"])) for row in rows]


def write_rows(rows: Rows, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(rows)), path)
    return path


@dataclass(frozen=True)
class Trial:
    """A repository of its own, with one dataset. It is kept, so that other benchmarks can use its model."""

    name: str

    @property
    def folder(self) -> Path:
        return RUNS / self.name

    def train(self, corpus: Path, *options: str, settings: str = "") -> Usage | None:
        """Import a corpus and train on it, unless that was done before."""
        if any(self.folder.glob("repository/models/trial/champion.json")):
            return None
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        (self.folder / "emodels.toml").write_text(f"[datasets.trial]\n{settings}")
        self._run("import", corpus, "--dataset", "trial")
        return self._run("train", "trial", *options)

    def extract(self, rows: Rows, *options: str) -> tuple[list[dict[str, Any]], Usage]:
        output = self.folder / "out.jsonl"
        usage = self._run("extract", write_rows(rows, self.folder / "pages.parquet"), *options, "-o", output)
        return [json.loads(line) for line in output.read_bytes().splitlines()], usage

    def score(self, rows: Rows, lines: Rows) -> dict[str, float]:
        """Return the referee's F1 for each field."""
        predictions = self.folder / "scored.jsonl"
        corpus = write_rows([row | {"body": b""} for row in rows], self.folder / "scored.parquet")
        predictions.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return referee(corpus, predictions)

    def model(self) -> Model:
        os.environ["EMODELS_REPOSITORY"] = str(self.folder / "repository")
        return Model.load(champion_folder("trial"))

    def measure(self, model: Model, rows: Rows, **options: Any) -> tuple[dict[str, float], float]:
        """Return a way of reading's F1 for each field, and its CPU-milliseconds a page."""
        started = time.process_time()
        lines = [result.as_json() for result in model.read(documents(rows), **options)]
        return self.score(rows, lines), 1000 * (time.process_time() - started) / len(rows)

    def _run(self, *arguments: object) -> Usage:
        self.folder.mkdir(parents=True, exist_ok=True)
        with chdir(self.folder):
            return emodels(*arguments, repository=self.folder / "repository")


def confident_values(rows: Rows, lines: Rows) -> list[bool]:
    """Tell, of each value that was given a confidence of 0.9 or more, whether it is right."""
    outcomes = []
    for row, line in zip(rows, lines, strict=True):
        accepted = json.loads(row.get("accept") or "{}")
        for field, label in json.loads(row["labels"]).items():
            if proof := line.get("evidence", {}).get(field):
                value = line["item"][field]
                pairs = zip(value, proof, strict=True) if isinstance(proof, list) else [(value, proof)]
                sure = [value for value, evidence in pairs if evidence["confidence"] >= 0.9]
                answer = sure if isinstance(proof, list) else next(iter(sure), None)
                right, given, _ = score_module().counts(field, label, accepted.get(field, []), answer)
                outcomes += [True] * right + [False] * (given - right)
    return outcomes
