"""`moorage doctor` against a real host cluster. Its values go through the chart and the programs' own parsers."""

import dataclasses
import json
from pathlib import PurePosixPath

import pytest
import yaml

from moorage.cli import main
from tests.chart.tools import CHART, need, objects_in, of_kind, run
from tests.support import roles
from tests.support.karmadas import METHODS, SECRET_TEXT, Karmada, container_of, pod_of
from tests.support.kinds import definition_of
from tests.support.plane import Plane, eventually
from tests.support.proxy import Proxy

GUARD = "moorage-binding-guard"
BOTH = ("scheduler", "descheduler", "controller-manager")
# What the chart has its own way with. The files are compared by the Secrets behind them.
OURS = {"kubeconfig", "metrics_bind_address", "health_probe_bind_address", "v"}
FILES = [f"scheduler-estimator-{kind}-file" for kind in ("ca", "cert", "key")]


@pytest.fixture(scope="module")
def module_server():
    need("etcd", "kube-apiserver", "helm")
    with Plane(karmada=False) as started:
        yield started


@pytest.fixture
def server(module_server):
    yield module_server
    module_server.wipe()
    eventually(lambda: module_server.list("/apis/apps/v1/deployments") == [])


@dataclasses.dataclass
class Said:
    status: int
    out: str
    err: str

    @property
    def values(self):
        return yaml.safe_load(self.out)


@pytest.fixture
def doctor(server, capfd):
    def examine(objects=(), *flags, kubeconfig=None):
        server.create(*(objects.values() if isinstance(objects, dict) else objects))
        status = main.main(["doctor", f"--kubeconfig={kubeconfig or server.kubeconfig()}", "--context=test", *flags])
        said = Said(status, *capfd.readouterr())
        assert SECRET_TEXT not in said.out + said.err
        return said

    return examine


def taking_over(said, namespace):
    """What the chart renders from the doctor's file, once shadow mode is turned off."""
    off = "--set=scheduler.dryRun=false,descheduler.dryRun=false"
    return objects_in(run("helm", "template", "moorage", CHART, f"-n={namespace}", "-f=-", off, input=said.out))


def settings_of(component, deployment):
    container = container_of(deployment)
    words = [*container.get("command", [""])[1:], *container.get("args", [])]
    settings = main.load(component).parse([each.replace("$(POD_IP)", "10.0.0.1") for each in words])
    asks = component == "descheduler" or settings.estimators.enable_scheduler_estimator
    found = {
        name: value
        for part in settings.parts()
        if asks or part is not settings.estimators
        for name, value in vars(part).items()
        if not dataclasses.is_dataclass(value) and name not in {*OURS, "explicit", "named_gates", "feature_gates"}
        if not name.endswith("_file")
    }
    found |= {"gates": settings.feature_gates} if component == "scheduler" else {}
    paths = {"kubeconfig": settings.api.kubeconfig}
    paths |= {flag: getattr(settings.estimators, flag.replace("-", "_")) for flag in FILES if asks}
    return found | {flag: path and mounted_at(path, deployment) for flag, path in paths.items()}


def mounted_at(path, deployment):
    path, volumes = PurePosixPath(path), {each["name"]: each for each in pod_of(deployment)["volumes"]}
    [mount] = [
        each for each in container_of(deployment)["volumeMounts"] if each["mountPath"] in (str(path), str(path.parent))
    ]
    source, file = volumes[mount["name"]]["secret"], mount.get("subPath", path.name)
    return source["secretName"], {each["path"]: each["key"] for each in source.get("items", [])}.get(file, file)


def assert_matches(said, karmada, objects):
    ours = {container_of(each)["name"]: each for each in of_kind("Deployment", taking_over(said, karmada.namespace))}
    assert ours.keys() == objects.keys() & {"scheduler", "descheduler"}
    for component, deployment in ours.items():
        assert settings_of(component, deployment) == settings_of(component, objects[component])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("namespace", "name"), [("karmada-system", "karmada"), ("fleet", "prod")])
