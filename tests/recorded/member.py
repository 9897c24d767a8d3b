"""The member cluster that Karmada's estimator was recorded on, and the gRPC exchanges with it."""

import datetime
import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).with_name("estimator")
EXCHANGES = json.loads((FOLDER / "exchanges.json").read_text())
# Owners come before what they own, and quotas after the pods that they would refuse.
KINDS = "PriorityClass RuntimeClass Node Deployment StatefulSet ReplicaSet Pod ResourceQuota".split()  # noqa: SIM905


def read(name):
    return yaml.load((FOLDER / f"{name}.yaml").read_text(), yaml.CSafeLoader)


def store(server):
    """Store the objects as if just recorded, without what only Moorage counts: sidecars and pod-level requests."""
    recorded_at = min(datetime.datetime.fromisoformat(exchange["recordedAt"]) for exchange in EXCHANGES)
    age = datetime.datetime.now(datetime.UTC) - recorded_at
    objects = [obj for obj in read("member")["items"] if obj["kind"] in KINDS]
    uids = {}
    for obj in sorted(objects, key=lambda obj: KINDS.index(obj["kind"])):
        recorded = obj["metadata"]
        if obj["kind"] == "PriorityClass" and recorded["name"].startswith("system-"):
            continue
        obj["metadata"] = {key: recorded[key] for key in ("namespace", "name", "labels") if key in recorded}
        owners = recorded.get("ownerReferences", [])
        obj["metadata"]["ownerReferences"] = [owner | {"uid": uids[owner["uid"]]} for owner in owners]
        if obj["kind"] == "Pod":
            obj["spec"].pop("resources", None)
            obj["status"].pop("qosClass", None)
            for container in obj["spec"].get("initContainers", []):
                container.pop("restartPolicy", None)
            for condition in obj["status"].get("conditions", []):
                moved = datetime.datetime.fromisoformat(condition["lastTransitionTime"]) + age
                condition["lastTransitionTime"] = moved.strftime("%Y-%m-%dT%H:%M:%SZ")
        uids[recorded["uid"]] = server.create(obj)["metadata"]["uid"]
        if "deletionTimestamp" in recorded:
            server.delete(obj)
