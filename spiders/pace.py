"""How long to leave between two requests to one host."""

from emodels_pipeline.sources.retry import LONGEST_DELAY

# A host has slowed if its answers take this many times as long as they did, and longer than anyone would notice.
_SLOWDOWN = 3
_NOTICEABLE = 0.25
_SMOOTHING = 0.3
_FIRST_GAP = 0.1
_RECOVERY = 0.9
_LONGEST_GAP = 30.0
_MOST_PAUSES = 6


class Pace:
    """Keeps to a host's Crawl-delay, pauses when it asks for that, and backs off when it slows."""

    def __init__(self) -> None:
        self.crawl_delay = 0.0
        self.has_given_up = False
        self._sent_at = self._paused_at = self._paused_until = float("-inf")
        self._pauses = 0
        self._gap = 0.0
        self._latency: float | None = None
        self._usual_latency = float("inf")

    def wait(self, now: float) -> float:
        """Return how long to wait before asking again, or 0 if it is this request's turn."""
        is_slow = self._latency and self._latency > max(_SLOWDOWN * self._usual_latency, _NOTICEABLE)
        gap = max(self.crawl_delay, self._gap, min(self._latency or 0, _LONGEST_GAP) if is_slow else 0)
        left = max(self._sent_at + gap, self._paused_until) - now
        if left > 0 and not self.has_given_up:
            return left
        self._sent_at = now
        return 0

    def pause_until(self, time: float) -> None:
        self._paused_until = max(self._paused_until, time)

    def answered(self, sent_at: float, now: float) -> None:
        latency = now - sent_at
        self._latency = latency if self._latency is None else self._latency + _SMOOTHING * (latency - self._latency)
        self._usual_latency = min(self._usual_latency, self._latency)
        if sent_at > self._paused_at:
            self._pauses = 0
            self._gap = self._gap * _RECOVERY if self._gap > _FIRST_GAP / 10 else 0

    def throttled(self, sent_at: float, now: float, retry_after: float) -> None:
        """Pause the whole host. One that refuses after each of several pauses, or asks for too long, is given up on."""
        # Requests that were under way together are refused together.
        if sent_at > self._paused_at:
            self._paused_at, self._pauses = now, self._pauses + 1
            self._gap = min(max(2 * self._gap, _FIRST_GAP), _LONGEST_GAP)
        self.pause_until(now + (retry_after or 2.0 ** (self._pauses - 1)))
        self.has_given_up |= self._pauses > _MOST_PAUSES or retry_after > LONGEST_DELAY
