"""Correcting a target from a file. `project` is the folder that holds `emodels.toml`."""

from dataclasses import replace
from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.extraction.corrections.correctable import Correctable
from emodels_pipeline.extraction.corrections.report import CorrectionReport
from emodels_pipeline.store.targets import target_name
from emodels_pipeline.terminal import counted, printable, say

_CHANGES_SHOWN = 10


def correct_from_file(target: str, file: Path, *, dry_run: bool = False, project: Path = Path()) -> CorrectionReport:
    """Apply a file's corrections, and say what they did. A dry run prints every change."""
    table = _target(target, project)
    found = table.edits_in(file)
    if found.ignored:
        say(f"Warning: these columns are not fields of {table.name}, and were ignored: {', '.join(found.ignored)}.")
    if found.outdated:
        say(f"Left alone: {counted(found.outdated, 'cell')} with a value that its item has had before.")
    outcome = table.correct(found.edits, dry_run=dry_run)
    outcome = replace(outcome, refused=[*found.refused, *outcome.refused])
    _report(outcome)
    if table.log().entries and not dry_run:
        record_lineage(table, project)
    return outcome


def undo_correction(target: str, *, project: Path = Path()) -> CorrectionReport:
    table = _target(target, project)
    outcome = table.undo()
    _report(outcome)
    record_lineage(table, project)
    return outcome


def record_lineage(table: Correctable, project: Path) -> None:
    """Materialize the corrections' asset. That comes last, so that their effect does not wait for Dagster to load."""
    from emodels_pipeline.assets.launch import run_job

    run_job("correct", table.log().source, project)


def _target(target: str, project: Path) -> TargetItems:
    settings = load_settings(project)
    return TargetItems(target_name(target, settings), settings)


def _report(outcome: CorrectionReport) -> None:
    shown = outcome.changes[:_CHANGES_SHOWN] if outcome.is_applied else outcome.changes
    for change in shown:
        print(printable(str(change)), flush=True)
    if len(shown) < len(outcome.changes):
        print(f"... and {len(outcome.changes) - len(shown):,} more", flush=True)
    for refusal in outcome.refused:
        say(f"Refused: {refusal}")
    say(str(outcome))
