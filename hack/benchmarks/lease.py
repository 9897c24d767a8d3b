"""How regularly a program renews its Lease."""

import datetime
import itertools


class Renewals:
    def __init__(self, plane, name="karmada-scheduler"):
        self._plane, self._seen = plane, set()
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/{name}"

    def look(self):
        """More often than it is renewed, which is every two seconds."""
        self._seen.add(datetime.datetime.fromisoformat(self._plane.get(self._path)["spec"]["renewTime"]).timestamp())

    def longest_gap(self):
        return round(max(b - a for a, b in itertools.pairwise(sorted(self._seen))), 1)
