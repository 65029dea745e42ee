"""For each source: the patch that would mend its spider."""

import textwrap
from pathlib import Path

import dagster as dg

from emodels_pipeline.assets.failures import plain_failure
from emodels_pipeline.assets.links import Links
from emodels_pipeline.assets.partitions import SOURCES
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.crawling.monitoring.alerts import break_alert
from emodels_pipeline.store.spider_history import Repair, SpiderState


@dg.asset(deps=["extraction_records"], partitions_def=SOURCES, kinds={"python"})
@plain_failure()
def spider_repair(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """A patch for a broken spider's source, with its proof. Only `emodels repair --apply` writes it."""
    from emodels_pipeline.crawling.repair import propose_repair

    name, settings = context.partition_key, project.settings()
    if not SpiderState.of(name):
        return dg.MaterializeResult(metadata={"breaks": 0})
    known = set(map(str, last.breaks)) if (last := Repair.of(name)) else set()
    repair = propose_repair(name, settings, Path(project.folder))
    # A break that lasts is no news.
    if settings.alerts.webhook and not known.issuperset(map(str, repair.breaks)):
        break_alert(name, repair, context.run.run_id, f"{Links.current().dagster}/runs/{context.run.run_id}").save()
    shown = {"diff": repair.diff, "proof": repair.proof}
    texts = {key: dg.MetadataValue.md(textwrap.indent(text, "    ")) for key, text in shown.items()}
    return dg.MaterializeResult(metadata={"breaks": len(repair.breaks), "unmended": len(repair.unmended), **texts})
