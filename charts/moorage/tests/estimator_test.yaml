suite: the estimators
templates: [estimator.yaml, services.yaml]
release: {name: moorage, namespace: fleet}
set:
  schedulerEstimator.memberClusters: [{clusterName: eu}]
tests:
  - it: serves one member over mutual TLS, with the kubeconfig that Karmada would use
    template: estimator.yaml
    asserts:
      - equal:
          path: &args spec.template.spec.containers[0].args
          value:
            - --kubeconfig=/etc/moorage/kubeconfig/kubeconfig
            - --kube-api-qps=20
            - --kube-api-burst=30
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:10351
            - --logging-format=text
            - --v=2
            - --cluster-name=eu
            - --server-port=10352
            - --grpc-auth-cert-file=/etc/moorage/tls/tls.crt
            - --grpc-auth-key-file=/etc/moorage/tls/tls.key
            - --grpc-client-ca-file=/etc/moorage/tls/ca.crt
      - equal:
          path: spec.template.spec.volumes[0].secret
          value: {secretName: eu-kubeconfig, items: [{key: eu-kubeconfig, path: kubeconfig}]}

  - it: has a Service where Karmada's clients and ours look for it
    template: services.yaml
    documentSelector: {path: metadata.name, value: karmada-scheduler-estimator-eu}
    asserts:
      - contains: {path: spec.ports, content: {name: grpc, port: 10352, targetPort: grpc, appProtocol: tcp}}
      - equal:
          path: spec.selector
          value: {moorage/instance: moorage, moorage/component: estimator, moorage/cluster: eu}

  - it: lets one member differ from the others
    template: estimator.yaml
    set:
      schedulerEstimator:
        replicaCount: 2
        bindAddress: $(POD_IP)
        featureGates: {ResourceQuotaEstimate: true}
        memberClusters:
          - clusterName: eu
            replicaCount: 0
            kubeconfig: mine
            kubeconfigKey: config
            extraArgs: [--v=4]
            resources: {requests: {memory: 1Gi}}
          - clusterName: us
    asserts:
      - contains: {path: *args, content: --bind-address=$(POD_IP)}
      - contains: {path: *args, content: --feature-gates=ResourceQuotaEstimate=true}
      - {documentIndex: 0, equal: {path: spec.replicas, value: 0}}
      - {documentIndex: 1, equal: {path: spec.replicas, value: 2}}
      - {documentIndex: 0, contains: {path: *args, content: --v=4}}
      - {documentIndex: 1, notContains: {path: *args, content: --v=4}}
      - documentIndex: 0
        equal:
          path: spec.template.spec.volumes[0].secret
          value: {secretName: mine, items: [{key: config, path: kubeconfig}]}
      - documentIndex: 0
        equal: {path: &requests "spec.template.spec.containers[0].resources.requests", value: {cpu: 50m, memory: 1Gi}}
      - {documentIndex: 1, equal: {path: *requests, value: {cpu: 50m, memory: 256Mi}}}

  - it: gets a token only when it runs inside its member
    template: estimator.yaml
    set:
      schedulerEstimator.memberClusters: [{clusterName: host, inClusterServiceAccount: moorage-estimator}]
    asserts:
      - isSubset:
          path: spec.template.spec
          content: {serviceAccountName: moorage-estimator, automountServiceAccountToken: true}
      - notContains: {path: *args, content: --kubeconfig=/etc/moorage/kubeconfig/kubeconfig}
