"""Decisions alone: through the framework, with metrics on and no server."""

import asyncio
import statistics
import time

import msgspec
import prometheus_client

import moorage
from hack.benchmarks import generate
from moorage import testing
from moorage.framework.metrics import FrameworkMetrics
from tests.support.objects import AS_KARMADA, a_decider, decoded, spread

ROUNDS = 5


class PlainFilter(moorage.Plugin):
    def filter(self, cycle, cluster):
        return "cluster(s) were frozen" if cluster.labels.get("frozen") == "yes" else None


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[100, 1000, 5000])


def measure(options):
    for count in options.clusters:
        seconds = cpu_for_each(generate.clusters(count), generate.bindings(3000, count))
        yield {"what": "mixed placements", "clusters": count, "per_cpu_second": round(1 / seconds)}

    fleet = generate.clusters(1000)
    mixed = list(generate.bindings(3000, 1000))
    # In turns, so that a busy machine slows both alike.
    times = [cpu_for_each(fleet, mixed) / cpu_for_each(fleet, mixed, config=AS_KARMADA) for _ in range(ROUNDS)]
    yield {"what": "the default against the preset", "clusters": 1000, "times": round(statistics.median(times), 2)}
    yield {
        "what": "with overcommit protection",
        "clusters": 1000,
        "per_cpu_second": round(1 / cpu_with_assumptions(fleet)),
    }

    pooled = list(map(generate.with_pools, generate.clusters(1000)))
    times = [cpu_for_each(pooled, mixed) / cpu_for_each(fleet, mixed) for _ in range(ROUNDS)]
    yield {"what": "five pools each against none", "clusters": 1000, "times": round(statistics.median(times), 2)}
    times = [cpu_with_assumptions(pooled) / cpu_with_assumptions(fleet) for _ in range(ROUNDS)]
    yield {"what": "the same with assumptions", "clusters": 1000, "times": round(statistics.median(times), 2)}
    full = [generate.with_pools(each, is_full=True) for each in generate.clusters(1000)]
    seconds = cpu_for_each(full, mixed[:600])
    yield {"what": "five pools each, and no room but by growing", "clusters": 1000, "ms": round(1000 * seconds, 2)}

    for fill in (0, 0.4):
        plain, reserved = (cpu_among_running(fill, config=each) for each in (None, {"survive": "region"}))
        what = f"a reserve for 10 regions against none, {fill:.0%} used by others"
        yield {"what": what, "clusters": 1000, "times": round(reserved / plain, 2), "ms": round(1000 * reserved, 3)}

    everywhere = [testing.binding(f"app-{number}", strategy="Aggregated") for number in range(300)]
    extra = cpu_for_each(fleet, everywhere, plugins=[PlainFilter]) - cpu_for_each(fleet, everywhere)
    yield {"what": "a one-cluster filter", "clusters": 1000, "ms": round(1000 * extra, 3)}

    for replicas in (10**3, 10**6, 10**9):
        written = [
            testing.binding(f"app-{number}", replicas=replicas, strategy="StaticWeight") for number in range(300)
        ]
        yield {
            "what": "dividing",
            "clusters": 100,
            "replicas": replicas,
            "ms": round(1000 * cpu_for_each(fleet[:100], written), 3),
        }

    for regions in (10, 20, 40, 80):
        half = (regions // 2, regions // 2)
        written = [
            testing.binding(f"app-{number}", placement=spread(region=half, cluster=half)) for number in range(30)
        ]
        seconds = cpu_for_each(generate.clusters(1000, regions=regions), written)
        yield {
            "what": "choosing half the regions",
            "clusters": 1000,
            "regions": regions,
            "ms": round(1000 * seconds, 3),
        }


def cpu_for_each(clusters, bindings, **options):
    """The median of several rounds."""
    timings = FrameworkMetrics(prometheus_client.CollectorRegistry())
    decider = a_decider(*map(decoded, clusters), timings=timings, **options)
    bindings = list(map(decoded, bindings))

    async def one_round():
        started = time.process_time()
        for binding in bindings:
            decision = await decider.decide(binding)
            assert decision.failure is None, decision.failure
        return (time.process_time() - started) / len(bindings)

    return statistics.median(asyncio.run(one_round()) for _ in range(ROUNDS))


def cpu_among_running(fill, *, config, decisions=3000):
    """Each decision is stored, and shown in the summaries. They are timed once this share of the cores is taken."""
    clusters = generate.clusters(1000, regions=10, with_models=False)
    decider = a_decider(*map(decoded, clusters), config=config)
    bindings = list(map(decoded, generate.bindings(3 * decisions, 1000)))
    for each in list(decider.clusters.clusters.values()):
        others = decoded(testing.binding(requests={"cpu": 1})).pods(int(fill * each.summary.total("cpu") / 1000))
        decider.state.move_pods(each.name, (), others)

    async def run():
        spent = 0
        for number, binding in enumerate(bindings):
            started = time.process_time()
            decider.bindings.put(binding)
            targets = (await decider.decide(binding)).targets or {}
            decider.bindings.put(msgspec.structs.replace(binding, targets=targets))
            decider.assume(binding, targets)
            spent += time.process_time() - started if number >= len(bindings) - decisions else 0
            for name, replicas in targets.items():
                decider.state.move_pods(name, (), binding.pods(replicas))
            decider.ledger.forget(binding.key)
        return spent / decisions

    return asyncio.run(run())


def cpu_with_assumptions(clusters, outstanding=1000):
    """Each decision is assumed, and ends the assumption that was made `outstanding` decisions before it."""
    decider = a_decider(*map(decoded, clusters))
    bindings = list(map(decoded, generate.bindings(3 * outstanding, len(clusters))))

    async def run():
        for number, binding in enumerate(bindings):
            if number == outstanding:
                started = time.process_time()
            decider.assume(binding, (await decider.decide(binding)).targets)
            decider.ledger.forget(bindings[number - outstanding].key)
        return (time.process_time() - started) / (len(bindings) - outstanding)

    return asyncio.run(run())
