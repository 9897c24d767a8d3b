suite: joining each kind of Karmada installation
templates: [scheduler.yaml, descheduler.yaml, estimator.yaml]
release: {name: moorage, namespace: fleet}
set:
  scheduler.enableSchedulerEstimator: true
  descheduler.enabled: true
  schedulerEstimator.memberClusters: [{clusterName: eu}]
tests:
  - it: uses the Secrets of Karmada's chart, and never the CA's private key
    set: {karmada.name: main}
    asserts:
      - template: scheduler.yaml
        equal:
          path: &kubeconfig spec.template.spec.volumes[0].secret
          value: {secretName: main-kubeconfig, items: [{key: kubeconfig, path: kubeconfig}]}
      - template: descheduler.yaml
        equal: {path: &kubeconfigName "spec.template.spec.volumes[0].secret.secretName", value: main-kubeconfig}
      - equal:
          path: &tls spec.template.spec.volumes[1].secret
          value:
            secretName: main-cert
            items:
              - {key: server-ca.crt, path: ca.crt}
              - {key: karmada.crt, path: tls.crt}
              - {key: karmada.key, path: tls.key}

  - it: uses the Secrets and the Lease namespace of karmadactl init
    set: {karmada.installMethod: karmadactl}
    asserts:
      - template: scheduler.yaml
        equal:
          path: *kubeconfig
          value: {secretName: karmada-scheduler-config, items: [{key: karmada.config, path: kubeconfig}]}
      - {template: descheduler.yaml, equal: {path: *kubeconfigName, value: karmada-descheduler-config}}
      - equal:
          path: *tls
          value:
            secretName: karmada-cert
            items: [{key: ca.crt, path: ca.crt}, {key: karmada.crt, path: tls.crt}, {key: karmada.key, path: tls.key}]
      - template: scheduler.yaml
        contains: {path: &args "spec.template.spec.containers[0].args", content: --leader-elect-resource-namespace=fleet}

  - it: uses the operator's Secrets, and gives it the pod labels that it waits for
    set:
      karmada: {installMethod: operator, name: prod}
    asserts:
      - {template: scheduler.yaml, equal: {path: *kubeconfigName, value: prod-karmada-scheduler-config}}
      - {template: descheduler.yaml, equal: {path: *kubeconfigName, value: prod-karmada-descheduler-config}}
      - equal: {path: &tlsName "spec.template.spec.volumes[1].secret.secretName", value: prod-karmada-cert}
      - template: scheduler.yaml
        isSubset:
          path: &labels spec.template.metadata.labels
          content: {app.kubernetes.io/name: karmada-scheduler, app.kubernetes.io/instance: prod}

  - it: does not pose as the operator's scheduler in shadow mode
    set:
      karmada: {installMethod: operator, name: karmada-demo}
      scheduler.dryRun: true
    asserts:
      - equal: {path: *tlsName, value: karmada-demo-cert}
      - isSubset: {path: *labels, content: {app.kubernetes.io/name: moorage}}

  - it: uses the Secrets of Karmada's manifests, one for each program
    set: {karmada.installMethod: manifests}
    asserts:
      - {template: scheduler.yaml, equal: {path: *tlsName, value: karmada-scheduler-scheduler-estimator-client-cert}}
      - template: descheduler.yaml
        equal: {path: *tlsName, value: karmada-descheduler-scheduler-estimator-client-cert}
      - template: estimator.yaml
        equal:
          path: *tls
          value:
            secretName: karmada-scheduler-estimator-cert
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]

  - it: lets each name, key and label be overridden
    template: scheduler.yaml
    set:
      karmada.installMethod: operator
      systemNamespace: locks
      scheduler: {kubeconfig: mine, kubeconfigKey: config, podLabels: {app.kubernetes.io/instance: other}}
      estimatorTLS.scheduler: {secretName: own, caKey: a, certKey: b, keyKey: c}
    asserts:
      - equal: {path: *kubeconfig, value: {secretName: mine, items: [{key: config, path: kubeconfig}]}}
      - equal:
          path: *tls
          value: {secretName: own, items: [{key: a, path: ca.crt}, {key: b, path: tls.crt}, {key: c, path: tls.key}]}
      - isSubset: {path: *labels, content: {app.kubernetes.io/instance: other}}
      - contains: {path: *args, content: --leader-elect-resource-namespace=locks}

  - it: mounts only what one-way TLS needs
    set: {estimatorTLS.mutual: false}
    asserts:
      - template: scheduler.yaml
        equal: {path: &tlsItems "spec.template.spec.volumes[1].secret.items", value: [{key: server-ca.crt, path: ca.crt}]}
      - template: estimator.yaml
        equal: {path: *tlsItems, value: [{key: karmada.crt, path: tls.crt}, {key: karmada.key, path: tls.key}]}
      - notContains: {path: *args, content: --scheduler-estimator-cert-file=/etc/moorage/tls/tls.crt}
      - notContains: {path: *args, content: --grpc-client-ca-file=/etc/moorage/tls/ca.crt}

  - it: skips verification in place of a CA
    template: descheduler.yaml
    set: {estimatorTLS.insecureSkipVerify: true}
    asserts:
      - contains: {path: *args, content: --insecure-skip-estimator-verify=true}
      - notContains: {path: *args, content: --scheduler-estimator-ca-file=/etc/moorage/tls/ca.crt}

  - it: mounts no certificate without TLS
    set: {estimatorTLS.mode: none}
    asserts:
      - notContains: {path: spec.template.spec.volumes, content: {name: tls}, any: true}
