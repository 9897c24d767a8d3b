"""The chart cannot drift from the programs: what it renders goes through their real parsers, as at a pod's start."""

import functools
import re

import pytest
import yaml

from moorage.cli import main
from moorage.cli.commands import descheduler
from moorage.cli.flags import declare
from moorage.cli.flags.command import Invocation
from moorage.cli.groups import decision_flags, from_values, service
from moorage.cli.groups.features import Features
from moorage.config import gates
from tests.chart.tools import ROOT, all_values, of_kind, render, rendered

POD_IP = "fd00::7"


class Program:
    """One Deployment's settings. Files that its pod mounts from a ConfigMap of the release are written to `root`."""

    def __init__(self, deployment, objects, root):
        pod = deployment["spec"]["template"]["spec"]
        self.container = pod["containers"][0]
        self.component = self.container["name"]
        self.mounted = dict(_mounted_files(pod, objects))
        for path, content in self.mounted.items():
            file = root / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.mkdir() if content is None else file.write_text(content)
        self.paths = re.findall(r"=(/\S+)", " ".join(self.container["args"]))
        args = [arg.replace("$(POD_IP)", POD_IP).replace("=/", f"={root}/") for arg in self.container["args"]]
        self.settings = main.load(self.component).parse(args)
        if self.component == "scheduler":
            self.settings, self.setup = decision_flags.configure(self.settings, Invocation())
        elif self.component == "descheduler":
            configured = descheduler.configure(self.settings, Invocation())
            self.settings, self.setup, self.file = configured.settings, configured.setup, configured.file

    def unmounted(self):
        folders = {each["mountPath"] for each in self.container["volumeMounts"] if each["name"].startswith("plugin-")}
        return set(self.paths) - self.mounted.keys() - folders

    def plugins(self):
        return {
            profile.scheduler_name: {
                point: {each.name: each.weight for each in plugins} for point, plugins in profile.points.items()
            }
            for profile in self.setup.profiles
        }

    def look_up(self, dotted):
        return functools.reduce(getattr, dotted.split("."), self.settings)


def _mounted_files(pod, objects):
    """Each path, with its content: nothing for a Secret's key, and None for a folder."""
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    config_maps = {each["metadata"]["name"]: each["data"] for each in of_kind("ConfigMap", objects)}
    for mount in pod["containers"][0]["volumeMounts"]:
        volume, folder = volumes[mount["name"]], mount["mountPath"]
        files = {item["path"]: "" for item in volume.get("secret", {}).get("items", [])}
        files = files or config_maps.get(volume.get("configMap", {}).get("name"))
        yield from ((f"{folder}/{name}", content) for name, content in files.items()) if files else [(folder, None)]


@pytest.fixture
def programs(name, tmp_path):
    objects = rendered(name)
    return {
        short: Program(each, objects, tmp_path / short)
        for each in of_kind("Deployment", objects)
        if (short := each["metadata"]["name"].removeprefix("moorage-"))
    }


STOCK = {
    "decisions.scheduler_name": "default-scheduler",
    "election.leader_elect": True,
    "election.leader_elect_resource_name": "karmada-scheduler",
    "election.leader_elect_resource_namespace": "karmada-system",
    "estimators.enable_scheduler_estimator": False,
    "dry_run": False,
}
ASKING = STOCK | {
    "estimators.enable_scheduler_estimator": True,
    "estimators.scheduler_estimator_service_namespace": "fleet",
}
DEFAULT = Features().feature_gates
ALPHA = {name for name, gate in gates.KNOWN.items() if gate.stage == "Alpha"}

