"""Workloads' and namespaces' labels, as plugins, expressions and `moorage.testing` see them."""

import pytest

from moorage import Plugin, testing
from moorage.api.metadata import Kind

FLEET = [testing.cluster("open", allocatable={"cpu": 900}), testing.cluster("pci", labels={"pci": "true"})]
WEB = testing.binding(requests={"cpu": 1}, targets={"open": 1})
PCI = testing.workload(WEB, labels={"pci": "true"})
DEPLOYMENTS = {"metadataOf": [{"apiVersion": "apps/v1", "kind": "Deployment"}]}


class PciOnly(Plugin):
    def filter(self, cycle, cluster):
        is_needed = cycle.workload.labels.get("pci") == "true"
        return "cluster(s) were not PCI" if is_needed and "pci" not in cluster.labels else None


def test_a_filter_reads_the_workloads_labels():
    assert testing.decide(WEB, [*FLEET, PCI], plugins=[PciOnly]).targets == {"pci": 1}
    assert testing.decide(WEB, [*FLEET, PCI], plugins=[PciOnly], config=DEPLOYMENTS).targets == {"pci": 1}
    assert testing.decide(WEB, [*FLEET, testing.workload(WEB)], plugins=[PciOnly]).targets == {"open": 1}


def with_metadata(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


@pytest.mark.parametrize(
    ("objects", "config", "why"),
    [
        ([], DEPLOYMENTS, "it was not among the objects"),
        ([PCI], {}, "add {apiVersion: apps/v1, kind: Deployment} to metadataOf"),
        ([with_metadata(PCI, uid="earlier")], None, "the binding is of another copy"),
        ([with_metadata(PCI, resourceVersion="6")], None, "the binding is of another copy"),
    ],
)
def test_unknown_labels_end_the_decision_and_move_nothing(objects, config, why):
    binding = WEB | {"spec": WEB["spec"] | {"resource": WEB["spec"]["resource"] | {"resourceVersion": "7"}}}
    outcome = testing.decide(binding, [*FLEET, *objects], plugins=[PciOnly], config=config)
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"open": 1})
    assert f"the labels of the Deployment web, which are unknown: {why}" in outcome.message


def test_labels_put_on_the_binding_by_mistake_get_a_warning():
    with pytest.warns(UserWarning, match="does not copy 'pci' from a workload"):
        assert testing.binding(labels={"pci": "true"})["metadata"]["labels"]["pci"] == "true"


def expression(text, *objects):
    flags, args = ["--plugins=*,ClusterExpression"], {"ClusterExpression": {"filter": text}}
    return testing.Scheduler([*FLEET, *objects], flags=flags, args=args)


def test_an_expression_reads_both_and_follows_their_changes():
    text = '("pci" in workload.metadata.labels || "pci" in namespaceObject.metadata.annotations)'
    text += ' == (cluster.metadata.name == "pci")'
    with expression(text, PCI) as scheduler:
        assert "the Namespace default, which are unknown" in scheduler.decide(WEB).message
        scheduler.apply(testing.namespace())
        assert scheduler.decide(WEB).targets == {"pci": 1}
        scheduler.apply(testing.workload(WEB))
        assert scheduler.decide(WEB).targets == {"open": 1}
        scheduler.apply(testing.namespace(annotations={"pci": ""}))
        assert scheduler.decide(WEB).targets == {"pci": 1}


def test_an_expression_that_only_has_the_word_needs_no_labels():
    with expression('!("workload" in cluster.metadata.labels)') as scheduler:
        assert scheduler.decide(WEB).reason == "Success"


def test_a_kind_that_is_written_wrongly_is_refused():
    with pytest.raises(testing.ConfigurationError, match=r"metadataOf\[0\].kind: write it as in Deployment"):
        testing.Scheduler(config={"metadataOf": [{"apiVersion": "apps/v1", "kind": "deployments"}]})


@pytest.mark.parametrize(
    "names", ["Job jobs", "Ingress ingresses", "NetworkPolicy networkpolicies", "Gateway gateways"]
)
def test_the_plural_of_a_kind(names):
    kind, plural = names.split()
    assert Kind("v1", kind).resource == plural
