"""The running scheduler: decides one binding at a time, and writes many at once."""

import asyncio
import dataclasses
import functools
import math
from typing import NoReturn

import structlog

from moorage.admission import retries
from moorage.admission.waiting import Waiting
from moorage.api import spread
from moorage.api.binding import Binding, Key
from moorage.decision.commit import Superseded
from moorage.decision.mirror import Mirror
from moorage.kube.events import Recorder
from moorage.kube.pacing import TokenBucket
from moorage.kube.requests import Requests
from moorage.kube.write_pace import WritePace
from moorage.scheduler import margins, resuming
from moorage.scheduler.concurrency import PluginBusy, PluginLimiter, WriteSlots
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.moves import Moves
from moorage.scheduler.outlook import Outlook
from moorage.scheduler.placer import PassResult, Placer
from moorage.scheduler.queue import Order, Queue
from moorage.scheduler.settling import Settling
from moorage.scheduler.triggers import Triggers
from moorage.scheduler.wakes import Wakes
from moorage.writes.guarded import BindingWriter
from moorage.writes.placement import PlacementWriter

_LEAST_SLOTS, _MOST_SLOTS = 4, 32
_MOST_PASSES = 1024
_AFTER_NEW_WORK = 0.5  # and before retries
_TIDY_SECONDS = 1.0
# A group that has returned to a spread may have room only later.
_LOOK_AT_SPREAD_SECONDS = 60.0
# Together under the 30 seconds that a pod gets to stop by default, with time left to release the Lease.
_FINISH_WRITES_SECONDS, _FINISH_EVENTS_SECONDS = 20.0, 1.0
_STUCK_SECONDS = 300.0

_log = structlog.get_logger()


@dataclasses.dataclass(frozen=True)
class Limits:
    qps: float
    burst: int
    retry_policy: retries.Policy
    settle_window: float = 0.0
    keeps_history: bool = True
    is_paced: bool = False
    """Whether bindings are written as fast as the server can take it. `qps` is then for Events alone."""