EXPECTED = {
    "recommended": {"scheduler": {"settle_window": 2}},
    "features-values": {
        "scheduler": {"settle_window": 1.5, "history": False, "karmada_version": (1, 17)},
        "descheduler": {"history": False, "karmada_version": (1, 17), "max_per_round": 3},
    },
    "default-values": {"scheduler": STOCK},
    **{name: {"scheduler": {"dry_run": True, "election.leader_elect": False}} for name in ("shadow", "argocd", "flux")},
    "dev": {
        "scheduler": {
            "decisions.scheduler_name": "moorage",
            "election.leader_elect_resource_name": "moorage-scheduler-moorage",
            "feature_gates": DEFAULT | {"PriorityBasedScheduling"},
            "logging.v": 4,
        }
    },
    "staging": {
        "scheduler": ASKING | {"logging.logging_format": "json"},
        "descheduler": {"dry_run": True, "descheduling_interval": 30, "unschedulable_threshold": 60},
        "estimator-staging-eu": {"cluster_name": "staging-eu"},
        "estimator-staging-us": {"cluster_name": "staging-us"},
    },
    "production": {
        "scheduler": ASKING | {"estimators.fleet_estimators": ("moorage-fleet.fleet.svc:10352",)},
        "descheduler": {"dry_run": False, "election.leader_elect_resource_name": "karmada-descheduler"},
        "fleet": {"all_members": True, "cluster_selector": "", "max_member_objects": 250_000},
    },
    "fleet-values": {
        "scheduler": ASKING,
        "descheduler": {
            "estimators.fleet_estimators": ("moorage-fleet-eu.fleet.svc:10352", "moorage-fleet-us.fleet.svc:10352")
        },
        "fleet-eu": {"all_members": True, "cluster_selector": "region in (eu-west, eu-north),!behind-nat"},
        "fleet-us": {"cluster_selector": "region=us-east", "max_member_objects": 1_000_000},
        "estimator-edge": {"all_members": False, "cluster_name": "edge"},
    },
    "beside-values": {
        "scheduler": {"decisions.scheduler_name": "Batch_Jobs", "decisions.plugins": ("*", "-ClusterLocality")},
        "descheduler": {"decisions.scheduler_name": "Batch_Jobs", "election.leader_elect": True},
    },
    "unelected-values": {
        "scheduler": {"election.leader_elect": False, "estimators.scheduler_estimator_ca_file": ""},
        "descheduler": {"election.leader_elect": False, "estimators.scheduler_estimator_cert_file": ""},
        "estimator-member1": {"grpc_auth_cert_file": "", "grpc_client_ca_file": ""},
    },
    "unverified-values": {
        "descheduler": {
            "estimators.insecure_skip_estimator_verify": True,
            "estimators.scheduler_estimator_key_file": "",
        },
        "estimator-123": {"cluster_name": "123", "grpc_client_ca_file": ""},
    },
    "everything-values": {
        "scheduler": ASKING
        | {
            "api.kube_api_qps": 1_000_000,
            "decisions.enable_empty_workload_propagation": True,
            "election.leader_elect_lease_duration": 60,
            "election.leader_elect_renew_deadline": 40,
            "election.leader_elect_retry_period": 5,
            "endpoints.metrics_bind_address": f"[{POD_IP}]:8080",
            "estimators.disable_scheduler_estimator_in_pull_mode": True,
            "estimators.scheduler_estimator_timeout": 0.5,
            "feature_gates": DEFAULT | ALPHA - {"WorkloadAffinity"},
            "retries.rate_limiter_max_delay": 60,
        },
        "descheduler": {"additional_kinds": ("StatefulSet",), "cool_down": 600, "max_per_round": 7},
        "estimator-eu-1": {"server_port": 9443, "bind_address": POD_IP, "api.kube_api_qps": 5},
        "estimator-host": {"api.kubeconfig": "", "feature_gates": DEFAULT | {"ResourceQuotaEstimate"}},
    },
}


@pytest.mark.parametrize("name", all_values())
def test_the_values_give_the_settings_that_they_promise(name, programs):
    found = {short: {key: each.look_up(key) for key in EXPECTED[name][short]} for short, each in programs.items()}
    assert found == EXPECTED[name]


