import pytest
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.assets import commands
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction import stored_sites
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.spiders.demo.server import serve_shops
from tests.assets.projects import launch, status_rows, tick, write_settings, write_shops
from tests.store.stores import sql

PRODUCTS = 30


def right_names(shop):
    found = dict(sql("SELECT url, item->>'name' FROM items"))
    assert len(found) == PRODUCTS
    return sum(found[page.page.url] == page.labels["name"] for page in shop.pages(PRODUCTS))


def test_a_target_is_read_then_redesigned_and_repaired(mlflow):
    with serve_shops() as server:
        server.publish(NEW_SHOP, PRODUCTS)
        write_settings(
            f'[datasets.shop]\nreader_steps = 0\n[targets.new]\nurl = "{NEW_SHOP.url}"\nmodel = "shop"\n'
            f'[fetch]\nproxy = "{server.proxy}"'
        )
        assert tick("extract_and_repair").skip_message == "new waits for a champion of shop."
        commands.import_files([write_shops("shops.jsonl", SHOPS, pages=4)], "shop")
        commands.train("shop")

        (teach,) = tick("teach_on_promotion").run_requests
        assert launch("learn_wrappers", teach).success
        assert tick("teach_on_promotion").run_requests == []
        (taught,) = status_rows("Wrappers")
        assert taught[:3] == ("shop", NEW_SHOP.site, stored_sites()[0].templates[0].name)
        (first,) = tick("extract_and_repair").run_requests
        assert [check.passed for check in launch("extract", first).get_asset_check_evaluations()] == [True] * 4
        assert right_names(NEW_SHOP) == PRODUCTS
        assert sql("SELECT count(*) > 20 FROM items WHERE read_by LIKE 'wrapper%'") == [(True,)]
        assert tick("extract_and_repair").run_requests == []

        server.publish(REDESIGNED_SHOP, PRODUCTS)
        assert commands.extract_target("new").needs_repair
    assert [line[:2] for line in status_rows("Failing")] == [("new", "no_drift")]

    (repair,) = tick("extract_and_repair").run_requests
    assert launch("extract", repair).success
    assert (status_rows("Failing"), tick("extract_and_repair").run_requests) == ([], [])
    assert status_rows("Targets")[0][-1] == "repaired"
    assert status_rows("Wrappers")[0][2] > taught[2]
    assert sql("SELECT count(*) FROM changes") == [(0,)]
    assert right_names(REDESIGNED_SHOP) == PRODUCTS


def test_an_unknown_target_lists_the_known_ones():
    write_settings('[targets.new]\nurl = "http://shop.example/"\nmodel = "shop"')
    with pytest.raises(UsageError, match=r"Unknown target 'old'. Known: new\."):
        commands.extract_target("old")


def test_a_target_refuses_a_spiders_arguments():
    write_settings('[targets.new]\nurl = "http://shop.example/"\nmodel = "shop"')
    with pytest.raises(UsageError, match="new is a target, which takes no -a"):
        CliRunner().invoke(build_app(), ["crawl", "new", "-a", "max_pages=5"], catch_exceptions=False)
