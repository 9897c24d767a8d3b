suite: the estimator for all members
templates: [estimator.yaml, scheduler.yaml, certificates.yaml, checks.yaml]
release: {name: moorage, namespace: fleet}
set:
  scheduler.enableSchedulerEstimator: true
  schedulerEstimator.allMembers.enabled: true
tests:
  - it: is one switch, with mutual TLS and the Secrets that Karmada made
    template: estimator.yaml
    asserts:
      - hasDocuments: {count: 1}
      - equal: {path: metadata.name, value: moorage-fleet}
      - contains: {path: &args "spec.template.spec.containers[0].args", content: --all-members=true}
      - contains: {path: *args, content: --max-member-objects=250000}
      - contains: {path: *args, content: --grpc-client-ca-file=/etc/moorage/tls/ca.crt}
      - equal: {path: "spec.template.spec.volumes[0].secret.secretName", value: karmada-kubeconfig}
      - equal: {path: "spec.template.spec.containers[0].resources.requests.memory", value: 512Mi}

  - it: is where the scheduler looks
    template: scheduler.yaml
    asserts:
      - contains: {path: *args, content: "--fleet-estimators=moorage-fleet.fleet.svc:10352"}

  - it: takes a kubeconfig of its own
    template: estimator.yaml
    set:
      schedulerEstimator.allMembers: {enabled: true, kubeconfig: narrow, kubeconfigKey: config}
    asserts:
      - equal:
          path: spec.template.spec.volumes[0].secret
          value: {secretName: narrow, items: [{key: config, path: kubeconfig}]}

  - it: gets a certificate for its Service
    template: certificates.yaml
    set: {estimatorTLS.mode: cert-manager}
    documentSelector: {path: metadata.name, value: moorage-fleet}
    asserts:
      - contains: {path: spec.dnsNames, content: moorage-fleet.fleet.svc}
      - contains: {path: spec.usages, content: server auth}

  - it: is split by selectors, whose text stays text
    template: estimator.yaml
    set:
      schedulerEstimator.allMembers.selectors: {eu: region=eu, odd: "a=$(POD_IP)"}
    documentSelector: {path: metadata.name, value: moorage-fleet-odd}
    asserts:
      - contains: {path: *args, content: --cluster-selector=a=$$(POD_IP)}
      - equal:
          path: spec.selector.matchLabels
          value: {moorage/instance: moorage, moorage/component: estimator, moorage/fleet: odd}

  - it: refuses estimators that nobody would ask
    template: checks.yaml
    set:
      schedulerEstimator.memberClusters: [{clusterName: eu}]
    asserts:
      - failedTemplate: {errorPattern: No client would ask}

  - it: refuses its settings while it is off
    template: checks.yaml
    set:
      schedulerEstimator.allMembers.enabled: false
      schedulerEstimator.allMembers.selectors: {eu: region=eu}
    asserts:
      - failedTemplate: {errorPattern: "has settings, but is off"}

  - it: needs its own kubeconfig where Karmada's scheduler may not use the proxy
    template: checks.yaml
    set: {karmada.installMethod: manifests}
    asserts:
      - failedTemplate: {errorPattern: make-kubeconfig fleet-estimator}

  - it: refuses a name that is too long for a Service
    template: checks.yaml
    set:
      fullnameOverride: a-release-with-a-name-that-is-very-long-indeed
      schedulerEstimator.allMembers.selectors: {europe-and-africa: region=eu}
    asserts:
      - failedTemplate: {errorPattern: too long for a Service}
