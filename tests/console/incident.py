"""A fleet in which much is wrong at once."""

import datetime
import json

from moorage import testing
from moorage.api import usage
from tests.preview.objects import DUPLICATED, binding, cluster, stored, waiting
from tests.sharing.objects import GPU, config, queue, workload
from tests.support.world import HEADER

LONG = "a-service-whose-name-is-as-long-as-the-generated-ones-really-are-in-production"
DRAIN = {"taints": [{"key": "moorage/drain", "effect": "NoSchedule"}]}
LAST_DAY = datetime.date(2026, 3, 10)
SETTINGS = config(queue("research", 12, parent="science"), queue("science", 12), queue("guests")) | {
    "survive": "region"
}


def places():
    found = [cluster(f"eu-west-{n}", cpu=40, used=11, region="eu-west") for n in (1, 2)]
    found += [cluster(name, cpu=40, used=1, region="us-east") for name in ("us-east", "us-east-2")]
    for each in (*found, cluster("old", cpu=40, used=32, region="eu-north", **DRAIN)):
        each["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        yield each


def blocked(name, replicas):
    made = binding(name, replicas, on={"old": replicas})
    note = HEADER | {"reason": "NowhereToGo", "message": f"no cluster takes {name}"}
    made["metadata"]["annotations"]["moorage/drain-held"] = json.dumps(note)
    return made


def moving():
    """It goes to both of the clusters in the US, and one replica is starting there."""
    made = binding(
        "moving", 4, on={"eu-west-1": 4, "us-east": 1}, clusterAffinity={"clusterNames": ["us-east", "us-east-2"]}
    )
    move = HEADER | {
        "state": "Moving",
        "intent": {"cause": "SafeMoves", "message": "its placement has changed", "maxSurge": 1, "deadlineSeconds": 600},
        "replicas": 4,
        "proven": {"eu-west-1": 4},
        "targets": {"eu-west-1": 4, "us-east": 1},
        "origin": {"eu-west-1": 4},
        "goal": {"us-east": 3, "us-east-2": 1},
        "since": datetime.datetime.now(datetime.UTC).strftime("%FT%TZ"),
    }
    made["metadata"]["annotations"]["moorage/move"] = json.dumps(move)
    ready = {"clusterName": "eu-west-1", "health": "Healthy", "status": {"replicas": 4, "readyReplicas": 4}}
    made["status"]["aggregatedStatus"] = [ready]
    return stored(made)


def dependency():
    made = binding("settings")
    made["metadata"]["name"] = "settings-configmap"
    needer = {"namespace": "shop", "name": "two-deployment", "clusters": [{"name": "eu-west-1"}, {"name": "eu-west-2"}]}
    resource = made["spec"]["resource"] | {"apiVersion": "v1", "kind": "ConfigMap"}
    return stored(made | {"spec": {"resource": resource, "requiredBy": [needer]}})


def services():
    two = [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 2}]
    needer = binding("two", 1, DUPLICATED, on={"eu-west-1": 1, "eu-west-2": 1}, spreadConstraints=two)
    yield needer | {"spec": needer["spec"] | {"propagateDeps": True}}
    yield binding("european", 6, on={"eu-west-1": 6}, clusterAffinity={"clusterNames": ["eu-west-1", "eu-west-2"]})
    nowhere = {"fieldSelector": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["moon"]}]}}
    yield waiting(binding("zoned", 2, requests={"cpu": "200m"}, clusterAffinity=nowhere), "NoClusterFit")
    for number, cpu in enumerate(("500m", "100", "2")):
        yield waiting(binding(f"{LONG}-{number}", 100 * (number + 1), requests={"cpu": cpu}))
    yield from (blocked(f"blocker-{n}", n) for n in range(1, 6))
    yield from (moving(), dependency())


def gpus():
    """The new job of research takes its guarantee back from the guests."""
    yield testing.cluster("gpu", region="ap-south", allocatable={GPU: 16}, allocated={GPU: 16})
    yield from (stored(workload(name, 8, team="guests", on="gpu")) for name in ("early", "late"))
    yield from (workload("train", 8, team="research"), workload("huge", 64, team="guests"))
    for ago, hours in ((0, 96), (2, 192)):
        day, begin = LAST_DAY - datetime.timedelta(days=ago), 1_700_000_000
        row = usage.Row("science/research", "research", "gpu", {GPU: hours, "cpu": 1})
        record = usage.Day(
            api_version="moorage/v1alpha1",
            scheduler="default-scheduler",
            day=day,
            counted=((begin, begin + 86400),),
            rows=(row,),
        )
        yield usage.as_config_map(record, "")


def written(folder):
    """The console's flags."""
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {}}
    lease["metadata"] = {"namespace": "karmada-system", "name": "karmada-scheduler"}
    (folder / "fleet.json").write_text(json.dumps([*places(), *services(), *gpus(), lease]))
    (folder / "config.json").write_text(json.dumps(HEADER | {"kind": "SchedulerConfiguration"} | SETTINGS))
    return "-f", folder / "fleet.json", f"--config={folder / 'config.json'}"