@pytest.mark.parametrize("components", [("scheduler",), BOTH])
def test_the_values_give_moorage_the_flags_and_secrets_of_each_method(doctor, method, namespace, name, components):
    karmada = Karmada(method, namespace, name, components=components)
    objects = karmada.objects()

    said = doctor(objects)

    assert said.status == 0
    named = {"name": name} if method in ("helm", "operator") else {}
    assert said.values["karmada"] == {"installMethod": method, **named}
    assert said.values["scheduler"]["dryRun"] is True
    assert said.values.keys() <= {"karmada", "scheduler", "descheduler", "schedulerEstimator"}
    assert "kubeconfig" not in said.values["scheduler"]
    assert_matches(said, karmada, objects)


@pytest.mark.parametrize(
    "flags",
    [
        ["--plugins=*,-ClusterLocality", "--feature-gates", "WorkloadAffinity=true", "--feature-gates=Failover=true"],
        ["--kube-api-qps", "-1", "--kube_api_burst=2000000", "-v4", "--enable-empty-workload-propagation"],
        ["--rate-limiter-max-delay=1m", "--rate-limiter-qps=50", "--master=https://karmada.example.com:5443"],
        ["--leader-elect-resource-name=ours", "--leader-elect-resource-namespace=locks", "--scheduler-name=123"],
        ["--leader-elect-lease-duration=90s", "--leader-elect-renew-deadline=1m", "--leader-elect-retry-period=500ms"],
        [
            "--scheduler-estimator-service-prefix=own",
            "--scheduler-estimator-port=9",
            "--scheduler-estimator-timeout=1s",
        ],
        ["--disable-scheduler-estimator-in-pull-mode", "--scheduler-estimator-service-namespace=other"],
        ["--disable-scheduler-estimator-in-pull-mode", "--enable-scheduler-estimator=false"],
        [f"--{flag}=" for flag in FILES],
        [f"--{flag}=" for flag in FILES[1:]],
        ["--karmada-version=auto", "--preset=karmada"],
        ["--karmada-version=1.17"],
        ["--insecure-skip-estimator-verify", f"--{FILES[0]}="],
    ],
    ids=lambda flags: flags[0],
)
def test_flags_of_ones_own_carry_over(doctor, flags):
    karmada = Karmada("karmadactl", "fleet")
    objects = karmada.objects(*flags)
    said = doctor(objects)
    assert said.status == 0
    assert_matches(said, karmada, objects)


def test_secrets_of_ones_own_and_the_pods_placement_carry_over(doctor):
    karmada = Karmada("manifests", "karmada-system", components=BOTH)
    objects = karmada.objects()
    container_of(objects["descheduler"])["command"] += ["--descheduling-interval=30s", "--unschedulable-threshold=1h"]
    items = [{"key": "config", "path": "karmada.config"}]
    placement = {"nodeSelector": {"pool": "on"}, "tolerations": [{"operator": "Exists"}], "priorityClassName": "high"}
    pod_of(objects["scheduler"]).update(placement, imagePullSecrets=[{"name": "pull"}])
    pod_of(objects["scheduler"])["volumes"][0]["secret"] = {"secretName": "mine", "items": items}
    pod_of(objects["descheduler"])["volumes"][1]["secret"] = {"secretName": "mine"}
    keys = ("config", "ca.crt", "tls.crt", "tls.key")
    objects["mine"] = karmada.object("v1", "Secret", "mine", stringData=dict.fromkeys(keys, SECRET_TEXT))

    said = doctor(objects)

    assert said.status == 0
    assert_matches(said, karmada, objects)
    ours = next(
        each for each in of_kind("Deployment", taking_over(said, "fleet")) if "-sch" in each["metadata"]["name"]
    )
    assert {key: pod_of(ours)[key] for key in placement} == placement
    assert pod_of(ours)["imagePullSecrets"] == [{"name": "pull"}]


def in_a_shell(container):
    container["command"] = [
        "/bin/sh",
        "-c",
        "ulimit -n 9; exec " + " \\\n  ".join(container["command"]) + " 2>&1 | tee",
    ]


def as_args(container):
    container["command"], container["args"] = container["command"][:1], container["command"][1:]


def from_the_environment(container):
    container["env"].append({"name": "OFF", "value": "ClusterLocality"})
    container["command"][-1] = "--plugins=*,-$(OFF)"


