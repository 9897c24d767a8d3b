suite: the notes
templates: [NOTES.txt]
release: {name: moorage, namespace: fleet}
tests:
  - it: says that a takeover needs Karmada's scheduler scaled to 0, and why
    asserts:
      - matchRegexRaw: {pattern: "scale Karmada's own scheduler to 0"}
      - matchRegexRaw: {pattern: any restart of it hands control to Moorage}
      - matchRegexRaw: {pattern: "would lead again during Moorage's next rollout"}
      - matchRegexRaw: {pattern: "--set scheduler.replicaCount=0"}
      - matchRegexRaw: {pattern: "karmada-kubeconfig: kubeconfig"}
      - matchRegexRaw: {pattern: No image is published}

  - it: says what to do if Karmada's version cannot be told
    asserts:
      - matchRegexRaw: {pattern: "that its API server shows. A pod that cannot tell it stays unready"}

  - it: names a version that was set
    set: {karmada.version: v1.16.8}
    asserts:
      - matchRegexRaw: {pattern: "\n\nDecisions follow Karmada 1.16. If yours is another, set karmada.version=auto.*\n\n"}

  - it: gives the command for the kind of installation
    set: {karmada.installMethod: karmadactl, global.imageRegistry: example.com}
    asserts:
      - matchRegexRaw: {pattern: kubectl scale -n fleet deployment/karmada-scheduler --replicas=0}
      - notMatchRegexRaw: {pattern: No image is published}

  - it: warns of a takeover that shares no Lease
    set: {scheduler.leaderElection.enabled: false}
    asserts:
      - matchRegexRaw: {pattern: both write to the same bindings}

  - it: says how to hand a policy over
    set: {scheduler.schedulerName: batch}
    asserts:
      - matchRegexRaw: {pattern: "spec.schedulerName to\\sbatch"}
      - notMatchRegexRaw: {pattern: to 0}

  - it: leaves Karmada's scheduler running in shadow mode
    set: {scheduler.dryRun: true}
    asserts:
      - matchRegexRaw: {pattern: Leave Karmada's scheduler running}
      - notMatchRegexRaw: {pattern: to 0}

  - it: says why the scheduler has no budget under the operator
    set: {karmada.installMethod: operator}
    asserts:
      - matchRegexRaw: {pattern: set scheduler.podDisruptionBudget.enabled=true}

  - it: warns of a second budget under the operator
    set: {karmada.installMethod: operator, scheduler.podDisruptionBudget.minAvailable: 1}
    asserts:
      - matchRegexRaw: {pattern: under two budgets cannot be drained}

  - it: names the Secrets that go with Karmada's estimators
    set:
      schedulerEstimator.memberClusters: [{clusterName: eu}, {clusterName: us, kubeconfig: own}]
    asserts:
      - matchRegexRaw: {pattern: "these estimators mount\\seu-kubeconfig\\. Copy each first"}
