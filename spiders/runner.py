"""Running a spider in a process of its own, since Twisted's reactor cannot be started twice."""

import json
import os
import subprocess
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from emodels_pipeline.config.fetch import PUBLIC_HEADERS, FetchSettings, expanded
from emodels_pipeline.errors import EmodelsError, UsageError

# What imports make is no garbage, and searching it takes a tenth of the start. `main` switches the collector on again.
_PROGRAM = "import gc; gc.disable(); from emodels_pipeline.spiders.runner_process import main; main()"


class Crawl:
    """One run of a spider, to use with `with`. The process ends with the block, or with this process.

    `spider` is a name in the Scrapy project in the folder `project`, or a class's dotted path. `fetch` gives defaults,
    which the project overrides, and `settings` overrides both. The log goes to the file `log`, else to stderr.
    `labels` switches the add-on on, and `max_pages` lowers the spider's own limit of responses.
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
        labels: bool = False,
        max_pages: int | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._spider, self._project, self._log, self._pass_fds = spider, project, log, pass_fds
        fetch = fetch.model_copy(update=expanded(fetch.model_dump(exclude_unset=True)))
        self._job = {
            "spider": spider,
            "arguments": dict(arguments),
            "defaults": _scrapy_settings(fetch, only_given=project is not None),
            "settings": {"EMODELS_HEADERS": fetch.headers, **(settings or {})},
            "in_project": project is not None,
            "items": items,
            "labels": labels,
            "max_pages": max_pages,
        }
        proxies = {"http_proxy": fetch.proxy, "https_proxy": fetch.proxy, "no_proxy": ""} if fetch.proxy else {}
        self._environment = {**os.environ, **proxies, **(environment or {})}
        self._outcome: dict[str, Any] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self._log.open("ab")) if self._log else None,
                cwd=self._project,
                env=self._environment,
                pass_fds=self._pass_fds,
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
        """Yield each scraped item, empty unless `items` was set. Raises `EmodelsError` if the crawl fails."""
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
        stats = self._outcome.get("stats", {})
        reason = stats.get("finish_reason") or f"its process ended with status {status}"
        if reason != "finished" and not reason.startswith("closespider_"):
            where = f" Its log is {self._log}." if self._log else ""
            lost = f" It lost pages: {stats['emodels/causes']}." if self._project and stats.get("emodels/lost") else ""
            raise EmodelsError(f"The spider {self._spider} did not finish: {reason.rstrip('.')}.{lost}{where}")


def project_spiders(project: Path) -> list[str]:
    """Return the names of a Scrapy project's spiders. Listing them imports them, so another process does it."""
    script = "from emodels_pipeline.spiders.runner_process import list_spiders; list_spiders()"
    listing = subprocess.run([sys.executable, "-c", script], cwd=project, capture_output=True, text=True, check=False)
    if listing.returncode:
        cause = listing.stderr.strip().rpartition("\n")[2]
        raise EmodelsError(f"The spiders in {project} cannot be listed: {cause}")
    return list(json.loads(listing.stdout.splitlines()[-1]))


def _scrapy_settings(fetch: FetchSettings, *, only_given: bool) -> dict[str, object]:
    """A user's spider gets only what `[fetch]` spells out, so that it otherwise sends what `scrapy crawl` would."""
    headers = {name.title(): value for name, value in fetch.headers.items() if name.title() in PUBLIC_HEADERS}
    by_key: dict[str, dict[str, object]] = {
        "user_agent": {"USER_AGENT": fetch.user_agent},
        "headers": {"DEFAULT_REQUEST_HEADERS": headers},
        "delay": {"DOWNLOAD_DELAY": fetch.delay, "DOWNLOAD_DELAY_JITTER": 0},
        "timeout": {"DOWNLOAD_TIMEOUT": fetch.timeout},
    }
    chosen = (by_key[key] for key in by_key if key in fetch.model_fields_set or not only_given)
    return dict(ChainMap[str, object]({"LOG_LEVEL": "INFO"}, *chosen))
