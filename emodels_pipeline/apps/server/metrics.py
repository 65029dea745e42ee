"""What `/metrics` tells Prometheus. It needs no key, so no label names a site or a dataset."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self, queued: Callable[[], float], lost_workers: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        self.queries = Counter(
            "emodels_queries", "Pages that were asked for.", ["protocol", "page_type", "outcome"], registry=registry
        )
        self.refusals = Counter(
            "emodels_refused_requests", "Requests that were refused whole.", ["problem"], registry=registry
        )
        self.seconds = Histogram(
            "emodels_stage_seconds",
            "The time of a query, and of its stages.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        Gauge("emodels_queued_queries", "Queries that wait or run.", registry=registry).set_function(queued)
        Gauge("emodels_lost_workers", "Workers that died or hung.", registry=registry).set_function(lost_workers)
        ProcessCollector(registry=registry)
