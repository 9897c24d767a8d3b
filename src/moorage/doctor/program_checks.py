"""What would go wrong because of how Karmada's own programs are run."""

import re

from moorage import plugins
from moorage.doctor.findings import Findings
from moorage.doctor.installation import Installation
from moorage.doctor.programs import Program

_UNRESOLVED = re.compile(r"\$[({]?[A-Za-z_]")
_POD_ADDRESSES = ("metrics-bind-address", "health-probe-bind-address")


def check(karmada: Installation, findings: Findings) -> None:
    scheduler = karmada.scheduler
    for program in karmada.programs:
        _flags(program, findings)
        if program.flag("leader-elect") is False and karmada.is_scheduling:
            findings.warnings.append(f"{program.name} holds no Lease. Stop it before dryRun goes, or both would write.")
    _plugins(scheduler, findings)
    has_stock_lease = scheduler.flag("leader-elect-resource-name", "karmada-scheduler") == "karmada-scheduler"
    if (served := scheduler.flag("scheduler-name", "default-scheduler")) != "default-scheduler" and has_stock_lease:
        findings.warnings.append(
            f"{scheduler.name} serves {served}, for which the chart takes a Lease of its own. "
            "Stop it before dryRun goes, or both would write."
        )
    if not karmada.is_scheduling:
        findings.warnings.append(f"{scheduler.name} is scaled to 0, so these values take over rather than shadow it.")
    releases = {each.metadata.labels.get("moorage/instance") for each in karmada.deployments}
    if installed := sorted(filter(None, releases)):
        findings.warnings.append(
            f"Moorage is already installed here, as {', '.join(installed)}. These values do not have its settings."
        )


def _flags(program: Program, findings: Findings) -> None:
    """No value is quoted, since that of an unknown flag may be a secret."""
    flags, refused = program.command_line
    findings.problems += (
        f"{program.name} has {name}, which Moorage does not accept as given. The values leave it out."
        for name in refused
    )
    findings.problems += (
        f"--{name} of {program.name} has a variable whose value the Deployment does not show. Fill it in."
        for name, flag in flags.items()
        if name not in _POD_ADDRESSES and not flag.is_inert and any(map(_UNRESOLVED.search, flag.texts))
    )
    if inert := [f"--{name}" for name, flag in flags.items() if flag.is_inert]:
        findings.warnings.append(f"{program.name} has {', '.join(inert)}, which would do nothing in Moorage.")


def _plugins(scheduler: Program, findings: Findings) -> None:
    listed = scheduler.flag("plugins", ("*",))
    known = {"*", *(each.name for each in plugins.BUILT_IN)}
    if unknown := [name for each in listed if (name := each.lstrip("-")) not in known]:
        findings.problems.append(
            f"{scheduler.name} names plugins that Moorage lacks: {', '.join(unknown)}. "
            "Port each, or take it out of scheduler.plugins."
        )
    if all(each.startswith("-") for each in listed):
        findings.problems.append(f"--plugins of {scheduler.name} enables nothing, which the chart refuses.")
    if scheduler.image[0] not in ("karmada-scheduler", "moorage-scheduler"):
        findings.warnings.append(
            f"{scheduler.container.image} is not named as Karmada's image. If it has plugins of its own, port them."
        )
