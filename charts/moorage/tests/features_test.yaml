suite: moves, sharing and what users add
release: {name: moorage, namespace: fleet}
values: [../ci/features-values.yaml]
tests:
  - it: gives the scheduler and the descheduler the same version, plugins and history
    templates: [scheduler.yaml, descheduler.yaml]
    asserts:
      - contains: {path: &args "spec.template.spec.containers[0].args", content: --karmada-version=1.17}
      - contains: {path: *args, content: --history=false}
      - contains: {path: *args, content: "--plugins=*,SkipFrozen"}
      - contains: {path: *args, content: --plugin-dir=/plugins/ours}
      - contains: {path: spec.template.spec.volumes, content: {name: plugin-ours, configMap: {name: moorage-plugin-ours}}}
      - exists: {path: 'spec.template.metadata.annotations["checksum/plugins"]'}

  - it: writes queues, preemption, moves and watched kinds into the scheduler's file
    template: configmaps.yaml
    documentIndex: 0
    asserts:
      - matchRegex: {path: &file 'data["scheduler.yaml"]', pattern: "nvidia.com/gpu: 8"}
      - matchRegex: {path: *file, pattern: 'delay: 45s\s+name: Preemption'}
      - matchRegex: {path: *file, pattern: 'maxSurge: 2\s+name: SafeMoves'}
      - matchRegex: {path: *file, pattern: 'metadataOf:\s+- apiVersion: v1\s+kind: Namespace'}

  - it: writes drains, rebalancing and their pace into the descheduler's file
    template: configmaps.yaml
    documentIndex: 1
    asserts:
      - matchRegex: {path: &own 'data["descheduler.yaml"]', pattern: '- name: Drain\s+- minGainPercent: 10'}
      - matchRegex: {path: *own, pattern: 'maxSurge: 50%\s+moveDeadline: 20m'}

  - it: puts a plugin's source into a ConfigMap
    template: configmaps.yaml
    documentIndex: 2
    asserts:
      - equal: {path: metadata.name, value: moorage-plugin-ours}
      - matchRegex: {path: 'data["skip_frozen.py"]', pattern: ^import moorage}

  - it: adds containers after its own, to that program alone
    asserts:
      - {template: scheduler.yaml, equal: {path: "spec.template.spec.containers[1].name", value: extender}}
      - {template: scheduler.yaml, equal: {path: "spec.template.spec.initContainers[0].name", value: wait}}
      - {template: descheduler.yaml, lengthEqual: {path: spec.template.spec.containers, count: 1}}
      - {template: descheduler.yaml, notExists: {path: spec.template.spec.initContainers}}

  - it: runs extra init containers once the plugins are copied
    template: scheduler.yaml
    set:
      scheduler.pluginSources: [{name: a, image: b}]
    asserts:
      - equal: {path: "spec.template.spec.initContainers[0].name", value: plugin-a}
      - equal: {path: "spec.template.spec.initContainers[1].name", value: wait}

  - it: takes pull Secrets in both forms, each once
    template: scheduler.yaml
    set:
      scheduler.image.pullSecrets: [registry, {name: other}]
    asserts:
      - equal: {path: spec.template.spec.imagePullSecrets, value: [{name: registry}, {name: other}]}

  - it: takes a map as it is, and a string as a template
    template: extraobjects.yaml
    set:
      extraObjects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: "{{ .Release.Name }}"}}
        - |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ .Release.Name }}-b
    asserts:
      - {documentIndex: 0, equal: {path: data.text, value: "{{ .Release.Name }}"}}
      - {documentIndex: 1, equal: {path: metadata.name, value: moorage-b}}
