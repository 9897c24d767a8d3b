"""`post_filter` may name victims when a binding finds no room. `permit` may deny one whose room is reserved."""

from moorage import SKIP, Plugin, Preempt, Unschedulable, testing


class EvictSpot(Plugin):
    def post_filter(self, cycle, trials):
        if cycle.binding.namespace == "spot":
            return SKIP
        for cluster in trials.clusters:
            victims = [each for each in trials.running(cluster) if each.namespace == "spot" and each.is_evictable]
            if victims and trials.place(victims):
                return Preempt(victims)
        return SKIP

    def permit(self, cycle, targets):
        if cycle.binding.annotations.get("approved") == "no":
            raise Unschedulable("it is not approved")


def test_spot_work_makes_way(moorage_scheduler):
    spot = testing.binding("crawl", namespace="spot", requests={"cpu": 100}, targets={"a": 1})
    scheduler = moorage_scheduler([testing.cluster("a", allocated={"cpu": 100}), spot], plugins=[EvictSpot])
    assert scheduler.place(testing.binding(requests={"cpu": 1})).victims == {"spot/crawl-deployment": {"a": 1}}
    held = testing.binding("new", binding_annotations={"approved": "no"})
    assert scheduler.place(held).message == "EvictSpot: it is not approved"
