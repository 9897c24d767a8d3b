"""`plan` and `status` tell of guarantees and limits that do not match the fleet."""

import json

import pytest

from moorage import testing
from moorage.cli.main import main
from tests.sharing.objects import GPU, cluster, workload

FLEET = [cluster("a", 8), cluster("down", 8, ready=False)]
UNREPORTED = testing.cluster("new") | {"status": {}}
TWO_PROFILES = {"profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "batch"}]}


def guaranteed(*amounts):
    return {f"q{n}": {"namespaces": [f"q{n}"], "guaranteed": {GPU: each}} for n, each in enumerate(amounts)}


def limited(resource):
    return {"default": {"limit": {resource: 4}}}


@pytest.mark.parametrize("command", [["plan"], ["status"], ["status", "-o=json"]], ids=" ".join)
@pytest.mark.parametrize(
    ("clusters", "values", "words"),
    [
        (FLEET, {"queues": limited(f"{GPU}s")}, f"for the queue default; did you mean {GPU}?"),
        (
            FLEET,
            {"queues": limited("amd.com/gpu")},
            "amd.com/gpu, which is guaranteed or limited for the queue default.",
        ),
        (FLEET, {"queues": guaranteed(9, 8)}, f"add up to 17 {GPU}, but the clusters report only 16."),
        (FLEET, {"queues": guaranteed(9, 8), "config": TWO_PROFILES}, f"add up to 17 {GPU}"),
        (FLEET, {"queues": guaranteed(8, 8), "config": TWO_PROFILES}, ""),
        (FLEET, {"queues": {"default": {"limit": {GPU: 99}}}}, ""),
        ([UNREPORTED], {"queues": guaranteed(1)}, ""),
        ([], {"queues": guaranteed(1)}, ""),
    ],
)
def test_a_queue_is_held_against_the_fleet(tmp_path, capsys, command, clusters, values, words):
    objects = {"apiVersion": "v1", "kind": "List", "items": [*clusters, workload("job", 1)]}
    (fleet := tmp_path / "fleet.json").write_text(json.dumps(objects))
    (file := tmp_path / "values.json").write_text(json.dumps({"scheduler": values}))

    status = main([*command, f"-f={fleet}", f"--values={file}"])

    said = " ".join("".join(capsys.readouterr()).split())
    assert status == 0 or clusters is not FLEET
    assert words in said
    assert said.count("No cluster reports") + said.count("guarantees add up") == bool(words)
