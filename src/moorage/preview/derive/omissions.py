"""Says what a change asks for that a plan cannot count, so that it never passes for "unchanged"."""

import collections

from moorage.preview.input.manifests import Findings, Identity, Manifest, some
from moorage.preview.interpret import pods
from moorage.preview.interpret.reading import Reading


class Omissions:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._by_reason: dict[str, list[Manifest]] = collections.defaultdict(list)
        self.bindings: set[Identity] = set()
        """Those whose change is not counted, or not all of it."""

    def of_kind(self, binding: Identity, source: Manifest, reason: str) -> None:
        if reason:
            self._by_reason[reason].append(source)
            self.bindings.add(binding)

    def of_workload(self, binding: Identity, template: Manifest, reading: Reading, *, is_resized: bool) -> None:
        for path, message in reading.omissions:
            self._findings.notices.append(template.unknown(message, path))
            self.bindings.add(binding)
        if where := pods.required_anti_affinity(template.body):
            message = "required pod anti-affinity is not counted, so a cluster may get more replicas than it has nodes"
            # It changes no result unless there are pods to place.
            self._findings.notices.append((template.unknown if is_resized else template.finding)(message, where))

    def close(self) -> None:
        """One notice for each kind."""
        for reason, (first, *others) in self._by_reason.items():
            names = some([str(each.identity) for each in others], 3)
            self._findings.notices.append(first.unknown(reason + (f" (the same goes for {names})" if others else "")))
