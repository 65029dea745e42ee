"""Declaring a check for each partition, and naming the offenders when it fails."""

import warnings
from collections.abc import Iterable

import dagster as dg

# If one of these fails, the webhook is told, and the command exits with status 3.
ALERTING_CHECKS = ("meets_expectations",)
# A spider's break has an alert of its own, which is sent with its patch.
FAULTING_CHECKS = (*ALERTING_CHECKS, "spider_holds")

_OFFENDERS_SHOWN = 20


def check_spec(
    name: str, asset: str, partitions: dg.DynamicPartitionsDefinition, description: str, *, blocking: bool = False
) -> dg.AssetCheckSpec:
    # Checks by partition are a preview in the Dagster release that is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(
            name, asset=asset, description=description, blocking=blocking, partitions_def=partitions
        )


def check_result(name: str, offenders: Iterable[object], *, warn: bool = False) -> dg.AssetCheckResult:
    """Pass if there are no offenders."""
    found = [str(offender) for offender in offenders]
    return dg.AssetCheckResult(
        check_name=name,
        passed=not found,
        severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
        description="; ".join(found[:3]) + (f"; and {len(found) - 3:,} more" if len(found) > 3 else "") or None,
        metadata={"count": len(found), "offenders": dg.MetadataValue.json(found[:_OFFENDERS_SHOWN])},
    )
