"""Queues by GPU model, and devices that pods claim."""

import pytest

from moorage import testing
from tests.pools.objects import (
    DEVICES,
    GPU,
    MODEL,
    claim_template,
    claiming,
    cluster,
    job,
    node,
    of_nodes,
    pool,
    workload,
)
from tests.sharing.objects import config
from tests.support.world import Story, simulated

H100 = {"name": "h100", "resource": GPU, "nodeLabels": {MODEL: "H100"}}
LARGE = {"name": "large", "resource": GPU, "clusterLabels": {"gpu": "large"}}
CLAIMED = {"name": "claimed", "deviceClass": "gpu.example.com"}
MIXED = [node(gpus=8, model="A100"), node(gpus=8, model="H100")]


def limited(*flavors, **limit):
    return config({"name": "default", "limit": limit}, flavors=list(flavors))


def placed_in_turn(objects, *bindings, **options):
    with testing.Scheduler(objects, **options) as scheduler:
        return [scheduler.place(each).targets or {} for each in bindings]


@pytest.mark.parametrize("pools", [[], [pool(each.lower(), 1, 32, 8, each) for each in ("A100", "H100")]])
def test_a_limit_holds_for_one_model(pools):
    asked = [
        job(f"j{at}", n, gpus=1, model=model)
        for at, (n, model) in enumerate([(4, "H100"), (1, "H100"), (1, None), (8, "A100")])
    ]
    placed = placed_in_turn([of_nodes("a", MIXED, *pools)], *asked, config=limited(H100, h100=4))
    assert placed == [{"a": 4}, {}, {}, {"a": 8}]


@pytest.mark.parametrize(
    ("binding", "targets"),
    [
        (job(replicas=6, gpus=1), {"slow": 6}),
        (workload(replicas=12, gpus=1), {"fast": 4, "slow": 8}),
        (workload(replicas=13, gpus=1), {}),
        (workload(replicas=5, gpus=1, strategy="Duplicated"), {"slow": 5}),
    ],
)
def test_a_workload_that_names_no_model_goes_where_its_queue_may_have_it(binding, targets):
    fleet = [
        cluster(name, cpu=99, gpus=n, labels={"gpu": size})
        for name, n, size in [("fast", 16, "large"), ("fast2", 9, "large"), ("slow", 8, "small")]
    ]
    assert placed_in_turn(fleet, binding, config=limited(LARGE, large=4)) == [targets]


def test_a_flavor_of_cpus_is_limited_in_cores():
    spot = {"name": "spot", "resource": "cpu", "clusterLabels": {"spot": "yes"}}
    fleet, asked = [cluster("a", cpu=99, labels={"spot": "yes"})], [workload(f"w{n}", n, "500m") for n in (4, 1)]
    assert placed_in_turn(fleet, *asked, config=limited(spot, spot=2)) == [{"a": 4}, {}]


@simulated
@pytest.mark.parametrize(("first", "is_admitted"), [("A100", True), ("H100", False)])
async def test_a_workload_that_names_no_model_is_charged_for_the_one_that_it_gets(first, is_admitted):
    world, shapes = (
        Story(config=limited(H100, h100=4), estimators=True),
        sorted(MIXED, key=lambda it: it.labels[MODEL] != first),
    )
    world.add(of_nodes("a", shapes), nodes=shapes)
    world.add(job("any", 4, gpus=1))
    await world.wait(1)
    world.add(job("choosy", 4, gpus=1, model="H100"))
    await world.wait(20)
    assert (world.targets("any"), bool(world.targets("choosy"))) == ({"a": 4}, is_admitted)


@simulated
async def test_a_guarantee_of_one_model_is_reclaimed_by_a_workload_that_names_none():
    queues = {"name": "red", "namespaces": ["red"], "guaranteed": {"large": 8}}, {"name": "default"}
    world = Story(config=config(*queues, flavors=[LARGE]))
    for name, size in (("fast", "large"), ("slow", "small")):
        world.add(cluster(name, cpu=99, gpus=8, used={GPU: 8}, labels={"gpu": size}))
        world.add(job(f"on-{name}", 8, gpus=1, targets={name: 8}))
    world.add(job("owed", 8, gpus=1, namespace="red"))
    await world.wait(60)
    assert (world.targets("owed"), world.targets("on-slow"), world.targets("on-fast")) == ({"fast": 8}, {"slow": 8}, {})


