"""Starting the live scheduler, and reading what it has done to a binding."""

from tests.support.plane import eventually

UNLIMITED = "--kube-api-qps=-1"
BINDING_WRITES = {"method": "PATCH", "path": "resourcebindings/"}
SPEC_WRITES = {"method": "PATCH", "path": "resourcebindings/[^/]+$"}
STATUS_WRITES = {"method": "PATCH", "path": "resourcebindings/[^/]+/status$"}


def start(plane, *flags, proxy=None, elect=False):
    kubeconfig = proxy.kubeconfig() if proxy else None
    return plane.moorage("scheduler", f"--leader-elect={elect}", *flags, kubeconfig=kubeconfig)


def targets(stored):
    return {entry["name"]: entry.get("replicas", 0) for entry in stored["spec"].get("clusters") or ()}


def condition(stored, kind="Scheduled"):
    return next((each for each in stored.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


def is_settled(stored):
    observed = stored.get("status", {}).get("schedulerObservedGeneration")
    return condition(stored).get("status") == "True" and observed == stored["metadata"]["generation"]


def settles(plane, binding, wanted=None, timeout=30):
    """Wait until the binding is placed, on these targets if they are given, and return it."""

    def probe():
        stored = plane.get(binding)
        assert is_settled(stored), stored.get("status")
        assert wanted in (None, targets(stored)), targets(stored)
        return stored

    return eventually(probe, timeout)


def fails(plane, binding, reason):
    def probe():
        stored = plane.get(binding)
        assert condition(stored).get("reason") == reason, condition(stored)
        return stored

    return eventually(probe, 30)


def all_settle(plane, timeout=60):
    def probe():
        stored = plane.bindings()
        unsettled = [each["metadata"]["name"] for each in stored if not is_settled(each)]
        assert not unsettled, unsettled
        return stored

    return eventually(probe, timeout, interval=0.3)


def idles(scheduler):
    """Wait until the scheduler has taken up its bindings and has none left to handle."""
    eventually(
        lambda: (
            scheduler.metric("moorage_bindings_served")
            and not scheduler.metric("workqueue_depth")
            and not scheduler.metric("workqueue_unfinished_work_seconds")
        )
    )


def events(plane, reason):
    return [each for each in plane.events() if each["reason"] == reason]
