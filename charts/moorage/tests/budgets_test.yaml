suite: disruption budgets under Karmada's operator
templates: [poddisruptionbudgets.yaml]
set: {karmada.installMethod: operator}
tests:
  - it: makes none for the scheduler that the operator's budget would select
    set: {descheduler.enabled: true}
    asserts:
      - hasDocuments: {count: 1}
      - equal: {path: 'spec.selector.matchLabels["moorage/component"]', value: descheduler}

  - it: makes one when asked
    set: {scheduler.podDisruptionBudget.enabled: true}
    asserts:
      - equal: {path: spec.maxUnavailable, value: 1}

  - it: makes one that is given a bound
    set: {scheduler.podDisruptionBudget.maxUnavailable: 0}
    asserts:
      - equal: {path: spec.maxUnavailable, value: 0}

  - it: makes one in shadow mode, whose pods have no label of the operator's
    set: {scheduler.dryRun: true}
    asserts:
      - hasDocuments: {count: 1}
