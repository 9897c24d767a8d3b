"""Several replicas, of which only one ever writes."""

import contextlib
import random
import threading
import time

import pytest

from moorage.testing import binding, cluster
from tests.support.plane import ApiFailure, eventually
from tests.support.proxy import Proxy
from tests.support.scheduling import BINDING_WRITES, all_settle, settles, start, targets

LEASE = "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/karmada-scheduler"
LEASE_SECONDS = 3
BRISK = (
    f"--leader-elect-lease-duration={LEASE_SECONDS}s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=200ms",
)


def web(name="web"):
    return binding(name, replicas=4, strategy="StaticWeight")


def leads(scheduler):
    return scheduler.metric("leader_election_master_status") == 1


def last_renewal(proxy):
    return max(seen.at for seen in proxy.seen(method="PUT|POST", path="/leases") if seen.status in (200, 201))


def test_a_standby_is_ready_writes_nothing_and_takes_over_a_released_lease(plane, proxy):
    lasting = ("--leader-elect-lease-duration=1h", "--leader-elect-retry-period=200ms")
    plane.create(cluster("a"))
    leader = start(plane, *lasting, elect=True)
    eventually(lambda: leads(leader))
    standby = start(plane, *lasting, proxy=proxy, elect=True)
    eventually(lambda: standby.probe("/readyz") == 200)
    settles(plane, plane.create(web("early")))
    assert not proxy.seen(**BINDING_WRITES)
    assert leader.stop() == 0
    settles(plane, plane.create(web("late")))


def test_a_leader_that_cannot_renew_stops_writing_mid_backlog_before_its_lease_can_be_taken(plane, proxy):
    plane.create(cluster("a"), *(web(f"app{at}") for at in range(60)))
    leader = start(plane, *BRISK, "--kube-api-qps=15", "--kube-api-burst=1", proxy=proxy, elect=True)
    eventually(lambda: proxy.seen(**BINDING_WRITES))
    proxy.partition(path="/leases")
    assert leader.wait(30) == 1
    assert "leaderelection lost" in leader.log()
    assert proxy.seen(**BINDING_WRITES)[-1].at < last_renewal(proxy) + LEASE_SECONDS
    assert not all(map(targets, plane.bindings()))


def test_a_plugin_that_blocks_fails_the_health_check_and_its_late_decision_is_never_written(plane, proxy, tmp_path):
    (tmp_path / "blocking.py").write_text(
        "import pathlib, time, moorage\n"
        "class Blocking(moorage.Plugin):\n"
        "    def pre_filter(self, cycle):\n"
        f"        (gate := pathlib.Path({str(tmp_path / 'blocked')!r})).touch()\n"
        "        while gate.exists():\n"
        "            time.sleep(0.05)\n"
    )
    plane.create(cluster("a"), web())
    leader = start(plane, *BRISK, f"--plugin-dir={tmp_path}", "--plugins=*,Blocking", proxy=proxy, elect=True)
    eventually((tmp_path / "blocked").exists)
    start(plane, *BRISK, elect=True)
    with pytest.raises(OSError, match="timed out"):
        leader.probe("/healthz", timeout=1)
    settles(plane, web(), {"a": 4})
    (tmp_path / "blocked").unlink()
    assert leader.wait(30) == 1
    assert not proxy.seen(**BINDING_WRITES)


class OtherWriter(threading.Thread):
    """Scales and evicts with guarded writes, as Karmada's controllers do, and checks every copy that it reads."""

    def __init__(self, plane, apps):
        super().__init__()
        self.plane, self.apps, self.done = plane, apps, threading.Event()
        self.wanted, self.wrongs = {}, []

    def run(self):
        rng = random.Random(1)
        while not self.done.wait(0.03):
            stored = self.plane.get(rng.choice(self.apps))
            self.check(stored)
            spec = {"replicas": rng.randint(1, 20)}
            if targets(stored) and rng.random() < 0.5:
                evicted = rng.choice(sorted(targets(stored)))
                kept = [each for each in stored["spec"]["clusters"] if each["name"] != evicted]
                spec = {"clusters": kept, "gracefulEvictionTasks": [{"fromCluster": evicted}]}
            with contextlib.suppress(ApiFailure):
                guard = {"resourceVersion": stored["metadata"]["resourceVersion"]}
                written = self.plane.patch(stored, {"metadata": guard, "spec": spec})
                self.wanted[stored["metadata"]["name"]] = written["spec"]["replicas"]

    def check(self, stored):
        spec, name = stored["spec"], stored["metadata"]["name"]
        if any(task["fromCluster"] in targets(stored) for task in spec.get("gracefulEvictionTasks", ())):
            self.wrongs.append(("an eviction was undone", stored))
        if spec["replicas"] != self.wanted.get(name, spec["replicas"]):
            self.wrongs.append(("a scale was undone", stored))
        is_observed = stored.get("status", {}).get("schedulerObservedGeneration") == stored["metadata"]["generation"]
        if is_observed and sum(targets(stored).values()) != spec["replicas"]:
            self.wrongs.append(("observed without being placed", stored))


def test_two_replicas_survive_kills_freezes_and_partitions_while_another_writer_scales_and_evicts(plane):
    apps = [web(f"app{at}") for at in range(12)]
    plane.create(*map(cluster, "abc"), *apps)
    with Proxy(plane) as one, Proxy(plane) as two:
        replicas = {proxy: start(plane, *BRISK, proxy=proxy, elect=True) for proxy in (one, two)}

        def leading():
            for proxy, replica in replicas.items():
                if replica.poll() is not None:  # as the kubelet would
                    replicas[proxy] = start(plane, *BRISK, proxy=proxy, elect=True)
            return next((proxy for proxy, replica in replicas.items() if leads(replica)), None)

        writer = OtherWriter(plane, apps)
        writer.start()
        try:
            for fault in ("kill", "freeze", "partition") * 2:
                proxy = eventually(leading, 60)
                began = time.monotonic()
                eventually(
                    lambda proxy=proxy, began=began: proxy.seen(**BINDING_WRITES, when=lambda seen: seen.at > began)
                )
                leader, holder = replicas[proxy], plane.get(LEASE)["spec"]["holderIdentity"]
                {"kill": leader.end, "freeze": leader.freeze, "partition": proxy.partition}[fault]()
                eventually(lambda holder=holder: plane.get(LEASE)["spec"]["holderIdentity"] != holder, 60)
                proxy.clear()
                leader.thaw()
                assert leader.wait(30) != 0
        finally:
            writer.done.set()
            writer.join()
        eventually(leading, 60)
        for stored in all_settle(plane):
            writer.check(stored)
    assert len(writer.wanted) == len(apps)
    assert writer.wrongs == []
