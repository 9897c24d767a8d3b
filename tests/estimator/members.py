"""Members built from JSON, through the same decoders that the watches use."""

import json

from moorage.api import wire
from moorage.api.resources import Component
from moorage.estimator.client import requests as writing
from moorage.estimator.member.state import Member
from moorage.estimator.server import requests as reading
from moorage.estimator.server.member_cache import feeds_of, optional_feeds_of
from moorage.estimator.wire import estimator_pb2 as pb


class Fed(Member):
    def __init__(self, *objects):
        super().__init__()
        self.feeds = {path.rpartition("/")[2]: feed for path, feed in feeds_of(self).items()}
        for (path, selector), feed in optional_feeds_of(self).items():
            self.feeds[selector.removeprefix("source=") if "source" in selector else path.rpartition("/")[2]] = feed
        self.put(*objects)

    def put(self, *objects):
        for obj in objects:
            feed, key = self._route(obj)
            feed.changed(key, feed.decode(json.dumps(obj).encode()))

    def delete(self, obj):
        feed, key = self._route(obj)
        feed.deleted(key)

    def fit(self, *components, namespace="", assumed=()):
        """The answer for one set of components. `assumed` holds pairs of a namespace and components."""
        workload, others = _sent(namespace, components), [_sent(*each) for each in assumed]
        workload, *others = (self.admit(each, each.namespace) for each in (workload, *others))
        return self.sets_on_nodes(workload, others, self.quotas.limit(workload, others))

    def _route(self, obj):
        key = "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"]["name"])))
        plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s")
        return self.feeds[obj["source"]["component"] if obj["kind"] == "Event" else plural], key


def pods(replicas=1, *, claim=None, priority="", requests=None, **sizes):
    """A component, as a binding holds it."""
    needs = {"resourceRequest": sizes | (requests or {}), "nodeClaim": claim, "priorityClassName": priority}
    return wire.decoder(Component)(json.dumps({"replicas": replicas, "replicaRequirements": needs}).encode())


def _sent(namespace, components):
    return reading.component_set(pb.SetsRequest.FromString(writing.component_sets(namespace, components)))
