"""Upgrades from the last released chart, in a real API server, which refuses a change of a Deployment's selector."""

import pytest

from tests.chart.tools import CHART, umbrella
from tests.released import charts

EXAMPLES = charts.examples()
# The released chart passes no version for 1.18, and this one none for `auto`. The scheduler's rate has no default now.
NEW_DEFAULTS = ("--karmada-version=1.18", "--kube-api-qps=40")


def pod_of(deployment):
    pod = deployment["spec"]["template"]["spec"]
    for container in pod["containers"]:
        container["args"] = [each for each in container.get("args", ()) if each not in NEW_DEFAULTS]
    return pod


def what_must_stay(host):
    return {
        name: (each["metadata"]["uid"], each["spec"]["selector"], pod_of(each))
        for name, each in host.deployments().items()
    } | {
        f"service/{name}": (each["spec"]["selector"], each["spec"]["ports"])
        for name, each in host.list("v1", "Service").items()
    }


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_upgrade_keeps_selectors_and_pods_with_the_same_values_or_reused_ones(host, name):
    values = EXAMPLES[name]
    host.helm("install", "moorage", charts.PACKAGE, values=values)
    before = what_must_stay(host)
    assert before

    host.helm("upgrade", "moorage", CHART, "--reuse-values")
    assert what_must_stay(host) == before
    host.helm("upgrade", "moorage", CHART, "--reset-values", values=values)
    assert what_must_stay(host) == before


@pytest.mark.parametrize("alias", ["", "batch"])
@pytest.mark.parametrize("override", ["", "batch", "platform-moorage"])
def test_a_parent_chart_upgrades_and_rolls_back(host, tmp_path, alias, override):
    dependency, values = {"alias": alias} if alias else {}, {alias or "moorage": {"fullnameOverride": override}}
    host.helm("install", "platform", umbrella(tmp_path / "old", [dependency], charts.PACKAGE), values=values)
    before, [old] = what_must_stay(host), host.deployments().values()

    host.helm("upgrade", "platform", umbrella(tmp_path / "new", [dependency]), values=values)

    [new] = host.deployments().values()
    assert pod_of(new)["containers"] == pod_of(old)["containers"]
    assert (alias and override) or what_must_stay(host) == before
    if override:
        assert list(host.list("v1", "Service")) == [f"{override}-scheduler"]
    host.helm("rollback", "platform")
    assert [each["spec"]["selector"] for each in host.deployments().values()] == [old["spec"]["selector"]]
