"""The alert rules and the dashboard's queries, through promtool. The end-to-end test shows their metrics are served."""

import json
import re

import pytest
import yaml

from tests.chart.tools import CHART, ROOT, of_kind, render, run

ALERTS = {rule["alert"]: rule for rule in yaml.safe_load((CHART / "files/alerts.yaml").read_text())["rules"]}
SCHEDULER, DESCHEDULER, ESTIMATOR = "moorage-scheduler", "moorage-descheduler", "karmada-scheduler-estimator-a"
FLEET = "moorage-fleet-rest"
MINUTES = 800
RISING, ZERO, ONE = f"0+1x{MINUTES}", f"0x{MINUTES}", f"1x{MINUTES}"


def series(name, job, **labels):
    pairs = {"namespace": "fleet", "job": job, "pod": "one"} | labels
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in pairs.items()) + "}"


LEADING = series("leader_election_master_status", SCHEDULER)
SERVED = series("moorage_bindings_served", SCHEDULER)
DEPTH = series("workqueue_depth", SCHEDULER)
HANDLED = series("workqueue_work_duration_seconds_count", SCHEDULER)
WRITTEN = series("moorage_binding_writes_total", SCHEDULER, part="spec", result="written")
FAILED = series("moorage_binding_writes_total", SCHEDULER, part="spec", result="failed")
CONNECTED = series("moorage_estimator_client_up", DESCHEDULER, cluster="a")
ANSWERED = series("moorage_estimator_client_requests_total", SCHEDULER, cluster="a", result="success")
ROUNDS = series("moorage_descheduler_rounds_total", DESCHEDULER)
AGREED = series("moorage_shadow_comparisons_total", SCHEDULER, result="agreed")

# A busy release with a standby, and now and then a fault that passes.
HEALTHY = {
    **{series("up", job): ONE for job in (SCHEDULER, DESCHEDULER, ESTIMATOR, FLEET)},
    **dict.fromkeys([LEADING, SERVED, DEPTH, CONNECTED], ONE),
    **dict.fromkeys([HANDLED, WRITTEN, ANSWERED, ROUNDS, AGREED], RISING),
    series("up", SCHEDULER, pod="starting"): ZERO,
    series("leader_election_master_status", SCHEDULER, pod="standby"): ZERO,
    series("moorage_bindings_served", SCHEDULER, pod="standby"): ZERO,
    series("moorage_descheduler_rounds_total", DESCHEDULER, pod="standby"): ZERO,
    series("moorage_watch_staleness_seconds", ESTIMATOR, resource="pods"): f"30x{MINUTES}",
    series("scheduler_pending_bindings", SCHEDULER, queue="active"): ONE,
    series("moorage_plugin_errors_total", SCHEDULER, plugin="Mine"): f"0x{MINUTES - 10} 3x9",
    series("moorage_estimator_client_requests_total", SCHEDULER, cluster="a", result="error"): RISING,
    series("leader_election_master_status", "karmada-scheduler"): ZERO,
    series("moorage_estimator_member_state", FLEET, cluster="b", state="current"): ONE,
    series("moorage_estimator_member_state", FLEET, cluster="new", state="loading"): f"_x{MINUTES - 5} 1x5",
    series("moorage_bindings_held", SCHEDULER, reason="volumes"): ZERO,
    series("moorage_bindings_held", SCHEDULER, reason="no-cluster"): f"0x{MINUTES - 10} 2x9",
    FAILED: f"0+0.1x{MINUTES}",
}

