import pytest

from tests.estimator.members import Fed, pods
from tests.support.estimators import limit_range, node


@pytest.mark.parametrize(
    ("requests", "fit"),
    [({}, 4), ({"memory": "1Gi"}, 4), ({"memory": "8Gi"}, 2), ({"cpu": "500m"}, 8), ({"cpu": "0"}, 110)],
)
def test_a_default_request_applies_where_the_pod_names_none(requests, fit):
    member = Fed(node("a", cpu="4"), limit_range("shop", defaultRequest={"cpu": "1"}))
    assert member.fit(pods(**requests), namespace="shop") == fit


def test_the_largest_default_for_containers_in_the_namespace_counts():
    member = Fed(
        node("a", cpu="12"),
        limit_range("shop", "large", defaultRequest={"cpu": "2"}),
        limit_range("shop", "small", defaultRequest={"cpu": "1"}),
        limit_range("shop", "claims", type="PersistentVolumeClaim", defaultRequest={"cpu": "6"}),
        limit_range("other", defaultRequest={"cpu": "4"}),
    )
    assert [member.fit(pods(), namespace=namespace) for namespace in ("shop", "other", "")] == [6, 3, 110]
    assert member.fit(pods(), namespace="shop", assumed=[("other", [pods(2)])]) == 2
