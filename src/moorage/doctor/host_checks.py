"""What would go wrong because of the other objects in Karmada's namespace."""

from moorage.doctor import objects, values
from moorage.doctor.findings import Findings
from moorage.doctor.host import Host
from moorage.doctor.installation import Installation
from moorage.doctor.programs import Program


async def secrets(karmada: Installation, host: Host, findings: Findings) -> None:
    needed: dict[str, set[str]] = {}
    for program in karmada.programs:
        tls = [flag for flag in values.TLS_FILES.values() if program.asks_estimators and program.flag(flag)]
        found = {flag: program.secret_behind(flag) for flag in ("kubeconfig", *tls)}
        for flag, behind in found.items():
            if behind:
                needed.setdefault(behind.secret, set()).add(behind.key)
            else:
                value = f"estimatorTLS.{program.component}" if flag in tls else f"{program.component}.kubeconfig"
                findings.problems.append(
                    f"The file of --{flag} in {program.name} cannot be traced to a Secret, and the chart mounts one. "
                    f"Name it in {value}."
                )
        if len({behind.secret for flag in tls if (behind := found[flag])}) > 1:
            findings.problems.append(
                f"The TLS files of {program.name} come from several Secrets, and the chart mounts one. "
                f"Put them together, and name that in estimatorTLS.{program.component}."
            )
    for name, keys in needed.items():
        present = await host.keys_of_secret(karmada.namespace, name)
        if present is not None and keys - present:
            lack = f"lacks {', '.join(sorted(keys - present))}" if present else "is missing or empty"
            findings.problems.append(f"The Secret {karmada.namespace}/{name} {lack}, so the pods would not start.")


async def estimators(karmada: Installation, host: Host, findings: Findings) -> None:
    asking = next((each for each in karmada.programs if each.asks_estimators), None)
    if asking is None:
        return
    namespace = values.estimators_namespace(asking)
    reached = await _count_estimators(asking, host, namespace)
    if reached:
        findings.warnings.append(
            f"Moorage would ask the estimators that are there ({reached}). Keep them until it has its own: "
            "Karmada's chart and karmadactl delete the CLUSTER-kubeconfig Secrets with them."
        )
    elif reached is not None:
        beside = namespace != karmada.namespace and await _count_estimators(asking, host, karmada.namespace)
        findings.warnings.append(
            f"{asking.name} looks for estimators in {namespace}, which has none, and so do these values. "
            + (
                f"Without schedulerEstimator.serviceNamespace, Moorage would ask those in {karmada.namespace}, "
                "and could decide otherwise."
                if beside
                else "Decisions then rest on the clusters' summaries."
            )
        )


async def budgets(karmada: Installation, host: Host, findings: Findings) -> dict[str, bool]:
    """The values that leave each pod under one budget. With two, a node drain fails."""
    found = await host.readable(objects.PodDisruptionBudget, karmada.namespace)
    if found is None:
        return {}
    chosen = {}
    for component in (each.component for each in karmada.programs):
        labels = karmada.labels_of_moorage(component, taking_over=True)
        selecting = [
            each.metadata.name
            for each in found
            if each.spec.selector and each.spec.selector.matches(labels)
            if "moorage/instance" not in each.metadata.labels
        ]
        if len(selecting) > 1:
            findings.problems.append(
                f"The budgets {' and '.join(selecting)} would both select Moorage's {component}, "
                "so its node could not be drained."
            )
        elif selecting:
            findings.warnings.append(
                f"The budget {selecting[0]} would select Moorage's {component}, so the values add no second one."
            )
        if selecting or (karmada.method, component) == ("operator", "scheduler"):
            chosen[f"{component}.podDisruptionBudget.enabled"] = not selecting
    return chosen


async def network_policies(karmada: Installation, host: Host, findings: Findings) -> None:
    for policy in await host.readable(objects.NetworkPolicy, karmada.namespace) or ():
        admitted = [peer.pod_selector for rule in policy.spec.ingress for peer in rule.peers if peer.pod_selector]
        for selectors in (admitted, [policy.spec.pod_selector] if policy.spec.egress else []):
            findings.warnings += (
                f"The NetworkPolicy {policy.metadata.name} lets {program.name} connect by labels that Moorage's pods "
                f"lack. Add moorage/component={program.component} to it."
                for program in karmada.programs
                if any(each.matches(program.pod_labels) for each in selectors)
                if not any(
                    each.matches(karmada.labels_of_moorage(program.component, taking_over=False)) for each in selectors
                )
            )


async def quotas(karmada: Installation, host: Host, findings: Findings) -> None:
    for quota in await host.readable(objects.ResourceQuota, karmada.namespace) or ():
        if limited := sorted(quota.spec.hard.keys() & {"limits.cpu", "limits.memory"}):
            findings.warnings.append(
                f"The ResourceQuota {quota.metadata.name} counts {' and '.join(limited)}, but the chart sets none. "
                "Unless a LimitRange does, set each program's resources.limits."
            )


async def _count_estimators(program: Program, host: Host, namespace: str) -> int | None:
    prefix = program.flag("scheduler-estimator-service-prefix", values.SERVICE_PREFIX)
    found = await host.readable(objects.Service, namespace)
    return None if found is None else sum(each.metadata.name.startswith(f"{prefix}-") for each in found)
