suite: optional objects
release: {name: moorage, namespace: fleet}
templates: [certificates.yaml, configmaps.yaml, networkpolicies.yaml, servicemonitor.yaml, prometheusrule.yaml, dashboard.yaml]
set:
  scheduler.enableSchedulerEstimator: true
  schedulerEstimator.memberClusters: [{clusterName: eu}]
tests:
  - it: makes none by default
    asserts:
      - hasDocuments: {count: 0}

  - it: completes the configuration file
    template: configmaps.yaml
    set:
      scheduler.config.profiles: [{schedulerName: batch}]
    asserts:
      - equal:
          path: data["scheduler.yaml"]
          value: |
            apiVersion: moorage/v1alpha1
            kind: SchedulerConfiguration
            profiles:
            - schedulerName: batch

  - it: tells the descheduler whether the scheduler asks estimators
    template: configmaps.yaml
    set:
      descheduler: {enabled: true, config: {strategies: [{name: Rebalance}]}}
    asserts:
      - matchRegex: {path: 'data["descheduler.yaml"]', pattern: "predictWithEstimators: true"}

  - it: lets the descheduler's configuration say otherwise
    template: configmaps.yaml
    set:
      descheduler: {enabled: true, config: {predictWithEstimators: false}}
    asserts:
      - matchRegex: {path: 'data["descheduler.yaml"]', pattern: "predictWithEstimators: false"}

  - it: asks cert-manager for a CA, a client certificate, and one for each name that clients dial
    template: certificates.yaml
    set: {estimatorTLS.mode: cert-manager, clusterDomain: corp.internal}
    asserts:
      - hasDocuments: {count: 5}
      - {documentIndex: 1, isSubset: {path: spec, content: {isCA: true, secretName: moorage-ca}}}
      - documentIndex: 3
        isSubset:
          path: spec
          content: {secretName: moorage-scheduler-tls, usages: [digital signature, client auth]}
      - documentIndex: 4
        isSubset:
          path: spec
          content:
            secretName: moorage-estimator-eu-tls
            usages: [digital signature, server auth]
            issuerRef: {kind: Issuer, name: moorage-ca}
            dnsNames:
              - karmada-scheduler-estimator-eu.fleet.svc.cluster.local
              - karmada-scheduler-estimator-eu.fleet.svc.corp.internal
              - karmada-scheduler-estimator-eu.fleet.svc

  - it: uses an existing issuer
    template: certificates.yaml
    set:
      estimatorTLS: {mode: cert-manager, certManager: {issuerRef: {name: corp, kind: ClusterIssuer}}}
    asserts:
      - hasDocuments: {count: 2}
      - equal: {path: spec.issuerRef, value: {name: corp, kind: ClusterIssuer}}

  - it: admits only this release and the listed peers to an estimator
    template: networkpolicies.yaml
    documentIndex: 1
    set:
      networkPolicy: {enabled: true, estimatorFrom: [{podSelector: {matchLabels: {app: karmada-scheduler}}}]}
    asserts:
      - equal: {path: spec.policyTypes, value: [Ingress]}
      - contains:
          path: spec.ingress
          content:
            ports: [{port: grpc}]
            from:
              - podSelector: {matchLabels: {moorage/instance: moorage}}
              - podSelector: {matchLabels: {app: karmada-scheduler}}

  - it: adds DNS and the estimators to the egress rules
    template: networkpolicies.yaml
    documentIndex: 0
    set:
      networkPolicy: {enabled: true, egress: [{ports: [{port: 5443}]}]}
    asserts:
      - equal:
          path: spec.egress
          value:
            - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
            - {ports: [{port: 10352}], to: [{podSelector: {matchLabels: {moorage/instance: moorage}}}]}
            - ports: [{port: 5443}]

  - it: labels the monitoring objects so that they are found
    templates: [servicemonitor.yaml, prometheusrule.yaml, dashboard.yaml]
    set:
      monitoring:
        serviceMonitor: {enabled: true, labels: {release: prometheus}}
        prometheusRule: {enabled: true, labels: {release: prometheus}}
        dashboard: {enabled: true, labels: {release: prometheus}}
    asserts:
      - equal: {path: metadata.labels.release, value: prometheus}