@pytest.mark.parametrize(
    ("flavors", "fault"),
    [
        ([H100, H100], "flavors: 2 are named h100"),
        ([H100 | {"name": "cpu"}], "flavors[0].name: 'cpu' cannot name a flavor"),
        ([H100 | {"deviceClass": "x"}], "flavors[0].resource: give this or deviceClass"),
        ([H100 | {"resource": "gpu"}], "flavors[0].resource: no pod requests 'gpu'"),
        ([H100 | {"nodeLabels": {"a b": "c"}}], "flavors[0].nodeLabels: "),
        ([LARGE], "queues[0].limit: no pod requests 'h100'"),
    ],
)
def test_flavors_that_cannot_be_meant_are_refused(flavors, fault):
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(config=limited(*flavors, h100=4))
    assert fault in str(raised.value)


SERVED = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "DeviceClass",
    "metadata": {"name": "gpu.example.com"},
    "spec": {"extendedResourceName": GPU},
}


@pytest.mark.parametrize("limit", [{"claimed": 5}, {DEVICES: 5}, {GPU: 5}])
def test_claimed_devices_count_against_a_limit(limit):
    asked = [job(f"j{at}", n) for at, n in enumerate([3, 2, 1])]
    objects = [cluster("a", cpu=99), SERVED, claim_template(exactly={"count": 2}), *map(claiming, asked)]
    assert placed_in_turn(objects, *asked, config=limited(CLAIMED, **limit)) == [{}, {"a": 2}, {}]


def test_claimed_devices_count_against_declared_pools():
    fleet = [cluster(name, pool(most=1, node={"cpu": 32, DEVICES: n}), cpu=32) for name, n in (("a", 1), ("b", 5))]
    asked = [workload("serve", 6), workload("more", 1)]
    assert placed_in_turn([*fleet, claim_template(), *map(claiming, asked)], *asked) == [{"a": 1, "b": 5}, {}]


def test_each_component_has_its_own_claims():
    components = [{"name": "master", "replicas": 1}, {"name": "worker", "replicas": 3}]
    binding = job(
        kind="PyTorchJob", patch={"spec": {"replicas": None, "replicaRequirements": None, "components": components}}
    )
    plain, worker = (
        {"template": {"spec": {"containers": []} | each}}
        for each in ({}, {"resourceClaims": [{"resourceClaimTemplateName": "one-gpu"}]})
    )
    trainer = testing.workload(binding) | {"spec": {"pytorchReplicaSpecs": {"Master": plain, "Worker": worker}}}
    fleet = cluster("a", cpu=9)
    fleet["status"]["apiEnablements"].append({"groupVersion": "v1", "resources": [{"kind": "PyTorchJob"}]})
    placed = [
        placed_in_turn([fleet, trainer, claim_template()], binding, config=limited(CLAIMED, claimed=n)) for n in (2, 3)
    ]
    assert placed == [[{}], [{"a": 0}]]


@simulated
@pytest.mark.parametrize(
    ("key", "template", "said"),
    [
        ("resourceClaimTemplateName", claim_template("another"), "the ResourceClaimTemplate one-gpu was not found"),
        ("resourceClaimTemplateName", claim_template(exactly={"allocationMode": "All"}), "all devices of a node"),
        (
            "resourceClaimTemplateName",
            claim_template(firstAvailable=[{"deviceClassName": it} for it in "ab"]),
            "alternatives",
        ),
        ("resourceClaimName", claim_template() | {"kind": "ResourceClaim"}, "is shared by its pods"),
    ],
)
@pytest.mark.parametrize("is_limited", [False, True])
async def test_what_cannot_be_counted_is_said_and_passes_no_limit(key, template, said, is_limited):
    binding = job(replicas=2)
    world = Story(
        cluster("a", cpu=9),
        template,
        claiming(binding, key=key),
        binding,
        config=limited(**{GPU if is_limited else "cpu": 8}),
    )
    await world.wait(5)
    assert bool(world.targets("train")) is not is_limited
    assert any(said in each for each in world.told("DevicesNotCounted"))


@simulated
async def test_a_cluster_whose_devices_nothing_counts_is_named():
    world = Story(cluster("a", cpu=9), claim_template(), claiming(job()), job())
    await world.wait(5)
    assert world.told("DevicesNotCounted") == ["The devices of the class gpu.example.com are not counted in a."]
