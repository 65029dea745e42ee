"""Record what an installed release stores: `python -m tests.formats.record PATH/TO/emodels`.

It tells one project's story through that release's commands, on generated shops. Never change what is recorded.
"""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops
from emodels_pipeline.wrappers import KINDS
from tests.formats.releases import RELEASES, VIEWS, unpacked, view_sql
from tests.wrappers.pages import product

_SETTINGS = """\
[sources.spider]
spider = "emodels_pipeline.spiders.demo.spiders.Northwind"
item_class = "shop"

[datasets.shop]
encoder = "encoder"
base_model = "reader"
reader_steps = 3
split = [90, 0, 10]

[targets.new]
url = "http://copper-kettle.example/"
model = "shop"
"""
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Dagster's and MLflow's formats are theirs to keep, and nothing reads a report or a log again.
_LEFT_OUT = shutil.ignore_patterns("dagster", "mlflow", "locks", "cache", ".*", "*.log", "version-*.html")
_KEPT = (
    "repository",
    "exported",
    "encoder",
    "reader",
    "wrappers",
    "emodels.toml",
    "unseen.jsonl.gz",
    "offers.jsonl.gz",
)
_PRODUCTS = 14


class Installed:
    def __init__(self, command):
        self._command = command

    def __call__(self, *arguments):
        environment = os.environ | {"EMODELS_REPOSITORY": str(Path("repository").absolute())}
        command = [self._command, *map(str, arguments)]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments).splitlines()]


def write_pages(path, pages):
    rows = (json.dumps({"url": p.page.url, "html": p.page.decode(), "labels": p.labels}) + "\n" for p in pages)
    Path(path).write_bytes(gzip.compress("".join(rows).encode(), mtime=0))
    return path


def write_networks(pages):
    """Write an encoder and a reader with narrow, untrained layers, and a vocabulary from the pages."""
    import tokenizers
    import transformers

    pieces = tokenizers.BertWordPieceTokenizer()
    pieces.train_from_iterator((p.page.decode() for p in pages), 600, special_tokens=_SPECIAL, show_progress=False)
    tokenizer = transformers.BertTokenizer(vocab=pieces.get_vocab())
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    # Wide random weights give the reader opinions that are strong enough to show in the confidences.
    config = transformers.BertConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes)
    transformers.set_seed(0)
    for folder, network in (("encoder", transformers.BertModel), ("reader", transformers.BertForQuestionAnswering)):
        network(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def train(emodels, server):
    pages = [page for shop in SHOPS for page in shop.pages(3)]
    write_networks(pages)
    server.publish(next(shop for shop in SHOPS if shop.site == "northwind.example"), 4)
    emodels("import", write_pages("first.jsonl.gz", pages[:3]), "--dataset", "shop", "--source", "first")
    emodels("forget", "first")
    emodels("import", write_pages("labelled.jsonl.gz", pages), "--dataset", "shop")
    emodels("crawl", "spider")
    emodels("train", "shop")


def watch(emodels, server):
    """Crawl a shop twice. In between, one item comes, one goes, and one has a new name; then a person corrects."""
    server.publish(NEW_SHOP, _PRODUCTS)
    emodels("crawl", "new")
    emodels("crawl", NEW_SHOP.url, "--records", "--max-pages", 2)
    server.publish(NEW_SHOP, _PRODUCTS + 1)
    files, pages = server.sites[NEW_SHOP.site], NEW_SHOP.pages(_PRODUCTS)
    gone, renamed = ("/" + page.page.url.removeprefix(NEW_SHOP.url) for page in pages[:2])
    del files[gone]
    files[renamed] = files[renamed].replace(pages[1].labels["name"], "Renamed Copper Kettle")
    emodels("crawl", "new")
    for field, value in (("brand", NEW_SHOP.title), ("sku", "")):
        Path("corrected.csv").write_text(f"url,{field}\n{pages[2].page.url},{value}\n")
        emodels("correct", "new", "corrected.csv")
    emodels("correct", "new", "--undo")


def offer(seed):
    """Return a page with text, a number, a date, a link, a list and records, and its labels."""
    html, labels = product(seed)
    day, path = random.Random(seed).randint(13, 28), f"/maker/{seed * 37}"
    more = f'<p>Since <i class="day">{day} May 2021</i></p><a class="maker" href="{path}">Maker</a><footer>'
    labels |= {"day": f"2021-05-{day}", "maker": f"https://shop.example{path}"}
    return LabelledPage(Page.from_html(html.replace("<footer>", more), f"https://shop.example/{seed}"), labels)


def learn_wrappers(emodels):
    examples = write_pages("examples.jsonl.gz", map(offer, range(3)))
    for kind in KINDS:
        emodels("wrapper", "learn", examples, "--kind", kind, "-o", f"wrappers/{kind}.json")


def outputs(emodels):
    unseen = write_pages("unseen.jsonl.gz", [p for shop in (*SHOPS, REDESIGNED_SHOP) for p in shop.pages(6)[3:]])
    offers = write_pages("offers.jsonl.gz", map(offer, range(3, 6)))
    return {
        "views": {name: emodels.lines("query", view_sql(name), "--format", "jsonl") for name in VIEWS},
        "model": emodels.lines("extract", unseen, "--workers", 1, "--model", "shop", "--no-wrappers"),
        "wrappers": {kind: emodels.lines("extract", offers, "--wrapper", f"wrappers/{kind}.json") for kind in KINDS},
    }


def record(command):
    emodels = Installed(command)
    release = RELEASES / emodels("--version").split()[-1]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), serve_shops() as server:
        Path("scrapy.cfg").write_text("[settings]\n")
        Path("emodels.toml").write_text(f'{_SETTINGS}[fetch]\nproxy = "{server.proxy}"\n')
        train(emodels, server)
        watch(emodels, server)
        learn_wrappers(emodels)
        emodels("export", "shop", "-o", "exported")
        Path("emodels.toml").write_text(_SETTINGS)
        given = outputs(emodels)
        release.mkdir()
        for path in map(Path, _KEPT):
            shutil.copytree(path, release / path, ignore=_LEFT_OUT) if path.is_dir() else shutil.copy(path, release)
    (release / "outputs.json.gz").write_bytes(gzip.compress(json.dumps(given).encode(), mtime=0))
    # Manifests name the files that were read.
    for manifest in release.rglob("*.json"):
        manifest.write_text(manifest.read_text().replace(f"{scratch}/", ""))
    assert [path for path in release.rglob("*") if path.is_file() and scratch.encode() in unpacked(path)] == []


if __name__ == "__main__":
    record(sys.argv[1])
