suite: the scheduler's flags
templates: [scheduler.yaml]
release: {name: moorage, namespace: fleet}
tests:
  - it: has Karmada's defaults with no values
    asserts:
      - equal:
          path: &args spec.template.spec.containers[0].args
          value:
            - --kubeconfig=/etc/moorage/kubeconfig/kubeconfig
            - --kube-api-burst=60
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:10351
            - --logging-format=text
            - --v=2
            - --scheduler-name=default-scheduler
            - --leader-elect=true
            - --leader-elect-resource-name=karmada-scheduler
            - --leader-elect-resource-namespace=karmada-system
            - --leader-elect-lease-duration=15s
            - --leader-elect-renew-deadline=10s
            - --leader-elect-retry-period=2s

  - it: asks estimators in the release's namespace, over mutual TLS
    set: {scheduler.enableSchedulerEstimator: true}
    asserts:
      - contains: {path: *args, content: --enable-scheduler-estimator=true}
      - contains: {path: *args, content: --scheduler-estimator-service-prefix=karmada-scheduler-estimator}
      - contains: {path: *args, content: --scheduler-estimator-service-namespace=fleet}
      - contains: {path: *args, content: --scheduler-estimator-port=10352}
      - contains: {path: *args, content: --scheduler-estimator-timeout=3s}
      - contains: {path: *args, content: --scheduler-estimator-ca-file=/etc/moorage/tls/ca.crt}
      - contains: {path: *args, content: --scheduler-estimator-cert-file=/etc/moorage/tls/tls.crt}
      - contains: {path: *args, content: --scheduler-estimator-key-file=/etc/moorage/tls/tls.key}

  - it: can be pointed at other estimators
    set:
      scheduler: {enableSchedulerEstimator: true, disableSchedulerEstimatorInPullMode: true}
      schedulerEstimator: {servicePrefix: own, serviceNamespace: other, port: 9443, timeout: 500ms}
    asserts:
      - contains: {path: *args, content: --disable-scheduler-estimator-in-pull-mode=true}
      - contains: {path: *args, content: --scheduler-estimator-service-prefix=own}
      - contains: {path: *args, content: --scheduler-estimator-service-namespace=other}
      - contains: {path: *args, content: --scheduler-estimator-port=9443}
      - contains: {path: *args, content: --scheduler-estimator-timeout=500ms}

  - it: takes plugins as a list
    set:
      scheduler: {plugins: ["*", -ClusterLocality], disablePlugins: [A, B]}
    asserts:
      - contains: {path: *args, content: "--plugins=*,-ClusterLocality"}
      - contains: {path: *args, content: "--disable-plugins=A,B"}

  - it: takes plugins as a comma string
    set: {scheduler.plugins: "*, -ClusterLocality,"}
    asserts:
      - contains: {path: *args, content: "--plugins=*,-ClusterLocality"}

  - it: renders gates, logging, rates and addresses
    set:
      scheduler:
        featureGates: {WorkloadAffinity: false, AllAlpha: true}
        enableEmptyWorkloadPropagation: true
        settleWindow: 2s
        history: false
        loggingFormat: json
        logVerbosity: 0
        kubeAPIQPS: 2.5
        kubeAPIBurst: 1000000
        bindAddress: $(POD_IP)
        metricsPort: 9090
        healthPort: 9091
    asserts:
      - contains: {path: *args, content: "--feature-gates=AllAlpha=true,WorkloadAffinity=false"}
      - contains: {path: *args, content: --enable-empty-workload-propagation=true}
      - contains: {path: *args, content: --settle-window=2s}
      - contains: {path: *args, content: --history=false}
      - contains: {path: *args, content: --logging-format=json}
      - contains: {path: *args, content: --v=0}
      - contains: {path: *args, content: --kube-api-qps=2.5}
      - contains: {path: *args, content: --kube-api-burst=1000000}
      - contains: {path: *args, content: "--metrics-bind-address=[$(POD_IP)]:9090"}
      - contains: {path: *args, content: "--health-probe-bind-address=[$(POD_IP)]:9091"}

  - it: renders every election flag
    set:
      scheduler.leaderElection:
        {resourceName: ours, resourceNamespace: locks, leaseDuration: 1m, renewDeadline: 40s, retryPeriod: 5s}
    asserts:
      - contains: {path: *args, content: --leader-elect-resource-name=ours}
      - contains: {path: *args, content: --leader-elect-resource-namespace=locks}
      - contains: {path: *args, content: --leader-elect-lease-duration=1m}
      - contains: {path: *args, content: --leader-elect-renew-deadline=40s}
      - contains: {path: *args, content: --leader-elect-retry-period=5s}

  - it: never runs two pods at once without an election
    set: {scheduler.leaderElection.enabled: false}
    asserts:
      - contains: {path: *args, content: --leader-elect=false}
      - equal: {path: spec.strategy, value: {type: Recreate}}

  - it: derives its Lease from another scheduler name
    set: {scheduler.schedulerName: batch}
    asserts:
      - contains: {path: *args, content: --scheduler-name=batch}
      - contains: {path: *args, content: --leader-elect-resource-name=moorage-scheduler-batch}

  - it: derives a valid Lease of its own from a name that is no DNS name
    set: {scheduler.schedulerName: Batch}
    asserts:
      - matchRegex:
          path: spec.template.spec.containers[0].args[8]
          pattern: ^--leader-elect-resource-name=moorage-scheduler-batch-[0-9a-f]{8}$

  - it: derives its Lease from the first profile when none is the default
    set:
      scheduler.config.profiles: [{schedulerName: gpu}, {schedulerName: batch}]
    asserts:
      - contains: {path: *args, content: --config=/etc/moorage/config/scheduler.yaml}
      - contains: {path: *args, content: --leader-elect-resource-name=moorage-scheduler-gpu}

  - it: shares Karmada's Lease when any profile is the default
    set:
      scheduler.config.profiles: [{schedulerName: gpu}, {schedulerName: default-scheduler}]
    asserts:
      - contains: {path: *args, content: --leader-elect-resource-name=karmada-scheduler}

  - it: takes no Lease in shadow mode
    set: {scheduler.dryRun: true}
    asserts:
      - contains: {path: *args, content: --dry-run=true}
      - contains: {path: *args, content: --leader-elect=false}

  - it: puts extra args last, so that they win
    set: {scheduler.extraArgs: [--v=9]}
    asserts:
      - equal: {path: "spec.template.spec.containers[0].args[-1:]", value: --v=9}

  - it: copies plugins from an image and mounts them from a ConfigMap
    set:
      scheduler.pluginSources: [{name: a, image: "example.com/a:1", path: /site}, {name: b, configMap: mine}]
    asserts:
      - contains: {path: *args, content: --plugin-dir=/plugins/a}
      - contains: {path: *args, content: --plugin-dir=/plugins/b}
      - lengthEqual: {path: spec.template.spec.initContainers, count: 1}
      - isSubset:
          path: spec.template.spec.initContainers[0]
          content: {image: "example.com/a:1", command: [cp, -R, /site/., /target]}
      - contains: {path: spec.template.spec.volumes, content: {name: plugin-b, configMap: {name: mine}}}

  - it: can be left out
    set: {scheduler.enabled: false}
    asserts:
      - hasDocuments: {count: 0}

  - it: follows a version of Karmada, however it is written
    set: {karmada.version: v1.16.8}
    asserts:
      - contains: {path: *args, content: --karmada-version=1.16}

  - it: keeps to 1.18 when that is named
    set: {karmada.version: "1.18"}
    asserts:
      - contains: {path: *args, content: --karmada-version=1.18}

  - it: does not take the number 1.20 for version 1.2
    set: {karmada.version: 1.20}
    asserts:
      - contains: {path: *args, content: --karmada-version=1.20}

  - it: refuses a Karmada that is too old
    set: {karmada.version: "1.14"}
    asserts:
      - failedTemplate: {errorPattern: needs Karmada 1.15 or later}