@pytest.mark.parametrize("rewrite", [in_a_shell, as_args, from_the_environment])
def test_a_command_is_read_however_it_is_written(doctor, rewrite):
    objects = Karmada("helm", "fleet").objects("--plugins=*,-ClusterLocality")
    rewrite(container_of(objects["scheduler"]))
    said = doctor(objects)
    assert (said.status, said.values["scheduler"]) == (0, {"dryRun": True, "plugins": ["*", "-ClusterLocality"]})


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([f"--token={SECRET_TEXT}"], 1, "has --token, which Moorage does not accept"),
        (["--token", SECRET_TEXT], 1, "has --token, which"),
        ([f"--master=https://me:{SECRET_TEXT}@example.com"], 1, "--master of karmada-scheduler was not copied"),
        (["--feature-gates=Ours=true"], 1, "has --feature-gates, which"),
        (["--plugins=*,Ours"], 1, "names plugins that Moorage lacks: Ours"),
        (["--plugins=-ClusterLocality"], 1, "enables nothing"),
        (["--scheduler-name=$(POD_IP)"], 1, "--scheduler-name of karmada-scheduler has a variable"),
        (["--kubeconfig=/baked/in"], 1, "--kubeconfig in karmada-scheduler cannot be traced to a Secret"),
        (["--kubeconfig=/etc/karmada/config/other"], 1, "fleet/karmada-scheduler-config lacks other"),
        ([f"--{FILES[0]}=/etc/karmada/config/karmada.config"], 1, "come from several Secrets"),
        (["--leader-elect=false"], 0, "holds no Lease"),
        (["--scheduler-name=batch"], 0, "the chart takes a Lease of its own"),
        (["--enable-pprof"], 0, "--enable-pprof, which would do nothing"),
    ],
)
def test_it_says_what_it_cannot_carry_over(doctor, flags, status, words):
    said = doctor(Karmada("karmadactl", "fleet").objects(*flags, "--kube-api-burst=7"))
    assert said.status == status
    assert words in said.err
    assert said.values["scheduler"]["kubeAPIBurst"] == 7


@pytest.mark.parametrize(
    ("scheduler", "manager", "version", "status", "words"),
    [
        ("karmada-scheduler:v1.19.0-rc.0@sha256:" + "0" * 64, "v1.19.0", None, 0, ""),
        ("karmada-scheduler:v1.20.1", "v1.20.1", None, 0, "newer than this Moorage"),
        ("karmada-scheduler:v1.16.8", "v1.17.5", "1.16", 0, "the controller manager of 1.17"),
        ("karmada-scheduler:v1.14.2", "v1.14.2", "1.14", 1, "older than 1.15"),
        ("karmada-scheduler:latest", "latest", None, 0, "does not tell Karmada's version"),
        ("our-scheduler:v2.3.0", "v1.15.9", None, 0, "is not named as Karmada's image"),
    ],
)
def test_a_version_is_named_only_when_the_images_differ_or_are_too_old(
    doctor, scheduler, manager, version, status, words
):
    objects = Karmada("helm", "fleet", tag=manager).objects()
    container_of(objects["scheduler"])["image"] = scheduler
    said = doctor(objects)
    assert (said.values["karmada"].get("version"), said.status) == (version, status)
    others = [line for line in said.err.splitlines() if GUARD not in line]
    assert words in said.err if words else others == []


@pytest.mark.parametrize(("selected", "own_budgets"), [("prod", 0), ("other", 1)])
def test_under_the_operator_the_scheduler_ends_up_with_one_budget(doctor, selected, own_budgets):
    karmada = Karmada("operator", "fleet", "prod")
    labels = {"app.kubernetes.io/name": "karmada-scheduler", "app.kubernetes.io/instance": selected}
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": labels}}
    said = doctor([*karmada.objects().values(), karmada.object("policy/v1", "PodDisruptionBudget", "it", spec=spec)])
    assert len(of_kind("PodDisruptionBudget", taking_over(said, "fleet"))) == own_budgets
    assert ("The budget it would select" in said.err) == (not own_budgets)


def admitting(*selectors):
    return {"podSelector": {}, "ingress": [{"from": [{"podSelector": {"matchLabels": each}} for each in selectors]}]}


POLICY, THEIRS = ("networking.k8s.io/v1", "NetworkPolicy", "closed"), {"app": "karmada-scheduler"}


