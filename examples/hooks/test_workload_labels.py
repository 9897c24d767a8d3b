"""A binding does not carry its workload's labels. Read `cycle.workload`, and name its kind under `metadataOf`."""

from moorage import Plugin, testing


class PciOnly(Plugin):
    def filter(self, cycle, cluster):
        if cycle.workload.labels.get("pci") == "true" and "pci" not in cluster.labels:
            return "cluster(s) were not certified for PCI"
        return None


def test_a_pci_workload_goes_only_to_pci_clusters():
    pay = testing.binding("pay", replicas=4)
    objects = [
        testing.cluster("open"),
        testing.cluster("certified", labels={"pci": "true"}),
        testing.workload(pay, labels={"pci": "true"}),
    ]
    config = {"metadataOf": [{"apiVersion": "apps/v1", "kind": "Deployment"}]}
    assert testing.decide(pay, objects, plugins=[PciOnly], config=config).targets == {"certified": 4}
