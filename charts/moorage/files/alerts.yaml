# Alert rules, most of them for a way of running and yet doing nothing. docs/operations.md says what to do about each.
# templates/prometheusrule.yaml keeps a rule if the release has what it `needs`, and fills in:
#   $JOBS     label matchers for those programs
#   $ABSENT   an absent() for each of them
#   $ROUNDS   a span in which the descheduler should end several rounds
rules:
  - alert: MoorageDown
    needs: any
    expr: $ABSENT or max by (namespace, job) (up{$JOBS}) == 0
    for: 5m
    severity: critical
    summary: No pod of {{ $labels.job }} can be scraped.
  - alert: MoorageNoLeader
    needs: elected
    expr: max by (namespace, job) (leader_election_master_status{$JOBS}) == 0
    for: 5m
    severity: critical
    summary: No pod of {{ $labels.job }} holds the Lease, so none of them works.
  - alert: MoorageCacheStale
    needs: any
    expr: max by (namespace, job, resource) (moorage_watch_staleness_seconds{$JOBS}) > 180
    for: 2m
    severity: critical
    summary: A pod of {{ $labels.job }} has had no news of {{ $labels.resource }} for minutes.
  - alert: MoorageObjectsUnreadable
    needs: any
    expr: sum by (namespace, job, resource) (increase(moorage_watch_skipped_objects_total{$JOBS}[30m])) > 0
    severity: warning
    summary: "{{ $labels.job }} passes over {{ $labels.resource }} that it cannot read."
  - alert: MoorageNoBindings
    needs: scheduler
    expr: >-
      max by (namespace, job) (moorage_bindings_served{$JOBS}) == 0
      unless max by (namespace, job) (leader_election_master_status{$JOBS}) == 0
    for: 1h
    severity: warning
    summary: No binding names a scheduler that {{ $labels.job }} serves.
  - alert: MoorageQueueStalled
    needs: scheduler
    expr: >-
      max by (namespace, job) (workqueue_depth{$JOBS}) > 0
      and sum by (namespace, job) (rate(workqueue_work_duration_seconds_count{$JOBS}[5m])) == 0
    for: 5m
    severity: critical
    summary: Bindings wait for {{ $labels.job }}, and it finishes none.
  - alert: MoorageWritesFailing
    needs: scheduler
    expr: >-
      sum by (namespace, job, part) (rate(moorage_binding_writes_total{$JOBS,result="failed"}[20m]))
      > sum by (namespace, job, part) (rate(moorage_binding_writes_total{$JOBS,result="written"}[20m]))
    for: 25m
    severity: critical
    summary: Most writes of {{ $labels.job }} to the {{ $labels.part }} of bindings fail.
  - alert: MoorageBindingsUnplaced
    needs: scheduler
    expr: sum by (namespace, job) (scheduler_pending_bindings{$JOBS,queue!="active"}) > 0
    for: 1h
    severity: warning
    summary: "{{ $value }} bindings of {{ $labels.job }} wait for clusters or for a retry."
  - alert: MooragePluginFailing
    needs: scheduler
    expr: sum by (namespace, job, plugin) (rate(moorage_plugin_errors_total{$JOBS}[20m])) > 0
    for: 25m
    severity: warning
    summary: The plugin {{ $labels.plugin }} keeps failing in {{ $labels.job }}.
  - alert: MoorageSafeMoveStalled
    needs: scheduler
    expr: max by (namespace, job) (moorage_moves_stalled{$JOBS}) > 0
    for: 2m
    severity: warning
    summary: "{{ $value }} moves of {{ $labels.job }} make no progress."
  - alert: MoorageWorkloadsHeld
    needs: scheduler
    expr: max by (namespace, job, reason) (moorage_bindings_held{$JOBS}) > 0
    for: 15m
    severity: warning
    summary: >-
      {{ $labels.job }} keeps {{ $value }} bindings in a cluster against their policy ({{ $labels.reason }}).
      Run moorage explain, then mend the policy, or accept the loss with the annotation moorage/may-lose.
  - alert: MoorageReserveShort
    needs: scheduler
    expr: min by (namespace, job, loss) (moorage_reserve_margin_ratio{$JOBS}) < 0
    for: 15m
    severity: warning
    summary: >-
      After the loss of {{ $labels.loss }}, some protected workloads would find no room.
      Add capacity, or see what moorage plan --optimize=survive would move.
  - alert: MoorageEstimatorUnreachable
    needs: asking
    expr: min by (namespace, job, cluster) (moorage_estimator_client_up{$JOBS}) == 0
    for: 15m
    severity: warning
    summary: "{{ $labels.job }} gets no answers from the estimator of {{ $labels.cluster }}."
  - alert: MoorageEstimatorFailing
    needs: asking
    expr: >-
      sum by (namespace, job, cluster) (rate(moorage_estimator_client_requests_total{$JOBS,result="error"}[20m])) > 0
      unless
      sum by (namespace, job, cluster) (rate(moorage_estimator_client_requests_total{$JOBS,result="success"}[20m])) > 0
    for: 25m
    severity: warning
    summary: The estimator of {{ $labels.cluster }} refuses every question from {{ $labels.job }}.
  - alert: MoorageMemberNotEstimated
    needs: fleet
    expr: count by (namespace, job, cluster) (moorage_estimator_member_state{$JOBS,state!~"current|not_proxied"}) > 0
    for: 15m
    severity: warning
    summary: "{{ $labels.job }} cannot answer for {{ $labels.cluster }}."
  - alert: MoorageDeschedulerIdle
    needs: descheduler
    expr: >-
      sum by (namespace, job) (increase(moorage_descheduler_rounds_total{$JOBS}[$ROUNDS])) == 0
      unless max by (namespace, job) (leader_election_master_status{$JOBS}) == 0
    for: $ROUNDS
    severity: warning
    summary: "{{ $labels.job }} ends no rounds."
  - alert: MoorageDeschedulerFailing
    needs: descheduler
    expr: >-
      sum by (namespace, job, strategy) (
      increase(moorage_descheduler_moves_total{$JOBS,result="error"}[$ROUNDS])
      or increase(moorage_descheduler_held_total{$JOBS,reason="Error"}[$ROUNDS])) > 1
    for: $ROUNDS
    severity: warning
    summary: The strategy {{ $labels.strategy }} keeps failing in {{ $labels.job }}.
  - alert: MoorageMovesStalled
    needs: descheduler
    expr: max by (namespace, job) (moorage_descheduler_stalled_bindings{$JOBS}) > 0
    for: 15m
    severity: warning
    summary: "{{ $value }} moves of {{ $labels.job }} wait for replacements that do not become ready."
  - alert: MoorageShadowDiffers
    needs: shadow
    expr: sum by (namespace, job) (increase(moorage_shadow_comparisons_total{$JOBS,result="differed"}[1h])) > 0
    severity: info
    summary: "{{ $labels.job }} would have decided otherwise than the scheduler that it shadows."
  - alert: MoorageShadowIdle
    needs: shadow
    expr: sum by (namespace, job) (increase(moorage_shadow_comparisons_total{$JOBS,result!="missed"}[6h])) == 0
    for: 6h
    severity: info
    summary: "{{ $labels.job }} has had no decision to compare, so its silence proves nothing."