@pytest.mark.parametrize(
    ("identity", "spec", "words", "is_said"),
    [
        (POLICY, admitting(THEIRS), "NetworkPolicy closed", True),
        (POLICY, admitting(THEIRS, {"moorage/component": "scheduler"}), "NetworkPolicy", False),
        (POLICY, {"podSelector": {"matchLabels": THEIRS}, "egress": [{}]}, "NetworkPolicy closed", True),
        (("v1", "ResourceQuota", "cap"), {"hard": {"limits.memory": "9Gi"}}, "cap counts limits.memory", True),
        (("v1", "ResourceQuota", "cap"), {"hard": {"pods": "9"}}, "ResourceQuota", False),
        (("v1", "Service", "karmada-scheduler-estimator-eu"), {"ports": [{"port": 1}]}, "ask those in fleet", True),
        (("v1", "Service", "other"), {"ports": [{"port": 1}]}, "rest on the clusters' summaries", True),
    ],
)
def test_it_warns_of_what_else_is_in_the_namespace(doctor, identity, spec, words, is_said):
    karmada = Karmada("karmadactl", "fleet")
    said = doctor([*karmada.objects().values(), karmada.object(*identity, spec=spec)])
    assert (said.status, words in said.err) == (0, is_said)


def test_after_a_takeover_the_values_do_not_stop_the_scheduling(doctor, server):
    objects = Karmada("helm", "fleet").objects()
    objects["scheduler"]["spec"]["replicas"] = 0
    first = doctor(objects)
    server.create(*of_kind("Deployment", taking_over(first, "fleet")))

    said = doctor()

    assert "dryRun" not in said.out
    assert "is scaled to 0" in said.err and "already installed here, as moorage" in said.err


def test_several_karmadas_are_told_apart(doctor):
    one = Karmada("operator", "fleet", "one", components=BOTH)
    said = doctor([*one.objects().values(), *Karmada("operator", "fleet", "two").objects().values()])
    assert (said.status, said.out) == (2, "")
    assert "-n fleet --deployment one-karmada-scheduler, or -n fleet --deployment two-karmada-scheduler" in said.err

    found = [doctor((), f"--deployment={name}-karmada-scheduler").values for name in ("one", "two")]
    assert [(each["karmada"]["name"], "descheduler" in each) for each in found] == [("one", True), ("two", False)]


def test_a_cluster_without_karmada_and_a_context_that_is_not_karmadas_are_named(doctor):
    assert "not that of the Karmada API server" in doctor().err
    said = doctor(Karmada("helm", "fleet").objects(), "--karmada-context=test")
    assert said.status == 2 and "--karmada-context: cannot read the schema" in said.err


def test_it_says_when_the_binding_guard_is_not_in_force_or_cannot_be_checked(doctor, server):
    def of_guard(*flags, **options):
        said = doctor((), *flags, **options)
        assert said.status == 0, said.err
        return "".join(line for line in said.err.splitlines() if GUARD in line)

    definition, karmada = definition_of("ResourceBinding", 17), "--karmada-context=test"
    policy, binding = yaml.safe_load_all((roles.DEPLOY / "binding-guard.yaml").read_text())
    server.create(definition, *Karmada("helm", "fleet").objects().values())

    assert "was not checked: give --karmada-context" in of_guard()
    assert "Apply deploy/binding-guard.yaml" in eventually(lambda: of_guard(karmada))
    for alone in (policy, binding):
        server.create(alone)
        assert "is missing" in of_guard(karmada)
        server.delete(alone)
    server.create(policy, binding)
    assert of_guard(karmada) == ""
    server.patch(binding, {"spec": {"validationActions": ["Warn"]}})
    assert "is not bound with the action Deny" in of_guard(karmada)

    with Proxy(server) as proxy, proxy.answer(403, "no right", path="validatingadmission"):
        assert "was not checked: HTTP 403 no right" in of_guard(karmada, kubeconfig=proxy.kubeconfig())
    # Deleted here, since a wipe goes behind the API server's back and would leave its schema published.
    server.delete(definition)


