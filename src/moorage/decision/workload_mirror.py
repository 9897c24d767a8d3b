"""Keeps what a decider knows of workloads in step with the API server. A kind is watched once a binding has it."""

import asyncio
import functools
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

import structlog

from moorage.api import facts
from moorage.api.binding import Binding, Key
from moorage.api.facts import Observed
from moorage.api.metadata import Kind, Reference
from moorage.decision.decider import Decider
from moorage.framework.workloads import NOT_YET, policy_of, workload_of
from moorage.kube import discovery
from moorage.kube.client import Client, path
from moorage.kube.errors import KubeError
from moorage.kube.watch import Watch

_LOOK_EVERY, _ASK_AGAIN_SECONDS = 0.05, 20.0
# Whoever may write a binding can name any kind in it.
_MOST_KINDS = 200
_OF_DEVICES = {Reference.of(each)[:2] for each in facts.FOR_DEVICES}

_log = structlog.get_logger()


class WorkloadMirror:
    def __init__(self, decider: Decider) -> None:
        self._decider, self._store = decider, decider.workloads
        self._kinds: dict[Reference, Kind] = {}
        self._unwatched = asyncio.Queue[Kind]()
        self._watches: dict[Reference, Watch[Observed] | None] = {}
        """None while the server has not named the kind."""
        self._bindings: dict[Reference, Key] = {}
        self.on_change: Callable[[Reference, Observed | None, Observed], None] = lambda _reference, _old, _new: None
        self.on_other_facts: Callable[[Key], None] = lambda _key: None
        """Told of each binding that may now lose, preempt or be preempted otherwise than before."""

    async def run(self, client: Client) -> NoReturn:
        self._store.is_followed = True
        kinds = [*self._store.metadata_of.values(), *(facts.FOR_PREEMPTION if self._decider.admission else ())]
        for kind in (*kinds, *(facts.FOR_DEVICES if self._decider.sees_nodes else ())):
            self._want(kind)
        for binding in self._decider.bindings.stored.values():
            self.binding_changed(None, binding)
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._follow(client, await self._unwatched.get()))

    async def loaded_or_failing(self) -> None:
        """Of the kinds so far. One that cannot be listed holds up only the bindings that need it."""
        while not all(map(self._has_been_tried, self._kinds)):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_EVERY)

    def binding_of(self, workload: Reference) -> Binding | None:
        return self._decider.bindings.stored.get(key) if (key := self._bindings.get(workload)) else None

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if old and new and old.resource == new.resource:
            return
        if old and self._bindings.get(workload_of(old)) == old.key:
            del self._bindings[workload_of(old)]
        if new and (facts.are_read(new.resource) or Reference.of(new.resource) in self._store.metadata_of):
            self._bindings[_compact(workload_of(new))] = new.key
            if self._store.is_followed:
                self._want(Kind(new.resource.api_version, new.resource.kind))

    def set(self, reference: Reference, new: Observed | None) -> None:
        old, own = self._store.objects.get(reference), self.binding_of(reference)
        known = own and self._store.of(own)
        self._store.set(reference, new)
        if own and (known != self._store.of(own) or (old and old.facts) != (new and new.facts)):
            self._tell([own])
        if (old and old.facts) != (new and new.facts) and self._decider.admission:
            self._tell(self._bearing_on(reference))
        if (old and old.facts) != (new and new.facts) and reference[:2] in _OF_DEVICES:
            bindings = self._decider.bindings
            near = bindings.in_namespace(reference.namespace) if reference.namespace else bindings
            self._tell([each for each in near if self._store.of(each).facts.claims])
        before, after = (each.facts.count if each else None for each in (old, new))
        if before != after and (reference.group == "apps" or reference.kind.endswith("Runtime")):
            self._tell(filter(None, map(self.binding_of, self._store.built_on(reference))))
        if after and after.base and self._store.is_followed:
            self._want(Kind(after.base.api_version, after.base.kind))
        if new:
            self.on_change(reference, old, new)

    def replace(self, kind: Reference, listed: dict[Reference, Observed], why_unread: str) -> None:
        for reference in {*(each for each in self._store.objects if each[:2] == kind[:2]), *listed}:
            self.set(reference, listed.get(reference))
        if self._store.unread.pop(kind, "") != why_unread:
            is_for_all = kind in map(Reference.of, facts.FOR_PREEMPTION)
            concerned = [each for each in self._decider.bindings if is_for_all or Reference.of(each.resource) == kind]
        else:
            concerned = []
        if why_unread:
            self._store.unread[kind] = why_unread
        self._tell(concerned)

    def _bearing_on(self, reference: Reference) -> Iterable[Binding]:
        kind, bindings = reference._replace(namespace="", name=""), self._decider.bindings
        if kind not in map(Reference.of, facts.FOR_PREEMPTION) or kind in self._store.unread:
            return ()
        near = bindings.in_namespace(reference.namespace) if reference.namespace else bindings
        if kind == Reference.of(facts.BUDGET):
            return near
        is_class = kind == Reference.of(facts.PRIORITY_CLASS)
        return [each for each in near if not each.is_scheduled and (is_class or policy_of(each) == reference)]

    def _tell(self, bindings: Iterable[Binding]) -> None:
        for each in bindings:
            self._decider.bindings.put(self._decider.bindings.stored[each.key])
            self.on_other_facts(each.key)

    def _want(self, kind: Kind) -> None:
        reference = Reference.of(kind)
        if reference in self._kinds:
            return
        if len(self._kinds) >= _MOST_KINDS:
            self._store.unread[reference] = f"no more than {_MOST_KINDS} kinds are read"
            return
        self._kinds[reference], self._store.unread[reference] = kind, NOT_YET
        self._unwatched.put_nowait(kind)

    def _has_been_tried(self, kind: Reference) -> bool:
        watch = self._watches.get(kind)
        return kind in self._watches and (watch is None or watch.synced.is_set() or watch.failure is not None)

    async def _follow(self, client: Client, kind: Kind) -> None:
        reference = Reference.of(kind)
        while not (plural := await self._plural(client, kind)):
            self._watches[reference] = None
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
        sink = _Sink(self, reference, plural)
        decode = functools.partial(facts.decode, kind, with_metadata=reference in self._store.metadata_of)
        reader = client if facts.need_the_spec(kind) else client.metadata_only()
        watch = Watch(reader, path(kind.api_version, plural), decode, sink, optional=True)
        sink.watch = self._watches[reference] = watch
        await watch.run()

    async def _plural(self, client: Client, kind: Kind) -> str | None:
        try:
            plural = await discovery.plural(client, kind)
        except KubeError as error:
            _log.warning("Cannot look a kind up; retrying", kind=kind.kind, error=str(error))
            self.replace(Reference.of(kind), {}, f"its kind cannot be looked up: {error}")
            return None
        if plural is None:
            self.replace(Reference.of(kind), {}, "")
        return plural


def missing_right(kind: Reference, plural: str) -> str:
    return f"Moorage needs the right to list and watch {plural}{f'.{kind.group}' if kind.group else ''}"


def _compact(reference: Reference) -> Reference:
    return Reference(sys.intern(reference.group), reference.kind, sys.intern(reference.namespace), reference.name)


class _Sink:
    def __init__(self, mirror: WorkloadMirror, kind: Reference, plural: str) -> None:
        self._mirror, self._kind, self._plural = mirror, kind, plural
        self.watch: Watch[Observed] | None = None

    def replace(self, objects: dict[str, Observed], _unreadable: set[str], /) -> None:
        is_forbidden = self.watch is not None and self.watch.refused_with == 403
        listed = {self._reference(key): each for key, each in objects.items()}
        self._mirror.replace(self._kind, listed, missing_right(self._kind, self._plural) if is_forbidden else "")

    def changed(self, key: str, obj: Observed, /) -> None:
        self._mirror.set(self._reference(key), obj)

    def deleted(self, key: str, /) -> None:
        self._mirror.set(self._reference(key), None)

    def _reference(self, key: str) -> Reference:
        namespace, _, name = key.rpartition("/")
        return _compact(self._kind._replace(namespace=namespace, name=name))
