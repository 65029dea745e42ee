from datetime import datetime

import pytest

from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.plugins import HTMLExtractor, Router, create_router, load_config

PLAIN = "from emodels_pipeline.plugins import HTMLExtractor\nextractor = HTMLExtractor()\n"
BY_DATE = [{"name": "old", "to": "2021-06-01"}, {"name": "shop", "since": "2021-06-01"}]


def load(routes):
    return create_router(load_config(routes))


@pytest.mark.parametrize(
    ("url", "time", "name"),
    [
        ("https://shop.test/a", "2021-05-31T23:59:59", "old"),
        ("https://shop.test/a", "2021-06-01", "shop"),
        ("https://shop.test/a", "2021-06-01T01:00:00+02:00", "old"),
        ("https://shop.test/a", None, "old"),
        ("https://other.test/?to=https://shop.test/", None, None),
        (None, None, "shop"),
    ],
)
def test_the_first_route_that_takes_the_url_and_the_time_wins(project, url, time, name):
    routes = [
        {"regexes": [r"https://shop\.test/"], "extractors": BY_DATE},
        {"regexes": ["$"], "extractors": [{"name": "shop"}]},
    ]
    assert load(project(routes, old=PLAIN)).name_for(url, time and datetime.fromisoformat(time)) == name


def test_an_empty_name_is_an_unknown_extractor(project):
    with pytest.raises(UsageError, match=r"Unknown extractor ''\. Known: shop"):
        load(project({"name": ""}))


def test_routes_made_in_python():
    router, extractor = Router(), HTMLExtractor()
    router.load_extractor("html", extractor)
    router.register_route("html", "https://a")
    router.register_routes([{"regexes": ["https://b"], "extractors": [{"name": "html"}]}])
    assert router.route("https://a.test", None, None) is router.route("https://b.test", None, None) is extractor
    with pytest.raises(ValueError, match="No route takes 'https://c'"):
        router.route("https://c", None, None)


def test_plugins_at_any_depth_may_share_code_and_choose_their_name(project):
    plugins = {
        "shop_words": "WORD = 'title'",
        "__init__": "",
        "news/a.b-c": f"{PLAIN}from shop_words import WORD\nNAME = WORD",
        "news/html": f"{PLAIN}from ..shop_words import WORD\nimport html.parser",
        ".ipynb_checkpoints/shop": "raise SystemExit",
    }
    assert load(project({"name": "title"}, **plugins)).modules.keys() == {"shop", "title", "html"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", r"bad\.py cannot be loaded: ZeroDivisionError: division by zero \(line 2 of bad\.py\)"),
        ("def (", r"bad\.py cannot be loaded: SyntaxError.*line 1"),
        ("raise SystemExit(0)", r"bad\.py cannot be loaded: SystemExit"),
        ("from cmoncrawl.common.types import PipeMetadata", "Import the same names from emodels_pipeline.plugins"),
        ("extracter = 1", r"bad\.py must set `extractor` to an instance"),
        (PLAIN.replace("()", ""), r"bad\.py must set `extractor` to an instance"),
    ],
)
def test_a_plugin_that_cannot_load_is_named_with_its_error(project, code, message):
    with pytest.raises(EmodelsError, match=message) as caught:
        load(project({"name": "bad"}, bad=code))
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("routes", "message"),
    [
        ({"name": "shoop"}, "Unknown extractor 'shoop'. Known: shop"),
        ({"name": "shop", "until": "2021-01-01"}, "unknown setting 'until'"),
        ({"name": "shop", "since": "01/02/2021"}, "since: '01/02/2021' is not a time such as"),
        ({"name": "shop", "since": 2021}, "since: '2021' is not a time such as"),
        ({"name": "shop", "since": "2022-01-01", "to": "2021-01-01"}, "`since` is after `to`"),
        ({"name": "shop", "model": "products"}, "exactly one of name, model, wrapper, page_type"),
        ([{"regexes": ["*.test"], "extractors": [{"name": "shop"}]}], "is not a regular expression"),
    ],
)
def test_wrong_routes_are_explained(project, routes, message):
    with pytest.raises(UsageError, match=message):
        load(project(routes))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_routes_file_as_windows_saves_it(project, encoding):
    path = project()
    text = path.read_text().replace('"routes"', '"$schema": "x",\r\n\r\n"Routes"').replace('"name"', '"NAME"')
    path.write_bytes(text.encode(encoding))
    assert load(path).name_for("https://shop.test/", None) == "shop"


@pytest.mark.parametrize(
    ("text", "message"),
    [(r'{"routes": ["\."]}', "is not JSON"), ('{"extractors_path": "no", "routes": []}', "There is no folder")],
)
def test_a_broken_routes_file(tmp_path, text, message):
    (tmp_path / "routes.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        load(tmp_path / "routes.json")
