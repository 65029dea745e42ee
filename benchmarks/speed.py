"""The model's CPU time against its peers: `python -m benchmarks.speed [PART...]`.

The parts are `qa`, `article`, `fields` and `train`. `qa` uses the `articles` model that `benchmarks.accuracy` left, or
trains one. `fields` and `train` compare with the `emodels` command of an installed 0.2.0, named by `$EMODELS_RELEASE`.
"""

import compileall
import os
import random
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.harness import ROOT, corpus_path, corpus_rows, is_test_site, measure, print_table
from benchmarks.trials import Rows, Trial, documents
from emodels_pipeline.models.hub import load_transformer

PEER = "deepset/roberta-base-squad2"
PAGES = 10
FIELDS = "name,price,sku,brand,availability,color,material,weight,rating,category"

_OURS = [sys.executable, "-m", "emodels_pipeline"]
_TRAFILATURA = """
import pathlib, sys, trafilatura
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    trafilatura.extract(path.read_bytes(), output_format="json", with_metadata=True, include_comments=False)
"""


def _test_rows(corpus: str = "articles") -> Rows:
    return [row for row in corpus_rows(corpus) if is_test_site(row["site"])]


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _whole_page_reader() -> Callable[[str, str], None]:
    """Return a function that asks one question over every window of a text, in the peer's longest windows."""
    tokenizer, network = load_transformer(PEER, "AutoModelForQuestionAnswering")

    def ask(question: str, text: str) -> None:
        windows = tokenizer(
            question, text, truncation="only_second", max_length=512, stride=64, return_overflowing_tokens=True
        )
        with torch.inference_mode():
            for ids in windows["input_ids"]:
                network(torch.tensor([ids]))

    return ask


def against_qa() -> None:
    torch.set_num_threads(1)
    trial, test_rows = Trial("articles"), _test_rows()
    trial.train(corpus_path("articles"))
    rows = random.Random(0).sample(test_rows, PAGES)
    _, usage = trial.extract(rows, "--model", "trial", "--no-wrappers")
    model, ask = trial.model(), _whole_page_reader()
    model.read(documents([row for row in test_rows[:20] if row not in rows]))
    texts = [document.markdown for document in documents(rows)]
    ours = _cpu_seconds(lambda: [result.as_json() for result in model.read(documents(rows))])
    peer = _cpu_seconds(lambda: [ask(f"Which is the {field}?", text) for text in texts for field in model.fields])
    print_table(["CPU-seconds a page, ours", PEER, "Times faster"], [[ours / PAGES, peer / PAGES, round(peer / ours)]])
    print(f"Peak memory of `emodels extract`: {usage.peak_megabytes:.0f} MB")


def _cold_and_each(command: Callable[[Path], Sequence[object]], rows: Rows) -> tuple[float, float]:
    """Return the CPU time of a command on a folder of one page, at best of three, and that of each further page."""
    with TemporaryDirectory() as scratch:
        for number, row in enumerate(rows):
            for folder in (Path(scratch, name) for name in ("all", "one")[: 2 if number == 0 else 1]):
                folder.mkdir(exist_ok=True)
                (folder / f"{number}.html").write_bytes(row["body"])
        environment = os.environ | {"OMP_NUM_THREADS": "1", "EMODELS_REPOSITORY": f"{scratch}/repository"}
        with chdir(scratch):
            cold = min(measure(command(Path("one")), environment).cpu_seconds for _ in range(3))
            return cold, (measure(command(Path("all")), environment).cpu_seconds - cold) / (len(rows) - 1)


def _extract(program: Sequence[str], *options: str) -> Callable[[Path], Sequence[object]]:
    return lambda folder: [*program, "extract", folder, *options, "--no-wrappers", "--workers", 1, "-o", "out.jsonl"]


def article() -> None:
    # pip has compiled the peer's modules, but not those of an editable install.
    compileall.compile_dir(ROOT / "emodels_pipeline", quiet=1)
    table = []
    for corpus, rows in ((name, _test_rows(name)[:100]) for name in ("articles", "news", "stories")):
        ours = _cold_and_each(_extract(_OURS, "--page-type", "article"), rows)
        peer = _cold_and_each(lambda folder: [sys.executable, "-c", _TRAFILATURA, folder], rows)
        for name, own, other in zip(("a cold start to one item", "each further page"), ours, peer, strict=True):
            table.append([f"{corpus}, {name}", own, other, own / other])
    print_table(["CPU-seconds", "`--page-type article`", "trafilatura", "Ratio"], table)


def fields() -> None:
    rows = random.Random(0).sample(corpus_rows("shops"), 30)
    programs = (_OURS, [os.environ["EMODELS_RELEASE"]])
    ours, release = (_cold_and_each(_extract(program, "--fields", FIELDS), rows)[1] for program in programs)
    print_table(["Ten fields, CPU-seconds a page, ours", "0.2.0", "Times faster"], [[ours, release, release / ours]])


def train() -> None:
    seconds = []
    for program in (_OURS, [os.environ["EMODELS_RELEASE"]]):
        with TemporaryDirectory() as scratch, chdir(scratch):
            environment = os.environ | {"EMODELS_REPOSITORY": f"{scratch}/repository"}
            measure([*program, "import", corpus_path("articles"), "--dataset", "trial"], environment)
            seconds.append(measure([*program, "train", "trial"], environment).cpu_seconds)
    print_table(["`train`, CPU-seconds, ours", "0.2.0", "Times faster"], [[*seconds, seconds[1] / seconds[0]]])


PARTS = {"qa": against_qa, "article": article, "fields": fields, "train": train}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