@pytest.mark.parametrize("name", all_values())
def test_every_path_in_a_flag_is_mounted_and_every_port_is_the_one_served(programs):
    for program in programs.values():
        assert program.unmounted() == set()
        endpoints = program.settings.endpoints
        served = {
            "metrics": service.listen_address(endpoints.metrics_bind_address)[1],
            "health": service.listen_address(endpoints.health_probe_bind_address)[1],
        } | ({"grpc": program.settings.server_port} if program.component == "estimator" else {})
        assert {port["name"]: port["containerPort"] for port in program.container["ports"]} == served


@pytest.mark.parametrize(
    "name", ["everything-values", "fleet-values", "production", "staging", "unelected-values", "unverified-values"]
)
def test_the_clients_look_for_the_services_that_the_estimators_have(name, programs):
    services = {
        (each["metadata"]["namespace"], each["metadata"]["name"], port["port"])
        for each in of_kind("Service", rendered(name))
        for port in each["spec"]["ports"]
        if port["name"] == "grpc"
    }
    clusters = [each.settings.cluster_name for each in programs.values() if each.component == "estimator"]
    for client in [each.settings.estimators for each in programs.values() if each.component != "estimator"]:
        namespace, prefix = client.scheduler_estimator_service_namespace, client.scheduler_estimator_service_prefix
        own = {(namespace, f"{prefix}-{cluster}", client.scheduler_estimator_port) for cluster in clusters if cluster}
        fleet = [re.fullmatch(r"(.+)\.(.+)\.svc:(\d+)", each) for each in client.fleet_estimators]
        assert own | {(each[2], each[1], int(each[3])) for each in fleet} == services


@pytest.mark.parametrize("name", ["everything-values", "production", "beside-values", "features-values"])
def test_the_descheduler_decides_as_the_scheduler_does(programs):
    assert programs["descheduler"].plugins() == programs["scheduler"].plugins()
    assert programs["descheduler"].setup.gates == programs["scheduler"].setup.gates


@pytest.mark.parametrize("name", ["everything-values"])
def test_the_configuration_files_arrive(programs):
    plugins = programs["scheduler"].plugins()
    assert {name: points["score"] for name, points in plugins.items()} == {
        "default-scheduler": {},
        "batch": {"ClusterLocality": 5},
    }
    assert "ClusterEviction" not in plugins["batch"]["filter"]
    assert [each.name for each in programs["descheduler"].file.strategies] == [
        "UnschedulableReplicas",
        "ViolatedAffinity",
    ]


@pytest.mark.parametrize("name", ["features-values"])
def test_the_settings_of_moves_and_sharing_arrive(programs):
    setup, file = programs["scheduler"].setup, programs["descheduler"].file
    args = setup.profiles[0].args
    assert (args["SafeMoves"].max_surge, args["SafeMoves"].deadline, args["Preemption"].delay) == (2, 300, 45)
    assert [each.name for each in args["TenantQueues"].queues] == ["research"]
    assert args["TenantQueues"].gather_in == 50
    assert [each.kind for each in setup.metadata_of] == ["Namespace"]
    assert "SkipFrozen" in programs["scheduler"].plugins()["default-scheduler"]["filter"]
    assert [(each.name, each.min_gain_percent) for each in file.strategies] == [("Drain", None), ("Rebalance", 10)]
    assert (file.limits.max_surge, file.limits.move_deadline) == ("50%", 1200)


@pytest.mark.parametrize(
    ("component", "only_by_extra_args"),
    [
        ("scheduler", {f"rate-limiter-{each}" for each in ("base-delay", "max-delay", "qps", "bucket-size")}),
        ("descheduler", set()),
        ("estimator", {"insecure-skip-grpc-client-verify", "karmada-version"}),
    ],
)
def test_every_flag_that_does_something_has_a_value(component, only_by_extra_args):
    skipping = {"scheduler": {"enableSchedulerEstimator": True}, "estimatorTLS": {"insecureSkipVerify": True}}
    passed = {
        arg[2:].partition("=")[0]
        for objects in [*map(rendered, all_values()), render(skipping)]
        for each in of_kind("Deployment", objects)
        if (container := each["spec"]["template"]["spec"]["containers"][0])["name"] == component
        for arg in container["args"]
    }
    working = {each.name for each in declare.options(main.load(component).settings) if not each.declared.inert}
    assert working - passed - only_by_extra_args == {"master"}


