"""The Lua of ResourceInterpreterCustomizations, run by the real interpreter in its real process."""

from pathlib import Path

import pytest

from moorage.preview.interpret.lua.runner import Runner, ScriptFailed
from tests.preview.objects import container, customization, deployment, policy, selecting, stored, thing

POD = {"containers": [container(cpu="250m")], "volumes": [{"configMap": {"name": "settings"}}]}
JOB = thing("example.com/v1", "Fleetjob", size=3, template={"spec": POD})


@pytest.fixture(scope="module")
def run():
    runner = Runner(for_quota=False)
    return lambda code: runner.call(f'local kube = require("kube") function F(o) {code} end', "F", JOB)[0]


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("return kube.accuratePodRequirements(o.spec.template)", {"resourceRequest": {"cpu": "250m"}}),
        ("return kube.accuratePodRequirements({})", None),
        ('return kube.resourceAdd("1Gi", nil, "512Mi")', "1536Mi"),
        ('return kube.resourceAdd("250m", "1")', "1250m"),
        ("return kube.resourceAdd()", "0"),
        ('return kube.getResourceQuantity("1Ki") + kube.getResourceQuantity(nil)', 1024),
        (
            "return kube.getPodDependencies(o.spec.template, nil)",
            [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "settings"}],
        ),
        ("return {list = {1, 2}, empty = {}, nested = {empty = {}}}", {"list": [1, 2]}),
        ('print("not part of the answer") return os.time() > 0', True),
        ("count = (count or 0) + 1 return count", 1),
        ("count = (count or 0) + 1 return count", 1),
        ("return select(2, pcall(kube.resourceAdd, 1))", "kube.resourceAdd: these are not the arguments that it takes"),
    ],
)
def test_a_script_has_karmadas_helpers_and_a_state_of_its_own(run, code, result):
    assert run(code) == result


def test_a_script_has_nothing_that_reaches_files_the_system_or_python(run):
    listing = "local t = {} for name in pairs(%s) do t[#t + 1] = name end table.sort(t) return table.concat(t, ' ')"
    assert run(listing % "_G") == (
        "F _G _VERSION assert error ipairs math next os pairs pcall print require select string table "
        "tonumber tostring type unpack xpcall"
    )
    assert run(listing % "os") == "date time"
    assert run('return ("").dump == nil and ("").rep == nil') is True
    with pytest.raises(ScriptFailed, match="there is no module io"):
        run('require("io")')
    with pytest.raises(ScriptFailed, match="it must be source code"):
        Runner(for_quota=False).call("\x1bLua")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("while true do end", "it ran for more than 1 s"),
        ("while true do pcall(function() while true do end end) end", "it ran for more than 1 s"),
        ('local s = "a" for i = 1, 12 do s = s .. s end s:find(".-.-.-.-.-b")', "it ran for more than 1 s"),
        ('local s = "a" while true do s = s .. s end', "it used more than 64 MiB"),
        ("local t = {} t.again = t return t", "more than 4 MiB or 200 levels"),
        (
            'local s, t = "a", {} for i = 1, 20 do s = s .. s end for i = 1, 9999 do t[i] = s end return t',
            "more than 4 MiB",
        ),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("return F", "it gave function, which JSON cannot hold"),
        ("return 0 / 0", "it gave nan"),
        ("return {1, nil, 3}", "neither a list without gaps nor a mapping"),
        ('return "\\255"', "utf-8"),
        ("error({})", "."),
    ],
)
def test_a_script_that_goes_too_far_fails_and_the_next_one_runs(run, code, message):
    with pytest.raises(ScriptFailed, match=message):
        run(code)
    assert run("return o.spec.size") == 3


def test_the_folder_under_review_supplies_no_modules():
    Path("lupa.py").write_text("raise SystemExit(9)")
    assert Runner(for_quota=False).call("function F() return 1 end", "F") == [1, None]


def test_a_script_comes_before_karmadas_own_reading_and_the_first_name_wins(load):
    web = deployment("web")
    scripts = [
        stored(
            customization(
                web,
                name,
                replicaResource=f"function GetReplicas() return {count}, {{resourceRequest = {{cpu = 2}}}} end",
            )
        )
        for name, count in (("b", 1), ("a", 7.9))
    ]
    loaded = load(web, policy("p"), *scripts)
    spec = loaded.bindings["web-deployment"]["spec"]
    assert (spec["replicas"], spec["replicaRequirements"]) == (7, {"resourceRequest": {"cpu": "2"}})
    assert "not used: ResourceInterpreterCustomization a has one" in loaded.notices[0]


def test_a_components_script_counts_only_under_its_gate(load):
    script = customization(
        JOB,
        replicaResource="function GetReplicas(o) return o.spec.size end",
        componentResource='function GetComponents(o) return {{name = "a", replicas = o.spec.size}} end',
    )
    specs = [
        load(JOB, selecting(JOB), script, gates=gates).bindings["it-fleetjob"]["spec"]
        for gates in ([], ["MultiplePodTemplatesScheduling"])
    ]
    assert [(spec.get("replicas"), spec.get("components")) for spec in specs] == [
        (3, None),
        (None, [{"name": "a", "replicas": 3}]),
    ]


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (
            "function GetReplicas(o)\nreturn o.spec.no.size end",
            "failed: line 2: attempt to index field 'no' (a nil value)",
        ),
        ("function Other() end", "failed: it defines no function GetReplicas"),
        ("function GetReplicas() end", "gave a wrong result: replicas: must be a whole number or a number, not null"),
        ("function GetReplicas() return -1 end", "gave a wrong result: replicas: must not be negative"),
        (
            'function GetReplicas() return 1, {resourceRequest = {cpu = "x"}} end',
            "gave a wrong result: requirements.resourceRequest.cpu: 'x'",
        ),
        ("while true do end", "failed: it ran for more than 1 s"),
    ],
)
def test_a_script_that_fails_is_a_fault_that_names_it(load, script, fault):
    (found,) = load(JOB, selecting(JOB), customization(JOB, replicaResource=script)).faults
    assert found.startswith(
        f"input.json:1: Fleetjob shop/it: GetReplicas of ResourceInterpreterCustomization mine (input.json) {fault}"
    )


def test_a_script_that_does_not_compile_is_refused_even_without_a_workload(load):
    (fault,) = load(customization(JOB, replicaResource="function (")).faults
    assert "mine: spec.customizations.replicaResource.luaScript: line 1:" in fault
