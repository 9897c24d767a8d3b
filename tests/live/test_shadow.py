"""Shadow mode beside another scheduler: a real one, or the test writing as Karmada's would."""

import json

from moorage.testing import binding, cluster
from tests.support.objects import SCHEDULED
from tests.support.plane import eventually
from tests.support.proxy import WRITES
from tests.support.scheduling import fails, settles, start

COMPARISONS = "moorage_shadow_comparisons_total"


def web(name="web", replicas=8, **options):
    return binding(name, replicas=replicas, requests={"cpu": 1}, **options)


def shadowing(plane, proxy, *flags):
    plane.create(cluster("a", allocatable={"cpu": 30}), cluster("b", allocatable={"cpu": 10}))
    shadow = start(plane, "--dry-run", "--logging-format=json", *flags, proxy=proxy, elect=True)
    eventually(lambda: "Shadowing" in shadow.log())
    return shadow


def counts(shadow):
    return [shadow.metric(COMPARISONS, result=result) for result in ("agreed", "differed", "missed")]


def place(plane, written, **targets):
    annotations = {"policy.karmada.io/applied-placement": json.dumps(written["spec"]["placement"])}
    clusters = [{"name": name, "replicas": replicas} for name, replicas in targets.items()]
    stored = plane.patch(written, {"metadata": {"annotations": annotations}, "spec": {"clusters": clusters}})
    observed = {
        "schedulerObservedGeneration": stored["metadata"]["generation"],
        "lastScheduledTime": "2026-01-01T00:00:00Z",
    }
    plane.patch_status(written, {"conditions": [SCHEDULED], **observed})


def test_it_writes_nothing_and_stays_silent_while_the_other_scheduler_agrees(plane, proxy, tmp_path):
    (tmp_path / "marking.py").write_text(
        "import pathlib, moorage\n"
        "class Marking(moorage.Plugin):\n"
        "    def reserve(self, cycle, targets):\n"
        f"        pathlib.Path({str(tmp_path / 'reserved')!r}).touch()\n"
    )
    shadow = shadowing(plane, proxy, f"--plugin-dir={tmp_path}", "--plugins=*,Marking")
    start(plane, elect=True)
    settles(plane, plane.create(web()), {"a": 6, "b": 2})
    plane.patch(web(), {"spec": {"clusters": [{"name": "a", "replicas": 2}, {"name": "b", "replicas": 2}]}})
    settles(plane, web(), {"a": 5, "b": 3})
    plane.patch(
        web(), {"spec": {"clusters": [{"name": "a", "replicas": 5}], "gracefulEvictionTasks": [{"fromCluster": "b"}]}}
    )
    settles(plane, web(), {"a": 8})
    fails(plane, plane.create(web("large", 99)), "Unschedulable")
    eventually(lambda: counts(shadow) == [4, 0, 0])
    assert "otherwise" not in shadow.log()
    assert not proxy.seen(method=WRITES)
    assert not proxy.seen(path="/leases")
    assert not (tmp_path / "reserved").exists()


def test_it_reports_a_split_that_has_the_right_total_and_counts_what_it_could_not_see(plane, proxy):
    shadow = shadowing(plane, proxy)
    place(plane, plane.create(web()), a=4, b=4)
    eventually(lambda: counts(shadow) == [0, 1, 0])
    (line,) = [json.loads(line) for line in shadow.log().splitlines() if "otherwise" in line]
    assert (line["binding"], line["theirs"], line["ours"]) == (
        "default/web-deployment",
        {"a": 4, "b": 4},
        {"a": 6, "b": 2},
    )

    eventually(lambda: proxy.stall_watches("/resourcebindings"))
    plane.patch(web(), {"spec": {"replicas": 12}})
    place(plane, web(), a=7, b=5)
    place(plane, plane.create(web("unseen")), a=6, b=2)
    proxy.expire_watches("/resourcebindings")
    eventually(lambda: counts(shadow) == [0, 1, 2])
