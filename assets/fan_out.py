"""`extraction_records` as a cluster makes it: a step for each of a source's files, and one that sums them up."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import TypeAdapter

from emodels_pipeline.assets import sources
from emodels_pipeline.assets.partitions import SOURCES
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.atomic import write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.crawling.sources import ingest_source, route_pages
from emodels_pipeline.store.catalog import find_source
from emodels_pipeline.store.ingest import Ingested, Share, SourceReader

_SHARE = TypeAdapter(Share)
_READ = TypeAdapter(tuple[Share, Ingested])
_CHECKS = {check.get_python_identifier(): check for check in sources.extraction_records.check_specs}


class TextIOManager(dg.ConfigurableIOManager):
    """Passes texts between the steps of a run. Dagster's default would pickle them."""

    def handle_output(self, context: dg.OutputContext, obj: str) -> None:
        write_text(self._path(context), obj)

    def load_input(self, context: dg.InputContext) -> str:
        assert context.upstream_output
        return self._path(context.upstream_output).read_text(encoding="utf-8")

    def _path(self, context: dg.OutputContext) -> Path:
        return repository().joinpath("cache", "steps", *context.get_identifier())


@dg.op(ins={"fetched": dg.In(dg.Nothing)}, out=dg.DynamicOut(str, io_manager_key="messages"))
def list_files(context: dg.OpExecutionContext, project: Project) -> Iterator[dg.DynamicOutput[str]]:
    name, settings = context.partition_key, project.settings()
    for share in SourceReader(name, find_source(name, settings), settings, route_pages).unread_shares():
        text = _SHARE.dump_json(share).decode()
        yield dg.DynamicOutput(text, str(share.number), metadata={"input": share.inputs[0]})


@dg.op(out=dg.Out(str, io_manager_key="messages"))
def read_file(context: dg.OpExecutionContext, project: Project, message: str) -> str:
    name, settings, share = context.partition_key, project.settings(), _SHARE.validate_json(message)
    reader = SourceReader(name, find_source(name, settings), settings, route_pages, share.started)
    reader.store_unless_known(share.inputs, share.time)
    return _READ.dump_json((share, reader.ingested)).decode()


@dg.op(out={name: dg.Out(dg.Nothing) for name in ("result", *_CHECKS)})
def sum_up(
    context: dg.OpExecutionContext, project: Project, messages: list[str]
) -> Iterator[dg.Output[None] | dg.AssetCheckResult]:
    name, settings = context.partition_key, project.settings()
    read = {share.inputs[0]: ingested for share, ingested in map(_READ.validate_json, messages)}
    made = sources.describe_records(name, ingest_source(name, settings, read))
    # An op's data version is in beta in the Dagster release that is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        output = dg.Output(None, metadata=made.metadata, data_version=made.data_version)
    yield output
    yield from made.check_results


@dg.graph_asset(
    ins={"fetched": dg.AssetIn(sources.crawled_items.key, dagster_type=dg.Nothing)},
    partitions_def=SOURCES,
    description=sources.extraction_records.get_asset_spec().description,
    group_name="emodels",
    kinds={"parquet"},
    check_specs=list(_CHECKS.values()),
)
def extraction_records(fetched):  # type: ignore[no-untyped-def]
    return sum_up(list_files(fetched).map(read_file).collect())._asdict()
