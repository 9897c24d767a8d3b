{{- $settings := .Values.monitoring.dashboard }}
{{- if $settings.enabled }}
{{- $name := include "moorage.fullname" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list . (printf "%s-dashboard" $name) $settings.labels) | nindent 2 }}
  {{- with $settings.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* Grafana refuses two dashboards of one uid or title, as two releases would otherwise bring. */}}
  {{- $release := printf "%s/%s" .Release.Namespace (include "moorage.instance" .) }}
  {{- $own := dict "uid" (printf "moorage-%s" (sha256sum $release | trunc 12)) "title" (printf "Moorage (%s)" $release) }}
  {{ printf "%s-%s.json" .Release.Namespace $name | toJson }}: |
    {{- mergeOverwrite (.Files.Get "files/dashboard.json" | fromJson) $own | toPrettyJson | nindent 4 }}
{{- end }}
