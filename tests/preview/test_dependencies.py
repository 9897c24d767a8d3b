from tests.preview.objects import (
    DUPLICATED,
    binding,
    cluster,
    container,
    customization,
    deployment,
    policy,
    selecting,
    thing,
)

FLEET = (cluster("a"), cluster("b"))
WEB = deployment(
    "web",
    containers=[
        container()
        | {"envFrom": [{"secretRef": {"name": "env"}}], "env": [{"valueFrom": {"configMapKeyRef": {"name": "key"}}}]}
    ],
    volumes=[
        {"secret": {"secretName": "tls"}},
        {"projected": {"sources": [{"secret": {"name": "token"}}]}},
        {"persistentVolumeClaim": {"claimName": "data"}},
    ],
    imagePullSecrets=[{"name": "pull"}],
    serviceAccountName="robot",
)


def on(name, **spec):
    return policy("web", placement={"clusterAffinity": {"clusterNames": [name]}}, **spec)


def places(result):
    return {f"{each['kind']}/{each['name']}": (each["before"], each["after"]) for each in result.dependencies}


def test_what_a_workload_names_goes_with_it_under_propagate_deps(summary):
    named = (
        "ConfigMap/key PersistentVolumeClaim/data Secret/env Secret/pull Secret/tls Secret/token ServiceAccount/robot"
    )
    assert places(summary(*FLEET, WEB, on("a", propagateDeps=True))) == {each: ([], ["a"]) for each in named.split()}
    assert summary(*FLEET, WEB, on("a")).dependencies == []
    assert summary(*FLEET, WEB, on("a", propagateDeps=True), "--feature-gates=PropagateDeps=false").dependencies == []


def test_a_stored_dependency_follows_the_bindings_that_require_it(summary, moorage):
    web = binding("web", scheduling=DUPLICATED, on={"a": 4})
    web["spec"]["propagateDeps"] = True
    web["metadata"]["annotations"]["resourcebinding.karmada.io/dependencies"] = '[{"kind":"ConfigMap"}]'
    required = [{"namespace": "shop", "name": "web-deployment", "clusters": [{"name": "a"}]}]
    resource = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"}
    settings = thing(
        "work.karmada.io/v1alpha2", "ResourceBinding", "settings-configmap", resource=resource, requiredBy=required
    )
    objects = (*FLEET, web, settings, on("b", propagateDeps=True))
    assert places(summary(*objects)) == {"ConfigMap/settings": (["a"], ["b"])}
    assert "ConfigMap shop/settings  b; leaves a; goes to b  shop/web-deployment" in moorage("plan", *objects).out
    assert "Result: b; leaves a; goes to b" in moorage("explain", "cm/settings", *objects).out
    assert "Brings    ConfigMap shop/settings" in moorage("explain", "web", *objects).out
    assert places(summary(*objects, deployment("web"))) == {"ConfigMap/settings": (["a"], [])}


def test_a_script_can_name_dependencies(summary):
    job = thing("example.com/v1", "Fleetjob", settings="mine")
    script = """function GetDependencies(o)
      return {{apiVersion = "v1", kind = "ConfigMap", namespace = "shop", name = o.spec.settings}}
    end"""
    result = summary(
        cluster("a", serves=[job]),
        job,
        selecting(job, propagateDeps=True),
        customization(job, dependencyInterpretation=script),
    )
    assert places(result) == {"ConfigMap/mine": ([], ["a"])}