@pytest.mark.parametrize("name", ["unelected-values"])
def test_the_charts_defaults_are_the_programs_own(programs):
    chosen = {"kubeconfig", "v", "leader_elect", "enable_scheduler_estimator", "scheduler_estimator_service_namespace"}
    for program in programs.values():
        defaults = main.load(program.component).parse(
            ["--cluster-name=member1"] if program.component == "estimator" else []
        )
        for part, default in zip(program.settings.parts(), defaults.parts(), strict=True):
            for field in part.explicit - chosen:
                assert getattr(part, field) == getattr(default, field), field


def values_shown():
    """The values of the examples for single features, and each block of values in the manual."""
    for path in sorted(ROOT.glob("examples/**/values.yaml")):
        yield pytest.param(yaml.safe_load(path.read_text()), id=str(path.parent.relative_to(ROOT)))
    for page in sorted([*ROOT.glob("docs/*.md"), ROOT / "README.md"]):
        for number, block in enumerate(re.findall(r"(?ms)^```yaml\n(.*?)^```", page.read_text())):
            if re.match(r"(#.*\n)*(scheduler|descheduler|estimatorTLS|monitoring|karmada):", block):
                yield pytest.param(yaml.safe_load(block), id=f"{page.name}-{number}")


@pytest.mark.parametrize("values", list(values_shown()))
def test_the_values_in_other_examples_and_in_the_manual_start_the_programs(values, tmp_path):
    objects = render(values)
    if not all("files" in each for each in values.get("scheduler", {}).get("pluginSources", [])):
        # The plugins that these name are the reader's own, so only the flags can be checked.
        [container] = of_kind("Deployment", objects)[0]["spec"]["template"]["spec"]["containers"]
        assert main.load("scheduler").parse(container["args"]).decisions.plugins == tuple(
            values["scheduler"]["plugins"]
        )
        return
    started = [Program(each, objects, tmp_path / each["metadata"]["name"]) for each in of_kind("Deployment", objects)]
    for program in started:
        assert program.unmounted() == set()
        if program.component != "estimator":
            wanted = values.get(program.component, {})
            assert program.settings.dry_run == wanted.get("dryRun", False)
            # This builds each plugin from its arguments. No estimator is asked yet.
            assert program.setup.decider(estimators=object()).profiles


@pytest.mark.parametrize(
    "name", [name for name, each in all_values().items() if (each or {}).get("scheduler", {}).get("enabled", True)]
)
def test_a_preview_takes_from_the_values_what_the_chart_gives_the_scheduler(name, programs, tmp_path):
    scheduler = programs["scheduler"]
    (file := tmp_path / "values.yaml").write_text(yaml.safe_dump(all_values()[name]))
    defaults = ROOT / "charts/moorage/values.yaml"
    for files in ([file], [defaults, file]):
        settings = main.load("plugins").parse([*(f"--values={each}" for each in files), "--inline-plugins"])
        _, setup = decision_flags.configure(from_values.underlay(settings, with_estimators=True), Invocation())
        assert decisive(setup) == decisive(scheduler.setup)


@pytest.mark.parametrize("priority", [0, -5, 1000])
def test_a_preview_takes_any_protected_priority_from_the_values(priority, tmp_path):
    (file := tmp_path / "values.yaml").write_text(f"scheduler: {{survive: region, protectPriority: {priority}}}")
    settings = from_values.underlay(main.load("plugins").parse([f"--values={file}"]))
    flags = next(part for part in settings.parts() if isinstance(part, from_values.DecisionFlagsOrValues))
    assert (flags.given("protect_priority"), flags.protect_priority) == (True, priority)


def decisive(setup):
    profiles = [(each.scheduler_name, each.args, str(each.points)) for each in setup.profiles]
    return profiles, setup.gates, setup.karmada, setup.propagate_empty_workloads
