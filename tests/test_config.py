import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from emodels_pipeline import config
from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.errors import UsageError

MANUAL = Path(__file__).parents[1] / "docs" / "settings.md"


def load(text, encoding="utf-8"):
    Path("emodels.toml").write_bytes(text.encode(encoding))
    return load_settings()


def test_the_file_is_optional():
    assert load_settings() == Settings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_reads_as_a_clean_one(encoding):
    clean = load('[datasets.Books]\nitem_classes = ["Book"]\n')
    assert load('\r\n[Datasets.Books]\r\n\r\nItem_Classes = "Book"\r\n', encoding) == clean


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    load('scrapy_project = "../crawlers"\n[sources.a]\nfiles = ["pages/*.warc", "https://a.test/"]\nroutes = "r.json"')
    monkeypatch.chdir("/")
    settings = load_settings(tmp_path)
    assert settings.scrapy_project == tmp_path / "../crawlers"
    assert settings.sources["a"].files == [str(tmp_path / "pages/*.warc"), "https://a.test/"]
    assert settings.sources["a"].routes == tmp_path / "r.json"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fetch]\ndelai = 1", "fetch: unknown setting 'delai'. Known: user_agent, headers"),
        ("[fetch]\ndelay = 1\nDelay = 2", "'delay' is given twice"),
        ("[sources.a]\nschedule = '0 3 * * *'", "sources.a: give exactly one of spider, files"),
        ("[sources.'../a']\nspider = 'a'", "'../a' cannot be a name"),
        ("[datasets.a]\nsplit = [70, 30, 20]", "add up to 100"),
        ("[targets.a]\nurl = 'shop.test'\nmodel = 'a'", "targets.a.url: it must start with http"),
        ("[fetch", "is not TOML"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize("text", ["..", "a/../b", "-x", "", "a'b*", "x" * 300, "商品", "😀" * 99, "𠀀" * 99])
def test_any_text_gives_a_name_for_one_folder(text, tmp_path):
    name = as_name(text)
    assert as_name(name) == name
    (tmp_path / name).mkdir()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_manual_has_every_setting_and_its_examples_load():
    text = MANUAL.read_text()
    sections = [kind for kind in vars(config).values() if isinstance(kind, type) and issubclass(kind, BaseModel)]
    assert [name for kind in sections for name in kind.model_fields if not re.search(rf"`\[?{name}\b", text)] == []
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples
    assert all(load(example) != Settings() for example in examples)
