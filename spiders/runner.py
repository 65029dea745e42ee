"""Running a spider in a process of its own, since Twisted's reactor cannot be started twice."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, UsageError


class Crawl:
    """One run of a spider, to use with `with`. The process ends with the block, or with this process.

    `spider` is a name in the Scrapy project in the folder `project`, or a class's dotted path. `fetch` gives defaults,
    which the project overrides, and `settings` overrides both. The log goes to the file `log`, else to stderr.
    """

    def __init__(
        self,
        spider: str,
        arguments: Mapping[str, object],
        fetch: FetchSettings,
        *,
        project: Path | None = None,
        settings: Mapping[str, object] | None = None,
        environment: Mapping[str, str] | None = None,
        log: Path | None = None,
        items: bool = False,
    ) -> None:
        self._spider, self._project, self._log = spider, project, log
        self._job = {
            "spider": spider,
            "arguments": dict(arguments),
            "defaults": _scrapy_settings(fetch),
            "settings": dict(settings or {}),
            "in_project": project is not None,
            "items": items,
        }
        proxies = {"http_proxy": fetch.proxy, "https_proxy": fetch.proxy, "no_proxy": ""} if fetch.proxy else {}
        self._environment = {**os.environ, **proxies, **(environment or {})}
        self._outcome: dict[str, Any] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "emodels_pipeline.spiders.runner_process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self._log.open("ab")) if self._log else None,
                cwd=self._project,
                env=self._environment,
            )
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            assert self._process.stdin
            # If the process is already dead, reading from it says so.
            with suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(self._job).encode() + b"\n")
                self._process.stdin.flush()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError):
            self._stack.close()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield the items as they are scraped, if `items` was set. Raises `EmodelsError` if the crawl fails."""
        assert self._process.stdout
        for line in self._process.stdout:
            # A process that is killed may leave half a line.
            message = json.loads(line) if line.endswith(b"\n") else {}
            if "item" in message:
                yield message["item"]
            else:
                self._outcome |= message
        self._check(self._process.wait())

    def wait(self) -> dict[str, Any]:
        """Let the crawl finish, and return Scrapy's stats."""
        for _ in self:
            pass
        return dict(self._outcome["stats"])

    def _check(self, status: int) -> None:
        if "error" in self._outcome:
            raise (UsageError if self._outcome["usage"] else EmodelsError)(self._outcome["error"])
        # A crawl that was terminated exits with status 0, so only the reason tells.
        reason = self._outcome.get("stats", {}).get("finish_reason") or f"its process ended with status {status}"
        if reason != "finished" and not reason.startswith("closespider_"):
            where = f" Its log is {self._log}." if self._log else ""
            raise EmodelsError(f"The spider {self._spider} did not finish: {reason.rstrip('.')}.{where}")


def _scrapy_settings(fetch: FetchSettings) -> dict[str, object]:
    return {
        "USER_AGENT": fetch.user_agent,
        "DEFAULT_REQUEST_HEADERS": {name.title(): value for name, value in fetch.headers.items()},
        "DOWNLOAD_DELAY": fetch.delay,
        "DOWNLOAD_TIMEOUT": fetch.timeout,
        "LOG_LEVEL": "INFO",
    }
