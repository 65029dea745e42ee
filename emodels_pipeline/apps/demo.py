"""The whole loop on generated shops, through the same functions that the commands call."""

import json
import shutil
from pathlib import Path

from emodels_pipeline.apps.workspace import Workspace
from emodels_pipeline.assets.commands import crawl, extract_target, teach_wrappers, train
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.repair import apply_repair, propose_repair
from emodels_pipeline.extraction import Extractor, stored_sites
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.metrics import Counts, compare
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.spiders.demo import project as demo
from emodels_pipeline.spiders.demo.project import DATASET, TARGET
from emodels_pipeline.store.extracted import current_items, target_folder
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.targets import remember_target
from emodels_pipeline.terminal import say

_ROWS = 12


def run_demo() -> Path:
    """Tell the story on stderr, and return where the report is."""
    project = demo.demo_folder()
    with write_lock(project):
        demo.write_project()
        _forget_new_shop()
        settings = load_settings(project)
        # So that it is known in any other folder too.
        remember_target(TARGET, settings.targets[TARGET])

        say("1. Ordinary spiders crawl two generated shops, and their items label the pages. Others' are imported.")
        for source in settings.sources:
            say(str(crawl(source, project=project)))
        _confirm_a_label(project)

        say("\n2. The labels train a model, which is scored on shops that it has never seen.")
        training = train(DATASET, project=project)
        say(f"Version {training.model.version} has a mean F1 of {training.assessment.metrics['f1']:.3f}.")
        say(training.assessment.reason)

        say(f"\n3. Nobody wrote a spider for {NEW_SHOP.site}. The model reads a few pages, and writes a wrapper.")
        teach_wrappers(DATASET, project=project)
        _read_new_shop(project)

        say("\n4. The shop is redesigned, and the old price takes the place of the price.")
        demo.redesign_new_shop()
        _read_new_shop(project)

        say("\n5. A shop that has a spider takes that design too. The crawl notices, and the spider is mended.")
        _mend_spider(next(iter(settings.sources)), project)

        say("\n6. A list needs neither labels nor training. This is --records on one of the shop's pages of results.")
        _read_list()

    say('\nTo look around: emodels status, emodels ui, or emodels query "SELECT url, item FROM items LIMIT 5".')
    return training.model.report


def _confirm_a_label(project: Path) -> None:
    workspace = Workspace(project)
    table = workspace.table("datasets", DATASET)
    row = table.rows()[0]
    if not table.log().entries:
        table.correct([Edit(row.key, "price", row.values["price"], seen=row.values["price"])])
    workspace.record_lineage(table)
    say(f"A person confirms that {row.url} costs {row.values['price']}, as anyone can in `emodels review`.")


def _forget_new_shop() -> None:
    """An earlier demo has seen both designs, which would leave nothing to learn or to repair."""
    shutil.rmtree(target_folder(TARGET), ignore_errors=True)
    for site in stored_sites(DATASET):
        if site.site == NEW_SHOP.site and site.templates:
            shutil.rmtree(site.templates[0].path.parent)


def _read_new_shop(project: Path) -> None:
    extraction = extract_target(TARGET, project=project)
    if extraction.needs_repair:
        say("Under `emodels ui` a sensor now starts the repair. The demo starts it directly.")
        extraction = extract_target(TARGET, repair=True, project=project)
    say(str(extraction))
    items = {item.url: item.item for item in current_items(TARGET)}
    counts = Counts()
    for labelled in demo.new_shop().pages(demo.PRODUCTS_OF_NEW_SHOP):
        item = items.get(labelled.page.url, {})
        counts = sum((compare(label, item.get(field)) for field, label in labelled.labels.items()), counts)
    say(f"It gave {counts.given} values, and {counts.right} of the shop's {counts.expected} are right. For example:")
    say(json.dumps(next(iter(items.values()), {}), ensure_ascii=False))


def _mend_spider(source: str, project: Path) -> None:
    crawl(source, project=project)
    repair = propose_repair(source, load_settings(project), project)
    say(f"`emodels repair {source} --apply` writes this:\n{repair.diff}{repair.proof}")
    apply_repair(repair)
    say(str(crawl(source, project=project)))


def _read_list() -> None:
    item = Extractor.for_records(wrappers=False).extract(NEW_SHOP.results(_ROWS)).item
    say(f"It found {len(item['records'])} of the page's {_ROWS} rows. The next page is {item['next']}. The first row:")
    say(json.dumps(next(iter(item["records"]), {}), ensure_ascii=False))