class Scheduler:
    def __init__(self, client: Requests, mirror: Mirror, limits: Limits, metrics: SchedulerMetrics) -> None:
        self._decider = decider = mirror.decider
        self._mirror, self._metrics, self._clock = mirror, metrics, decider.clock
        self._queue = queue = Queue(self._order_of, metrics.queue)
        self._waiting = waiting = Waiting(
            decider.state,
            decider.admission,
            ready=queue,
            policy=limits.retry_policy,
            outlook=Outlook(decider),
            work=decider.work,
        )
        queue.holds_back, waiting.on_room_wake = waiting.holds, metrics.incoming("ClusterChanged").inc
        self._triggers = Triggers(decider, queue, waiting, metrics)
        self._settling = Settling(limits.settle_window, decider.clusters.clusters, queue.add)
        # No more than half a second of the request budget, so that decisions do not go stale while they wait for it.
        qps = -1 if limits.is_paced else limits.qps
        self._slots = WriteSlots(_MOST_SLOTS if qps < 0 else int(max(_LEAST_SLOTS, min(qps / 2, _MOST_SLOTS))))
        pace = WritePace(self._clock) if limits.is_paced else None
        metrics.write_pace.set_function(lambda: pace.limit if pace else math.nan)
        self._limiter = PluginLimiter(queue.add, lambda: len(decider.clusters.clusters))
        self._recorders = {
            name: Recorder(
                client, name, qps=limits.qps, burst=limits.burst, busy=lambda: len(queue) > 0, clock=self._clock
            )
            for name in decider.profiles
        }
        writer = BindingWriter(
            client.with_budget(-1, 0),
            mirror,
            pay=TokenBucket(qps, limits.burst, self._clock).take,
            pace=pace,
            count=lambda part, result: metrics.writes(part, result).inc(),
            keeps_history=limits.keeps_history,
        )
        self._events = events = BindingEvents(self._recorders)
        self._moves = Moves(decider, events, metrics, queue.add)
        self._placer = Placer(
            decider,
            PlacementWriter(writer, decider),
            events,
            slots=self._slots,
            limiter=self._limiter,
            waiting=waiting,
            doubts=self._triggers.doubts,
            moves=self._moves,
            is_busy=lambda: len(queue) > _MOST_SLOTS,
            metrics=metrics,
        )
        self._passes: dict[Key, asyncio.Task[None]] = {}
        self._room_for_a_pass = asyncio.Semaphore(_MOST_PASSES)
        self._progress_at = self._clock.monotonic()

    def stuck(self) -> str | None:
        """For /healthz. Every request and plugin has a time limit, so passes end even while everything fails."""
        idle = self._clock.monotonic() - self._progress_at
        return f"no binding has been handled for {idle:.0f}s, while some wait" if idle > _STUCK_SECONDS else None

    async def run(self, stop: asyncio.Event) -> None:
        """Returns after `stop`, once the writes in flight have ended."""
        triggers = self._triggers
        wakes = Wakes(self._mirror, triggers.unsettled, triggers.plugins_ask)
        self._mirror.workloads.on_change, self._decider.on_wake = wakes.metadata_changed, wakes.plugin_asked
        self._mirror.workloads.on_other_facts = triggers.facts_changed
        self._mirror.binding_listeners += (
            self._settling.binding_changed,
            triggers.binding_changed,
        )
        self._mirror.cluster_listeners += (
            lambda _old, _new: self._placer.look_for_restore(),
            triggers.cluster_changed,
            self._moves.cluster_changed,
        )
        if self._decider.sees_nodes:
            self._mirror.cluster_listeners.append(self._events.cluster_changed)
            for cluster in self._decider.clusters.clusters.values():
                self._events.cluster_changed(None, cluster)
        self._mirror.on_relisted = triggers.binding_relisted
        resuming.assume_recent(self._decider)
        waking = self._waiting.begin()
        reserve = self._decider.reserve
        measuring = [margins.publish(reserve, self._metrics.reserve_margin)] if reserve else []
        self._publish_gauges()
        _log.info("Scheduling", clusters=len(self._decider.clusters.clusters), bindings=len(self._decider.bindings))
        try:
            async with asyncio.TaskGroup() as group:
                recording = [group.create_task(recorder.run()) for recorder in self._recorders.values()]
                feeding = [
                    group.create_task(each)
                    for each in (
                        triggers.queue_everything(),
                        triggers.follow_clusters(),
                        self._tidy(),
                        self._dispatch(),
                        *waking,
                        *measuring,
                    )
                ]
                await stop.wait()
                for task in feeding:
                    task.cancel()
                await self._finish()
                for task in recording:
                    task.cancel()
        finally:
            passes = list(self._passes.values())
            for unfinished in passes:
                unfinished.cancel()
            await asyncio.gather(*passes, return_exceptions=True)

    async def _dispatch(self) -> NoReturn:
        while True:
            await self._room_for_a_pass.acquire()
            await self._limiter.turns.wait()
            await self._slots.take()
            key = await self._queue.get()
            self._passes[key] = asyncio.create_task(self._pass(key))
            # One decision for each round of the event loop, so that watches and the Lease are never far behind.
            await asyncio.sleep(0)

    async def _pass(self, key: Key) -> None:
        self._waiting.turn_begun(key)
        try:
            await self._handle(key)
        finally:
            self._waiting.turn_ended(key)
            del self._passes[key]
            self._progress_at = self._clock.monotonic()
            self._queue.done(key)
            self._slots.give_back()
            self._room_for_a_pass.release()

    async def _handle(self, key: Key) -> None:
        """The one place that turns the end of a pass into done, again now, or again later."""
        binding = self._decider.bindings.stored.get(key)
        if binding is None or not self._decider.serves(binding):
            self._placer.forget(key)
            self._waiting.forget(key)
            return
        if self._settling.holds(binding):
            return
        try:
            outcome = await self._placer.place(binding)
        except PluginBusy:
            return
        except Superseded:
            if self._decider.bindings.stored.get(key) is not binding:
                self._queue.add(key)
                return
            # The server knows of a change that the watch has yet to bring.
            outcome = PassResult(binding.generation, "superseded")
        except Exception:
            _log.exception("Handling a binding raised an unexpected error", binding=str(key))
            outcome = PassResult(binding.generation, "unexpected")
        latest = self._decider.bindings.stored.get(key)
        looks = [each for each in (outcome.again_in, *(self._looks(latest) if latest else ())) if each is not None]
        if self._waiting.pass_ended(key, outcome.generation, retry=outcome.retry, look_in=min(looks, default=None)):
            self._metrics.queue.retries.inc()
            self._metrics.incoming("ScheduleAttemptFailure").inc()
        if latest and latest.generation != outcome.generation:
            self._metrics.incoming("BindingUpdate").inc()
            self._queue.add(key)
        elif outcome.again:
            self._queue.add(key)

    def _looks(self, binding: Binding) -> tuple[float | None, ...]:
        """Seconds after which it needs a pass although nothing has changed."""
        is_unspread = spread.ANNOTATION in binding.annotations
        return self._moves.next_look(binding), _LOOK_AT_SPREAD_SECONDS if is_unspread else None

    async def _finish(self) -> None:
        for key, task in self._passes.items():
            if key not in self._placer.writing:
                task.cancel()
        if self._passes:
            await asyncio.wait(self._passes.values(), timeout=_FINISH_WRITES_SECONDS)
        await asyncio.gather(*(recorder.flush(_FINISH_EVENTS_SECONDS) for recorder in self._recorders.values()))

    async def _tidy(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._clock.pause(_TIDY_SECONDS))
            self._decider.state.expire()
            if self._decider.admission:
                self._decider.admission.expire()
            self._limiter.fill_places()
            if not len(self._queue):
                self._progress_at = self._clock.monotonic()

    def _order_of(self, key: Key) -> Order:
        binding = self._decider.bindings.stored.get(key)
        profile = binding and self._decider.profiles.get(binding.scheduler_name)
        if not (binding and profile):
            return ()
        if self._placer.has_put_off_status(binding):
            return (_AFTER_NEW_WORK,)
        return self._waiting.is_retry(binding), *profile.queue_order(binding)

    def _count_pending(self, state: str) -> int:
        deferred = {key for key in self._limiter.deferred() if key not in self._queue}
        deferred.update(self._waiting.due())
        if state == "active":
            return len(self._queue) + len(deferred)
        failed = self._waiting.failed()
        keys = failed if state == "unschedulable" else self._waiting.backing_off() - failed
        return sum(key not in self._queue for key in keys - deferred)

    def _publish_gauges(self) -> None:
        metrics = self._metrics
        for state in ("active", "backoff", "unschedulable"):
            metrics.pending.labels(state).set_function(functools.partial(self._count_pending, state))
        metrics.served.set_function(lambda: len(self._triggers.served))
        metrics.assumed.set_function(lambda: len(self._decider.ledger))
