"""What all our assets have in common: partitions, checks that name their offenders, and failures in plain words."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

import dagster as dg

from emodels_pipeline.assets.partitions import ASSET_PARTITIONS
from emodels_pipeline.errors import EmodelsError, UsageError

_OFFENDERS_SHOWN = 20


def asset(checks: Mapping[str, str] = {}, **options: Any) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """Like `dagster.asset`. `checks` has each one's description by its name."""

    def declare(compute: Callable[..., Any]) -> dg.AssetsDefinition:
        partitions = ASSET_PARTITIONS[compute.__name__]
        # Checks by partition are a preview in the Dagster release that is pinned.
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            specs = [
                dg.AssetCheckSpec(name, asset=compute.__name__, description=text, partitions_def=partitions)
                for name, text in checks.items()
            ]
        declared = dg.asset(partitions_def=partitions, check_specs=specs, group_name="emodels", **options)
        return declared(_failing_plainly(compute))  # type: ignore[no-any-return]

    return declare


def on_all_of(*assets: str) -> list[dg.AssetDep]:
    """Depend on every partition of assets that are partitioned in another way."""
    return [dg.AssetDep(name, partition_mapping=dg.AllPartitionMapping()) for name in assets]


def _failing_plainly(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Have the UI show the message of an error that is meant for the user, and not our traceback."""

    @wraps(compute)
    def run(*arguments: Any, **options: Any) -> Iterator[dg.MaterializeResult]:
        try:
            if result := compute(*arguments, **options):
                yield result
        except EmodelsError as error:
            raise dg.Failure(str(error), {"wrong_request": isinstance(error, UsageError)}) from None

    return run


def check_result(name: str, offenders: Iterable[object], *, warn: bool = False) -> dg.AssetCheckResult:
    """Pass if there are no offenders."""
    found = [str(offender) for offender in offenders]
    return dg.AssetCheckResult(
        check_name=name,
        passed=not found,
        severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
        description="; ".join(found[:3]) + (f"; and {len(found) - 3:,} more" if len(found) > 3 else "") or None,
        metadata={"count": len(found), "offenders": found[:_OFFENDERS_SHOWN]},
    )
