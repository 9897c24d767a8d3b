suite: the preset, and the losses that are accepted
release: {name: moorage, namespace: fleet}
set: {descheduler.enabled: true}
tests:
  - it: gives the scheduler and the descheduler the same preset
    templates: [scheduler.yaml, descheduler.yaml]
    set: {scheduler.preset: karmada}
    asserts:
      - contains: {path: &args "spec.template.spec.containers[0].args", content: --preset=karmada}

  - it: does not override the configuration's preset by default
    templates: [scheduler.yaml, descheduler.yaml]
    set: {scheduler.config.preset: karmada}
    asserts:
      - notContains: {path: *args, content: --preset=default}
      - notContains: {path: *args, content: --preset=}

  - it: puts the configuration's preset and mayLose in the files of both
    templates: [configmaps.yaml]
    set:
      scheduler.config: {preset: karmada, mayLose: [{namespaces: [scratch], losses: [volumes]}]}
    asserts:
      - hasDocuments: {count: 2}
      - matchRegex: {path: 'data["scheduler.yaml"]', pattern: "(?s)mayLose:.*scratch.*preset: karmada"}

  - it: refuses two presets that differ
    templates: [checks.yaml]
    set: {scheduler.preset: default, scheduler.config.preset: karmada}
    asserts:
      - failedTemplate: {errorPattern: "scheduler.preset is default, but scheduler.config.preset is karmada"}
