"""The interpreters that users bring: scripts, which are run, and webhooks, which are only noticed."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from moorage.api.counting.reading import AMOUNTS, Field, Reading, Unreadable, component
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.preview.interpret.lua.runner import Runner, ScriptFailed
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath
from moorage.schema.faults import Fault
from moorage.schema.trees import Object, mapping_at

REPLICAS, COMPONENTS = "replicaResource", "componentResource"
REVISION, DEPENDENCIES = "replicaRevision", "dependencyInterpretation"
_FUNCTIONS = {
    REPLICAS: "GetReplicas",
    COMPONENTS: "GetComponents",
    REVISION: "ReviseReplica",
    DEPENDENCIES: "GetDependencies",
}
_WEBHOOK_OPERATIONS = {REPLICAS: "InterpretReplica", COMPONENTS: "InterpretComponent"}
_TYPE = {"apiVersion": str, "kind": str}
_OTHERS = ("retention", "statusReflection", "statusAggregation", "healthInterpretation")
_SCRIPTS = fields(dict.fromkeys(_FUNCTIONS, fields({"luaScript": str})) | dict.fromkeys(_OTHERS, dict))
_SPEC = fields({"target": fields(_TYPE, tuple(_TYPE)), "customizations": _SCRIPTS}, ("target",))
_CUSTOMIZATION = fields({"spec": _SPEC}, ("spec",), complete=False)
_RULE_PARTS = ("operations", "apiGroups", "apiVersions", "kinds")
_WEBHOOK = fields({"rules": [fields({part: [str] for part in _RULE_PARTS})]}, complete=False)
_WEBHOOKS = fields({"webhooks": [_WEBHOOK]}, complete=False)
_NEEDS = {"resourceRequest": AMOUNTS, "nodeClaim": dict, "namespace": str, "priorityClassName": str}
_REQUIREMENTS = fields(_NEEDS, complete=False)

_KEYS = {
    key.lower(): key
    for keys in (
        "name replicas replicaRequirements resourceRequest nodeClaim namespace priorityClassName apiVersion kind",
        "nodeSelector hardNodeAffinity nodeSelectorTerms matchExpressions matchFields tolerations tolerationSeconds",
        "key operator value values effect",
    )
    for key in keys.split()
}


class Script(NamedTuple):
    manifest: Manifest
    operation: str
    source: str

    @property
    def path(self) -> FieldPath:
        return "spec", "customizations", self.operation, "luaScript"


class Customizations:
    """Each method that runs a script raises Unreadable, with a fault that names the script."""

    def __init__(self, inventory: Inventory, findings: Findings, *, for_quota: bool) -> None:
        self._runner = Runner(for_quota=for_quota)
        self._scripts: dict[tuple[str, str, str], Script] = {}
        customizations = inventory.of_kind(kinds.CONFIG_GROUP, kinds.CUSTOMIZATION)
        for manifest in sorted(customizations, key=lambda each: each.identity):
            if findings.accepts(manifest, _CUSTOMIZATION):
                self._add(manifest, findings)
        self._webhook_rules = [
            (manifest.identity, rule)
            for manifest in inventory.of_kind(kinds.CONFIG_GROUP, kinds.INTERPRETER_WEBHOOKS)
            if findings.accepts(manifest, _WEBHOOKS)
            for webhook in manifest.body.get("webhooks") or ()
            for rule in webhook.get("rules") or ()
        ]

    def script(self, body: Object, operation: str) -> Script | None:
        return self._scripts.get((body["apiVersion"], body["kind"], operation))

    def webhook(self, body: Object, operation: str) -> Identity | None:
        group, _, version = body["apiVersion"].rpartition("/")
        asked = dict(zip(_RULE_PARTS, (_WEBHOOK_OPERATIONS[operation], group, version, body["kind"]), strict=True))
        for identity, rule in self._webhook_rules:
            if all({"*", value} & set(rule.get(part) or ()) for part, value in asked.items()):
                return identity
        return None

    def read(self, script: Script, body: Object) -> Reading:
        with self._results(script, body) as (first, second):
            if script.operation == REPLICAS:
                return Reading(_count(Field(first, ("replicas",))), _requirements(Field(second, ("requirements",))))
            return Reading(components=[*map(_component, Field(first or None, ("components",)))])

    def revise(self, script: Script, body: Object, replicas: int) -> Object:
        with self._results(script, body, replicas) as (revised, _):
            return body | {"spec": Field(revised, ("object",))["spec"].value}

    def dependencies(self, script: Script, body: Object) -> set[Identity]:
        """Those that it names. One that it selects by labels is left out."""
        with self._results(script, body) as (found, _):
            return {
                Identity(kinds.group_of(each["apiVersion"].text()), each["kind"].text(), each["namespace"].text(), name)
                for each in Field(found or None, ("dependencies",))
                if (name := each["name"].text())
            }

    def _add(self, manifest: Manifest, findings: Findings) -> None:
        target = manifest.body["spec"]["target"]
        for operation in _FUNCTIONS:
            if not (source := mapping_at(manifest.body, "spec", "customizations", operation).get("luaScript")):
                continue
            script, key = Script(manifest, operation, source), (target["apiVersion"], target["kind"], operation)
            if (first := self._scripts.setdefault(key, script)) is not script:
                findings.notices.append(manifest.finding(f"not used: {first.manifest.identity} has one", script.path))
            elif manifest.may_change:
                try:
                    self._runner.call(source)
                except ScriptFailed as error:
                    findings.refuse(manifest.finding(str(error), script.path))
                    del self._scripts[key]

    @contextlib.contextmanager
    def _results(self, script: Script, *arguments: Any) -> Iterator[list[Any]]:
        function = _FUNCTIONS[script.operation]
        which = f"{function} of {script.manifest.identity} ({script.manifest.origin.source})"
        try:
            results = self._runner.call(script.source, function, *arguments)
            yield results if script.operation == REVISION else _as_go_reads(results)
        except ScriptFailed as error:
            raise Unreadable(Fault((), f"{which} failed: {error}")) from None
        except Unreadable as error:
            raise Unreadable(Fault((), f"{which} gave a wrong result: {error.faults[0]}")) from None


def _as_go_reads(value: Any) -> Any:
    """Go takes a field's name in any letter case. The keys of a map stay as they are."""
    if not isinstance(value, dict):
        return [*map(_as_go_reads, value)] if isinstance(value, list) else value
    named = {_KEYS.get(key.lower(), key): each for key, each in value.items()}
    return {
        key: each if key in ("resourceRequest", "nodeSelector") else _as_go_reads(each) for key, each in named.items()
    }


def _count(replicas: Field) -> int:
    """Karmada drops a fraction."""
    replicas.checked(int | float)
    return int(replicas.number(0))


def _component(given: Field) -> Object:
    return component(given["name"].text(), given["replicas"].count(0), _requirements(given["replicaRequirements"]))


def _requirements(given: Field) -> Object | None:
    if not given:
        return None
    needs = {key: value for key, value in given.checked(_REQUIREMENTS).items() if key in _NEEDS}
    if requests := needs.get("resourceRequest"):
        needs["resourceRequest"] = {name: str(amount) for name, amount in requests.items()}
    return needs
