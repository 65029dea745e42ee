"""Wrapper files, and the commands that write and show them."""

import json
import random
import subprocess
import sys

import pytest

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.cluster import BatchMessage
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.wrappers import KINDS, Wrapper, load
from tests.commands import emodels
from tests.wrappers.pages import document, product, read, taught

VERSION_1 = {
    "format": "emodels-wrapper",
    "version": 1,
    "fields": {
        "price": {
            "shape": {"type": "number"},
            "rules": {"kind": "dom", "rules": [{"basis": "tag", "select": "//b", "cut": {"after": "$"}}]},
        }
    },
}


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "shop.json").write_text(text, encoding=encoding)
    return tmp_path / "shop.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_written_by_hand_loads(tmp_path, encoding):
    wrapper = load(written(tmp_path, json.dumps(VERSION_1, indent=1).replace("\n", "\r\n"), encoding))
    assert read(wrapper, "<b>2 for $1,200.50</b>") == {"price": "1200.50"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is damaged: it is not JSON"),
        (json.dumps(VERSION_1)[:-20], "is damaged: it is not JSON"),
        ("[" * 100_000, "is damaged: it is not JSON"),
        ('{"url": "a"}', "is not a wrapper"),
        (" " * 5_000_001, "more than 5,000,000 bytes"),
        (json.dumps(VERSION_1 | {"version": 3}), "has wrapper format 3, but this release reads 2. Upgrade"),
        (json.dumps(VERSION_1 | {"version": "1"}), "no valid version"),
        (json.dumps(VERSION_1).replace('"dom"', '"os.system"'), "is damaged: at fields.price.rules"),
        (json.dumps(VERSION_1).replace("//b", "//b["), "not valid XPath"),
        (json.dumps(VERSION_1).replace("//b", "document('a.xml')"), "may call only"),
        (json.dumps(VERSION_1).replace("//b", "//b[$a]"), "no variables"),
        (json.dumps(VERSION_1).replace("//b", "//*[//*[//*]]"), "predicates may look only"),
        (json.dumps(VERSION_1).replace("//b", "1 + 1"), "selects no nodes"),
        (json.dumps(VERSION_1).replace('"tag"', '"script"'), "a JSON path starts with"),
        (json.dumps(VERSION_1).replace('"tag"', '"script"').replace("//b", "@.a..b"), "only the first step"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(EmodelsError, match=f"shop.json .*{message}"):
        load(written(tmp_path, text))


def test_a_pass_with_two_end_rules_is_refused():
    data = taught("softmealy-multi", ("<b>Mug</b>", {"name": "Mug"})).as_json()
    data["fields"]["name"]["rules"]["passes"][0]["ends"] *= 2
    with pytest.raises(EmodelsError, match="each pass needs one end rule"):
        Wrapper.from_json(data)


@pytest.mark.parametrize("kind", ["dom", "wien", "softmealy", "softmealy-multi", "stalker"])
def test_a_wrapper_reaches_a_cluster_worker_whole(kind):
    wrapper = taught(kind, ("<b>Mug</b>", {"name": "Mug"}))
    sent = BatchMessage(pages=[], templates=(Template(wrapper, {}, "/*"),), position=0).model_dump_json()
    assert BatchMessage.model_validate_json(sent).templates[0].wrapper.as_json() == wrapper.as_json()


def in_a_script(seed):
    _, labels = product(seed)
    return f"<script>window.state = {json.dumps({'product': labels})}</script>", labels


@pytest.mark.parametrize(
    ("kind", "example"),
    [
        *((kind, product) for kind in ("dom", "hoclrt", "n-lr", "softmealy", "softmealy-multi", "stalker")),
        ("dom", in_a_script),
    ],
)
def test_a_changed_file_is_refused_or_runs_to_its_end(kind, example):
    text, page = json.dumps(taught(kind, example(1), example(2)).as_json()), document(example(3)[0])
    odd_paths = ["@", "@[*][*]", "script[state]..link", 'script[state][*][?"name"="Mug"][9]', 'script[state]["\\x"]']
    refused = 0
    for seed in range(80):
        rng = random.Random(seed)
        holder = data = json.loads(text)
        while True:
            key = rng.choice([*holder] if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.93):
                break
            holder = holder[key]
        holder[key] = rng.choice(
            [None, "", "*", "list", "//node()", -1, 0, 10**30, -(10**30), [], [[]], {}, True, *odd_paths]
        )
        try:
            wrapper = Wrapper.from_json(data)
        except EmodelsError:
            refused += 1
        else:
            assert wrapper.describe()
            assert set(wrapper.apply(page).as_json()["item"]) == set(wrapper.fields)
    assert 0 < refused < 80


def test_learn_show_and_extract_without_torch(tmp_path):
    rows = [{"url": f"https://shop.example/{n}", "html": product(n)[0], "labels": product(n)[1]} for n in range(4)]
    (tmp_path / "examples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[:3]))
    (tmp_path / "new.html").write_text(rows[3]["html"], encoding="utf-8")
    script = """
import sys
from emodels_pipeline.apps.cli import build_app
app = build_app()
for line in sys.argv[1:]:
    app(line.split(), standalone_mode=False)
assert "torch" not in sys.modules
"""
    commands = ["wrapper learn examples.jsonl -o w.json", "wrapper show w.json", "extract new.html --wrapper w.json"]
    done = subprocess.run([sys.executable, "-c", script, *commands], capture_output=True, text=True, check=True)
    assert "price: dom, right on 3 of 3 pages. Chosen by cross-validated F1" in done.stderr
    assert "//th[normalize-space(text())='Price:']/following-sibling::td[1]" in done.stdout
    assert json.loads(done.stdout.splitlines()[-1])["item"] == rows[3]["labels"]


def test_a_failed_learn_writes_nothing(tmp_path):
    row = {"url": "https://shop.example/1", "html": "<h1>Access denied</h1>", "labels": {"price": "4.20"}}
    (tmp_path / "examples.jsonl").write_text(json.dumps(row))
    done = emodels("wrapper", "learn", "examples.jsonl", "-o", "shop.json")
    assert (done.returncode, (tmp_path / "shop.json").exists()) == (1, False)
    assert "'price' is not on the page https://shop.example/1" in done.stderr


def test_the_help_names_every_kind():
    words = emodels("wrapper", "learn", "--help").stdout.replace("-\n", "-")
    assert all(kind in "".join(words.split()) for kind in KINDS)
