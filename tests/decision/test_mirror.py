import pytest

from moorage.decision.mirror import Mirror
from tests.support.objects import a_binding, a_cluster, a_decider


def copy(version, uid="one", **options):
    return a_binding(patch={"metadata": {"resourceVersion": str(version), "uid": uid}}, **options)


@pytest.fixture
def decider():
    return a_decider()


@pytest.fixture
def mirror(decider):
    mirror = Mirror(decider)
    mirror.resource_bindings.changed("default/web-deployment", copy(9))
    return mirror


def versions(decider):
    return [each.resource_version for each in decider.bindings]


def test_the_watch_does_not_take_back_what_a_reply_has_shown(decider, mirror):
    mirror.seen(copy(11))
    mirror.resource_bindings.changed("default/web-deployment", copy(10))
    assert versions(decider) == ["11"]


def test_a_late_reply_does_not_bring_back_a_deleted_binding(decider, mirror):
    mirror.resource_bindings.deleted("default/web-deployment")
    mirror.seen(copy(10))
    assert versions(decider) == []


async def test_a_list_is_believed_even_when_it_goes_back_in_time(decider, mirror):
    await mirror.resource_bindings.replace({"default/web-deployment": copy(3)}, set())
    assert versions(decider) == ["3"]


async def test_a_list_removes_only_what_is_gone_of_its_own_kind(decider, mirror):
    await mirror.cluster_resource_bindings.replace({}, set())
    await mirror.resource_bindings.replace({}, {"default/web-deployment"})
    assert versions(decider) == ["9"]
    await mirror.resource_bindings.replace({}, set())
    assert versions(decider) == []


async def test_a_binding_recreated_between_lists_is_a_deletion_and_an_addition(mirror):
    heard = []
    mirror.binding_listeners.append(lambda old, new: heard.append((old and old.uid, new and new.uid)))
    await mirror.resource_bindings.replace({"default/web-deployment": copy(20, uid="two")}, set())
    assert heard == [("one", None), (None, "two")]


def test_an_unreadable_cluster_is_not_a_deleted_one(decider, mirror):
    mirror.clusters.replace({"a": a_cluster("a"), "b": a_cluster("b")}, set())
    mirror.clusters.replace({}, {"a"})
    assert decider.clusters.current().names == ("a",)
