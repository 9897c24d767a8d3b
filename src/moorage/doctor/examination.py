"""One whole examination, and its values as a file."""

import functools
from typing import NamedTuple

from moorage import errors
from moorage.api.versions import Version
from moorage.doctor import gate_checks, host_checks, installation, program_checks, values, version
from moorage.doctor.findings import Findings
from moorage.doctor.host import Host
from moorage.doctor.programs import FlagReader
from moorage.kube.client import Client
from moorage.preview.render import lists

_INSTALLERS = {
    "helm": "its Helm chart",
    "karmadactl": "karmadactl init",
    "operator": "its operator",
    "manifests": "its manifests",
}


class Examination(NamedTuple):
    karmada: installation.Installation
    values: values.Values
    findings: Findings

    def as_file(self) -> bytes:
        karmada, scheduler = self.karmada, self.karmada.scheduler
        comments = [
            f"Karmada was installed with {_INSTALLERS[karmada.method]}, in {karmada.namespace}.",
            f"Its scheduler is the Deployment {scheduler.name}, with the image {scheduler.container.image}.",
            f"  helm install moorage charts/moorage --namespace {karmada.namespace} --values THIS_FILE",
        ]
        if "imageRegistry" not in self.values.get("global", {}):
            comments.append("First add global.imageRegistry here: where you pushed the images.")
        if karmada.is_scheduling:
            comments.append("With dryRun, Moorage only compares. Without it, it leads as soon as Karmada's restarts.")
        return "".join(f"# {errors.printable(each)}\n" for each in comments).encode() + lists.plain_yaml(self.values)


async def examine(
    client: Client,
    read: FlagReader,
    *,
    namespace: str,
    deployment: str,
    of_api_server: Version | None,
    registry: str,
    asked: gate_checks.Asked,
) -> Examination:
    """Raises UsageError unless exactly one scheduler is found."""
    findings = Findings()
    host = Host(client, findings)
    karmada = installation.find(await host.deployments(namespace), deployment, read)
    matching = values.matching(karmada, version.of(karmada, of_api_server, findings), findings)
    program_checks.check(karmada, findings)
    gate_checks.check(karmada, version.of_controller_manager(karmada, of_api_server), asked, findings)
    if registry:
        matching = values.with_value(matching, ("global.imageRegistry", registry))
    for check in (host_checks.secrets, host_checks.estimators, host_checks.network_policies, host_checks.quotas):
        await check(karmada, host, findings)
    budgets = await host_checks.budgets(karmada, host, findings)
    return Examination(karmada, functools.reduce(values.with_value, budgets.items(), matching), findings)
