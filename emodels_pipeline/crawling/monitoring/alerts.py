"""Messages for the webhook. Each waits in `alerts/` until it is accepted, so neither a kill nor an outage loses one."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring.health import Problem
from emodels_pipeline.document.values import NUMBER, stated_number
from emodels_pipeline.store.extracted import Change, Extraction, changes_of
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.store.spider_history import Repair
from emodels_pipeline.terminal import counted

MOST_AGE = timedelta(days=7)

_CHANGES_SHOWN = 10
_LINE_LENGTH = 300
_AMOUNT = re.compile(rf"(\D{{0,4}}?)(-?{NUMBER.pattern})(\D{{0,4}})")
_URL_MARKS = "%/:?#&=+,;!$'*~"
# Where an invisible space keeps a mention, a link with a label and a bare address from being taken for one.
_BREAK = "\u200b"
_MARKUP = re.compile(r"(?<=@)(?=\S)|(?<=\])(?=\s*[(:\[])")
_ADDRESS = re.compile(r"(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d]{2})")


class Alert(Manifest):
    """`id` is the same in every attempt. `refusal` says why the last one failed."""

    id: str
    event: Literal["changes", "drift", "failure"]
    of: str
    time: datetime
    text: str
    refusal: str = ""

    @property
    def path(self) -> Path:
        return outbox() / f"{self.time.astimezone(UTC):%Y%m%dT%H%M%S%f}-{self.id}.json"

    def save(self) -> None:
        self.write(self.path)


def outbox() -> Path:
    return migrated_repository() / "alerts"


def waiting_alerts() -> list[Alert]:
    """Oldest first."""
    return [Alert.read(path) for path in sorted(outbox().glob("*.json"))]


def failure_alert(run_id: str, time: datetime, problem: Problem) -> Alert:
    text = _text([f"{problem.of}: the {problem.what} failed.", *problem.why.splitlines()[:_CHANGES_SHOWN]])
    return Alert(id=f"failure-{run_id}", event="failure", of=problem.of, time=time, text=text)


def check_alert(run_id: str, time: datetime, problem: Problem) -> Alert:
    text = _text([f"{problem.of}: {problem.why}"])
    return Alert(id=f"{problem.what}-{run_id}", event="drift", of=problem.of, time=time, text=text)


def break_alert(source: str, repair: Repair, run_id: str, run_url: str) -> Alert:
    lines = []
    for found in repair.breaks[:_CHANGES_SHOWN]:
        lines.append(f"{source}: {found}.")
        lines += (_linked(example.url, f" {example.outcome}") for example in found.examples[:2])
    patch = "A patch is ready" if repair.diff else "No patch was found"
    lines.append(f"{patch}: emodels repair {source}, or {run_url}")
    return Alert(id=f"drift-{run_id}", event="drift", of=source, time=datetime.now(UTC), text=_text(lines))


def target_alerts(extraction: Extraction, previous: Extraction | None, settings: AlertSettings) -> Iterator[Alert]:
    """Yield one crawl's news. A fault that lasts is none, and nor is a new reading of stored pages."""
    if not extraction.is_crawl:
        return
    name, known = extraction.target, [*previous.drifts, *previous.collapses] if previous else []
    news: dict[Literal["changes", "drift"], list[str]] = {
        "changes": _changes(extraction, settings),
        "drift": [f"{name}: {fault}" for fault in (*extraction.drifts, *extraction.collapses) if fault not in known],
    }
    for event, lines in news.items():
        if lines:
            identity = f"{event}-{name}-{extraction.time.timestamp():.6f}"
            yield Alert(id=identity, event=event, of=name, time=extraction.time, text=_text(lines))


def _changes(extraction: Extraction, settings: AlertSettings) -> list[str]:
    if not (extraction.added or extraction.changed or extraction.removed):
        return []
    urls: dict[str, set[str]] = {"added": set(), "changed": set(), "removed": set()}
    lines: list[str] = []
    for change in changes_of(extraction):
        if _is_wanted(change, settings):
            urls[change.change].add(change.url)
            what = f"{change.field} went from {change.before} to {change.after}" if change.field else change.change
            lines += [_linked(change.url, f": {what}")] if len(lines) <= _CHANGES_SHOWN else []
    if len(lines) > _CHANGES_SHOWN:
        lines[-1] = f"For the rest: emodels changes {extraction.target}"
    summary = ", ".join(f"{counted(len(items), 'item')} {change}" for change, items in urls.items() if items)
    return [f"{extraction.target}: {summary}.", *lines] if lines else []


def _is_wanted(change: Change, settings: AlertSettings) -> bool:
    """An item that comes or goes is always news. Only a change from one amount to another can be too small."""
    if change.field is None:
        return True
    if settings.fields and change.field.lower() not in map(str.lower, settings.fields):
        return False
    before, after = (_AMOUNT.fullmatch(value or "") for value in (change.before, change.after))
    if not (before and after) or before.group(1, 3) != after.group(1, 3) or _is_code(change.field):
        return True
    old, new = (stated_number(amount[2]) or Decimal() for amount in (before, after))
    least = Decimal(settings.min_change.removesuffix("%"))
    return abs(new - old) >= (abs(old) * least / 100 if settings.min_change.endswith("%") else least)


def _is_code(field: str) -> bool:
    # `emodels status` does without the extractors, which take a while to load.
    from emodels_pipeline.extraction.writers.typed import AMOUNTS, type_by_name

    return type_by_name(field) not in (None, *AMOUNTS)


def _linked(url: str, text: str) -> str:
    """The page's address is the only link."""
    return f"{quote(url, safe=_URL_MARKS)}{_ADDRESS.sub(_BREAK, text)}"


def _text(lines: list[str]) -> str:
    """Chat services obey markup such as `<!channel>`, `@all` and `[pay](address)`, which a page's text may hold."""
    squashed = (" ".join(line.split()) for line in lines)
    cut = (line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}…" for line in squashed)
    return "\n".join(_MARKUP.sub(_BREAK, line).replace("<", "&lt;") for line in cut)
