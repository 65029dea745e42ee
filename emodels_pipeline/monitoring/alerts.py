"""Messages for the webhook. Each waits in `alerts/` until it is accepted, so neither a kill nor an outage loses one."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from emodels_pipeline.config.environment import repository
from emodels_pipeline.monitoring.health import Problem
from emodels_pipeline.store.formats import Manifest
from emodels_pipeline.terminal import counted

MOST_AGE = timedelta(days=7)

_CHANGES_SHOWN = 10
_LINE_LENGTH = 300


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
    return repository() / "alerts"


def waiting_alerts() -> list[Alert]:
    """Oldest first."""
    return [Alert.read(path) for path in sorted(outbox().glob("*.json"))]


def delivery_problems() -> Iterator[Problem]:
    if refused := [alert for alert in waiting_alerts() if alert.refusal]:
        yield Problem(of="webhook", what=f"{counted(len(refused), 'alert')} not delivered", why=refused[0].refusal)


def failure_alert(run_id: str, time: datetime, problem: Problem) -> Alert:
    text = _text([f"{problem.of}: the {problem.what} failed.", *problem.why.splitlines()[:_CHANGES_SHOWN]])
    return Alert(id=f"failure-{run_id}", event="failure", of=problem.of, time=time, text=text)


def _text(lines: list[str]) -> str:
    """Chat services obey markup such as `<!channel>` and `@all`, which a page's text may hold."""
    cut = (line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}…" for line in lines)
    return re.sub(r"(?<!\S)@(?=\w)", "@\u200b", "\n".join(" ".join(line.split()) for line in cut)).replace("<", "&lt;")
