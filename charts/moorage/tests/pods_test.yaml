suite: what all pods share
templates: [scheduler.yaml, descheduler.yaml, estimator.yaml, poddisruptionbudgets.yaml]
release: {name: moorage}
chart: {appVersion: 1.2.3}
set:
  descheduler.enabled: true
  schedulerEstimator.memberClusters: [{clusterName: eu}]
tests:
  - it: is locked down, probed and spread
    templates: [scheduler.yaml, descheduler.yaml, estimator.yaml]
    asserts:
      - equal: {path: spec.template.spec.automountServiceAccountToken, value: false}
      - isSubset:
          path: spec.template.spec.securityContext
          content: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      - equal:
          path: spec.template.spec.containers[0].securityContext
          value: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      - exists: {path: "spec.template.spec.containers[0].resources.requests.memory"}
      - equal: {path: "spec.template.spec.containers[0].livenessProbe.httpGet.path", value: /healthz}
      - equal: {path: "spec.template.spec.containers[0].readinessProbe.httpGet.path", value: /readyz}
      - equal: {path: "spec.template.spec.topologySpreadConstraints[0].topologyKey", value: kubernetes.io/hostname}

  - it: finds all its images from one value
    set: {global.imageRegistry: example.com/team/}
    asserts:
      - template: scheduler.yaml
        equal: {path: &image "spec.template.spec.containers[0].image", value: "example.com/team/moorage-scheduler:1.2.3"}
      - {template: descheduler.yaml, equal: {path: *image, value: "example.com/team/moorage-descheduler:1.2.3"}}
      - {template: estimator.yaml, equal: {path: *image, value: "example.com/team/moorage-estimator:1.2.3"}}

  - it: passes everything else through
    template: scheduler.yaml
    set:
      global.imagePullSecrets: [a]
      scheduler:
        image:
          registry: ""
          repository: own/scheduler
          tag: "1.10"
          digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
          pullSecrets: [a, b]
        command: [own]
        extraEnv: [{name: A, value: "1"}]
        extraVolumes: [{name: extra, emptyDir: {}}]
        extraVolumeMounts: [{name: extra, mountPath: /extra}]
        nodeSelector: {disk: ssd}
        tolerations: [{operator: Exists}]
        affinity: {nodeAffinity: {}}
        priorityClassName: high
        strategy: {type: Recreate}
        livenessProbe: {failureThreshold: 9}
    asserts:
      - matchRegex: {path: *image, pattern: "^own/scheduler:1\\.10@sha256:0{64}$"}
      - equal: {path: spec.strategy, value: {type: Recreate}}
      - isSubset:
          path: spec.template.spec
          content:
            imagePullSecrets: [{name: a}, {name: b}]
            nodeSelector: {disk: ssd}
            tolerations: [{operator: Exists}]
            affinity: {nodeAffinity: {}}
            priorityClassName: high
      - equal: {path: "spec.template.spec.containers[0].command", value: [own]}
      - equal: {path: "spec.template.spec.containers[0].livenessProbe.failureThreshold", value: 9}
      - contains: {path: "spec.template.spec.containers[0].env", content: {name: A, value: "1"}}
      - contains: {path: "spec.template.spec.containers[0].volumeMounts", content: {name: extra, mountPath: /extra}}
      - contains: {path: spec.template.spec.volumes, content: {name: extra, emptyDir: {}}}

  - it: may lose one pod at a time, unless told otherwise
    template: poddisruptionbudgets.yaml
    set:
      descheduler.podDisruptionBudget.maxUnavailable: 0
      schedulerEstimator.podDisruptionBudget.minAvailable: 50%
    asserts:
      - {documentIndex: 0, equal: {path: spec.maxUnavailable, value: 1}}
      - {documentIndex: 1, equal: {path: spec.maxUnavailable, value: 0}}
      - {documentIndex: 2, equal: {path: spec.minAvailable, value: 50%}}
      - {documentIndex: 2, notExists: {path: spec.maxUnavailable}}