def test_it_only_reads_and_no_secret_but_those_that_are_mounted(doctor, server):
    with Proxy(server) as proxy:
        proxy.small_pages(1)
        said = doctor(Karmada("karmadactl", "fleet").objects(), kubeconfig=proxy.kubeconfig())
    assert said.status == 0
    assert {each.method for each in proxy.requests} == {"GET"}
    assert [each.path.partition("/secrets")[2] for each in proxy.seen(path="/secrets")] == [
        "/karmada-scheduler-config",
        "/karmada-cert",
    ]


def test_the_right_to_list_one_namespaces_deployments_is_enough(doctor, server):
    karmada, rbac = Karmada("operator", "fleet"), "rbac.authorization.k8s.io"
    rules = [{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]}]
    grant = {"roleRef": {"kind": "Role", "name": "look"}, "subjects": [{"kind": "User", "name": "guest"}]}
    server.create(*karmada.objects().values(), karmada.object(f"{rbac}/v1", "Role", "look", rules=rules))
    server.create(karmada.object(f"{rbac}/v1", "RoleBinding", "look", **grant))
    guest = server.kubeconfig(user="guest")

    assert "name Karmada's namespace with -n" in doctor(kubeconfig=guest).err
    said = eventually(lambda: (tried := doctor((), "-n=fleet", kubeconfig=guest)).status == 0 and tried)

    assert "The Secret karmada-cert was not checked" in said.err
    assert "podDisruptionBudget" not in json.dumps(said.values)


QUEUES = {"scheduler": {"queues": {"default": {"limit": {"cpu": 1}}}}}
PREEMPTS = {"scheduler": {"config": {"profiles": [{"plugins": {"postFilter": {"enabled": [{"name": "Preemption"}]}}}]}}}
PRIORITIES, SETS = "PriorityBasedScheduling", "MultiplePodTemplatesScheduling"


@pytest.mark.parametrize(
    ("tag", "manager", "values", "words"),
    [
        ("v1.18.2", [], QUEUES, f"lacks the gate {PRIORITIES}, which TenantQueues needs"),
        ("v1.18.2", [], PREEMPTS, f"lacks the gate {PRIORITIES}, which Preemption needs"),
        ("v1.18.2", [], {"scheduler": {"plugins": "*,Preemption"}}, f"lacks the gate {PRIORITIES}"),
        ("v1.18.2", [], {"scheduler": {"preemption": {"enabled": False}}}, ""),
        ("v1.18.2", ["--feature-gates", f"Theirs=false, {PRIORITIES}=True"], QUEUES, ""),
        ("v1.18.2", ["--feature-gates=AllAlpha=true"], QUEUES, ""),
        ("v1.18.2", ["--feature-gates=$(GATES)"], QUEUES, f"cannot be read. See for yourself that it has {PRIORITIES}"),
        ("v1.18.2", None, QUEUES, "No controller manager was found"),
        ("v1.19.0", [], QUEUES, ""),
        ("v1.19.0", ["--feature-gates=AllBeta=false"], QUEUES, f"lacks the gate {PRIORITIES}"),
        ("v1.19.0", ["--feature-gates=AllBeta=false"], {}, ""),
        ("v1.18.2", [], {"scheduler": {"featureGates": {SETS: True}}}, f"lacks the gate {SETS}"),
        ("v1.16.8", [], {"scheduler": {"featureGates": {"WorkloadAffinity": True}}}, "has only from 1.17"),
        ("v1.18.2", [], {"schedulerEstimator": {"featureGates": {"AllAlpha": True}}}, "gate ResourceQuotaEstimate"),
    ],
)
def test_it_names_the_gates_that_the_controller_manager_lacks(doctor, tmp_path, tag, manager, values, words):
    objects = Karmada("helm", "fleet", tag=tag).objects()
    if manager is None:
        del objects["controller-manager"]
    else:
        container_of(objects["controller-manager"])["command"] += manager
    (file := tmp_path / "values.yaml").write_text(json.dumps(values))

    said = doctor(objects, f"--values={file}")

    others = [line for line in said.err.splitlines() if GUARD not in line]
    assert said.status == 0
    assert [words in line for line in others] == ([True] if words else [])


def test_the_gates_that_it_copies_from_karmadas_scheduler_are_checked_too(doctor):
    said = doctor(Karmada("helm", "fleet").objects(f"--feature-gates={SETS}=true"))
    assert f"karmada-controller-manager lacks the gate {SETS}" in said.err
