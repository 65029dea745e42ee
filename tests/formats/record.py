"""Pin the installed release, beside its store: `python -m tests.formats.record`. Never change what is recorded.

It adds a model with trees of its own and a tiny reader, a wrapper of each kind, what they all give, and the interface.
"""

import gzip
import json
import random
import re
import shutil
import tempfile
from contextlib import chdir
from importlib import metadata
from pathlib import Path

from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.wrappers import KINDS, learn
from tests.formats import outputs
from tests.formats.interface import interface
from tests.wrappers.pages import product

_SETTINGS = '[datasets.tuned]\nencoder = "encoder"\nbase_model = "reader"\nreader_steps = 3\n'
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def write_pages(path, pages):
    rows = (json.dumps({"url": p.page.url, "html": p.page.decode(), "labels": p.labels}) + "\n" for p in pages)
    Path(path).write_bytes(gzip.compress("".join(rows).encode(), mtime=0))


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


def write_model():
    pages = [page for shop in SHOPS for page in shop.pages(3)]
    write_pages("labelled.jsonl.gz", pages)
    write_pages("teaching.jsonl.gz", NEW_SHOP.pages(16))
    write_networks(pages)
    Path("emodels.toml").write_text(_SETTINGS)
    with outputs.using("work"):
        outputs.emodels("import", "labelled.jsonl.gz", "--dataset", "tuned")
        outputs.emodels("train", "tuned")
        outputs.emodels("extract", "teaching.jsonl.gz", "--model", "tuned", "--save-wrappers", "--workers", 1)
    for part in ("models", "wrappers"):
        shutil.copytree(Path("work", part), Path("tuned", part), ignore=shutil.ignore_patterns(".*"))
    Path("emodels.toml").unlink()


def offer(seed):
    """Return a page with text, a number, a date, a link, a list and records, and its labels."""
    html, labels = product(seed)
    day, path = random.Random(seed).randint(13, 28), f"/maker/{seed * 37}"
    more = f'<p>Since <i class="day">{day} May 2021</i></p><a class="maker" href="{path}">Maker</a><footer>'
    labels |= {"day": f"2021-05-{day}", "maker": f"https://shop.example{path}"}
    return LabelledPage(Page.from_html(html.replace("<footer>", more), f"https://shop.example/{seed}"), labels)


def write_wrappers():
    write_pages("offers.jsonl.gz", map(offer, range(3, 6)))
    for kind in KINDS:
        learn([offer(seed) for seed in range(3)], kind).save(Path("wrappers", f"{kind}.json"))


def record(release):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        shutil.copytree(release / "repository", "repository")
        write_model()
        write_wrappers()
        write_pages("shops.jsonl.gz", [p for shop in (*SHOPS[-3:], REDESIGNED_SHOP) for p in shop.pages(6)[3:]])
        write_pages("taught.jsonl.gz", NEW_SHOP.pages(20)[17:])
        given = {
            "views": {name: outputs.view(name) for name in outputs.VIEWS},
            "models": {name: read() for name, read in outputs.BY_MODEL.items()},
            "wrappers": {kind: outputs.wrapper(kind) for kind in KINDS},
        }
        (release / "outputs.json.gz").write_bytes(gzip.compress(json.dumps(given).encode(), mtime=0))
        (release / "interface.json").write_text(re.sub(r' (?="emodels)', "\n", json.dumps(interface())) + "\n")
        for name in ("tuned", "encoder", "wrappers"):
            shutil.copytree(name, release / name)
        for name in ("shops", "taught", "offers"):
            shutil.copy(f"{name}.jsonl.gz", release)


if __name__ == "__main__":
    record(Path(__file__).absolute().with_name("released") / metadata.version("emodels-pipeline"))
