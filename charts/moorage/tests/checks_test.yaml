suite: impossible values
templates: [checks.yaml]
tests:
  - it: accepts the defaults
    asserts:
      - notFailedTemplate: {}

  - it: refuses several schedulers without an election
    set:
      scheduler: {replicaCount: 2, leaderElection: {enabled: false}}
    asserts:
      - failedTemplate: {errorPattern: Set scheduler.leaderElection.enabled to true}

  - it: refuses several deschedulers without an election
    set:
      descheduler: {enabled: true, replicaCount: 2, leaderElection: {enabled: false}}
    asserts:
      - failedTemplate: {errorPattern: Set descheduler.leaderElection.enabled to true}

  - it: refuses Karmada's Lease under another scheduler name
    set:
      scheduler: {schedulerName: batch, leaderElection: {resourceName: karmada-scheduler}}
    asserts:
      - failedTemplate: {errorPattern: would lock Karmada's own scheduler out}

  - it: refuses a Lease shorter than its renewal
    set:
      scheduler.leaderElection: {leaseDuration: 1m, renewDeadline: 1m500ms}
    asserts:
      - failedTemplate: {errorPattern: make leaseDuration longer}

  - it: refuses a retry period too near the deadline
    set:
      scheduler.leaderElection.retryPeriod: 9s
    asserts:
      - failedTemplate: {errorPattern: more than 1.2 times}

  - it: refuses an extra arg that the chart has to see
    set:
      scheduler.extraArgs: [--leader_elect=false]
    asserts:
      - failedTemplate: {errorPattern: set scheduler.leaderElection.enabled instead}

  - it: refuses a part of the configuration that flags would override
    set:
      scheduler.config.leaderElection: {leaderElect: false}
    asserts:
      - failedTemplate: {errorPattern: Use scheduler.leaderElection instead}

  - it: refuses a scheduler name that no profile has
    set:
      scheduler: {schedulerName: a, config: {profiles: [{schedulerName: b}]}}
    asserts:
      - failedTemplate: {errorPattern: No profile in scheduler.config is called a}

  - it: refuses a limit given twice
    set:
      descheduler: {coolDown: 1m, config: {limits: {coolDown: 2m}}}
    asserts:
      - failedTemplate: {errorPattern: either descheduler.coolDown or descheduler.config.limits.coolDown}

  - it: refuses to leave out an alert that does not exist
    set:
      monitoring.prometheusRule.disabledAlerts: [MoorageDwon]
    asserts:
      - failedTemplate: {errorPattern: There is no alert MoorageDwon}

  - it: refuses a list that only removes plugins
    set:
      scheduler.plugins: [-ClusterLocality]
    asserts:
      - failedTemplate: {errorPattern: Start the list with}

  - it: refuses a plugin source without a source
    set:
      scheduler.pluginSources: [{name: a}]
    asserts:
      - failedTemplate: {errorPattern: either an image}

  - it: refuses two plugin sources of one name
    set:
      scheduler.pluginSources: [{name: a, image: b}, {name: a, configMap: c}]
    asserts:
      - failedTemplate: {errorPattern: Rename one}

  - it: refuses the pull-mode switch without estimators
    set:
      scheduler.disableSchedulerEstimatorInPullMode: true
    asserts:
      - failedTemplate: {errorPattern: Set scheduler.enableSchedulerEstimator too}

  - it: refuses a member listed twice
    set:
      schedulerEstimator.memberClusters: [{clusterName: a}, {clusterName: a}]
    asserts:
      - failedTemplate: {errorPattern: List it once}

  - it: refuses a member's credentials in values
    set:
      schedulerEstimator.memberClusters: [{clusterName: a, kubeconfig: {key: PEM}}]
    asserts:
      - failedTemplate: {errorPattern: in a Secret}

  - it: refuses a member with two kinds of credentials
    set:
      schedulerEstimator.memberClusters: [{clusterName: a, kubeconfig: b, inClusterServiceAccount: c}]
    asserts:
      - failedTemplate: {errorPattern: not both}

  - it: refuses a Service name that is too long
    set:
      schedulerEstimator.memberClusters: [{clusterName: a-cluster-with-a-name-of-forty-characters}]
    asserts:
      - failedTemplate: {errorPattern: Choose a short schedulerEstimator.servicePrefix}

  - it: refuses looking for its own estimators elsewhere
    set:
      schedulerEstimator: {serviceNamespace: other, memberClusters: [{clusterName: a}]}
    asserts:
      - failedTemplate: {errorPattern: Leave schedulerEstimator.serviceNamespace empty}

  - it: refuses a certificate without its key
    set:
      estimatorTLS.scheduler.certKey: tls.crt
    asserts:
      - failedTemplate: {errorPattern: Set both estimatorTLS.scheduler.certKey and keyKey}

  - it: refuses a key without its certificate
    set:
      estimatorTLS.estimator.keyKey: tls.key
    asserts:
      - failedTemplate: {errorPattern: Set both estimatorTLS.estimator.certKey and keyKey}

  - it: refuses a CA's private key
    set:
      estimatorTLS.estimator: {certKey: server-ca.crt, keyKey: server-ca.key}
    asserts:
      - failedTemplate: {errorPattern: no pod should mount}

  - it: refuses a Secret that the mode would not use
    set:
      estimatorTLS: {mode: none, descheduler: {secretName: own}}
    asserts:
      - failedTemplate: {errorPattern: set estimatorTLS.mode to secrets}

  - it: refuses an issuer that the mode would not use
    set:
      estimatorTLS.certManager.issuerRef.name: corp
    asserts:
      - failedTemplate: {errorPattern: Set estimatorTLS.mode to cert-manager}

  - it: refuses skipping verification without TLS
    set:
      estimatorTLS: {mode: none, insecureSkipVerify: true}
    asserts:
      - failedTemplate: {errorPattern: Choose one}

  - it: refuses both bounds of a disruption budget
    set:
      scheduler.podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}
    asserts:
      - failedTemplate: {errorPattern: either minAvailable or maxUnavailable}

  - it: refuses one port for two things
    set:
      schedulerEstimator.port: 8080
    asserts:
      - failedTemplate: {errorPattern: a number of its own}

  - it: refuses a selector's label
    set:
      scheduler.podLabels: {moorage/component: other}
    asserts:
      - failedTemplate: {errorPattern: reserved for the chart's selectors}

  - it: refuses an empty release
    set:
      scheduler.enabled: false
    asserts:
      - failedTemplate: {errorPattern: nothing to deploy}

  - it: refuses a misspelt global
    set:
      global.imageRegistery: example.com
    asserts:
      - failedTemplate: {errorPattern: global.imageRegistery is not a value}

  - it: refuses a misspelt key
    set:
      scheduler.enableSchedulerEstimater: true
    asserts:
      - failedTemplate: {errorPattern: enableSchedulerEstimater}

  - it: refuses a misspelt gate
    set:
      scheduler.featureGates.WorkloadAfinity: true
    asserts:
      - failedTemplate: {errorPattern: WorkloadAfinity}

  - it: refuses the estimator switch on the descheduler
    set:
      descheduler.enableSchedulerEstimator: true
    asserts:
      - failedTemplate: {errorPattern: enableSchedulerEstimator}

  - it: refuses a duration without a unit
    set:
      descheduler.deschedulingInterval: "120"
    asserts:
      - failedTemplate: {errorPattern: deschedulingInterval}

  - it: refuses the scheduler block of Karmada's chart
    set:
      scheduler:
        labels: {app: karmada-scheduler}
        image: {registry: docker.io, repository: karmada/karmada-scheduler, tag: latest}
        podDisruptionBudget: {}
    asserts:
      - failedTemplate: {errorPattern: "scheduler.image.repository is karmada/karmada-scheduler, Karmada's own image"}

  - it: refuses Karmada's other images, from a mirror too
    set:
      schedulerEstimator.image: {registry: example.com, repository: hub/karmada/karmada-scheduler-estimator}
    asserts:
      - failedTemplate: {errorPattern: schedulerEstimator.image.repository is hub/karmada}

  - it: refuses to dial Karmada's estimators under a new CA
    set: {estimatorTLS.mode: cert-manager, scheduler.enableSchedulerEstimator: true}
    asserts:
      - failedTemplate: {errorPattern: "which Karmada's estimators do not trust"}

  - it: refuses that for the descheduler too, and when only they would verify
    set: {estimatorTLS: {mode: cert-manager, insecureSkipVerify: true}, descheduler.enabled: true}
    asserts:
      - failedTemplate: {errorPattern: "which Karmada's estimators do not trust"}

  - it: accepts cert-manager for Karmada's estimators with an issuer
    set:
      estimatorTLS: {mode: cert-manager, certManager: {issuerRef: {name: karmada-ca}}}
      scheduler.enableSchedulerEstimator: true
    asserts:
      - notFailedTemplate: {}

  - it: accepts cert-manager while no estimator is asked
    set: {estimatorTLS.mode: cert-manager}
    asserts:
      - notFailedTemplate: {}

  - it: refuses to be switched off without a parent's condition
    set: {enabled: false}
    asserts:
      - failedTemplate: {errorPattern: the condition moorage.enabled}

  - it: refuses a plugin source with files and an image
    set:
      scheduler.pluginSources: [{name: a, image: b, files: {a.py: ""}}]
    asserts:
      - failedTemplate: {errorPattern: "or a configMap, or files"}

  - it: refuses a file that a ConfigMap cannot hold
    set:
      scheduler.pluginSources: [{name: a, files: {lib/a.py: ""}}]
    asserts:
      - failedTemplate: {errorPattern: lib/a.py}

  - it: refuses a second container of one name
    set:
      scheduler.pluginSources: [{name: a, image: b}]
      descheduler.extraContainers: [{name: plugin-a, image: c}]
    asserts:
      - failedTemplate: {errorPattern: descheduler already have a container called plugin-a}

  - it: refuses an extra object without a kind
    set:
      extraObjects: [{apiVersion: v1, metadata: {name: a}}]
    asserts:
      - failedTemplate: {errorPattern: kind}

  - it: refuses a misspelt key of the scheduler's configuration
    set:
      scheduler.config.profiles: [{pluginConfig: [{name: SafeMoves, args: {maxSurje: 2}}]}]
    asserts:
      - failedTemplate: {errorPattern: maxSurje}

  - it: refuses an unknown strategy of the descheduler
    set:
      descheduler.config.strategies: [{name: Rebalanse}]
    asserts:
      - failedTemplate: {errorPattern: strategies.0.name}

  - it: leaves the arguments of other plugins to them
    set:
      scheduler.config.profiles: [{pluginConfig: [{name: SafeMovesToo, args: {any: [thing]}}]}]
    asserts:
      - notFailedTemplate: {}

  - it: checks a built-in's arguments beside a mounted plugin too
    set:
      scheduler:
        pluginSources: [{name: a, configMap: b}]
        config: {profiles: [{pluginConfig: [{name: ClusterProperty, args: {lable: cost}}]}]}
    asserts:
      - failedTemplate: {errorPattern: lable}
