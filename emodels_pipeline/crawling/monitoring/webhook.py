"""Delivering the waiting alerts."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from tenacity import stop_after_attempt, wait_exponential

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.crawling.monitoring.alerts import MOST_AGE, Alert, outbox, waiting_alerts
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply
from emodels_pipeline.sources.retry import RetryPolicy, RetryRule, Unavailable, unless_busy
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.terminal import say

# A sensor's tick may take a minute. What is not delivered in this time waits for the next.
_PATIENCE_SECONDS = 20
# Discord shows `content` where the others show `text`, and refuses more than 2,000 characters.
_DISCORD_LENGTH = 1990
_BRIEFLY = RetryRule(wait_exponential(0.5), stop_after_attempt(4))
RETRIES = RetryPolicy(dict.fromkeys(("throttling", "server", "unreachable", "network"), _BRIEFLY))


def deliver(url: str) -> None:
    """Send the alerts in order, until the webhook is unavailable. Its address is a secret, so no message has it."""
    # The headers and the proxy of `[fetch]` are for sites.
    with write_lock(outbox()), BackgroundDownloader(FetchSettings(), RETRIES) as downloader:
        for alert in waiting_alerts():
            if datetime.now(UTC) - alert.time > MOST_AGE:
                say(f"Warning: an alert about {alert.of} was not delivered in {MOST_AGE.days} days, and is dropped.")
                alert.path.unlink()
                continue
            try:
                status = downloader.fetch(_request(url, alert), _status).result(_PATIENCE_SECONDS)
            except (DownloadError, Unavailable, TimeoutError) as error:
                cause = error.explanation if isinstance(error, DownloadError) else str(error).rstrip(".")
                _put_off(alert, cause or f"it did not answer in {_PATIENCE_SECONDS} seconds")
                return
            if 200 <= status < 300:
                alert.path.unlink()
            else:
                _put_off(alert, f"it answered with HTTP status {status}")


def _request(url: str, alert: Alert) -> PageRequest:
    content = alert.text if len(alert.text) <= _DISCORD_LENGTH else f"{alert.text[:_DISCORD_LENGTH]}…"
    for_discord = {"content": content, "allowed_mentions": {"parse": []}}
    body = json.dumps(alert.model_dump(mode="json", exclude={"refusal"}) | for_discord).encode()
    # A redirect may turn a POST into a GET, which loses the alert and succeeds.
    return PageRequest(url, "POST", [("Content-Type", "application/json")], body, follow_redirects=False)


def _status(reply: Reply) -> int:
    """The error for a busy server starts with the reply's address, which is left out."""
    return unless_busy(replace(reply, url="it")).status


def _put_off(alert: Alert, cause: str) -> None:
    alert.model_copy(update={"refusal": f"{cause}. Check `webhook` in [alerts]."}).save()
    say(f"Warning: the webhook was not told, as {cause}. It is tried again after the next run.")
