{{- $running := include "moorage.running" . | fromYamlArray }}
{{- with first $running }}
{{- $image := (get $.Values .key).image }}
{{- $selector := dict "moorage/instance" (include "moorage.instance" $) "moorage/component" "test" }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "moorage.metadata" (list $ (printf "%s-test" (include "moorage.fullname" $)) $selector) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  serviceAccountName: {{ include "moorage.serviceAccountName" $ | toJson }}
  automountServiceAccountToken: false
  {{- include "moorage.podPlacement" (list $ .) | nindent 2 }}
  containers:
    - name: ready
      image: {{ include "moorage.image" (list $ $image) | toJson }}
      imagePullPolicy: {{ $image.pullPolicy }}
      command:
        - await-ready
      args:
        {{- range $running }}
        - http://{{ .service }}.{{ $.Release.Namespace }}.svc:{{ int (get $.Values .key).healthPort }}/readyz
        {{- end }}
      securityContext:
        {{- toYaml $.Values.securityContext | nindent 8 }}
      resources:
        requests:
          cpu: 10m
          memory: 32Mi
        limits:
          memory: 64Mi
{{- end }}
