"""Counts and timings of a client's work, in constant memory."""

from dataclasses import dataclass, field

__all__ = ["AggStats"]


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass
class _Mean:
    count: int = 0
    total: float = 0.0

    def push(self, value: float | None) -> None:
        self.count += value is not None
        self.total += value or 0.0

    def mean(self) -> float:
        return _ratio(self.total, self.count)


@dataclass
class ResponseStats:
    """One attempt. Its times are in seconds, and None for a stage that it did not reach."""

    time_delayed: float
    status: int | None = None
    error: object = None
    time_connect: float | None = None
    time_read: float | None = None
    time_total: float | None = None


@dataclass
class AggStats:
    """Totals over every call that was given this object."""

    n_results: int = 0
    n_attempts: int = 0
    n_429: int = 0
    n_errors: int = 0
    n_fatal_errors: int = 0
    n_input_queries: int = 0
    n_extracted_queries: int = 0
    n_query_responses: int = 0
    n_billable_query_responses: int = 0
    time_connect_stats: _Mean = field(default_factory=_Mean)
    time_total_stats: _Mean = field(default_factory=_Mean)

    def throttle_ratio(self) -> float:
        return _ratio(self.n_429, self.n_attempts)

    def error_ratio(self) -> float:
        return _ratio(self.n_errors, self.n_attempts)

    def success_ratio(self) -> float:
        return _ratio(self.n_extracted_queries, self.n_input_queries)

    def __str__(self) -> str:
        return (
            f"connect {self.time_connect_stats.mean():.2f} s, response {self.time_total_stats.mean():.2f} s, "
            f"throttled {self.throttle_ratio():.1%}, errors {self.error_ratio():.1%}, "
            f"success {self.success_ratio():.1%}"
        )

    def summary(self) -> str:
        return (
            f"Extracted {self.n_extracted_queries} of {self.n_input_queries} queries ({self.success_ratio():.1%}).\n"
            f"Attempts: {self.n_attempts}, of which {self.n_429} throttled and {self.n_errors} failed. "
            f"Batches given up: {self.n_fatal_errors}.\n"
            f"Mean seconds: {self.time_connect_stats.mean():.2f} to connect, "
            f"{self.time_total_stats.mean():.2f} for a whole response."
        )
