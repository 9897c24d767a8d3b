"""The least-privilege roles of deploy/, under which the live tests run the programs."""

from pathlib import Path

import yaml

from tests.support.processes import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
USERS = {
    role: f"system:serviceaccount:karmada-system:moorage-{role}"
    for role in ("scheduler", "shadow", "descheduler", "estimator", "fleet-estimator", "drain")
}


def role_of(command, flags):
    """The role for a command line, or None for a command that people run with their own rights."""
    if command == "scheduler" and {"--dry-run", "--dry-run=true"} & set(flags):
        return "shadow"
    if command == "estimator" and "--all-members" in flags:
        return "fleet-estimator"
    return command if command in USERS else None


def grant(plane, role):
    """Apply a role's manifest unless it is there, and wait until the API server honours it."""
    for obj in yaml.safe_load_all((DEPLOY / f"{role}-role.yaml").read_text()):
        plane.ensure(obj)
        if obj["kind"] in ("Role", "ClusterRole"):
            rule = obj["rules"][0]
        elif obj["kind"] in ("RoleBinding", "ClusterRoleBinding"):
            _await_right(plane, USERS[role], rule, obj["metadata"].get("namespace", ""))


def _await_right(plane, user, rule, namespace):
    request = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
    review = {"spec": {"user": user, "resourceAttributes": request | {"namespace": namespace}}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: plane.request("POST", path, review)["status"]["allowed"], interval=0.01)
