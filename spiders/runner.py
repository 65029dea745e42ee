"""Running a spider in a process of its own, since Twisted's reactor cannot be started twice."""

import json
import os
import sys
from collections import ChainMap, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from subprocess import PIPE, Popen, run
from typing import Any, Self

from emodels_pipeline.config.fetch import PUBLIC_HEADERS, FetchSettings, expanded
from emodels_pipeline.errors import EmodelsError, UsageError

# What imports make is no garbage, and searching it takes a tenth of the start. `main` switches the collector on again.
_PROGRAM = "import gc; gc.disable(); from emodels_pipeline.spiders.runner_process import main; main()"


class Crawl:
    """One run of a spider, to use with `with`. The process ends with the block, or with this process.

    `spider` is a name in the Scrapy project in the folder `project`, or a class's dotted path. `fetch` gives defaults,
    which the project overrides, and `settings` overrides both. The log goes to the file `log`, else to stderr.
    With a folder for `labels`, the add-on saves the items there. `max_pages` lowers the spider's own limit.
    """

    def __init__(
        self,
        spider: str,
        arguments: Mapping[str, object],
        fetch: FetchSettings,
        *,
        project: Path | None = None,
        settings: Mapping[str, object] | None = None,
        log: Path | None = None,
        labels: Path | None = None,
        max_pages: int | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._spider, self._log = spider, log
        self._outcome: dict[str, Any] = {}
        fetch = fetch.model_copy(update=expanded(fetch.model_dump(exclude_unset=True)))
        job = {
            "spider": spider,
            "arguments": dict(arguments),
            "defaults": _scrapy_settings(fetch, only_given=project is not None),
            "settings": {"EMODELS_HEADERS": fetch.headers, **(settings or {})},
            "in_project": project is not None,
            "labels": labels is not None,
            "max_pages": max_pages,
        }
        environment = dict(os.environ)
        environment |= {"http_proxy": fetch.proxy, "https_proxy": fetch.proxy, "no_proxy": ""} if fetch.proxy else {}
        environment |= {"EMODELS_SAVE_EXTRACT_ITEMS": "1", "EMODELS_ITEMS_DIR": str(labels)} if labels else {}
        command = [sys.executable, "-c", _PROGRAM]
        with log.open("ab") if log else nullcontext() as stderr:
            self._process = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=stderr, cwd=project, env=environment, pass_fds=pass_fds
            )
        assert self._process.stdin
        # If the process is already dead, reading from it says so.
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def __iter__(self) -> Iterator[None]:
        """Yield once for each scraped item."""
        assert self._process.stdout
        for line in self._process.stdout:
            if line == b"\n":
                yield
            # A process that is killed may leave half a line.
            elif line.endswith(b"\n"):
                self._outcome = json.loads(line)

    def wait(self) -> dict[str, Any]:
        """Let the crawl finish, and return Scrapy's stats. Raises `EmodelsError` if it fails."""
        deque(self, maxlen=0)
        status = self._process.wait()
        if "error" in self._outcome:
            raise (UsageError if self._outcome.get("usage") else EmodelsError)(self._outcome["error"])
        # A crawl that was terminated exits with status 0, so only the reason tells.
        stats = self._outcome.get("stats", {})
        reason = stats.get("finish_reason") or f"its process ended with status {status}"
        if reason != "finished" and not reason.startswith("closespider_"):
            where = f" Its log is {self._log}." if self._log else ""
            lost = f" It lost pages: {stats['emodels/causes']}." if stats.get("emodels/lost") else ""
            raise EmodelsError(f"The spider {self._spider} did not finish: {reason.rstrip('.')}.{lost}{where}")
        return dict(stats)


def project_spiders(project: Path) -> list[str]:
    """Return the names of a Scrapy project's spiders. Listing them imports them, so another process does it."""
    script = "from emodels_pipeline.spiders.runner_process import list_spiders; list_spiders()"
    listing = run([sys.executable, "-c", script], cwd=project, capture_output=True, text=True, check=False)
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
