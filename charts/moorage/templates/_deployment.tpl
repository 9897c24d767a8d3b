{{/* One program's Deployment. Every template here takes the root context and a program. */}}

{{- define "moorage.deployment" -}}
{{- $root := first . }}
{{- $program := last . }}
{{- $values := get $root.Values $program.key }}
{{- $member := $program.member | default dict }}
{{- $resources := mergeOverwrite (deepCopy ($values.resources | default dict)) ($member.resources | default dict) }}
{{- $component := dict "app.kubernetes.io/component" $program.component }}
{{- $volumes := include "moorage.volumes" . | fromYamlArray }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" (list $root $program.name $component $values.labels $program.selector) | nindent 2 }}
spec:
  replicas: {{ hasKey $member "replicaCount" | ternary $member.replicaCount $values.replicaCount | toJson }}
  {{- $unelected := and $values.leaderElection (not $values.leaderElection.enabled) (not $values.dryRun) }}
  {{- if or $unelected (eq ($values.strategy | default dict).type "Recreate") }}
  strategy:
    type: Recreate
  {{- else if $values.strategy }}
  strategy:
    {{- toYaml $values.strategy | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $program.selector | nindent 6 }}
  template:
    metadata:
      {{- $expected := dict }}
      {{- if and (eq $program.component "scheduler") (include "moorage.replacesOperatorsPod" $root) }}
      {{- /* The operator's reconcile fails unless a ready pod has these. */}}
      {{- $expected = dict "app.kubernetes.io/name" "karmada-scheduler" "app.kubernetes.io/instance" $root.Values.karmada.name }}
      {{- end }}
      labels:
        {{- include "moorage.labels" (list $root $component $values.labels $expected $values.podLabels $program.selector) | nindent 8 }}
      {{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
      {{- with include "moorage.configFiles" . }}
      {{- $_ := set $annotations "checksum/config" (sha256sum .) }}
      {{- end }}
      {{- $sources := ne $program.component "estimator" | ternary $root.Values.scheduler.pluginSources list }}
      {{- $copied := list }}
      {{- $inline := list }}
      {{- range $sources }}
      {{- if .image }}{{ $copied = append $copied . }}{{ end }}
      {{- if .files }}{{ $inline = append $inline .files }}{{ end }}
      {{- end }}
      {{- with $inline }}
      {{- $_ := set $annotations "checksum/plugins" (toJson . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $member.inClusterServiceAccount | default (include "moorage.serviceAccountName" $root) | toJson }}
      automountServiceAccountToken: {{ or $member.inClusterServiceAccount $values.automountServiceAccountToken | empty | not }}
      {{- include "moorage.podPlacement" . | nindent 6 }}
      topologySpreadConstraints:
        {{- $acrossNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
        {{- range $values.topologySpreadConstraints | default (list $acrossNodes) }}
        {{- $own := hasKey . "labelSelector" | ternary dict (dict "labelSelector" (dict "matchLabels" $program.selector)) }}
        - {{ merge $own . | toYaml | indent 10 | trim }}
        {{- end }}
      {{- if or $copied $values.extraInitContainers }}
      initContainers:
        {{- range $copied }}
        - name: plugin-{{ .name }}
          image: {{ toJson .image }}
          imagePullPolicy: {{ .pullPolicy | default $values.image.pullPolicy }}
          command: {{ list "cp" "-R" (printf "%s/." (.path | default "/plugins" | replace "$" "$$")) "/target" | toJson }}
          securityContext:
            {{- toYaml $root.Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - name: plugin-{{ .name }}
              mountPath: /target
        {{- end }}
        {{- with $values.extraInitContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ $program.component }}
          image: {{ include "moorage.image" (list $root $values.image) | toJson }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          {{- with $values.command }}
          command:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          args:
            {{- include "moorage.args" . | trim | nindent 12 }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range include "moorage.ports" . | fromYamlArray }}
            - name: {{ .name }}
              containerPort: {{ int .port }}
            {{- end }}
          {{- /* Python takes seconds to start on a busy node, and a long list can hold up the event loop. */}}
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            {{- $liveness := dict "periodSeconds" 15 "timeoutSeconds" 10 "failureThreshold" 4 }}
            {{- mergeOverwrite $liveness ($values.livenessProbe | default dict) | toYaml | nindent 12 }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            {{- $readiness := dict "periodSeconds" 5 "timeoutSeconds" 5 "failureThreshold" 3 }}
            {{- mergeOverwrite $readiness ($values.readinessProbe | default dict) | toYaml | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml $root.Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            {{- range $volumes }}
            - name: {{ .name }}
              mountPath: {{ .mountPath }}
              readOnly: {{ ne .name "tmp" }}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with $values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        {{- range $volumes }}
        - {{ omit . "mountPath" | toYaml | indent 10 | trim }}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{/* The fields of a pod's spec that the test pod shares. */}}
{{- define "moorage.podPlacement" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .).key }}
{{- $pullSecrets := list }}
{{- range concat ($root.Values.global.imagePullSecrets | default list) ($values.image.pullSecrets | default list) }}
{{- $pullSecrets = append $pullSecrets (kindIs "map" . | ternary . (dict "name" .)) | uniq }}
{{- end }}
{{- $fields := dict "enableServiceLinks" false }}
{{- range $key, $value := pick $values "nodeSelector" "affinity" "tolerations" "priorityClassName"
  | merge (dict "imagePullSecrets" $pullSecrets "securityContext" $root.Values.podSecurityContext) }}
{{- if $value }}{{ $_ := set $fields $key $value }}{{ end }}
{{- end }}
{{- toYaml $fields }}
{{- end }}

{{- define "moorage.ports" -}}
{{- $values := get (first .).Values (last .).key }}
{{- if (last .).member }}
- {name: grpc, port: {{ int $values.port }}}
{{- end }}
- {name: metrics, port: {{ int $values.metricsPort }}}
- {name: health, port: {{ int $values.healthPort }}}
{{- end }}

{{/* The volumes, each with its mountPath. Secrets are mounted as folders, since a subPath never sees a rotation. */}}
{{- define "moorage.volumes" -}}
{{- $root := first . }}
{{- $program := last . }}
{{- with include "moorage.kubeconfig" . | fromYaml }}
- name: kubeconfig
  mountPath: /etc/moorage/kubeconfig
  secret:
    secretName: {{ toJson .secretName }}
    items:
      - {key: {{ toJson .key }}, path: kubeconfig}
{{- end }}
{{- with $certificate := include "moorage.certificate" . | fromYaml }}
- name: tls
  mountPath: /etc/moorage/tls
  secret:
    secretName: {{ toJson .secretName }}
    items:
      {{- range $field, $file := dict "caKey" "ca.crt" "certKey" "tls.crt" "keyKey" "tls.key" }}
      {{- with get $certificate $field }}
      - {key: {{ toJson . }}, path: {{ $file }}}
      {{- end }}
      {{- end }}
{{- end }}
{{- if include "moorage.configFiles" . }}
- name: config
  mountPath: /etc/moorage/config
  configMap:
    name: {{ toJson $program.name }}
{{- end }}
{{- range ne $program.component "estimator" | ternary $root.Values.scheduler.pluginSources list }}
- name: plugin-{{ .name }}
  mountPath: /plugins/{{ .name }}
  {{- if .image }}
  emptyDir: {}
  {{- else }}
  configMap:
    name: {{ .configMap | default (include "moorage.pluginConfigMap" (list $root .)) | toJson }}
  {{- end }}
{{- end }}
{{- /* In memory, because credentials pass through it on their way to OpenSSL. */}}
- name: tmp
  mountPath: /tmp
  emptyDir:
    medium: Memory
    sizeLimit: 64Mi
{{- end }}

{{/* The data of a program's ConfigMap. Empty when it needs none. */}}
{{- define "moorage.configFiles" -}}
{{- $root := first . }}
{{- $files := dict }}
{{- range get (dict "scheduler" (list "scheduler") "descheduler" (list "scheduler" "descheduler") "estimator" list) (last .).component }}
{{- $header := dict "apiVersion" "moorage/v1alpha1" "kind" (printf "%sConfiguration" (title .)) }}
{{- if and (eq . "descheduler") $root.Values.scheduler.enabled }}
{{- $_ := set $header "predictWithEstimators" $root.Values.scheduler.enableSchedulerEstimator }}
{{- end }}
{{- $config := eq . "scheduler" | ternary (include "moorage.schedulerConfig" $root | fromJson) $root.Values.descheduler.config }}
{{- if $config }}
{{- $_ := set $files (printf "%s.yaml" .) (mergeOverwrite $header $config | toYaml | printf "%s\n") }}
{{- end }}
{{- end }}
{{- with $files }}{{ toYaml . }}{{ "\n" }}{{ end }}
{{- end }}
