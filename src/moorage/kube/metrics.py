"""This package's metrics, made once for each registry so that any number of clients and watches can share it."""

from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry

from moorage.meters import Meters


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        counter, gauge = Meters(registry).counter, Meters(registry).gauge
        self.requests = counter("rest_client_requests_total", "Requests to the API server.", "code", "method", "host")
        self.leading = gauge("leader_election_master_status", "1 while this process holds the Lease.", "name")
        self.watch_staleness = gauge(
            "moorage_watch_staleness_seconds", "Time since the server last showed a cache to be current.", "resource"
        )
        self.watch_lists = counter("moorage_watch_lists_total", "Complete lists loaded.", "resource")
        self.watch_failures = counter("moorage_watch_failures_total", "Lists and watches that failed.", "resource")
        self.watch_skipped = counter(
            "moorage_watch_skipped_objects_total", "Object versions that could not be read or applied.", "resource"
        )
        self.events = counter(
            "moorage_events_total", "Events by outcome: sent, dropped, throttled or failed.", "type", "outcome"
        )


_made: WeakKeyDictionary[CollectorRegistry, Metrics] = WeakKeyDictionary()


def metrics_in(registry: CollectorRegistry) -> Metrics:
    if registry not in _made:
        _made[registry] = Metrics(registry)
    return _made[registry]