# What changes from that, and the one alert that must then fire, with its labels.
FAULTS = [
    ({}, None, {}),
    ({series("up", ESTIMATOR): None}, "MoorageDown", {"job": ESTIMATOR}),
    ({series("up", SCHEDULER): ZERO}, "MoorageDown", {}),
    ({LEADING: ZERO, SERVED: ZERO}, "MoorageNoLeader", {}),
    (
        {series("leader_election_master_status", DESCHEDULER): ZERO, ROUNDS: ZERO},
        "MoorageNoLeader",
        {"job": DESCHEDULER},
    ),
    (
        {series("moorage_watch_staleness_seconds", ESTIMATOR, resource="pods"): f"0+60x{MINUTES}"},
        "MoorageCacheStale",
        {"job": ESTIMATOR, "resource": "pods"},
    ),
    (
        {series("moorage_watch_skipped_objects_total", SCHEDULER, resource="clusters"): RISING},
        "MoorageObjectsUnreadable",
        {"resource": "clusters"},
    ),
    ({SERVED: ZERO}, "MoorageNoBindings", {}),
    ({HANDLED: ZERO}, "MoorageQueueStalled", {}),
    ({HANDLED: ZERO, DEPTH: ZERO, WRITTEN: ZERO, FAILED: ZERO}, None, {}),
    ({WRITTEN: ZERO}, "MoorageWritesFailing", {"part": "spec"}),
    ({series("scheduler_pending_bindings", SCHEDULER, queue="unschedulable"): ONE}, "MoorageBindingsUnplaced", {}),
    (
        {series("moorage_plugin_errors_total", SCHEDULER, plugin="Mine"): RISING},
        "MooragePluginFailing",
        {"plugin": "Mine"},
    ),
    ({series("moorage_moves_stalled", SCHEDULER): ONE}, "MoorageSafeMoveStalled", {}),
    (
        {series("moorage_bindings_held", SCHEDULER, reason="volumes"): ONE},
        "MoorageWorkloadsHeld",
        {"reason": "volumes"},
    ),
    (
        {series("moorage_reserve_margin_ratio", SCHEDULER, loss="region=eu"): f"-{ONE}"},
        "MoorageReserveShort",
        {"loss": "region=eu"},
    ),
    ({CONNECTED: ZERO}, "MoorageEstimatorUnreachable", {"job": DESCHEDULER, "cluster": "a"}),
    ({ANSWERED: None}, "MoorageEstimatorFailing", {"cluster": "a"}),
    (
        {series("moorage_estimator_member_state", FLEET, cluster="c", state="unauthorized"): ONE},
        "MoorageMemberNotEstimated",
        {"job": FLEET, "cluster": "c"},
    ),
    ({ROUNDS: ZERO}, "MoorageDeschedulerIdle", {"job": DESCHEDULER}),
    (
        {series("moorage_descheduler_held_total", DESCHEDULER, strategy="Rebalance", reason="Error"): RISING},
        "MoorageDeschedulerFailing",
        {"job": DESCHEDULER, "strategy": "Rebalance"},
    ),
    ({series("moorage_descheduler_stalled_bindings", DESCHEDULER): ONE}, "MoorageMovesStalled", {"job": DESCHEDULER}),
]
SHADOW_FAULTS = [
    ({LEADING: None}, None, {}),
    ({series("moorage_shadow_comparisons_total", SCHEDULER, result="differed"): RISING}, "MoorageShadowDiffers", {}),
    ({AGREED: ZERO}, "MoorageShadowIdle", {}),
]


def rules_of(values, **settings):
    [rule] = of_kind(
        "PrometheusRule", render(values | {"monitoring": {"prometheusRule": {"enabled": True, **settings}}})
    )
    return rule["spec"]


@pytest.mark.parametrize(("shadow", "faults"), [(False, FAULTS), (True, SHADOW_FAULTS)], ids=["live", "shadow"])
def test_each_fault_raises_its_own_alert_and_no_other(tmp_path, shadow, faults):
    values = {
        "scheduler": {"enableSchedulerEstimator": True, "dryRun": shadow},
        "descheduler": {"enabled": True},
        "schedulerEstimator": {
            "memberClusters": [{"clusterName": "a"}],
            "allMembers": {"enabled": True, "selectors": {"rest": "!own-estimator"}},
        },
    }

    def case(change, alert, labels):
        firing = []
        if alert:
            labels = {"job": SCHEDULER, "alertname": alert, "severity": ALERTS[alert]["severity"]} | labels
            firing = [{"labels": series("", alertstate="firing", **labels).replace('pod="one",', ""), "value": 1}]
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": each} for name, each in (HEALTHY | change).items() if each],
            "promql_expr_test": [
                {"expr": 'ALERTS{alertstate="firing"} + 0', "eval_time": f"{MINUTES}m", "exp_samples": firing}
            ],
        }

    (tmp_path / "rules.yaml").write_text(json.dumps(rules_of(values)))
    suite = {"rule_files": ["rules.yaml"], "evaluation_interval": "20m", "tests": [case(*each) for each in faults]}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    run("promtool", "test", "rules", tmp_path / "suite.yaml")


def test_every_alert_is_tested_and_documented():
    assert {alert for _, alert, _ in FAULTS + SHADOW_FAULTS} - {None} == ALERTS.keys()
    assert (
        set(re.findall(r"^\| `(Moorage\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)) == ALERTS.keys()
    )


def test_a_release_gets_only_the_alerts_that_can_apply_and_are_wanted():
    values = {"scheduler": {"replicaCount": 0}, "schedulerEstimator": {"memberClusters": [{"clusterName": "a"}]}}
    rules = rules_of(values, disabledAlerts=["MoorageObjectsUnreadable"])["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules] == ["MoorageDown", "MoorageCacheStale"]
    assert SCHEDULER not in json.dumps(rules)


def test_a_slow_descheduler_gets_time_for_three_rounds():
    rules = rules_of({"descheduler": {"enabled": True, "deschedulingInterval": "1h30m"}})["groups"][0]["rules"]
    [idle] = [rule for rule in rules if rule["alert"] == "MoorageDeschedulerIdle"]
    assert "[16200s]" in idle["expr"]


def test_the_dashboards_queries_are_valid(tmp_path):
    [config_map] = of_kind("ConfigMap", render({"monitoring": {"dashboard": {"enabled": True}}}))
    [dashboard] = map(json.loads, config_map["data"].values())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    rules = [{"record": f"q{n}", "expr": query.replace("$__rate_interval", "2m")} for n, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert "SUCCESS: 33 rules" in run("promtool", "check", "rules", tmp_path / "rules.yaml")
