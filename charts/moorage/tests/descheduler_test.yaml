suite: the descheduler's flags
templates: [descheduler.yaml]
release: {name: moorage, namespace: fleet}
tests:
  - it: is off by default
    asserts:
      - hasDocuments: {count: 0}

  - it: always uses estimators, and never gets the scheduler's flag for them
    set: {descheduler.enabled: true, scheduler.enableSchedulerEstimator: true}
    asserts:
      - equal:
          path: &args spec.template.spec.containers[0].args
          value:
            - --kubeconfig=/etc/moorage/kubeconfig/kubeconfig
            - --kube-api-qps=40
            - --kube-api-burst=60
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:10358
            - --logging-format=text
            - --v=2
            - --descheduling-interval=2m
            - --unschedulable-threshold=5m
            - --scheduler-name=default-scheduler
            - --leader-elect=true
            - --leader-elect-resource-name=karmada-descheduler
            - --leader-elect-resource-namespace=karmada-system
            - --leader-elect-lease-duration=15s
            - --leader-elect-renew-deadline=10s
            - --leader-elect-retry-period=2s
            - --scheduler-estimator-service-prefix=karmada-scheduler-estimator
            - --scheduler-estimator-service-namespace=fleet
            - --scheduler-estimator-port=10352
            - --scheduler-estimator-timeout=3s
            - --scheduler-estimator-ca-file=/etc/moorage/tls/ca.crt
            - --scheduler-estimator-cert-file=/etc/moorage/tls/tls.crt
            - --scheduler-estimator-key-file=/etc/moorage/tls/tls.key

  - it: has its own timings, limits and election
    set:
      descheduler:
        enabled: true
        deschedulingInterval: 30s
        unschedulableThreshold: 1m30s
        additionalKinds: [StatefulSet, Job.batch]
        coolDown: 0s
        maxPerRound: 1000000
        leaderElection:
          {resourceName: ours, resourceNamespace: locks, leaseDuration: 1m, renewDeadline: 40s, retryPeriod: 5s}
    asserts:
      - contains: {path: *args, content: --descheduling-interval=30s}
      - contains: {path: *args, content: --unschedulable-threshold=1m30s}
      - contains: {path: *args, content: "--additional-kinds=StatefulSet,Job.batch"}
      - contains: {path: *args, content: --cool-down=0s}
      - contains: {path: *args, content: --max-per-round=1000000}
      - contains: {path: *args, content: --leader-elect-resource-name=ours}
      - contains: {path: *args, content: --leader-elect-resource-namespace=locks}
      - contains: {path: *args, content: --leader-elect-lease-duration=1m}
      - contains: {path: *args, content: --leader-elect-renew-deadline=40s}
      - contains: {path: *args, content: --leader-elect-retry-period=5s}

  - it: takes no Lease in a dry run
    set:
      descheduler: {enabled: true, dryRun: true}
    asserts:
      - contains: {path: *args, content: --dry-run=true}
      - contains: {path: *args, content: --leader-elect=false}

  - it: is told how the scheduler decides
    set:
      descheduler.enabled: true
      scheduler:
        schedulerName: batch
        plugins: ["*", Mine]
        disablePlugins: [ClusterLocality]
        pluginSources: [{name: a, image: "example.com/a:1"}]
        featureGates: {WorkloadAffinity: true}
        enableEmptyWorkloadPropagation: true
    asserts:
      - contains: {path: *args, content: --scheduler-name=batch}
      - contains: {path: *args, content: --leader-elect-resource-name=moorage-descheduler-batch}
      - contains: {path: *args, content: "--plugins=*,Mine"}
      - contains: {path: *args, content: --disable-plugins=ClusterLocality}
      - contains: {path: *args, content: --plugin-dir=/plugins/a}
      - contains: {path: *args, content: --feature-gates=WorkloadAffinity=true}
      - contains: {path: *args, content: --enable-empty-workload-propagation=true}
      - equal: {path: "spec.template.spec.initContainers[0].image", value: "example.com/a:1"}

  - it: reads its own configuration and the scheduler's
    set:
      descheduler: {enabled: true, config: {strategies: []}}
      scheduler.config.profiles: [{schedulerName: default-scheduler}]
    asserts:
      - contains: {path: *args, content: --config=/etc/moorage/config/descheduler.yaml}
      - contains: {path: *args, content: --scheduler-config=/etc/moorage/config/scheduler.yaml}
      - contains: {path: spec.template.spec.volumes, content: {name: config, configMap: {name: moorage-descheduler}}}
