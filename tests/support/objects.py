"""Decoded objects and deciders, for tests of the parts below the public API."""

import json

from moorage import testing
from moorage.api import binding, cluster, versions
from moorage.cli.flags.command import Invocation
from moorage.cli.groups.config_keys import WholeFile
from moorage.cli.groups.decision_flags import DecisionFlags
from moorage.cli.groups.features import Features
from moorage.clock import SYSTEM
from moorage.schema import config_file

SCHEDULED = {
    "type": "Scheduled",
    "status": "True",
    "reason": "Success",
    "message": "Binding has been scheduled successfully.",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
}
AS_KARMADA = {"preset": "karmada"}
SETTLED = {"conditions": [SCHEDULED], "lastScheduledTime": "2026-01-01T00:00:00Z"}
FRESH = {"spec": {"rescheduleTriggeredAt": "2026-02-01T00:00:00Z"}, "status": SETTLED}


def decoded(obj):
    return (cluster if obj["kind"] == "Cluster" else binding).decode(json.dumps(obj).encode())


def a_cluster(name, **options):
    return decoded(testing.cluster(name, **options))


def a_binding(name="web", **options):
    return decoded(testing.binding(name, **options))


def a_decider(*clusters, plugins=(), on=(), karmada="1.18", timings=None, config=None, estimators=None, clock=SYSTEM):
    """`on` names the feature gates to turn on."""
    features = Features(karmada_version=versions.parse(karmada), named_gates=tuple((name, True) for name in on))
    flags = DecisionFlags()
    if config is not None:
        text = json.dumps({"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration", **config})
        vars(flags)["file"] = config_file.parse(text.encode(), "config", WholeFile)
    setup = flags.setup(Invocation(plugins=plugins), features, estimators=estimators is not None)
    decider = setup.decider(timings=timings, estimators=estimators, clock=clock)
    for each in clusters:
        decider.clusters.put(each)
    return decider


def decide_as_karmada(binding, objects, *, flags=(), **options):
    return testing.decide(binding, objects, flags=["--preset=karmada", *flags], **options)


def terms(**clusters_by_term):
    return {"clusterAffinities": [{"affinityName": name, "clusterNames": on} for name, on in clusters_by_term.items()]}


def spread(**bounds):
    """`spread(region=(2, 3))`; a bound of None is left out."""
    return {
        "spreadConstraints": [
            {"spreadByField": field, "minGroups": least, **({} if most is None else {"maxGroups": most})}
            for field, (least, most) in bounds.items()
        ]
    }


def weights(**by_cluster):
    rules = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in by_cluster.items()]
    return {"replicaScheduling": {"weightPreference": {"staticWeightList": rules}}}


def models(*grades):
    """A patch that gives a cluster a resource model from `(count, cpu, memory)` grades."""
    return {
        "spec": {
            "resourceModels": [
                {"grade": grade, "ranges": [{"name": "cpu", "min": str(cpu)}, {"name": "memory", "min": memory}]}
                for grade, (_, cpu, memory) in enumerate(grades)
            ]
        },
        "status": {
            "resourceSummary": {
                "allocatableModelings": [{"grade": grade, "count": each[0]} for grade, each in enumerate(grades)]
            }
        },
    }
