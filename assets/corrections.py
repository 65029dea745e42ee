"""For each corrected target or dataset, the records that people labelled."""

import dagster as dg

from emodels_pipeline.assets.failures import plain_failure
from emodels_pipeline.assets.partitions import CORRECTIONS
from emodels_pipeline.errors import unknown
from emodels_pipeline.store.corrections import Log, all_logs
from emodels_pipeline.store.records import digest_of


# Setting up the project claims the run.
@dg.asset(partitions_def=CORRECTIONS, required_resource_keys={"project"}, kinds={"json", "parquet"})
@plain_failure()
def corrections(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Values that people set or accepted. One row is the record of a page that they looked at."""
    from emodels_pipeline.extraction.corrections.records import store_records

    logs = {log.source: log for log in all_logs()}
    if (found := logs.get(context.partition_key)) is None:
        raise unknown("corrections", context.partition_key, logs)
    with Log.locked(found.kind, found.name) as log:
        batches, active = store_records(log), log.active()
    corrected = sum(one.correction.is_edit for one in active)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of([batch.name for batch in batches])),
        metadata={
            "dagster/row_count": sum(batch.records for batch in batches),
            "corrected_values": corrected,
            "accepted_values": len(active) - corrected,
            "log_entries": len(log.entries),
            "item_classes": ", ".join(sorted({item_class for batch in batches for item_class in batch.coverage})),
        },
    )
